"""DuckDB as every part of the engine wants it, and safe spelling of names and text in its SQL."""

import duckdb

Connection = duckdb.DuckDBPyConnection


def connect(**settings: str | int | bool) -> Connection:
    """An in-memory database that works in UTC and never downloads an extension."""
    connection = duckdb.connect(
        config={
            "autoinstall_known_extensions": False,
            "autoload_known_extensions": False,
            "python_enable_replacements": False,
            **settings,
        }
    )
    connection.execute("SET GLOBAL TimeZone = 'UTC'")
    return connection


def identifier(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def literal(text: object) -> str:
    return "'" + str(text).replace("'", "''") + "'"
