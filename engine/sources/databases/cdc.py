"""Change data capture for one input: a copy of its table, and from then on the changes that the copy lacks."""

import json
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import asdict, dataclass, replace

import pyarrow as pa

from engine.manifests import CdcInput
from engine.sources.databases import handover, pgoutput
from engine.sources.databases.change_store import Subscription
from engine.sources.databases.changes import ChangeBuffer
from engine.sources.databases.copying import copy
from engine.sources.databases.feed import ChangeFeed
from engine.sources.databases.postgres_catalog import UNIQUE_KEYS, WITH_DESCENDANTS, Catalog, find_table, fingerprint
from engine.sources.databases.postgres_session import PostgresSession, open_session, row_security_refusal
from engine.sources.databases.repeated_keys import refuse_duplicate_keys
from engine.sources.databases.session import Relation
from engine.sources.databases.slots import (
    ReplicationSlot,
    format_lsn,
    parse_lsn,
    require_logical_replication,
    require_replicable,
)
from engine.sources.errors import InputRejected, InputUnavailable
from engine.sources.loads import FetchRequest, Load, Position, SourceLag, column_named

# Generated columns are not in the log.
_COLUMNS = """
    SELECT attname FROM pg_attribute
    WHERE attrelid = %s AND attnum > 0 AND NOT attisdropped AND attgenerated = '' ORDER BY attnum
"""
_SNAPSHOT = "SELECT pg_export_snapshot(), pg_current_snapshot()::text, pg_current_wal_insert_lsn()::text"


class _RecopyNeeded(Exception):
    """The log cannot bring the stored rows up to date."""


@dataclass(frozen=True)
class _Table:
    oid: int
    name: str
    columns: list[str]
    shape: dict[str, str]  # a fingerprint of what can change its rows without an entry in the log
    filtered: bool  # by row-level security, which the log does not apply

    def relation(self, session: PostgresSession, key: list[str]) -> Relation:
        """The logged columns. Its unique keys are those within `key`, since the log tells rows apart by no other."""
        whole = session.table(self.name)
        logged = whole.only([column for column in whole.columns if column.name in self.columns])
        logged = session.apply_renames(logged)
        return replace(logged, unique_keys=tuple(each for each in logged.unique_keys if set(each) <= set(key)))


def capture(conninfo: str, fetch: FetchRequest) -> Iterator[Load]:
    with open_session(conninfo, fetch) as session:
        require_logical_replication(session.catalog)
        feed = _feed(session.catalog, fetch)
        fetch = _leave_own_slot(feed, fetch)
        assert isinstance(fetch.input, CdcInput)
        with feed.store.locked():
            upto = feed.drain()  # first, so that the checks below see all that was altered before it
        table = _find(session.catalog, fetch)
        source_names = {session.logic_name(name): name for name in table.columns}
        key = [column_named(name, list(source_names), role="primary_key") for name in fetch.input.key]
        if table.filtered and fetch.input.ingestion_config.row_security != "accept":
            raise row_security_refusal(f"It applies to {table.name}.")
        require_replicable(session.catalog, table.oid, [source_names[name] for name in key])
        try:
            if table.filtered and fetch.position:
                raise _RecopyNeeded("The log would show rows that row-level security hides, so the table was copied.")
            position = _resumed(feed, table, fetch)
            relation = table.relation(session, key)
            if "after" in position:
                # Resume the copy from current data. Replaying the log from before the first part makes it consistent.
                position |= {"uneven": True}
                yield from copy(session, relation, fetch, position, key=key)
                with feed.store.locked():
                    upto = feed.drain()
            session.end_transaction()
            changes = _changes(session, _unread(feed, position, upto), relation, key, fetch, "uneven" in position)
        except _RecopyNeeded as reason:
            notes = list(reason.args)
        else:
            assert upto is not None
            reached = {name: value for name, value in position.items() if name not in ("after", "uneven")}
            yield Load("merge", changes, reached | {"lsn": format_lsn(upto)})
            feed.store.trim(upto)
            return
        for load in _copy(conninfo, feed, table, key, fetch):
            yield load if load.partial else replace(load, notes=notes)


