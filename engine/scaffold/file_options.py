"""Works out how a file is written, once, so that its manifest can say so and no run has to guess."""

import re
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from pydantic import ValidationError

from engine.manifests import ColumnType, FileFormat, FileOptions
from engine.manifests.models.ingestion import FORMATS_BY_KEY
from engine.manifests.problems import InvalidValue
from engine.sources.errors import AmbiguousFile, short_repr
from engine.sources.files import opened, parse_text, snake_case
from engine.sources.values.columns import STRING, TIMESTAMP, ColumnParser, TypeResolver
from engine.sources.values.notations import DECIMAL_COMMA, DateNotation
from engine.sources.values.parsers import ENDS_IN_A_ZONE
from engine.sources.values.spool import Spool

# Cells that exports use for "no value".
_SPREADSHEET_ERRORS = ("#N/A", "#DIV/0!", "#VALUE!", "#REF!")
_PLACEHOLDERS = ("NA", "N/A", "n/a", "n.a.", "k.A.", "NULL", "null", "None", "\\N", "-", "--", "?", ".", "...")
_CODE_NAME = re.compile(
    r"(.*_)?(zip|zip_?code|post(al)?_?code|plz|postleitzahl|cep|code_postal|codigo_postal|fips|ean|gtin|upc|isbn"
    r"|sku|ssn|(tele)?phone|telefon|mobile|(phone|account)_(number|no))(_?\d+)?"
)
_NUMBERED_NAME = re.compile(r"(.*_)?(code|account|konto|no|nr|number|ref)|.*nummer")
_MONEY_NAME = re.compile(r"(.*_)?(price|amount|cost|revenue|balance|preis|betrag|umsatz|prix|montant|eur|usd|gbp|chf)")
_MONEY = ColumnType("decimal", 18, 2)
_SHORT_YEARS = {
    r"\d\d\.\d\d\.\d\d": ("%d.%m.%y",),
    r"\d\d?/\d\d?/\d\d": ("%d/%m/%y", "%m/%d/%y"),
    r"\d\d-\d\d-\d\d": ("%d-%m-%y", "%m-%d-%y"),
    r"\d\d?-\pL{3}-\d\d": ("%d-%b-%y",),
}

Types = Mapping[str, ColumnParser]


def read_options(given: Mapping[str, object], format: FileFormat) -> FileOptions:
    """How a person says that their file is to be read. Raises InvalidValue."""
    for key in given:
        if format not in FORMATS_BY_KEY.get(key, (format,)):
            raise InvalidValue(f"{key} is not for a {format} file.", "Leave it out.")
    try:
        return FileOptions.model_validate(given)
    except ValidationError as error:
        detail = error.errors()[0]
        raise detail.get("ctx", {}).get("error") or InvalidValue(f"{detail['loc'][0]}: {detail['msg']}.", "") from None


def detect_options(
    path: Path, format: FileFormat, given: FileOptions, scratch: Path, *, ask_timezone: bool
) -> FileOptions:
    """`given`, plus the options detected from the file. Raises AmbiguousFile where it cannot tell.

    Times with no zone are stated to be in UTC, unless `ask_timezone`.
    """
    with opened(path, format, given, scratch) as (plain, folder):
        if format == "parquet":
            fields = (each for each in pq.read_schema(plain) if pa.types.is_timestamp(each.type) and not each.type.tz)
            options, zoneless = given, next((snake_case(each.name) for each in fields), None)
        else:
            columns, types = _infer_columns(plain, format, given, folder)
            options = columns.options.model_copy(update=_shared_notations(columns, types))
            zoneless = next((name for name in types if _has_zoneless_times(columns.spool, name, types[name])), None)
    if not zoneless or "timezone" in given.model_fields_set:
        return options
    if ask_timezone:
        raise timezone_question(zoneless)
    return options.model_copy(update={"timezone": "UTC"})


def timezone_question(column: str) -> AmbiguousFile:
    fix = "Set timezone in the input's ingestion_config."
    return AmbiguousFile(f"The times in column {column} do not say which zone they are in.", fix=fix, key="timezone")


def _infer_columns(path: Path, format: FileFormat, given: FileOptions, scratch: Path) -> tuple[TypeResolver, Types]:
    """A cell such as NA is taken for no value only if it is all that keeps a column from being numbers or dates."""

    def read(options: FileOptions) -> tuple[TypeResolver, Types]:
        return _infer_types(parse_text(path, format, options, pa.schema([]), scratch))

    columns, types = read(given)
    if given.null_values or format == "json":
        return columns, types
    spool, known = columns.spool, pa.array(_PLACEHOLDERS + _SPREADSHEET_ERRORS)
    found = {
        name: {mark for values in spool.values(name) for mark in values.filter(pc.is_in(values, known)).to_pylist()}
        for name in types
        if types[name].type == STRING
    }
    marks = set().union(*found.values())
    if any(found[name] and spool.matches(name, "[A-Z]{2}") and not spool.matches(name, "NA") for name in found):
        marks.discard("NA")  # among country codes, it is Namibia
    while marks:
        trial, typed = read(given.model_copy(update={"null_values": tuple(sorted(marks))}))
        useful = marks & {mark for name in found if typed.get(name, types[name]).type != STRING for mark in found[name]}
        if useful == marks:
            return trial, typed
        marks = useful
    return columns, types


