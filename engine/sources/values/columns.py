"""Settles each column's type from all of its values: the declared type, else the hinted one, else inferred."""

import re
from collections.abc import Callable, Collection, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field

import pyarrow as pa
import pyarrow.compute as pc

from engine import memory
from engine.manifests.arrow import from_arrow, to_arrow
from engine.manifests.column_types import MAX_PRECISION, ColumnType
from engine.manifests.models.ingestion import FileOptions
from engine.sources.errors import FileProblem, shown
from engine.sources.values import spellings
from engine.sources.values.readings import NOT_FINITE, Reading, misfits, reading
from engine.sources.values.spellings import DAY_FIRST, DECIMAL_COMMA, DECIMAL_POINT, MONTH_FIRST, Spelling
from engine.sources.values.spool import Spool, all_match, any_match, trimmed

STRING, INTEGER, FLOAT = ColumnType("string"), ColumnType("integer"), ColumnType("float")
BOOLEAN, DATE, TIMESTAMP = ColumnType("boolean"), ColumnType("date"), ColumnType("timestamp")
_THREADS = 4
# Columns that only pass for numbers: phone numbers and addresses, codes such as 12E3 or (2), and the name Nan.
_LOOKALIKES = (r"\d{3}(?:[. ]\d{3}){2,}", r"\d+(?:[eE]\d+)?", r"\(?\d+[)-]|\d+", NOT_FINITE)
# Days since 1900 or 1904, from the 1920s to this century's end. Which of the two, the file does not say.
_DAY_NUMBER = r"[1-7]\d{4}(?:[.,]\d+)?"
_NAMED_LIKE_A_DATE = re.compile(r"day|timestamp|date(_.*)?|.*(?<!_to)_date|.*ed_(at|on)")


@dataclass(frozen=True)
class Typed:
    type: ColumnType
    spelling: Spelling | None = None

    def read(self, text: pa.Array) -> pa.Array:
        if self.type == STRING:
            return text
        text = trimmed(text)
        return reading(self.type)(self.spelling.plain(text) if self.spelling else text)


