"""A policy as SQL, which gives the same rows and masked values in DuckDB and in PostgreSQL.

The SQL holds the tenant's hash key, so it is run by the portal itself, and never in a sandbox.
"""

from collections.abc import Iterable
from itertools import chain

from engine.duck import identifier
from engine.manifests.column_types import ColumnType
from engine.manifests.models.output import MASKABLE_TYPES
from engine.policy import Policy
from engine.row_filters import ColumnTypes, Dialect, columns_in, filter_sql, text_sql

REDACTED = "[REDACTED]"
# A hash is known by its form, so that a column which holds hashes can be masked again, and still join.
_TEXT_PREFIX, _UUID_PREFIX = "h_", "ffff8a5b-"


def select(policy: Policy, types: ColumnTypes, source: str, dialect: Dialect = "duckdb") -> str:
    """A query for what the policy shows of these columns of `source`. Raises `InvalidRowFilter`."""
    columns = []
    for name, column_type in types.items():
        shown = masked_sql(policy, name, column_type, dialect) if name in policy.masks else identifier(name)
        if name in policy.open_where:
            shown = (
                f"CASE WHEN {any_of(policy.open_where[name], types, dialect)} THEN {identifier(name)} ELSE {shown} END"
            )
        columns.append(f"{shown} AS {identifier(name)}")
    where = f" WHERE {any_of(policy.row_filters, types, dialect)}" if policy.row_filters else ""
    return f"SELECT {', '.join(columns)} FROM {source} AS stored{where}"


def filter_columns(policy: Policy) -> set[str]:
    """The columns by which the policy judges a row."""
    return {name for each in chain(policy.row_filters, *policy.open_where.values()) for name in columns_in(each)}


def any_of(row_filters: Iterable[str], types: ColumnTypes, dialect: Dialect = "duckdb") -> str:
    return " OR ".join(filter_sql(each, types, dialect) for each in row_filters)


def masked_sql(policy: Policy, name: str, column_type: ColumnType, dialect: Dialect = "duckdb") -> str:
    """The masked value, in the column's own type. A mask that does not fit the type gives null."""
    mask, value = policy.masks[name], identifier(name)
    if column_type.name not in MASKABLE_TYPES.get(mask, ()):
        return f"CASE WHEN false THEN {value} END"
    if mask == "redact":
        return f"'{REDACTED}'::TEXT"
    if mask == "last_four":  # of a short value, four characters would be all of it
        return f"'****' || CASE WHEN length({value}) > 4 THEN right({value}, 4) WHEN {value} IS NOT NULL THEN '' END"
    return _hash_sql(f"{value}::TEXT", column_type.name, policy.hash_key, dialect)


def _hash_sql(text: str, type_name: str, key: str, dialect: Dialect) -> str:
    """Part of the SHA-256 of the key and the value. Without the rest, no other value's hash can be worked out."""
    assert key
    keyed, in_postgres = f"{text_sql(key, dialect)} || {text}", dialect == "postgres"
    digest = f"encode(sha256(convert_to({keyed}, 'UTF8')), 'hex')" if in_postgres else f"sha256({keyed})"
    if type_name == "integer":  # always hashed, since any integer could be a real one
        return (
            f"('x' || left({digest}, 15))::BIT(60)::BIGINT" if in_postgres else f"('0x' || left({digest}, 15))::BIGINT"
        )
    if type_name == "uuid":
        grouped = text_sql(rf"{_UUID_PREFIX}\1-\2-\3-\4", dialect)
        hashed = f"regexp_replace(left({digest}, 24), '(.{{4}})(.{{4}})(.{{4}})(.{{12}})', {grouped})"
        once = f"CASE WHEN starts_with({text}, '{_UUID_PREFIX}') THEN {text} ELSE {hashed} END"
        return f"({once})::UUID" if in_postgres else once
    is_hash = f"starts_with({text}, '{_TEXT_PREFIX}') AND {text} ~ '^{_TEXT_PREFIX}[0-9a-f]{{32}}$'"
    return f"CASE WHEN {is_hash} THEN {text} ELSE '{_TEXT_PREFIX}' || left({digest}, 32) END"
