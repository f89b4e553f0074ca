from datetime import datetime
from functools import partial
from typing import Any, Self

from ninja import Query, Router
from pydantic import Field, model_validator

from products.access import actions
from products.access.approvers import requests_waiting_for
from products.access.clearances import api as clearances
from products.access.history import api as history
from products.access.history.api import ReaderOut
from products.access.listings import ended_grants, find_grant, grants_concerning, visible_grants, with_list_details
from products.access.models import Grant, Reader
from products.access.queries import grants_in_force, open_grants
from products.access.revocation import remaining_access
from products.access.scopes import can_see_scope, summarize_grant
from products.registry.queries import find_product
from tenants.classification import Classification
from tenants.errors import Invalid, NotFound
from tenants.models import Member
from tenants.queries import find_member, teams_named
from tenants.web.envelope import Data, Expiry, Page, Paging, RequestBody, ResponseBody, paginate
from tenants.web.read_only import allowed_while_suspended
from tenants.web.request import MemberRequest

router = Router(tags=["access"])
router.add_router("", history.router)
router.add_router("", clearances.router)


class GrantOut(ResponseBody):
    id: int
    product: str
    domain: str
    team: str | None
    user: str | None
    status: str = Field(description="pending, active, denied, revoked, replaced or expired.")
    waiting_for: list[str] = Field(description="The teams that have yet to approve.")
    approved_by: list[str]
    reason: str
    requested_by: str | None
    requested_at: datetime
    expires_at: datetime | None
    ended_at: datetime | None
    end_note: str
    unmask: list[str] | None = Field(description="Null, like `row_filter`, if it is not for you to see.")
    row_filter: str | None
    has_row_filter: bool


class GrantedOut(GrantOut):
    summary: str = Field(description="What the holder reads now, with all their grants added up.")


class RevokedOut(GrantOut):
    still_readable_by: list[ReaderOut] = Field(description="Its holders who can read the product for another reason.")
    summary: str


class Level(RequestBody):
    classification: Classification


class Scoped(RequestBody):
    unmask: list[str] | None = Field(None, max_length=1000, description="Masked columns to show as they are.")
    row_filter: str | None = Field(None, description="A SQL condition, such as `store_id = 1`. Empty for every row.")

    @property
    def scope(self) -> dict[str, Any]:
        return self.model_dump(include={"unmask", "row_filter"}, exclude_none=True)


class NewRequest(Scoped):
    reason: str
    team: str | None = Field(None, description="One of your teams. Without it, the request is for you alone.")


class NewGrant(Scoped):
    team: str | None = None
    user: str | None = None
    reason: str = ""
    expires_at: Expiry | None = None

    @model_validator(mode="after")
    def _names_one_reader(self) -> Self:
        if (self.team is None) == (self.user is None):
            raise ValueError("give either `team` or `user`")
        return self

    def reader(self) -> Reader:
        if self.team is not None:
            return teams_named([self.team], field="team")[0]
        try:
            return find_member(self.user or "")
        except NotFound as missing:
            raise Invalid(missing.message, field="user") from None


class Approve(Scoped):
    """`unmask` and `row_filter`, where given, replace those that were asked for."""

    expires_at: Expiry | None = None


class Note(RequestBody):
    note: str = ""


def describe(member: Member, grant: Grant) -> GrantOut:
    shown = can_see_scope(member, grant)
    return GrantOut.of(
        grant,
        product=grant.product.name,
        domain=grant.product.domain,
        team=grant.team_slug,
        user=grant.member.email if grant.member else None,
        requested_by=grant.requested_by.email if grant.requested_by else None,
        unmask=grant.unmask if shown else None,
        row_filter=(shown and grant.row_filter) or None,
        has_row_filter=bool(grant.row_filter),
    )


def _granted(member: Member, grant: Grant) -> Data[GrantedOut]:
    return Data(data=GrantedOut(**dict(describe(member, grant)), summary=summarize_grant(grant)))


@router.get("/products/{name}/access-requests", response=Page[GrantOut])
def list_product_requests(request: MemberRequest, name: str, paging: Query[Paging]) -> Page[GrantOut]:
    """The open requests that you decide, or that concern you."""
    visible = visible_grants(find_product(name), to=request.member) & open_grants()
    return paginate(
        with_list_details(visible.filter(state=Grant.State.PENDING)), paging, partial(describe, request.member)
    )


