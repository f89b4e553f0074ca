"""A served table's rows, back from PostgreSQL as Parquet, by way of COPY's CSV."""

from collections.abc import Mapping
from pathlib import Path

import pyarrow as pa

from engine import parquet
from engine.duck import identifier, literal
from engine.manifests import ColumnType
from engine.manifests.arrow import to_arrow
from engine.rows import Layout, Rows
from engine.workspace import Workspace

_MAX_LINE_BYTES = 32 * 2**20


def select_list(types: Mapping[str, ColumnType]) -> str:
    """For PostgreSQL. Bytes become base64, as they are inside an array or a map."""
    return ", ".join(
        f"translate(encode({identifier(name)}, 'base64'), E'\\n', '')" if type_.name == "binary" else identifier(name)
        for name, type_ in types.items()
    )


def as_rows(work: Workspace, file: Path, types: Mapping[str, ColumnType]) -> Rows:
    """`file` holds what COPY gave for `select_list`."""
    schema = pa.schema([(name, to_arrow(type_)) for name, type_ in types.items()])
    columns = ", ".join(f"{literal(name)}: 'VARCHAR'" for name in types)
    values = ", ".join(f"{_value_sql(identifier(name), type_)} AS {identifier(name)}" for name, type_ in types.items())
    sql = f"""
        SELECT {values} FROM read_csv(
            {literal(file)}, columns = {{{columns}}}, auto_detect = false, header = false, new_line = '\\n',
            delim = ',', quote = '"', escape = '"', allow_quoted_nulls = false,
            max_line_size = {_MAX_LINE_BYTES}, buffer_size = {_MAX_LINE_BYTES}
        )"""
    return Rows.of(parquet.write(work.connection, sql, Layout(schema), file.with_suffix("")), schema)


def _value_sql(text: str, type_: ColumnType) -> str:
    match type_.name:
        case "binary":
            return f"from_base64({text})"
        case "array":
            return f"list_transform({text}::JSON::VARCHAR[], lambda item: {_value_sql('item', type_.parts[0])})"
        case "map":
            entry = f"({_value_sql('pair.key', type_.parts[0])}, {_value_sql('pair.value', type_.parts[1])})"
            pairs = f"map_entries({text}::JSON::MAP(VARCHAR, VARCHAR))"
            return f"map_from_entries(list_transform({pairs}, lambda pair: {entry}))"
    return f"{text}::{type_.duckdb}"
