"""The timeseries store: a TimescaleDB hypertable where the server has the extension, else native partitions.

TimescaleDB's chunks and aggregates do not work under row-level security, so each tenant has a schema and a role.
"""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from datetime import UTC, date, datetime, timedelta
from uuid import uuid4

from psycopg.sql import quote

from engine.duck import column_list, identifier
from engine.stores import postgres
from engine.stores.errors import InvalidRead, NotLoaded, StoreError
from engine.stores.postgres import Connection, ServedTable
from engine.stores.protocol import PublishedSnapshot, ReadResult, SnapshotFeed, StoreState, StoreTarget
from engine.stores.timeseries.aggregates import BUCKET, Aggregate, length_of
from engine.stores.timeseries.manifest import TimeseriesConfig

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MICROSECOND = timedelta(microseconds=1)
_LOCKS_PER_CHUNK = 16  # its own, its indexes' and its TOAST table's, for the old and the new table of a swap


class Timeseries:
    def __init__(self, url: str, target: StoreTarget, config: TimeseriesConfig) -> None:
        area = f"series_{target.tenant_id.hex}"
        self.relation = ServedTable(url, target, area, f"akili_{area}")
        self._target, self._config = target, config
        self._time = identifier(config.time_column)
        self.aggregates = {
            declared.name: Aggregate(self.relation, config.time_column, declared, position)
            for position, declared in enumerate(config.continuous_aggregates, 1)
        }

    def project(self, feed: SnapshotFeed) -> None:
        with self.relation.writing() as connection:
            state = self.relation.read_state(connection)
            timescale = _has_timescale(connection)
            if state and (state.shape != self._shape or state.notes["timescale"] != timescale or feed.rebuild):
                state = None
            if state and state.published != feed.current:
                state = self._apply_difference(connection, feed, state)
            state = state or self._load(connection, feed, timescale)
            if state.notes["unrefreshed"]:
                # TimescaleDB refreshes only outside a transaction. Until it has, reads sum up the rows themselves.
                for aggregate in self.aggregates.values():
                    aggregate.refresh_continuous(connection)
                self.relation.write_state(connection, replace(state, notes={**state.notes, "unrefreshed": False}))

    def is_up_to_date(self, published: PublishedSnapshot) -> bool:
        state = self.relation.current_state()
        return state is not None and state.matches(published, self._shape)

    def drop(self) -> None:
        with self.relation.writing() as connection, connection.transaction():
            self._drop_aggregates(connection)
            connection.execute(f"DROP TABLE IF EXISTS {self.relation.name} CASCADE")

    def read(
        self,
        filters: Sequence[tuple[str, str]] = (),
        *,
        start: datetime | None = None,
        end: datetime | None = None,
        aggregate: str | None = None,
        offset: int = 0,
        limit: int = 20,
    ) -> ReadResult:
        """Rows, or an aggregate's buckets, from `start` to `end` with both included, oldest first."""
        policy, columns = self._target.policy, self._target.output.names
        source, time = self.relation.visible(policy, self._target.output.types), self._time
        order = policy.unique_columns(self._identity, columns)
        if aggregate is not None:
            if aggregate not in self.aggregates:
                known = ", ".join(self.aggregates) or "none"
                raise InvalidRead(f"There is no aggregate {aggregate}. This product has: {known}.", field="aggregate")
            chosen, state = self.aggregates[aggregate], self.relation.current_state()
            if state is None or state.shape != self._shape:
                raise NotLoaded("The store has not been loaded with this version yet.")
            if policy.row_filters or policy.masks.keys() & chosen.columns_read:
                source = chosen.computed_from(source, start, end)
            else:
                source = chosen.source(timescale=bool(state.notes["timescale"]))
            time, columns, order = BUCKET, chosen.columns, [BUCKET, *chosen.declared.group_by]
        tests = ["true"]
        tests += [f"{time} {sign} {quote(moment)}" for sign, moment in ((">=", start), ("<=", end)) if moment]
        tests += [postgres.filter_sql(column, text, self._target.output, columns) for column, text in filters]
        source = f"{source} WHERE {' AND '.join(tests)}"
        whole = aggregate is None and tests == ["true"] and not policy.row_filters
        return self.relation.read(source, column_list(order), offset=offset, limit=limit, whole=whole, secured=False)

    @property
    def _shape(self) -> str:
        return self._target.shape(self._config)

    @property
    def _identity(self) -> tuple[str, ...]:
        """The columns that tell rows apart, time first."""
        day = [self._target.day_column] if self._target.day_column else []
        return tuple(dict.fromkeys([self._config.time_column, *self._target.output.key, *day]))

    def _load(self, connection: Connection, feed: SnapshotFeed, timescale: bool) -> StoreState:
        rows, table = feed.select(feed.current), self.relation.temporary_name()
        width, most = self._declared_width, _max_chunks(connection)
        while len(chunks := self._chunks(feed, rows, width, most)) > most:
            width *= 2
        declared = ", ".join(postgres.declarations(self._target.output.columns))
        state = self._new_state(feed, timescale, width, chunks)
        self.relation.prepare(connection)
        with connection.transaction():
            if timescale:
                connection.execute(
                    f"CREATE TABLE {table} ({declared}); SELECT create_hypertable({quote(table)},"
                    f" {quote(self._config.time_column)}, chunk_time_interval => {quote(width * _MICROSECOND)},"
                    " create_default_indexes => false)"
                )
            else:
                connection.execute(f"CREATE TABLE {table} ({declared}) PARTITION BY RANGE ({self._time})")
                self._add_partitions(connection, table, width, chunks)
            postgres.copy(connection, feed.work, rows, self._target.output.columns, table)
            connection.execute(f"CREATE INDEX ON {table} ({column_list(self._identity)})")
            built = [aggregate.build(connection, table, timescale=timescale) for aggregate in self.aggregates.values()]
            connection.execute(f"ANALYZE {table}")
            self._drop_aggregates(connection)
            self.relation.swap(connection, table)
            for aggregate, name in zip(self.aggregates.values(), built, strict=True):
                aggregate.install(connection, name, timescale=timescale)
            self.relation.write_state(connection, state)
        return state

    def _apply_difference(self, connection: Connection, feed: SnapshotFeed, state: StoreState) -> StoreState | None:
        """Send only the difference, or return None if the table has to be loaded anew."""
        difference = feed.difference(state.published, feed.current)
        if difference is None:
            return None
        added, removed = difference
        timescale, width, existing = state.notes["timescale"], state.notes["width"], set(state.notes["chunks"])
        most, table = _max_chunks(connection), self.relation.name
        chunks = existing | self._chunks(feed, added, width, most)
        if len(chunks) > most:
            return None
        moved = self._new_state(feed, timescale, width, chunks)
        [(first, last)] = feed.work.connection.execute(
            f"SELECT min({self._time}), max({self._time}) FROM (FROM ({added}) UNION ALL FROM ({removed}))"
        ).fetchall()
        with connection.transaction():
            postgres.stage(connection, feed.work, self._target, "removed", removed, self._identity)
            connection.execute(
                f"DELETE FROM {table} stored USING removed"
                f" WHERE {postgres.join_condition(self._identity, 'stored', 'removed')}"
                f" AND stored.{self._time} BETWEEN {quote(first)} AND {quote(last)}"
            )
            if not timescale:
                self._add_partitions(connection, table, width, chunks - existing)
            postgres.copy(connection, feed.work, added, self._target.output.columns, table)
            if first is not None and not timescale:
                for aggregate in self.aggregates.values():
                    aggregate.recompute(connection, first, last)
            self.relation.write_state(connection, moved)
        return moved

    def _new_state(self, feed: SnapshotFeed, timescale: bool, width: int, chunks: Iterable[int]) -> StoreState:
        notes = {"timescale": timescale, "width": width, "chunks": sorted(chunks), "aggregates": len(self.aggregates)}
        notes |= {"rows": feed.row_count(feed.current), "unrefreshed": timescale and bool(self.aggregates)}
        return StoreState(feed.current, self._shape, notes)

    @property
    def _declared_width(self) -> int:
        """Of a chunk, in microseconds. Dates cannot be cut finer than into whole days."""
        length, day = length_of(self._config.chunk_interval), timedelta(days=1)
        is_date = self._target.output.column(self._config.time_column).type.name == "date"
        return (-(-length // day) * day if is_date else length) // _MICROSECOND

    def _chunks(self, feed: SnapshotFeed, rows: str, width: int, most: int) -> set[int]:
        """The numbers of the chunks that the rows fall in; one more than `most` if there are too many."""
        moment = f"epoch_us({self._time})"
        number = f"({moment} - ({moment} % {width} + {width}) % {width}) // {width}"
        found = feed.work.connection.execute(f"SELECT DISTINCT {number} FROM ({rows}) LIMIT {most + 1}").fetchall()
        if (None,) in found:
            raise StoreError("Some rows have a null in the time column, and a time series needs a time for each.")
        return {chunk for (chunk,) in found}

    def _add_partitions(self, connection: Connection, table: str, width: int, chunks: Iterable[int]) -> None:
        def bound(chunk: int, beyond: str) -> str:
            try:
                moment: date = _EPOCH + chunk * width * _MICROSECOND
            except OverflowError:  # 0001-01-01 and 9999-12-31 are common stand-ins for "always" and "never"
                return beyond
            return f"'{moment.isoformat()}'"

        for chunk in chunks:
            connection.execute(
                f"CREATE TABLE {self.relation.named(f'chunk_{uuid4().hex[:16]}')} PARTITION OF {table}"
                f" FOR VALUES FROM ({bound(chunk, 'MINVALUE')}) TO ({bound(chunk + 1, 'MAXVALUE')})"
            )

    def _drop_aggregates(self, connection: Connection) -> None:
        if state := self.relation.read_state(connection):
            kind = "MATERIALIZED VIEW" if state.notes["timescale"] else "TABLE"
            for position in range(1, state.notes["aggregates"] + 1):
                name = self.relation.named(f"{self._target.sql_name}_a{position}")
                connection.execute(f"DROP {kind} IF EXISTS {name} CASCADE")


def _has_timescale(connection: Connection) -> bool:
    """The Apache edition, which several hosted services offer, does not count: it has no continuous aggregates."""
    found = connection.execute(
        "SELECT FROM pg_extension WHERE extname = 'timescaledb'"
        " AND current_setting('timescaledb.license', true) IS DISTINCT FROM 'apache'"
    )
    return bool(found.rowcount)


def _max_chunks(connection: Connection) -> int:
    """A swap locks every chunk of two tables at once, and the server has only so many locks."""
    [(locks,)] = connection.execute(
        "SELECT current_setting('max_locks_per_transaction')::int * current_setting('max_connections')::int"
    ).fetchall()
    return int(locks) // _LOCKS_PER_CHUNK
