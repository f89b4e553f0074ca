"""Asking a team to let derived columns go unmasked, and its answer."""

from django.db import transaction
from django.utils import timezone

from engine.manifests import Definition
from products.access.actions.masks import mask_again
from products.access.events import ClearanceApproved, ClearanceDenied, ClearanceRequested, ClearanceRevoked
from products.access.mask_origins import NeededClearance, clearances_decidable_by, full_name_of, logic_of
from products.access.models import Clearance
from products.registry.queries import products
from tenants.errors import Conflict, Forbidden
from tenants.locks import lock_tenant
from tenants.models import Member, Team
from tenants.outbox import record_event

State = Clearance.State


@transaction.atomic
def request_clearance(definition: Definition, needed: NeededClearance, *, team: Team, actor: Member) -> Clearance:
    """Asking twice gives the same request. One for other logic takes the place of the team's open one."""
    lock_tenant()
    asked = {"source": needed.source, "consumer": full_name_of(definition), "team": team}
    terms = {"source_columns": needed.source_columns, "columns": needed.columns, "logic": logic_of(definition)}
    waiting = Clearance.objects.filter(state=State.PENDING, **asked)
    if same := waiting.filter(**terms).first():
        return same
    waiting.update(state=State.REPLACED, decided_at=timezone.now())
    clearance = Clearance.objects.create(**asked, **terms, requested_by=actor)
    record_event(ClearanceRequested(), subject=clearance, actor=actor)
    return clearance


@transaction.atomic
def approve_clearance(clearance: Clearance, *, actor: Member) -> Clearance:
    """It takes effect when that logic is deployed."""
    _lock(clearance)
    if not clearances_decidable_by(actor).filter(pk=clearance.pk).exists():
        raise Forbidden(f"This is for a developer in {clearance.source.owner} to decide.")
    if clearance.state != State.PENDING:
        raise Conflict(f"This request is no longer open: it is {clearance.state}.")
    clearance.save_fields(state=State.ACTIVE, decided_by=actor, decided_at=timezone.now())
    record_event(ClearanceApproved(), subject=clearance, actor=actor)
    return clearance


@transaction.atomic
def end_clearance(clearance: Clearance, *, note: str = "", actor: Member) -> Clearance:
    """Deny or withdraw a request, or revoke a clearance, which masks its columns at once. Either team may."""
    _lock(clearance)
    if not clearance.is_open:
        raise Conflict(f"This clearance is already {clearance.state}.")
    was_given = clearance.state == State.ACTIVE
    denied = not was_given and clearances_decidable_by(actor).filter(pk=clearance.pk).exists()
    state, event = (State.DENIED, ClearanceDenied()) if denied else (State.REVOKED, ClearanceRevoked())
    clearance.save_fields(state=state, decided_by=actor, decided_at=timezone.now(), note=note.strip())
    record_event(event, subject=clearance, actor=actor)
    domain, _, name = clearance.consumer.partition(".")
    if was_given and (consumer := products().filter(domain=domain, name=name).exclude(table=None).first()):
        mask_again(consumer, clearance.columns, actor=actor)
    return clearance


def _lock(clearance: Clearance) -> None:
    lock_tenant()
    clearance.refresh_from_db()
