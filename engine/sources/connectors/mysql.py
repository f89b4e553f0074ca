import ssl
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import Any

import pymysql
from pydantic import Field

from engine.addresses import AddressGuard
from engine.manifests import ConnectorInput
from engine.sources.connectors.base import CONNECT_SECONDS, MAX_TABLES, Incompatibility, SourceTable
from engine.sources.connectors.database import DatabaseServer
from engine.sources.databases.mysql_session import TABLES, MySqlSession, as_source_errors, fetch_all, unique_keys
from engine.sources.errors import InputUnavailable
from engine.sources.loads import FetchRequest
from engine.sources.unreachable import unreachable


class MySql(DatabaseServer):
    label = "MySQL or MariaDB"
    summary = "Tables, views and queries, whole or by a cursor."
    strategies = ("full_refresh", "incremental")

    port: int = Field(3306, title="Port", ge=1, le=65535)

    def incompatibilities(self, input: ConnectorInput) -> list[Incompatibility]:
        unused = Incompatibility("row_security", "row_security is for PostgreSQL, and MySQL has none.", "Remove it.")
        return super().incompatibilities(input) + [unused] * (unused.key in input.ingestion_config.model_fields_set)

    def test(self, guard: AddressGuard) -> str:
        with self._connected(guard) as connection:
            return f"Version {fetch_all(connection, 'SELECT version()')[0][0]} answered."

    def tables(self, guard: AddressGuard) -> list[SourceTable]:
        with self._connected(guard) as connection:
            keys = unique_keys(connection, self.database)
            found = fetch_all(connection, f"{TABLES} ORDER BY 1 LIMIT {MAX_TABLES}", self.database)
        return [
            SourceTable(name, "view" if kind == "VIEW" else "table", rows and int(rows), keys.get(name, [()])[0])
            for name, kind, rows in found
        ]

    @contextmanager
    def session(self, guard: AddressGuard, fetch: FetchRequest) -> Iterator[MySqlSession]:
        with self._connected(guard) as connection:
            yield MySqlSession(connection, self.database, fetch)

    @contextmanager
    def _connected(self, guard: AddressGuard) -> Iterator[Any]:
        without_decoders: dict[Any, Any] = pymysql.converters.encoders
        connection: Any = pymysql.connect(
            host=self.host,
            port=self.port,
            user=self.username,
            password=self.password.get_secret_value().encode(),
            database=self.database,
            ssl=self._tls(),
            ssl_disabled=self.ssl_mode == "disable",
            read_timeout=CONNECT_SECONDS,
            conv=without_decoders,
            defer_connect=True,
        )
        try:
            socket = guard.dial(self.host, self.port, CONNECT_SECONDS)
        except OSError as error:
            raise unreachable("The server", error) from None
        with as_source_errors(), closing(connection), socket:
            try:
                connection.connect(socket)
            except RuntimeError as error:  # how the driver says that it lacks a package
                fix = "Install it beside the portal, or have the user sign in by another plugin."
                message = f"The user's way of signing in is not supported: {error}."
                raise InputUnavailable(message, fix=fix).at("sign_in") from None
            connection._read_timeout = 3600  # the driver has one limit for the greeting and for queries
            # A server's own sql_select_limit would cut every result short without a word.
            fetch_all(connection, f"SET SESSION sql_select_limit = {2**64 - 1}")
            yield connection

    def _tls(self) -> ssl.SSLContext | None:
        if self.ssl_mode in ("disable", "prefer"):
            return None
        context = ssl.create_default_context()
        context.check_hostname = self.ssl_mode == "verify-full"
        context.verify_mode = ssl.CERT_NONE if self.ssl_mode == "require" else ssl.CERT_REQUIRED
        context.verify_flags &= ~ssl.VERIFY_X509_STRICT  # on from Python 3.13, and MySQL's own certificates fail it
        return context
