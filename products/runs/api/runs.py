from datetime import date, datetime

from django.db.models import QuerySet
from ninja import Field, Query, Router

from products.registry.queries import find_product, table_of
from products.runs import actions, models, queries
from products.runs.api.schemas import RunDetail, RunOut, describe, describe_in_detail, run_serializer
from products.runs.scheduling.schedules import schedule_of
from tenants.web.envelope import Data, Page, Paging, RequestBody, ResponseBody, paginate
from tenants.web.request import MemberRequest

router = Router()


class RunFilter(Paging):
    status: models.Status | None = None
    trigger: models.Trigger | None = None
    partition: date | None = None

    def apply(self, runs: QuerySet[models.Run]) -> QuerySet[models.Run]:
        given = {"status": self.status, "trigger": self.trigger, "day": self.partition}
        return runs.filter(**{name: value for name, value in given.items() if value})


class RunIn(RequestBody):
    partition: date | None = Field(None, description="The day to run, for a product that runs day by day.")
    major: int | None = Field(None, description="The major version to run. Without it, the newest.")


class RunsIn(RequestBody):
    products: list[str] = Field(..., min_length=1, max_length=1000, description="Each a name, or domain.name.")
    upstream: bool = Field(False, description="Also run all that they read, however far above.")
    downstream: bool = Field(False, description="Also run all that reads them, however far below.")


class RunsOut(ResponseBody):
    runs: list[RunOut] = Field(..., description="In dependency order.")
    left_out: list[str] = Field(..., description="Why a product above or below was not started.")


class RestoreIn(RequestBody):
    snapshot_id: int = Field(..., ge=0, lt=2**63)
    major: int | None = None
    keep_uploads: bool = Field(False, description="Leave the files uploaded since, which the next run then publishes.")


class RestoreOut(RunOut):
    withdrawn_uploads: list[int]


class ReasonIn(RequestBody):
    reason: str = Field(..., description="Why the rows are fit to publish. Every member can read it.")


class ReleaseIn(ReasonIn):
    partition: date | None = Field(None, description="Which day, if several are held.")
    major: int | None = None


class ScheduleOut(ResponseBody):
    type: str
    expression: str | None
    timezone: str
    day_by_day: bool
    next_ticks: list[datetime]
    stale_at: datetime | None


@router.post("/products/{name}/run", response={202: Data[RunOut]})
def run_product(request: MemberRequest, name: str, body: RunIn | None = None) -> Data[RunOut]:
    """Start a run, or join the one that is already queued."""
    body = body or RunIn(partition=None, major=None)
    run = actions.request_run(table_of(find_product(name), body.major), actor=request.member, day=body.partition)
    return Data(data=describe(run))


@router.post("/products/{name}/restore", response={202: Data[RestoreOut]})
def restore_snapshot(request: MemberRequest, name: str, body: RestoreIn) -> Data[RestoreOut]:
    """Check an earlier snapshot, publish it anew and run everything below again."""
    publication = queries.find_publication(table_of(find_product(name), body.major), body.snapshot_id)
    withdrawn = [] if body.keep_uploads else [upload.pk for upload in actions.uploads_since(publication)]
    run = actions.restore(publication, actor=request.member, keep_uploads=body.keep_uploads)
    return Data(data=RestoreOut(**dict(describe(run)), withdrawn_uploads=withdrawn))


@router.post("/products/{name}/release", response={202: Data[RunOut]})
def release_product(request: MemberRequest, name: str, body: ReleaseIn) -> Data[RunOut]:
    """Publish, once, the rows that a failed check is holding back."""
    table = table_of(find_product(name), body.major)
    return Data(
        data=describe(actions.release_held(table, day=body.partition, reason=body.reason, actor=request.member))
    )


@router.post("/runs/{run_id}/release", response={202: Data[RunOut]})
def release_run(request: MemberRequest, run_id: int, body: ReasonIn) -> Data[RunOut]:
    """Publish the rows that this very run held back. It is refused if a newer run has replaced them."""
    return Data(data=describe(actions.release(queries.find_run(run_id), reason=body.reason, actor=request.member)))


@router.get("/products/{name}/schedule", response=Data[ScheduleOut])
def get_schedule(request: MemberRequest, name: str) -> Data[ScheduleOut]:
    table = table_of(find_product(name))
    schedule = schedule_of(table)
    ticks = queries.next_ticks(table)
    return Data(
        data=ScheduleOut.of(schedule, expression=schedule.expression or None, next_ticks=ticks, stale_at=table.stale_at)
    )


@router.get("/products/{name}/runs", response=Page[RunOut])
def list_product_runs(request: MemberRequest, name: str, wanted: Query[RunFilter]) -> Page[RunOut]:
    runs = wanted.apply(queries.runs_of(find_product(name)))
    return paginate(runs, wanted, run_serializer(request.member), is_log=True)


@router.get("/runs", response=Page[RunOut])
def list_runs(request: MemberRequest, wanted: Query[RunFilter]) -> Page[RunOut]:
    return paginate(wanted.apply(queries.runs()), wanted, run_serializer(request.member), is_log=True)


@router.post("/runs", response={202: Data[RunsOut]})
def run_products(request: MemberRequest, body: RunsIn) -> Data[RunsOut]:
    """Start several products on one trigger. Each waits for those above it."""
    named = [table_of(find_product(name)) for name in body.products]
    started = actions.request_runs(named, actor=request.member, upstream=body.upstream, downstream=body.downstream)
    return Data(data=RunsOut(runs=list(map(describe, started.runs)), left_out=started.left_out))


@router.get("/runs/{run_id}", response=Data[RunDetail])
def get_run(request: MemberRequest, run_id: int) -> Data[RunDetail]:
    return Data(data=describe_in_detail(queries.find_run(run_id), request.member))


@router.post("/runs/{run_id}/cancel", response={202: Data[RunOut]})
def cancel_run(request: MemberRequest, run_id: int) -> Data[RunOut]:
    return Data(data=describe(actions.cancel_run(queries.find_run(run_id), actor=request.member)))
