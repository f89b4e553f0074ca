"""`"orders@history"` in a query: every version of each row, from a lookup store that keeps `type_2` history."""

from copy import copy
from pathlib import Path
from typing import TYPE_CHECKING, cast

from engine.rows import Rows
from engine.stores.lookup.manifest import LookupConfig
from engine.workspace import Workspace
from products.access.actions import TableView
from products.registry.models import Table
from products.serving.reading.stores import translate_store_errors
from tenants.callers import current_caller
from tenants.errors import Invalid

if TYPE_CHECKING:
    from engine.stores.lookup.store import Lookup

SUFFIX = "@history"


def require_history(table: Table) -> None:
    config = table.definition.serving.stores.get("lookup")
    if not isinstance(config, LookupConfig) or config.history_mode != "type_2":
        fix = "That needs a lookup endpoint with history_mode: type_2."
        raise Invalid(f"{table.product.name} keeps no history of its rows. {fix}", field="sql")


def at_stores_snapshot(view: TableView) -> TableView:
    """The view, dated by what its store holds, which may be behind the lake."""
    with translate_store_errors(view.table, "lookup"):
        dated = copy(view)
        dated.published = _store(view).held_snapshot()
        return dated


def all_versions(view: TableView, scratch: Path) -> Rows:
    """The view's store applies the reader's masks and row filters, to each version by its own values."""
    work = Workspace(scratch)
    with translate_store_errors(view.table, "lookup"), work.connection:
        return _store(view).all_versions(work, current_caller().should_stop)


def _store(view: TableView) -> "Lookup":
    view.require_access()
    require_history(view.table)
    return cast("Lookup", view.store("lookup"))
