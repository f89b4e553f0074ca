"""The tables that were ticked on a connection's page become products."""

from urllib.parse import urlencode
from uuid import UUID

from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_safe

from engine.scaffold.from_data import product_names
from products.editor import queries, table_imports, tasks
from products.editor.forms import TablesForm
from products.editor.models import TableImport
from products.ingest.browsing import list_tables
from tenants.errors import Conflict, first_or_not_found
from tenants.web.request import MemberRequest


def from_tables(request: MemberRequest) -> HttpResponse:
    member = request.member
    queries.require_author(member)
    databases = {each.name: each for each in queries.databases_for(member)}
    if not (connection := databases.get(request.GET.get("connection", ""))):
        return redirect("editor:from_table")
    try:
        listed = list_tables(connection, actor=member)
    except Conflict:
        return redirect("ingest:browse", connection.name)  # which says why
    ticked = set((request.POST or request.GET).getlist("tables"))
    tables = [table for table in listed if table.name in ticked]
    initial = {**request.GET.dict(), "tables": [table.name for table in tables]}
    form = TablesForm(request.POST or None, initial=initial, member=member, connection=connection, tables=tables)
    if form.is_valid():
        chosen, capture = form.cleaned_data["tables"], form.cleaned_data.get("reading") == "cdc"
        job = table_imports.start_import(connection, chosen, form.identity, form.options, capture=capture, actor=member)
        tasks.import_tables.wake(job.pk)
        return redirect(job)
    rows = zip(tables, product_names(table.name for table in tables).values(), strict=True)
    return render(request, "editor/from_tables.html", {"connection": connection, "form": form, "tables": list(rows)})


@require_safe
def progress(request: MemberRequest, pk: UUID) -> HttpResponse:
    mine = TableImport.objects.filter(pk=pk, actor=request.member).select_related("connection")
    job = first_or_not_found(mine, "There is no such import. One is kept for an hour.")
    if url := job.result.get("url"):
        return redirect(url)
    asked = job.request
    choices = {"connection": job.connection.name, "tables": asked["tables"], **asked["identity"], **asked["options"]}
    choices["reading"] = "cdc" if asked["capture"] else "hourly"
    return render(request, "editor/table_import.html", {"job": job, "choices": urlencode(choices, doseq=True)})
