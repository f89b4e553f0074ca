"""Production's rows as they were when a preview began, so that runs that publish meanwhile change nothing."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from engine.manifests import Definition
from engine.pipeline import FullRunNeeded, require_repeatable
from engine.rows import Rows
from products.access.actions import TableView
from products.ingest.models import InputState
from products.ingest.queries import state_of
from products.registry.models import Binding, Table
from products.registry.snapshots import lake_metadata
from products.runs.jobs import assumed_schema
from products.runs.models import Publication, Trigger
from products.runs.records import Pin


class NoInputRows(Exception):
    """A run would wait for an input, whatever the change. Anyone may read the message."""


def no_rows(definition: Definition, input_id: str) -> Rows:
    """For a connector input that has never had any."""
    if (declared := definition.input(input_id)).optional or declared.fallback == "skip":
        return Rows((), assumed_schema(definition, input_id))
    raise NoInputRows(f"The input {input_id} has no rows yet.")


class Production:
    def __init__(self, tables: Iterable[Table], scratch: Path) -> None:
        self._scratch = scratch
        self._snapshots = dict(
            Table.objects.filter(pk__in={each.pk for each in tables}).values_list("pk", "snapshot_id")
        )
        self._states: dict[int, InputState] = {}
        self._editions: dict[Table | InputState, int | None] = {}

    def has_published(self, table: Table) -> bool:
        return self._snapshots[table.pk] is not None

    def rows(self, view: TableView) -> Rows:
        return view.at(self._snapshots[view.table.pk]).scan(self._scratch)

    def pinned(self, state: InputState) -> InputState:
        """A stored input as it was when the preview first met it."""
        return self._states.setdefault(state.pk, state)

    def upstream_rows(self, reader: Definition, binding: Binding, view: TableView) -> Rows:
        if binding.kind == Binding.Kind.INPUT and not (binding.available and self.has_published(view.table)):
            declared = reader.input(binding.name)
            if not (declared.optional or declared.fallback == "skip"):
                cause = "has not published yet" if binding.available else "has no live version in its range"
                raise NoInputRows(f"The input {binding.name} {cause}.")
            return Rows((), view.schema)
        return self.rows(view)

    def stored_rows(self, own: TableView, input_id: str) -> Rows:
        """What a deployed table has ingested. No source is asked for more."""
        state = self.pinned(state_of(own.table, input_id))
        if state.snapshot_id:
            return own.stored_input(state, state.snapshot_id).scan(self._scratch)
        return no_rows(own.table.definition, input_id)

    def is_current(self, table: Table, bindings: Sequence[Binding]) -> bool:
        """Whether running the live version on its pinned inputs would give the published rows again."""
        try:
            require_repeatable(table.definition)
        except FullRunNeeded:
            return False
        publications = Publication.objects.filter(table=table, snapshot_id=self._snapshots[table.pk] or 0)
        last = publications.order_by("-pk").values_list("run__version", "run__trigger", "run__pins_json").first()
        if last is None or table.definition.retention_column:
            return False
        version_id, trigger, pins = last
        if version_id != table.version_id or trigger in (Trigger.RESTORE, Trigger.RELEASE):
            return False
        read = {pin.input: pin.edition for pin in map(Pin.model_validate, pins)}
        inputs = (each for each in bindings if each.kind == Binding.Kind.INPUT)
        return read == {
            each.name: self._edition(each.upstream or self.pinned(state_of(table, each.name))) for each in inputs
        }

    def _edition(self, source: Table | InputState) -> int | None:
        """Retention and erasure rewrite a snapshot under a new id, so its first one does not say what it holds."""
        if source not in self._editions:
            snapshot_id = self._snapshots[source.pk] if isinstance(source, Table) else source.snapshot_id
            self._editions[source] = snapshot_id and lake_metadata(source).snapshot(snapshot_id).id
        return self._editions[source]
