"""A query in PostgreSQL's dialect, over the products that a member may read."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path

from django.db.models import Q

from engine import pgsql
from engine.manifests.sql.tree import walk
from engine.pgsql.catalog.files import write_catalog
from engine.pgsql.translation import Translation, translate
from engine.rows import Rows
from engine.stores.lookup.manifest import VERSION_COLUMNS
from products.access.queries import can_read, readable_products
from products.access.table_view import NoAccess
from products.registry.models import Product, Table, Version
from products.registry.queries import tables
from products.serving.reading import history
from products.serving.reading.sql import products_named, table_named
from tenants.errors import NotFound
from tenants.models import Member


@dataclass(frozen=True)
class TranslatedQuery(Translation):
    tables: dict[str, Table]  # by the names that the SQL uses. Their rows come from `open_tables`

    def catalog_rows(self, scratch: Path) -> dict[str, Rows]:
        return write_catalog(self.catalog, scratch)


def translate_query(
    member: Member,
    select: pgsql.Node,
    session: pgsql.Session,
    parameters: Sequence[pgsql.Parameter] = (),
    *,
    describe: bool = False,
) -> TranslatedQuery:
    read: dict[str, Table] = {}

    @lru_cache
    def named() -> Iterable[Product]:
        return products_named(
            node["relname"].removesuffix(history.SUFFIX) for node in walk(select) if "relname" in node
        )

    @lru_cache
    def find_table(schema: str | None, name: str) -> pgsql.TableInfo | None:
        if not (table := _table_called(schema, name.removesuffix(history.SUFFIX), session.search_path, named())):
            return None
        if not can_read(member, table.product):  # or errors and result types would give its columns away
            raise NoAccess(member, table.product)
        info = _described(table, name)
        if name.endswith(history.SUFFIX):
            history.require_history(table)
            added = (pgsql.TableColumn(column, type_) for column, type_ in VERSION_COLUMNS.items())
            info = replace(info, columns=(*(replace(each, primary_key=False) for each in info.columns), *added))
        read[info.view_name] = table
        return info

    translation = translate(select, session, find_table, lambda: _listed(member), parameters, describe=describe)
    return TranslatedQuery(**vars(translation), tables=read)


def _table_called(schema: str | None, name: str, search_path: Sequence[str], among: Iterable[Product]) -> Table | None:
    """A name with no schema is looked for on the search path, and then among all products, as in the workbench."""
    if any(mark in f"{schema}{name}" for mark in ".-"):
        return None
    domains = [schema] if schema else [each for each in search_path if each not in ("$user", "public")]
    for reference in [*(f"{domain}.{name}" for domain in domains), *([] if schema else [name])]:
        try:
            return table_named(reference, among)
        except NotFound:
            continue
    return None


def _listed(member: Member) -> list[pgsql.TableInfo]:
    """Each readable product under its own name, and its other live majors as `name_v1`."""
    majors = tables().filter(Q(live=True) | Q(snapshot_id__isnull=False)).defer("version__files")
    # In the order of `table_to_read`, and then of `find_product`.
    ordered = sorted(majors, key=lambda each: (each.snapshot_id is None, not each.live, each.filling, -each.major))
    default = {table.product_id: table for table in reversed(ordered)}
    namesakes = sorted(default.values(), key=lambda each: (not each.live, each.product.name_rank))
    bare = {table.product.name: table.product_id for table in reversed(namesakes)}
    readable = set(readable_products(member).values_list("pk", flat=True))
    return [
        _described(
            table,
            table.product.name.replace("-", "_") + ("" if table == default[table.product_id] else f"_v{table.major}"),
            has_bare_name=bare[table.product.name] == table.product_id,
        )
        for table in ordered
        if table.product_id in readable and table.live
    ]


def _described(table: Table, name: str, *, has_bare_name: bool = True) -> pgsql.TableInfo:
    product = table.product
    return pgsql.TableInfo(
        table.pk,
        product.domain.replace("-", "_"),
        name,
        _columns(table.version_id, table.version.digest, frozenset(product.masks)),
        owner=product.owner.slug,
        description=product.description.strip(),
        row_count=table.row_count,
        has_bare_name=has_bare_name,
    )


@lru_cache(maxsize=8192)
def _columns(version_id: int, digest: str, masked: frozenset[str]) -> tuple[pgsql.TableColumn, ...]:
    """A version never changes. Browsing a large catalog would otherwise parse every manifest for each query."""
    output = Version.objects.get(pk=version_id).definition.output
    key = output.key if masked.isdisjoint(output.key) else ()  # masked values can be null, or alike
    return tuple(
        pgsql.TableColumn(
            each.name, each.type, each.required and each.name not in masked, each.name in key, each.description
        )
        for each in output.columns
    )
