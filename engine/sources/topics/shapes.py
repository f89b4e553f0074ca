"""What a schema says of its values, whether it is Avro's, JSON Schema's, or Kafka Connect's own."""

import math
from array import array
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from engine.manifests.column_types import ColumnType
from engine.sources.topics.debezium import AS_NUMBERS
from engine.sources.topics.logical_types import Convert, logical_type


@dataclass(frozen=True, eq=False)
class Shape:
    type: ColumnType | None = None  # None leaves it to the values
    convert: Convert | None = None  # for a value that JSON would not show as it is meant. It is not given null
    fields: Mapping[str, "Shape"] = field(default_factory=dict)

    def read(self, value: Any) -> Any:
        return value if value is None or self.convert is None else self.convert(value)


def _double(number: object) -> object:
    return str(number) if isinstance(number, float) and not math.isfinite(number) else number


def _single(number: object) -> object:
    """Widened directly, 0.1 would become 0.10000000149."""
    if not (isinstance(number, float) and math.isfinite(number)):
        return _double(number)
    rounded = (float(f"{number:.{digits}g}") for digits in range(6, 10))
    return next((each for each in rounded if array("f", [each])[0] == number), number)


UNKNOWN = Shape()
_PRIMITIVES = {
    **dict.fromkeys(("int", "long", "integer", "int8", "int16", "int32", "int64"), Shape(ColumnType("integer"))),
    **dict.fromkeys(("float", "float32"), Shape(ColumnType("float"), _single)),
    **dict.fromkeys(("double", "float64"), Shape(ColumnType("float"), _double)),
    **dict.fromkeys(("string", "enum"), Shape(ColumnType("string"))),
    **dict.fromkeys(("bytes", "fixed"), Shape(ColumnType("binary"))),
    "boolean": Shape(ColumnType("boolean")),
}


class ShapeReader:
    """Remembers Avro's named types, which later parts of a schema and later schemas may refer to."""

    def __init__(self) -> None:
        self._named: dict[str, Shape] = {}
        self._document: Any = None

    def read(self, document: object, name: str = "") -> Shape:
        """`name` is that by which a JSON Schema refers to this one."""
        self._document = document
        self._named = {key: shape for key, shape in self._named.items() if not key.startswith("#")}
        self._named[name] = self._shape(document, "")
        return self._named[name]

    def _shape(self, schema: Any, namespace: str) -> Shape:
        match schema:
            case str():
                return _PRIMITIVES.get(schema) or self._named.get(_full_name(schema, namespace), UNKNOWN)
            case [*branches] | {"oneOf": [*branches]} | {"anyOf": [*branches]} if "properties" not in schema:
                others = [each for each in branches if (each.get("type") if isinstance(each, dict) else each) != "null"]
                shapes = [self._shape(each, namespace) for each in others]
                return shapes[0] if len(shapes) == 1 else Shape(convert=_double)
            case {"$ref": str(reference)}:
                return self._referenced(reference)
            case {"type": "record" | "enum" | "fixed", "name": str(name)}:
                name = _full_name(name, schema.get("namespace", namespace))
                self._named[name] = self._described(schema, name.rpartition(".")[0])
                return self._named[name]
            case dict():
                return self._described(schema, namespace)
        return UNKNOWN

    def _described(self, schema: dict[str, Any], namespace: str) -> Shape:
        if logical := logical_type(schema):
            return Shape(*logical)
        if fields := self._fields(schema, namespace):
            converted = {name: shape.convert for name, shape in fields.items() if shape.convert}
            return Shape(None, partial(_record, converted) if converted else None, fields)
        if inner := schema.get("items") or schema.get("values"):
            element = self._shape(inner, namespace)
            return Shape(convert=element.convert and partial(_elements, element))
        return self._shape(schema.get("connect.type") or schema.get("type"), namespace)

    def _fields(self, schema: dict[str, Any], namespace: str) -> dict[str, Shape]:
        # Connect's field is its type with one more key. Avro's holds its type.
        listed = ((f["field"], f) if "field" in f else (f["name"], f["type"]) for f in schema.get("fields", ()))
        return {name: self._shape(each, namespace) for name, each in (*listed, *schema.get("properties", {}).items())}

    def _referenced(self, reference: str) -> Shape:
        if reference.startswith("#/") and reference not in self._named:
            self._named[reference], target = UNKNOWN, self._document  # for one that refers to itself
            for step in reference.split("/")[1:]:
                target = target.get(step) if isinstance(target, dict) else None
            self._named[reference] = self._shape(target, "")
        return self._named.get(reference, UNKNOWN)


def _full_name(name: str, namespace: str | None) -> str:
    return name if "." in name or not namespace else f"{namespace}.{name}"


def _record(converted: Mapping[str, Convert], record: Any) -> object:
    for name, convert in converted.items() if isinstance(record, dict) else ():
        if (value := record.get(name)) is not None:
            try:
                record[name] = convert(value)
            except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError) as error:
                cause = "it is out of range, or infinite" if isinstance(error, OverflowError) else error
                raise ValueError(f"{name}: {cause}") from None
    return record


def _elements(element: Shape, values: Any) -> object:
    if isinstance(values, dict):
        return {key: element.read(value) for key, value in values.items()}
    return list(map(element.read, values)) if isinstance(values, list) and values != AS_NUMBERS else values
