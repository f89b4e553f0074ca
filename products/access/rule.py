"""The rule for who may read. The access check, the lists of readers and the history all take it from here."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from datetime import datetime

from engine.policy import Scope
from engine.wording import counted
from tenants.classification import Classification

# The classifications that each kind of access opens. A role alone never gives access.
OPEN_TO_MEMBERS = (Classification.PUBLIC,)
OPEN_TO_TEAMS = (*OPEN_TO_MEMBERS, Classification.INTERNAL)
OPEN_BY_TEAM_GRANT = (*OPEN_TO_TEAMS, Classification.CONFIDENTIAL)
# A grant by name opens every level.


@dataclass(frozen=True)
class GrantTerms:
    """What the rule needs to know of a grant that is in force."""

    id: int
    member_id: int | None
    team_id: int | None
    team_slug: str
    expires_at: datetime | None
    scope: Scope = field(default_factory=Scope)


@dataclass(frozen=True)
class AccessReason:
    """Why someone may read, in words, and the grants that it rests on. The words name no column or filter."""

    text: str
    grant_ids: tuple[int, ...] = ()
    scopes: tuple[Scope, ...] = ()  # of those grants, in their order

    def __str__(self) -> str:
        return self.text


def reason_to_read(
    level: str, *, member_id: int | None, team_ids: Collection[int], grants: Iterable[GrantTerms]
) -> AccessReason | None:
    """Why an active member, or with no `member_id` a team, may read a product that has these grants in force."""
    open_to = ""
    if level in OPEN_TO_MEMBERS:
        open_to = "Public: open to every member"
    elif level in OPEN_TO_TEAMS and team_ids:
        open_to = "Internal: open to every member of a team"
    held = [
        grant
        for grant in sorted(grants, key=lambda each: each.id)
        if (member_id is not None and grant.member_id == member_id)
        or (grant.team_id in team_ids and level in OPEN_BY_TEAM_GRANT)
        if grant.scope.unmask or not open_to  # where every row is open, a grant can only unmask
    ]
    if not held:
        return AccessReason(open_to) if open_to else None
    parts = ["by name"] if any(grant.member_id for grant in held) else []
    if teams := sorted({grant.team_slug for grant in held if not grant.member_id}):
        parts.append(f"to {', '.join(teams)}")
    scopes = tuple(grant.scope for grant in held)
    text = f"Granted {' and '.join(parts)}"
    if all(scope.row_filter for scope in scopes):
        text += ", for some rows"
    if unmasked := {name for scope in scopes for name in scope.unmask}:
        text += f", with {counted(len(unmasked), 'column')} unmasked"
    return AccessReason(f"{open_to}. {text}" if open_to else text, tuple(grant.id for grant in held), scopes)
