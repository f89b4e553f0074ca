"""Column types as Arrow holds them. Kept apart, because validation should not pay for importing pyarrow."""

import pyarrow as pa

from engine.manifests.column_types import ColumnType
from engine.manifests.models.output import Output

_SIMPLE = {
    "string": pa.string(),
    "integer": pa.int64(),
    "float": pa.float64(),
    "boolean": pa.bool_(),
    "date": pa.date32(),
    "timestamp": pa.timestamp("us", tz="UTC"),
    "uuid": pa.string(),
    "json": pa.string(),
    "binary": pa.binary(),
}


def to_arrow(column_type: ColumnType) -> pa.DataType:
    match column_type.name:
        case "decimal":
            return pa.decimal128(column_type.precision, column_type.scale)
        case "array":
            return pa.list_(to_arrow(column_type.parts[0]))
        case "map":
            return pa.map_(*map(to_arrow, column_type.parts))
    return _SIMPLE[column_type.name]


def from_arrow(arrow_type: pa.DataType) -> ColumnType | None:
    """The column type that holds every value of an Arrow type, if there is one."""
    if pa.types.is_decimal128(arrow_type):
        return ColumnType("decimal", arrow_type.precision, arrow_type.scale)
    if pa.types.is_dictionary(arrow_type):
        return from_arrow(arrow_type.value_type)
    if pa.types.is_map(arrow_type):
        key, value = from_arrow(arrow_type.key_type), from_arrow(arrow_type.item_type)
        return ColumnType("map", parts=(key, value)) if key and value else None
    if pa.types.is_list(arrow_type) or pa.types.is_large_list(arrow_type):
        element = from_arrow(arrow_type.value_type)
        return ColumnType("array", parts=(element,)) if element else None
    if pa.types.is_uint64(arrow_type):
        return ColumnType("decimal", 20, 0)
    for name, tests in (
        ("string", (pa.types.is_string, pa.types.is_large_string, pa.types.is_string_view, pa.types.is_null)),
        (
            "binary",
            (pa.types.is_binary, pa.types.is_large_binary, pa.types.is_fixed_size_binary, pa.types.is_binary_view),
        ),
        ("integer", (pa.types.is_integer,)),
        ("float", (pa.types.is_floating,)),
        ("boolean", (pa.types.is_boolean,)),
        ("date", (pa.types.is_date,)),
        ("timestamp", (pa.types.is_timestamp,)),
    ):
        if any(test(arrow_type) for test in tests):
            return ColumnType(name)
    return None


def schema_of(output: Output) -> pa.Schema:
    return pa.schema(pa.field(c.name, to_arrow(c.type), nullable=not c.required) for c in output.columns)


def types_of(schema: pa.Schema) -> dict[str, ColumnType]:
    return {field.name: from_arrow(field.type) or ColumnType("json") for field in schema}
