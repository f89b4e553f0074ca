"""Running several products on one trigger, so that each waits for those above it and runs once."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from django.db import transaction

from products.ingest.queries import has_data
from products.registry.graph import ancestors, descendants, in_dependency_order
from products.registry.models import Binding, Table
from products.registry.queries import tables
from products.runs.actions.starting import require_runnable
from products.runs.events import RunRequested
from products.runs.models import Run, Trigger
from products.runs.scheduling.claims import not_running_message
from products.runs.scheduling.statuses import mark_failed_days_pending
from products.runs.scheduling.triggers import trigger
from tenants.locks import lock_tenant
from tenants.models import Member
from tenants.outbox import record_event
from tenants.roles import can_develop


@dataclass(frozen=True)
class StartedRuns:
    runs: list[Run]  # in dependency order
    left_out: list[str]  # a sentence for each product


@transaction.atomic
def request_runs(
    named: Sequence[Table], *, actor: Member, upstream: bool = False, downstream: bool = False
) -> StartedRuns:
    """All that are named run, or none. Of those above and below, any that cannot is left out."""
    for table in named:
        require_runnable(table, actor)
    lock_tenant()
    around = [*(ancestors(*named) if upstream else ()), *(descendants(*named) if downstream else ())]
    return run_where_possible([*named, *around], Trigger.MANUAL, actor=actor, named=named)


def run_where_possible(
    wanted: Iterable[Table], kind: Trigger, *, actor: Member, named: Sequence[Table] = ()
) -> StartedRuns:
    """Leaves out what would only wait for an input that nothing is about to fill. Needs `lock_tenant`."""
    ordered = in_dependency_order(tables().filter(pk__in=[table.pk for table in wanted]))
    unpublished = Binding.objects.filter(table__in=ordered, kind=Binding.Kind.INPUT, upstream__isnull=False)
    needs: dict[int, list[Binding]] = defaultdict(list)
    for binding in unpublished.filter(upstream__snapshot_id=None, optional=False):
        needs[binding.table_id].append(binding)

    chosen: dict[int, Table] = {}
    left_out = []
    for table in ordered:
        empty = [each.name for each in needs[table.pk] if each.upstream_id not in chosen]
        if table in named or not (obstacle := _obstacle(table, empty, actor)):
            chosen[table.pk] = table
        else:
            left_out.append(obstacle)
    mark_failed_days_pending(running := list(chosen.values()))
    started = Run.objects.filter(pk__in=trigger(running, kind, actor=actor)).select_related("table__product", "version")
    runs = {run.table_id: run for run in started}
    for run in runs.values():
        record_event(RunRequested(), subject=run, actor=actor)
    return StartedRuns([runs[pk] for pk in chosen], left_out)


def _obstacle(table: Table, empty_inputs: Sequence[str], actor: Member) -> str | None:
    name, definition = table.product.name, table.definition
    if not can_develop(actor, table.product.owner):
        return f"{name} belongs to {table.product.owner}."
    if not table.is_running:
        return not_running_message(table)
    if empty_inputs:
        return f"{name} reads {empty_inputs[0]}, which has not published."
    if (uploads := [each.id for each in definition.upload_inputs if not each.optional]) and not has_data(table):
        return f"{name} has no file for {uploads[0]} yet."
    return None
