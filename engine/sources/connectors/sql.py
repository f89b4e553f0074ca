"""Any database that SQLAlchemy has a dialect for."""

import re
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Annotated, ClassVar
from urllib.parse import parse_qsl

from pydantic import AfterValidator, Field, SecretStr

from engine.addresses import AddressGuard
from engine.manifests import ConnectorInput
from engine.sources.connectors.base import MAX_TABLES, Host, Incompatibility, Line, SourceTable, matching
from engine.sources.connectors.database import Database
from engine.sources.loads import FetchRequest
from engine.sources.sql.client import DriverClient, Login, connect
from engine.sources.sql.dialects import Dialect, dialect_named
from engine.sources.sql.session import SqlSession
from engine.sources.steps import Step

# The sandbox is what keeps a driver from the portal's files. These rules say so early, and in plain words.
_IN_PROCESS = r"sqlite|duckdb|libsql|chdb|shillelagh|^access|excel|csv|datafusion"
_NAMES_A_FILE = (
    r"file|path|dir|folder|socket|plugin|program|command|config|wallet|keytab|librar|^driver|dsn|odbc|default_group"
    r"|^service$|^connection_name$|^(ssl_?|tls_?)?(ca|ca_?certs?|(root|client_?)?cert|(client_?)?key|crl)$"
)
_NAMES_A_SECRET = r"passw|pwd|secret|token|credential|private_?key|api_?key"
_INSTALLED_DRIVERS = {"mysql": "mysql+pymysql", "mariadb": "mariadb+pymysql", "postgresql": "postgresql+psycopg"}


class SqlAlchemyDatabase(Database):
    """A subclass has a form's fields, and makes a `Login` of them."""

    strategies = ("full_refresh", "incremental")
    backend: ClassVar[str] = ""  # SQLAlchemy's name for the database

    def login(self) -> Login:
        raise NotImplementedError

    @property
    def hostname(self) -> str:
        """The first host that it connects to."""
        return str(getattr(self, "host"))  # noqa: B009

    @property
    def traits(self) -> Dialect:
        """It needs no secret, since a deploy asks too."""
        return dialect_named(self.backend)

    @classmethod
    def input_for(cls, name: str, *, browsing: bool = False) -> tuple[str, dict[str, object]]:
        short, config = super().input_for(name)
        return short, config | {"row_security": "accept"} if browsing else config

    def incompatibilities(self, input: ConnectorInput) -> list[Incompatibility]:
        dialect = self.traits
        found = super().incompatibilities(input)
        if "row_security" in input.ingestion_config.model_fields_set and not (
            dialect.policies or dialect.refuse_hidden_rows
        ):
            found.append(Incompatibility("row_security", "This database's row policies cannot be seen.", "Remove it."))
        return found

    def test(self, guard: AddressGuard) -> str:
        with self._connected(guard) as driver:
            return f"Version {driver.version} answered." if driver.version else "The database answered."

    def inspect(self, guard: AddressGuard) -> list[Step]:
        if self.tables(guard):
            return [Step("rights", "passed", "Its user can list tables.")]
        return [Step("rights", "warning", "Its user sees no table.", "Grant it SELECT on those that products need.")]

    def tables(self, guard: AddressGuard) -> list[SourceTable]:
        with self._connected(guard) as driver:
            dialect = driver.dialect
            schemas = [name for (name,) in driver.values(dialect.schemas) if name] if dialect.schemas else None
            found = driver.ask(
                "tables", schemas=schemas, hidden=dialect.hidden_schemas, keys=dialect.enforces_keys, limit=MAX_TABLES
            )
        return [SourceTable(name, kind, key=tuple(key)) for name, kind, key in found]

    @contextmanager
    def session(self, guard: AddressGuard, fetch: FetchRequest) -> Iterator[SqlSession]:
        with self._connected(guard, fetch) as driver:
            yield SqlSession(driver, fetch)

    def _connected(
        self, guard: AddressGuard, fetch: FetchRequest | None = None
    ) -> AbstractContextManager[DriverClient]:
        guard.resolve(self.hostname)  # for an error that names the host. The sandbox checks each connection
        return connect(self.login(), list(self.secrets.values()), guard, fetch.progress if fetch else lambda rows: None)


def _server_dialect(name: str) -> str:
    if re.search(_IN_PROCESS, name):
        raise ValueError(f"{name} reads files on the portal's own machine. Upload the data, or name a server.")
    return name


def _driver_options(text: str) -> str:
    try:
        options = parse_qsl(text, keep_blank_values=True, strict_parsing=True)
    except ValueError:
        raise ValueError("Write them as name=value, with & between.") from None
    for name, value in options:
        if re.search(_NAMES_A_SECRET, name, re.IGNORECASE):
            raise ValueError(f"{name} is a secret, and options are not encrypted. Use the password.")
        names_a_file = re.search(_NAMES_A_FILE, name, re.IGNORECASE) or re.search(r"[/\\~]", value)
        if names_a_file and (name, value) != ("sslrootcert", "system"):
            raise ValueError(f"{name} may name a file or a program on the portal's machine, which no driver may use.")
    return text


DialectName = Annotated[
    str,
    matching(r"[a-z0-9_]{1,40}(\+[a-z0-9_]{1,40})?", "Write SQLAlchemy's name for it, such as mysql+pymysql."),
    AfterValidator(_server_dialect),
]
DatabaseName = Annotated[Line, matching(r"[^/\\~.:][^\\:]*", "Write a database's name, and not a file's.")]


class AnyDatabase(SqlAlchemyDatabase):
    label = "Any SQL database"
    summary = "Tables, views and queries of a server that has a SQLAlchemy dialect."
    address_fields = ("dialect", "host", "port", "options")

    dialect: DialectName = Field(
        title="Dialect", description="As a SQLAlchemy URL starts, such as cockroachdb+psycopg. It must be installed."
    )
    host: Host = Field(title="Host")
    port: int = Field(title="Port", ge=1, le=65535)
    database: DatabaseName | None = Field(None, title="Database")
    username: Line | None = Field(None, title="Username", description="A user that may read, and may not write.")
    password: SecretStr = Field(SecretStr(""), title="Password")
    options: Annotated[Line, AfterValidator(_driver_options)] = Field(
        "", title="Driver options", description="As in a URL, such as sslmode=require. None may name a file."
    )

    @property
    def traits(self) -> Dialect:
        return dialect_named(self.dialect)

    def login(self) -> Login:
        return Login(
            {
                "drivername": _INSTALLED_DRIVERS.get(self.dialect, self.dialect),
                **self.model_dump(include={"host", "port", "database", "username"}),
                "password": self.secrets.get("password"),
                "query": dict(parse_qsl(self.options)),
            }
        )
