from datetime import datetime

from ninja import Query, Router
from pydantic import Field

from products.access import actions
from products.access.mask_origins import clearances_concerning, find_clearance
from products.access.models import Clearance
from tenants.web.envelope import Data, Page, Paging, RequestBody, ResponseBody, paginate
from tenants.web.read_only import allowed_while_suspended
from tenants.web.request import MemberRequest

router = Router()


class ClearanceOut(ResponseBody):
    id: int
    consumer: str = Field(description="The product whose columns would go unmasked.")
    columns: dict[str, str] = Field(description="The reason for each.")
    logic: str = Field(description="The SQL or Python that computes them. It holds for no other.")
    source: str
    source_columns: list[str]
    source_owner: str = Field(description="The team that decides.")
    status: Clearance.State
    requested_by: str
    requested_at: datetime
    decided_by: str | None
    decided_at: datetime | None
    note: str


class ClearanceNote(RequestBody):
    note: str = ""


def describe(clearance: Clearance) -> ClearanceOut:
    return ClearanceOut.of(
        clearance,
        source=clearance.source.full_name,
        source_owner=clearance.source.owner.slug,
        status=clearance.state,
        requested_by=clearance.requested_by.email,
        decided_by=clearance.decided_by.email if clearance.decided_by else None,
    )


@router.get("/clearances", response=Page[ClearanceOut])
def list_clearances(request: MemberRequest, paging: Query[Paging]) -> Page[ClearanceOut]:
    """Those that your teams asked for or decide, newest first."""
    return paginate(clearances_concerning(request.member), paging, describe)


@router.post("/clearances/{int:id}/approve", response=Data[ClearanceOut])
def approve_clearance(request: MemberRequest, id: int) -> Data[ClearanceOut]:
    return Data(data=describe(actions.approve_clearance(find_clearance(id, request.member), actor=request.member)))


@router.post("/clearances/{int:id}/revoke", response=Data[ClearanceOut])
@allowed_while_suspended
def revoke_clearance(request: MemberRequest, id: int, why: ClearanceNote | None = None) -> Data[ClearanceOut]:
    """Deny or withdraw a request, or revoke a clearance, which masks its columns at once."""
    clearance = find_clearance(id, request.member)
    return Data(data=describe(actions.end_clearance(clearance, note=why.note if why else "", actor=request.member)))
