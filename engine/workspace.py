"""A folder and a DuckDB connection for the engine's own SQL, which spills to disk past a small budget."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory

from engine import duck

_PREFIX = "workspace-"
_THREADS = min(os.cpu_count() or 1, 4)
_MEMORY_PER_THREAD = 256 * 2**20


class Workspace:
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    @cached_property
    def connection(self) -> duck.Connection:
        return duck.connect(
            threads=_THREADS,
            memory_limit=f"{_THREADS * _MEMORY_PER_THREAD}B",
            temp_directory=str(self.folder / "spill"),
            preserve_insertion_order=False,
            enable_external_file_cache=False,
        )

    def count(self, sql: str) -> int:
        [(rows,)] = self.connection.execute(f"SELECT count(*) FROM ({sql})").fetchall()
        return int(rows)


@contextmanager
def workspace(scratch: Path) -> Iterator[Workspace]:
    scratch.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix=_PREFIX, dir=scratch) as folder:
        work = Workspace(Path(folder))
        try:
            yield work
        finally:
            if "connection" in vars(work):
                work.connection.close()


def remove_abandoned(scratch: Path, *, untouched_since: datetime) -> None:
    """Remove the workspaces of processes that were killed. They can hold rows."""
    for folder in scratch.glob(f"{_PREFIX}*"):
        with suppress(FileNotFoundError):  # one in use may end at any moment
            if max(path.stat().st_mtime for path in (folder, *folder.rglob("*"))) < untouched_since.timestamp():
                shutil.rmtree(folder)
