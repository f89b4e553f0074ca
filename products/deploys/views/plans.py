from collections.abc import Iterator
from contextlib import contextmanager
from uuid import UUID

from django.contrib import messages
from django.core.paginator import Paginator
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_POST, require_safe

from products.deploys import actions, queries
from products.deploys.approvers import approvals_asked_of
from products.deploys.models import Deployment
from products.deploys.sources import PlanSources
from products.registry.queries import get_product
from tenants.errors import Conflict
from tenants.web.request import MemberRequest


@require_safe
def plan(request: MemberRequest, pk: UUID) -> HttpResponse:
    return _plan_page(request, pk)


@require_POST
def deploy(request: MemberRequest, pk: UUID) -> HttpResponse:
    shown = queries.get_plan(pk, member=request.member)
    consent = {name: name in request.POST for name in ("force", "lower_level", "run")}
    try:
        return redirect(actions.deploy(shown, actor=request.member, **consent))
    except Conflict as refusal:
        return _plan_page(request, pk, refusal)


@require_POST
def request_clearances(request: MemberRequest, pk: UUID) -> HttpResponse:
    asked = actions.request_clearances(queries.get_plan(pk, member=request.member), actor=request.member)
    if teams := sorted({each.source.owner.slug for each in asked}):
        messages.success(request, f"Your request is with {' and '.join(teams)}. You are told when it is answered.")
    return plan_again(request, pk)


@require_POST
def plan_again(request: MemberRequest, pk: UUID) -> HttpResponse:
    earlier = queries.get_plan(pk, member=request.member)
    sources = PlanSources.model_validate(earlier.sources)
    return redirect(actions.make_plan(earlier.folders, actor=request.member, origin=earlier.origin, sources=sources))


@require_POST
def plan_registered(request: MemberRequest, domain: str, name: str) -> HttpResponse:
    return redirect(actions.plan_registered(get_product(domain, name), actor=request.member))


@require_POST
def plan_restore(request: MemberRequest, domain: str, name: str, number: str) -> HttpResponse:
    version = queries.get_version(get_product(domain, name), number)
    return redirect(actions.plan_restore(version, actor=request.member))


@require_safe
def deployment(request: MemberRequest, pk: UUID) -> HttpResponse:
    found = queries.get_deployment(pk, member=request.member)
    results = queries.deployed_products(found)
    replaced = [each for each in results if found.status == Deployment.Status.SUCCEEDED and not each.live]
    context = {
        "deployment": found,
        "plan": found.plan,
        "results": results,
        "replaced": replaced,
        "is_author": found.plan.made_by_id == request.member.pk,
        "approvals": found.approvals.select_related("team", "given_by__user").order_by("team__slug"),
        "may_approve": approvals_asked_of(request.member).filter(deployment=found, given_by=None).exists(),
    }
    return render(request, "deploys/deployment.html", context)


@require_safe
def approvals(request: MemberRequest) -> HttpResponse:
    page = Paginator(queries.awaiting_approval(request.member), 50).get_page(request.GET.get("page"))
    return render(request, "deploys/approvals.html", {"page": page})


@require_POST
def approve(request: MemberRequest, pk: UUID) -> HttpResponse:
    found = queries.get_deployment(pk, member=request.member)
    with _noting_conflict(request):
        actions.approve(found, actor=request.member)
    return redirect(found)


@require_POST
def reject(request: MemberRequest, pk: UUID) -> HttpResponse:
    found = queries.get_deployment(pk, member=request.member, with_plan=False)
    with _noting_conflict(request):
        actions.reject(found, actor=request.member, reason=request.POST.get("reason", ""))
    return redirect(found)


@contextmanager
def _noting_conflict(request: MemberRequest) -> Iterator[None]:
    """Someone else, or another tab, has decided first. The deployment's page shows how."""
    try:
        yield
    except Conflict as refusal:
        messages.warning(request, refusal.message)


def _plan_page(request: MemberRequest, pk: UUID, refusal: Conflict | None = None) -> HttpResponse:
    shown = queries.get_plan(pk, member=request.member)
    context = {
        "plan": shown,
        "report": shown.report,
        "deployment": Deployment.objects.filter(plan=shown).first(),
        "refusal": refusal,
    }
    return render(request, "deploys/plan.html", context, status=refusal.status if refusal else 200)
