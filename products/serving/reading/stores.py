"""Rows from a store, whatever its kind."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime
from functools import partial

from pydantic import BaseModel

from engine.manifests.arrow import schema_of
from engine.row_filters import InvalidRowFilter
from engine.stores import InvalidRead, NotLoaded, StoreError
from engine.stores.errors import PolicyRefused
from engine.stores.plugin import ReadRequest
from products.access.actions import TableView, open_table
from products.access.table_view import BrokenRowFilter
from products.registry.models import Table
from products.registry.snapshots import is_snapshot_id
from products.serving import queries
from products.serving.actions.projecting import request_sync
from products.serving.outages import translate_lake_errors
from products.serving.reading.results import PageWindow, RowsPage
from products.serving.stores import plugin_for
from products.serving.usage import count_read
from tenants.errors import Forbidden, Invalid, NotFound, Unavailable
from tenants.models import Member
from tenants.timestamps import parse_timestamp


def read_store(
    member: Member,
    table: Table,
    kind: str,
    window: PageWindow,
    *,
    options: BaseModel | None,
    filters: Sequence[tuple[str, str]] = (),
    key: str = "",
) -> RowsPage:
    view, output = open_table(member, table, via=kind), table.definition.output
    count_read(member, {"": table}, via=kind)
    request = ReadRequest(output, options, key, filters, *window, parse_timestamp, partial(_time_of, view))
    with translate_store_errors(table, kind):
        answer = plugin_for(kind).read(view.store(kind), request)
    held_at = answer.published.at or datetime.min.replace(tzinfo=UTC)
    if table.published_at and held_at < table.published_at:
        # A store that previously had newer rows was restored from an older state, so load it again.
        request_sync(table.projections.filter(kind=kind, due_at=None, published_at__gt=held_at))
    if key and not answer.rows:
        raise NotFound(f"{table.product} has no such key, or it has expired.", code="no_key")
    return RowsPage(schema_of(output), answer.rows, answer.total, window, queries.freshness(view, answer.published))


@contextmanager
def translate_store_errors(table: Table, kind: str) -> Iterator[None]:
    try:
        yield
    except InvalidRead as error:
        raise Invalid(str(error), field=error.field) from None
    except InvalidRowFilter:
        raise BrokenRowFilter(table.product) from None
    except PolicyRefused as error:
        message = f"The {kind} store cannot answer you. {error} Read {table.product}'s rows instead."
        raise Forbidden(message, code="values_hidden") from None
    except StoreError as error:
        if isinstance(error, NotLoaded):
            request_sync(table.projections.filter(kind=kind, due_at=None))
        message = f"The {kind} store of {table.product} cannot answer. {error}"
        raise Unavailable(message, code="store_unavailable") from None


@translate_lake_errors()
def _time_of(view: TableView, as_of: str) -> datetime | None:
    if is_snapshot_id(as_of):
        return view.as_of(as_of).published.at
    return parse_timestamp(as_of, field="as_of", end_of_day=True)
