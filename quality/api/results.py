from datetime import date, datetime

from ninja import Field, Query, Router
from pydantic import BaseModel, JsonValue

from products.access.actions import open_table
from products.registry.queries import find_product
from products.runs.models import CheckResult
from quality import scores
from quality.results import results_of
from tenants.web.envelope import Data, Page, Paging, UtcDatetime, paginate
from tenants.web.request import MemberRequest

router = Router()


class ResultFilter(Paging):
    check_name: str | None = None
    passed: bool | None = None
    severity: CheckResult.Severity | None = None
    run_id: int | None = None
    since: UtcDatetime | None = Field(None, description="Results at or after this time.")
    until: UtcDatetime | None = Field(None, description="Results before this time.")


class ResultOut(BaseModel):
    """From `message` down, a field is null unless the caller may read the product."""

    check_name: str
    type: str
    passed: bool
    severity: str
    executed_at: datetime
    run_id: int
    partition: date | None
    summary: str
    message: str | None = None
    expected: str | None = None
    observed: str | None = None
    metadata_json: dict[str, JsonValue] | None = None
    sample: list[dict[str, JsonValue]] | None = None


class ScoreOut(BaseModel):
    quality_score: float | None
    passing_checks: int
    total_checks: int


@router.get("/products/{name}/quality", response=Page[ResultOut])
def list_results(request: MemberRequest, name: str, wanted: Query[ResultFilter]) -> Page[ResultOut]:
    """Check results, newest first."""
    product = find_product(name)
    given = {
        "name": wanted.check_name,
        "passed": wanted.passed,
        "severity": wanted.severity,
        "run": wanted.run_id,
        "executed_at__gte": wanted.since,
        "executed_at__lt": wanted.until,
    }
    results = results_of(product).filter(**{key: value for key, value in given.items() if value is not None})
    readable = open_table(request.member, product, via="check_results", required=False).may_see_messages
    return paginate(results, wanted, lambda result: _describe(result, in_full=readable), is_log=True)


@router.get("/products/{name}/score", response=Data[ScoreOut])
def get_score(request: MemberRequest, name: str) -> Data[ScoreOut]:
    """The 30-day score and the counts behind it. With no results it is null."""
    share = scores.pass_rate_of(find_product(name))
    return Data(data=ScoreOut(quality_score=share.percent, passing_checks=share.passed, total_checks=share.total))


def _describe(result: CheckResult, *, in_full: bool) -> ResultOut:
    out = ResultOut(
        check_name=result.name,
        type=result.type,
        passed=result.passed,
        severity=result.severity,
        executed_at=result.executed_at,
        run_id=result.run_id,
        partition=result.run.day,
        summary=result.summary,
    )
    if in_full:
        out.message, out.expected, out.observed = result.message, result.expected, result.observed
        out.metadata_json, out.sample = result.metadata, result.sample
    return out
