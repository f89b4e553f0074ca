"""Keep each product's masks in force: those that it declares, and those of the columns that it is derived from."""

from collections import deque
from collections.abc import Collection, Iterable, Iterator, Mapping

from django.db import transaction
from django.utils import timezone

from engine.manifests import Definition
from engine.manifests.models.output import Mask
from engine.manifests.sql.exposure import MESSAGES, exposures, hides_as_much, inherited_mask
from products.access.actions.grants import lock_product
from products.access.actions.levels import reconcile_grants
from products.access.events import ClearanceApproved, ProductMasksChanged
from products.access.input_access import runs_as
from products.access.mask_origins import full_name_of, is_cleared, logic_of, missing_clearances, with_origins
from products.access.models import Clearance, Derivation, DerivedColumn
from products.access.policies import unmasked_for
from products.registry.models import Binding, Product, Table
from products.registry.queries import bindings_of, products
from tenants.classification import Classification
from tenants.locks import lock_tenant
from tenants.models import Member
from tenants.outbox import record_event

Unmasked = Mapping[Product, Collection[str]]  # the masked columns of each input that are read unmasked


def apply_masks_on_deploy(table: Table, *, actor: Member) -> None:
    """Call in a deploy's transaction, after `apply_access_on_deploy`."""
    product, bindings = table.product, list(bindings_of(table))
    sources = {each.upstream.product for each in bindings if each.upstream}
    unmasked = {source: unmasked_for(runs_as(table), source) for source in sources if source.masks}
    if not (unmasked or product.masks or product.reads_masked or table.definition.output.masks):
        return
    _save(_derived_now(table, bindings, unmasked))
    _clear(table, actor=actor)
    newly_masked = table.definition.output.masks.keys() - product.masks.keys()
    earlier = product.versions.exclude(pk=table.version_id) if newly_masked else ()
    new_columns = newly_masked.difference(*(version.definition.output.names for version in earlier))
    update_masks(product, never_published=new_columns, actor=actor)


def mask_what_a_run_derives(table: Table, bindings: Iterable[Binding], unmasked: Unmasked) -> None:
    """Call before a run reads. Since the deploy, its team may have been granted more, or an input may have changed."""
    derived = _uncleared(table.definition, _derived_now(table, bindings, unmasked))
    if derived and not {*map(_identity, derived)} <= {*map(_identity, table.product.derived_columns.all())}:
        with transaction.atomic():
            lock_tenant()
            _save(derived)
            update_masks(table.product, never_published=table.definition.output.names, actor=None)


def mask_again(product: Product, columns: Collection[str], *, actor: Member) -> None:
    """Call once a clearance of these columns has ended."""
    for source in products().filter(pk__in=Derivation.objects.filter(product=product).values("source")):
        _save(each for each in derived_ever(product, source, source.masks) if each.column in columns)
    update_masks(product, actor=actor)


def update_masks(product: Product, *, never_published: Collection[str] = (), actor: Member | None) -> None:
    """Work out a product's masks anew, and those below it. The caller holds the tenant's lock.

    Products below may have read a newly masked column, unless its real values were `never_published`.
    """
    waiting = deque([(product.pk, never_published)])
    while waiting:
        pk, unread = waiting.popleft()
        source = products().get(pk=pk)
        before = source.masks
        _store_masks(source, actor=actor)
        if source.masks == before:
            continue
        DerivedColumn.objects.filter(source=source, source_column__in=before.keys() - source.masks.keys()).delete()
        for consumer in consumers_ever(source):
            _save(derived_ever(consumer, source, source.masks.keys() - before.keys() - set(unread)))
            waiting.append((consumer.pk, ()))
    product.refresh_from_db(fields=["masks", "reads_masked"])


def consumers_ever(source: Product) -> list[Product]:
    return list(products().filter(pk__in=Derivation.objects.filter(source=source).values("product")).order_by("pk"))


def consumers_in_other_teams(source: Product) -> list[Product]:
    """Those that read it now, and so get its masked values."""
    reading = Binding.objects.filter(upstream__product=source, table__live=True).values("table__product")
    return list(products().filter(pk__in=reading).exclude(owner=source.owner_id).order_by("pk"))


def derived_ever(product: Product, source: Product, columns: Collection[str]) -> list[DerivedColumn]:
    """What any version of the product has derived from these columns, but for what is cleared now."""
    if not (columns and product.table):
        return []
    found: list[DerivedColumn] = []
    for definition, input_columns in _versions_with_input_columns(product):
        reading = (each.id for each in definition.product_inputs if each.domain in (None, source.domain))
        if source.name in reading:
            found += _derived(product, definition, input_columns, {source: columns})
    return _uncleared(product.table.definition, found)


