"""The forms beside the editor's code."""

from uuid import UUID

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_POST

from engine.manifests import Files
from engine.manifests.problems import InvalidValue
from products.editor import drafts, queries, tasks, trials
from products.editor.models import Draft
from products.editor.sections.fields import label_of
from products.editor.sections.form import PlaceForm, without_item
from products.editor.sections.listings import listings_in, name_of, noun_of, summary_of
from products.editor.sections.places import SECTIONS, Place, Section
from products.editor.validation import check_draft, verdict_of
from products.editor.versions import with_version_following
from tenants.errors import Conflict, Forbidden, NotFound
from tenants.web.request import MemberRequest

_CHANGED = "Someone changed this while you had it open, so nothing was saved."


@never_cache
def section(request: MemberRequest, pk: UUID, slug: str) -> HttpResponse:
    draft = queries.get_draft(request.member, pk)
    if not draft.files:
        return redirect(draft)
    context: dict[str, object] = {"draft": draft, "section": _section(slug)}
    try:
        place = _place(request, draft.files, slug)
    except InvalidValue as invalid:
        return _page(request, draft, context | {"unreadable": invalid})
    form = PlaceForm(request.POST if request.method == "POST" else None, place=place, files=draft.files)
    if form.is_bound and request.POST.get("seen") != form.fingerprint:
        form.is_valid()
        form.add_error(None, f"{_CHANGED} Saving again replaces their values with yours.")
    elif (files := _valid_files(request, draft, form)) is not None:
        _save(request, draft, files)
        return redirect("editor:section", pk, slug)
    return _page(request, draft, context | {"place": place, "form": form}, status=422 if form.errors else 200)


@require_POST
def remove(request: MemberRequest, pk: UUID, slug: str) -> HttpResponse:
    def without(files: Files) -> Files:
        place = _place(request, files, slug)
        if not place.is_item or place.is_new or place.fingerprint != request.POST.get("seen"):
            raise Conflict(_CHANGED)
        return without_item(files, place)

    drafts.change_draft(queries.get_draft(request.member, pk), without, actor=request.member)
    messages.success(request, "Removed from the draft.")
    return redirect("editor:section", pk, slug)


def try_check(request: MemberRequest, pk: UUID) -> HttpResponse:
    """POST tries the check as it is filled in, without saving it. GET asks for the result."""
    draft, member = queries.get_draft(request.member, pk), request.member
    context: dict[str, object] = {"draft": draft}
    if request.method == "POST":
        try:
            place = _place(request, draft.files, "checks")
        except InvalidValue as invalid:
            raise Conflict(invalid.message) from None
        form = PlaceForm(request.POST, place=place, files=draft.files)
        if not (form.is_check and form.is_valid()):
            return render(request, "editor/trial.html", context)
        if (files := _valid_files(request, draft, form)) is None:
            errors = [error for errors in form.errors.values() for error in errors]
            return render(request, "editor/trial.html", context | {"errors": errors})
        tasks.do_job.wake(trials.request_trial(draft, files, int(place.path[-1]), actor=member).pk)
    try:
        context["job"] = trials.last_trial(draft, actor=member)
    except Forbidden as refusal:
        context["errors"] = [refusal.message]
    return render(request, "editor/trial.html", context)


@require_POST
def raise_version(request: MemberRequest, pk: UUID) -> HttpResponse:
    return redirect(drafts.change_draft(queries.get_draft(request.member, pk), lambda same: same, actor=request.member))


def _section(slug: str) -> Section:
    if slug not in SECTIONS:
        raise NotFound("The editor has no such section.")
    return SECTIONS[slug]


def _place(request: MemberRequest, files: Files, slug: str) -> Place:
    return Place.find(_section(slug), files, request.GET.get("at", ""), kind=request.GET.get("type", ""))


def _valid_files(request: MemberRequest, draft: Draft, form: PlaceForm) -> Files | None:
    """The draft's files as the form would leave them. None if it has errors."""
    if not form.is_valid():
        return None
    try:
        files = form.applied()
    except InvalidValue as invalid:
        form.add_error(None, f"{invalid.message} {invalid.fix}")
        return None
    numbered = with_version_following(draft.product, files, before=draft.files)
    form.add_problems(check_draft(draft, numbered, request.member).problems)
    return None if form.errors else files


def _save(request: MemberRequest, draft: Draft, files: Files) -> None:
    edits = {
        path: drafts.Edit(draft.files.get(path), text) for path, text in files.items() if text != draft.files.get(path)
    }

    def merge(latest: Files) -> Files:
        if any(latest.get(path) != edit.was for path, edit in edits.items()):
            raise Conflict(f"{_CHANGED} Go back, and save again.")
        return drafts.with_edits(latest, edits)

    drafts.change_draft(draft, merge, actor=request.member)
    messages.success(request, "Saved in the draft. Nothing changes for readers until you deploy it.")


def _page(request: MemberRequest, draft: Draft, context: dict[str, object], status: int = 200) -> HttpResponse:
    proposal = check_draft(draft, draft.files, request.member)
    errors = [problem for problem in proposal.problems if problem.severity == "error"]
    context |= verdict_of(proposal) | {
        "sections": [(each, sum(map(each.holds, errors))) for each in SECTIONS.values()],
        "version": proposal.metadata.version if proposal.metadata else "",
    }
    if isinstance(place := context.get("place"), Place) and isinstance(form := context["form"], PlaceForm):
        context |= {
            "listings": listings_in(place, proposal.problems),
            "groups": [(label_of(key or place.key), fields) for key, fields in form.groups.items()],
            "heading": _heading(place),
            "about": summary_of(place),
            "back": reverse("editor:section", args=[draft.pk, place.section.slug]) if place.address else "",
        }
    return render(request, "editor/section.html", context, status=status)


def _heading(place: Place) -> str:
    if place.is_new:
        return " ".join(filter(None, ["New", place.shape.tags.get("type", "").replace("_", " "), noun_of(place)]))
    if place.is_item:
        return f"{noun_of(place).capitalize()} {name_of(place)}"
    return "How the input is read" if place.key == "ingestion_config" else place.section.title
