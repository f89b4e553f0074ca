"""The steps of an erasure. Each moves it to the next, or raises `CopyRemains`."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import partial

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
    _erase_from_stores(erasure)
    erasure.save_fields(step=Step.SCRATCH, settled_at=timezone.now())


def clear_scratch(erasure: Erasure) -> None:
    _erase_from_scratch(erasure)
    erasure.save_fields(step=Step.COPIES)


def remove_copies(erasure: Erasure) -> None:
    _erase_from_holders(erasure)
    # A table that was deployed meanwhile may have read rows that were not yet erased.
    deployed_below = descendants(*tables().filter(pk__in=erasure.key_columns))
    if deployed_below.exists() or erasure.product.tables.exclude(pk__in=erasure.key_columns).exists():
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


def work_ahead(erasure: Erasure) -> None:
    """A step may wait for days, so the later ones already remove what they can. They are repeated in their turn."""
    ahead = {Step.STORES: _erase_from_stores, Step.SCRATCH: _erase_from_scratch, Step.COPIES: _erase_from_holders}
    later = Step.values[Step.values.index(erasure.step) + 1 :]
    for step, erase in ahead.items():
        if step in later and erasure.step != Step.LAKE:
            with suppress(CopyRemains):
                erase(erasure)


def _erase_from_stores(erasure: Erasure) -> None:
    def erase(pk: int, table_id: int) -> None:
        erase_from_store(pk, ErasedRows(_keys(erasure), erasure.key_columns[str(table_id)] or ()))
        erasure.save_fields(stores_erased=[*erasure.stores_erased, pk])

    touched = {int(table_id) for table_id, columns in erasure.key_columns.items() if columns != []}
    clean = Projection.objects.filter(table__in=touched.difference(erasure.tables_to_rebuild))
    left = clean.exclude(pk__in=erasure.stores_erased).order_by("pk").values_list("pk", "table")
    _try_all(partial(erase, *each) for each in left)


def _erase_from_scratch(erasure: Erasure) -> None:
    have_ended = remove_begun_before(settings.LAKE_SCRATCH, erasure.settled_at)
    RangeCache(settings.LAKE_SCRATCH).remove_unused(since=timezone.now())
    if not have_ended:
        raise CopyRemains("A query or a download that began before the rows were erased is still under way.")


def _erase_from_holders(erasure: Erasure) -> None:
    scope = _scope(erasure, list(tables().filter(pk__in=erasure.key_columns)))
    _try_all(partial(holder.erase, scope) for holder in holders() if not holder.while_paused)


def _try_all(removals: Iterable[Callable[[], None]]) -> None:
    """One that must wait does not hold up the others."""
    remaining = []
    for remove in removals:
        try:
            remove()
        except CopyRemains as error:
            remaining.append(str(error))
    if remaining:
        raise CopyRemains(" ".join(remaining))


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
