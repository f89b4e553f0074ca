from django.http import HttpResponse
from django.shortcuts import render
from django.utils import timezone

from products.access.actions import open_table
from products.registry.queries import get_product, table_of
from products.runs.models import CheckResult
from quality import charts, results, scores
from quality.models import DailyScore
from quality.monitors.queries import row_bands
from quality.slas.sensor import sensor_status
from quality.slas.status import sla_statuses
from quality.views.monitors import monitors_card
from tenants.web.request import MemberRequest

_DAYS_FOR_A_TREND = 7


def quality_tab(request: MemberRequest, domain: str, name: str) -> HttpResponse:
    product = get_product(domain, name)
    table, today = table_of(product), scores.day_of(timezone.now())
    runs = results.checked_runs(table)
    checks = results.check_histories(table, runs)
    share = scores.pass_rate_of(product)
    days = scores.by_day(DailyScore.objects.filter(product=product), first=today - scores.TREND_SPAN)
    view = open_table(request.member, product, via="check_results", required=False) if runs else None
    readable = bool(view and view.may_see_messages)
    chosen = next((each for each in checks if each.name == request.GET.get("check")), checks[0] if checks else None)
    by_run = bool(checks) and len(days) < _DAYS_FOR_A_TREND
    context = {
        "product": product,
        "share": share,
        "slas": sla_statuses(table),
        "sensor": sensor_status(),
        "checks": checks,
        "declares_checks": bool(table.definition.quality.checks),
        "readable": readable,
        "chosen": chosen,
        "by_run": by_run,
        "trend": charts.score_by_run(runs, checks) if by_run else charts.score_trend(days, today, share),
        "monitors": monitors_card(request, table, may_see_values=bool(view and view.is_unrestricted)),
        "volume": charts.volume(runs, row_bands(runs)) if runs else None,
        "durations": charts.durations(runs),
    }
    if readable and chosen:
        series = CheckResult.objects.filter(run__in=runs, name=chosen.name).exclude(value=None)
        if numbers := list(series.defer("sample", "metadata").order_by("run")):
            context["observed"] = charts.observed_values(numbers)
    return render(request, "quality/product.html", context)
