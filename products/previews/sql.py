"""SQL over a preview's rows where it has them, and over production's otherwise."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import pyarrow as pa

from engine.rows import Rows
from engine.sources.errors import FileRejected
from products.access.actions import open_table
from products.access.models import Reader
from products.ingest import storage
from products.previews import days
from products.previews.audience import Audience, Viewer
from products.previews.models import Preview, PreviewedProduct
from products.registry.queries import find_product, split_major
from products.serving.reading.sql import AuthorizedQuery, authorize_query, names_read_by
from tenants.errors import Conflict, Forbidden, Invalid, NotFound
from tenants.models import Member


def authorize_preview_query(
    preview: Preview, member: Member, sql: str, *, via: str, view_as: Reader | None = None
) -> AuthorizedQuery:
    if view_as:
        raise Invalid("A preview cannot be queried as another reader.", field="view_as")
    if not preview.ended_at:
        raise Conflict("The preview is still being built. Ask again once it has ended.", code="preview_unfinished")
    entries, viewer = list(preview.products.defer("outcome_json")), Viewer(member, preview)
    named = {name: entry for name in names_read_by(sql) if (entry := _entry_named(name, entries))}
    for entry in named.values():
        if entry.audience_json and not viewer.may_see(Audience.model_validate(entry.audience_json)):
            raise Forbidden(f"You may not see all that {entry.name} is made of, so you may not query its preview.")
        if entry.files is None and entry.table is None:
            raise Conflict(f"{entry.name} is new, and the preview made no rows for it.", code="no_preview_rows")
    previewed = {name: _rows_of(entry, member, via) for name, entry in named.items() if entry.files is not None}
    query = authorize_query(member, sql, via=via, excluding=previewed)

    def tables(scratch: Path) -> dict[str, Rows]:
        return {**query.statement.tables(scratch), **{name: rows(scratch) for name, rows in previewed.items()}}

    products = [*query.statement.products, *(str(named[name]) for name in previewed)]
    return replace(query, statement=replace(query.statement, tables=tables, products=products))


def _entry_named(name: str, entries: Sequence[PreviewedProduct]) -> PreviewedProduct | None:
    """Names mean what they do in production. Of two majors, a name without one is the newer."""
    reference = name.replace("_", "-")
    for wanted, major in [(reference, None), split_major(reference)]:
        with suppress(NotFound):
            wanted = find_product(wanted).full_name
        found = [each for each in entries if wanted in (each.name, str(each)) and major in (None, each.major)]
        if len({str(each) for each in found}) > 1:
            raise Conflict(f"{name} could be {' or '.join(sorted(map(str, found)))}.", code="ambiguous_name")
        if found:
            return max(found, key=lambda each: each.major)
    return None


def _rows_of(entry: PreviewedProduct, member: Member, via: str) -> Callable[[Path], Rows]:
    schema = pa.ipc.read_schema(pa.py_buffer(entry.arrow_schema))
    published = open_table(member, entry.table, via=via) if entry.day_sql and entry.table else None

    def rows(scratch: Path) -> Rows:
        try:
            built = Rows.of([storage.local_copy(key, scratch) for key in entry.files or ()], schema)
        except FileRejected:
            raise NotFound("The preview has just expired.") from None
        return days.with_day(published.scan(scratch), built, entry.day_sql, scratch) if published else built

    return rows