def _infer_types(columns: TypeResolver) -> tuple[TypeResolver, Types]:
    """The types that a run would infer, plus riskier guesses such as codes and money."""
    codes = {name: STRING for name in columns.spool.names if _is_code(columns.spool, name)}
    columns = _declaring(columns, codes)
    types = dict(columns.resolve_types())
    for name in [name for name in types if _MONEY_NAME.fullmatch(name) and name not in columns.options.columns]:
        # As whole numbers, prices would refuse the first that has cents.
        if types[name].type.name == "integer" and (money := columns.as_type(name, _MONEY)):
            columns, types[name] = _declaring(columns, {name: _MONEY}), money
    for name in [name for name, typed in types.items() if typed.type == STRING and name not in columns.options.columns]:
        if first := columns.spool.first_value(name):
            if columns.delimiter and (money := _as_money(columns, name)):
                columns, types[name] = _declaring(columns, {name: money.type}), money
            elif not columns.delimiter and (dates := replace(columns, delimiter=",").infer_time(name)):
                types[name] = dates
            else:
                _ask_about_text(columns, name, first)
    return columns, types


def _declaring(columns: TypeResolver, types: Mapping[str, ColumnType]) -> TypeResolver:
    return columns.with_options(columns={**types, **columns.options.columns}) if types else columns


def _is_code(spool: Spool, name: str) -> bool:
    """Whether the digits are a code. Typed as a number, the column would refuse a later leading zero."""
    if not (width := len(spool.first_value(name))):
        return False
    if _CODE_NAME.fullmatch(name):
        return spool.matches(name, r"\d+")
    return bool(_NUMBERED_NAME.fullmatch(name)) and 3 < width < 30 and spool.matches(name, rf"\d{{{width}}}")


def _as_money(columns: TypeResolver, name: str) -> ColumnParser | None:
    if not columns.spool.matches(name, r".*\p{Sc}.*|[^\pL\n]+") or columns.spool.matches(name, r"[^\p{Sc}\n]+"):
        return None
    decimals = (ColumnType("decimal", 18, scale) for scale in (2, 4, 8))
    return next(filter(None, (_declaring(columns, {name: each}).as_type(name, each) for each in decimals)), None)


def _ask_about_text(columns: TypeResolver, name: str, example: str) -> None:
    spool, options = columns.spool, columns.options

    def unclear(doubt: str, key: str, likely: str, as_text: str) -> AmbiguousFile:
        fix = f'Set {key} in the input\'s ingestion_config: "{likely}" perhaps, or "{as_text}" to keep it as text.'
        message = f"In column {name}, {short_repr(example)} could be {doubt}."
        return AmbiguousFile(message, line=columns.line_of(name, example), fix=fix, key=key, likely=likely)

    if columns.notations.may_be_lists(name) and spool.all(name, DECIMAL_COMMA.fits):
        raise unclear("a decimal, or a list of numbers", "decimal_separator", ",", ".")
    for pattern, formats in () if options.date_format else _SHORT_YEARS.items():
        for each in formats:
            if spool.all(name, DateNotation((each,), rf"{pattern}(?: [\d:]+(?: [AP]M)?)?").fits):
                raise unclear("a date with a short year, in more than one order", "date_format", each, "%Y-%m-%d")


def _shared_notations(columns: TypeResolver, types: Types) -> dict[str, object]:
    """The decimal mark and the date format that the file uses, if all of its columns agree on them."""
    spool, found = columns.spool, dict[str, object]()
    numbers = [name for name, typed in types.items() if typed.type.is_numeric]
    if not columns.options.decimal_separator and any(types[name].notation for name in numbers):
        notation = columns.notations.number_notation
        marks = [mark for mark in ".," if all(spool.all(name, notation(name, mark).fits) for name in numbers)]
        found |= {"decimal_separator": marks[0]} if len(marks) == 1 else {}
    dated = {name: typed.notation for name, typed in types.items() if isinstance(typed.notation, DateNotation)}
    for date_format in () if columns.options.date_format else _date_formats(spool, dated):
        if all(map(columns.with_options(date_format=date_format).notations.dates, dated)):
            return found | {"date_format": date_format}
    return found


def _date_formats(spool: Spool, dated: Mapping[str, DateNotation]) -> list[str]:
    """The format of each column's first date. Those that settle the order of day and month come first."""
    firsts = {name: pa.array([spool.first_value(name)]) for name in dated}
    formats = [each for name in dated for each in dated[name].formats if DateNotation((each,)).fits(firsts[name])]
    return sorted(formats, key=lambda each: "%m" not in each or each.startswith("%Y"))


def _has_zoneless_times(spool: Spool, name: str, typed: ColumnParser) -> bool:
    plain = typed.notation.normalize if typed.notation else lambda values: values
    return typed.type == TIMESTAMP and not spool.all(
        name, lambda values: not pc.match_substring_regex(plain(values), ENDS_IN_A_ZONE).false_count
    )
