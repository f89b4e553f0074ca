"""The editor's page, and what its script asks for."""

from uuid import UUID

from django.contrib import messages
from django.core.paginator import Paginator
from django.http import HttpResponse, JsonResponse
from django.shortcuts import redirect, render
from django.template.loader import render_to_string
from django.utils.http import content_disposition_header
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_POST
from pydantic import TypeAdapter, ValidationError

from engine.manifests import Files, PartialDefinition
from engine.manifests.schemas import json_schemas
from products.deploys.actions import make_plan
from products.editor import archives, columns, drafts, queries, samples, tasks
from products.editor.models import Draft, Job
from products.editor.sections.places import SECTIONS
from products.editor.validation import LISTED_PROBLEMS, check_draft, require_fitting_types, verdict_of
from products.previews.actions import request_preview
from products.previews.queries import describe, digest_of_folders, last_preview
from products.registry.queries import get_product
from tenants.errors import Forbidden, Invalid, Refused
from tenants.models import Member
from tenants.web.request import MemberRequest

_EDITS = TypeAdapter(dict[str, drafts.Edit])


def draft_list(request: MemberRequest) -> HttpResponse:
    queries.require_author(request.member)
    changed = queries.drafts_for(request.member).filter(revision__gt=0).order_by("-edited_at", "pk")
    page = Paginator(changed.defer("files", "product__table__version__files"), 50).get_page(request.GET.get("page"))
    return render(request, "editor/drafts.html", {"page": page})


def edit(request: MemberRequest, domain: str, name: str) -> HttpResponse:
    draft, section = drafts.draft_of(get_product(domain, name), actor=request.member), request.GET.get("section")
    return redirect("editor:section", draft.pk, section) if section in SECTIONS else redirect(draft)


@never_cache  # Back from the plan must not show the files as they were when the page was loaded
def draft(request: MemberRequest, pk: UUID) -> HttpResponse:
    draft = queries.get_draft(request.member, pk)
    if not draft.files and draft.jobs.filter(kind=Job.Kind.PROPOSAL, actor=request.member).exists():
        return redirect("editor:proposal", pk)
    context = {
        "state": _editor_state(draft, draft.files, request.member),
        "schemas": json_schemas(),
        "sections": [(each, 0) for each in SECTIONS.values()],
    }
    return render(request, "editor/draft.html", context | _preview_context(draft, request.member))


@never_cache
def sync(request: MemberRequest, pk: UUID) -> HttpResponse:
    """POST saves edits. GET asks whether anyone else has. Both answer with the files and their problems."""
    try:
        draft = queries.get_draft(request.member, pk)
        if request.method != "POST":
            if request.GET.get("after") == str(draft.revision):
                return HttpResponse(status=204)
            return JsonResponse(_editor_state(draft, draft.files, request.member))
        if request.content_type == "multipart/form-data":  # read as a form by now, so its body is gone
            raise Invalid("Send the edits as JSON.")
        edits = _EDITS.validate_json(request.body)
        draft = drafts.save_draft(draft, edits, actor=request.member)
    except ValidationError:
        return JsonResponse({"refusal": "A file holds something that is not text."}, status=422)
    except Refused as refusal:
        return JsonResponse({"refusal": refusal.message}, status=refusal.status)
    return JsonResponse(_editor_state(draft, drafts.with_edits(draft.files, edits), request.member))


def _editor_state(draft: Draft, shown: Files, member: Member) -> dict[str, object]:
    proposal = check_draft(draft, shown, member)
    verdict = verdict_of(proposal)
    return {
        "revision": draft.revision,
        "editors": draft.editors,
        "files": draft.files,
        "problems": [problem.as_json() for problem in proposal.problems[:LISTED_PROBLEMS]],
        "verdict": render_to_string("editor/verdict.html", verdict),
        "vocabulary": queries.completion_names(proposal, member),
    }


def names(request: MemberRequest) -> HttpResponse:
    queries.require_author(request.member)
    found = queries.search_names(request.member, request.GET.get("kind", ""), request.GET.get("text", ""))
    return JsonResponse({"names": found})


