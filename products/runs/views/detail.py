"""The run page: the outcome, its cause and the next action, and below them how it came about."""

from dataclasses import dataclass, replace
from datetime import timedelta

from django.http import HttpResponse
from django.shortcuts import render

from engine.wording import counted
from products.access.actions import open_table, sees_everything
from products.access.queries import can_see_schema
from products.ingest.queries import withdrawable_after
from products.registry.queries import tables
from products.runs import queries
from products.runs.actions.releasing import why_release_refused
from products.runs.actions.starting import upload_inputs
from products.runs.models import BlockedTable, Run, Status
from products.runs.releases import kept_holds, release_of
from tenants.models import Member
from tenants.roles import can_develop
from tenants.web.request import MemberRequest

_FAILED = (Status.FAILED, Status.CHECK_FAILED)


@dataclass(frozen=True)
class Stage:
    title: str
    state: str
    took: timedelta | None = None
    note: str = ""


def run_detail(request: MemberRequest, pk: int) -> HttpResponse:
    run, member = queries.find_run(pk), request.member
    product, pins = run.table.product, run.pins
    readable = run.has_details and open_table(member, product, via="run", required=False).may_see_messages
    waits = run.waits if run.status == Status.WAITING else []
    read = {pin.upstream_id for pin in pins} | {wait.upstream_id for wait in waits}
    upstreams = tables().defer("version__files").in_bulk(read - {None})
    results = list(run.results.order_by("passed", "severity", "pk")) if run.ended else []
    context = {
        "run": run,
        "product": product,
        "headline": _headline(run),
        "stages": _stages(run),
        "readable": readable,
        "locked": not readable and not sees_everything(member, product),
        "schema_visible": can_see_schema(member, product),
        "may_run": can_develop(member, product.owner) and run.table.is_running,
        "takes_files": bool(upload_inputs(run.table)),
        "withdrawable": withdrawable_after(run.table, run.pk) if run.status in _FAILED else [],
        "waits": [(wait, upstreams.get(wait.upstream_id)) for wait in waits],
        "pins": [(pin if readable else pin.without_details(), upstreams.get(pin.upstream_id)) for pin in pins],
        "results": results,
        "failed": [result for result in results if not result.passed],
        "source": run.version.files.get(run.error_file) if readable else None,
        "blocks": queries.blockers(run.table, at=run.finished_at) if run.status == Status.SKIPPED else [],
        "held": _count_blocked_downstream(run),
        "publication": getattr(run, "publication", None) if run.ended else None,
    }
    return render(request, "runs/detail.html", context | _hold_context(run, member))


def _hold_context(run: Run, member: Member) -> dict[str, object]:
    if run.status != Status.CHECK_FAILED:
        return {}
    return {
        "unreleasable": can_develop(member, run.table.product.owner) and why_release_refused(run),
        "released": release_of(run),
        "downloadable": kept_holds().filter(run=run).values_list("failing", flat=True).first() or {},
    }


def _headline(run: Run) -> str:
    match run.status:
        case Status.SUCCEEDED:
            if run.rows is None:
                return "Nothing was published"
            rows = counted(run.rows, "row")
            return (
                f"{'Released' if run.is_release else 'Published'} {rows}{', without an input' if run.degraded else ''}"
            )
        case Status.CHECK_FAILED:
            return "Stopped by a blocking check"
        case Status.QUEUED if run.failures:
            return f"Try {run.failures} failed, and another is due"
        case Status.RUNNING if run.cancelled_by_id:
            return "Stopping"
        case Status.WAITING:
            return f"Waiting for {' and '.join(wait.input for wait in run.waits)}"
        case _:
            return Status(run.status).label


def _stages(run: Run) -> list[Stage]:
    left_queue = run.waiting_since or run.started_at or run.finished_at
    stages = [Stage("Queue", run.status, left_queue - run.created_at if left_queue else None)]
    if run.waiting_since:
        left = run.started_at or run.finished_at
        stages.append(Stage("Wait for inputs", run.status, left - run.waiting_since if left else None))
    if run.started_at and run.status != Status.QUEUED:
        for step in run.steps:
            end = step.ended_at or run.finished_at
            stages.append(Stage(step.name, run.status, end - step.started_at if end else None, step.note))
    return [replace(stage, state="done") for stage in stages[:-1]] + stages[-1:]


def _count_blocked_downstream(run: Run) -> int:
    """How many tables this run's failure holds now."""
    if run.status != Status.CHECK_FAILED:
        return 0
    return BlockedTable.objects.filter(block__table=run.table, block__day=run.day, until=None).count()
