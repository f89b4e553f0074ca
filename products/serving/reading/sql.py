"""A person's own SQL, over any products that they may read."""

import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
from django.db.models import QuerySet

from engine import compute, duck
from engine.rows import Rows
from products.access.actions import open_tables
from products.access.models import Reader
from products.access.queries import readable_products
from products.registry.models import Product, Table
from products.registry.queries import find_product, products, split_major, table_of, table_to_read
from products.serving import queries
from products.serving.outages import translate_lake_errors
from products.serving.reading import history
from products.serving.reading.listings import column_listing, table_listing
from products.serving.reading.sandboxed import Statement, tables_from, translate_query_errors
from products.serving.usage import count_read
from tenants.errors import Invalid, NotFound
from tenants.models import Member

MAX_SQL_LENGTH = 2**20

_COMMENTS = r"(?:\s|--[^\n]*+|/\*(?>.*?\*/))*+"
_SHOW_TABLES = r"show\s+(?:all\s+)?tables(?:\s+(?:from|in)\s+(?P<domain>[\w\"-]++))?"
_DESCRIBE = r"(?:describe|desc)\s+(?:table\s+)?(?P<table>[\w\".-]++)"
_LISTING = re.compile(f"{_COMMENTS}(?:{_SHOW_TABLES}|{_DESCRIBE}){_COMMENTS};?{_COMMENTS}", re.IGNORECASE | re.DOTALL)
_HYPHENATED_TABLE = re.compile(r"\b(?:from|join)\s+([a-z][\w.]*+(?:-[\w.]++)++)", re.IGNORECASE)


@dataclass(frozen=True)
class AuthorizedQuery:
    statement: Statement
    read: dict[str, queries.Freshness]  # by the name that the SQL uses

    @property
    def freshness(self) -> queries.Freshness:
        """That of the stalest product. A snapshot is named only if there is just one."""
        each = list(self.read.values())
        oldest = min((one.published_at for one in each if one.published_at), default=None)
        only = each[0].snapshot_id if len(each) == 1 else None
        releases = {release.run_id: release for one in each for release in one.releases}
        masked = tuple(sorted({name for one in each for name in one.masked_columns}))
        stale, filtered = any(one.stale for one in each), any(one.row_filtered for one in each)
        return queries.Freshness(oldest, only, stale, tuple(releases.values()), masked, filtered)


def validate_sql_text(sql: str) -> None:
    if not sql.strip() or "\0" in sql or len(sql) > MAX_SQL_LENGTH:
        raise Invalid("Give one SELECT, of at most 1 MB and with no NUL character.", field="sql")


def names_read_by(sql: str) -> set[str]:
    """The tables whose rows the SQL reads, as it names them. A listing reads none."""
    validate_sql_text(sql)
    with translate_query_errors("sql"):
        return set() if _LISTING.fullmatch(sql) else _referenced_tables(sql)


def tables_named_in(sql: str, *, excluding: Collection[str] = ()) -> dict[str, Table]:
    """By the name that the SQL uses. Access is not checked."""
    names = names_read_by(sql).difference(excluding)
    if (listing := _LISTING.fullmatch(sql)) and listing["table"]:
        names = {listing["table"].replace('"', "").lower()}
    references = {name: name.partition("@")[0] for name in sorted(names)}
    named = products_named(references.values())
    try:
        return {name: table_named(reference, named) for name, reference in references.items()}
    except NotFound as error:
        raise Invalid(error.message, errors=[{"field": "sql", "message": error.message, "code": "not_found"}]) from None


def authorize_query(
    member: Member, sql: str, *, via: str, view_as: Reader | None = None, excluding: Collection[str] = ()
) -> AuthorizedQuery:
    """The caller must add the rows of the names in `excluding` to the statement."""
    tables = tables_named_in(sql, excluding=excluding)
    if listing := _LISTING.fullmatch(sql):
        if view_as:
            raise Invalid("Only a SELECT can be run as another reader.", field="view_as")
        rows = column_listing(member, *tables.values()) if tables else _readable_tables(member, listing["domain"])
        return AuthorizedQuery(_statement_over(rows, member), {})
    views = open_tables(member, tables, via=via, view_as=view_as)
    with translate_lake_errors():
        for name in tables:
            if name.endswith(history.SUFFIX):
                views[name] = history.at_stores_snapshot(views[name])
            elif as_of := name.partition("@")[2]:
                views[name] = views[name].as_of(as_of.upper(), field="sql")
    count_read(member, tables, via=via, sql=sql)
    return AuthorizedQuery(
        Statement(sql, tables_from(sql, views), member, [table.product.full_name for table in tables.values()]),
        {name: queries.freshness(view) for name, view in views.items()},
    )


def _referenced_tables(sql: str) -> set[str]:
    try:
        return compute.referenced_tables(sql)
    except compute.LogicError as error:
        if not (found := _HYPHENATED_TABLE.search(sql)):
            raise
        name = found[1][:200]
        hint = f"Write _ for - in a product's name: {name.replace('-', '_')}, not {name}."
        raise compute.LogicError(f"{error.message} {hint}", line=error.line) from error


def _readable_tables(member: Member, domain: str | None) -> pa.Table:
    listed = readable_products(member).exclude(table=None).order_by("domain", "name").select_related("table")
    if domain:
        listed = listed.filter(domain=domain.strip('"').lower().replace("_", "-"))
    return table_listing((_qualified(each.domain, each.name), table_to_read(each)) for each in listed)


def _statement_over(rows: pa.Table, member: Member) -> Statement:
    def tables(scratch: Path) -> dict[str, Rows]:
        pq.write_table(rows, file := scratch / "listing.parquet")
        return {"listing": Rows.of([file], rows.schema)}

    return Statement("SELECT * FROM listing", tables, member, [])


def products_named(names: Iterable[str]) -> QuerySet[Product]:
    """All that `table_named` may need for these names, in one query."""
    bare = {name.rpartition(".")[2].replace("_", "-") for name in names}
    return products().filter(name__in=bare | {split_major(name)[0] for name in bare})


def table_named(name: str, among: Iterable[Product] | None = None) -> Table:
    """`daily_sales`, `sales.daily_sales`, or `daily_sales_v1` for a major."""
    reference = name.replace("_", "-")
    try:
        return table_to_read(find_product(reference, among))
    except NotFound:
        product, major = split_major(reference)
        if major is None:
            raise
        return table_of(find_product(product, among), major)


def sql_name(table: Table, *, snapshot_id: int | None = None) -> str:
    """The name that reads this table whatever else is deployed later, ready to paste."""
    product = table.product
    major = "" if table_to_read(product) == table else f"_v{table.major}"
    return _qualified(product.domain, product.name + major + (f"@{snapshot_id}" if snapshot_id else ""))


def _qualified(domain: str, name: str) -> str:
    return f"{sql_identifier(domain)}.{sql_identifier(name)}"


def sql_identifier(name: str) -> str:
    plain = name.replace("-", "_")
    return f'"{plain}"' if plain[0].isdigit() or "@" in plain or plain in _reserved_words() else plain


@cache
def _reserved_words() -> frozenset[str]:
    with duck.connect() as connection:
        words = connection.sql("SELECT keyword_name FROM duckdb_keywords() WHERE keyword_category <> 'unreserved'")
        return frozenset(word for (word,) in words.fetchall())
