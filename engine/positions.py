"""Taking rows out of a table by their positions in its files, which stay as they are."""

import hashlib
from bisect import bisect_left
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any
from uuid import uuid4

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray

from engine.duck import identifier, literal
from engine.files import File, source
from engine.parquet import PART, POSITION, located
from engine.rows import Part, Rows

Positions = NDArray[np.int64]
RunSql = Callable[[str], list[tuple[Any, ...]]]

_FOUND = identifier("{positions}")
_MAX_VALUES_COMPARED = 10_000


def read(file: File | None) -> Positions:
    """The positions in a part's `deletes` or `only`, in order."""
    if file is None:
        return np.empty(0, np.int64)
    with pq.ParquetFile(source(file)) as opened:
        return np.sort(opened.read(["pos"], use_threads=False).column(0).to_numpy())


def write(positions: Positions, folder: Path) -> Path:
    folder.mkdir(parents=True, exist_ok=True)
    pq.write_table(pa.table({"pos": positions}), file := folder / f"{uuid4()}.parquet", use_dictionary=False)
    return file


def near_keys(run: RunSql, rows: Rows, keys: str, columns: Sequence[str]) -> Rows:
    """The parts whose bounds allow a row that equals one of `keys`, a table or a query in brackets, in `columns`."""
    parts = rows.parts
    for name in columns:
        if len(parts) > 1 and any(name in part.bounds for part in parts):
            column = identifier(name)
            number = column if pa.types.is_integer(rows.schema.field(name).type) else f"epoch_us({column})"
            values = [v for (v,) in run(f"SELECT DISTINCT {number} FROM {keys} LIMIT {_MAX_VALUES_COMPARED}")]
            if len(values) < _MAX_VALUES_COMPARED and None not in values:
                values.sort()
                parts = tuple(part for part in parts if name not in part.bounds or _meets(values, *part.bounds[name]))
    return Rows(parts, rows.schema)


def delete(run: RunSql, rows: Rows, found: str, folder: Path) -> dict[Part, Part | None]:
    """Delete the rows that `found` picks from `parquet.located(rows)`, each of them once.

    Gives what is left of each part that lost a row, or None. The new lists of positions are written to `folder`.
    """
    run(f"CREATE OR REPLACE TABLE {_FOUND} AS SELECT {PART} AS part, {POSITION} AS pos FROM ({found})")
    folder.mkdir(parents=True, exist_ok=True)
    left: dict[Part, Part | None] = {}
    for number, lost in run(f"SELECT part, count(*) FROM {_FOUND} GROUP BY part"):
        part = rows.parts[number]
        assert not part.only
        left[part] = None
        if remaining := part.row_count - lost:
            file = folder / f"{uuid4()}.parquet"
            earlier = f"UNION ALL SELECT pos FROM read_parquet({literal(part.deletes)})" if part.deletes else ""
            run(f"COPY (SELECT pos FROM {_FOUND} WHERE part = {number} {earlier}) TO {literal(file)}")
            left[part] = replace(part, deletes=file, known_count=remaining)
    run(f"DROP TABLE {_FOUND}")
    return left


def without(run: RunSql, rows: Rows, condition: str, folder: Path) -> Rows:
    """The rows for which a condition is false. Unlike `delete`, it takes parts that have `only`."""
    matching = f"SELECT {PART}, list({POSITION}) FROM ({located(rows)}) WHERE {condition} GROUP BY ALL"
    parts = list(rows.parts)
    for number, found in run(matching):
        part = parts[number]
        part = replace(part, known_count=part.row_count - len(found))
        if part.only:
            parts[number] = replace(part, only=_write_once(np.setdiff1d(read(part.only), found), folder))
        else:
            parts[number] = replace(part, deletes=_write_once(np.union1d(read(part.deletes), found), folder))
    return Rows(tuple(part for part in parts if part.row_count), rows.schema)


def remaining(parts: Iterable[Part], left: dict[Part, Part | None]) -> tuple[Part, ...]:
    """A table's parts after a `delete` from some of them."""
    return tuple(filter(None, (left.get(part, part) for part in parts)))


def _write_once(positions: Positions, folder: Path) -> Path:
    """Named by its content, so that a part which loses the same rows twice is the same part both times."""
    return write(positions, folder).replace(folder / f"{hashlib.sha256(positions.tobytes()).hexdigest()}.parquet")


def _meets(ordered: Sequence[int], low: int, high: int) -> bool:
    first = bisect_left(ordered, low)
    return first < len(ordered) and ordered[first] <= high
