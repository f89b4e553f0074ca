from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_safe

from products.access.queries import can_see_schema
from products.erasure import actions, queries
from products.erasure.forms import ErasureForm
from products.erasure.models import Step
from products.registry.queries import get_product, table_of
from tenants.errors import Forbidden
from tenants.roles import can_develop, require_developer
from tenants.web.envelope import paginate_request
from tenants.web.forms import refusals_as_form_errors
from tenants.web.request import MemberRequest


@require_safe
def erasures(request: MemberRequest, domain: str, name: str) -> HttpResponse:
    product, member = get_product(domain, name), request.member
    page = paginate_request(request, queries.erasures_of(product, viewer=member))
    context = {"product": product, "page": page, "may_erase": can_develop(member, product.owner)}
    return render(request, "erasure/list.html", context)


def erase(request: MemberRequest, domain: str, name: str) -> HttpResponse:
    """The first POST is the dry run, and the one from its page erases. The key is never in an address."""
    product, actor = get_product(domain, name), request.member
    require_developer(actor, product.owner)
    form, preview, output = ErasureForm(request.POST or None), None, table_of(product).definition.output
    if can_see_schema(actor, product):
        form.offer_columns([each.name for each in output.columns if each.type.name in ("string", "integer")])
    if form.is_valid() and "change" not in request.POST:
        key, reason, confirm = form.parsed_key(), form.cleaned_data["reason"], request.POST.getlist("confirm")
        try:
            with refusals_as_form_errors(form):
                if "erase" in request.POST:
                    return redirect(actions.request_erasure(product, key, reason=reason, confirm=confirm, actor=actor))
                preview = actions.preview(product, key, actor=actor)
        except Forbidden as refusal:
            form.add_error(None, refusal.message)
    return render(request, "erasure/erase.html", {"product": product, "form": form, "preview": preview})


@require_safe
def detail(request: MemberRequest, pk: int) -> HttpResponse:
    erasure = queries.find_erasure(pk, viewer=request.member)
    reached = Step.values.index(erasure.step)
    steps = [
        (label, "succeeded" if place < reached else erasure.status if place == reached else "pending")
        for place, label in enumerate(Step.labels[:-1])
    ]
    context = {"erasure": erasure, "product": erasure.product, "steps": steps, "is_open": not erasure.finished_at}
    return render(request, "erasure/detail.html", context)
