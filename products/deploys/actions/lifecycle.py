"""Pausing, deprecating and retiring a product. None of them deletes a row."""

from django.db import transaction
from django.utils import timezone

from products.deploys.events import (
    InputDeprecated,
    ProductDeprecated,
    ProductPaused,
    ProductReinstated,
    ProductResumed,
)
from products.deploys.majors import retire_tables
from products.deploys.models import Registration
from products.registry.events import ProductRetired
from products.registry.models import Product
from products.registry.queries import consumers_of, tables
from products.runs.actions import sync_runs_after_deploy
from tenants.errors import Conflict, Invalid
from tenants.locks import lock_tenant
from tenants.models import Member
from tenants.outbox import record_event
from tenants.roles import require_developer

Lifecycle = Product.Lifecycle
MAX_NOTE_LENGTH = 1000


@transaction.atomic
def pause(product: Product, *, actor: Member, reason: str = "") -> None:
    """Start no more runs. Readers keep the last published rows."""
    _lock_deployed_product(product, actor, "paused")
    if product.lifecycle != Lifecycle.PAUSED:
        product.pause_reason = clean_note(reason, "reason")
        _update_lifecycle(product, paused=True)
        record_event(ProductPaused(reason=product.pause_reason), subject=product, actor=actor)
        sync_runs_after_deploy(list(tables().filter(product=product, live=True)))


@transaction.atomic
def resume(product: Product, *, actor: Member) -> None:
    _lock_deployed_product(product, actor, "resumed")
    if product.lifecycle == Lifecycle.PAUSED:
        product.pause_reason = ""
        _update_lifecycle(product, paused=False)
        record_event(ProductResumed(), subject=product, actor=actor)
        sync_runs_after_deploy(list(tables().filter(product=product, live=True)))


@transaction.atomic
def deprecate(product: Product, *, actor: Member, notice: str) -> None:
    """Mark the product as deprecated and notify its consumers. It keeps running."""
    _lock_deployed_product(product, actor, "deprecated")
    if not (notice := clean_note(notice, "notice")):
        raise Invalid("Say what consumers should use instead, or why it is going.", field="notice")
    if notice != product.deprecation_notice:
        product.deprecation_notice = notice
        _update_lifecycle(product, paused=product.lifecycle == Lifecycle.PAUSED)
        record_event(ProductDeprecated(notice=notice), subject=product, actor=actor)
        for binding in consumers_of(product):
            if binding.upstream and binding.available:
                reason = f"{product.name} is deprecated: {notice}"
                event = InputDeprecated(input=binding.name, upstream=binding.upstream.product.full_name, reason=reason)
                record_event(event, subject=binding.table, actor=actor)


@transaction.atomic
def reinstate(product: Product, *, actor: Member) -> None:
    """Withdraw a deprecation."""
    _lock_deployed_product(product, actor, "reinstated")
    if product.deprecation_notice:
        product.deprecation_notice = ""
        _update_lifecycle(product, paused=product.lifecycle == Lifecycle.PAUSED)
        record_event(ProductReinstated(), subject=product, actor=actor)


@transaction.atomic
def retire(product: Product, *, actor: Member) -> None:
    """End every major. Published rows and versions stay, and a new major brings the product back."""
    _lock_and_authorize(product, actor)
    if product.lifecycle == Lifecycle.RETIRED:
        return
    if names := sorted({each.table.product.full_name for each in consumers_of(product).filter(available=True)}):
        message = f"{product.name} cannot be retired while it is read by {', '.join(names)}."
        raise Conflict(f"{message} Deprecate it to ask them to leave.", code="has_consumers", consumers=names)
    product.pause_reason = product.deprecation_notice = ""
    _set_lifecycle(product, Lifecycle.RETIRED)
    Registration.objects.filter(product=product).delete()
    retire_tables(list(tables().filter(product=product, live=True)), actor=actor)
    record_event(ProductRetired(), subject=product, actor=actor)


def _lock_and_authorize(product: Product, actor: Member) -> None:
    lock_tenant()
    product.refresh_from_db()
    require_developer(actor, product.owner)


def _lock_deployed_product(product: Product, actor: Member, done: str) -> None:
    _lock_and_authorize(product, actor)
    if product.lifecycle in (Lifecycle.REGISTERED, Lifecycle.RETIRED):
        state = "is retired" if product.lifecycle == Lifecycle.RETIRED else "has not been deployed"
        raise Conflict(f"{product.name} {state}, so it cannot be {done}.", code="not_live")


def _update_lifecycle(product: Product, *, paused: bool) -> None:
    """A pause outranks a deprecation, which shows again once the product is resumed."""
    unpaused = Lifecycle.DEPRECATED if product.deprecation_notice else Lifecycle.LIVE
    _set_lifecycle(product, Lifecycle.PAUSED if paused else unpaused)


def _set_lifecycle(product: Product, lifecycle: str) -> None:
    if product.lifecycle != lifecycle:
        product.lifecycle, product.lifecycle_since = lifecycle, timezone.now()
    product.save(update_fields=["lifecycle", "lifecycle_since", "pause_reason", "deprecation_notice"])


def clean_note(text: str, field: str) -> str:
    if len(text) > MAX_NOTE_LENGTH or "\0" in text:
        raise Invalid(f"The {field} must be text of at most {MAX_NOTE_LENGTH:,} characters.", field=field)
    return " ".join(text.split())
