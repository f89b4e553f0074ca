"""The parts of dbt's manifest, catalog and run results that an import reads."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, Self, TypeVar

from pydantic import AliasPath, BaseModel, ConfigDict, Field, ValidationError, model_validator

from engine.manifests.problems import InvalidValue

A = TypeVar("A", bound=BaseModel)

COMPILE = "dbt docs generate && dbt compile --full-refresh"
_OLDEST_SCHEMA = 7  # dbt 1.3, which named the compiled SQL as it is named now


class Part(BaseModel):
    @model_validator(mode="before")
    @classmethod
    def _without_nulls(cls, given: object) -> object:
        return {key: value for key, value in given.items() if value is not None} if isinstance(given, dict) else given


class Constraint(Part):
    type: str
    columns: list[str] = []


class DeclaredColumn(Part):
    name: str
    description: str = ""
    data_type: str = ""
    constraints: list[Constraint] = []
    meta: dict[str, Any] = {}


class Dependencies(Part):
    nodes: list[str] = []
    macros: list[str] = []


class GenericTest(Part):
    name: str = ""
    namespace: str = ""
    arguments: dict[str, Any] = Field(default={}, validation_alias=AliasPath("kwargs"))


class Config(Part):
    model_config = ConfigDict(extra="allow")

    materialized: str = ""
    delimiter: str = ","
    severity: str = "error"
    where: str = ""
    limit: int | None = None
    fail_calc: str = "count(*)"
    error_if: str = "!= 0"
    warn_if: str = "!= 0"


class Age(Part):
    count: int = 0
    period: Literal["minute", "hour", "day"] = "day"


class Freshness(Part):
    error_after: Age = Age()
    warn_after: Age = Age()
    filter: str = ""


class Node(Part):
    """A model, seed, source, test or anything else that a manifest lists."""

    unique_id: str
    name: str
    resource_type: str
    package_name: str = ""
    original_file_path: str = ""
    description: str = ""
    tags: list[str] = []
    meta: dict[str, Any] = {}
    config: Config = Config()
    depends_on: Dependencies = Dependencies()
    columns: dict[str, DeclaredColumn] = {}
    constraints: list[Constraint] = []
    relation_name: str = ""
    schema_name: str = Field(default="", alias="schema")
    alias: str = ""
    # Models and tests
    language: str = "sql"
    raw_code: str = ""
    compiled_code: str = ""
    version: str | float | None = None
    latest_version: str | float | None = None
    # Tests
    test_metadata: GenericTest = GenericTest()
    attached_node: str = ""
    column_name: str = ""
    # Sources
    source_name: str = ""
    identifier: str = ""
    loaded_at_field: str = ""
    freshness: Freshness = Freshness()

    @property
    def label(self) -> str:
        name = f"{self.source_name}.{self.name}" if self.source_name else self.name
        return f"{self.resource_type.replace('_', ' ')} {name}{'' if self.version is None else f' v{self.version}'}"

    @property
    def table_name(self) -> str:
        return self.identifier or self.alias or self.name

    @property
    def is_ephemeral(self) -> bool:
        return self.config.materialized == "ephemeral"


class Macro(Part):
    name: str
    package_name: str
    macro_sql: str = ""
    depends_on: Dependencies = Dependencies()


class Metadata(Part):
    dbt_schema_version: str = ""
    invocation_id: str = ""
    project_name: str = ""
    adapter_type: str = ""


class Artifact(Part):
    metadata: Metadata


class Manifest(Artifact):
    model_config = ConfigDict(extra="allow")

    nodes: dict[str, Node]
    sources: dict[str, Node] = {}
    macros: dict[str, Macro] = {}
    disabled: dict[str, list[Any]] = {}


class CatalogColumn(Part):
    name: str
    type: str
    index: int


class CatalogTable(Part):
    columns: dict[str, CatalogColumn]


class Catalog(Artifact):
    nodes: dict[str, CatalogTable]
    sources: dict[str, CatalogTable] = {}


class RunResults(Artifact):
    args: dict[str, Any] = {}


@dataclass(frozen=True)
class Project:
    folder: Path
    manifest: Manifest
    nodes: Mapping[str, Node]  # with the sources
    catalog: Mapping[str, CatalogTable]
    is_full_refresh: bool  # whether incremental models were compiled as for their first run

    @classmethod
    def read(cls, folder: Path, target: Path) -> Self:
        """Raises InvalidValue."""
        schema = _read(Artifact, target / "manifest.json").metadata.dbt_schema_version
        number = schema.rpartition("/v")[2].removesuffix(".json")
        if not number.isdecimal() or int(number) < _OLDEST_SCHEMA:
            raise InvalidValue(
                f"{target / 'manifest.json'} is not from dbt 1.3 or later.", f"Upgrade, and run: {COMPILE}"
            )
        manifest, catalog = _read(Manifest, target / "manifest.json"), _read(Catalog, target / "catalog.json")
        for node in manifest.nodes.values():
            if node.resource_type == "model" and node.raw_code and not node.compiled_code:
                raise InvalidValue(f"The {node.label} is not compiled.", f"In {folder}, run: {COMPILE}")
        results = _read(RunResults, path) if (path := target / "run_results.json").exists() else None
        is_same_run = results and results.metadata.invocation_id == manifest.metadata.invocation_id
        is_full_refresh = bool(results and is_same_run and results.args.get("full_refresh"))
        return cls(
            folder, manifest, manifest.nodes | manifest.sources, catalog.nodes | catalog.sources, is_full_refresh
        )

    @property
    def adapter(self) -> str:
        return self.manifest.metadata.adapter_type

    def columns_of(self, node: Node) -> dict[str, str]:
        """The warehouse's type for each column, in order. If the catalog lacks the table, those declared."""
        if table := self.catalog.get(node.unique_id):
            return {each.name: each.type for each in sorted(table.columns.values(), key=lambda each: each.index)}
        return {each.name: each.data_type for each in node.columns.values() if each.data_type}

    def file(self, path: str, package: str = "") -> Path | None:
        """A file of the project or of one of its packages. A manifest cannot name any other."""
        # An older manifest does not name its project.
        name, installed = self.manifest.metadata.project_name, self.folder / "dbt_packages" / Path(package).name
        is_own = package in ("", name) or not (name or installed.is_dir())
        root = (self.folder if is_own else installed).resolve()
        found = (root / path.replace("\\", "/")).resolve()
        return found if found.is_relative_to(root) and found.is_file() else None


def _read(artifact: type[A], path: Path) -> A:
    try:
        return artifact.model_validate_json(path.read_bytes())
    except FileNotFoundError:
        raise InvalidValue(f"There is no {path}.", f"Build the project with dbt, and then run: {COMPILE}") from None
    except ValidationError as error:
        first = error.errors()[0]
        cause = ": ".join(filter(None, [".".join(map(str, first["loc"])), first["msg"]]))
        raise InvalidValue(f"{path} is not as dbt writes it ({cause}).", f"Run this again: {COMPILE}") from None
