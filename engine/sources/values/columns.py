"""Resolves each column's type from all of its values: the declared type, else the hinted one, else inferred."""

import re
from collections.abc import Callable, Collection, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from typing import Self

import pyarrow as pa
import pyarrow.compute as pc

from engine import memory
from engine.manifests.arrow import from_arrow, to_arrow
from engine.manifests.column_types import MAX_PRECISION, ColumnType
from engine.manifests.models.ingestion import FileOptions
from engine.sources.errors import FileRejected, short_repr
from engine.sources.loads import column_reader
from engine.sources.values.notation_detection import NotationDetector
from engine.sources.values.notations import Notation
from engine.sources.values.parsers import NOT_FINITE, Parser, invalid_values, parser_for
from engine.sources.values.spool import Spool, all_match, trimmed
from engine.sources.values.zones import SkippedTime

STRING, INTEGER, FLOAT = ColumnType("string"), ColumnType("integer"), ColumnType("float")
BOOLEAN, DATE, TIMESTAMP = ColumnType("boolean"), ColumnType("date"), ColumnType("timestamp")
_THREADS = 4
# Columns that only pass for numbers: phone numbers and addresses, codes such as 12E3 or (2), and the name Nan.
_LOOKALIKES = (r"\d{3}(?:[. ]\d{3}){2,}", r"\d+(?:[eE]\d+)?", r"\(?\d+[)-]|\d+", NOT_FINITE)
# Days since 1900 or 1904, from the 1920s to this century's end. Which of the two, the file does not say.
_DAY_NUMBER = r"[1-7]\d{4}(?:[.,]\d+)?"
_NAMED_LIKE_A_DATE = re.compile(r"day|timestamp|date(_.*)?|.*(?<!_to)_date|.*ed_(at|on)")


@dataclass(frozen=True)
class ColumnParser:
    type: ColumnType
    notation: Notation | None = None
    timezone: str = "UTC"  # of the times that name none

    def read(self, text: pa.Array) -> pa.Array:
        if self.type == STRING:
            return text
        text = trimmed(text)
        return parser_for(self.type, self.timezone)(self.notation.normalize(text) if self.notation else text)


