from datetime import datetime

from ninja import Query, Router
from pydantic import BaseModel, Field

from tenants import actions
from tenants.models import Member, Role, Team
from tenants.queries import current_members, find_member, find_team, teams_named
from tenants.roles import require_auditor
from tenants.web.envelope import Data, Page, Paging, RequestBody, paginate
from tenants.web.read_only import allowed_while_suspended, reads_only
from tenants.web.request import MemberRequest

router = Router(tags=["people"])


class MemberOut(BaseModel):
    email: str
    role: str
    teams: list[str]
    service: bool
    operator: bool
    status: str
    added_at: datetime


class WhoAmI(MemberOut):
    tenant: str
    tenant_id: str


class InvitedMember(MemberOut):
    invitation_url: str | None = Field(description="For you to pass on. Null if it was mailed, and for a service.")


class NewMember(RequestBody):
    email: str
    role: Role = Role.VIEWER
    teams: list[str] = []
    service: bool = False


class MemberChange(RequestBody):
    role: Role | None = None
    teams: list[str] | None = Field(None, description="Replaces the member's teams.")
    operator: bool | None = None


class ResetLink(BaseModel):
    url: str


class TeamOut(BaseModel):
    slug: str
    description: str
    oidc_groups: list[str]
    requires_approval: bool
    members: list[str]


class NewTeam(RequestBody):
    slug: str
    description: str = ""
    oidc_groups: list[str] = []
    requires_approval: bool = Field(False, description="Whether a second person must approve each of its deploys.")


class TeamChange(RequestBody):
    description: str | None = None
    oidc_groups: list[str] | None = None
    requires_approval: bool | None = None


def describe_member(member: Member) -> MemberOut:
    return MemberOut(
        email=member.email,
        role=member.role,
        teams=[team.slug for team in member.teams.all()],
        service=member.service,
        operator=member.is_operator,
        status=member.status,
        added_at=member.added_at,
    )


def describe_added(added: actions.AddedMember) -> Data[InvitedMember]:
    return Data(data=InvitedMember(**dict(describe_member(added.member)), invitation_url=added.link))


def describe_team(team: Team) -> TeamOut:
    members = sorted(member.email for member in team.members.all())
    return TeamOut(
        slug=team.slug,
        description=team.description,
        oidc_groups=team.oidc_groups,
        requires_approval=team.requires_approval,
        members=members,
    )


@router.get("/whoami", response=Data[WhoAmI])
def whoami(request: MemberRequest) -> Data[WhoAmI]:
    tenant = request.tenant
    return Data(data=WhoAmI(**dict(describe_member(request.member)), tenant=tenant.slug, tenant_id=str(tenant.pk)))


@router.get("/members", response=Page[MemberOut])
def list_members(request: MemberRequest, paging: Query[Paging]) -> Page[MemberOut]:
    require_auditor(request.member)
    return paginate(current_members().prefetch_related("teams"), paging, describe_member)


@router.post("/members", response={201: Data[InvitedMember]})
def add_member(request: MemberRequest, new: NewMember) -> Data[InvitedMember]:
    """Invite a person, or add a service."""
    teams = teams_named(new.teams, field="teams")
    return describe_added(
        actions.add_member(new.email, role=new.role, teams=teams, service=new.service, actor=request.member)
    )


@router.get("/members/{email}", response=Data[MemberOut])
def get_member(request: MemberRequest, email: str) -> Data[MemberOut]:
    require_auditor(request.member)
    return Data(data=describe_member(find_member(email)))


@router.patch("/members/{email}", response=Data[MemberOut])
def change_member(request: MemberRequest, email: str, change: MemberChange) -> Data[MemberOut]:
    member = find_member(email)
    teams = None if change.teams is None else teams_named(change.teams, field="teams")
    actions.change_member(member, role=change.role, teams=teams, operator=change.operator, actor=request.member)
    return Data(data=describe_member(member))


@router.delete("/members/{email}", response={204: None})
@allowed_while_suspended
def remove_member(request: MemberRequest, email: str) -> None:
    actions.remove_member(find_member(email), actor=request.member)


@router.post("/members/{email}/invitation", response={201: Data[InvitedMember]})
def invite_again(request: MemberRequest, email: str) -> Data[InvitedMember]:
    return describe_added(actions.invite_again(find_member(email), actor=request.member))


@router.post("/members/{email}/password-reset", response=Data[ResetLink])
@reads_only
def make_reset_link(request: MemberRequest, email: str) -> Data[ResetLink]:
    """For an operator: a link with which a person of any tenant sets a new password."""
    return Data(data=ResetLink(url=actions.make_reset_link(email, actor=request.member)))


@router.get("/teams", response=Page[TeamOut])
def list_teams(request: MemberRequest, paging: Query[Paging]) -> Page[TeamOut]:
    return paginate(Team.objects.prefetch_related("members__user"), paging, describe_team)


@router.post("/teams", response={201: Data[TeamOut]})
def create_team(request: MemberRequest, new: NewTeam) -> Data[TeamOut]:
    return Data(data=describe_team(actions.create_team(**dict(new), actor=request.member)))


@router.get("/teams/{slug}", response=Data[TeamOut])
def get_team(request: MemberRequest, slug: str) -> Data[TeamOut]:
    return Data(data=describe_team(find_team(slug)))


@router.patch("/teams/{slug}", response=Data[TeamOut])
def change_team(request: MemberRequest, slug: str, change: TeamChange) -> Data[TeamOut]:
    return Data(data=describe_team(actions.change_team(find_team(slug), **dict(change), actor=request.member)))


@router.delete("/teams/{slug}", response={204: None})
def delete_team(request: MemberRequest, slug: str) -> None:
    actions.delete_team(find_team(slug), actor=request.member)
