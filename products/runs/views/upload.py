from django.conf import settings
from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse
from django.views.decorators.csrf import csrf_exempt, csrf_protect
from django.views.decorators.http import require_POST
from django_htmx.http import HttpResponseClientRedirect

from engine.sources.files import PACKED_SUFFIXES, SUFFIXES
from products.ingest.actions import save_upload, withdraw_upload
from products.ingest.models import Upload, UploadPreview
from products.ingest.queries import find_in_input
from products.ingest.storage import TooLarge
from products.registry.models import Product
from products.registry.queries import get_product, table_of
from products.runs.actions.starting import upload_inputs, upload_target
from products.runs.uploading import file_in
from tenants.errors import Invalid
from tenants.roles import require_developer
from tenants.web.request import MemberRequest

_SUFFIXES = {format: ",".join([*suffixes, *PACKED_SUFFIXES]) for format, suffixes in SUFFIXES.items()}


# `_store` checks the token. It is in the body, which the middleware would read with no way to explain a refusal.
@csrf_exempt
def upload(request: MemberRequest, domain: str, name: str) -> HttpResponse:
    product = get_product(domain, name)
    require_developer(request.member, product.owner)
    if request.method != "POST":
        return _page(request, product)
    try:
        return _store(request, product)
    except (Invalid, TooLarge) as refusal:
        return _page(request, product, refusal.message)


@csrf_protect
def _store(request: MemberRequest, product: Product) -> HttpResponse:
    file, input_id = file_in(request, product), request.GET.get("input", "")
    upload_target(product, input_id, actor=request.member)
    saved = save_upload(file)
    answer = redirect(
        UploadPreview.objects.create(
            product=product,
            input_id=input_id,
            sent_by=request.member,
            name=saved.name,
            location=saved.location,
            size=saved.size,
        )
    )
    return HttpResponseClientRedirect(answer.url) if request.htmx else answer


@require_POST
def withdraw(request: MemberRequest, domain: str, name: str, input_id: str, pk: int) -> HttpResponse:
    found = find_in_input(Upload, get_product(domain, name), input_id, pk)
    withdraw_upload(found, actor=request.member)
    messages.success(request, "Withdrew the upload.")
    return redirect(reverse("ingest:product", args=[domain, name], query={"major": found.state.table.major}))


def _page(request: MemberRequest, product: Product, error: str = "") -> HttpResponse:
    context = {
        "product": product,
        "inputs": [(each, _SUFFIXES[each.ingestion_config.format]) for each in upload_inputs(table_of(product))],
        "previews": UploadPreview.objects.filter(product=product, sent_by=request.member).order_by("pk"),
        "limit": settings.UPLOAD_MAX_BYTES,
        "error": error,
    }
    return render(request, "runs/upload.html", context, status=422 if error else 200)
