"""One product's rows, from the lake: now, as of a snapshot, or as they changed between two."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import pyarrow as pa

from engine import wire
from engine.duck import identifier
from engine.policy import Policy
from engine.rows import Rows
from products.access.actions import TableView, open_table
from products.access.models import Reader
from products.registry.models import Table
from products.serving import queries
from products.serving.outages import translate_lake_errors
from products.serving.reading.conditions import MAX_CONDITIONS, Condition, condition_sql
from products.serving.reading.results import PageWindow, RowsPage
from products.serving.reading.sandboxed import Statement, tables_from, translate_query_errors
from products.serving.usage import count_read
from tenants.errors import Invalid
from tenants.models import Member

CHANGE = "_change"
_TOTAL = "__total"


@dataclass(frozen=True)
class Selection:
    statement: Statement
    schema: pa.Schema
    freshness: queries.Freshness
    order: str
    total: int | None  # if it is known without counting
    sorted: bool
    where: str
    policy: Policy

    def sql_over(self, name: str) -> str:
        """The same selection for the workbench, where the table has that name."""
        return f"SELECT *\nFROM {name}{self.where}" + (f"\nORDER BY {self.order}" if self.sorted else "")

    @property
    def whole(self) -> Statement:
        """For a file. It is put in order only if that was asked for, since no row can leave until all are sorted."""
        if not self.sorted:
            return self.statement
        return replace(self.statement, sql=f"{self.statement.sql} ORDER BY {self.order}")

    def page(self, window: PageWindow) -> RowsPage:
        def run(sql: str) -> pa.Table:
            return replace(self.statement, sql=sql).table()

        sql, total = self.statement.sql, self.total
        page = f"{sql} ORDER BY {self.order} LIMIT {window.limit} OFFSET {window.offset}"
        if total is None:  # counted in the same query, which saves a sandbox
            count = f"SELECT count(*) AS {_TOTAL} FROM ({sql})"
            rows = run(f"FROM ({count}) LEFT JOIN ({page}) ON true ORDER BY {self.order}")
            total = rows[0][0].as_py()
            rows = rows.remove_column(0).slice(0, max(0, total - window.offset))
        else:
            rows = run(page)
        return RowsPage(self.schema, wire.records(rows), total, window, self.freshness)


@translate_lake_errors()
def select_rows(
    member: Member,
    table: Table,
    *,
    via: str,
    as_of: str | None = None,
    filters: Sequence[Condition] = (),
    sort: str = "",
    view_as: Reader | None = None,
) -> Selection:
    """`sort` is a column, with a leading `-` for descending order. The key breaks ties."""
    view = open_table(member, table, via=via, as_of=as_of, view_as=view_as)
    count_read(member, {"": table}, via=via)
    schema = view.schema

    def column(name: str, field: str) -> pa.Field:
        if name not in schema.names:
            raise Invalid(f"There is no column {name}.", field=field)
        return schema.field(name)

    if len(filters) > MAX_CONDITIONS:
        raise Invalid(f"Give at most {MAX_CONDITIONS} filters.", field="filter")
    tests = [condition_sql(each, column(each.column, "filter")) for each in filters]
    where = "\nWHERE " + "\n  AND ".join(tests) if tests else ""
    order = list(map(identifier, _unique_key(view)))
    if sort:
        order.insert(
            0, f"{identifier(column(sort.removeprefix('-'), 'sort').name)} {'DESC' if sort[0] == '-' else 'ASC'}"
        )
    total = view.row_count
    sql = f"SELECT * FROM product{where}"
    return Selection(
        Statement(sql, tables_from(sql, {"product": view}), member, [table.product.full_name], "filter"),
        schema,
        queries.freshness(view),
        ", ".join(order),
        None if filters or view.policy.row_filters else total,
        sorted=bool(sort),
        where=where,
        policy=view.policy,
    )


@translate_lake_errors()
def read_changes(
    member: Member, table: Table, old: str, new: str | None, window: PageWindow
) -> tuple[RowsPage, Counter[str]]:
    """Rows `added` and `removed`, and each changed one `before` and `after`; and how many there are of each."""
    view = open_table(member, table, via="changes")
    count_read(member, {"": table}, via="changes")
    before, after = view.as_of(old, field="from"), view.as_of(new, field="to") if new else view
    schema, key = view.schema, ", ".join(map(identifier, _unique_key(view)))
    with translate_query_errors("from"):
        first, last = (view.metadata.snapshot(side.published.snapshot_id or 0) for side in (before, after))

    def sides(scratch: Path) -> dict[str, Rows]:
        # Compared older to newer, the schema has only grown.
        if first.committed_at <= last.committed_at:
            added, removed = view.at(last.id).uncompared_changes(first.id, scratch)
        else:
            removed, added = view.at(first.id).uncompared_changes(last.id, scratch)
        return {"added": added, "removed": removed}

    columns, order = ", ".join(map(identifier, schema.names)), f"{key}, {CHANGE} DESC"
    sql = f"""
        WITH difference AS (
            SELECT {columns}, sum(__side) > 0 AS __new
            FROM (SELECT *, 1::TINYINT AS __side FROM added UNION ALL SELECT *, -1::TINYINT FROM removed)
            GROUP BY {columns} HAVING sum(__side) <> 0
        ), changes AS (
            SELECT CASE WHEN count(*) OVER (PARTITION BY {key}) = 1 THEN if(__new, 'added', 'removed')
                        ELSE if(__new, 'after', 'before') END AS {CHANGE}, {columns}
            FROM difference
        )
        FROM (SELECT histogram({CHANGE}) AS {_TOTAL} FROM changes)
        LEFT JOIN (FROM changes ORDER BY {order} LIMIT {window.limit} OFFSET {window.offset}) ON true ORDER BY {order}
    """
    rows = Statement(sql, sides, member, [table.product.full_name], "from").table()
    counts = Counter(dict(rows[0][0].as_py() or ()))
    rows = rows.remove_column(0).slice(0, max(0, counts.total() - window.offset))
    freshness = queries.freshness(after)
    return RowsPage(rows.schema, wire.records(rows), counts.total(), window, freshness), counts


def _unique_key(view: TableView) -> list[str]:
    table, output = view.table, view.table.definition.output
    day = [output.partition_field] if table.definition.day_by_day and output.partition_field else []
    return view.policy.unique_columns([*output.key, *day], view.schema.names)
