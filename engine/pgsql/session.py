"""What a query's meaning depends on, besides its text."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime

from engine.manifests.column_types import ColumnType

SERVER_VERSION = "15.0"
_FIXED_SETTINGS = {
    "server_version": SERVER_VERSION,
    "server_version_num": "150000",
    "max_identifier_length": "63",
    "max_index_keys": "32",
    "default_table_access_method": "heap",
    "lc_collate": "C.UTF-8",
    "lc_ctype": "C.UTF-8",
}


@dataclass(frozen=True)
class Session:
    database: str
    user: str
    settings: Mapping[str, str]  # by their names in lower case
    now: datetime  # when the transaction began
    backend_pid: int = 0

    @property
    def all_settings(self) -> Mapping[str, str]:
        return {**_FIXED_SETTINGS, **self.settings}

    @property
    def time_zone(self) -> str:
        return self.settings.get("timezone", "UTC")

    @property
    def search_path(self) -> list[str]:
        names = (name.strip() for name in self.settings.get("search_path", "public").split(","))
        return [name.strip('"') if name.startswith('"') else name.lower() for name in names if name]


@dataclass(frozen=True)
class Parameter:
    oid: int  # 0 leaves the type to be inferred
    text: str | None = None  # in PostgreSQL's text form


@dataclass(frozen=True)
class TableColumn:
    name: str
    type: ColumnType
    required: bool = False
    primary_key: bool = False
    description: str = ""


@dataclass(frozen=True)
class TableInfo:
    """A table that the session may read."""

    id: int  # the same in every session
    schema: str
    name: str
    columns: tuple[TableColumn, ...]
    owner: str = ""
    description: str = ""
    row_count: int | None = None
    has_bare_name: bool = True  # whether its name alone finds it, when no schema on the search path has that name

    @property
    def view_name(self) -> str:
        """What translated SQL calls it. `orders@history` is another view of the same table."""
        return f"product_{self.id}{''.join(self.name.partition('@')[1:])}"
