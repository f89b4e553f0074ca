from uuid import UUID

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_POST, require_safe

from engine import wire
from products.deploys.queries import awaiting_approval, get_deployment, get_plan
from products.previews import actions, queries
from products.previews.sql import authorize_preview_query
from products.serving.views.tabs import grid
from products.serving.views.workbench import SHOWN_ROWS, posted_sql
from tenants.errors import Forbidden, Invalid, Refused
from tenants.web.problems import render_with_refusal
from tenants.web.read_only import reads_only
from tenants.web.request import MemberRequest


@require_safe
def preview(request: MemberRequest, pk: UUID) -> HttpResponse:
    found = queries.get_preview(pk)
    origin = found.origin if found.made_by_id == request.member.pk else ""
    return render(
        request, "previews/preview.html", {"report": queries.describe(found, request.member), "origin": origin}
    )


@reads_only
def query(request: MemberRequest, pk: UUID) -> HttpResponse:
    """As in the workbench, a link may fill the SQL in, and only a POST runs it."""
    found = queries.get_preview(pk)
    sql = posted_sql(request) if request.method == "POST" else request.GET.get("sql", "")
    context: dict[str, object] = {"preview": found, "sql": sql}
    if request.method == "POST":
        try:
            opened = authorize_preview_query(found, request.member, sql, via="query")
            rows = opened.statement.first_rows(SHOWN_ROWS + 1)
        except Refused as error:
            return render_with_refusal(request, "previews/query.html", context, error)
        shown = grid(rows.schema, wire.records(rows.slice(0, SHOWN_ROWS)))
        context |= {"grid": shown, "cut": rows.num_rows > SHOWN_ROWS, "from_production": list(opened.read)}
    return render(request, "previews/query.html", context)


@require_POST
def preview_plan(request: MemberRequest, pk: UUID) -> HttpResponse:
    """For the plan's author, and those who are asked to approve its deploy."""
    waiting = awaiting_approval(request.member).filter(plan=pk).first()
    plan = get_deployment(waiting.pk, member=request.member).plan if waiting else get_plan(pk, member=request.member)
    try:
        return redirect(actions.request_preview(plan.folders, actor=request.member))
    except (Invalid, Forbidden) as refusal:
        messages.error(request, f"No preview can be made yet. {refusal.message}")
        return redirect(waiting or plan)
