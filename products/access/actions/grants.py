"""Request, approve, deny, revoke and expire grants."""

from collections.abc import Iterable
from datetime import datetime

from django.db import transaction
from django.utils import timezone

from engine.policy import Scope
from products.access.approvers import approvals_decidable_by, can_revoke, require_approver
from products.access.events import (
    GrantApproved,
    GrantDenied,
    GrantEndorsed,
    GrantEvent,
    GrantExpired,
    GrantReplaced,
    GrantRequested,
    GrantRevoked,
)
from products.access.mask_origins import masks_opened_by
from products.access.models import Approval, Grant, Reader
from products.access.queries import (
    can_see_schema,
    granted_to,
    grants_in_force,
    open_grants,
    sources_needing_approval,
    with_scope,
)
from products.access.scopes import make_scope, require_narrower, validate_scope
from products.registry.models import Product
from tenants.classification import Classification
from tenants.errors import Conflict, Forbidden, Invalid
from tenants.models import Member, Team
from tenants.outbox import record_event

_END_EVENTS: dict[Grant.State, type[GrantEvent]] = {
    Grant.State.DENIED: GrantDenied,
    Grant.State.REVOKED: GrantRevoked,
    Grant.State.REPLACED: GrantReplaced,
    Grant.State.EXPIRED: GrantExpired,
}


@transaction.atomic
def request_access(
    product: Product,
    *,
    reason: str,
    team: Team | None = None,
    unmask: Iterable[str] = (),
    row_filter: str = "",
    actor: Member,
) -> Grant:
    """Request access for one of the actor's teams, or for the actor. An expiring grant may be requested again."""
    if not reason.strip():
        raise Invalid("Say what you need the data for.", field="reason")
    if team and team.pk not in actor.team_ids and not actor.is_admin:
        raise Forbidden(f"Only a member of {team} may ask on its behalf.")
    reader, scope = team or actor, make_scope(unmask, row_filter)
    lock_product(product)
    if can_see_schema(actor, product):  # otherwise errors would tell which columns there are, so the approval checks it
        validate_scope(scope, product, reader)
    held = open_grants().filter(granted_to(reader), product=product)
    existing = held.filter(state=Grant.State.PENDING).last() or held.filter(with_scope(scope)).last()
    if existing and not (existing.state == Grant.State.ACTIVE and existing.expires_at):
        state = "already has" if existing.state == Grant.State.ACTIVE else "has already asked for"
        raise Conflict(f"{reader} {state} access to {product.name}.", code="already_requested", grant=existing.pk)
    grant = create_request(product, reader, scope, reason=reason, actor=actor)
    record_event(GrantRequested(), subject=grant, actor=actor)
    return grant


@transaction.atomic
def grant_access(
    product: Product,
    reader: Reader,
    *,
    reason: str = "",
    expires_at: datetime | None = None,
    unmask: Iterable[str] = (),
    row_filter: str = "",
    actor: Member,
) -> Grant:
    """Grant without being asked, or change a grant's expiry. It is pending while another team has yet to approve.

    It adds to the reader's grants with other columns or filters.
    """
    require_approver(actor, product)
    scope = make_scope(unmask, row_filter)
    lock_product(product)
    grant = open_grants().filter(granted_to(reader), with_scope(scope), product=product).last()
    if grant and grant.state == Grant.State.ACTIVE and grant.expires_at == expires_at:
        return grant
    if grant is None or grant.state == Grant.State.ACTIVE:
        grant = create_request(product, reader, scope, reason=reason, actor=actor)
    return approve_request(grant, expires_at=expires_at, actor=actor)


@transaction.atomic
def approve_request(
    grant: Grant,
    *,
    expires_at: datetime | None = None,
    unmask: Iterable[str] | None = None,
    row_filter: str | None = None,
    actor: Member,
) -> Grant:
    """Give every approval that the actor is entitled to give. If approvers set expiries, the earliest applies.

    `unmask` and `row_filter`, where given, replace those that were asked for.
    """
    grant = _lock_for_decision(grant, actor)
    scope = make_scope(
        grant.unmask if unmask is None else unmask, grant.row_filter if row_filter is None else row_filter
    )
    validate_scope(scope, grant.product, grant.reader)
    if scope != grant.scope:
        if grant.approvals.exclude(given_at=None).exists():
            require_narrower(scope, grant)
        grant.save_fields(unmask=list(scope.unmask), row_filter=scope.row_filter)
        _open_approvals(grant)
    if expires_at:
        if expires_at <= timezone.now():
            raise Invalid("The expiry must be in the future.", field="expires_at")
        grant.save_fields(expires_at=min(expires_at, grant.expires_at or expires_at))
    approvals_decidable_by(actor).filter(grant=grant).update(given_at=timezone.now(), given_by=actor)
    if not activate_if_approved(grant, actor=actor):
        record_event(GrantEndorsed(), subject=grant, actor=actor)
    return grant


@transaction.atomic
def deny_request(grant: Grant, *, note: str = "", actor: Member) -> Grant:
    return end_grant(_lock_for_decision(grant, actor), Grant.State.DENIED, note=note, actor=actor)