def watch(catalog: Catalog, fetch: FetchRequest) -> SourceLag:
    feed = _feed(catalog, fetch)
    with suppress(InputUnavailable):  # it is tried again at the next poll
        fetch = _leave_own_slot(feed, fetch)
    if feed.store.is_turn_to_poll():
        with feed.store.locked():
            feed.drain()
            feed.unpublish_unwanted()
    try:
        news = "after" in _resumed(feed, _find(catalog, fetch), fetch) or feed.store.has_changes()
    except (_RecopyNeeded, InputUnavailable):  # a dropped table needs a run too
        news = True
    return SourceLag(news, lag=max(feed.slot.retained_bytes(), ReplicationSlot(catalog, fetch.name).retained_bytes()))


def _feed(catalog: Catalog, fetch: FetchRequest) -> ChangeFeed:
    assert fetch.changes, "A change log is read through the portal, which keeps its changes."
    return ChangeFeed(catalog, fetch.changes, lambda: fetch.progress(0))


def _leave_own_slot(feed: ChangeFeed, fetch: FetchRequest) -> FetchRequest:
    """If release 0.1.0 made a slot for this input, take its changes over, and only then drop it."""
    own, position = ReplicationSlot(feed.catalog, fetch.name), fetch.position
    if own.name == feed.slot.name or not own.exists():
        return fetch
    table = None
    with suppress(InputUnavailable):  # the table is gone, and its changes are of no use
        table = _find(feed.catalog, fetch)
    if table and position and "subscription" not in position and _is_plain(feed.catalog, table, fetch):
        with suppress(InputRejected):  # the copy that follows says what is wrong, if anything
            if handover.can_carry_on(feed.catalog, table.oid, own, position):
                position = handover.hand_over(feed, own, table.oid, position | {"shape": table.shape})
    if own.name != feed.slot.name:
        own.drop()
    return replace(fetch, position=position)


def _is_plain(catalog: Catalog, table: _Table, fetch: FetchRequest) -> bool:
    """Whether 0.1.0 stored the rows as we would. It did not look for hidden rows or repeated keys."""
    key = {name.lower() for name in fetch.input.key}
    is_unique = any({name.lower() for name in each} <= key for _, each in catalog.execute(UNIQUE_KEYS, [[table.oid]]))
    return is_unique and not table.filtered and not fetch.input.ingestion_config.renamed_columns


def _copy(conninfo: str, feed: ChangeFeed, table: _Table, key: list[str], fetch: FetchRequest) -> Iterator[Load]:
    # Rows that row-level security hides are not to be kept even for a while.
    subscription, version = feed.subscribe(table.oid, keeps_rows=not table.filtered)
    with feed.catalog.transaction():
        feed.catalog.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ")
        [(snapshot, transactions, until)] = feed.catalog.execute(_SNAPSHOT)
        with open_session(conninfo, fetch, snapshot=snapshot) as session:
            relation = table.relation(session, key)
            if not relation.unique_keys:
                refuse_duplicate_keys(session, relation, [relation.column(name, role="primary_key") for name in key])
            position = {
                "lsn": format_lsn(subscription.since),
                "subscription": subscription.token,
                "shape": table.shape,
                "publication": version,
                "copied": [transactions, until],
            }
            yield from copy(session, relation, fetch, position, key=key)


def _find(catalog: Catalog, fetch: FetchRequest) -> _Table:
    assert isinstance(fetch.input, CdcInput)
    oid, name, _ = find_table(catalog, fetch.input.ingestion_config.table or fetch.input.table_name)
    columns = [column for (column,) in catalog.execute(_COLUMNS, [oid])]
    family = [each for (each,) in catalog.execute(WITH_DESCENDANTS, [oid])]
    [(filtered,)] = catalog.execute("SELECT row_security_active(%s::oid)", [oid])
    shape = asdict(fingerprint(catalog, family))
    if renamed := fetch.input.ingestion_config.renamed_columns:
        shape["renamed_columns"] = json.dumps(renamed, sort_keys=True)
    return _Table(oid, name, columns, shape, filtered)


