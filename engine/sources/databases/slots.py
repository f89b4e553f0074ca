"""The replication slot and the publication of a connection: all that is ever written to a source."""

from collections.abc import Collection, Generator, Sequence
from dataclasses import dataclass
from typing import Any

import psycopg

from engine.duck import identifier
from engine.sources.databases.postgres_catalog import WITH_DESCENDANTS, Catalog
from engine.sources.errors import InputRejected, InputUnavailable

_MIN_VERSION = 13
# From this version, a published table cannot be updated if its identity has a column that is not published.
_STRICT_IDENTITY_VERSION = 18
_refusal = InputRejected.public

_PEEK = """
    SELECT data FROM pg_logical_slot_peek_binary_changes(
        %(name)s::name, %(upto)s::pg_lsn, %(most)s::int, 'proto_version', '1', 'publication_names', %(name)s::name::text
    )
"""
# For the table and each of its partitions: whether whole old rows are logged, and else which columns are.
# Last, whether it has a generated column.
_IDENTITIES = """
    SELECT c.oid::regclass::text, c.relkind, c.relpersistence, c.relreplident, (
        SELECT array_agg(a.attname::text) FROM pg_index i JOIN pg_attribute a ON a.attrelid = i.indrelid
        WHERE i.indrelid = c.oid AND i.indimmediate AND a.attnum = ANY((i.indkey::int2[])[:i.indnkeyatts - 1])
            AND CASE c.relreplident WHEN 'd' THEN i.indisprimary WHEN 'i' THEN i.indisreplident END
    ), EXISTS (SELECT FROM pg_attribute WHERE attrelid = c.oid AND attgenerated <> '' AND NOT attisdropped)
    FROM pg_class c WHERE c.oid = %(oid)s OR c.oid IN (SELECT relid FROM pg_partition_tree(%(oid)s::oid::regclass))
"""
_INHERITING = """
    SELECT oid::regclass::text FROM pg_inherits JOIN pg_class ON oid = inhrelid
    WHERE inhparent = %s AND NOT relispartition
"""
_PUBLISHED = "FROM pg_publication p JOIN pg_publication_rel r ON r.prpubid = p.oid WHERE pubname = %(name)s"
_ANCESTORS = "SELECT relid FROM pg_partition_ancestors(%(oid)s::oid::regclass)"
_PARTITIONS = "SELECT relid FROM pg_partition_tree(%(oid)s::oid::regclass)"
_EVERYTHING = "publish = 'insert, update, delete, truncate', publish_via_partition_root = true"
_PUBLISHES_EVERYTHING = "pubinsert AND pubupdate AND pubdelete AND pubtruncate AND pubviaroot"
# Through JSON, since row filters and column lists came with version 15.
_IS_UNFILTERED = "coalesce(to_jsonb(r) ->> 'prqual', to_jsonb(r) ->> 'prattrs') IS NULL"
_WRITERS = f"""
    SELECT virtualtransaction FROM pg_locks WHERE mode = 'RowExclusiveLock' AND relation IN ({WITH_DESCENDANTS})
        AND database = (SELECT oid FROM pg_database WHERE datname = current_database())
"""


def parse_lsn(lsn: str) -> int:
    high, low = lsn.split("/")
    return int(high, 16) << 32 | int(low, 16)


def format_lsn(lsn: int) -> str:
    return f"{lsn >> 32:X}/{lsn & 0xFFFFFFFF:X}"


def end_of_log(catalog: Catalog) -> int:
    [(lsn,)] = catalog.execute("SELECT pg_current_wal_flush_lsn()::text")
    return parse_lsn(lsn)


def open_writers(catalog: Catalog, oid: int) -> set[str]:
    """The transactions that have written to a table or its partitions, and have not ended."""
    return {transaction for (transaction,) in catalog.execute(_WRITERS, [oid])}


