"""What the connections to databases share."""

from collections.abc import Generator
from contextlib import AbstractContextManager
from typing import ClassVar, Literal

import pyarrow as pa
from pydantic import Field, SecretStr

from engine.addresses import AddressGuard
from engine.manifests import ConnectorInput, FileOptions, IncrementalConfig, IncrementalInput
from engine.manifests.models.ingestion import SourceOptions
from engine.sources.connectors.base import MAX_TABLES, Connector, Host, Incompatibility, Line, SourceTable
from engine.sources.databases.copying import refresh
from engine.sources.databases.incremental import IncrementalReader
from engine.sources.databases.session import MEASURED_MARK, SourceSession
from engine.sources.errors import StepName
from engine.sources.loads import FetchRequest, Load
from engine.sources.steps import Step
from engine.sources.values.zones import ZONELESS_MARK


class Database(Connector):
    """Tables and queries, read through a session."""

    icon = "database"
    ingestion_keys = tuple(IncrementalConfig.model_fields)
    browsable = True
    test_steps: ClassVar[tuple[StepName, ...]] = ("name", "connect", "sign_in", "rights")

    def session(self, guard: AddressGuard, fetch: FetchRequest) -> AbstractContextManager[SourceSession]:
        raise NotImplementedError

    def inspect(self, guard: AddressGuard) -> list[Step]:
        return [self.rights(self.tables(guard))]

    def rights(self, readable: list[SourceTable]) -> Step:
        if count := len(readable):
            tables = f"{count:,}{' or more' * (count == MAX_TABLES)} table{'s' * (count > 1)}"
            return Step("rights", "passed", f"Its user may read {tables}.")
        fix = "Grant it SELECT on the tables that products need."
        return Step("rights", "warning", "Its user may read no table.", fix)

    def incompatibilities(self, input: ConnectorInput) -> list[Incompatibility]:
        for_files = {"path", "format", *FileOptions.model_fields} - set(SourceOptions.model_fields)
        for_files &= input.ingestion_config.model_fields_set
        fix = "Remove it. To choose or cast columns, write a query."
        return [Incompatibility(key, f"{key} is for files, and this is a database.", fix) for key in sorted(for_files)]

    @classmethod
    def input_for(cls, name: str, *, browsing: bool = False) -> tuple[str, dict[str, object]]:
        return name.rpartition(".")[2], {"table": name}

    def sample(self, fetch: FetchRequest, guard: AddressGuard, limit: int) -> pa.Table:
        with self.session(guard, fetch) as session:
            relation = session.input_relation(fetch)
            rows = session.read(relation, limit=limit).read_all()
        columns = {column.name: column for column in relation.columns}

        def marked(field: pa.Field) -> pa.Field:
            is_measured = pa.types.is_decimal(field.type) and field.type != columns[field.name].type
            marks = {ZONELESS_MARK: columns[field.name].zoneless, MEASURED_MARK: is_measured}
            return field.with_metadata({mark: "" for mark, applies in marks.items() if applies})

        return pa.table(rows.columns, pa.schema(map(marked, rows.schema)))

    def loads(self, fetch: FetchRequest, guard: AddressGuard) -> Generator[Load]:
        with self.session(guard, fetch) as session:
            if isinstance(fetch.input, IncrementalInput):
                yield from IncrementalReader(session, fetch, fetch.input.ingestion_config).loads()
            else:
                yield from refresh(session, fetch)


class DatabaseServer(Database):
    address_fields = ("host", "port", "ssl_mode")

    host: Host = Field(title="Host")
    port: int
    database: Line = Field(title="Database")
    username: Line = Field(title="Username", description="A user that may read, and need not write.")
    password: SecretStr = Field(SecretStr(""), title="Password")
    ssl_mode: Literal["prefer", "disable", "require", "verify-ca", "verify-full"] = Field(
        "prefer", title="SSL mode", description="verify-full also checks that the certificate names the host."
    )
