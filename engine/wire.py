"""Values as readers get them, the same from the lake and from every store.

Decimals are strings, bytes are base64, and times are ISO 8601 in UTC, unless SQL took their zone away.
A float that JSON lacks is "NaN", "Infinity" or "-Infinity".
"""

import base64
import io
import json
import math
import os
from collections.abc import Iterable, Iterator
from datetime import UTC, date, datetime
from decimal import Decimal
from functools import cache
from typing import Any
from uuid import UUID

import pyarrow as pa
import pyarrow.csv

from engine import duck
from engine.duck import identifier, literal
from engine.manifests import ColumnType
from engine.manifests.arrow import from_arrow

Record = dict[str, object]


def value_sql(value: str, arrow: pa.DataType) -> str:
    """DuckDB SQL for a value, in a type that `to_json` writes as it should be read."""
    if pa.types.is_floating(arrow):
        return (
            f"CASE WHEN isfinite({value}) THEN to_json({value}) WHEN isnan({value}) THEN '\"NaN\"'::JSON "
            f"WHEN {value} > 0 THEN '\"Infinity\"'::JSON WHEN {value} < 0 THEN '\"-Infinity\"'::JSON END"
        )
    if pa.types.is_integer(arrow) or pa.types.is_boolean(arrow):
        return value
    if pa.types.is_map(arrow):
        entry = f"({text_sql('entry.key', arrow.key_type)}, {value_sql('entry.value', arrow.item_type)})"
        return f"map_from_entries(list_transform(map_entries({value}), lambda entry: {entry}))"
    if pa.types.is_struct(arrow):
        parts = ", ".join(
            f"{literal(part.name)}: {value_sql(f'struct_extract_at({value}, {at})', part.type)}"
            for at, part in enumerate(arrow, 1)
        )
        return f"CASE WHEN {value} IS NOT NULL THEN {{{parts}}} END"
    if _is_list(arrow):
        return f"list_transform({value}, lambda item: {value_sql('item', arrow.value_type)})"
    return text_sql(value, arrow)


def text_sql(value: str, arrow: pa.DataType) -> str:
    """DuckDB SQL for a value as text. An array or a map is its JSON."""
    if pa.types.is_timestamp(arrow):
        plain = f"make_timestamp(epoch_us({value}))"
        iso = f"replace(strftime({plain}, '%Y-%m-%dT%H:%M:%S.%f{'Z' if arrow.tz else ''}'), '.000000', '')"
        return f"CASE WHEN isfinite({value}) THEN {iso} ELSE {value}::VARCHAR END"
    if pa.types.is_decimal(arrow) and arrow.precision == arrow.scale:  # DuckDB would leave out the leading zero
        return f"replace({value}::VARCHAR, '.', '0.')"
    if from_arrow(arrow) == ColumnType("binary"):
        return f"to_base64({value})"
    if _is_nested(arrow):
        return f"to_json({value_sql(value, arrow)})::VARCHAR"
    return f"{value}::VARCHAR"


def record_sql(fields: Iterable[pa.Field]) -> str:
    """DuckDB SQL for a row as a JSON object."""
    pairs = (f"{literal(field.name)}, {value_sql(identifier(field.name), field.type)}" for field in fields)
    return f"json_object({', '.join(pairs)})::VARCHAR"


@cache
def _database() -> duck.Connection:
    """Opening one takes longer than converting a page of rows. It holds no table, and starts no thread."""
    return duck.connect(threads=1, async_threads=0)


os.register_at_fork(after_in_child=_database.cache_clear)


def records(rows: pa.Table) -> list[Record]:
    with _database().cursor() as connection:
        texts = connection.from_arrow(rows).project(record_sql(rows.schema)).fetchall()
    return [json.loads(text) for (text,) in texts]


def fetch_row(sql: str) -> tuple[Any, ...]:
    """The one row of a query that reads no table."""
    with _database().cursor() as connection:
        [row] = connection.execute(sql).fetchall()
    return row


def scalar(value: object) -> object:
    """A value from PostgreSQL, where arrays and maps are kept in this form already."""
    match value:
        case Decimal():
            return f"{value:f}"
        case datetime():
            return value.astimezone(UTC).isoformat().replace("+00:00", "Z")
        case date() | UUID():
            return str(value)
        case bytes():
            return base64.b64encode(value).decode()
        case float() if not math.isfinite(value):
            return json.dumps(value)
    return value


def concatenated_bytes(values: pa.Array) -> memoryview:
    """A column of text or bytes with no nulls, as one run of bytes. Arrow keeps it so, and nothing is copied."""
    _, offsets, data = values.buffers()
    bounds = memoryview(offsets).cast("B").cast("i")[values.offset :]
    return memoryview(data).cast("B")[bounds[0] : bounds[len(values)]]


def spreadsheet_csv(batches: pa.RecordBatchReader, database: duck.Connection) -> Iterator[bytes]:
    """CSV in which text that a spreadsheet would run as a formula starts with an apostrophe."""
    cells = ", ".join(map(_cell_sql, batches.schema))
    with database.cursor() as connection:
        headings = connection.sql(
            f"SELECT {', '.join(_escape_formula(literal(name)) for name in batches.schema.names)}"
        )
        yield _csv(headings.to_arrow_table())
        for batch in batches:
            # As a bare stream. Given a table, DuckDB imports pandas, which takes each new sandbox a fifth of a second.
            stream = pa.RecordBatchReader.from_batches(batch.schema, [batch]).__arrow_c_stream__()
            yield _csv(connection.from_arrow(stream).project(cells).to_arrow_table())


def _cell_sql(field: pa.Field) -> str:
    name = identifier(field.name)
    if pa.types.is_integer(field.type):
        return name
    return _escape_formula(text_sql(name, field.type)) if _is_text(field.type) else text_sql(name, field.type)


def _csv(rows: pa.Table) -> bytes:
    """Text is always quoted, so that null, which is an empty cell, differs from the empty string."""
    sink = io.BytesIO()
    pyarrow.csv.write_csv(rows, sink, pyarrow.csv.WriteOptions(include_header=False, batch_size=8192))
    return sink.getvalue()


def _escape_formula(text: str) -> str:
    formula = f"regexp_matches({text}, '^[=+@\\t\\r-]') AND NOT regexp_full_match({text}, '[+-][0-9.]*')"
    return f"CASE WHEN {formula} THEN '''' || {text} ELSE {text} END"


def _is_text(arrow: pa.DataType) -> bool:
    numeric = pa.types.is_integer(arrow) or pa.types.is_floating(arrow) or pa.types.is_decimal(arrow)
    return not (numeric or pa.types.is_temporal(arrow))


def _is_list(arrow: pa.DataType) -> bool:
    return bool(pa.types.is_list(arrow) or pa.types.is_large_list(arrow) or pa.types.is_fixed_size_list(arrow))


def _is_nested(arrow: pa.DataType) -> bool:
    return _is_list(arrow) or bool(pa.types.is_map(arrow) or pa.types.is_struct(arrow))
