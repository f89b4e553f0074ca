"""What the sources of files share: those that match a path are read as one table, all of them or only the new."""

import hashlib
import re
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from functools import partial
from itertools import islice
from pathlib import Path, PurePosixPath
from typing import Protocol
from uuid import uuid4

import pyarrow as pa

from engine.addresses import AddressGuard
from engine.manifests import ConnectorInput, FullRefreshConfig, FullRefreshInput
from engine.sources.connectors.base import CONNECT_SECONDS, MAX_TABLES, Connector, Incompatibility, SourceTable
from engine.sources.errors import FileRejected, InputRejected, InputUnavailable
from engine.sources.files import PACKED_SUFFIXES, SUFFIXES, format_of
from engine.sources.files.appending import in_stored_types
from engine.sources.files.multi_file import read_files
from engine.sources.identity import digest
from engine.sources.loads import FetchRequest, Load
from engine.wording import counted

_READ_TIMEOUT_SECONDS = 60
_COPY_ATTEMPTS = 3
# Any other file of no bytes marks a folder or a finished export, as `orders_$folder$` and `done.flag` do.
_DATA_SUFFIXES = (*PACKED_SUFFIXES, *(suffix for suffixes in SUFFIXES.values() for suffix in suffixes))
_HIDDEN = re.compile(r"\..*|~\$.*|_[^=]*", re.DOTALL)


@dataclass(frozen=True)
class ListedFile:
    """A file, as a listing describes it. Two are equal only if it has not changed between them."""

    name: str  # its path below the connection's folder
    size: int | None
    version: str
    awaits: str = field(default="", compare=False)  # what must happen before it may be read


class FileStore(Protocol):
    def files(self, glob: str) -> Iterator[ListedFile]:
        """At least those that match."""

    def download(self, listed: ListedFile, target: Path) -> bool:
        """False if the file is gone, or less of it came than was listed."""

    def wait_until_settled(self, files: Sequence[ListedFile], check_cancelled: Callable[[], None]) -> None:
        """Wait so long that the next listing will show a change in any that is still being written."""


class FileDrop(Connector):
    strategies = ("full_refresh",)
    ingestion_keys = tuple(FullRefreshConfig.model_fields)
    browsable = True

    def store(self, guard: AddressGuard, timeout: float) -> AbstractContextManager[FileStore]:
        raise NotImplementedError

    def incompatibilities(self, input: ConnectorInput) -> list[Incompatibility]:
        config = _config(input)
        found = [
            Incompatibility(key, f"{key} is for databases, and {self.label} has files.", "Name them with path.")
            for key in ("table", "query")
            if getattr(config, key)
        ]
        if not config.path:
            message = f"An {self.label} input needs a path."
            found.append(Incompatibility("path", message, "Add one, such as path: orders/*.csv."))
        elif ".." in config.path.split("/"):
            found.append(Incompatibility("path", "The path leaves the connection's prefix.", "Remove the .. from it."))
        return found

    def tables(self, guard: AddressGuard) -> list[SourceTable]:
        with self.store(guard, CONNECT_SECONDS) as store:
            return [SourceTable(listed.name, "file") for listed in islice(_matching(store, "**"), MAX_TABLES)]

    @classmethod
    def input_for(cls, name: str, *, browsing: bool = False) -> tuple[str, dict[str, object]]:
        return PurePosixPath(name.removesuffix(".gz")).stem, {"path": name, "format": format_of(name)}

    def sample(self, fetch: FetchRequest, guard: AddressGuard, limit: int) -> pa.Table:
        config = _config(fetch.input)
        with self.store(guard, _READ_TIMEOUT_SECONDS) as store:

            def first_file() -> list[ListedFile]:
                return list(islice((each for each in _data_files(store, config) if not each.awaits), 1))

            copies = _copy(store, first_file, fetch, settle=False)
        rows = _read(copies, fetch)
        return pa.Table.from_batches(islice(rows, 1), rows.schema)[:limit]

    def loads(self, fetch: FetchRequest, guard: AddressGuard) -> Generator[Load]:
        with self.store(guard, _READ_TIMEOUT_SECONDS) as store:
            load = (_new_files if _config(fetch.input).only_new_files else _all_files)(store, fetch)
        yield load


def _all_files(store: FileStore, fetch: FetchRequest) -> Load:
    def wanted() -> list[ListedFile]:
        files = list(_data_files(store, _config(fetch.input)))
        _require_ready(files)
        return files

    copies = _copy(store, wanted, fetch)
    return Load("replace", _read(copies, fetch), {"read_at": fetch.now.isoformat(), "files": len(copies)})


