"""SQL that brings a value into a declared type, and SQL that tells whether anything would be lost.

DuckDB's casts round and cut without a word, so each comes with its own test.
"""

from collections.abc import Callable
from typing import NamedTuple, cast

from duckdb.sqltypes import VARCHAR, DuckDBPyType

from engine.manifests import ColumnType

_SMALL_INTEGERS = {"tinyint", "smallint", "integer", "utinyint", "usmallint", "uinteger"}
_INTEGERS = _SMALL_INTEGERS | {"bigint", "ubigint", "hugeint", "uhugeint", "bignum"}
_FLOATS = {"float", "double"}
_NUMBERS = _INTEGERS | _FLOATS | {"decimal"}
_NANOSECONDS = {"timestamp_ns", "timestamptz_ns"}
_MOMENTS = _NANOSECONDS | {"date", "timestamp", "timestamp_s", "timestamp_ms", "timestamp with time zone"}
_LISTS = {"list", "array"}
_NOT_TEXT = _LISTS | {"map", "struct", "union", "blob"}
_NATURAL = {
    "integer": _INTEGERS,
    "float": _FLOATS,
    "boolean": {"boolean"},
    "date": {"date"},
    "timestamp": _MOMENTS,
    "uuid": {"uuid"},
    "binary": {"blob"},
    "json": _NOT_TEXT,
}

# No leading zeros: 00420 is a code, and would not survive as a number.
_NUMBER = r"[+-]?((0|[1-9]\d*)(\.\d*)?|\.\d+)([eE][+-]?\d+)?"
_WHOLE_NUMBER = r"[+-]?(0|[1-9]\d*)(\.0*)?"
_ISO_MOMENT = r"\d{4}-\d\d-\d\d([T ]\d\d:\d\d(:\d\d(\.\d{1,6}0*)?)?(Z|[+-]\d\d(:?\d\d)?)?)?"


class Conversion(NamedTuple):
    value: str
    fits: str | None = None  # true, for a value that is not null, if nothing is lost; None if nothing ever is

    def is_lossy(self, original: str) -> str:
        return f"({original} IS NOT NULL AND ({self.fits}) IS NOT TRUE)" if self.fits else "false"


def conversion(value: str, source: DuckDBPyType, target: ColumnType, depth: int = 0) -> Conversion | None:
    """None if no value of the source's type can have the target's."""
    if source.id == "null":
        return Conversion(f"CAST(NULL AS {target.duckdb})")
    if source.id == "enum":
        value, source = f"CAST({value} AS VARCHAR)", VARCHAR
    if target.name == "array":
        return _to_array(value, source, target, depth)
    if target.name == "map":
        return _to_map(value, source, target, depth)
    return _SIMPLE[target.name](value, source, target)


def natural_type(source: DuckDBPyType) -> ColumnType:
    """The type to declare for values of one of DuckDB's."""
    if source.id == "decimal":
        return ColumnType("decimal", _part(source, "precision"), _part(source, "scale"))
    if source.id in _LISTS:
        return ColumnType("array", parts=(natural_type(_child(source, 0)),))
    if source.id == "map" and not (key := natural_type(_child(source, 0))).is_nested:
        return ColumnType("map", parts=(key, natural_type(_child(source, 1))))
    if str(source) == "JSON":
        return ColumnType("json")
    return ColumnType(next((name for name, ids in _NATURAL.items() if source.id in ids), "string"))


def _to_string(value: str, source: DuckDBPyType, _: ColumnType) -> Conversion | None:
    return None if source.id in _NOT_TEXT else Conversion(f"CAST({value} AS VARCHAR)")


