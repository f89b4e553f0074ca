"""The part of the audit log that is about one product."""

from collections.abc import Iterator

from django.db.models import Q, QuerySet

from products.access.models import AccessChange, Grant
from products.registry.models import Product
from tenants.actions.tenants import STATE_EVENTS
from tenants.models import AuditEntry


def entries_about_product(entries: QuerySet[AuditEntry], product: Product) -> QuerySet[AuditEntry]:
    """Filter to entries about the product, its grants and incidents, and membership changes in its granted teams."""
    wanted = (
        Q(subject_type="product", subject_id=str(product.pk))
        | Q(subject_type__in=["grant", "incident"], details__product_id=product.pk)
        | Q(action__startswith="deployment.", details__products__contains=[product.full_name])
        | Q(action__in=[each.event_type for each in STATE_EVENTS.values()], at__gte=product.created_at)
    )
    for holders in _holder_filters(product):
        wanted |= holders
    return entries.filter(wanted)


def _holder_filters(product: Product) -> Iterator[Q]:
    """Yield a filter per grant, for changes to its holders between its first activation and its end."""
    changes = AccessChange.objects.filter(kind=AccessChange.Kind.GRANT, product=product).order_by("at", "id")
    started: dict[int | None, AccessChange] = {}
    last: dict[int | None, AccessChange] = {}
    for change in changes:
        if change.state == Grant.State.ACTIVE:
            started.setdefault(change.grant_id, change)
        if change.grant_id not in last or last[change.grant_id].state != change.state:
            last[change.grant_id] = change

    for number, start in started.items():
        end = last[number]
        during = Q(at__gte=start.at)
        if end.state not in (Grant.State.ACTIVE, Grant.State.PENDING):
            during &= Q(at__lte=end.at)
        if end.expires_at:
            during &= Q(at__lte=end.expires_at)
        if start.member_id:
            yield during & Q(action="member.joined", subject_type="member", subject_id=str(start.member_id))
            continue
        moves = AccessChange.objects.filter(kind=AccessChange.Kind.MEMBERSHIP, team_id=start.team_id, rebuilt=True)
        about_team = Q(subject_type="team", subject_id=str(start.team_id))
        yield during & (
            Q(about_team, action__in=["team.joined", "team.left", "team.deleted"])
            | Q(action="member.joined", details__teams__contains=[start.team_slug])
            # 0.1.0 logged a join or a leave only as a change to the member.
            | Q(pk__in=list(moves.values_list("rebuilt_from", flat=True)))
        )
