"""The registry's own writes. They check nothing: deploys and runs decide what may happen, and record the events."""

from collections.abc import Iterable
from dataclasses import asdict
from datetime import datetime, timedelta

from django.db import transaction
from django.utils import timezone

from engine.manifests import Definition, Metadata
from products.registry.models import Binding, Product, Table, Version
from tenants.classification import rank
from tenants.models import Member, Team


def register_product(metadata: Metadata) -> Product:
    """Get or create the product. Until its first deploy, its fields follow the latest registered files."""
    described = _fields_from_metadata(metadata)
    product = _get_or_create_product(metadata, described)
    if product.table_id is None:
        product.save_fields(lifecycle=Product.Lifecycle.REGISTERED, **described)
    return product


@transaction.atomic(savepoint=False)
def add_version(definition: Definition, bindings: Iterable[Binding], *, actor: Member, commit: str = "") -> Table:
    """Make a definition the live version of its major. `bindings` are unsaved, and have no table yet."""
    metadata = definition.product.metadata
    described = _fields_from_metadata(metadata)
    product = _get_or_create_product(metadata, described)
    previous = product.table
    version = Version.objects.create(
        product=product,
        number=metadata.version,
        files=dict(definition.files),
        renderings={key: asdict(each) for key, each in definition.renderings.items()},
        digest=definition.digest,
        is_rollback=previous is not None and product.versions.filter(digest=definition.digest).exists(),
        commit=commit,
        deployed_by=actor,
    )
    if previous and (table := Table.objects.filter(product=product, major=metadata.major).first()):
        table.save_fields(version=version, handed_to=None)
        table.bindings.all().delete()
    else:
        table = Table.objects.create(product=product, major=metadata.major, version=version)
    table.product = product
    _save_bindings(table, bindings)
    changes: dict[str, object] = {}
    if previous is None or not previous.live:
        changes = {"lifecycle": Product.Lifecycle.LIVE, "lifecycle_since": version.deployed_at}
    elif previous.major < table.major:
        window = definition.product.versioning.deprecation_window
        previous.save_fields(retires_at=version.deployed_at + window, notice_due_at=version.deployed_at)
    # A deploy to an older major does not change the product's fields, except to raise its classification.
    if previous is None or previous.major <= table.major:
        changes |= {"table": table, **described}
    else:
        changes["classification"] = max(product.classification, metadata.classification, key=rank)
    product.save_fields(**changes)
    return table


def record_publish(
    table: Table,
    *,
    snapshot_id: int,
    row_count: int,
    published_at: datetime,
    fresh_at: datetime | None = None,
    more_days_due: bool = False,
) -> None:
    """Point readers at a snapshot."""
    filling = more_days_due and (table.snapshot_id is None or table.filling)
    times = {"published_at": published_at, "fresh_at": fresh_at or published_at}
    table.save_fields(snapshot_id=snapshot_id, row_count=row_count, filling=filling, **times)


def set_freshness_limit(table: Table, limit: timedelta | None) -> None:
    stale_at = table.fresh_at + limit if table.fresh_at and limit else None
    if stale_at != table.stale_at:
        table.save_fields(stale_at=stale_at)


def set_health(tables: Iterable[Table], health: Table.Health) -> None:
    """One query, however many tables. `health_since` moves only where the health changes."""
    changing = Table.objects.filter(pk__in_array=[table.pk for table in tables]).exclude(health=health)
    changing.update(health=health, health_since=timezone.now())


def _get_or_create_product(metadata: Metadata, described: dict[str, object]) -> Product:
    """Callers hold the tenant's lock, so nobody else is making it."""
    names = {"domain": metadata.domain, "name": metadata.name}
    found = Product.objects.filter(**names).select_related("table").first()
    return found or Product.objects.create(**names, **described)


def _fields_from_metadata(metadata: Metadata) -> dict[str, object]:
    return {
        "owner": Team.objects.get(slug=metadata.owner),
        "description": metadata.description,
        "classification": metadata.classification,
    }


def _save_bindings(table: Table, bindings: Iterable[Binding]) -> None:
    unsaved = list(bindings)
    for binding in unsaved:
        binding.table = table
        if binding.kind == Binding.Kind.INPUT:
            declared = table.definition.input(binding.name)
            binding.fallback, binding.optional = declared.fallback, declared.optional
    Binding.objects.bulk_create(unsaved)
