"""How tables pass between the lake, the sandbox and the stores: as local Parquet files."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import pyarrow as pa

Granularity = Literal["hour", "day", "month", "year"]


@dataclass(frozen=True)
class Rows:
    """A table held in files. An older file may lack a column of the schema, which is null there."""

    files: tuple[Path, ...]
    schema: pa.Schema


@dataclass(frozen=True)
class Layout:
    """How files must be written for a lake table to adopt them unchanged."""

    schema: pa.Schema  # with Iceberg's field ids, when it comes from the lake
    partitioning: tuple[tuple[str, Granularity], ...] = ()