@transaction.atomic
def revoke_grant(grant: Grant, *, note: str = "", actor: Member) -> Grant:
    """End a grant, or withdraw the request for one."""
    grant = _lock_grant(grant)
    if not can_revoke(actor, grant):
        raise Forbidden(f"Only a developer in {grant.product.owner}, or an admin, may revoke this grant.")
    if not grant.is_open:
        raise Conflict(f"This grant is already {grant.status}.")
    return end_grant(grant, Grant.State.REVOKED, note=note, actor=actor)


def new_grant(
    product: Product, reader: Reader, scope: Scope, *, reason: str, requested_by: Member | None = None
) -> Grant:
    """Create a pending grant. With no `requested_by`, it is the product's automatic first grant."""
    grant = Grant(product=product, reason=reason, requested_by=requested_by, first=requested_by is None)
    grant.unmask, grant.row_filter = list(scope.unmask), scope.row_filter
    if isinstance(reader, Member):
        grant.member = reader
    elif product.classification == Classification.RESTRICTED:
        raise Invalid(f"{product.name} is restricted, so it is granted to named people, not to teams.", field="team")
    else:
        grant.team = reader
    grant.save()
    return grant


def create_request(product: Product, reader: Reader, scope: Scope, *, reason: str, actor: Member) -> Grant:
    """Create a pending grant, with an open approval for each team that must approve it."""
    grant = new_grant(product, reader, scope, reason=reason.strip(), requested_by=actor)
    _open_approvals(grant)
    return grant


def _open_approvals(grant: Grant) -> None:
    """Who must approve depends on the grant's scope, which an approver may change."""
    deciding = {grant.product, *sources_needing_approval(grant.product), *masks_opened_by(grant)}
    grant.approvals.filter(given_at=None).exclude(product__in=deciding).delete()
    Approval.objects.bulk_create((Approval(grant=grant, product=each) for each in deciding), ignore_conflicts=True)


def activate_if_approved(grant: Grant, *, actor: Member | None) -> bool:
    """Activate a pending grant if it has all its approvals. Return whether it is now active."""
    if grant.approvals.filter(given_at=None).exists():
        return False
    grant.save_fields(state=Grant.State.ACTIVE)
    record_event(GrantApproved(), subject=grant, actor=actor)
    alike = grants_in_force().filter(granted_to(grant.reader), with_scope(grant.scope), product=grant.product)
    for earlier in alike.exclude(pk=grant.pk):
        end_grant(earlier, Grant.State.REPLACED, actor=actor)
    # Access to a source also approves the reader's first grants on products that they built from it.
    own = open_grants().filter(granted_to(grant.reader), first=True, approvals__product=grant.product, state="pending")
    for below in own:
        below.approvals.filter(product=grant.product, given_at=None).update(given_at=timezone.now())
        activate_if_approved(below, actor=actor)
    return True


def end_expired_grants() -> None:
    """Record expiries in the audit log. Access already ended at the expiry time, however late this runs."""
    for grant in Grant.objects.filter(ended_at=None, expires_at__lte=timezone.now()).select_related("product"):
        with transaction.atomic():
            if not (grant := _lock_grant(grant)).ended_at:
                end_grant(grant, Grant.State.EXPIRED, actor=None)


def end_grants_of(reader: Reader, *, note: str, actor: Member | None) -> None:
    """End every grant and request of a member or team that is being removed."""
    for grant in Grant.objects.filter(granted_to(reader), ended_at=None).select_related("product").order_by("product"):
        if (grant := _lock_grant(grant)).is_open:
            end_grant(grant, Grant.State.REVOKED, note=note, actor=actor)
        elif not grant.ended_at:
            end_grant(grant, Grant.State.EXPIRED, actor=None)


def end_grant(grant: Grant, state: Grant.State, *, note: str = "", actor: Member | None) -> Grant:
    ended_at = grant.expires_at if state == Grant.State.EXPIRED else timezone.now()
    grant.save_fields(state=state, ended_at=ended_at, ended_by=actor, end_note=note.strip())
    record_event(_END_EVENTS[state](), subject=grant, actor=actor)
    return grant


def lock_product(product: Product) -> None:
    """Serialize changes to a product's classification and grants, and reload its classification."""
    locked = Product.objects.select_for_update(no_key=True).filter(pk=product.pk)
    product.classification = locked.values_list("classification", flat=True).get()


def _lock_grant(grant: Grant) -> Grant:
    lock_product(grant.product)
    return Grant.objects.select_related("product__owner").get(pk=grant.pk)


def _lock_for_decision(grant: Grant, actor: Member) -> Grant:
    grant = _lock_grant(grant)
    if grant.status != Grant.State.PENDING:
        require_approver(actor, grant.product)
        raise Conflict(f"This request is no longer open: it is {grant.status}.")
    if not approvals_decidable_by(actor).filter(grant=grant).exists():
        raise Forbidden(f"This is for a developer in {' or '.join(grant.waiting_for)} to decide.")
    return grant
