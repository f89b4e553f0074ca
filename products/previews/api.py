from base64 import b64encode
from functools import partial
from uuid import UUID

from django.http import HttpResponseBase
from ninja import Field, Router
from pydantic import Base64Bytes

from products.deploys.api.plans import Folder
from products.deploys.queries import get_plan
from products.previews import actions, queries
from products.previews.queries import PreviewReport
from products.previews.sql import authorize_preview_query
from products.serving.api import QueryRows, Sql, answer_query
from tenants.web.envelope import Data, RequestBody
from tenants.web.read_only import reads_only
from tenants.web.request import MemberRequest

router = Router(tags=["previews"])


class FolderWithSeeds(Folder):
    seeds: dict[str, Base64Bytes] = Field(
        {}, description="By input id, a file to build on in place of its stored rows."
    )


class PreviewRequest(RequestBody):
    products: list[FolderWithSeeds] = Field(min_length=1)


@router.post("/previews", response={202: Data[PreviewReport]})
def request_preview(request: MemberRequest, body: PreviewRequest) -> Data[PreviewReport]:
    """Build the products that differ from the live ones, and all below them. Nothing is published."""
    seeds = [{id: b64encode(file).decode() for id, file in each.seeds.items()} for each in body.products]
    preview = actions.request_preview([each.files for each in body.products], actor=request.member, seeds=seeds)
    return Data(data=queries.describe(preview, request.member))


@router.get("/previews/{id}")
def get_preview(request: MemberRequest, id: UUID) -> Data[PreviewReport]:
    """Any member may ask. A product whose rows they may not see has only its status."""
    return Data(data=queries.describe(queries.get_preview(id), request.member))


@router.post("/previews/{id}/query", response=QueryRows)
@reads_only
def query_preview(request: MemberRequest, id: UUID, body: Sql) -> HttpResponseBase:
    """As `POST /query`, on the preview's rows where it has them. `meta.products` lists those read from production."""
    return answer_query(body, partial(authorize_preview_query, queries.get_preview(id), request.member))


@router.get("/plans/{id}/preview")
def get_preview_of_plan(request: MemberRequest, id: UUID) -> Data[PreviewReport | None]:
    """Your last preview of the plan's files, or null."""
    preview = queries.preview_of_plan(get_plan(id, member=request.member), request.member)
    return Data(data=preview and queries.describe(preview, request.member))
