from datetime import datetime
from typing import Literal
from uuid import UUID

from ninja import Field, Query, Router, Schema, Status

from engine.manifests import changes
from products.access.actions import require_schema
from products.deploys import actions, queries
from products.deploys.diffs import FileDiff, diff_files
from products.deploys.models import Deployment, Plan
from products.deploys.report import ChangeLine, Entry, ProblemLine
from products.discovery.api import router as catalog
from products.registry.models import Product, Table, Version
from products.registry.queries import find_product
from tenants.web.envelope import Data, Page, Paging, Sent, paginate
from tenants.web.request import MemberRequest
from tenants.web.states import reads_only

router = Router(tags=["deploys"])


class Folder(Sent):
    files: dict[str, str] = Field(description="The text of each file, by its path in the product's folder.")


class Folders(Sent):
    products: list[Folder] = Field(min_length=1)


class DeployOptions(Sent):
    force: bool = Field(False, description="Go ahead even if a consumer's range is left with no live version.")
    lower_level: bool = Field(False, description="For an admin: go ahead even if the files undo a raised level.")


class Pausing(Sent):
    reason: str = ""


class Deprecating(Sent):
    notice: str = Field(description="What consumers should use instead, or why the product is going.")


class Validation(Schema):
    problems: list[dict[str, str | int]]


class Standing(Schema):
    name: str
    domain: str
    version: str | None
    owner: str
    classification: str
    status: str
    lifecycle: str


class RegisteredOut(Standing):
    problems: list[ProblemLine] = Field(description="Warnings, and errors that must be gone before it is deployed.")


class PlanOut(Schema):
    id: UUID
    verdict: Literal["ready", "needs_force", "refused", "unchanged"]
    products: list[Entry] = Field(description="In the order of deploying.")
    made_at: datetime


class StepOut(Schema):
    title: str
    state: str


class DeployedOut(Schema):
    name: str
    domain: str
    version: str
    action: str


class DeploymentOut(Schema):
    id: UUID
    plan_id: UUID
    status: Deployment.Status
    error: str | None
    steps: list[StepOut]
    products: list[DeployedOut]
    requested_at: datetime
    ended_at: datetime | None


class VersionOut(Schema):
    version: str
    live: bool
    ends_at: datetime | None = Field(description="For a live version that has a newer major beside it.")
    deployed_by: str
    deployed_at: datetime


class VersionDetail(VersionOut):
    files: dict[str, str]


class Comparison(Schema):
    changes: list[ChangeLine]
    diffs: list[FileDiff]


# Django gives a path to one view, so this method joins the router that lists products.
@catalog.post("/products", response={201: Data[RegisteredOut]}, tags=["deploys"])
def register_product(request: MemberRequest, folder: Folder) -> Status[Data[RegisteredOut]]:
    """Register a new product, or the next version of one. Nothing changes for readers until it is deployed."""
    registered = actions.register(folder.files, actor=request.member)
    described = dict(_standing(registered.product)) | {"version": registered.version}
    return Status(201, Data(data=RegisteredOut(**described, problems=registered.problems)))


@router.post("/products/{name}/deploy", response={202: Data[DeploymentOut]})
def deploy_product(
    request: MemberRequest, name: str, options: DeployOptions | None = None
) -> Status[Data[DeploymentOut]]:
    """Plan and deploy the files that were last registered."""
    plan = actions.plan_registered(find_product(name), actor=request.member)
    return _deploy(request, plan, options)


@router.post("/validate")
@reads_only
def validate_files(request: MemberRequest, folder: Folder) -> Data[Validation]:
    """Every problem of a product's files, on their own and against the registry."""
    problems = actions.validate(folder.files, actor=request.member)
    return Data(data=Validation(problems=[problem.as_json() for problem in problems]))


@router.post("/plans", response={201: Data[PlanOut]})
def make_plan(request: MemberRequest, folders: Folders) -> Status[Data[PlanOut]]:
    """Work out what deploying these products together would do."""
    plan = actions.make_plan([folder.files for folder in folders.products], actor=request.member)
    return Status(201, _plan(plan))


@router.get("/plans/{id}")
def get_plan(request: MemberRequest, id: UUID) -> Data[PlanOut]:
    return _plan(queries.get_plan(id, member=request.member))


@router.post("/plans/{id}/deploy", response={202: Data[DeploymentOut]})
def deploy_plan(request: MemberRequest, id: UUID, options: DeployOptions | None = None) -> Status[Data[DeploymentOut]]:
    """Deploy all of a plan's products, or none. A plan that has gone stale is a 409."""
    return _deploy(request, queries.get_plan(id, member=request.member), options)