def _to_integer(value: str, source: DuckDBPyType, _: ColumnType) -> Conversion | None:
    whole = f"TRY_CAST({value} AS BIGINT)"
    if source.id in _SMALL_INTEGERS | {"bigint", "boolean"}:
        return Conversion(whole)
    if source.id in _INTEGERS:
        return Conversion(whole, f"{whole} IS NOT NULL")
    if source.id in _NUMBERS:
        return Conversion(whole, f"{whole} IS NOT NULL AND {value} = trunc({value})")
    if source.id == "varchar":
        return Conversion(whole, f"{whole} IS NOT NULL AND regexp_full_match({value}, '{_WHOLE_NUMBER}')")
    return None


def _to_float(value: str, source: DuckDBPyType, _: ColumnType) -> Conversion | None:
    number = f"TRY_CAST({value} AS DOUBLE)"
    if source.id in _FLOATS | _SMALL_INTEGERS or (source.id == "decimal" and _part(source, "precision") <= 15):
        return Conversion(number)
    if source.id in _INTEGERS:
        return Conversion(number, f"TRY_CAST({number} AS HUGEINT) = TRY_CAST({value} AS HUGEINT)")
    if source.id not in ("decimal", "varchar"):
        return None
    # A float holds a decimal number if it prints with the same digits.
    text = f"CAST({value} AS VARCHAR)"
    number = f"TRY_CAST({text} AS DOUBLE)"
    same = f"regexp_full_match({text}, '{_NUMBER}') AND {_digits(text)} = {_digits(f'CAST({number} AS VARCHAR)')}"
    return Conversion(number, f"({same}) OR regexp_full_match({text}, '(?i)nan|[+-]?inf(inity)?')")


def _digits(text: str) -> str:
    return f"trim(regexp_replace({text}, '[eE].*|[-+.]', '', 'g'), '0')"


def _to_decimal(value: str, source: DuckDBPyType, target: ColumnType) -> Conversion | None:
    # Through its text, a float is rounded as it prints: 1.005 becomes 1.01, where DuckDB's cast gives 1.00.
    exact = f"CAST({value} AS VARCHAR)" if source.id in _FLOATS else value
    number = f"TRY_CAST({exact} AS {target.duckdb})"
    if str(source) == target.duckdb:
        return Conversion(value)
    if source.id in _NUMBERS:
        return Conversion(number, f"{number} IS NOT NULL")
    if source.id == "varchar":
        return Conversion(number, f"{number} IS NOT NULL AND regexp_full_match({value}, '{_NUMBER}')")
    return None


def _to_boolean(value: str, source: DuckDBPyType, _: ColumnType) -> Conversion | None:
    truth = f"TRY_CAST({value} AS BOOLEAN)"
    if source.id == "boolean":
        return Conversion(value)
    if source.id in _NUMBERS:
        return Conversion(truth, f"{value} IN (0, 1)")
    return Conversion(truth, f"lower({value}) IN ('true', 'false')") if source.id == "varchar" else None


def _to_timestamp(value: str, source: DuckDBPyType, _: ColumnType) -> Conversion | None:
    if source.id not in _MOMENTS | {"varchar"}:
        return None
    moment = f"TRY_CAST({value} AS TIMESTAMPTZ)"
    # Infinity, and years that Python and the stores cannot hold, do not fit.
    fits = f"{moment} BETWEEN TIMESTAMPTZ '0001-01-01' AND TIMESTAMPTZ '9999-12-31 23:59:59.999999'"
    if source.id in _NANOSECONDS:
        fits += f" AND epoch_ns({value}) % 1000 = 0"
    if source.id == "varchar":
        fits += f" AND regexp_full_match({value}, '{_ISO_MOMENT}')"
    return Conversion(moment, fits)


def _to_date(value: str, source: DuckDBPyType, target: ColumnType) -> Conversion | None:
    if source.id == "date":
        return Conversion(value, f"{value} BETWEEN DATE '0001-01-01' AND DATE '9999-12-31'")
    if moment := _to_timestamp(value, source, target):
        midnight = f"epoch_us({moment.value}) % 86400000000 = 0"
        return Conversion(f"TRY_CAST({moment.value} AS DATE)", f"{moment.fits} AND {midnight}")
    return None


