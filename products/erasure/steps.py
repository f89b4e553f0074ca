"""The steps of an erasure. Each moves it to the next, or raises `CopyRemains`."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager

from django.conf import settings
from django.db import transaction
from django.utils import timezone

from engine.hashed_keys import HashedKeys
from engine.range_cache import RangeCache
from engine.stores.protocol import ErasedRows
from engine.workspace import remove_begun_before
from products.erasure import outputs
from products.erasure.events import ErasureFinished
from products.erasure.models import Erasure, Step
from products.erasure.planning import Plan, make_plan
from products.erasure.reports import receipt_of
from products.ingest.actions import InputBusy
from products.ingest.actions.erasing import erase_from_input
from products.ingest.suppression import hashed_keys
from products.registry.copies import CopyRemains, ErasureScope, holders
from products.registry.graph import descendants
from products.registry.models import Table
from products.registry.queries import tables
from products.runs.actions.erasing import rebuild_table, runs_paused
from products.serving.actions.projecting import erase_from_store
from products.serving.actions.upkeep import maintain_table
from products.serving.models import Projection
from tenants.audit import record_audit_entry
from tenants.errors import Refused
from tenants.outbox import record_event


def rewrite_lake(erasure: Erasure) -> None:
    keys, paused = _keys(erasure), [each.table for each in _plan(erasure).tables]
    with _sole_writer(_scope(erasure, paused)):
        plan = _plan(erasure)  # a run that has ended since may have published a table's first rows
        if {each.table for each in plan.tables} != set(paused):
            return
        try:
            for stored in plan.inputs:
                erase_from_input(stored.state, keys, stored.values)
        except InputBusy as busy:
            raise CopyRemains(str(busy)) from None
        for each in plan.tables:
            outputs.erase_rows(each.table, keys, each.columns)
    erasure.save_fields(
        step=Step.REBUILD,
        key_columns={str(each.table.pk): None if each.is_lost else each.columns for each in plan.tables},
        tables_to_rebuild=[each.table.pk for each in plan.tables if each.is_lost],
        stores_erased=[],
        settled_at=timezone.now(),
        receipt=receipt_of(plan, keys).model_dump(exclude_none=True),
    )


def rebuild_next_table(erasure: Erasure) -> None:
    """One at a time, each from inputs that are already clean."""
    if not erasure.tables_to_rebuild:
        erasure.save_fields(step=Step.STORES)
        return
    table = tables().get(pk=erasure.tables_to_rebuild[0])

    def require_rebuilt() -> None:
        if table.live and (awaited := rebuild_table(table, since=erasure.settled_at)):
            raise CopyRemains(awaited)

    require_rebuilt()
    with _sole_writer(_scope(erasure, [table])):
        require_rebuilt()  # a restore may have come between
        outputs.drop_history(table)
    erasure.save_fields(tables_to_rebuild=erasure.tables_to_rebuild[1:], settled_at=timezone.now())


def reload_stores(erasure: Erasure) -> None:
    """One that is down does not hold up the others."""
    keys, remaining = _keys(erasure), []
    touched = [table_id for table_id, columns in erasure.key_columns.items() if columns != []]
    projections = Projection.objects.filter(table__in=touched).exclude(pk__in=erasure.stores_erased)
    for pk, table_id in projections.order_by("pk").values_list("pk", "table"):
        try:
            erase_from_store(pk, ErasedRows(keys, erasure.key_columns[str(table_id)] or ()))
            erasure.save_fields(stores_erased=[*erasure.stores_erased, pk])
        except CopyRemains as error:
            remaining.append(str(error))
    if remaining:
        raise CopyRemains(" ".join(remaining))
    erasure.save_fields(step=Step.SCRATCH, settled_at=timezone.now())


def clear_scratch(erasure: Erasure) -> None:
    if not remove_begun_before(settings.LAKE_SCRATCH, erasure.settled_at):
        raise CopyRemains("A query or a download that began before the rows were erased is still under way.")
    RangeCache(settings.LAKE_SCRATCH).remove_unused(since=timezone.now())
    erasure.save_fields(step=Step.COPIES)


def remove_copies(erasure: Erasure) -> None:
    scope = _scope(erasure, list(tables().filter(pk__in=erasure.key_columns)))
    for holder in holders():
        if not holder.while_paused:
            holder.erase(scope)
    # A table that was deployed meanwhile may have read rows that were not yet erased.
    if descendants(*scope.tables).exists() or erasure.product.tables.exclude(pk__in=erasure.key_columns).exists():
        erasure.save_fields(step=Step.LAKE)
    else:
        _finish(erasure)


STEPS: dict[str, Callable[[Erasure], None]] = {
    Step.LAKE: rewrite_lake,
    Step.REBUILD: rebuild_next_table,
    Step.STORES: reload_stores,
    Step.SCRATCH: clear_scratch,
    Step.COPIES: remove_copies,
}


@transaction.atomic
def _finish(erasure: Erasure) -> None:
    erasure.save_fields(step=Step.DONE, finished_at=timezone.now())
    record_event(ErasureFinished(), subject=erasure, actor=erasure.requested_by)
    about = {"erasure_id": erasure.pk, "key_hash": erasure.suppression.digest, "reason": erasure.reason}
    receipt = about | erasure.receipt
    record_audit_entry("erasure.receipt", subject=erasure.product, actor=erasure.requested_by, **receipt)


@contextmanager
def _sole_writer(scope: ErasureScope) -> Iterator[None]:
    """Keep runs and upkeep off the tables, and first remove what runs have kept of their rows."""
    with runs_paused(scope.tables), ExitStack() as locks:
        for table in scope.tables:
            if not locks.enter_context(maintain_table.lock(table.pk)):
                raise CopyRemains(f"The files of {table} are being maintained.")
        for holder in holders():
            if holder.while_paused:
                holder.erase(scope)
        yield


def _plan(erasure: Erasure) -> Plan:
    """As things are now. Nothing is dropped that the requester has not confirmed."""
    again = "Ask for the erasure again."
    try:
        plan = make_plan(erasure.product, erasure.suppression.column, erasure.stated_inputs)
    except Refused as refusal:
        raise CopyRemains(f"{refusal.message} {again}") from None
    if missing := [name for name in plan.to_confirm if name not in erasure.confirmed]:
        raise CopyRemains(f"The key can no longer be followed into {', '.join(missing)}. {again}")
    return plan


def _keys(erasure: Erasure) -> HashedKeys:
    return hashed_keys([erasure.suppression])


def _scope(erasure: Erasure, tables: Sequence[Table]) -> ErasureScope:
    columns = {name for names in erasure.key_columns.values() for name in names or ()}
    columns |= erasure.suppression.columns
    return ErasureScope(_keys(erasure), erasure.product, tables, columns, erasure.requested_at, erasure.settled_at)