def require_logical_replication(catalog: Catalog) -> None:
    """Raise unless the server supports logical replication and the user may use it."""
    if (version := _version(catalog)) < _MIN_VERSION:
        raise _refusal(f"cdc needs PostgreSQL {_MIN_VERSION} or later, and this is {version}.", "Use incremental.")
    [(is_standby, level, user, may_replicate)] = catalog.execute(
        "SELECT pg_is_in_recovery(), current_setting('wal_level'), quote_ident(rolname), "
        "rolsuper OR rolreplication OR EXISTS ("
        "    SELECT FROM pg_roles WHERE rolname = 'rds_replication' AND pg_has_role(oid, 'member')"
        ") FROM pg_roles WHERE rolname = current_user"
    )
    if is_standby:
        raise _refusal("The server is a standby, which cannot publish.", "Connect to the primary, or use incremental.")
    if level != "logical":
        raise _refusal(f"The server's wal_level is {level}.", "Set it to logical and restart, or use incremental.")
    if not may_replicate:
        raise _refusal("The connection's user may not use replication.", f"Run ALTER ROLE {user} WITH REPLICATION.")


def require_replicable(catalog: Catalog, oid: int, key: Sequence[str]) -> None:
    """Checked before a table is published, since that makes its updates fail unless its replica identity is fit."""
    if child := catalog.execute(_INHERITING, [oid]).fetchone():
        message = f"{child[0]} inherits from the table, and cdc cannot follow rows that are spread by inheritance."
        raise _refusal(message, "Use incremental or full_refresh, which read the rows of both.")
    for table, kind, persistence, identity, columns, has_generated in catalog.execute(_IDENTITIES, {"oid": oid}):
        if kind not in "rp" or persistence != "p":
            raise _refusal(f"{table} is not a logged table, so its changes are in no log.", "Use incremental.")
        fix = f"Give it a primary key, or run ALTER TABLE {table} REPLICA IDENTITY FULL."
        if identity != "f" and not columns:
            raise _refusal(f"{table} has no replica identity, so its updates and deletes cannot be followed.", fix)
        if identity != "f" and set(columns) != set(key):
            message = f"The replica identity of {table} is {', '.join(columns)}, and the primary_key is not."
            raise _refusal(message, f"Set primary_key to that, or run ALTER TABLE {table} REPLICA IDENTITY FULL.")
        if identity == "f" and has_generated and _version(catalog) >= _STRICT_IDENTITY_VERSION:
            message = f"{table} has a generated column and REPLICA IDENTITY FULL, so publishing would stop its updates."
            raise _refusal(message, "Make its primary key its replica identity, or use incremental.")


def _version(catalog: Catalog) -> int:
    return catalog.info.server_version // 10_000


