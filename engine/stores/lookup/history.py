"""Moving a lookup table to new rows in each history mode.

The new rows are in the temporary table `incoming`. If they are only a difference, `touched` has its keys.
"""

from collections.abc import Iterable
from datetime import datetime

from psycopg.sql import quote

from engine.duck import column_list, identifier
from engine.hashed_keys import folded_sql
from engine.lake import TimeRange
from engine.manifests import Output
from engine.stores.lookup.manifest import LookupConfig
from engine.stores.postgres import Connection, join_condition, sql_type
from engine.stores.protocol import ErasedRows


def declarations(output: Output, config: LookupConfig, at: datetime | None) -> list[str]:
    if config.history_mode == "type_2":
        # The defaults date the rows of a first load.
        return [
            f"effective_from timestamptz DEFAULT {quote(at)}",
            "effective_to timestamptz",
            "is_current boolean DEFAULT true",
        ]
    return [
        f"{identifier(previous)} {sql_type(output.column(name))}"
        for name, previous in zip(config.tracked_columns, config.history_columns, strict=True)
    ]


def apply(
    connection: Connection, table: str, output: Output, config: LookupConfig, at: datetime | None, *, only_touched: bool
) -> None:
    columns, matched = column_list(output.names), join_condition(output.key, "stored", "incoming")
    concerned = (
        f"EXISTS (SELECT FROM touched WHERE {join_condition(output.key, 'stored', 'touched')})"
        if only_touched
        else "true"
    )
    current = "stored.is_current" if config.history_mode == "type_2" else "true"
    others = [name for name in output.names if name not in output.key]
    assignments = [f"{name} = incoming.{name}" for name in map(identifier, others)]
    inserted, values = columns, columns

    if config.history_mode == "type_2":
        connection.execute(
            f"UPDATE {table} stored SET effective_to = {quote(at)}, is_current = false WHERE {current} AND {concerned}"
            f" AND NOT EXISTS (SELECT FROM incoming WHERE {matched} AND NOT ({_differ(config.tracked_columns)}))"
        )
        inserted, values = f"{columns}, effective_from", f"{columns}, {quote(at)}"
    else:
        connection.execute(
            f"DELETE FROM {table} stored WHERE {concerned} AND NOT EXISTS (SELECT FROM incoming WHERE {matched})"
        )
    if config.history_mode == "type_3":
        assignments += [
            f"{previous} = CASE WHEN {_differ([name])} THEN stored.{identifier(name)} ELSE stored.{previous} END"
            for name, previous in zip(config.tracked_columns, map(identifier, config.history_columns), strict=True)
        ]
    if assignments:
        connection.execute(
            f"UPDATE {table} stored SET {', '.join(assignments)} FROM incoming"
            f" WHERE {matched} AND {current} AND ({_differ(output.names)})"
        )
    connection.execute(
        f"INSERT INTO {table} ({inserted}) SELECT {values} FROM incoming"
        f" WHERE NOT EXISTS (SELECT FROM {table} stored WHERE {matched} AND {current})"
    )


def erase(connection: Connection, table: str, expired: TimeRange) -> None:
    """Closed versions are in no snapshot, so retention has to reach them here."""
    connection.execute(
        f"DELETE FROM {table} WHERE NOT is_current AND {identifier(expired.column)} < {quote(expired.end)}"
    )


def erase_keys(connection: Connection, table: str, erased: ErasedRows) -> bool:
    """Delete every version that has a key, and blank a key that is a previous value. False if no column can tell."""
    stored = {column.name for column in connection.execute(f"SELECT * FROM {table} LIMIT 0").description or ()}
    columns = [name for name in erased.columns if name in stored]
    keys = {"secret": erased.keys.secret, "digests": list(erased.keys.digests)}

    def has_key(name: str) -> str:
        text = folded_sql(f"{identifier(name)}::text")
        return f"encode(sha256(convert_to(%(secret)s || {text}, 'UTF8')), 'hex') = ANY(%(digests)s)"

    for name in columns:
        connection.execute(f"DELETE FROM {table} WHERE {has_key(name)}", keys)
        if (previous := f"previous_{name}") in stored:
            connection.execute(f"UPDATE {table} SET {identifier(previous)} = NULL WHERE {has_key(previous)}", keys)
    return bool(columns)


def _differ(columns: Iterable[str]) -> str:
    return " OR ".join(f"stored.{name} IS DISTINCT FROM incoming.{name}" for name in map(identifier, columns))
