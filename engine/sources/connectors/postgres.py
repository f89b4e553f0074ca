import ssl
from collections.abc import Generator, Iterator
from contextlib import AbstractContextManager, contextmanager

import psycopg
from psycopg.conninfo import make_conninfo
from pydantic import Field

from engine.addresses import AddressGuard
from engine.manifests import CdcInput
from engine.sources.connectors.base import CONNECT_SECONDS, MAX_TABLES, SourceTable
from engine.sources.connectors.database import DatabaseServer
from engine.sources.databases import cdc
from engine.sources.databases.capture_readiness import capturable, capture_readiness
from engine.sources.databases.postgres_catalog import TABLES, UNIQUE_KEYS, Catalog
from engine.sources.databases.postgres_session import as_source_errors, open_session
from engine.sources.databases.session import SourceSession
from engine.sources.databases.slots import ReplicationSlot
from engine.sources.loads import FetchRequest, Load, SourceLag
from engine.sources.steps import Step

_SETTINGS = {
    "default_transaction_read_only": "on",
    "DateStyle": "ISO",
    "IntervalStyle": "iso_8601",
    "extra_float_digits": "3",
    "lock_timeout": "1min",
    "idle_in_transaction_session_timeout": "0",  # a snapshot is held while another connection, or the lake, works
}
_NO_FILE = "/nonexistent"


class Postgres(DatabaseServer):
    label = "PostgreSQL"
    summary = "Tables, views and queries, or every change from the database's log."
    strategies = ("full_refresh", "incremental", "cdc")
    test_steps = (*DatabaseServer.test_steps, "capture")

    port: int = Field(5432, title="Port", ge=1, le=65535)

    @classmethod
    def input_for(cls, name: str, *, browsing: bool = False) -> tuple[str, dict[str, object]]:
        short, config = super().input_for(name)
        return short, config | {"row_security": "accept"} if browsing else config

    def test(self, guard: AddressGuard) -> str:
        with self._catalog(guard) as catalog:
            [(version,)] = catalog.execute("SELECT current_setting('server_version')")
        return f"PostgreSQL {version.split()[0]} answered."

    def inspect(self, guard: AddressGuard) -> list[Step]:
        tables = self.tables(guard)
        with self._catalog(guard) as catalog:
            return [self.rights(tables), capture_readiness(catalog, sum(table.capturable for table in tables))]

    def tables(self, guard: AddressGuard) -> list[SourceTable]:
        readable = (
            "NOT c.relispartition AND has_schema_privilege(n.oid, 'USAGE') AND has_table_privilege(c.oid, 'SELECT')"
        )
        with self._catalog(guard) as catalog:
            found = catalog.execute(f"{TABLES} AND {readable} ORDER BY 2, 3 LIMIT {MAX_TABLES}").fetchall()
            oids = [table[0] for table in found]
            keys = dict(reversed(catalog.execute(UNIQUE_KEYS, [oids]).fetchall()))
            followable = capturable(catalog, oids)
        return [
            SourceTable(
                f"{schema}.{name}",
                "view" if kind in "vm" else "table",
                rows if rows >= 0 else None,
                tuple(keys.get(oid, ())),
                oid in followable,
            )
            for oid, schema, name, kind, rows, _ in found
        ]

    def session(self, guard: AddressGuard, fetch: FetchRequest) -> AbstractContextManager[SourceSession]:
        return open_session(self._conninfo(guard), fetch)

    def loads(self, fetch: FetchRequest, guard: AddressGuard) -> Generator[Load]:
        if isinstance(fetch.input, CdcInput):
            yield from cdc.capture(self._conninfo(guard), fetch)
        else:
            yield from super().loads(fetch, guard)

    def watch(self, fetch: FetchRequest, guard: AddressGuard) -> SourceLag:
        with self._catalog(guard) as catalog:
            return cdc.watch(catalog, fetch)

    def release(self, name: str, guard: AddressGuard) -> None:
        with self._catalog(guard) as catalog:
            ReplicationSlot(catalog, name).drop()

    @contextmanager
    def _catalog(self, guard: AddressGuard) -> Iterator[Catalog]:
        with as_source_errors(), psycopg.connect(self._conninfo(guard), autocommit=True) as catalog:
            yield catalog

    def _conninfo(self, guard: AddressGuard) -> str:
        addresses = guard.resolve(self.host)
        return make_conninfo(
            host=",".join([self.host] * len(addresses)),
            hostaddr=",".join(addresses),
            port=self.port,
            dbname=self.database,
            user=self.username,
            password=self.password.get_secret_value(),
            sslmode=self.ssl_mode,
            sslrootcert=ssl.get_default_verify_paths().cafile if self.ssl_mode.startswith("verify") else _NO_FILE,
            # Left to itself, libpq would offer the passwords and certificates of the account that the portal runs as.
            passfile=_NO_FILE,
            sslcert=_NO_FILE,
            gssencmode="disable",
            connect_timeout=CONNECT_SECONDS,
            keepalives_idle=60,
            client_encoding="UTF8",
            application_name="akili",
            options=" ".join(f"-c {name}={value}" for name, value in _SETTINGS.items()),
        )
