from ninja import Router

from engine.manifests.schemas import json_schemas
from tenants.web.envelope import Data
from tenants.web.request import MemberRequest

router = Router(tags=["manifests"])


@router.get("/schemas", response=Data[dict[str, dict[str, object]]], summary="The manifests' JSON Schemas")
def schemas(request: MemberRequest) -> Data[dict[str, dict[str, object]]]:
    return Data(data=json_schemas())
