"""What PostgreSQL's catalog says of tables: their names, their keys, and whether their definitions have changed."""

from collections.abc import Sequence
from typing import Any

import psycopg

from engine.duck import identifier
from engine.manifests import suggest
from engine.sources.databases.session import Fingerprint
from engine.sources.errors import InputUnavailable
from engine.sources.identity import digest

Catalog = psycopg.Connection[tuple[Any, ...]]

TABLES = """
    SELECT c.oid, n.nspname, c.relname, c.relkind, c.reltuples::bigint, pg_table_is_visible(c.oid) AS visible
    FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
    WHERE c.relkind IN ('r', 'p', 'v', 'm', 'f') AND n.nspname !~ '^pg_' AND n.nspname <> 'information_schema'
"""
# A table's index does not cover the rows of tables that inherit from it, unless those are its partitions.
UNIQUE_KEYS = """
    SELECT i.indrelid, array_agg(a.attname::text ORDER BY k.place)
    FROM pg_index i, unnest(i.indkey) WITH ORDINALITY k(number, place), pg_attribute a
    WHERE i.indrelid = ANY(%s::oid[]) AND i.indisunique AND i.indimmediate AND i.indisvalid
        AND i.indpred IS NULL AND i.indexprs IS NULL
        AND k.place <= i.indnkeyatts AND a.attrelid = i.indrelid AND a.attnum = k.number
        AND NOT EXISTS (
            SELECT FROM pg_inherits JOIN pg_class ON oid = inhrelid WHERE inhparent = i.indrelid AND NOT relispartition
        )
    GROUP BY i.indrelid, i.indexrelid, i.indisprimary HAVING bool_and(a.attnotnull) ORDER BY NOT i.indisprimary
"""
WITH_DESCENDANTS = """
    WITH RECURSIVE tree(oid) AS (SELECT %s::oid UNION SELECT inhrelid FROM pg_inherits JOIN tree ON inhparent = oid)
    SELECT oid FROM tree
"""
# A catalog row's xmin changes with each edit, so it also tells of one that was undone since.
# A rewrite gives a table a new file. A partitioned table has no file, so its columns' xmin stands in.
_DEFINITIONS = """
    SELECT parents IS NOT NULL, concat_ws(
        ' ', c.oid, c.relfilenode, parents,
        array(
            SELECT (attnum, attname, atttypid, atttypmod, CASE c.relkind WHEN 'p' THEN xmin END) FROM pg_attribute
            WHERE attrelid = c.oid AND attnum > 0 AND NOT attisdropped ORDER BY attnum
        ),
        (SELECT ev_action FROM pg_rewrite WHERE ev_class = c.oid AND rulename = '_RETURN'),
        CASE WHEN row_security_active(c.oid)
            THEN array(SELECT xmin FROM pg_policy WHERE polrelid = c.oid ORDER BY oid) END
    )
    FROM pg_class c, LATERAL (
        SELECT string_agg(xmin::text, ' ' ORDER BY inhseqno) AS parents FROM pg_inherits
        WHERE inhrelid = c.oid AND inhparent = ANY(%(oids)s::oid[])
    ) inherited
    WHERE c.oid = ANY(%(oids)s::oid[]) ORDER BY c.oid
"""
# Renaming an enum's label, or altering a composite type, changes how stored values read and touches no row.
_TYPE_DEFINITIONS = """
    WITH RECURSIVE used(oid) AS (
        SELECT atttypid FROM pg_attribute WHERE attrelid = ANY(%(oids)s::oid[]) AND attnum > 0
        UNION
        SELECT unnest(
            ARRAY[t.typelem, t.typbasetype]
            || array(SELECT atttypid FROM pg_attribute WHERE attrelid = t.typrelid)
            || array(SELECT rngsubtype FROM pg_range WHERE rngtypid = t.oid)
        ) FROM used JOIN pg_type t USING (oid)
    )
    SELECT concat_ws(' ', e.oid, e.xmin) FROM used JOIN pg_enum e ON enumtypid = used.oid
    UNION ALL
    SELECT concat_ws(' ', t.oid, attnum, atttypid)
    FROM used JOIN pg_type t USING (oid) JOIN pg_attribute ON attrelid = t.typrelid AND attnum > 0
    ORDER BY 1
"""


def find_table(catalog: Catalog, name: str) -> tuple[int, str, int]:
    """A table's oid, quoted name and estimated rows. Its name needs no quotes, nor its case unless two share it."""
    wanted = name.replace('"', "")
    by_name = f"FROM ({TABLES}) t WHERE lower(nspname || '.' || relname) = lower(%(name)s)"
    found = catalog.execute(f"SELECT * {by_name} OR (visible AND lower(relname) = lower(%(name)s))", {"name": wanted})
    matches = found.fetchall()
    exact = [match for match in matches if wanted in (match[2], f"{match[1]}.{match[2]}")]
    if len(exact or matches) != 1:
        known = [f"{schema}.{table}" for _, schema, table, *_ in catalog.execute(f"{TABLES} LIMIT 5000")]
        raise InputUnavailable.public(f"The database has no table {name}.", suggest(wanted, known, otherwise=""))
    oid, schema, table, _, estimate, _ = (exact or matches)[0]
    return oid, f"{identifier(schema)}.{identifier(table)}", estimate


def has_mutable_types(catalog: Catalog, oid: int) -> bool:
    return bool(catalog.execute(_TYPE_DEFINITIONS, {"oids": [oid]}).rowcount)


def fingerprint(catalog: Catalog, oids: Sequence[int]) -> Fingerprint:
    """Of all the tables, partitions and views that some rows come from."""
    relations = catalog.execute(_DEFINITIONS, {"oids": list(oids)}).fetchall()
    types = [text for (text,) in catalog.execute(_TYPE_DEFINITIONS, {"oids": list(oids)})]
    return Fingerprint(
        definition=digest([text for is_partition, text in relations if not is_partition], types),
        partitions=digest([text for is_partition, text in relations if is_partition]),
    )
