"""Cutting a table by time, with the files' bounds where they settle it."""

from datetime import UTC, date, datetime, time, timedelta
from typing import Literal, NamedTuple

from pyiceberg import types
from pyiceberg.manifest import DataFile
from pyiceberg.schema import Schema

from engine.duck import identifier
from engine.lake.errors import SchemaMismatch

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_DAY = 86_400_000_000


class TimeRange(NamedTuple):
    """`start <= column < end`, where None is no limit. A date is its midnight in UTC; null is outside."""

    column: str
    start: date | None
    end: date | None

    @property
    def sql(self) -> str:
        value = f"epoch_us(TRY_CAST({identifier(self.column)} AS TIMESTAMPTZ))"
        tests = [f"{value} IS NOT NULL"]
        if self.start is not None:
            tests.append(f"{value} >= {_microseconds(self.start)}")
        if self.end is not None:
            tests.append(f"{value} < {_microseconds(self.end)}")
        return f"({' AND '.join(tests)})"

    def covers(self, file: DataFile, schema: Schema) -> Literal["all", "some", "none"]:
        """How many of a file's rows are in the range. "some" promises nothing: the rows must be read."""
        field = next((field for field in schema.fields if field.name == self.column), None)
        if field is None:
            return "none"
        if isinstance(field.field_type, types.StringType):  # an input's times may be stored as text
            return "some"
        if not isinstance(field.field_type, types.DateType | types.TimestampType | types.TimestamptzType):
            raise SchemaMismatch(f"Column {self.column} is {field.field_type}, not a date or a timestamp.")
        nulls = file.null_value_counts.get(field.field_id)
        if field.field_id not in file.value_counts or nulls == file.record_count:
            return "none"
        if field.field_id not in file.lower_bounds:
            return "some"
        unit = _DAY if isinstance(field.field_type, types.DateType) else 1
        first, last = (
            int.from_bytes(bounds[field.field_id], "little", signed=True) * unit
            for bounds in (file.lower_bounds, file.upper_bounds)
        )
        start = first if self.start is None else _microseconds(self.start)
        end = last + 1 if self.end is None else _microseconds(self.end)
        if last < start or first >= end:
            return "none"
        return "all" if start <= first and last < end and nulls == 0 else "some"


def _microseconds(moment: date) -> int:
    exact = moment if isinstance(moment, datetime) else datetime.combine(moment, time(), UTC)
    return (exact - _EPOCH) // timedelta(microseconds=1)
