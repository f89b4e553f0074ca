from functools import partial
from uuid import UUID

from django.http import HttpResponseBase
from ninja import Router

from products.deploys.api.plans import Folders
from products.deploys.queries import get_plan
from products.previews import actions, queries
from products.previews.queries import PreviewReport
from products.previews.sql import authorize_preview_query
from products.serving.api import QueryRows, Sql, answer_query
from tenants.web.envelope import Data
from tenants.web.read_only import reads_only
from tenants.web.request import MemberRequest

router = Router(tags=["previews"])


@router.post("/previews", response={202: Data[PreviewReport]})
def request_preview(request: MemberRequest, folders: Folders) -> Data[PreviewReport]:
    """Build the products that differ from the live ones, and all below them. Nothing is published."""
    preview = actions.request_preview([folder.files for folder in folders.products], actor=request.member)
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
    preview = queries.preview_of_plan(get_plan(id, member=request.member))
    return Data(data=preview and queries.describe(preview, request.member))