@router.get("/deployments/{id}")
def get_deployment(request: MemberRequest, id: UUID) -> Data[DeploymentOut]:
    return _deployment(queries.get_deployment(id, member=request.member))


@router.get("/products/{name}/versions")
def list_versions(request: MemberRequest, name: str, paging: Query[Paging]) -> Page[VersionOut]:
    """The last deployed comes first."""
    product = find_product(name)
    live = queries.live_tables(product)
    return paginate(queries.versions_of(product), paging, lambda version: _version(version, live.get(version.pk)))


@router.get("/products/{name}/versions/{number}")
def get_version(request: MemberRequest, name: str, number: str) -> Data[VersionDetail]:
    product = find_product(name)
    require_schema(request.member, product)
    version = queries.get_version(product, number)
    summary = _version(version, queries.live_tables(product).get(version.pk))
    return Data(data=VersionDetail(**dict(summary), files=version.files))


@router.get("/products/{name}/versions/{old}/diff/{new}")
def compare_versions(request: MemberRequest, name: str, old: str, new: str) -> Data[Comparison]:
    product = find_product(name)
    require_schema(request.member, product)
    before, after = queries.get_version(product, old), queries.get_version(product, new)
    found = changes.compare(before.definition, after.definition)
    return Data(data=Comparison(changes=list(map(ChangeLine.of, found)), diffs=diff_files(before.files, after.files)))


@router.post("/products/{name}/versions/{number}/restore", response={201: Data[PlanOut]})
def restore_version(request: MemberRequest, name: str, number: str) -> Status[Data[PlanOut]]:
    """Plan an earlier version's files as a new version. Deploy the plan to restore them."""
    version = queries.get_version(find_product(name), number)
    return Status(201, _plan(actions.plan_restore(version, actor=request.member)))


@router.post("/products/{name}/pause")
def pause_product(request: MemberRequest, name: str, body: Pausing | None = None) -> Data[Standing]:
    actions.pause(product := find_product(name), actor=request.member, reason=body.reason if body else "")
    return Data(data=_standing(product))


@router.post("/products/{name}/resume")
def resume_product(request: MemberRequest, name: str) -> Data[Standing]:
    actions.resume(product := find_product(name), actor=request.member)
    return Data(data=_standing(product))


@router.post("/products/{name}/deprecate")
def deprecate_product(request: MemberRequest, name: str, body: Deprecating) -> Data[Standing]:
    actions.deprecate(product := find_product(name), actor=request.member, notice=body.notice)
    return Data(data=_standing(product))


@router.post("/products/{name}/reinstate")
def reinstate_product(request: MemberRequest, name: str) -> Data[Standing]:
    """Withdraw a deprecation."""
    actions.reinstate(product := find_product(name), actor=request.member)
    return Data(data=_standing(product))


@router.post("/products/{name}/retire")
def retire_product(request: MemberRequest, name: str) -> Data[Standing]:
    """Stop the product for good, and delete nothing. It is a 409 while the product has live consumers."""
    actions.retire(product := find_product(name), actor=request.member)
    return Data(data=_standing(product))


def _deploy(request: MemberRequest, plan: Plan, options: DeployOptions | None) -> Status[Data[DeploymentOut]]:
    return Status(202, _deployment(actions.deploy(plan, actor=request.member, **dict(options or DeployOptions()))))


def _standing(product: Product) -> Standing:
    return Standing(
        name=product.name,
        domain=product.domain,
        version=product.table.version.number if product.table else None,
        owner=product.owner.slug,
        classification=product.classification,
        status=product.status,
        lifecycle=product.lifecycle,
    )


def _plan(plan: Plan) -> Data[PlanOut]:
    report = plan.report
    return Data(data=PlanOut(id=plan.pk, verdict=report.verdict, products=report.products, made_at=plan.made_at))


def _deployment(deployment: Deployment) -> Data[DeploymentOut]:
    return Data(
        data=DeploymentOut(
            id=deployment.pk,
            plan_id=deployment.plan_id,
            status=Deployment.Status(deployment.status),
            error=deployment.error or None,
            steps=[StepOut(title=title, state=state) for title, state in deployment.steps],
            products=[DeployedOut.from_orm(entry) for entry in deployment.plan.report.products],
            requested_at=deployment.requested_at,
            ended_at=deployment.ended_at,
        )
    )


def _version(version: Version, table: Table | None) -> VersionOut:
    return VersionOut(
        version=version.number,
        live=table is not None,
        ends_at=table.retires_at if table else None,
        deployed_by=version.deployed_by.email,
        deployed_at=version.deployed_at,
    )
