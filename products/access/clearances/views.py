from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_POST, require_safe

from products.access import actions
from products.access.mask_origins import clearances_concerning, clearances_decidable_by, find_clearance
from tenants.web.envelope import paginate_request
from tenants.web.forms import refusals_as_messages
from tenants.web.read_only import allowed_while_suspended
from tenants.web.request import MemberRequest


@require_safe
def clearance_list(request: MemberRequest) -> HttpResponse:
    page = paginate_request(request, clearances_concerning(request.member))
    return render(request, "access/clearance_list.html", {"clearances": page.data, "pagination": page.pagination})


@require_safe
def clearance(request: MemberRequest, pk: int) -> HttpResponse:
    found = find_clearance(pk, request.member)
    decides = clearances_decidable_by(request.member).filter(pk=pk).exists()
    return render(request, "access/clearance.html", {"clearance": found, "decides": decides})


@require_POST
def approve(request: MemberRequest, pk: int) -> HttpResponse:
    with refusals_as_messages(request):
        given = actions.approve_clearance(find_clearance(pk, request.member), actor=request.member)
        messages.success(request, f"Cleared {given}.")
    return redirect("access:clearance", pk)


@require_POST
@allowed_while_suspended
def revoke(request: MemberRequest, pk: int) -> HttpResponse:
    note = request.POST.get("note", "")
    with refusals_as_messages(request):
        ended = actions.end_clearance(find_clearance(pk, request.member), note=note, actor=request.member)
        messages.success(request, f"The clearance of {ended} is {ended.state}.")
    return redirect("access:clearance", pk)
