"""output.yaml: the table that a product promises."""

from collections.abc import Mapping
from typing import Literal, Self

from pydantic import Field, model_validator

from engine.manifests.column_types import ColumnType
from engine.manifests.document import Null
from engine.manifests.models.fields import Classification, Manifest, Model, Names, SnakeName, Text, Type

Mask = Literal["redact", "last_four", "hash", "null"]
# A masked value has its column's type, so each mask fits only some. `null` fits all.
MASKABLE_TYPES: dict[Mask, tuple[str, ...]] = {
    "redact": ("string",),
    "last_four": ("string",),
    "hash": ("string", "integer", "uuid"),
}


class Column(Model):
    name: SnakeName = Field(description="snake_case, and unique.")
    type: Type = Field(description="Such as `string`, `integer`, `date` or `decimal(10,2)`.")
    primary_key: bool = Field(default=False, description="Whether it is part of the key. One column must be.")
    nullable: bool = Field(default=True, description="Whether it may be null. A key column never is.")
    role: Literal["identity", "attribute", "measure", "event_key"] = Field(
        default="attribute",
        description="One column must be an `identity`. A `measure` is a number. An `event_key` refers to an "
        "upstream's identity.",
    )
    description: str = Field(default="", description="What it means.")
    deprecated: bool = Field(default=False, description="Whether consumers should stop using it.")
    deprecated_message: str = Field(default="", description="What to use instead.")
    classification: Classification | None = Field(
        default=None, description="A label, on every column or none. Access follows the product's level."
    )
    # Not in the repr, by which a dashboard tells whether it must be made anew.
    mask: Mask | None = Field(
        default=None, repr=False, description="How it is shown outside the owning team, unless a grant unmasks it."
    )
    cleared: Text | None = Field(
        default=None, repr=False, description="Why it needs no mask, though it is derived from a masked column."
    )

    @model_validator(mode="before")
    @classmethod
    def _null_is_a_mask(cls, given: object) -> object:
        """Taken for YAML's null, `mask: null` would leave the column open."""
        if isinstance(given, dict) and isinstance(mask := given.get("mask"), Null) and mask:
            return {**given, "mask": "null"}
        return given

    def fits(self, mask: Mask) -> bool:
        return mask == "null" or self.type.name in MASKABLE_TYPES[mask]

    @property
    def required(self) -> bool:
        return self.primary_key or not self.nullable


class Partition(Model):
    field: Text = Field(description="A date or timestamp column.")
    granularity: Literal["hour", "day", "month", "year"] = Field(
        default="day", description="How much time one partition holds."
    )


class SemanticIntent(Model):
    description: str = Field(default="", description="The business meaning that consumers can rely on.")
    columns: Names = Field(default=(), description="The columns that carry it.")
    tiers: Names = Field(default=(), description="The named levels that consumers may refer to.")


class Output(Manifest):
    kind: Literal["Output"] = Field(description="Which manifest this is.")
    columns: tuple[Column, ...] = Field(alias="schema", min_length=1, description="The columns, in order.")
    format: Literal["parquet"] = Field(default="parquet", description="The format of the lake's files.")
    partitioning: tuple[Partition, ...] = Field(default=(), description="How the files are split by time.")
    semantic_intents: dict[Text, SemanticIntent] = Field(
        default={}, description="Meanings, by name, that a consumer's `semantic_contract` can require."
    )

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(column.name for column in self.columns)

    @property
    def types(self) -> dict[str, ColumnType]:
        return {column.name: column.type for column in self.columns}

    @property
    def key(self) -> tuple[str, ...]:
        return tuple(column.name for column in self.columns if column.primary_key)

    @property
    def identities(self) -> tuple[str, ...]:
        return tuple(column.name for column in self.columns if column.role == "identity")

    @property
    def masks(self) -> dict[str, Mask]:
        return {column.name: column.mask for column in self.columns if column.mask}

    def with_masks(self, masks: Mapping[str, Mask]) -> Self:
        """With the masks that are in force, which may be inherited, in place of the declared ones."""
        columns = tuple(
            column.model_copy(update={"mask": mask if not mask or column.fits(mask) else "null"})
            for column in self.columns
            for mask in [masks.get(column.name)]
        )
        return self.model_copy(update={"columns": columns})

    @property
    def cleared(self) -> dict[str, str]:
        return {column.name: column.cleared for column in self.columns if column.cleared}

    @property
    def partition_field(self) -> str | None:
        """The column that says which day a row belongs to."""
        return self.partitioning[0].field if self.partitioning else None

    def column(self, name: str) -> Column:
        return next(column for column in self.columns if column.name == name)
