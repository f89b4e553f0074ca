from ninja import Router, Schema

from tenants.web.envelope import Data
from tenants.web.request import MemberRequest

router = Router(tags=["tenants"])


class Identity(Schema):
    email: str
    role: str
    tenant: str
    teams: list[str]
    service: bool
    operator: bool


@router.get("/whoami", response=Data[Identity])
def whoami(request: MemberRequest) -> Data[Identity]:
    me = request.member
    return Data(
        data=Identity(
            email=me.email,
            role=me.role,
            tenant=request.tenant.slug,
            teams=[team.slug for team in me.teams.all()],
            service=me.service,
            operator=me.is_operator,
        )
    )
