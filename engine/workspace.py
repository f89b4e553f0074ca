"""A folder and a DuckDB connection for the engine's own SQL, which spills to disk past a small budget."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory

from engine import duck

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
    with TemporaryDirectory(dir=scratch) as folder:
        work = Workspace(Path(folder))
        try:
            yield work
        finally:
            if "connection" in vars(work):
                work.connection.close()
