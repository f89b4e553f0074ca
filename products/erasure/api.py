from datetime import datetime

from ninja import Field, Query, Router

from products.erasure import actions, queries
from products.erasure.models import Erasure, Step
from products.erasure.reports import ErasurePreview, ErasureReport
from products.registry.queries import find_product
from tenants.web.envelope import Data, Page, Paging, RequestBody, ResponseBody, paginate
from tenants.web.read_only import reads_only
from tenants.web.request import MemberRequest

router = Router(tags=["Erasure"])


class ErasureKey(RequestBody):
    key: str = Field(description="`COLUMN:VALUE`. It is kept only as a keyed hash.")
    inputs: dict[str, str] = Field(
        {}, description="By input id, the column that has the key, if it cannot be followed."
    )

    def parsed(self) -> actions.Key:
        column, _, value = self.key.partition(":")
        return actions.Key(column, value, self.inputs)


class ErasureRequest(ErasureKey):
    reason: str
    confirm: list[str] = Field([], description="The dry run's `to_confirm`.")


class ErasureOut(ResponseBody):
    id: int
    product: str
    status: str = Field(description="`running`, `waiting`, or `succeeded` once no copy remains.")
    step: Step
    waiting_for: str
    key_hash: str
    reason: str
    requested_by: str
    requested_at: datetime
    finished_at: datetime | None
    receipt: ErasureReport | None


@router.post("/products/{name}/erasures/preview")
@reads_only
def preview_erasure(request: MemberRequest, name: str, body: ErasureKey) -> Data[ErasurePreview]:
    """The dry run: what an erasure would touch. Nothing is changed."""
    return Data(data=actions.preview(find_product(name), body.parsed(), actor=request.member))


@router.post("/products/{name}/erasures", response={202: Data[ErasureOut]})
def request_erasure(request: MemberRequest, name: str, body: ErasureRequest) -> Data[ErasureOut]:
    """For a developer in the owning team, or an admin. It cannot be undone."""
    asked = actions.request_erasure(
        find_product(name), body.parsed(), reason=body.reason, confirm=body.confirm, actor=request.member
    )
    return Data(data=_describe(asked))


@router.get("/products/{name}/erasures", response=Page[ErasureOut])
def list_erasures(request: MemberRequest, name: str, paging: Query[Paging]) -> Page[ErasureOut]:
    return paginate(queries.erasures_of(find_product(name), viewer=request.member), paging, _describe)


@router.get("/erasures/{erasure_id}")
def get_erasure(request: MemberRequest, erasure_id: int) -> Data[ErasureOut]:
    return Data(data=_describe(queries.find_erasure(erasure_id, viewer=request.member)))


def _describe(erasure: Erasure) -> ErasureOut:
    return ErasureOut.of(
        erasure,
        product=erasure.product.full_name,
        key_hash=erasure.suppression.digest,
        requested_by=erasure.requested_by.email,
        receipt=erasure.receipt if erasure.finished_at else None,
    )
