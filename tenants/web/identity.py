"""Who is behind a request. It is looked up each time, so a removal or a revocation holds from the next one."""

from datetime import timedelta

from django.contrib.postgres.expressions import ArraySubquery
from django.db.models import OuterRef
from django.http import HttpRequest
from django.middleware.csrf import rotate_token
from django.utils import timezone

from tenants.errors import Forbidden, Unauthorized
from tenants.models import Member, Tenant, Token
from tenants.scoping import across_tenants

CHOSEN_TENANT = "tenant"
LAST_USE_PRECISION = timedelta(minutes=5)


def token_of(request: HttpRequest) -> Token | None:
    """The token that the request carries, if it is one of ours, whatever its state."""
    scheme, _, secret = request.headers.get("Authorization", "").partition(" ")
    if scheme.lower() != "bearer":
        return None
    with across_tenants():
        tokens = Token.objects.select_related("member__user", "member__tenant")
        found = tokens.filter(digest=Token.digest_of(secret.strip())).annotate(team_ids=_team_ids("member"))
        for token in found:
            token.member.loaded_team_ids = token.team_ids
            return token
    return None


def admit(token: Token) -> None:
    if token.status != "active" or token.member.removed_at:
        ended = "has expired" if token.status == "expired" else "was revoked"
        raise Unauthorized(f"This token {ended}. Make a new one on the portal's Tokens page.")
    if token.member.tenant.state == Tenant.State.ARCHIVED:
        raise Forbidden(f"{token.member.tenant} is archived.", code="tenant_archived")
    now = timezone.now()
    if token.last_used_at is None or now - token.last_used_at > LAST_USE_PRECISION:
        with across_tenants():
            Token.objects.filter(pk=token.pk).update(last_used_at=now)


def memberships(request: HttpRequest) -> list[Member]:
    """The signed-in person's places, the one in use first."""
    if not request.user.is_authenticated:
        return []
    with across_tenants():
        joined = Member.objects.filter(user=request.user.pk, service=False, removed_at=None, invitation="")
        open_to_them = joined.exclude(tenant__state=Tenant.State.ARCHIVED).select_related("tenant", "user")
        members = list(open_to_them.annotate(loaded_team_ids=_team_ids("pk")).order_by("pk"))
    chosen = request.session.get(CHOSEN_TENANT)
    return sorted(members, key=lambda member: member.tenant.slug != chosen)


def choose_tenant(request: HttpRequest, tenant: Tenant) -> None:
    request.session[CHOSEN_TENANT] = tenant.slug
    # A form still open in another tab must not act on this tenant's product of the same name.
    rotate_token(request)


def _team_ids(member: str) -> ArraySubquery:
    return ArraySubquery(Member.teams.through.objects.filter(member=OuterRef(member)).values("team"))
