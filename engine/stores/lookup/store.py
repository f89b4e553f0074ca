"""The lookup store: rows by key or indexed column, from PostgreSQL, under forced row-level security."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from datetime import datetime
from functools import cache, cached_property
from uuid import uuid4

from engine.duck import column_list, identifier
from engine.rows import Rows
from engine.stores import postgres, text_copy
from engine.stores.errors import InvalidRead, StoreError
from engine.stores.lookup import history
from engine.stores.lookup.manifest import VERSION_COLUMNS, LookupConfig
from engine.stores.postgres import TENANT_SETTING, Connection, ServedTable
from engine.stores.protocol import PublishedSnapshot, ReadResult, SnapshotFeed, StoreState, StoreTarget
from engine.workspace import Workspace

TENANT_COLUMN = "_tenant_id"

# Roles belong to a whole server, so each database user has a reader of its own.
# A database that 0.1.0 filled keeps the role that its tables were granted to.
_READER = """
SELECT coalesce(
    (SELECT rolname FROM pg_roles
     WHERE rolname = 'akili_reader' AND pg_has_role(oid, 'MEMBER') AND oid IN (
        SELECT refobjid FROM pg_shdepend JOIN pg_database ON pg_database.oid = dbid WHERE datname = current_database()
     )),
    ('akili_reader_' || current_user)::name
)
"""


class Lookup:
    def __init__(
        self, url: str, target: StoreTarget, config: LookupConfig, *, area: str = "lookup", role: str | None = None
    ) -> None:
        self._url, self._schema, self._role = url, f"{area}_{target.tenant_id.hex}", role
        self._target, self._config = target, config
        self._mode = config.history_mode

    @cached_property
    def relation(self) -> ServedTable:
        return ServedTable(self._url, self._target, self._schema, self._role or reader_role(self._url))

    @property
    def columns(self) -> tuple[str, ...]:
        return (*self._target.output.names, *self._config.history_columns)

    def project(self, feed: SnapshotFeed) -> None:
        with self.relation.writing() as connection:
            state = self.relation.read_state(connection)
            if state and feed.erased and not history.erase_keys(connection, self.relation.name, feed.erased):
                state = None
            rebuild = feed.rebuild
            after = state.published.at if state and state.notes["mode"] == self._mode else None
            for published in [feed.current] if self._mode == "current" else feed.steps(after):
                state, rebuild = self._advance(connection, feed, state, published, rebuild=rebuild), False
            if feed.expired and self._mode == "type_2":
                history.erase(connection, self.relation.name, feed.expired)

    def is_up_to_date(self, published: PublishedSnapshot) -> bool:
        state = self.relation.current_state()
        if state is not None:
            self.held_snapshot()
        return state is not None and state.matches(published, self._shape)

    def drop(self) -> None:
        with self.relation.writing() as connection:
            connection.execute(f"DROP TABLE IF EXISTS {self.relation.name} CASCADE")

    def drop_if_outdated(self) -> None:
        """Drop rows that were loaded in another layout, or with other masks."""
        if (state := self.relation.current_state()) and state.shape != self._shape:
            self.drop()

    def read(
        self,
        filters: Sequence[tuple[str, str]] = (),
        *,
        offset: int = 0,
        limit: int = 20,
        versions: bool = False,
        as_of: datetime | None = None,
    ) -> ReadResult:
        """Rows that match every filter. With `type_2` history: the current ones, all versions, or those of a time."""
        policy = self._target.policy
        tests, order = ["true"], policy.unique_columns(self._target.output.key, self.columns)
        tests += [postgres.filter_sql(column, text, self._target.output, self.columns) for column, text in filters]
        if self._mode == "type_2":
            order.append("effective_from")
            if as_of:
                tests.append(f"tstzrange(effective_from, effective_to) @> '{as_of.isoformat()}'::timestamptz")
            elif not versions:
                tests.append("is_current")
        elif versions or as_of:
            raise InvalidRead("This store keeps no versions: that needs history_mode type_2.", field="history")
        source = f"{self._visible} WHERE {' AND '.join(tests)}"
        return self.relation.read(
            source,
            column_list(order),
            offset=offset,
            limit=limit,
            columns=column_list(self.columns),
            whole=not (filters or versions or as_of or policy.row_filters),
            secured=True,
        )

    def held_snapshot(self) -> PublishedSnapshot:
        """Raises unless the rows can be read, and are under row-level security."""
        return self.relation.read(
            f"{self.relation.name} WHERE false", "1", offset=0, limit=0, whole=True, secured=True
        ).published

    def all_versions(self, work: Workspace, should_stop: Callable[[], bool]) -> Rows:
        """Of `type_2` history, as files in the workspace."""
        self.held_snapshot()
        types, file = self._target.output.types | VERSION_COLUMNS, work.folder / f"{uuid4().hex}.csv"
        self.relation.copy_to(file, f"SELECT {text_copy.select_list(types)} FROM {self._visible}", should_stop)
        return text_copy.as_rows(work, file, types)

    @property
    def _visible(self) -> str:
        """Each version is judged by its own values, and a `previous_` column is masked like its own."""
        policy, types = self._target.policy, self._target.output.types
        if self._mode == "type_2":
            types |= VERSION_COLUMNS
        elif self._mode == "type_3":
            pairs = list(zip(self._config.history_columns, self._config.tracked_columns, strict=True))
            types |= {previous: types[name] for previous, name in pairs}
            masks = {previous: policy.masks[name] for previous, name in pairs if name in policy.masks}
            opened = {previous: policy.open_where[name] for previous, name in pairs if name in policy.open_where}
            policy = replace(policy, masks={**policy.masks, **masks}, open_where={**policy.open_where, **opened})
        return self.relation.visible(policy, types)

    @property
    def _shape(self) -> str:
        return self._target.shape(self._mode, self._config.index_columns, self._config.tracked_columns)

    def _advance(
        self,
        connection: Connection,
        feed: SnapshotFeed,
        state: StoreState | None,
        to: PublishedSnapshot,
        *,
        rebuild: bool,
    ) -> StoreState:
        reusable = state if state and state.shape == self._shape and not rebuild else None
        if reusable and reusable.published == to:
            return reusable
        target = self._target
        rows = feed.work.count(target.latest_per_key(feed.select(to))) if target.day_column else feed.row_count(to)
        moved = StoreState(to, self._shape, {"mode": self._mode, "rows": rows})
        difference = feed.difference(reusable.published, to) if reusable else None
        if difference is None:
            self.relation.prepare(connection)
        with connection.transaction():
            if difference:
                self._apply_difference(connection, feed, to, *difference)
            else:
                has_history = bool(state and state.published.at and state.notes["mode"] == self._mode != "current")
                self._load(connection, feed, to, has_history=has_history)
            self.relation.write_state(connection, moved)
        return moved

    def _apply_difference(
        self, connection: Connection, feed: SnapshotFeed, to: PublishedSnapshot, added: str, removed: str
    ) -> None:
        target, table = self._target, self.relation.name
        key = column_list(target.output.key)
        touched = f"SELECT {key} FROM ({added}) UNION SELECT {key} FROM ({removed})"
        if target.day_column:  # another day's row may now be the key's latest
            added = target.latest_per_key(f"FROM ({feed.select(to)}) SEMI JOIN ({touched}) USING ({key})")
        postgres.stage(connection, feed.work, target, "touched", touched, target.output.key)
        postgres.stage(connection, feed.work, target, "incoming", added, target.output.names)
        history.apply(connection, table, target.output, self._config, to.at, only_touched=True)

    def _load(self, connection: Connection, feed: SnapshotFeed, to: PublishedSnapshot, *, has_history: bool) -> None:
        target, table, key = self._target, self.relation.temporary_name(), self._target.output.key
        declared = [
            *postgres.declarations(target.output.columns),
            *history.declarations(target.output, self._config, to.at),
        ]
        connection.execute(f"CREATE TABLE {table} ({', '.join(declared)})")
        rows = target.latest_per_key(feed.select(to))
        if has_history:
            old = connection.execute(f"SELECT * FROM {self.relation.name} LIMIT 0").description or ()
            shared = column_list(column.name for column in old if column.name in self.columns)
            connection.execute(f"INSERT INTO {table} ({shared}) SELECT {shared} FROM {self.relation.name}")
            connection.execute(f"ANALYZE {table}")
            postgres.stage(connection, feed.work, target, "incoming", rows, target.output.names)
            history.apply(connection, table, target.output, self._config, to.at, only_touched=False)
        else:
            postgres.copy(connection, feed.work, rows, target.output.columns, table, freeze=True)
        self._index(connection, table)
        connection.execute(
            # Added after the load, a column with a constant default costs no space and no time.
            f"ALTER TABLE {table} ADD {TENANT_COLUMN} uuid NOT NULL DEFAULT '{target.tenant_id}',"
            " ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY;"
            f"CREATE POLICY own_tenant ON {table}"
            f" USING ({TENANT_COLUMN} = (SELECT nullif(current_setting('{TENANT_SETTING}', true), '')::uuid))"
        )
        connection.execute(
            f"ANALYZE {table} ({column_list(dict.fromkeys([*key, *self._config.index_columns, TENANT_COLUMN]))})"
        )
        self.relation.swap(connection, table)

    def _index(self, connection: Connection, table: str) -> None:
        key = self._target.output.key
        if self._mode == "type_2":
            connection.execute(f"CREATE UNIQUE INDEX ON {table} ({column_list(key)}) WHERE is_current")
            connection.execute(f"CREATE INDEX ON {table} ({column_list(key)}, effective_from)")
        else:
            connection.execute(f"CREATE UNIQUE INDEX ON {table} ({column_list(key)})")
        for column in self._config.index_columns:
            if column != key[0]:
                connection.execute(f"CREATE INDEX ON {table} ({identifier(column)})")


@cache
def reader_role(url: str) -> str:
    """The role that lookups are read as."""
    with postgres.connect(url) as connection:
        [(role,)] = connection.execute(_READER).fetchall()
    return str(role)


def verify_reader(url: str) -> None:
    """Raise if the role that reads lookups can bypass row-level security."""
    role = reader_role(url)
    with postgres.connect(url) as connection:
        query = "SELECT FROM pg_roles WHERE rolname = %s AND (rolsuper OR rolbypassrls)"
        if connection.execute(query, [role]).rowcount:
            raise StoreError(f"The PostgreSQL role {role} can bypass row-level security.")
