"""The analytics store copies nothing: DuckDB reads the lake, and so does StarRocks if there is one."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from urllib.parse import unquote, urlsplit

import pymysql
from pymysql.converters import escape_string
from pymysql.cursors import Cursor

from engine.stores.errors import StoreDown, StoreError
from engine.stores.protocol import Feed, Published, Target


@dataclass(frozen=True)
class StarRocks:
    url: str
    catalog: str
    catalog_properties: Mapping[str, str]  # empty if the operator creates the catalog


class Analytics:
    """In StarRocks, the table is opened to a role of its own, which the operator grants to people."""

    def __init__(self, server: StarRocks | None, target: Target, lake_name: tuple[str, str], *, offered: bool) -> None:
        self._server, self._offered = server, offered
        self.role = f"akili_{target.sql_name}"
        self.table = ".".join(map(_quoted, lake_name))

    def project(self, feed: Feed) -> None:
        if self._server is None or feed.current.snapshot_id is None or not self._offered:
            self.drop()
            return
        catalog = _quoted(self._server.catalog)
        with _session(self._server) as cursor:
            if self._server.catalog_properties:
                properties = {"type": "iceberg", **self._server.catalog_properties}.items()
                pairs = ", ".join(f'"{escape_string(name)}" = "{escape_string(text)}"' for name, text in properties)
                cursor.execute(f"CREATE EXTERNAL CATALOG IF NOT EXISTS {catalog} PROPERTIES ({pairs})")
            cursor.execute(f"REFRESH EXTERNAL TABLE {catalog}.{self.table}")
            if not self._has_role(cursor):
                cursor.execute(f"CREATE ROLE {self.role}")
            cursor.execute(f"GRANT USAGE ON CATALOG {catalog} TO ROLE {self.role}")
            cursor.execute(f"SET CATALOG {catalog}")
            cursor.execute(f"GRANT SELECT ON TABLE {self.table} TO ROLE {self.role}")

    def holds(self, published: Published) -> bool:
        if self._server is None:
            return True
        with _session(self._server) as cursor:
            return self._has_role(cursor) == (self._offered and published.snapshot_id is not None)

    def drop(self) -> None:
        if self._server is not None:
            with _session(self._server) as cursor:
                if self._has_role(cursor):
                    cursor.execute(f"DROP ROLE {self.role}")

    def _has_role(self, cursor: Cursor) -> bool:
        cursor.execute("SHOW ROLES")
        return any(row[0] == self.role for row in cursor.fetchall())


def _quoted(name: str) -> str:
    return "`" + name.replace("`", "``") + "`"


@contextmanager
def _session(server: StarRocks) -> Iterator[Cursor]:
    url = urlsplit(server.url)
    try:
        with pymysql.connect(
            host=url.hostname,
            port=url.port or 9030,
            user=unquote(url.username or ""),
            password=unquote(url.password or ""),
            autocommit=None,
            connect_timeout=5,
            read_timeout=120,
        ) as connection:
            yield connection.cursor()
    except pymysql.Error as error:
        code, said = (*error.args, "")[:2]
        for secret in server.catalog_properties.values():  # a refused statement is quoted back
            said = str(said).replace(secret, "…") if len(secret) > 7 else said
        if isinstance(code, int) and 2000 <= code < 3000:  # the client's own errors
            raise StoreDown(f"StarRocks does not answer: {said}") from None
        raise StoreError(f"StarRocks refused: {said or code}") from None
