from django.contrib import messages
from django.db.models.functions import Coalesce
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_POST, require_safe

from products.access import actions
from products.access.approvers import approvals_decidable_by, can_revoke, requests_waiting_for, require_approver
from products.access.forms import ExpiryForm, GrantForm, RequestForm
from products.access.history.reports import can_see_history
from products.access.input_access import why_denied
from products.access.listings import (
    ended_grants,
    find_grant,
    grants_concerning,
    readable_with_reasons,
    readers_with_reasons,
    visible_grants,
    why_readable,
    with_list_details,
)
from products.access.mask_origins import clearances_concerning, inherited_masks
from products.access.models import Grant
from products.access.policies import policy_for
from products.access.queries import can_see_schema, derived_from, grants_held_by, open_grants, sources_needing_approval
from products.access.revocation import remaining_access
from products.access.scopes import can_see_scope, describe_policy, fits_columns, summarize_grant
from products.registry.models import Product
from products.registry.queries import get_product
from tenants.classification import Classification, rank
from tenants.errors import Invalid
from tenants.models import Member, Team
from tenants.roles import can_develop
from tenants.web.envelope import Paging, paginate_request
from tenants.web.forms import refusals_as_form_errors, refusals_as_messages
from tenants.web.read_only import allowed_while_suspended
from tenants.web.request import MemberRequest

RECENT_GRANTS_SHOWN = 10


def product_access(request: MemberRequest, domain: str, name: str) -> HttpResponse:
    """The Access tab. A POST grants access."""
    product, me = get_product(domain, name), request.member
    if request.method == "POST":
        require_approver(me, product)
    form = GrantForm(request.POST or None, product=product, member=me)
    if form.is_valid():
        with refusals_as_form_errors(form):
            messages.success(request, summarize_grant(actions.grant_access(product, **form.cleaned_data, actor=me)))
            return _redirect_to_access_tab(product)
    shown = visible_grants(product, to=me)
    context = {
        "product": product,
        **_own_access_context(product, me),
        "grants": _with_allowed_actions(list(with_list_details(shown & open_grants())), me),
        "ended": ended_grants(shown).order_by(Coalesce("ended_at", "expires_at").desc())[:RECENT_GRANTS_SHOWN],
        "sees_history": can_see_history(me, product),
        "readers": readers_with_reasons(product, Paging.from_request(request, limit=20)),
        "other_teams": _other_approving_teams(product),
        "inherited_masks": inherited_masks(product) if product.reads_masked and can_see_schema(me, product) else [],
        "may_view_as": product.table_id and actions.may_view_as(me, product),
    }
    if can_develop(me, product.owner):
        context |= {
            "form": form,
            "teams": Team.objects.all(),
            "higher_levels": Classification.values[rank(product.classification) + 1 :],
            "derived_count": derived_from([product]).count(),
        }
    return render(request, "access/product.html", context)


@require_safe
def ended_grant_list(request: MemberRequest, domain: str, name: str) -> HttpResponse:
    product = get_product(domain, name)
    page = paginate_request(request, ended_grants(visible_grants(product, to=request.member)))
    rows = [_row(grant, request.member) for grant in page.data]
    context = {"product": product, "rows": rows, "pagination": page.pagination}
    return render(request, "access/ended.html", context)


def request_access(request: MemberRequest, domain: str, name: str) -> HttpResponse:
    product = get_product(domain, name)
    form = RequestForm(request.POST or None, product=product, member=request.member)
    if form.is_valid():
        with refusals_as_form_errors(form):
            grant = actions.request_access(product, **form.cleaned_data, actor=request.member)
            messages.success(request, f"Your request is with {' and '.join(grant.waiting_for)}.")
            return _redirect_to_access_tab(product)
    context = {"product": product, "form": form, "other_teams": _other_approving_teams(product)}
    return render(request, "access/request.html", context)


@require_POST
def raise_level(request: MemberRequest, domain: str, name: str) -> HttpResponse:
    product = get_product(domain, name)
    if (level := request.POST.get("classification", "")) not in Classification.values:
        raise Invalid("Choose one of the four levels.", field="classification")
    actions.raise_level(product, level, actor=request.member)
    messages.success(request, f"{product} is {level}. Say so in its product.yaml before the next deploy.")
    return _redirect_to_access_tab(product)


