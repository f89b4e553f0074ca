"""What the portal asks of a kind of store: how to build it, describe it and read from it."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, ClassVar, Generic, Literal, NamedTuple, TypeVar

from pydantic import BaseModel

from engine.manifests import Output
from engine.manifests.models.serving import ENDPOINTS
from engine.plugins import PluginError, Plugins
from engine.stores.errors import StoreError
from engine.stores.protocol import ReadResult, Store, StoreTarget

ConfigT = TypeVar("ConfigT")
StoreT = TypeVar("StoreT", bound=Store)


@dataclass(frozen=True)
class StoreContext(Generic[ConfigT]):
    """What the portal knows of the table that a store is built for."""

    config: ConfigT
    target: StoreTarget
    classification: str
    tenant_archived: bool
    lake_name: Callable[[], tuple[str, str]]  # its Iceberg namespace and name
    readers: Callable[[], Collection[str]]  # the email addresses of those who may read every row of it
    secret: Callable[[str], str]  # a stable password of the tenant's, for a named purpose


@dataclass(frozen=True)
class Route:
    """GET /api/v1/products/{name}/<path>, which answers with a page of rows, or one row if it is `by_key`."""

    path: str
    description: str
    options: type[BaseModel] | None = None  # query parameters, besides filters and paging
    by_key: bool = False


@dataclass(frozen=True)
class ReadRequest:
    """A read by someone whose access has been checked and logged."""

    output: Output
    options: Any  # an instance of the route's `options`
    key: str
    filters: Sequence[tuple[str, str]]
    offset: int
    limit: int
    parse_time: Callable[..., datetime]  # (text, *, field, end_of_day=False)
    resolve_as_of: Callable[[str], datetime | None]  # a snapshot id, a date or a time

    def require_iso_times(self, added_time_columns: Iterable[str]) -> None:
        """A server would take a filter's 01/02/2026 for January or February, as it happens to be set."""
        declared = {column.name: column.type.is_temporal for column in self.output.columns}
        is_time = dict.fromkeys(added_time_columns, True) | declared
        for column, text in self.filters:
            if is_time.get(column):
                self.parse_time(text, field="filter")


@dataclass(frozen=True)
class FormField:
    name: str
    label: str
    widget: Literal["text", "date", "checkbox", "select"] = "text"
    choices: Sequence[tuple[str, str]] = ()  # value and label
    placeholder: str = ""
    required: bool = False


class Snippet(NamedTuple):
    title: str
    language: str
    text: str


@dataclass(frozen=True)
class Example:
    """What the Stores tab shows of a store. The portal adds the snippets for curl, Python and SQL."""

    form: Sequence[FormField] = ()
    params: Mapping[str, str] = field(default_factory=dict)  # the route's parameters for what the form was sent
    key: str = ""
    filters: Sequence[tuple[str, str]] = ()  # column and value
    snippets: Sequence[Snippet] = ()
    dashboard: str = ""  # an address, shown in place of all the rest


class StorePlugin(ABC, Generic[ConfigT, StoreT]):
    route: ClassVar[Route | None] = None  # a store that has one defines `read`
    rebuild_note: ClassVar[str] = ""
    applies_policy: ClassVar[bool] = False  # its reads obey `target.policy`. If not, masked readers are refused
    # For a server that answers readers without asking the portal, and so is fed masked rows: when to `project` again.
    follows_classification: ClassVar[bool] = False  # when the product's level or masks or the tenant's state change
    follows_readers: ClassVar[bool] = False  # also when anyone gains or loses access

    def __init__(self, settings: Any) -> None:
        self.settings = settings  # the portal's, as attributes

    @abstractmethod
    def build(self, context: StoreContext[ConfigT]) -> StoreT:
        """This is called for each load and each read, so it should not connect."""

    @abstractmethod
    def summary(self, config: ConfigT, classification: str) -> str:
        """The store's line in a plan."""

    def data_lost(self, old: ConfigT, new: ConfigT | None) -> str | None:
        """A line for a plan that deletes what the lake cannot give back. `new` is None if the store is removed."""
        return None

    def is_set_up(self) -> bool:
        return True

    def why_disabled(self, classification: str) -> str | None:
        """Why a store that is declared is not kept, if it is not."""
        return None

    def startup_error(self) -> tuple[str, str] | None:
        """A message and its fix, if the server is unsafe to use."""
        return None

    def read(self, store: StoreT, request: ReadRequest) -> ReadResult:
        raise NotImplementedError

    def example(
        self, context: StoreContext[ConfigT], query: Mapping[str, str], opened: Callable[[], StoreT]
    ) -> Example:
        """`query` is what the form was sent. `opened` logs a read and returns the store, for showing its values."""
        return Example()


class _UnusablePlugin(StorePlugin[Any, Any]):
    """Stands for a plug-in that is missing or broken, so that its store fails alone and says why."""

    def __init__(self, reason: str) -> None:
        self._reason = reason

    def build(self, context: StoreContext[Any]) -> Store:
        raise StoreError(self._reason)

    def summary(self, config: object, classification: str) -> str:
        return self._reason


def _as_plugin_class(loaded: object) -> type[StorePlugin[Any, Any]]:
    if isinstance(loaded, type) and issubclass(loaded, StorePlugin):
        return loaded
    raise TypeError("it must be a subclass of StorePlugin")


STORES = Plugins("akili.stores", "store", _as_plugin_class)


def load_plugin(kind: str, settings: object) -> StorePlugin[Any, Any]:
    try:
        if kind != "visualization":  # the one store that is not an endpoint
            ENDPOINTS.load(kind)  # without its model, the store cannot be given its config
        return STORES.load(kind)(settings)
    except PluginError as error:
        return _UnusablePlugin(str(error))
