"""Running SQL over published snapshots, in the sandbox."""

from collections.abc import Callable, Collection, Generator, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import pyarrow as pa
from django.conf import settings

from engine import compute
from engine.compute.exports import Format
from engine.files import LakeUnavailable
from engine.lake import SnapshotGone
from engine.rows import Rows
from engine.workspace import workspace
from products.access.actions import TableView
from products.serving.outages import translate_lake_errors
from products.serving.reading import history
from products.serving.scheduler import QueryKind, slot
from tenants.callers import current_caller
from tenants.errors import Invalid, NotFound, Unavailable
from tenants.models import Member

_LARGE_RESULT = 2**20  # bytes


@dataclass(frozen=True)
class Statement:
    """SQL over the reader's views. It runs when the scheduler gives it a slot."""

    sql: str
    tables: Callable[[Path], Mapping[str, Rows]]  # given a folder for any files that must be made
    reader: Member
    products: Collection[str]
    field: str = "sql"  # what to blame if it fails

    def table(self) -> pa.Table:
        return self._fetch(partial(compute.query, max_rows=settings.QUERY_MAX_ROWS))

    def first_rows(self, count: int) -> pa.Table:
        return self._fetch(partial(compute.first_rows, count=count))

    def export(self, format: Format) -> Generator[bytes]:
        with self._scheduled("download") as (tables, limits):
            yield from compute.export(self.sql, tables, limits, format=format)

    def stream(self, encode: Callable[[pa.RecordBatch], bytes], *, written: str) -> Generator[bytes]:
        """For the SQL port. `written` is the SQL before it was translated."""
        with self._scheduled("sql_port", written) as (tables, limits):
            yield from compute.stream(self.sql, tables, limits, encode=encode)

    def _fetch(self, run: Callable[[str, Mapping[str, Rows], compute.Limits], pa.Table]) -> pa.Table:
        caller = current_caller()
        with caller.waiting(), ExitStack() as held:
            rows = run(self.sql, *held.enter_context(self._scheduled("query")))
            # Keep the slot, since this process holds the memory until the response is sent.
            if rows.nbytes > _LARGE_RESULT:
                caller.close_after_response(held.pop_all())
            return rows

    @contextmanager
    def _scheduled(self, kind: QueryKind, written: str = "") -> Iterator[tuple[Mapping[str, Rows], compute.Limits]]:
        written = written or (self.sql if self.field == "sql" else "")
        with (
            translate_query_errors(self.field),
            slot(self.reader, kind, products=self.products, sql=written) as limits,
            workspace(settings.LAKE_SCRATCH) as work,
        ):
            with limits.paused(), translate_lake_errors():
                tables = self.tables(work.folder)
            with translate_lake_errors((LakeUnavailable,)):
                yield tables, limits


def tables_from(sql: str, views: Mapping[str, TableView]) -> Callable[[Path], dict[str, Rows]]:
    def tables(scratch: Path) -> dict[str, Rows]:
        kept = {name: history.all_versions(views[name], scratch) for name in views if name.endswith(history.SUFFIX)}
        return kept | TableView.scan_for(sql, {name: views[name] for name in views if name not in kept}, scratch)

    return tables


@contextmanager
def translate_query_errors(field: str) -> Iterator[None]:
    try:
        yield
    except compute.LimitExceeded as error:
        raise Invalid(error.message, errors=[{"field": field, "message": error.message, "code": "limit"}]) from None
    except compute.LogicError as error:
        place = {"line": error.line} if field == "sql" else {}
        problem = {"field": field, "message": error.message, "code": "sql", **place}
        raise Invalid(error.message, errors=[problem]) from None
    except compute.SandboxFault as error:
        raise Unavailable(error.summary) from error
    except SnapshotGone as error:
        raise NotFound(str(error), code="snapshot_expired") from None