def _versions_with_input_columns(product: Product) -> Iterator[tuple[Definition, dict[str, tuple[str, ...]]]]:
    """The live versions beside their inputs as they are, and the others beside their inputs as they were."""
    live = list(product.tables.filter(live=True).select_related("version"))
    for table in live:
        yield table.definition, _input_columns(bindings_of(table))
    sources = list(products().filter(pk__in=Derivation.objects.filter(product=product).values("source")))
    for version in product.versions.exclude(pk__in=[table.version_id for table in live]):
        then = (each.versions.filter(deployed_at__lte=version.deployed_at).order_by("pk").last() for each in sources)
        yield version.definition, {each.definition.name: each.definition.output.names for each in then if each}


def _derived_now(table: Table, bindings: Iterable[Binding], unmasked: Unmasked) -> list[DerivedColumn]:
    inputs = {each: each.upstream for each in bindings if each.upstream and each.kind == Binding.Kind.INPUT}
    read = {
        upstream.product: columns
        for upstream in inputs.values()
        if (
            columns := [name for name in unmasked.get(upstream.product, ()) if name in upstream.definition.output.names]
        )
    }
    return _derived(table.product, table.definition, _input_columns(inputs), read) if read else []


def _input_columns(bindings: Iterable[Binding]) -> dict[str, tuple[str, ...]]:
    inputs = (each for each in bindings if each.kind == Binding.Kind.INPUT)
    return {each.name: each.upstream.definition.output.names for each in inputs if each.upstream}


def _derived(
    product: Product, definition: Definition, input_columns: Mapping[str, tuple[str, ...]], unmasked: Unmasked
) -> list[DerivedColumn]:
    sources = {source.name: source for source in unmasked}  # an input's id is its product's name
    found = exposures(definition, input_columns, {name: unmasked[source] for name, source in sources.items()})
    return [
        DerivedColumn(product=product, column=column, source=sources[name], source_column=theirs, is_copy=is_copy)
        for column, name, theirs, is_copy in found
    ]


def _uncleared(definition: Definition, derived: Iterable[DerivedColumn]) -> list[DerivedColumn]:
    return [
        each
        for each in derived
        if each.column not in definition.output.cleared
        or not is_cleared(definition, each.column, with_origins(each.source, each.source_column))
    ]


def _clear(table: Table, *, actor: Member) -> None:
    """Forget the origins of the columns that are cleared. For its own masks, a team's deploy is its consent."""
    product, definition = table.product, table.definition
    derived = list(product.derived_columns.filter(column__in=definition.output.cleared).select_related("source"))
    origins: dict[str, set[tuple[Product, str]]] = {each.column: set() for each in derived}
    for each in derived:
        origins[each.column] |= with_origins(each.source, each.source_column)
    for needed in missing_clearances(definition, origins):
        if needed.source.owner_id == product.owner_id:
            clearance = Clearance.objects.create(
                **vars(needed),
                consumer=full_name_of(definition),
                team=product.owner,
                logic=logic_of(definition),
                state=Clearance.State.ACTIVE,
                requested_by=actor,
                decided_by=actor,
                decided_at=timezone.now(),
            )
            record_event(ClearanceApproved(), subject=clearance, actor=actor)
    others = [each.definition for each in product.tables.filter(live=True).exclude(pk=table.pk)]
    for column in origins:
        # Masks hold for the whole product, so another major with a column of this name must be cleared too.
        having = [definition, *(each for each in others if column in each.output.names)]
        if all(is_cleared(each, column, origins[column]) for each in having):
            product.derived_columns.filter(column=column).delete()


def _store_masks(product: Product, *, actor: Member | None) -> None:
    lock_product(product)
    derived = list(product.derived_columns.select_related("source"))
    before, masks = product.masks, _masks_in_force(product, derived)
    product.save_fields(masks=masks, reads_masked=bool(derived))
    if masks != before:
        shown = None if product.classification == Classification.RESTRICTED else {**product.masks}
        record_event(ProductMasksChanged(masks=shown), subject=product, actor=actor)
    reconcile_grants(product, actor=actor)


def _masks_in_force(product: Product, derived: Iterable[DerivedColumn]) -> dict[str, Mask]:
    outputs = [table.definition.output for table in product.tables.filter(live=True).select_related("version")]
    # A column that was dropped is still in old snapshots.
    masks = {name: mask for name, mask in product.masks.items() if not any(name in each.names for each in outputs)}
    required = [(name, mask, True) for output in outputs for name, mask in output.masks.items()]
    required += [
        (each.column, each.source.masks[each.source_column], each.is_copy)
        for each in derived
        if each.column != MESSAGES and each.source_column in each.source.masks
    ]
    for name, mask, is_copy in required:
        if name not in masks:
            masks[name] = inherited_mask(mask, is_copy=is_copy)
        elif not hides_as_much(masks[name], mask, is_copy=is_copy):
            masks[name] = "redact"
    return masks


def _save(derived: Iterable[DerivedColumn]) -> None:
    DerivedColumn.objects.bulk_create(derived, ignore_conflicts=True)


def _identity(derived: DerivedColumn) -> tuple[str, int, str, bool]:
    return derived.column, derived.source_id, derived.source_column, derived.is_copy
