"""Runs as the API shows them. What may quote rows is only for those who may read the product."""

from collections.abc import Callable
from datetime import date, datetime
from functools import cache

from pydantic import BaseModel, Field

from products.access.actions import open_table
from products.registry.models import Product
from products.runs.models import Run
from products.runs.queries import BackfillProgress
from products.runs.records import Pin, Step, Wait
from products.runs.releases import ReleaseOut, describe_release, release_of
from tenants.models import Member
from tenants.web.envelope import ResponseBody


class RunOut(ResponseBody):
    id: int
    product: str
    domain: str
    version: str
    status: str
    trigger: str
    partition: date | None
    rows: int | None
    mode: str | None = Field(description="How the rows were made: `full`, `incremental` or `unchanged`.")
    mode_summary: str | None = Field(description="The same in words, with the reason or the counts.")
    degraded: bool
    summary: str
    error: str | None = Field(description="Why it did not succeed: in full for readers of the product.")
    fault: str | None
    failures: int
    dead_letter: str | None
    waiting_for: list[Wait]
    other_days: list[int] = Field(description="The runs of other days that the same trigger led to.")
    backfill_id: int | None
    created_at: datetime
    started_at: datetime | None
    finished_at: datetime | None
    url: str


class CheckOut(BaseModel):
    name: str
    severity: str
    passed: bool
    message: str | None


class RunDetail(RunOut):
    release: ReleaseOut | None = Field(description="The release that it is, or that published the rows that it held.")
    snapshot_id: int | None
    steps: list[Step]
    inputs: list[Pin]
    checks: list[CheckOut]
    log: str | None


class BackfillOut(ResponseBody):
    id: int
    product: str
    first_day: date = Field(serialization_alias="from")
    last_day: date = Field(serialization_alias="to")
    status: str
    total: int
    done: int
    counts: dict[str, int]
    created_at: datetime


def run_serializer(member: Member) -> Callable[[Run], RunOut]:
    """For one answer: a product's errors are opened, and the read logged, once."""

    @cache
    def may_read(product: Product) -> bool:
        return open_table(member, product, via="run_errors", required=False).may_see_messages

    return lambda run: describe(run, in_full=bool(run.error) and may_read(run.table.product))


def describe(run: Run, *, in_full: bool = False) -> RunOut:
    error = run.summary if run.status in ("failed", "check_failed", "skipped") else None
    return RunOut.of(
        run,
        product=run.table.product.name,
        domain=run.table.product.domain,
        version=run.version.number,
        partition=run.day,
        error=f"{run.summary} {run.error_with_location}" if in_full and run.error else error,
        mode=run.mode or None,
        mode_summary=run.mode_summary or None,
        fault=run.fault or None,
        dead_letter=run.dead_letter or None,
        waiting_for=run.waits if run.status == "waiting" else [],
        url=run.get_absolute_url(),
    )


def describe_in_detail(run: Run, member: Member) -> RunDetail:
    readable = run.has_details and open_table(member, run.table.product, via="run", required=False).may_see_messages
    publication = getattr(run, "publication", None) if run.ended else None
    release = run.release if run.is_release else release_of(run) if run.status == "check_failed" else None
    return RunDetail(
        **dict(describe(run, in_full=readable)),
        release=describe_release(release) if release else None,
        snapshot_id=publication and publication.snapshot_id,
        steps=run.steps,
        inputs=run.pins if readable else [pin.without_details() for pin in run.pins],
        checks=[
            CheckOut(name=r.name, severity=r.severity, passed=r.passed, message=r.message if readable else None)
            for r in (run.results.order_by("pk") if run.ended else ())
        ],
        log=run.log if readable else None,
    )


def describe_backfill(progress: BackfillProgress) -> BackfillOut:
    counts = {"status": progress.status, "total": progress.total, "done": progress.done, "counts": progress.counts}
    return BackfillOut.of(progress.backfill, product=progress.backfill.table.product.name, **counts)
