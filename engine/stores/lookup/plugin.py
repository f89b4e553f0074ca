from collections.abc import Callable, Mapping, Sequence

from pydantic import BaseModel, Field

from engine.row_filters import InvalidRowFilter
from engine.stores.errors import StoreDown, StoreError
from engine.stores.lookup.manifest import LookupConfig
from engine.stores.lookup.store import Lookup, reader_role, verify_reader
from engine.stores.plugin import Example, FormField, ReadRequest, Route, StoreContext, StorePlugin
from engine.stores.protocol import ReadResult


class LookupOptions(BaseModel):
    history: bool = Field(default=False, description="With type_2 history: every version.")
    as_of: str | None = Field(default=None, description="With type_2 history: a snapshot id, a date or a time.")


class LookupPlugin(StorePlugin[LookupConfig, Lookup]):
    route = Route("latest", "Rows from the lookup store.", LookupOptions)
    applies_policy = True
    rebuild_note = "Its history is kept."

    def build(self, context: StoreContext[LookupConfig]) -> Lookup:
        return Lookup(self.settings.LOOKUP_URL, context.target, context.config)

    def summary(self, config: LookupConfig, classification: str) -> str:
        kept = f", with {config.history_mode} history of {', '.join(config.tracked_columns)}"
        return f"PostgreSQL, indexed by {', '.join(config.index_columns)}{kept if config.tracked_columns else ''}."

    def data_lost(self, old: LookupConfig, new: LookupConfig | None) -> str | None:
        kept = old.history_mode in ("current", new and new.history_mode)
        return None if kept else f"Its {old.history_mode} history is deleted."

    def startup_error(self) -> tuple[str, str] | None:
        try:
            verify_reader(self.settings.LOOKUP_URL)
        except StoreDown:
            pass  # a store that is down stops nothing else, and each read verifies the role again
        except StoreError as error:
            return str(error), f'ALTER ROLE "{reader_role(self.settings.LOOKUP_URL)}" NOSUPERUSER NOBYPASSRLS'
        return None

    def read(self, store: Lookup, request: ReadRequest) -> ReadResult:
        options: LookupOptions = request.options
        previous = (f"previous_{column.name}" for column in request.output.columns if column.type.is_temporal)
        request.require_iso_times(["effective_from", "effective_to", *previous])
        as_of = request.resolve_as_of(options.as_of) if options.as_of else None
        return store.read(
            request.filters, offset=request.offset, limit=request.limit, versions=options.history, as_of=as_of
        )

    def example(
        self, context: StoreContext[LookupConfig], query: Mapping[str, str], opened: Callable[[], Lookup]
    ) -> Example:
        key = context.target.output.key
        columns = list(dict.fromkeys([*key, *context.config.index_columns]))
        values = {name: query.get(f"by_{name}", "") for name in columns}
        sample = {} if "try" in query else _first_key(opened, key)
        form = [FormField(f"by_{name}", name, placeholder=sample.get(name, "")) for name in columns]
        if context.config.history_mode == "type_2":
            form.append(FormField("history", "Every version", "checkbox"))
        filters = [(name, value) for name, value in values.items() if value] or list(sample.items())
        return Example(form, {"history": "true" if query.get("history") else ""}, filters=filters)


def _first_key(opened: Callable[[], Lookup], key: Sequence[str]) -> dict[str, str]:
    try:
        rows = opened().read(limit=1).rows
    except (StoreError, InvalidRowFilter):
        return {}
    return {name: str(row[name]) for row in rows for name in key}