@dataclass(frozen=True)
class Columns:
    spool: Spool
    options: FileOptions
    hints: pa.Schema | None = None
    delimiter: str | None = None  # only a CSV file is written in local spellings
    quoted: Collection[str] = ()  # columns whose format says that they are not numbers or booleans
    line_of: Callable[[str, str], int | None] = field(default=lambda name, value: None)

    def settle(self) -> Mapping[str, Typed]:
        memory.give_back()
        with ThreadPoolExecutor(_THREADS) as pool:
            types = dict(zip(self.spool.names, pool.map(self._settle, self.spool.names), strict=True))
        memory.give_back()
        return types

    def reader(self, types: Mapping[str, Typed]) -> pa.RecordBatchReader:
        schema = pa.schema([(name, to_arrow(typed.type)) for name, typed in types.items()])
        batches = (
            pa.record_batch([typed.read(self.spool.text(n, batch)) for n, typed in types.items()], schema)
            for batch, size in enumerate(self.spool.batch_sizes)
            if size and types
        )
        return pa.RecordBatchReader.from_batches(schema, batches)

    def _settle(self, name: str) -> Typed:
        if (wanted := self._wanted(name)) and (typed := self._as(name, wanted)):
            return typed
        if wanted.is_temporal if wanted else _NAMED_LIKE_A_DATE.fullmatch(name):
            self._refuse_day_numbers(name)
        if wanted and name in self.options.columns:
            raise self._misfit(name, wanted)
        return self._infer(name) or Typed(STRING)

    def _refuse_day_numbers(self, name: str) -> None:
        first = next(self.spool.values(name), None)
        if self.delimiter and first is not None and self._matches(name, _DAY_NUMBER):
            raise FileProblem(
                f"In column {name}, {shown(first[0].as_py())} looks like a spreadsheet's number for a date.",
                line=self.line_of(name, first[0].as_py()),
                fix="Format the cells as dates and save the file again. If they are numbers, declare so in columns.",
            )

    def _wanted(self, name: str) -> ColumnType | None:
        if name in self.options.columns:
            return self.options.columns[name]
        return from_arrow(self.hints.field(name).type) if self.hints and name in self.hints.names else None

    def _as(self, name: str, column_type: ColumnType) -> Typed | None:
        if column_type == STRING:
            return Typed(STRING)
        typed = Typed(column_type, self._spelling(name, column_type))
        return typed if self._fits(name, typed) else None

    def _spelling(self, name: str, column_type: ColumnType) -> Spelling | None:
        if column_type.is_numeric:
            return self._numbers(name)
        return self._dates(name) if column_type.is_temporal else None

    def _infer(self, name: str) -> Typed | None:
        if next(self.spool.values(name), None) is None:
            return None
        if self.options.date_format and (dates := self._dates(name)):
            return self._infer_time(name, dates)
        if name not in self.quoted:
            if self._matches(name, "(?i:true|false)"):
                return Typed(BOOLEAN)
            if number := self._infer_number(name):
                return number
        if self._matches(name, r"\d{4}-\d\d-\d\d"):
            return self._as(name, DATE)
        if self._matches(name, r"\d{4}-\d\d-\d\d(?:[T ].+)?"):
            return self._as(name, TIMESTAMP)
        return self._infer_time(name, dates) if (dates := self._dates(name)) else None

    def _infer_time(self, name: str, dates: Spelling) -> Typed:
        return Typed(DATE if self._fits(name, Typed(DATE, dates)) else TIMESTAMP, dates)

    def _infer_number(self, name: str) -> Typed | None:
        if self._matches(name, r"0|-?[1-9]\d*"):
            return Typed(INTEGER) if self._fits(name, Typed(INTEGER)) else None
        if not self._matches(name, rf"[-(\x{{2212}}]?[\d.].*|{NOT_FINITE}"):
            return None
        if any(self._matches(name, lookalike) for lookalike in _LOOKALIKES if self.delimiter):
            return None
        commas_may_list = self.delimiter == "," and not self.options.decimal_separator  # as in "1,2"
        if commas_may_list and not self._all(name, DECIMAL_POINT.fits):
            return None
        spelling = self._numbers(name)
        if spelling and not self._all(name, spelling.fits):
            return None
        plain = spelling.plain if spelling else reading(STRING)

        def candidates() -> Iterator[ColumnType | None]:
            if self._all(name, lambda values: all_match(plain(values), r"-?\d+")):
                yield INTEGER
                return
            if self._all(name, lambda values: not any_match(plain(values), r"\.\d+0$")):
                yield FLOAT  # first, unless it would drop the last zero of 1.10
            yield self._decimal(name, plain)
            yield FLOAT

        typed = (Typed(candidate, spelling) for candidate in candidates() if candidate)
        return next((each for each in typed if self._fits(name, each)), None)

    def _decimal(self, name: str, plain: Reading) -> ColumnType | None:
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

    def _numbers(self, name: str) -> Spelling | None:
        if not self.delimiter or self._matches(name, r"[+-]?\d+"):
            return None
        if self.options.decimal_separator:
            return DECIMAL_POINT if self.options.decimal_separator == "." else DECIMAL_COMMA
        unsure_of_points = self.delimiter == ";" or (
            self.delimiter != "," and self._used_elsewhere(DECIMAL_POINT, DECIMAL_COMMA) == DECIMAL_COMMA
        )
        if not unsure_of_points and self._matches(name, spellings.PLAIN_NUMBER):
            return None
        return self._choose(
            name,
            DECIMAL_POINT,
            DECIMAL_COMMA,
            doubt="a decimal or a number with a thousands mark",
            fix='Set decimal_separator to "." or "," in the input\'s ingestion_config.',
        )

    def _dates(self, name: str) -> Spelling | None:
        if self.options.date_format:
            declared = spellings.declared_dates(self.options.date_format)
            return declared if self._all(name, declared.fits) else None
        if not self.delimiter:
            return None
        if self._all(name, spellings.UNMISTAKABLE_DATES.fits):
            return spellings.UNMISTAKABLE_DATES
        return self._choose(
            name,
            DAY_FIRST,
            MONTH_FIRST,
            doubt="day-first or month-first",
            fix='Set date_format to "%d/%m/%Y" or "%m/%d/%Y" in the input\'s ingestion_config.',
        )

    def _choose(self, name: str, one: Spelling, other: Spelling, *, doubt: str, fix: str) -> Spelling | None:
        fitting = [spelling for spelling in (one, other) if self._all(name, spelling.fits)]
        if len(fitting) < 2:
            return fitting[0] if fitting else None
        for values in self.spool.values(name):
            if differing := values.filter(pc.not_equal(one.plain(values), other.plain(values))):
                if used := self._used_elsewhere(one, other):
                    return used
                value = differing[0].as_py()
                message = f"In column {name}, {shown(value)} could be {doubt}, and nothing in the file says which."
                raise FileProblem(message, line=self.line_of(name, value), fix=fix)
        return one

    def _used_elsewhere(self, one: Spelling, other: Spelling) -> Spelling | None:
        """The one of two spellings that some column must be in, if no column must be in the other."""
        used: set[Spelling] = set()
        for name in self.spool.names:
            if self._wanted(name) != STRING:
                fitting = [spelling for spelling in (one, other) if self._all(name, spelling.fits)]
                used.update(fitting if len(fitting) == 1 else ())
        return used.pop() if len(used) == 1 else None

    def _misfit(self, name: str, column_type: ColumnType) -> FileProblem:
        # Judge by the spelling that reads furthest, or the blame would fall on a value that is fine.
        candidates: list[Spelling | None] = [None]
        if self.delimiter and column_type.is_numeric:
            marks = self.options.decimal_separator or ".,"
            candidates = [s for s in (DECIMAL_POINT, DECIMAL_COMMA) if s.point in marks]
            candidates = [settled] if (settled := self._numbers(name)) else candidates
        elif self.options.date_format and column_type.is_temporal:
            candidates += [spellings.declared_dates(self.options.date_format)]
        elif self.delimiter and column_type.is_temporal:
            candidates += [DAY_FIRST, MONTH_FIRST, spellings.UNMISTAKABLE_DATES]
        _, value = max(self._first_misfit(name, Typed(column_type, spelling)) for spelling in candidates)
        hint = "set date_format" if column_type.is_temporal else "declare another type in columns"
        return FileProblem(
            f"Column {name} is declared {column_type}, and {shown(value)} does not fit that type.",
            line=self.line_of(name, value),
            fix=f"Correct the value, list it in null_values if it means no value, or {hint}.",
        )

    def _first_misfit(self, name: str, typed: Typed) -> tuple[int, str]:
        seen = 0
        for values in self.spool.values(name):
            for value in misfits(typed.read, values):
                return seen + values.index(value).as_py(), value
            seen += len(values)
        return -1, ""

    def _fits(self, name: str, typed: Typed) -> bool:
        with suppress(ValueError):
            return self._all(name, lambda values: typed.read(values) is not None)
        return False

    def _matches(self, name: str, pattern: str) -> bool:
        return self._all(name, lambda values: all_match(values, pattern))

    def _all(self, name: str, test: Callable[[pa.Array], bool]) -> bool:
        return all(map(test, self.spool.values(name)))