def _resumed(feed: ChangeFeed, table: _Table, fetch: FetchRequest) -> Position:
    """The stored position, if the kept changes carry on from it."""
    if fetch.position is None:
        raise _RecopyNeeded
    position, subscription = dict(fetch.position), feed.store.subscription()
    if "subscription" not in position:
        raise _RecopyNeeded("The table was copied again as it moved to the connection's replication slot.")
    if table.shape.get("renamed_columns") != position["shape"].get("renamed_columns"):
        raise _RecopyNeeded("The input's renamed_columns changed, so the table was copied again.")
    if table.shape != position["shape"]:
        raise _RecopyNeeded("The table was altered, truncated or rewritten, so it was copied again.")
    _require_unbroken(subscription, position)
    if feed.slot.publication_version(table.oid) != position["publication"]:
        raise _RecopyNeeded("The connection's publication was altered, so the table was copied again.")
    feed.store.trim(parse_lsn(position["lsn"]))  # a crash may have left some behind
    return position


def _require_unbroken(subscription: Subscription, position: Position) -> None:
    if subscription.token != position["subscription"] or subscription.since > parse_lsn(position["lsn"]):
        cause = subscription.lapse or "The changes since the stored rows were no longer kept"
        raise _RecopyNeeded(f"{cause}, so the table was copied again.")


def _unread(feed: ChangeFeed, position: Position, upto: int | None) -> Iterator[tuple[object, int]]:
    """The kept messages with their sizes, but for the changes that the copy already had."""
    is_copied = False
    for message in pgoutput.messages_in(feed.store.kept(upto or 0)):
        decoded = pgoutput.decode(message)
        if isinstance(decoded, pgoutput.Begin):
            is_copied = "copied" in position and is_in_snapshot(decoded, *position["copied"])
        elif not is_copied or isinstance(decoded, pgoutput.Columns):
            yield decoded, len(message)
    _require_unbroken(feed.store.subscription(), position)


def is_in_snapshot(transaction: pgoutput.Begin, snapshot: str, until: str) -> bool:
    """`until` is where the log ended just after the snapshot. The log has only the low 32 bits of each id."""
    if transaction.lsn >= parse_lsn(until):
        return False
    _, first_unseen, running = snapshot.split(":")
    began_before = (transaction.xid - int(first_unseen)) % 2**32 >= 2**31
    return began_before and transaction.xid not in {int(xid) % 2**32 for xid in running.split(",") if xid}


def _changes(
    session: PostgresSession,
    messages: Iterator[tuple[object, int]],
    relation: Relation,
    key: list[str],
    fetch: FetchRequest,
    uneven: bool,
) -> pa.RecordBatchReader | None:
    changes = ChangeBuffer(session, relation, [relation.column(name, role="primary_key") for name in key], fetch)
    columns = [column.name for column in relation.columns]
    identities = (set(key), set(columns))
    try:
        for message, size in messages:
            match message:
                case pgoutput.Change() as change if not relation.unique_keys and changes.moves_key(change):
                    # One statement can move a row to a key that another row leaves only afterwards.
                    raise _RecopyNeeded("A key with no unique index changed, so the table was copied again.")
                case pgoutput.Change() as change if uneven and change.omits_values and changes.moves_key(change):
                    # What the log leaves out was under the old key, which a later part of the copy no longer had.
                    raise _RecopyNeeded("A key changed while the first copy was cut off, so it was made again.")
                case pgoutput.Change() as change:
                    changes.add(change, size)
                case pgoutput.Columns(names) if list(map(session.logic_name, names)) != columns:
                    raise _RecopyNeeded("The table's columns changed, so it was copied again.")
                case pgoutput.Columns(_, identity) if set(map(session.logic_name, identity)) not in identities:
                    raise _RecopyNeeded("The table's replica identity changed, so it was copied again.")
                case pgoutput.Truncate():
                    raise _RecopyNeeded("The table was truncated, so it was copied again.")
        rows = changes.rows()
    except InputRejected:
        # The log keeps a bad value for good, even once it is corrected. The copy says what is wrong now, if anything.
        raise _RecopyNeeded("The log holds a value that cannot be read, so the table was copied again.") from None
    if not relation.unique_keys and changes.repeats_a_key():
        raise _RecopyNeeded("Several rows had one key, so the table was copied again.")
    return rows
