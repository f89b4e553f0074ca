"""The local ways of writing numbers and dates, each with its translation into the plain one."""

from dataclasses import dataclass
from typing import Protocol

import pyarrow as pa
import pyarrow.compute as pc

from engine import duck
from engine.sources.values.readings import NOT_FINITE
from engine.sources.values.spool import all_match

PLAIN_NUMBER = r"[\w.+-]*[\w.]"  # has nothing to translate, if it is a number at all
_SPACES = " \u00a0\u202f'\u2019"


class Spelling(Protocol):
    def fits(self, values: pa.Array) -> bool: ...

    def plain(self, text: pa.Array) -> pa.Array: ...


@dataclass(frozen=True)
class Numbers:
    point: str
    thousands: str

    def fits(self, values: pa.Array) -> bool:
        grouped = rf"[1-9]\d{{0,2}}(?:[{self.thousands}{_SPACES}]\d{{3}})+"
        digits = rf"(?:\d+|{grouped})(?:[{self.point}]\d*)?|[{self.point}]\d+"
        accounted = rf"\((?:{digits})\)|(?:{digits})-"  # how ledgers write a negative amount
        return all_match(values, rf"[+\-\x{{2212}}]?(?:{digits})(?:[eE][+-]?\d+)?|{accounted}|{NOT_FINITE}")

    def plain(self, text: pa.Array) -> pa.Array:
        if not self.fits(text.fill_null("0")) and len(text):
            raise ValueError("a value is not a number")
        if self.point == "." and all_match(text.fill_null("0"), PLAIN_NUMBER):
            return text
        text = pc.replace_substring_regex(text, r"^\(?(.*)[)-]$", r"-\1")
        text = pc.replace_substring_regex(text, f"[{self.thousands}{_SPACES}]", "")
        return pc.replace_substring(pc.replace_substring(text, self.point, "."), "\u2212", "-")


@dataclass(frozen=True)
class Dates:
    formats: tuple[str, ...]
    pattern: str = ".*"

    def fits(self, values: pa.Array) -> bool:
        try:
            self.plain(values)
        except ValueError:
            return False
        return True

    def plain(self, text: pa.Array) -> pa.Array:
        if text.null_count == len(text):
            return text
        if not all_match(text.drop_null(), self.pattern):
            raise ValueError("a value is not a date")
        encoded = text.dictionary_encode()
        # DuckDB's strptime, because Arrow's reads 31 February as 3 March.
        with duck.connect(threads=1) as connection:
            connection.register("dates", pa.table({"text": encoded.dictionary}))
            formats = ", ".join(map(duck.literal, self.formats))
            moment = f"CAST(try_strptime(text, [{formats}]) AS TIMESTAMP)"
            moments = connection.sql(f"SELECT CAST({moment} AS VARCHAR) FROM dates").to_arrow_table()[0]
        if moments.null_count:
            raise ValueError("a value is not a date")
        return moments.combine_chunks().cast(pa.string()).take(encoded.indices)


def _with_times(*dates: str) -> tuple[str, ...]:
    times = ("", " %H:%M", " %H:%M:%S", " %H:%M:%S.%f", " %I:%M %p", " %I:%M:%S %p")
    return tuple(date + time for date in dates for time in times)


def declared_dates(date_format: str) -> Dates:
    return Dates((date_format,) if "%H" in date_format or "%I" in date_format else _with_times(date_format))


_TIME = r"(?: \d\d?:\d\d(?::\d\d(?:\.\d{1,6})?)?(?i: [ap]m)?)?"
_YEAR = r"[12]\d{3}"

DECIMAL_POINT, DECIMAL_COMMA = Numbers(".", ","), Numbers(",", ".")
DAY_FIRST = Dates(_with_times("%d/%m/%Y", "%d-%m-%Y", "%d.%m.%Y"), rf"\d\d?[-/.]\d\d?[-/.]{_YEAR}{_TIME}")
# Nobody writes the month first with dots.
MONTH_FIRST = Dates(_with_times("%m/%d/%Y", "%m-%d-%Y"), rf"\d\d?[-/]\d\d?[-/]{_YEAR}{_TIME}")
UNMISTAKABLE_DATES = Dates(
    _with_times("%Y/%m/%d", "%d %b %Y", "%d %B %Y", "%d-%b-%Y", "%b %d, %Y", "%B %d, %Y"),
    rf"(?:{_YEAR}/\d\d?/\d\d?|\d\d?[ -]\pL+[ -]{_YEAR}|\pL+ \d\d?, {_YEAR}){_TIME}",
)