@dataclass(frozen=True)
class TypeResolver:
    spool: Spool
    options: FileOptions
    hints: pa.Schema | None = None
    delimiter: str | None = None  # set for CSV, the only format whose local notations are detected
    quoted: Collection[str] = ()  # columns whose format says that they are not numbers or booleans
    line_of: Callable[[str, str], int | None] = lambda name, value: None
    is_sheet: bool = False  # whose dates are cells of their own kind, so that `quoted` columns are not dates either
    typed_as_text: Collection[str] = ()  # a sheet's columns whose dates or numbers may be text in a local notation

    @property
    def notations(self) -> NotationDetector:
        return NotationDetector(self.spool, self.options, self.delimiter, self._expected_type, self.line_of)

    def _notations_of(self, name: str) -> NotationDetector:
        if self.delimiter or name not in self.typed_as_text:
            return self.notations

        def expected(other: str) -> ColumnType | None:
            """How we spell the cells of other kinds says nothing of how text was typed."""
            return self._expected_type(other) if other in self.typed_as_text else STRING

        return replace(self.notations, delimiter=";", expected_type=expected)  # which favours neither decimal mark

    def resolve_types(self) -> Mapping[str, ColumnParser]:
        memory.release_unused()
        with ThreadPoolExecutor(_THREADS) as pool:
            types = dict(zip(self.spool.names, pool.map(self._resolve_type, self.spool.names), strict=True))
        memory.release_unused()
        return types

    def reader(self) -> pa.RecordBatchReader:
        types = self.resolve_types()
        schema = pa.schema([(name, to_arrow(typed.type)) for name, typed in types.items()])
        filled = [batch for batch, size in enumerate(self.spool.batch_sizes) if size and types]
        return column_reader(schema, ([types[n].read(self.spool.text(n, batch)) for n in types] for batch in filled))

    def with_options(self, **changes: object) -> Self:
        return replace(self, options=self.options.model_copy(update=changes))

    def as_type(self, name: str, column_type: ColumnType) -> ColumnParser | None:
        """None unless every value fits."""
        if column_type == STRING:
            return ColumnParser(STRING)
        notation = self._notations_of(name).numbers(name) if column_type.is_numeric else None
        notation = self._notations_of(name).dates(name) if column_type.is_temporal else notation
        typed = ColumnParser(column_type, notation, self.options.timezone)
        return typed if self._fits(name, typed) else None

    def _resolve_type(self, name: str) -> ColumnParser:
        if (wanted := self._expected_type(name)) and (typed := self.as_type(name, wanted)):
            return typed
        if wanted.is_temporal if wanted else _NAMED_LIKE_A_DATE.fullmatch(name):
            self._refuse_day_numbers(name)
        if wanted and name in self.options.columns:
            raise self._invalid_value_error(name, wanted)
        inferred = self._infer(name)
        if wanted and not inferred and self._notations_of(name).is_useless_as_text(name, wanted):
            raise self._invalid_value_error(name, wanted)
        return inferred or ColumnParser(STRING)

    def _refuse_day_numbers(self, name: str) -> None:
        first = self.spool.first_value(name) if self.delimiter or self.is_sheet else ""
        if first and self.spool.matches(name, _DAY_NUMBER):
            raise FileRejected(
                f"In column {name}, {short_repr(first)} looks like a spreadsheet's number for a date.",
                line=self.line_of(name, first),
                fix="Format the cells as dates and save the file again. If they are numbers, declare so in columns.",
            )

    def _expected_type(self, name: str) -> ColumnType | None:
        if name in self.options.columns:
            return self.options.columns[name]
        return from_arrow(self.hints.field(name).type) if self.hints and name in self.hints.names else None

    def _infer(self, name: str) -> ColumnParser | None:
        if not self.spool.first_value(name):
            return None
        if self.options.date_format and (dates := self.infer_time(name)):
            return dates
        if name not in self.quoted:
            if self.spool.matches(name, "(?i:true|false)"):
                return ColumnParser(BOOLEAN)
            if number := self._infer_number(name):
                return number
        elif self.is_sheet:
            return None
        if self.spool.matches(name, r"\d{4}-\d\d-\d\d"):
            return self.as_type(name, DATE)
        if self.spool.matches(name, r"\d{4}-\d\d-\d\d(?:[T ].+)?"):
            return self.as_type(name, TIMESTAMP)
        return self.infer_time(name)

    def infer_time(self, name: str) -> ColumnParser | None:
        """The column as dates or times, if it is in a local notation for them."""
        dates = self.notations.dates(name)
        typed = (ColumnParser(each, dates, self.options.timezone) for each in (DATE, TIMESTAMP) if dates)
        return next((each for each in typed if self._fits(name, each)), None)

    def _infer_number(self, name: str) -> ColumnParser | None:
        if self.spool.matches(name, r"0|-?[1-9]\d*"):
            return ColumnParser(INTEGER) if self._fits(name, ColumnParser(INTEGER)) else None
        if not self.spool.matches(name, rf"[-(\x{{2212}}]?[\d.].*|{NOT_FINITE}"):
            return None
        if any(self.spool.matches(name, lookalike) for lookalike in _LOOKALIKES if self.delimiter):
            return None
        if self.notations.may_be_lists(name):
            return None
        notation = self.notations.numbers(name)
        if notation and not self.spool.all(name, notation.fits):
            return None
        plain = notation.normalize if notation else parser_for(STRING)

        def candidates() -> Iterator[ColumnType | None]:
            if self.spool.all(name, lambda values: all_match(plain(values), r"-?\d+")):
                yield INTEGER
                return
            if not any(pc.match_substring_regex(plain(v), r"\.\d+0$").true_count for v in self.spool.values(name)):
                yield FLOAT  # first, unless it would drop the last zero of 1.10
            yield self._decimal(name, plain)
            yield FLOAT

        typed = (ColumnParser(candidate, notation) for candidate in candidates() if candidate)
        return next((each for each in typed if self._fits(name, each)), None)

    def _decimal(self, name: str, plain: Parser) -> ColumnType | None:
        whole = scale = 0
        for values in map(plain, self.spool.values(name)):
            if not all_match(values, r"[-\d.]+"):
                return None
            length, point = pc.binary_length(values), pc.find_substring(values, ".")
            before = pc.if_else(pc.less(point, 0), length, point)
            whole = max(whole, pc.max(before).as_py())
            scale = max(scale, pc.max(pc.subtract(length, before)).as_py() - 1)
        if whole + scale > MAX_PRECISION:
            return None
        return ColumnType("decimal", 18 if whole + scale <= 18 else MAX_PRECISION, scale)

    def _first_invalid_value(self, name: str, typed: ColumnParser) -> str:
        return next((value for values in self.spool.values(name) for value in invalid_values(typed.read, values)), "")

    def _invalid_value_error(self, name: str, column_type: ColumnType) -> FileRejected:
        notation = self._notations_of(name).of_valid_values(name, column_type)
        value = self._first_invalid_value(name, ColumnParser(column_type, notation))
        key = "date_format" if column_type.is_temporal else "decimal_separator"
        stated = getattr(self.options, key) if column_type.is_temporal or column_type.is_numeric else None
        other = "set date_format" if column_type.is_temporal else "declare another type in columns"
        return FileRejected(
            f"Column {name} is declared {column_type}, and {short_repr(value)} does not fit that type"
            + (f" with {key} {stated!r}." if stated else "."),
            line=self.line_of(name, value),
            fix=f"Correct the value, list it in null_values if it means no value, or {other}.",
        )

    def _fits(self, name: str, typed: ColumnParser) -> bool:
        try:
            return self.spool.all(name, lambda values: typed.read(values) is not None)
        except ValueError:
            return False
        except SkippedTime as skipped:
            value = self._first_invalid_value(name, typed)
            message = f"Column {name} holds {short_repr(value)}, which the clocks of {typed.timezone} skipped."
            raise FileRejected(message, line=self.line_of(name, value), fix=skipped.fix) from None
