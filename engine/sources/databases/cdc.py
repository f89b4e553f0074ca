"""Change data capture: a copy of the table at the slot's first position, and from then on its changes."""

from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass, replace

from engine.manifests import CdcInput
from engine.sources.databases import pgoutput
from engine.sources.databases.changes import Changes
from engine.sources.databases.copying import copy
from engine.sources.databases.postgres_session import Catalog, PostgresSession, find_table, open_session
from engine.sources.databases.session import Relation
from engine.sources.databases.slots import Slot, number, require_log, require_replicable
from engine.sources.loads import Fetch, Load, Position, Watch, column_named

# Generated columns are not in the log. Nor is a change of columns, a rewrite, or a partition coming or going.
_COLUMNS = """
    SELECT attname, format_type(atttypid, atttypmod) || ' ' || attnum FROM pg_attribute
    WHERE attrelid = %s AND attnum > 0 AND NOT attisdropped AND attgenerated = '' ORDER BY attnum
"""
_STORAGE = """
    SELECT relkind, array(
        SELECT oid || ' ' || relfilenode FROM pg_class
        WHERE oid = %(oid)s OR oid IN (SELECT relid FROM pg_partition_tree(%(oid)s::oid::regclass)) ORDER BY oid
    ) FROM pg_class WHERE oid = %(oid)s
"""


class _StartAgain(Exception):
    """The log cannot bring the stored rows up to date."""


@dataclass(frozen=True)
class _Table:
    oid: int
    name: str
    columns: list[str]
    shape: list[str]
    partitioned: bool

    def relation(self, session: PostgresSession, key: list[str]) -> Relation:
        """The logged columns. Its unique keys are those within `key`, since the log tells rows apart by no other."""
        whole = session.table(self.name)
        logged = whole.only([column for column in whole.columns if column.name in self.columns])
        logged = replace(logged, unique_keys=tuple(each for each in whole.unique_keys if set(each) <= set(key)))
        return logged if self.partitioned else replace(logged, sql=f"ONLY {whole.sql}")


def capture(conninfo: str, fetch: Fetch) -> Iterator[Load]:
    with open_session(conninfo) as session:
        require_log(session.catalog)
        table, slot = _find(session.catalog, fetch), Slot(session.catalog, fetch.name)
        key = [column_named(name, table.columns, role="primary_key") for name in fetch.input.key]
        require_replicable(session.catalog, table.oid, key)
        try:
            position = _catch_up(slot, table, fetch)
            if "after" in position:
                # The rest is copied as it is now. The log, which still starts before the first part, evens them out.
                position |= {"uneven": True}
                yield from copy(session, table.relation(session, key), fetch, position, key=key)
            yield from _follow(session, slot, table, key, fetch, uneven="uneven" in position)
            return
        except _StartAgain as reason:
            notes = list(reason.args)
        with slot.created(conninfo, table.name) as (lsn, snapshot), open_session(conninfo, snapshot=snapshot) as then:
            for load in copy(then, table.relation(then, key), fetch, {"lsn": lsn, "shape": table.shape}, key=key):
                yield load if load.partial else replace(load, notes=notes)


def watch(catalog: Catalog, fetch: Fetch) -> Watch:
    slot = Slot(catalog, fetch.name)
    try:
        position = _catch_up(slot, _find(catalog, fetch), fetch)
    except _StartAgain:
        return Watch(news=True, lag=slot.held_bytes())
    quiet = None if "after" in position else slot.quiet_until(slot.end_of_log())
    return Watch(news=not quiet, lag=slot.held_bytes(), position={**position, "lsn": quiet} if quiet else None)


def _find(catalog: Catalog, fetch: Fetch) -> _Table:
    assert isinstance(fetch.input, CdcInput)
    oid, name, _ = find_table(catalog, fetch.input.ingestion_config.table or fetch.input.table_name)
    columns: dict[str, str] = dict(catalog.execute(_COLUMNS, [oid]).fetchall())
    [(kind, files)] = catalog.execute(_STORAGE, {"oid": oid})
    shape = [*(f"{column} {declared}" for column, declared in columns.items()), *files]
    return _Table(oid, name, list(columns), shape, partitioned=kind == "p")


def _catch_up(slot: Slot, table: _Table, fetch: Fetch) -> Position:
    """Bring the slot to the stored position, which a crash may have left it short of."""
    if fetch.position is None:
        raise _StartAgain
    confirmed = slot.confirmed()
    if confirmed is None or number(confirmed) > number(fetch.position["lsn"]):
        raise _StartAgain("The replication slot was lost, so the table was copied again.")
    if table.shape != fetch.position["shape"]:
        raise _StartAgain("The table was altered, truncated or rewritten, so it was copied again.")
    slot.advance(fetch.position["lsn"])
    return dict(fetch.position)


def _follow(
    session: PostgresSession, slot: Slot, table: _Table, key: list[str], fetch: Fetch, *, uneven: bool
) -> Iterator[Load]:
    relation, upto = table.relation(session, key), slot.end_of_log()
    changes = Changes(session, relation, [relation.column(name, role="primary_key") for name in key], fetch)
    with closing(slot.peek(upto)) as messages:
        for message in messages:
            match pgoutput.decode(message):
                case pgoutput.Change() as change if not relation.unique_keys and changes.moves_key(change):
                    # One statement can move a row to a key that another row leaves only afterwards.
                    raise _StartAgain("A key with no unique index changed, so the table was copied again.")
                case pgoutput.Change() as change if uneven and change.leaves_out and changes.moves_key(change):
                    # What the log leaves out was under the old key, which a later part of the copy no longer had.
                    raise _StartAgain("A key changed while the first copy was cut off, so it was made again.")
                case pgoutput.Change() as change:
                    changes.add(change, len(message))
                case pgoutput.Columns(names) if names != table.columns:
                    raise _StartAgain("The table's columns changed, so it was copied again.")
                case pgoutput.Truncate():
                    raise _StartAgain("The table was truncated, so it was copied again.")
    yield Load("merge", changes.rows(), {"lsn": upto, "shape": table.shape})
    # Only after the commit: a crash between the two reads changes again instead of losing them.
    slot.advance(upto)
