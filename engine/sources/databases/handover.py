"""Moves an input from the slot that release 0.1.0 made for it to its connection's, and then drops that slot."""

from contextlib import closing

from engine.sources.databases import pgoutput
from engine.sources.databases.feed import ChangeFeed
from engine.sources.databases.postgres_catalog import Catalog, has_mutable_types
from engine.sources.databases.postgres_session import as_source_errors
from engine.sources.databases.slots import ReplicationSlot, parse_lsn
from engine.sources.loads import Position

_WRITERS_WAIT_SECONDS = 5  # the old slot keeps the changes until the next try
# The table's definition, as 0.1.0 wrote it in a position.
_OLD_SHAPE = """
    SELECT array(
        SELECT attname || ' ' || format_type(atttypid, atttypmod) || ' ' || attnum FROM pg_attribute
        WHERE attrelid = %(oid)s AND attnum > 0 AND NOT attisdropped AND attgenerated = '' ORDER BY attnum
    ) || array(
        SELECT oid || ' ' || relfilenode FROM pg_class
        WHERE oid = %(oid)s OR oid IN (SELECT relid FROM pg_partition_tree(%(oid)s::oid::regclass)) ORDER BY oid
    )
"""


def can_carry_on(catalog: Catalog, oid: int, old: ReplicationSlot, position: Position) -> bool:
    """Whether the old slot brings the stored rows up to date. 0.1.0 did not notice an enum's label being renamed."""
    [(shape,)] = catalog.execute(_OLD_SHAPE, {"oid": oid})
    confirmed = old.confirmed()
    is_whole = confirmed is not None and confirmed <= parse_lsn(position["lsn"]) and old.publishes_all_of(oid)
    return is_whole and shape == position["shape"] and not has_mutable_types(catalog, oid)


def hand_over(feed: ChangeFeed, old: ReplicationSlot, oid: int, position: Position) -> Position:
    """Returns the position, which is saved. The old slot is left for the caller to drop, unless it is now shared."""
    store, since = feed.store, parse_lsn(position["lsn"])
    old.advance(since)
    with store.locked():
        if feed.drain() is None:  # the first becomes the connection's, since the server may have no slot to spare
            store.want(oid)
            store.start(old.name, since)
            return store.take_over([], since, position | {"publication": old.publication_version(oid)})
    joining = feed.joining(oid, wait=_WRITERS_WAIT_SECONDS)
    with joining as version, as_source_errors(), closing(old.peek(feed.require_drained())) as unread:
        return store.take_over(pgoutput.Splitter(unread), since, position | {"publication": version})
