from dataclasses import field
from datetime import datetime

from tenants.event_types import TypedEvent
from tenants.models import Member, Team, Tenant, Token


class TenantEvent(TypedEvent[Tenant]):
    slug: str


class TenantCreated(TenantEvent, type="tenant.created"): ...


class TenantStateChanged(TenantEvent):
    operator: str


class TenantResumed(TenantStateChanged, type="tenant.resumed"): ...


class TenantSuspended(TenantStateChanged, type="tenant.suspended"): ...


class TenantArchived(TenantStateChanged, type="tenant.archived"): ...


class MemberEvent(TypedEvent[Member]):
    email: str = field(init=False)
    role: str = field(init=False)
    teams: list[str] = field(init=False)
    service: bool = field(init=False)
    operator: bool = field(init=False)

    def describe(self, member: Member) -> Member:
        self.email, self.role = member.email, member.role
        self.service, self.operator = member.service, member.is_operator
        self.teams = [team.slug for team in Team.objects.filter(members=member)]
        return member


class MemberAdded(MemberEvent, type="member.added"): ...


class MemberInvited(MemberEvent, type="member.invited"): ...


class MemberJoined(MemberEvent, type="member.joined"): ...


class MemberChanged(MemberEvent, type="member.changed"): ...


class MemberRemoved(MemberEvent, type="member.removed"): ...


class TeamEvent(TypedEvent[Team]):
    team: str


class TeamCreated(TeamEvent, type="team.created"):
    oidc_groups: list[str]
    requires_approval: bool = False


class TeamChanged(TeamEvent, type="team.changed"):
    oidc_groups: list[str]
    requires_approval: bool = False


class TeamDeleted(TeamEvent, type="team.deleted"): ...


class TokenCreated(TypedEvent[Token], type="token.created"):
    name: str
    member: str
    expires_at: datetime | None
    read_only: bool = False


class TokenRevoked(TypedEvent[Token], type="token.revoked"):
    name: str
    member: str
