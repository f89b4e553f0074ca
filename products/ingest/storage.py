"""Uploaded files that await their run, and held rows, in the lake's storage so that any worker can read them."""

import errno
import logging
import shutil
from collections.abc import Callable, Iterable
from contextlib import suppress
from datetime import datetime, timedelta
from pathlib import Path
from typing import IO
from uuid import uuid4

from django.conf import settings
from django.core.exceptions import RequestDataTooBig
from django.core.files.uploadedfile import TemporaryUploadedFile
from django.core.files.uploadhandler import FileUploadHandler
from django.template.defaultfilters import filesizeformat
from django.utils import timezone
from pyiceberg.io.pyarrow import PyArrowFileIO

from engine.lake.storage import TableStorage
from engine.sources.errors import FileRejected
from engine.workspace import workspace
from products.registry.copies import CopyRemains
from tenants import errors
from tenants.scoping import current_tenant

logger = logging.getLogger(__name__)

_INPUTS = "inputs"
_RECORDED_WITHIN = timedelta(minutes=1)
_FORM_BYTES = 2**16  # room for what a form sends beside its file


class TooLarge(errors.TooLarge, RequestDataTooBig):
    code = "upload_too_large"

    def __init__(self) -> None:
        limit = filesizeformat(settings.UPLOAD_MAX_BYTES)
        super().__init__(f"An upload may be at most {limit}. An operator can raise AKILI_UPLOAD_MAX_BYTES.")


class SizeLimit(FileUploadHandler):
    """Refuses a request by its declared length, before any of it is written to disk."""

    def handle_raw_input(self, input_data: object, meta: object, content_length: int, *rest: object) -> None:
        if content_length > settings.UPLOAD_MAX_BYTES + _FORM_BYTES:
            raise TooLarge

    def receive_data_chunk(self, raw_data: bytes, start: int) -> bytes:
        return raw_data

    def file_complete(self, file_size: int) -> None:
        return None


def save(file: IO[bytes], *, folder: str = _INPUTS) -> tuple[str, int]:
    """Store a file durably. Returns its key and its size. Only the default folder is swept."""
    try:
        if isinstance(file, TemporaryUploadedFile):
            return _put(Path(file.temporary_file_path()), folder)
        with workspace(settings.LAKE_SCRATCH) as work:
            with (work.folder / "upload").open("wb") as copy:
                file.seek(0)
                shutil.copyfileobj(file, copy)
            return _put(work.folder / "upload", folder)
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT):
            message = "The lake's disk is full, so the file was not stored. Send it again once there is room."
            raise errors.Unavailable(message) from error
        logger.exception("Could not store a file in the lake")  # the error names the lake's place
        message = "The lake cannot be written just now, so the file was not stored. Send it again soon."
        raise errors.Unavailable(message, code="lake_unavailable") from error


def local_copy(key: str, scratch: Path) -> Path:
    with suppress(FileNotFoundError):
        if (path := _files().fetch(_location(key), scratch)).exists():
            return path
    raise FileRejected("The file is no longer in storage.", fix="Upload it again.")


def delete(key: str) -> None:
    _files().delete(_location(key))


def delete_folder(folder: str) -> None:
    _files().delete_folder(_location(folder))


def stored_before(moment: datetime, *, folder: str = _INPUTS) -> list[str]:
    found = _files().listing(_location(folder)).values()
    return [f"{folder}/{info.base_name}" for info in found if info.mtime < moment]


def erase_unrecorded(recorded: Callable[[], Iterable[str]], *, before: datetime, folder: str = _INPUTS) -> None:
    """For an erasure: delete the files that killed processes stored but did not record, which may be anyone's."""
    stored, settled = (set(stored_before(at, folder=folder)) for at in (before, timezone.now() - _RECORDED_WITHIN))
    unrecorded = stored - set(recorded())
    for key in unrecorded & settled:
        delete(key)
    if unrecorded - settled:
        raise CopyRemains("A file was stored a moment ago, and it is not yet known for which product.")


def _put(path: Path, folder: str) -> tuple[str, int]:
    size = path.stat().st_size
    if size > settings.UPLOAD_MAX_BYTES:
        raise TooLarge
    return store(path, folder), size


def store(path: Path, folder: str) -> str:
    """Store a file of any size durably, and return its key."""
    key, files = f"{folder}/{uuid4().hex}", _files()
    try:
        files.put(path, _location(key))
        files.sync([_location(key)])
    except OSError:
        with suppress(OSError):  # what stays is swept
            files.delete(_location(key))
        raise
    return key


def _location(key: str) -> str:
    # Rows hold the key alone, so that they stay good when a home is moved or restored elsewhere.
    return f"{settings.UPLOAD_LOCATION}/{current_tenant().pk.hex}/{key}"


def _files() -> TableStorage:
    return TableStorage(PyArrowFileIO(settings.LAKE_PROPERTIES))
