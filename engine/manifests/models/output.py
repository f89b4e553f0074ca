"""output.yaml: the table that a product promises."""

from typing import Literal

from pydantic import Field

from engine.manifests.column_types import ColumnType
from engine.manifests.models.fields import Classification, Manifest, Model, Names, SnakeName, Text, Type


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
    def partition_field(self) -> str | None:
        """The column that says which day a row belongs to."""
        return self.partitioning[0].field if self.partitioning else None

    def column(self, name: str) -> Column:
        return next(column for column in self.columns if column.name == name)
