"""A database's types, known by their names, and its values as Arrow. What has no match arrives as text."""

import json
import re
from collections.abc import Mapping, Sequence
from datetime import date, time
from decimal import Decimal
from typing import Any, Literal, NamedTuple, Self

import pyarrow as pa

Kind = Literal[
    "boolean", "integer", "real", "double", "decimal", "date", "timestamp", "timestamptz", "binary", "text", "other"
]

_KINDS: dict[str, Kind] = {
    r"bool(ean)?": "boolean",
    r"(tiny|small|medium|big|byte)?int(eger|[248]|16|32|64)?( unsigned)?( zerofill)?": "integer",
    r"real|float(4|32)": "real",
    r"double( precision)?|float(8|64)?": "double",
    r"dec(imal)?|numeric|number": "decimal",
    r"date": "date",
    r"(timestamp|datetime)( without time zone)?": "timestamp",
    r"timestamp with( local)? time zone|timestamp_?l?tz": "timestamptz",
    r"(var)?binary|(tiny|medium|long)?blob|bytea|bytes": "binary",
    r"n?(var)?char(acter)?2?( varying)?|(tiny|medium|long)?text|string": "text",
}
_ARROW_TYPES = {
    "boolean": pa.bool_(),
    "integer": pa.int64(),
    "real": pa.float64(),
    "double": pa.float64(),
    "date": pa.date32(),
    "timestamp": pa.timestamp("us"),
    "timestamptz": pa.timestamp("us", tz="UTC"),
    "binary": pa.binary(),
}
MAX_DIGITS = 38


class SqlType(NamedTuple):
    kind: Kind
    precision: int = 0  # of a decimal. With none, its digits travel as text, and are measured
    scale: int = 0

    @classmethod
    def named(cls, name: str, own: Mapping[str, str]) -> Self:
        """`own` gives the standard name for each of a database's types that is named or meant otherwise."""
        base = _base(name)
        if base in own:
            name = own[base]
        kind: Kind = next((kind for pattern, kind in _KINDS.items() if re.fullmatch(pattern, _base(name))), "other")
        if kind == "decimal" and (sizes := re.search(r"\((\d+), ?(\d+)\)", name)):
            precision, scale = map(int, sizes.groups())
            if scale <= precision <= MAX_DIGITS:
                return cls(kind, precision, scale)
        return cls(kind)

    @property
    def is_unmeasured(self) -> bool:
        return self.kind == "decimal" and not self.precision

    @property
    def arrow(self) -> pa.DataType:
        """As `array` gives it."""
        return pa.decimal128(self.precision, self.scale) if self.precision else _ARROW_TYPES.get(self.kind, pa.string())

    def array(self, values: Sequence[Any]) -> pa.Array:
        """A driver's values. Raises ValueError, TypeError or OverflowError rather than change one."""
        first = next((value for value in values if value is not None), None)
        if self.arrow == pa.string():
            try:
                return pa.array(values, pa.string())
            except pa.ArrowTypeError:
                return pa.array([None if value is None else _text(value) for value in values], pa.string())
        if self.kind == "real":  # widened directly, 0.1 would become 0.10000000149
            return pa.array(values).cast(pa.float32()).cast(pa.string()).cast(self.arrow)
        if isinstance(first, str) and self.kind != "binary":
            return pa.array(values, pa.string()).cast(self.arrow)
        if self.kind == "boolean" or (self.kind == "integer" and not isinstance(first, int)):
            return pa.array(values).cast(self.arrow)
        return pa.array(values, self.arrow)


def _base(name: str) -> str:
    plain = re.sub(r"\(.*\)| (character set|collate) .*", "", name.lower())
    return " ".join(plain.split())


def _text(value: object) -> str:
    match value:
        case Decimal():
            return f"{value:f}"
        case date() | time():
            return value.isoformat()
        case bytes() | bytearray() | memoryview():
            return value.hex()
        case dict() | list() | tuple():
            return json.dumps(value, default=_text, ensure_ascii=False, separators=(",", ":"))
    return str(value)
