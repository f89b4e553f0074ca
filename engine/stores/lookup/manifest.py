from collections.abc import Iterator
from typing import Literal

from pydantic import Field

from engine.manifests import ColumnType, Endpoint, Output, PartialDefinition, Problem
from engine.manifests.models.fields import Model, Names, raw_default
from engine.manifests.rules import names
from engine.manifests.rules.serving import FILE, check_postgres_names

VERSION_COLUMNS = {
    "effective_from": ColumnType("timestamp"),
    "effective_to": ColumnType("timestamp"),
    "is_current": ColumnType("boolean"),
}


class LookupConfig(Model):
    index_columns: Names = Field(default=(), description="The columns to index. Without it, the key.")
    history_mode: Literal["current", "type_2", "type_3"] = Field(
        default="current",
        description="`type_2` keeps a row for each version; `type_3` adds a `previous_` column for each tracked one.",
    )
    tracked_columns: Names = Field(
        default=(), description="The columns whose changes make history. Needed unless the mode is `current`."
    )

    @property
    def history_columns(self) -> tuple[str, ...]:
        """The columns that the store adds to the output's."""
        if self.history_mode == "type_2":
            return tuple(VERSION_COLUMNS)
        return tuple(f"previous_{name}" for name in self.tracked_columns)


class LookupEndpoint(Endpoint):
    position = 1

    type: Literal["lookup"] = Field(description="Rows by key or indexed column, from PostgreSQL.")
    config: LookupConfig = Field(default=raw_default({}))

    def defaults(self, output: Output) -> dict[str, object]:
        return {"index_columns": output.key}

    def check(self, reading: PartialDefinition, path: names.Path) -> Iterator[Problem]:
        config = self.config
        yield from check_postgres_names(reading)
        yield from names.check_columns(reading, FILE, (*path, "index_columns"), config.index_columns, names.SCALAR)
        yield from names.check_columns(reading, FILE, (*path, "tracked_columns"), config.tracked_columns)
        mode, tracked = reading.locate(FILE, *path, "history_mode"), reading.locate(FILE, *path, "tracked_columns")
        if config.history_mode == "current":
            if config.tracked_columns:
                message = "Columns are tracked, but no history is kept."
                yield Problem("unused_key", mode, message, "Set history_mode to type_2 or type_3.")
            return
        if not config.tracked_columns:
            message = f"{config.history_mode} history needs tracked_columns."
            yield Problem("missing_key", tracked, message, "List the columns whose changes should be kept.")
        for name in config.tracked_columns:
            if reading.output and name in reading.output.key:
                message = f"{name} is part of the key, so it never changes within a row."
                yield Problem("invalid_value", tracked, message, "Track columns outside the key.")
        for name in config.history_columns:
            if name in reading.column_names:
                message = f"{config.history_mode} history adds a column {name}, and the output already has one."
                yield Problem("reserved_name", mode, message, f"Rename the output's {name}.")
            elif len(name) > 63:
                yield Problem(
                    "invalid_value", tracked, f"{name} would be over 63 characters.", "Shorten the column's name."
                )