def _to_uuid(value: str, source: DuckDBPyType, _: ColumnType) -> Conversion | None:
    uuid = f"TRY_CAST({value} AS UUID)"
    if source.id not in ("uuid", "varchar"):
        return None
    return Conversion(f"CAST({uuid} AS VARCHAR)", None if source.id == "uuid" else f"{uuid} IS NOT NULL")


def _to_json(value: str, source: DuckDBPyType, _: ColumnType) -> Conversion | None:
    text = f"CAST({value if source.id == 'varchar' else f'to_json({value})'} AS VARCHAR)"
    # DuckDB's JSON allows NaN, Infinity and trailing commas. Other readers do not.
    outside_strings = rf"""regexp_replace({text}, '"([^"\\]|\\.)*"', '0', 'g')"""
    lax = rf"regexp_matches({outside_strings}, '(?i)nan|inf|,\s*[\]}}]')"
    return None if source.id == "blob" else Conversion(text, f"json_valid({text}) AND NOT {lax}")


def _to_binary(value: str, source: DuckDBPyType, _: ColumnType) -> Conversion | None:
    # Text could mean its own bytes, base64 or hex. The logic says which, with encode, from_base64 or unhex.
    return Conversion(value) if source.id == "blob" else None


def _to_array(value: str, source: DuckDBPyType, target: ColumnType, depth: int) -> Conversion | None:
    item = f"item_{depth}"
    each = source.id in _LISTS and conversion(item, _child(source, 0), target.parts[0], depth + 1)
    if not each:
        return None
    fits = each.fits and f"len(list_filter({value}, lambda {item}: {each.is_lossy(item)})) = 0"
    return Conversion(f"list_transform({value}, lambda {item}: {each.value})", fits)


def _to_map(value: str, source: DuckDBPyType, target: ColumnType, depth: int) -> Conversion | None:
    if source.id == "map":
        entries, pair = f"map_entries({value})", source
    elif source.id == "list" and _child(source, 0).id == "null":
        return Conversion(f"CASE WHEN len({value}) = 0 THEN CAST(MAP {{}} AS {target.duckdb}) END", f"len({value}) = 0")
    elif source.id == "list" and _is_entry(_child(source, 0)):  # as polars and pandas hold a map
        entries, pair = value, _child(source, 0)
    else:
        return None
    item = f"item_{depth}"
    old_key, old_value = f"{item}['key']", f"{item}['value']"
    key = conversion(old_key, _child(pair, 0), target.parts[0], depth + 1)
    held = conversion(old_value, _child(pair, 1), target.parts[1], depth + 1)
    if not key or not held:
        return None
    keys = f"list_transform({entries}, lambda {item}: {key.value})"
    misfits = f"list_filter({entries}, lambda {item}: {key.is_lossy(old_key)} OR {held.is_lossy(old_value)})"
    fits = f"len({misfits}) = 0 AND list_unique({keys}) = len({entries})"
    values = f"list_transform({entries}, lambda {item}: {held.value})"
    return Conversion(f"CASE WHEN {fits} THEN map({keys}, {values}) END", fits)


def _is_entry(source: DuckDBPyType) -> bool:
    return source.id == "struct" and [name for name, _ in source.children] == ["key", "value"]


def _child(source: DuckDBPyType, index: int) -> DuckDBPyType:
    return cast(DuckDBPyType, source.children[index][1])


def _part(source: DuckDBPyType, name: str) -> int:
    return cast(int, dict(source.children)[name])


_SIMPLE: dict[str, Callable[[str, DuckDBPyType, ColumnType], Conversion | None]] = {
    "string": _to_string,
    "integer": _to_integer,
    "float": _to_float,
    "decimal": _to_decimal,
    "boolean": _to_boolean,
    "timestamp": _to_timestamp,
    "date": _to_date,
    "uuid": _to_uuid,
    "json": _to_json,
    "binary": _to_binary,
}