@require_POST
def import_files(request: MemberRequest, pk: UUID) -> HttpResponse:
    draft = queries.get_draft(request.member, pk)
    try:
        files = archives.from_uploads(request.FILES.getlist("files"))
        edits = {path: drafts.Edit(draft.files.get(path), text) for path, text in files.items()}
        drafts.save_draft(draft, edits, actor=request.member)
    except Invalid as invalid:
        messages.error(request, invalid.message)
    else:
        messages.success(request, f"Imported {', '.join(files) or 'nothing'}.")
    return redirect(draft)


def export(request: MemberRequest, pk: UUID) -> HttpResponse:
    draft = queries.get_draft(request.member, pk)
    disposition = {"Content-Disposition": content_disposition_header(True, f"{draft.name}.zip")}
    return HttpResponse(archives.to_zip(draft.name, draft.files), content_type="application/zip", headers=disposition)


def preview(request: MemberRequest, pk: UUID) -> HttpResponse:
    """POST starts a preview of the draft, on any files that come with it. GET asks for the last one."""
    draft, member, refusal = queries.get_draft(request.member, pk), request.member, ""
    if request.method == "POST":
        reading = PartialDefinition(draft.files)
        kept = queries.samples_of(draft, member, reading)
        for input_id in queries.upload_inputs(reading):
            for file in request.FILES.getlist(f"sample-{input_id}")[:1]:
                samples.attach(draft, input_id, samples.save(file), actor=member, replacing=kept.get(input_id))
        try:
            request_preview(
                [draft.files],
                actor=member,
                origin=draft.get_absolute_url(),
                editing=draft.product,
                samples={name: each.location for name, each in queries.samples_of(draft, member, reading).items()},
            )
        except (Invalid, Forbidden) as error:
            refusal = error.message
    if request.htmx:
        return render(request, "editor/preview.html", _preview_context(draft, member) | {"refusal": refusal})
    if refusal:
        messages.error(request, f"No preview can be made yet. {refusal}")
    return redirect(f"{draft.get_absolute_url()}#preview")


def _preview_context(draft: Draft, member: Member) -> dict[str, object]:
    reading, last = PartialDefinition(draft.files), last_preview(member, origin=draft.get_absolute_url())
    kept = queries.samples_of(draft, member, reading)
    return {
        "draft": draft,
        "uploads": [(each, kept.get(each)) for each in queries.upload_inputs(reading)],
        "report": last and describe(last, member),
        "previewed_revision": draft.revision if last and last.digest == digest_of_folders([draft.files]) else -1,
    }


@require_POST
def update_columns(request: MemberRequest, pk: UUID) -> HttpResponse:
    draft = queries.get_draft(request.member, pk)
    try:
        changes = columns.update_columns(draft, actor=request.member)
    except Refused as refusal:
        messages.error(request, f"The columns are as they were. {refusal.message}")
    else:
        messages.success(request, " ".join(changes) or "The columns match the SQL already.")
    if request.POST.get("section") == "columns":
        return redirect("editor:section", pk, "columns")
    return redirect(f"{draft.get_absolute_url()}#output.yaml")


@require_POST
def plan(request: MemberRequest, pk: UUID) -> HttpResponse:
    draft = queries.get_draft(request.member, pk)
    try:
        drafts.change_draft(draft, lambda same: same, actor=request.member)  # which sets its version
        require_fitting_types(draft, request.member)
        made = make_plan([draft.files], actor=request.member, origin=draft.get_absolute_url(), editing=draft.product)
    except (Invalid, Forbidden) as refusal:
        messages.error(request, f"No plan can be made yet. {refusal.message}")
        return redirect(draft)
    return redirect(made)


@require_POST
def discard(request: MemberRequest, pk: UUID) -> HttpResponse:
    draft = queries.get_draft(request.member, pk)
    drafts.discard_draft(draft, actor=request.member)
    tasks.hand_over_samples.wake()
    messages.success(request, f"The draft of {draft.name} was discarded.")
    return redirect(draft.product or "editor:drafts")
