"""Running SQL over published snapshots, in the sandbox."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path

import pyarrow as pa
from django.conf import settings

from engine import compute
from engine.lake import LakeTable, SnapshotGone
from engine.rows import Rows
from engine.workspace import workspace
from products.serving.copies import files_of
from products.serving.outages import reaching_the_lake
from tenants.errors import Invalid, NotFound, Unavailable


@dataclass(frozen=True)
class Source:
    lake: LakeTable
    snapshot_id: int | None
    schema: pa.Schema

    @reaching_the_lake()
    def rows(self, scratch: Path) -> Rows:
        files = files_of(self.lake, self.snapshot_id, scratch) if self.snapshot_id else ()
        return Rows(files, self.schema)


@dataclass(frozen=True)
class Statement:
    """SQL over sources that the reader has been let into. Running it needs no database, so it can be streamed."""

    sql: str
    sources: Mapping[str, Source]
    field: str = "sql"  # what to blame if it fails

    def table(self) -> pa.Table:
        with self._tables() as tables:
            return compute.query(self.sql, tables, max_rows=settings.QUERY_MAX_ROWS, timeout=settings.QUERY_TIMEOUT)

    @contextmanager
    def stream(self, timeout: timedelta | None = None) -> Iterator[pa.RecordBatchReader]:
        with self._tables() as tables, compute.stream(self.sql, tables, timeout=timeout) as reader:
            yield reader

    @contextmanager
    def _tables(self) -> Iterator[dict[str, Rows]]:
        with explained(self.field), workspace(settings.LAKE_SCRATCH) as work:
            yield {name: source.rows(work.folder) for name, source in self.sources.items()}


@contextmanager
def explained(field: str) -> Iterator[None]:
    try:
        yield
    except compute.LimitExceeded as error:
        raise Invalid(error.message, errors=[{"field": field, "message": error.message, "code": "limit"}]) from None
    except compute.LogicError as error:
        place = {"line": error.line} if field == "sql" else {}
        raise Invalid(
            error.message, errors=[{"field": field, "message": error.message, "code": "sql", **place}]
        ) from None
    except compute.SandboxFault as error:
        raise Unavailable(error.summary) from error
    except SnapshotGone as error:
        raise NotFound(str(error), code="snapshot_expired") from None
