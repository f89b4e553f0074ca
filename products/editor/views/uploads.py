"""The page that says what an upload would do, and the ways on from it."""

from dataclasses import replace

from django.contrib import messages
from django.core.exceptions import ValidationError
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_POST, require_safe

from engine.manifests import FileUploadInput
from engine.manifests.editing import FieldPath
from products.deploys import actions as deploys
from products.deploys.models import Deployment
from products.editor import tasks, upload_previews
from products.editor.questions import Question, SourceOptionsForm
from products.ingest.models import InputState, Upload, UploadPreview
from products.ingest.upload_effects import UploadEffect
from products.registry.queries import get_product
from tenants.errors import Invalid
from tenants.roles import require_developer
from tenants.web.request import MemberRequest

_ABSENT = "-"  # no column has this name


def _preview(request: MemberRequest, domain: str, name: str, pk: int) -> UploadPreview:
    product = get_product(domain, name)
    require_developer(request.member, product.owner)
    return upload_previews.get_preview(request.member, product, pk)


@never_cache
@require_safe
def preview(request: MemberRequest, domain: str, name: str, pk: int) -> HttpResponse:
    return _page(request, _preview(request, domain, name, pk))


@require_POST
def confirm(request: MemberRequest, domain: str, name: str, pk: int) -> HttpResponse:
    found = _preview(request, domain, name, pk)
    if _refresh(found) or request.POST.get("basis") != found.basis:
        messages.warning(request, "The input has changed since you looked, so nothing was loaded. Look again.")
        return redirect(found)
    if run := upload_previews.confirm(found, actor=request.member).run:
        return redirect(run)
    messages.success(request, f"The file is stored, and the next run of {found.product} will read it.")
    return redirect("runs:product", domain, name)


@require_POST
def cancel(request: MemberRequest, domain: str, name: str, pk: int) -> HttpResponse:
    upload_previews.cancel(_preview(request, domain, name, pk))
    messages.success(request, "The file was not loaded.")
    return redirect("runs:upload", domain, name)


@require_POST
def change_settings(request: MemberRequest, domain: str, name: str, pk: int) -> HttpResponse:
    """Deploys at once, unless the plan has a problem to show. The file is then read again."""
    found = _preview(request, domain, name, pk)
    _, state = upload_previews.target_of(found)
    form = _settings_form(request, found, state)
    if "old" in request.POST:
        settings = _column_settings(request, state)
    elif form.is_valid():
        settings = {(key,): form.options.get(key) for key in form.changed_settings}
    else:
        return _page(request, found, form)
    if not settings:
        messages.warning(request, "Nothing was changed.")
        return redirect(found)
    plan = deploys.plan_input_settings(state.table, found.input_id, settings, actor=request.member)
    if plan.report.verdict != "ready" or plan.report.approval_teams:
        return redirect(plan)
    return redirect(f"{found.get_absolute_url()}?after={deploys.deploy(plan, actor=request.member).pk}")


def _column_settings(request: MemberRequest, state: InputState) -> dict[FieldPath, object]:
    chosen = list(zip(request.POST.getlist("new"), request.POST.getlist("old"), strict=False))
    renamed = [(new, old) for new, old in chosen if new not in ("", _ABSENT)]
    if len(dict(renamed)) < len(renamed):
        raise Invalid("One new column was chosen for two missing ones.")
    settings: dict[FieldPath, object] = {("renamed_columns", new): old for new, old in renamed}
    if absent := [old for new, old in chosen if new == _ABSENT]:
        optional = state.declarations[0].ingestion_config.optional_columns
        settings["optional_columns",] = list(dict.fromkeys([*optional, *absent]))
    return settings


def _settings_form(request: MemberRequest, found: UploadPreview, state: InputState) -> SourceOptionsForm:
    input = state.declarations[0]
    assert isinstance(input, FileUploadInput)
    config = input.ingestion_config
    stated = config.model_dump(mode="json", exclude_unset=True, exclude_none=True)
    question = replace(Question(**found.result.get("question", {})), needs_answer=False)
    return SourceOptionsForm(request.POST or None, initial=stated, format=config.format, question=question)


def _refresh(found: UploadPreview) -> bool:
    if is_outdated := upload_previews.refresh(found):
        tasks.preview_upload.wake(found.pk)
    return is_outdated


def _page(request: MemberRequest, found: UploadPreview, form: SourceOptionsForm | None = None) -> HttpResponse:
    _refresh(found)
    table, state = upload_previews.target_of(found)
    answer, after = found.result, request.GET.get("after", "")
    context = {
        **answer,
        "product": found.product,
        "table": table,
        "preview": found,
        "waiting": state.uploads.filter(status=Upload.Status.PENDING).count(),
        "deployment": _unfinished_deployment(request, after),
        "form": form or _settings_form(request, found, state),
        "question": Question(**answer["question"]) if "question" in answer else None,
        "effect": UploadEffect.from_json(answer["effect"]) if "effect" in answer else None,
    }
    return render(request, "editor/upload_preview.html", context, status=422 if form else 200)


def _unfinished_deployment(request: MemberRequest, pk: str) -> Deployment | None:
    """The sender's own, unless it has succeeded."""
    try:
        return Deployment.objects.filter(pk=pk, plan__made_by=request.member).exclude(status="succeeded").first()
    except (ValueError, ValidationError):
        return None
