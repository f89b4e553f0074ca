from collections.abc import Iterable, Sequence

from django.db import transaction
from django.db.models import ProtectedError

from tenants.audit import record_audit_entry
from tenants.errors import Conflict
from tenants.events import TeamChanged, TeamCreated, TeamDeleted
from tenants.locks import lock_until_commit
from tenants.models import Member, Team
from tenants.outbox import record_event
from tenants.roles import require_admin
from tenants.validation import validate_fields, validate_slug


@transaction.atomic
def create_team(
    slug: str, *, description: str = "", oidc_groups: Sequence[str] = (), requires_approval: bool = False, actor: Member
) -> Team:
    require_admin(actor)
    validate_slug(slug)
    fields = {"description": description, "oidc_groups": list(oidc_groups), "requires_approval": requires_approval}
    validate_fields(Team(**fields), *fields)
    team, new = Team.objects.get_or_create(slug=slug, defaults=fields)
    if not new:
        raise Conflict(f"There is already a team called {slug}.", code="already_exists")
    record_event(
        TeamCreated(team=slug, oidc_groups=team.oidc_groups, requires_approval=requires_approval),
        subject=team,
        actor=actor,
    )
    return team


@transaction.atomic
def change_team(
    team: Team,
    *,
    description: str | None = None,
    oidc_groups: Sequence[str] | None = None,
    requires_approval: bool | None = None,
    actor: Member,
) -> Team:
    require_admin(actor)
    team.description = team.description if description is None else description
    team.oidc_groups = team.oidc_groups if oidc_groups is None else list(oidc_groups)
    team.requires_approval = team.requires_approval if requires_approval is None else requires_approval
    validate_fields(team, "description", "oidc_groups")
    team.save(update_fields=["description", "oidc_groups", "requires_approval"])
    changed = TeamChanged(team=team.slug, oidc_groups=team.oidc_groups, requires_approval=team.requires_approval)
    record_event(changed, subject=team, actor=actor)
    return team


@transaction.atomic
def delete_team(team: Team, *, actor: Member) -> None:
    """Its members stay in the tenant, and its grants end."""
    require_admin(actor)
    lock_until_commit("members")
    for member in team.members.select_related("user"):
        set_teams(member, member.teams.exclude(pk=team.pk), actor=actor)
    record_event(TeamDeleted(team=team.slug), subject=team, actor=actor)
    try:
        team.delete()
    except ProtectedError as error:
        owned = ", ".join(sorted(map(str, error.protected_objects))[:5])
        raise Conflict(f"{team} cannot be deleted while it owns {owned}.", code="in_use") from error


def set_teams(member: Member, teams: Iterable[Team], *, actor: Member | None) -> bool:
    """Put the member in exactly these teams, log each join and leave, and say whether there was any."""
    before, after = set(member.teams.all()), set(teams)
    member.teams.set(after)
    for team in sorted(before ^ after, key=str):
        action = "team.joined" if team in after else "team.left"
        record_audit_entry(action, subject=team, actor=actor, team=team.slug, member=member.email)
    return before != after
