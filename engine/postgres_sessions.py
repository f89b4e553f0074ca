"""How every connection to a PostgreSQL of our own is set up: the portal's, the stores' and the lake catalog's."""

from functools import partial
from typing import TYPE_CHECKING, Any

import psycopg
from psycopg.conninfo import conninfo_to_dict
from psycopg.rows import TupleRow

if TYPE_CHECKING:
    from sqlalchemy import Engine

Connection = psycopg.Connection[TupleRow]

# Else, when the machine at one end vanishes, the other waits and holds its locks for the kernel's two hours.
_KEEPALIVES = {"keepalives_idle": 30, "keepalives_interval": 10, "keepalives_count": 3}

PARAMETERS = {"connect_timeout": 10, **_KEEPALIVES}  # libpq's. Those in a URL win.

# Statements, since PgBouncer turns away a client that sends settings as startup options.
SETUP_SQL = (
    "SET client_encoding = 'UTF8';"  # binary COPY sends text as Arrow keeps it
    "SET DateStyle = 'ISO';"  # psycopg reads times in no other
    "SET extra_float_digits = 1;"  # less would round
) + "".join(f"SET tcp_{name} = {value};" for name, value in _KEEPALIVES.items())


def connect(url: str, *, autocommit: bool = True) -> Connection:
    parameters: dict[str, Any] = PARAMETERS | conninfo_to_dict(url)
    connection = psycopg.connect(autocommit=True, **parameters)
    connection.execute(SETUP_SQL)
    connection.autocommit = autocommit
    return connection


def pool(url: str, *, autocommit: bool) -> "Engine":
    from sqlalchemy import create_engine  # the settings import this module, and need no pool

    return create_engine(
        "postgresql+psycopg://",
        creator=partial(connect, url, autocommit=autocommit),
        isolation_level="AUTOCOMMIT" if autocommit else None,
        pool_pre_ping=True,
    )
