"""A product's versions: listing, comparing and restoring."""

from datetime import datetime

from ninja import Field, Query, Router, Schema

from engine.manifests import changes
from products.access.actions import require_schema
from products.deploys import actions, queries
from products.deploys.api.plans import PlanOut, describe_plan
from products.deploys.diffs import FileDiff, diff_files
from products.deploys.report import ChangeLine
from products.registry.models import Table, Version
from products.registry.queries import find_product
from tenants.web.envelope import Data, Page, Paging, paginate
from tenants.web.request import MemberRequest

router = Router()


class VersionOut(Schema):
    version: str
    live: bool
    ends_at: datetime | None = Field(description="For a live version that has a newer major beside it.")
    rollback: bool = Field(description="Whether this is an earlier version, deployed again.")
    commit: str | None = Field(description="Of git. It ends in `-dirty` if the files differed from it.")
    deployed_by: str
    deployed_at: datetime


class VersionDetail(VersionOut):
    files: dict[str, str]


class Comparison(Schema):
    changes: list[ChangeLine]
    diffs: list[FileDiff]


@router.get("/products/{name}/versions")
def list_versions(request: MemberRequest, name: str, paging: Query[Paging]) -> Page[VersionOut]:
    """The last deployed comes first."""
    product = find_product(name)
    live = queries.live_tables(product)
    return paginate(queries.versions_of(product), paging, lambda version: _describe_version(version, live))


@router.get("/products/{name}/versions/{number}")
def get_version(request: MemberRequest, name: str, number: str) -> Data[VersionDetail]:
    product = find_product(name)
    require_schema(request.member, product)
    version = queries.get_version(product, number)
    summary = _describe_version(version, queries.live_tables(product))
    return Data(data=VersionDetail(**dict(summary), files=version.files))


@router.get("/products/{name}/versions/{old}/diff/{new}")
def compare_versions(request: MemberRequest, name: str, old: str, new: str) -> Data[Comparison]:
    product = find_product(name)
    require_schema(request.member, product)
    before, after = queries.get_version(product, old), queries.get_version(product, new)
    found = changes.compare(before.definition, after.definition)
    diffs = diff_files(before.definition.files_with_rendered, after.definition.files_with_rendered)
    return Data(data=Comparison(changes=list(map(ChangeLine.of, found)), diffs=diffs))


@router.post("/products/{name}/versions/{number}/restore", response={201: Data[PlanOut]})
def restore_version(request: MemberRequest, name: str, number: str) -> Data[PlanOut]:
    """Plan an earlier version's files as a new version. Deploy the plan to restore them."""
    version = queries.get_version(find_product(name), number)
    return describe_plan(actions.plan_restore(version, actor=request.member))


def _describe_version(version: Version, live: dict[int, Table]) -> VersionOut:
    table = live.get(version.pk)
    return VersionOut(
        version=version.number,
        live=table is not None,
        ends_at=table.retires_at if table else None,
        rollback=version.is_rollback,
        commit=version.commit or None,
        deployed_by=version.deployed_by.email,
        deployed_at=version.deployed_at,
    )
