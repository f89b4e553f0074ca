"""Whether a PostgreSQL connection, and each of its tables, is ready for cdc. Nothing is written to find out."""

from collections.abc import Sequence

from engine.sources.databases.postgres_catalog import Catalog
from engine.sources.databases.slots import require_logical_replication
from engine.sources.errors import InputRejected
from engine.sources.steps import Step

_CAPTURABLE = """
    SELECT c.oid FROM pg_class c JOIN pg_index i ON i.indrelid = c.oid AND i.indisprimary AND i.indimmediate
    WHERE c.oid = ANY(%s::oid[]) AND relpersistence = 'p' AND relreplident IN ('d', 'f')
        AND (relkind = 'p' OR NOT relhassubclass) AND pg_has_role(relowner, 'USAGE') AND NOT row_security_active(c.oid)
        AND NOT EXISTS (SELECT FROM pg_attribute WHERE attrelid = c.oid AND attgenerated <> '' AND NOT attisdropped)
"""
_ROOM = """
    SELECT has_database_privilege(current_database(), 'CREATE'),
        format('GRANT CREATE ON DATABASE %I TO %I', current_database(), current_user),
        current_setting('max_replication_slots')::int - count(*),
        count(*) FILTER (WHERE database = current_database() AND slot_name ^@ 'akili_')
    FROM pg_replication_slots
"""


def capturable(catalog: Catalog, oids: Sequence[int]) -> set[int]:
    """The tables that cdc can follow whole, by their primary keys."""
    return {oid for (oid,) in catalog.execute(_CAPTURABLE, [oids])}


def capture_readiness(catalog: Catalog, tables: int) -> Step:
    """`tables` is how many are capturable. What is lacking is a warning, since the other strategies need none of it."""
    try:
        require_logical_replication(catalog)
    except InputRejected as error:
        return Step("capture", "warning", error.message, error.fix)
    [(may_publish, grant, free_slots, our_slots)] = catalog.execute(_ROOM)
    if not may_publish:
        return Step("capture", "warning", "The connection's user may not create a publication.", f"Run {grant}.")
    if not (free_slots or our_slots):
        fix = "Drop one that is unused, or raise max_replication_slots and restart. The connection needs one."
        return Step("capture", "warning", "The server has no free replication slot.", fix)
    if not tables:
        fix = "Give each table a primary key, and make the user its owner, or a member of the role that is."
        return Step("capture", "warning", "The server is ready, but none of its tables is.", fix)
    return Step("capture", "passed", f"cdc can follow {tables:,} table{'s' * (tables > 1)}, through one slot.")