@require_safe
def inbox(request: MemberRequest) -> HttpResponse:
    me = request.member
    waiting = paginate_request(request, requests_waiting_for(me))
    own = with_list_details(grants_concerning(me).filter(first=False))[:RECENT_GRANTS_SHOWN]
    context = {"waiting": _with_allowed_actions(waiting.data, me), "pagination": waiting.pagination}
    context["clearances"] = clearances_concerning(me).filter(state="pending")[:RECENT_GRANTS_SHOWN]
    return render(request, "access/inbox.html", {**context, "own": _with_allowed_actions(list(own), me)})


@require_safe
def my_access(request: MemberRequest) -> HttpResponse:
    me = request.member
    context = {
        "grants": _with_allowed_actions(list(with_list_details(grants_held_by(me))), me),
        "products": readable_with_reasons(me, Paging.from_request(request)),
    }
    return render(request, "access/mine.html", context)


@require_POST
def approve(request: MemberRequest, pk: int) -> HttpResponse:
    grant, form = find_grant(pk), ExpiryForm(request.POST)
    with refusals_as_messages(request):
        if not form.is_valid():
            raise Invalid("Give the last day as a date, or leave it empty.", field="expires_at")
        terms = form.cleaned_data
        if "row_filter" in request.POST:  # boxes that are not ticked are not sent
            terms |= {"unmask": request.POST.getlist("unmask"), "row_filter": request.POST["row_filter"]}
        messages.success(request, summarize_grant(actions.approve_request(grant, **terms, actor=request.member)))
    return _redirect_back(request, grant)


@require_POST
def deny(request: MemberRequest, pk: int) -> HttpResponse:
    grant = find_grant(pk)
    with refusals_as_messages(request):
        actions.deny_request(grant, note=request.POST.get("note", ""), actor=request.member)
        messages.success(request, f"Denied {grant.reader} access to {grant.product}.")
    return _redirect_back(request, grant)


@require_POST
@allowed_while_suspended
def revoke(request: MemberRequest, pk: int) -> HttpResponse:
    grant = find_grant(pk)
    with refusals_as_messages(request):
        grant = actions.revoke_grant(grant, note=request.POST.get("note", ""), actor=request.member)
        remaining = remaining_access([grant])[grant.pk]
        messages.success(request, f"Ended the grant on {grant.product} for {grant.reader}. {remaining}")
    return _redirect_back(request, grant)


def _own_access_context(product: Product, member: Member) -> dict[str, object]:
    if policy := policy_for(member, product):
        seen = describe_policy(policy) if policy.hides_anything else ""
        return {"can_read": True, "why": why_readable(member, product), "seen": seen}
    asked = (grants_concerning(member) & open_grants()).filter(product=product, state=Grant.State.PENDING)
    return {"asked": with_list_details(asked).first(), "why": why_denied(member, product)}


def _with_allowed_actions(grants: list[Grant], member: Member) -> list[dict[str, object]]:
    """Each grant with what the member may do about it. `revoke` says what its holders would keep."""
    deciding = set(approvals_decidable_by(member).filter(grant__in=grants).values_list("grant", flat=True))
    revocable = remaining_access([grant for grant in grants if grant.is_open and can_revoke(member, grant)])
    return [
        _row(grant, member) | {"decide": grant.pk in deciding, "revoke": revocable.get(grant.pk)} for grant in grants
    ]


def _row(grant: Grant, member: Member) -> dict[str, object]:
    shown = can_see_scope(member, grant)
    broken = shown and grant.status == Grant.State.ACTIVE and not fits_columns(grant)
    return {"grant": grant, "shows_scope": shown, "broken": broken}


def _other_approving_teams(product: Product) -> list[Team]:
    return list(Team.objects.filter(products__in=sources_needing_approval(product)).distinct())


def _redirect_to_access_tab(product: Product) -> HttpResponse:
    return redirect("access:product", product.domain, product.name)


def _redirect_back(request: MemberRequest, grant: Grant) -> HttpResponse:
    origin = request.POST.get("from")
    return redirect(f"access:{origin}") if origin in ("inbox", "mine") else _redirect_to_access_tab(grant.product)
