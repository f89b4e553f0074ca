"""Every table that has ever read a product, directly or not, and where it has that product's key."""

from collections import defaultdict
from collections.abc import Collection, Mapping
from functools import cache
from typing import NamedTuple

from django.db import connection

from engine.manifests.sql.keys import KeyColumns, key_columns
from products.ingest.models import InputState
from products.registry.models import Binding, Product, Table, Version
from products.registry.queries import bindings_of, tables
from tenants.scoping import current_tenant

# A deploy replaces a table's bindings, but its history still has the rows of what it read before.
_PAST_READS = """
SELECT DISTINCT run.table_id, run.version_id, pin ->> 'input', (pin ->> 'upstream_id')::bigint,
       publication.id IS NOT NULL OR run.failures > 0
FROM runs_run AS run LEFT JOIN runs_publication AS publication ON publication.run_id = run.id,
     jsonb_array_elements(run.pins_json) AS pin
WHERE run.tenant_id = %s AND pin ->> 'upstream_id' IS NOT NULL
"""


class _Read(NamedTuple):
    table_id: int
    version_id: int
    input_id: str
    upstream_id: int
    published: bool  # or it may have, since its worker can have died just after the commit


def input_columns(table: Table) -> dict[str, list[str]]:
    """By input id, as far as they are known."""
    stored = InputState.objects.filter(readers__table=table)
    upstreams = {each.name: each.upstream for each in bindings_of(table) if each.kind == Binding.Kind.INPUT}
    return {state.input_id: [name for name, _ in state.columns] for state in stored} | {
        name: list(upstream.definition.output.names) for name, upstream in upstreams.items() if upstream
    }


def follow_down(start: Mapping[Table, KeyColumns], *, is_integer: bool) -> dict[Table, KeyColumns]:
    """The tables below these. The key is followed only if it is in every version that published."""
    reads = _all_reads()
    below = tables().in_bulk(_reached({table.pk for table in start}, reads))
    known = {table.pk: table for table in start} | below
    found: dict[int, KeyColumns] = dict.fromkeys(below) | {table.pk: columns for table, columns in start.items()}
    by_version = defaultdict[tuple[int, int], list[_Read]](list)
    for read in reads:
        if read.published and read.table_id in below and read.upstream_id in known:
            by_version[read.table_id, read.version_id].append(read)
    versions = Version.objects.in_bulk({version_id for _, version_id in by_version})
    ever_masked, columns_of = cache(_ever_masked), cache(input_columns)

    def through(table: Table, version: Version, reads: Collection[_Read]) -> KeyColumns:
        keyed, columns = dict[str, frozenset[str]](), dict(columns_of(table))
        for read in reads:
            upstream = known[read.upstream_id]
            columns[read.input_id] = list(upstream.definition.output.names)
            if (theirs := found[upstream.pk]) is not None:
                if upstream.product.owner_id != table.product.owner_id:  # it may have got the key masked
                    theirs -= ever_masked(upstream.product)
                keyed[read.input_id] = keyed.get(read.input_id, theirs) & theirs
        return key_columns(version.definition, keyed, columns, is_integer=is_integer) if keyed else None

    # Past reads can form a cycle, so there is no order to go by. A table only ever loses columns, so this ends.
    changed = {table.pk for table in start}
    while changed:
        stale, changed = changed, set()
        for (table_id, version_id), its_reads in by_version.items():
            if any(read.upstream_id in stale for read in its_reads):
                before, now = found[table_id], through(below[table_id], versions[version_id], its_reads)
                if now is not None and (before is None or before - now):
                    found[table_id] = now if before is None else before & now
                    changed.add(table_id)
    return {table: found[pk] for pk, table in below.items()}


def _all_reads() -> list[_Read]:
    with connection.cursor() as cursor:
        cursor.execute(_PAST_READS, [current_tenant().pk])
        past = list(map(_Read._make, cursor.fetchall()))
    bound = Binding.objects.filter(kind=Binding.Kind.INPUT, upstream__isnull=False)
    return past + [_Read(*each, False) for each in bound.values_list("table", "table__version", "name", "upstream")]


def _reached(start: set[int], reads: Collection[_Read]) -> set[int]:
    reached = set(start)
    while more := {read.table_id for read in reads if read.upstream_id in reached} - reached:
        reached |= more
    return reached - start


def _ever_masked(product: Product) -> set[str]:
    return {*product.masks, *(name for each in product.versions.all() for name in each.definition.output.masks)}
