"""A timeseries aggregate: continuous in TimescaleDB, and elsewhere a table that changes with the rows."""

from dataclasses import dataclass
from datetime import date, timedelta

from psycopg.sql import quote

from engine.duck import column_list, identifier
from engine.manifests.units import Interval
from engine.stores.postgres import Connection, ServedTable
from engine.stores.timeseries.manifest import ContinuousAggregate, Metric

BUCKET = "bucket"

_LENGTHS = {
    "minute": timedelta(minutes=1),
    "hour": timedelta(hours=1),
    "day": timedelta(days=1),
    "week": timedelta(weeks=1),
    "month": timedelta(days=30),
    "year": timedelta(days=365),
}


def length_of(interval: Interval) -> timedelta:
    return interval.count * _LENGTHS[interval.unit]


@dataclass(frozen=True)
class Aggregate:
    rows: ServedTable
    time_column: str
    declared: ContinuousAggregate
    position: int

    @property
    def columns(self) -> tuple[str, ...]:
        return (BUCKET, *self.declared.group_by, *self.declared.metrics)

    @property
    def columns_read(self) -> set[str]:
        return {self.time_column, *self.declared.group_by, *(each.column for each in self.declared.metrics.values())}

    @property
    def name(self) -> str:
        return self.rows.named(self._short_name)

    def source(self, *, timescale: bool) -> str:
        """What to read, so that the answer always agrees with the rows."""
        if not timescale:
            return self.name
        unrefreshed = f"(SELECT ({self.rows.state_note_sql('unrefreshed')})::boolean)"
        return (
            f"(SELECT * FROM {self.name} WHERE NOT {unrefreshed}"
            f" UNION ALL {self._query(self.rows.name, unrefreshed, timescale=True)}) AS buckets"
        )

    def computed_from(self, rows: str, start: date | None, end: date | None) -> str:
        """What to read for someone who sees other rows or values than were summed up. It has every bucket in range."""
        time, tests = identifier(self.time_column), ["true"]
        tests += [f"{time} >= {quote(start)}"] if start else []
        tests += [f"{time} < {quote(end)} + 2 * interval '{self.declared.bucket}'"] if end else []
        return f"({self._query(rows, ' AND '.join(tests), timescale=False)}) AS buckets"

    def build(self, connection: Connection, table: str, *, timescale: bool) -> str:
        """Create it over a table that is being loaded, and return its name for now."""
        name, query = self.rows.temporary_name(), self._query(table, "true", timescale=timescale)
        if timescale:
            options = "timescaledb.continuous, timescaledb.materialized_only = true"
            connection.execute(f"CREATE MATERIALIZED VIEW {name} WITH ({options}) AS {query} WITH NO DATA")
        else:
            connection.execute(f"CREATE TABLE {name} AS {query}")
            connection.execute(f"CREATE INDEX ON {name} ({column_list([BUCKET, *self.declared.group_by])})")
        return name

    def install(self, connection: Connection, built: str, *, timescale: bool) -> None:
        kind = "MATERIALIZED VIEW" if timescale else "TABLE"
        connection.execute(f"ALTER {kind} {built} RENAME TO {identifier(self._short_name)}")
        connection.execute(f"GRANT SELECT ON {self.name} TO {identifier(self.rows.role)}")

    def refresh_continuous(self, connection: Connection) -> None:
        connection.execute(f"CALL refresh_continuous_aggregate({quote(self.name)}, NULL, NULL)")

    def recompute(self, connection: Connection, first: date, last: date) -> None:
        """Compute again the buckets from that of `first` to that of `last`."""
        time = identifier(self.time_column)
        start, end = (self._bucket(quote(moment), timescale=False) for moment in (first, last))
        within = f"{time} >= {start} AND {time} < {end} + interval '{self.declared.bucket}'"
        connection.execute(
            f"DELETE FROM {self.name} WHERE {BUCKET} BETWEEN {start} AND {end};"
            f"INSERT INTO {self.name} {self._query(self.rows.name, within, timescale=False)}"
        )

    @property
    def _short_name(self) -> str:
        return f"{self.rows.target.sql_name}_a{self.position}"

    def _query(self, table: str, where: str, *, timescale: bool) -> str:
        groups = [
            f"{self._bucket(identifier(self.time_column), timescale=timescale)} AS {BUCKET}",
            *map(identifier, self.declared.group_by),
        ]
        metrics = [f"{self._metric(metric)} AS {identifier(name)}" for name, metric in self.declared.metrics.items()]
        positions = ", ".join(str(position) for position in range(1, len(groups) + 1))
        return f"SELECT {', '.join(groups + metrics)} FROM {table} WHERE {where} GROUP BY {positions}"

    def _bucket(self, time: str, *, timescale: bool) -> str:
        """The native form counts from the same origins as time_bucket: a Monday, or the start of 2000."""
        bucket = self.declared.bucket
        if timescale:
            return f"time_bucket(interval '{bucket}', {time})"
        if bucket.unit in ("month", "year"):
            months = bucket.count * (12 if bucket.unit == "year" else 1)
            passed = f"(extract(year FROM {time}) - 2000) * 12 + extract(month FROM {time}) - 1"
            start = f"timestamptz '2000-01-01Z' + make_interval(months => floor(({passed}) / {months})::int * {months})"
        else:
            start = f"date_bin(interval '{bucket}', {time}, timestamptz '2000-01-03Z')"
        return (
            f"({start})::date" if self.rows.target.output.column(self.time_column).type.name == "date" else f"({start})"
        )

    def _metric(self, metric: Metric) -> str:
        """PostgreSQL widens sums and averages to numeric, which readers would get as text."""
        call = f"{metric.function}({identifier(metric.column)})"
        column_type = self.rows.target.output.column(metric.column).type
        match metric.function, column_type.name:
            case "sum", "integer":
                return f"{call}::bigint"
            case "avg", "integer":
                return f"{call}::double precision"
            case "avg", "decimal":
                return f"round({call}, {column_type.scale + 4})"
        return call