def _new_files(store: FileStore, fetch: FetchRequest) -> Load:
    """Each file that was read is remembered, since neither its name nor its time says that none will come before it."""
    config = _config(fetch.input)
    read: dict[str, str] = dict((fetch.position or {}).get("read", {}))
    stored = fetch.stored() if read else None

    def unread() -> Iterator[ListedFile]:
        files = _data_files(store, config)
        return (each for each in files if not read.get(digest(each.name), "").startswith(_version_mark(each)))

    found = list(unread())
    # Files that arrive meanwhile are the next run's, or a busy folder would never be still for long enough.
    names, waiting = {each.name for each in found if not each.awaits}, [each for each in found if each.awaits]
    copies = _copy(store, lambda: [each for each in unread() if each.name in names], fetch) if names else {}
    for listed, path in list(copies.items()):
        name, content = digest(listed.name), _content_mark(path)
        if stored and read.get(name, "").endswith(content):  # it was only sent again
            del copies[listed]
        elif stored and name in read and not config.primary_key:
            raise InputRejected(
                f"{listed.name} has changed since it was read, so reading it again would repeat its rows.",
                fix="Give each export a new name. To merge changed files, set a primary_key. "
                "To replace the stored rows with the files that are there now, reset the input.",
                summary="A file has changed since it was read.",
            )
        read[name] = _version_mark(listed) + content
    position = {"read_at": fetch.now.isoformat(), "files": len(read), "read": read}
    notes = [f"{counted(len(waiting), 'file')} must wait: {each.name} {each.awaits}." for each in waiting[:1]]
    if not copies:
        if stored:
            return Load("append", None, position, notes=notes)
        _require_ready(waiting)
    rows = in_stored_types(stored, fetch, partial(_read, copies, follows=stored.schema.names if stored else ()))
    return Load("merge" if config.primary_key else "append" if stored else "replace", rows, position, notes=notes)


def _version_mark(listed: ListedFile) -> str:
    """The marks are short, since every snapshot of the input holds them all."""
    return digest(listed.size, listed.version)[:8]


def _content_mark(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:12]


def _config(input: ConnectorInput) -> FullRefreshConfig:
    assert isinstance(input, FullRefreshInput)
    return input.ingestion_config


def _require_ready(files: Sequence[ListedFile]) -> None:
    if waiting := next((each for each in files if each.awaits), None):
        raise InputUnavailable(f"{waiting.name} {waiting.awaits}.", summary="A file is still being written.")


def _read(copies: dict[ListedFile, Path], fetch: FetchRequest, follows: Sequence[str] = ()) -> pa.RecordBatchReader:
    config = _config(fetch.input)
    if not copies:  # more likely a wrong path or a late export than a table with no rows
        raise InputUnavailable(f"No file matches {config.path}.", summary="No file matches the input's path.")
    files = dict(sorted((listed.name, path) for listed, path in copies.items()))
    return read_files(files, format=config.format or format_of(next(iter(files))), fetch=fetch, follows=follows)


def _data_files(store: FileStore, config: FullRefreshConfig) -> Iterator[ListedFile]:
    assert config.path
    for listed in _matching(store, config.path):
        if listed.size != 0 or listed.awaits:
            yield listed
        elif config.empty_files == "reject":
            fix = "If its export failed, export it again. If empty files are normal, set empty_files: skip."
            raise FileRejected(f"{listed.name} is empty.", fix=fix)


def _matching(store: FileStore, glob: str) -> Iterator[ListedFile]:
    glob = glob.strip("/")
    for listed in store.files(glob):
        steps = listed.name.split("/")
        is_marker = not steps[-1] or (listed.size == 0 and not listed.name.lower().endswith(_DATA_SUFFIXES))
        # A .. would be resolved on the way, to outside the prefix.
        if not is_marker and ".." not in steps and (listed.name == glob or matches(steps, glob.split("/"))):
            yield listed


def _copy(
    store: FileStore, list_files: Callable[[], list[ListedFile]], fetch: FetchRequest, *, settle: bool = True
) -> dict[ListedFile, Path]:
    """Download a consistent set of files, repeating until a new listing shows no change."""
    copies: dict[ListedFile, Path] = {}
    wanted = list_files()
    for _ in range(_COPY_ATTEMPTS):
        for listed in wanted:
            target = fetch.scratch / uuid4().hex
            if listed not in copies and store.download(listed, target):
                copies[listed] = target
            fetch.progress(0)
        if settle:
            store.wait_until_settled(wanted, lambda: fetch.progress(0))
        wanted = list_files()
        if not (lacking := [listed.name for listed in wanted if listed not in copies]):
            return {listed: copies[listed] for listed in wanted}
    raise InputUnavailable(
        f"{lacking[0]} is new, changed, gone or cut short, after {_COPY_ATTEMPTS} tries to copy all the files.",
        fix="Run once the export has finished.",
        summary="The files kept changing while they were read.",
    )


def matches(name: Sequence[str], glob: Sequence[str]) -> bool:
    """As in a shell: `*` stays within a folder, `**` crosses any number, and neither takes `.crc` or `_SUCCESS`."""
    if not name or not glob:
        return not name and not glob
    if _HIDDEN.fullmatch(name[0]) and glob[0].startswith("*"):
        return False
    if glob[0] == "**":
        return matches(name, glob[1:]) or matches(name[1:], glob[1:]) or matches(name[1:], glob)
    return fnmatchcase(name[0], glob[0]) and matches(name[1:], glob[1:])