@router.post("/products/{name}/access-requests", response={201: Data[GrantOut]})
def request_access(request: MemberRequest, name: str, new: NewRequest) -> Data[GrantOut]:
    product = find_product(name)
    team = None if new.team is None else teams_named([new.team], field="team")[0]
    grant = actions.request_access(product, reason=new.reason, team=team, **new.scope, actor=request.member)
    return Data(data=describe(request.member, grant))


@router.get("/products/{name}/grants", response=Page[GrantOut])
def list_product_grants(
    request: MemberRequest, name: str, paging: Query[Paging], ended: bool = False
) -> Page[GrantOut]:
    """The grants in force or, with `ended`, the ended grants and requests that you may see."""
    product = find_product(name)
    if ended:
        return paginate(
            ended_grants(visible_grants(product, to=request.member)), paging, partial(describe, request.member)
        )
    return paginate(
        with_list_details(grants_in_force().filter(product=product)), paging, partial(describe, request.member)
    )


@router.post("/products/{name}/grants", response={201: Data[GrantedOut]})
def grant_access(request: MemberRequest, name: str, new: NewGrant) -> Data[GrantedOut]:
    """The grant is `pending` while the team of a confidential or restricted source has yet to approve it."""
    product = find_product(name)
    grant = actions.grant_access(
        product, new.reader(), reason=new.reason, expires_at=new.expires_at, **new.scope, actor=request.member
    )
    return _granted(request.member, grant)


@router.post("/products/{name}/classification", response=Data[Level])
def raise_level(request: MemberRequest, name: str, level: Level) -> Data[Level]:
    """Raise the product and all that derives from it, at once. Lowering takes a deploy by an admin."""
    actions.raise_level(find_product(name), level.classification, actor=request.member)
    return Data(data=level)


@router.get("/access-requests", response=Page[GrantOut])
def list_waiting_requests(request: MemberRequest, paging: Query[Paging]) -> Page[GrantOut]:
    """The requests that are yours to decide, oldest first."""
    return paginate(requests_waiting_for(request.member), paging, partial(describe, request.member))


@router.post("/access-requests/{int:id}/approve", response=Data[GrantedOut])
def approve_request(request: MemberRequest, id: int, terms: Approve | None = None) -> Data[GrantedOut]:
    given = {"expires_at": terms.expires_at, **terms.scope} if terms else {}
    return _granted(request.member, actions.approve_request(find_grant(id), **given, actor=request.member))


@router.post("/access-requests/{int:id}/deny", response=Data[GrantOut])
def deny_request(request: MemberRequest, id: int, why: Note | None = None) -> Data[GrantOut]:
    grant = actions.deny_request(find_grant(id), note=why.note if why else "", actor=request.member)
    return Data(data=describe(request.member, grant))


@router.get("/grants", response=Page[GrantOut])
def list_own_grants(request: MemberRequest, paging: Query[Paging]) -> Page[GrantOut]:
    """Your grants and requests, and your teams', in every state."""
    return paginate(with_list_details(grants_concerning(request.member)), paging, partial(describe, request.member))


@router.post("/grants/{int:id}/revoke", response=Data[RevokedOut])
@allowed_while_suspended
def revoke_grant_with_note(request: MemberRequest, id: int, why: Note | None = None) -> Data[RevokedOut]:
    """End a grant, or withdraw a request, and say what its holders can still read."""
    grant = actions.revoke_grant(find_grant(id), note=why.note if why else "", actor=request.member)
    remaining = remaining_access([grant])[grant.pk]
    kept = [ReaderOut(email=member.email, why=reason.text) for member, reason in remaining.members]
    return Data(
        data=RevokedOut(**dict(describe(request.member, grant)), still_readable_by=kept, summary=str(remaining))
    )


@router.delete("/grants/{int:id}", response={204: None})
@allowed_while_suspended
def revoke_grant(request: MemberRequest, id: int) -> None:
    """End a grant, or withdraw a request."""
    actions.revoke_grant(find_grant(id), actor=request.member)
