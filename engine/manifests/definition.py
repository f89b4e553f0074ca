"""A product as its files describe it, with every default filled in."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

from engine.manifests.document import Document, PathStep, field_name
from engine.manifests.folders import Files, digest_of
from engine.manifests.models.compute import ENTRYPOINTS, Compute
from engine.manifests.models.inputs import ConnectorInput, Input, ProductInput
from engine.manifests.models.output import Output
from engine.manifests.models.product import Product, Retention
from engine.manifests.models.quality import Quality, ReferentialCheck
from engine.manifests.models.serving import Serving
from engine.manifests.problems import Location
from engine.manifests.rendered import LOGIC, Renderings, written_line

Archetype = Literal["source", "aggregate", "consumer"]


@dataclass(frozen=True)
class Definition:
    product: Product
    inputs: tuple[Input, ...]
    output: Output
    serving: Serving
    quality: Quality
    compute: Compute
    files: Files = field(compare=False, repr=False)
    documents: Mapping[str, Document] = field(compare=False, repr=False)
    renderings: Renderings = field(default_factory=dict, compare=False, repr=False)

    @property
    def name(self) -> str:
        return self.product.metadata.name

    @property
    def logic(self) -> str:
        """The Python or the SQL. Like the checks' SQL, it has its Jinja rendered."""
        return self.renderings[LOGIC].sql if LOGIC in self.renderings else self.files[self.compute.entrypoint]

    @property
    def files_with_rendered(self) -> Files:
        """For showing and comparing: the files, and what the logic's template gave."""
        rendered = {f"rendered/{self.compute.entrypoint}": self.logic} if LOGIC in self.renderings else {}
        return {**rendered, **self.files}

    def sql_line(self, line: int) -> int:
        """The line of the entrypoint that gave a line of `logic`."""
        return written_line(self.renderings, LOGIC, line)

    @cached_property
    def digest(self) -> str:
        return digest_of(self.files)

    @property
    def input_ids_by_sql_name(self) -> dict[str, str]:
        return {name: each.id for each in self.inputs for name in (each.id, each.table_name)}

    @property
    def product_inputs(self) -> tuple[ProductInput, ...]:
        return tuple(each for each in self.inputs if isinstance(each, ProductInput))

    @property
    def connector_inputs(self) -> tuple[ConnectorInput, ...]:
        return tuple(each for each in self.inputs if isinstance(each, ConnectorInput))

    @property
    def upload_inputs(self) -> tuple[ConnectorInput, ...]:
        return tuple(each for each in self.connector_inputs if each.ingestion_strategy == "file_upload")

    @property
    def references(self) -> tuple[str, ...]:
        """The products that `referential` checks look in, as written."""
        checks = (check for check in self.quality.checks if isinstance(check, ReferentialCheck))
        return tuple(dict.fromkeys(check.config.reference_product for check in checks))

    @property
    def archetype(self) -> Archetype:
        """Source-aligned reads only outside systems, consumer-aligned reshapes one product, aggregate combines."""
        if not self.product_inputs:
            return "source"
        return "consumer" if len(self.inputs) == 1 else "aggregate"

    @property
    def day_by_day(self) -> bool:
        return any(each.partition_mapping for each in self.product_inputs)

    @property
    def retention_column(self) -> str | None:
        """The column by which rows expire. None if they never do."""
        retention = self.product.retention
        return basis_column(retention, self.output) if retention.period else None

    def input(self, input_id: str) -> Input:
        return {each.id: each for each in self.inputs}[input_id]

    def locate(self, manifest: str, *path: PathStep) -> Location:
        return locate(self.documents, manifest, *path)


def locate(documents: Mapping[str, Document], manifest: str, *path: PathStep) -> Location:
    if document := documents.get(manifest):
        return document.locate(*path)
    return Location(manifest, 1, field_name(path))


def basis_column(retention: Retention, output: Output) -> str | None:
    if retention.basis in output.names:
        return retention.basis
    return output.partition_field if retention.basis in ("created_at", "event_time") else None


def complete_compute(compute: Compute, files: Files) -> Compute:
    """Runtime and entrypoint follow from each other or, if neither is given, from the file that is there."""
    runtime, entrypoint = compute.runtime, compute.entrypoint
    if "entrypoint" not in compute.model_fields_set:
        only_python = ENTRYPOINTS["python"] in files and ENTRYPOINTS["sql"] not in files
        python = runtime == "python" if "runtime" in compute.model_fields_set else only_python
        entrypoint = ENTRYPOINTS["python" if python else "sql"]
    if "runtime" not in compute.model_fields_set:
        runtime = "python" if entrypoint.endswith(".py") else "sql"
    return compute.model_copy(update={"runtime": runtime, "entrypoint": entrypoint})