@dataclass(frozen=True)
class ReplicationSlot:
    """A slot, and the publication of the same name."""

    catalog: Catalog
    name: str

    def exists(self) -> bool:
        """Whether either of the two does."""
        slot = "SELECT FROM pg_replication_slots WHERE slot_name = %(name)s"
        return bool(self._select(f"{slot} UNION SELECT FROM pg_publication WHERE pubname = %(name)s"))

    def confirmed(self) -> int | None:
        """Where the slot is. None if it or its publication is gone, or the server gave up the log that it needs."""
        found = self._select(
            "SELECT confirmed_flush_lsn::text FROM pg_replication_slots JOIN pg_publication ON pubname = slot_name "
            "WHERE slot_name = %(name)s AND database = current_database() AND wal_status <> 'lost'"
        )
        return parse_lsn(found[0][0]) if found else None

    def retained_bytes(self) -> int:
        held = "SELECT pg_current_wal_lsn() - restart_lsn FROM pg_replication_slots WHERE slot_name = %(name)s"
        return sum(int(size or 0) for (size,) in self._select(held))

    def create(self) -> int:
        """Returns where the slot starts. Its publication must exist by then."""
        try:
            [(lsn,)] = self._select("SELECT lsn::text FROM pg_create_logical_replication_slot(%(name)s, 'pgoutput')")
        except psycopg.errors.LockNotAvailable:
            message = "A replication slot starts once the source's open transactions end, and one has not."
            raise InputUnavailable.public(message, "Look for it in pg_stat_activity.") from None
        return parse_lsn(lsn)

    def peek(self, upto: int, most: int | None = None) -> Generator[bytes]:
        """The whole transactions that committed before `upto`, until there are `most` messages. The slot stays."""
        with self.catalog.transaction(), self.catalog.cursor("changes", binary=True) as cursor:
            cursor.itersize = 2000
            cursor.execute(_PEEK, {"name": self.name, "upto": format_lsn(upto), "most": most})
            yield from (message for (message,) in cursor)

    def advance(self, lsn: int) -> None:
        self._select(
            "SELECT pg_replication_slot_advance(slot_name, %(lsn)s::pg_lsn) FROM pg_replication_slots "
            "WHERE slot_name = %(name)s AND confirmed_flush_lsn < %(lsn)s::pg_lsn",
            lsn=format_lsn(lsn),
        )

    def drop(self) -> None:
        self._select("SELECT pg_drop_replication_slot(slot_name) FROM pg_replication_slots WHERE slot_name = %(name)s")
        self._write(f"DROP PUBLICATION IF EXISTS {identifier(self.name)}")

    def publication_version(self, oid: int) -> list[str]:
        """Changes with any edit that bears on a table: a filter, fewer operations, or being taken out and put back."""
        rows = f"{_PUBLISHED} AND (prrelid = %(oid)s OR prrelid IN ({_ANCESTORS})) ORDER BY 1"
        return [each for (each,) in self._select(f"SELECT concat_ws(' ', p.xmin, r.xmin, prrelid) {rows}", oid=oid)]

    def publishes_all_of(self, oid: int) -> bool:
        whole = f"SELECT {_PUBLISHED} AND prrelid = %(oid)s AND {_PUBLISHES_EVERYTHING} AND {_IS_UNFILTERED}"
        return bool(self._select(whole, oid=oid))

    def publish(self, oid: int) -> None:
        """Add a table, and undo any edit that would hide some of its changes. What is right is left untouched."""
        name, [(table,)] = identifier(self.name), self._select("SELECT %(oid)s::oid::regclass::text", oid=oid)
        listed = self._select(f"SELECT {_IS_UNFILTERED} {_PUBLISHED} AND prrelid = %(oid)s", oid=oid)
        # The log names only the topmost of them, so the other would seem to have no changes.
        family = _ANCESTORS if listed else f"{_ANCESTORS} UNION {_PARTITIONS}"
        related = f"SELECT prrelid::regclass::text {_PUBLISHED} AND prrelid <> %(oid)s AND prrelid IN ({family})"
        if other := self._select(related, oid=oid):
            message = f"The connection follows {other[0][0]}, and one slot cannot follow a table and its partition."
            raise _refusal(message, f"Read {table} through another connection.")
        match self._select(f"SELECT {_PUBLISHES_EVERYTHING} FROM pg_publication WHERE pubname = %(name)s"):
            case []:
                self._write(f"CREATE PUBLICATION {name} WITH ({_EVERYTHING})")
            case [(False,)]:
                self._write(f"ALTER PUBLICATION {name} SET ({_EVERYTHING})")
        if listed == [(False,)]:
            self._write(f"ALTER PUBLICATION {name} DROP TABLE ONLY {table}")
        if listed != [(True,)]:
            self._write(f"ALTER PUBLICATION {name} ADD TABLE ONLY {table}")

    def unpublish_all_but(self, oids: Collection[int]) -> None:
        for oid, table in self._select(f"SELECT prrelid, prrelid::regclass::text {_PUBLISHED}"):
            if oid not in oids:
                self._write(f"ALTER PUBLICATION {identifier(self.name)} DROP TABLE ONLY {table}")

    def _select(self, query: str, **values: object) -> list[tuple[Any, ...]]:
        return self.catalog.execute(query, {"name": self.name, **values}).fetchall()

    def _write(self, statement: str) -> None:
        with self.catalog.transaction():
            self.catalog.execute("SET TRANSACTION READ WRITE")
            self.catalog.execute("SET LOCAL lock_timeout = '5s'")  # the connection's other tables are waiting
            self.catalog.execute(statement.encode())
