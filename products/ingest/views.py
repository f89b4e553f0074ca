import yaml
from django.contrib import messages
from django.core.paginator import Paginator
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse
from django.views.decorators.http import require_POST, require_safe

from engine.manifests import format_duration
from engine.sources.fitness import types_of
from engine.sources.loads import public_position
from engine.sources.topics import debezium
from products.access.queries import can_see_schema
from products.connections.queries import get_connection
from products.ingest import actions, browsing
from products.ingest.models import Batch, DeadLetter
from products.ingest.queries import find_in_input, last_accepted_upload
from products.ingest.summaries import (
    InputSummary,
    input_summaries,
    input_summary,
    may_see_input_values,
    open_dead_letters,
)
from products.registry.models import Binding, Table
from products.registry.queries import bindings_of, get_product, table_of
from tenants.errors import Conflict
from tenants.roles import can_develop
from tenants.web.envelope import paginate_request
from tenants.web.request import MemberRequest

_BATCHES_SHOWN, _TABLES_A_PAGE, _SAMPLE_ROWS = 8, 50, 50


def _requested_table(request: MemberRequest, domain: str, name: str) -> Table:
    major = request.GET.get("major", "")
    return table_of(get_product(domain, name), int(major) if major.isdecimal() and len(major) < 9 else None)


def _back_to(table: Table, page: str = "product", *rest: str) -> HttpResponse:
    path = reverse(f"ingest:{page}", args=[table.product.domain, table.product.name, *rest])
    return redirect(f"{path}?major={table.major}")


@require_safe
def product_inputs(request: MemberRequest, domain: str, name: str) -> HttpResponse:
    table = _requested_table(request, domain, name)
    product, declared = table.product, table.definition.input
    cards = [_input_card(summary) for summary in input_summaries(table).values()]
    upstreams = bindings_of(table).filter(kind=Binding.Kind.INPUT, connection=None)
    context = {
        "product": product,
        "table": table,
        "majors": product.tables.filter(live=True).order_by("-major").values_list("major", flat=True),
        "cards": cards,
        "busy": any(card["busy"] for card in cards),
        "upstreams": [(each, declared(each.name), format_duration(declared(each.name).timeout)) for each in upstreams],
        "values": bool(cards) and may_see_input_values(request.member, product),
        "schema": can_see_schema(request.member, product),
        "can_develop": table.live and can_develop(request.member, product.owner),
    }
    return render(request, "ingest/product.html", context)


def _input_card(summary: InputSummary) -> dict[str, object]:
    batches, config = list(summary.batches[:_BATCHES_SHOWN]), summary.input.ingestion_config
    takes_files = summary.input.ingestion_strategy == "file_upload"
    sources = (getattr(config, name, None) for name in ("table", "topic", "url", "path"))
    return {
        "summary": summary,
        "source": next(filter(None, sources), "a query" if getattr(config, "query", None) else ""),
        "timeout": format_duration(summary.input.timeout),
        "batches": [(batch, public_position(batch.position)) for batch in batches],
        "last": next(iter(batches), None),
        "busy": any(batch.status == Batch.Status.RUNNING for batch in batches),
        "withdrawable": last_accepted_upload(summary.state) if takes_files and summary.is_current else None,
    }


@require_POST
def reset(request: MemberRequest, domain: str, name: str, input_id: str) -> HttpResponse:
    table = _requested_table(request, domain, name)
    actions.reset_input(table, input_id, actor=request.member)
    messages.success(request, f"Reset {input_id}. Its next load replaces the stored rows.")
    return _back_to(table)


@require_POST
def accept(request: MemberRequest, domain: str, name: str, input_id: str, pk: int) -> HttpResponse:
    batch = find_in_input(Batch, get_product(domain, name), input_id, pk)
    actions.accept_batch(batch, actor=request.member)
    messages.success(request, f"Accepted this once. A run loads {input_id} again.")
    return _back_to(batch.state.table)


@require_safe
def dead_letters(request: MemberRequest, domain: str, name: str, input_id: str) -> HttpResponse:
    table = _requested_table(request, domain, name)
    open_dead_letters(request.member, table.product)
    summary = input_summary(table, input_id)
    context = {
        "product": table.product,
        "table": table,
        "summary": summary,
        "page": paginate_request(request, summary.dead_letters, limit=20),
    }
    return render(request, "ingest/dead_letters.html", context)


@require_POST
def acknowledge(request: MemberRequest, domain: str, name: str, input_id: str) -> HttpResponse:
    table = _requested_table(request, domain, name)
    actions.acknowledge_dead_letters(table, input_id, actor=request.member)
    messages.success(request, "Acknowledged. They are kept for 30 more days.")
    return _back_to(table)


@require_POST
def acknowledge_one(request: MemberRequest, domain: str, name: str, input_id: str, pk: int) -> HttpResponse:
    letter = find_in_input(DeadLetter, get_product(domain, name), input_id, pk)
    actions.acknowledge_dead_letter(letter, actor=request.member)
    messages.success(request, "Acknowledged. It is kept for 30 more days.")
    return _back_to(letter.state.table, "dead_letters", input_id)


@require_POST
def replay(request: MemberRequest, domain: str, name: str, input_id: str, pk: int) -> HttpResponse:
    letter = find_in_input(DeadLetter, get_product(domain, name), input_id, pk)
    actions.replay_dead_letter(letter, actor=request.member, corrected=request.POST.get("value", ""))
    messages.success(request, "The next run takes the message. If it still cannot be a row, it is open again.")
    return _back_to(letter.state.table, "dead_letters", input_id)


@require_safe
def browse(request: MemberRequest, name: str) -> HttpResponse:
    connection, chosen, search = get_connection(name), request.GET.get("table"), request.GET.get("q", "").strip()
    context: dict[str, object] = {"connection": connection, "chosen": chosen, "search": search}
    try:
        if chosen:
            rows = browsing.sample_table(connection, chosen, actor=request.member, limit=_SAMPLE_ROWS)
            context["columns"] = [{"name": name, "type": kind} for name, kind in types_of(rows.schema).items()]
            context["rows"] = records = rows.to_pylist()
            context["is_debezium"] = "event" in connection.kind.strategies and any(map(debezium.is_event, records))
            context["entry"] = yaml.safe_dump([browsing.input_for(connection, chosen)], sort_keys=False)
        else:
            found = browsing.list_tables(connection, actor=request.member)
            matching = [table for table in found if search.lower() in table.name.lower()]
            context["page"] = Paginator(matching, _TABLES_A_PAGE).get_page(request.GET.get("page"))
            context["can_sample"] = browsing.can_read_source(request.member, connection)
            context["can_tick"] = context["can_sample"] and connection.has_tables
    except Conflict as refusal:
        context["error"] = refusal.message
    return render(request, "ingest/browse.html", context)
