"""Unpacks gzip and zip, which are told by their first bytes and not by their names."""

import gzip
import lzma
import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from errno import EINVAL
from pathlib import Path, PurePosixPath
from typing import IO
from uuid import uuid4
from zipfile import BadZipFile, ZipFile, ZipInfo

from engine.manifests import limits
from engine.sources.errors import FileRejected

_GZIP, _ZIP, _OLD_EXCEL = b"\x1f\x8b", (b"PK\x03\x04", b"PK\x05\x06"), b"\xd0\xcf\x11\xe0"
_OTHERS = {
    "tar": rb".{257}ustar[\0 ]",
    "7-Zip": rb"7z\xbc\xaf",
    "RAR": rb"Rar!\x1a",
    "bzip2": rb"BZh\d1AY&SY",
    "xz": rb"\xfd7zXZ",
    "Zstandard": rb"\x28\xb5\x2f\xfd",
}
_WORKBOOK_PARTS = {"[content_types].xml", "xl/workbook.xml", "meta-inf/manifest.xml"}
_NOT_DATA = re.compile(
    r"(\.|~\$|_SUCCESS).*|(readme|licen[cs]e)(\.txt)?|thumbs\.db|desktop\.ini|.*\.(md|pdf|html?|docx?)", re.IGNORECASE
)
_MAX_LAYERS = 2


def unpack(path: Path, folder: Path) -> Path:
    """The file that `path` holds, as a copy in `folder`. A workbook, or a file that is not packed, is itself."""
    with _as_file_errors():
        for _ in range(_MAX_LAYERS + 1):
            start, target = _start(path), folder / uuid4().hex
            if start.startswith(_GZIP):
                with gzip.open(path) as packed:
                    _copy(packed, target)
            elif start.startswith(_ZIP):
                with ZipFile(path) as archive:
                    if _is_workbook(archive):
                        _check_size(sum(part.file_size for part in archive.infolist()))
                        return path
                    with archive.open(_only_file(archive)) as member:
                        _copy(member, target)
            elif kind := next((kind for kind, mark in _OTHERS.items() if re.match(mark, start, re.DOTALL)), None):
                raise FileRejected(f"The file is packed with {kind}.", fix="Unpack it, or pack it with gzip or zip.")
            else:
                return path
            path = target
    raise FileRejected(f"The file is packed more than {_MAX_LAYERS} times over.", fix="Unpack it.")


def is_workbook(unpacked: Path) -> bool:
    return _start(unpacked).startswith((*_ZIP, _OLD_EXCEL))


def inner_name(path: Path) -> str | None:
    """The name of the file that a zip holds. None for any other file, and for a zip that `unpack` will refuse."""
    try:
        with _as_file_errors(), ZipFile(path) as archive:
            return None if _is_workbook(archive) else _only_file(archive).filename
    except FileRejected:
        return None


def _start(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(300)


def _is_workbook(archive: ZipFile) -> bool:
    return any(name.lower().replace("\\", "/") in _WORKBOOK_PARTS for name in archive.namelist())


def _only_file(archive: ZipFile) -> ZipInfo:
    files = [each for each in archive.infolist() if not each.is_dir()]
    data = [each for each in files if not _NOT_DATA.fullmatch(PurePosixPath(each.filename).name)]
    if len(data) != 1:
        names = ", ".join(each.filename for each in data[:5]) + ", ..." * (len(data) > 5)
        message = f"The zip holds {len(data):,} data files: {names}." if data else "The zip holds no data file."
        raise FileRejected(message, fix="Give each file a zip of its own.")
    if data[0].flag_bits & 1:
        raise FileRejected("The zip has a password.", fix="Pack it again without one.")
    return data[0]


def _copy(packed: IO[bytes] | gzip.GzipFile, target: Path) -> None:
    """Counts what comes out, since the size that an archive states may be false."""
    with target.open("wb") as file:
        while chunk := packed.read(2**20):
            _check_size(file.tell() + len(chunk))
            file.write(chunk)


def _check_size(size: int) -> None:
    if size > limits.UNPACKED_BYTES.value:
        over = limits.UNPACKED_BYTES.exceeded_error("What the file unpacks to")
        raise FileRejected(over.message, fix=over.fix)


@contextmanager
def _as_file_errors() -> Iterator[None]:
    try:
        yield
    except NotImplementedError:
        message = "The zip uses a kind of compression that cannot be read, such as Windows' Deflate64."
        raise FileRejected(message, fix="Pack it with gzip, or as an ordinary zip.") from None
    except (BadZipFile, EOFError, OSError, ValueError, zlib.error, lzma.LZMAError) as error:
        if getattr(error, "errno", None) not in (None, EINVAL):  # our disk's fault. A bad offset in a zip is EINVAL
            raise
        raise FileRejected(f"The file is cut short or damaged: {error}.", fix="Pack or send it again.") from None
