"""The Versions tab's buttons that pause, deprecate and retire."""

from django.http import HttpResponse
from django.shortcuts import redirect
from django.views.decorators.http import require_POST

from products.deploys import actions
from products.registry.queries import get_product
from tenants.web.request import MemberRequest


@require_POST
def pause(request: MemberRequest, domain: str, name: str) -> HttpResponse:
    actions.pause(get_product(domain, name), actor=request.member, reason=request.POST.get("reason", ""))
    return redirect("deploys:versions", domain, name)


@require_POST
def resume(request: MemberRequest, domain: str, name: str) -> HttpResponse:
    actions.resume(get_product(domain, name), actor=request.member)
    return redirect("deploys:versions", domain, name)


@require_POST
def deprecate(request: MemberRequest, domain: str, name: str) -> HttpResponse:
    actions.deprecate(get_product(domain, name), actor=request.member, notice=request.POST.get("notice", ""))
    return redirect("deploys:versions", domain, name)


@require_POST
def reinstate(request: MemberRequest, domain: str, name: str) -> HttpResponse:
    actions.reinstate(get_product(domain, name), actor=request.member)
    return redirect("deploys:versions", domain, name)


@require_POST
def retire(request: MemberRequest, domain: str, name: str) -> HttpResponse:
    actions.retire(get_product(domain, name), actor=request.member)
    return redirect("deploys:versions", domain, name)
