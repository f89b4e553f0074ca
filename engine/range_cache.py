"""Ranges of remote files, kept on local disk for all the processes of a machine.

A remote file has a folder, and each range that was fetched is a file in it named `start-end`. A lake's file never
changes, so a range cannot go stale. Ranges appear whole, by a rename, and may overlap or be removed at any moment.
The folder `copies` holds whole files that were made from a lake's, such as masked ones, under the same limits.
"""

import fcntl
import os
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import datetime
from math import inf
from pathlib import Path
from uuid import uuid4

from engine.files import RemoteFile

DEFAULT_BYTES = 4 * 2**30

_SMALL_FILE_BYTES = 2**15  # fetched whole, in one request
_DISK_BLOCK = 4096
_MIN_FREE_BYTES = 2**30
_SHARE_LEFT_BY_TRIMMING = 0.8
_PARTIAL = ".partial"
_COPIES = "copies"


@dataclass(frozen=True)
class RangeCache:
    scratch: Path
    limit: int = DEFAULT_BYTES

    @property
    def folder(self) -> Path:
        return self.scratch / "cache"

    def read(self, file: RemoteFile, start: int, length: int, fetch: Callable[[int, int], bytes]) -> bytes:
        """`fetch` is given the start and the length of each gap between the ranges that are kept."""
        folder, end, pieces = self.folder / f"{file.folder}-{file.name}", start + length, []
        kept = _ranges_in(folder)
        while start < end:
            if (piece := _read_kept(folder, kept, start, end)) is None:
                first, last = start, min([end, *(low for low, _ in kept if low > start)])
                if file.size <= _SMALL_FILE_BYTES:
                    first, last = 0, file.size
                fetched = fetch(first, last - first)
                with suppress(OSError):  # as on a full disk: the reader still gets its bytes
                    self._keep(folder / f"{first}-{last}", fetched)
                piece = fetched[start - first : end - first]
            pieces.append(piece)
            start += len(piece)
        return b"".join(pieces)

    def link_copy(self, path: Path) -> bool:
        """Give `path` the kept copy of its name, if there is one. It stays there, whatever the cache removes."""
        kept = self.folder / _COPIES / path.name
        try:
            os.utime(kept)
            try:
                path.hardlink_to(kept)
            except OSError:  # another file system
                shutil.copyfile(kept, path)
        except FileNotFoundError:
            return False
        return True

    def keep_copy(self, path: Path) -> None:
        with suppress(OSError), path.open("rb") as content:
            self._keep(self.folder / _COPIES / path.name, content.read())

    def remove_unused(self, *, since: datetime) -> None:
        """Retention does not reach the cache, so this is what takes erased rows out of it."""
        with suppress(FileNotFoundError), self._usage() as usage:  # there may be no cache
            _write_number(usage, self._trim(inf, unused_since=since.timestamp()))

    def _keep(self, path: Path, data: bytes) -> None:
        self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        size, room = _on_disk(len(data)), self.limit * _SHARE_LEFT_BY_TRIMMING
        if size > room or shutil.disk_usage(self.folder).free < _MIN_FREE_BYTES:
            return
        partial = self.folder / f"{uuid4()}{_PARTIAL}"
        try:
            with partial.open("wb") as writer:
                writer.write(data)
                writer.flush()
                os.fsync(writer.fileno())  # or a power cut could leave zeros under a good name
            with self._usage() as usage:
                if (used := int.from_bytes(os.pread(usage, 8, 0))) + size > self.limit:
                    used = self._trim(room - size)
                # Counted first: a process that is killed here leaves the count too high, which trimming corrects.
                _write_number(usage, used + size)
                path.parent.mkdir(exist_ok=True)
                partial.rename(path)
        finally:
            partial.unlink(missing_ok=True)

    @contextmanager
    def _usage(self) -> Iterator[int]:
        """The file that counts the bytes kept. Its lock is held to add or remove a range, but not to read one."""
        descriptor = os.open(self.folder / "usage", os.O_RDWR | os.O_CREAT, 0o600)
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX)
            yield descriptor
        finally:
            os.close(descriptor)

    def _trim(self, room: float, *, unused_since: float = 0) -> int:
        """Keep the most recently used ranges that fit in `room`. Returns their size."""
        for partial in self.folder.glob(f"*{_PARTIAL}"):
            with suppress(FileNotFoundError):
                if partial.stat().st_mtime < unused_since:
                    partial.unlink()
        used = 0
        found = [(path.stat(), path) for path in self.folder.glob("*/*")]
        for status, path in sorted(found, key=lambda each: -each[0].st_mtime):
            if status.st_mtime >= unused_since and used + _on_disk(status.st_size) <= room:
                used += _on_disk(status.st_size)
            else:
                path.unlink()
                with suppress(OSError):  # it holds other ranges
                    path.parent.rmdir()
        return used


def _ranges_in(folder: Path) -> list[tuple[int, int]]:
    try:
        names = os.listdir(folder)  # noqa: PTH208  (a Path for each range would cost more than the read)
    except OSError:
        return []
    return [(int(low), int(high)) for low, _, high in (name.partition("-") for name in names)]


def _read_kept(folder: Path, kept: list[tuple[int, int]], start: int, end: int) -> bytes | None:
    """As much from `start` to `end` as one kept range holds."""
    for low, high in kept:
        if low <= start < high:
            with suppress(OSError), (folder / f"{low}-{high}").open("rb", buffering=0) as reader:
                os.utime(reader.fileno())
                if len(data := os.pread(reader.fileno(), wanted := min(end, high) - start, start - low)) == wanted:
                    return data
    return None


def _on_disk(size: int) -> int:
    return -(-size // _DISK_BLOCK) * _DISK_BLOCK


def _write_number(descriptor: int, number: int) -> None:
    os.pwrite(descriptor, number.to_bytes(8), 0)
