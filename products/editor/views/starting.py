"""The ways to begin a product."""

from uuid import UUID

from django.db.models import Q
from django.http import HttpResponse, QueryDict
from django.shortcuts import redirect, render
from pydantic import TypeAdapter, ValidationError

from engine.manifests import Files, PartialDefinition
from engine.sources.files import format_of
from products.editor import archives, forms, queries, tasks, wizard
from products.editor.drafts import start_draft
from products.editor.models import Job
from products.editor.questions import LaterFilesForm, Question, SourceOptionsForm
from products.ingest.browsing import list_tables
from tenants.errors import Conflict, Invalid
from tenants.web.request import MemberRequest

_MAX_UPSTREAMS_LISTED = 30
_FILES = TypeAdapter(dict[str, str])


def new(request: MemberRequest) -> HttpResponse:
    queries.require_author(request.member)
    return render(request, "editor/new.html", {"has_team": queries.teams_for(request.member).exists()})


def from_file(request: MemberRequest) -> HttpResponse:
    queries.require_author(request.member)
    form = forms.FileForm(request.POST or None, request.FILES or None, member=request.member)
    if form.is_valid():
        file = request.FILES.getlist("file")[0]
        return _start_and_redirect(wizard.start_from_file(form.identity, file, actor=request.member))
    return render(request, "editor/from_file.html", {"form": form}, status=422 if form.errors else 200)


def from_table(request: MemberRequest) -> HttpResponse:
    member = request.member
    queries.require_author(member)
    databases = {each.name: each for each in queries.databases_for(member)}
    connection = databases.get(request.GET.get("connection", ""))
    context: dict[str, object] = {"databases": databases.values(), "connection": connection}
    if connection:
        try:
            tables = {table.name: table for table in list_tables(connection, actor=member)}
        except Conflict as refusal:
            context["error"] = refusal.message
        else:
            form = forms.TableForm(request.POST or None, member=member, connection=connection, tables=list(tables))
            if form.is_valid():
                table = tables[form.cleaned_data["table"]]
                return _start_and_redirect(wizard.start_from_table(form.identity, connection, table, actor=member))
            context["form"] = form if tables else None
    return render(request, "editor/from_table.html", context)


def from_products(request: MemberRequest, several: bool) -> HttpResponse:
    queries.require_author(request.member)
    form = forms.ProductsForm(request.POST or None, member=request.member, several=several)
    if form.is_valid():
        upstreams = form.cleaned_data["upstreams"].order_by("name")
        return redirect(wizard.start_from_products(form.identity, upstreams, actor=request.member))
    given = request.POST or request.GET
    text, readable = given.get("q", "").strip(), queries.upstreams_for(request.member).order_by("name", "domain")
    picked = list(readable.filter(pk__in=[pk for pk in given.getlist("upstreams") if pk.isdecimal() and len(pk) < 19]))
    matches = readable.filter(Q(name__icontains=text.replace(" ", "-")) | Q(domain__iexact=text))
    offered = list(matches.exclude(pk__in=[each.pk for each in picked])[: _MAX_UPSTREAMS_LISTED + 1])
    context = {
        "form": form,
        "several": several,
        "q": text,
        "picked": picked,
        "products": picked + offered[:_MAX_UPSTREAMS_LISTED],
        "more": len(offered) > _MAX_UPSTREAMS_LISTED,
    }
    return render(request, "editor/from_products.html", context)


def from_manifests(request: MemberRequest) -> HttpResponse:
    queries.require_author(request.member)
    form = forms.PasteForm(request.POST if "manifests" in request.POST else None)
    error = ""
    try:
        if request.method == "POST" and (files := _submitted_files(request, form)) is not None:
            return redirect(start_draft(files, actor=request.member))
    except Invalid as invalid:
        if form.is_bound:
            form.add_error("manifests", invalid.message)
        else:
            error = invalid.message
    status = 422 if request.method == "POST" else 200
    return render(request, "editor/from_manifests.html", {"form": form, "error": error}, status=status)


def _submitted_files(request: MemberRequest, form: forms.PasteForm) -> Files | None:
    if form.is_bound:
        return archives.from_pasted(**form.cleaned_data) if form.is_valid() else None
    if uploads := request.FILES.getlist("files"):
        return archives.from_uploads(uploads)
    try:
        # From an editor whose draft is gone.
        return _FILES.validate_json(request.POST.get("files", ""))
    except ValidationError:
        raise Invalid("Choose the product's files, or a zip of its folder.") from None


def proposal(request: MemberRequest, pk: UUID) -> HttpResponse:
    draft = queries.get_draft(request.member, pk)
    job = draft.jobs.filter(kind=Job.Kind.PROPOSAL, actor=request.member).last()
    if job is None or draft.files:
        return redirect("editor:section", pk, "columns")
    sample, question, answered = draft.samples.first(), Question(**job.result), job.request.get("options", {})
    format = question.format or (format_of(sample.name) if sample else None)
    posted = request.POST if job.ended_at else QueryDict()
    if (line := posted.get("picked_header", "")).isdecimal():
        return _start_and_redirect(wizard.try_again(job, {**answered, "header_row": line}))
    output = PartialDefinition(question.files).output if question.files else None
    is_confirming = output and "confirm" in posted
    form = SourceOptionsForm(
        None if is_confirming else posted or None, initial=answered, format=format, question=question
    )
    if form.is_valid():
        return _start_and_redirect(wizard.try_again(job, form.options if question.message or output else answered))
    earlier = {"later_files": (job.request.get("confirmed") or {}).get("later_files")}
    review = output and LaterFilesForm(posted if is_confirming else None, initial=earlier, output=output)
    if output and review and review.is_valid():
        key = [output.names.index(name) for name in review.cleaned_data["key"]]
        return _start_and_redirect(wizard.try_again(job, answered, {**review.cleaned_data, "key": key}))
    context = {
        "draft": draft,
        "job": job,
        "subject": sample or job.request["table"],
        "question": question,
        "form": form,
        "review": review,
        "pick": "pick-header" if format == "csv" and (output or question.key == "header_row") else "",
    }
    return render(request, "editor/proposal.html", context)


def _start_and_redirect(job: Job) -> HttpResponse:
    tasks.do_job.wake(job.pk)
    return redirect("editor:proposal", job.draft_id)
