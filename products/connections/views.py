from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.debug import sensitive_post_parameters
from django.views.decorators.http import require_POST, require_safe

from engine.sources.connectors import SOURCES
from products.connections import actions, gallery
from products.connections.forms import ConnectionForm
from products.connections.models import Connection
from products.connections.queries import connections, get_connection, locked_out_products, uses_of, visible_config
from tenants.roles import require_admin
from tenants.web.envelope import paginate_request
from tenants.web.forms import refusals_as_form_errors
from tenants.web.request import MemberRequest


@require_safe
def connection_list(request: MemberRequest) -> HttpResponse:
    down = Connection.objects.filter(health=Connection.Health.DOWN).order_by("name")
    context = {"page": paginate_request(request, connections()), "down": down, "gallery": gallery.by_status()}
    return render(request, "connections/list.html", context)


@sensitive_post_parameters()
def new(request: MemberRequest) -> HttpResponse:
    require_admin(request.member)
    connector_type = request.GET.get("type", "")
    offered = gallery.by_status()
    if connector_type not in {source.name for source in offered["installed"]}:
        return render(request, "connections/types.html", {"gallery": offered})
    kind = SOURCES.load(connector_type)
    form = ConnectionForm(request.POST or None, kind=kind)
    if form.is_valid():
        with refusals_as_form_errors(form):
            made = actions.create_connection(
                form.cleaned_data["name"], connector_type, form.config, **form.access, actor=request.member
            )
            return redirect(actions.try_connection(made, actor=request.member))
    form.ask_again_for_secrets()
    return render(request, "connections/form.html", {"form": form, "label": kind.label})


@require_safe
def detail(request: MemberRequest, name: str) -> HttpResponse:
    connection = get_connection(name)
    config, fields = visible_config(connection, to=request.member) or {}, connection.kind.model_fields
    unused = connection.kind.model_construct(**connection.config).unused
    untouched = [key for key in connection.kind.advanced_fields if config.get(key) == fields[key].default]
    config = {key: value for key, value in config.items() if key not in (*unused, *untouched)}
    context = {
        "connection": connection,
        "settings": [(field.title, config[key]) for key, field in fields.items() if config.get(key) not in (None, "")],
        "locked_out": sorted(locked_out_products(connection)),
        "page": paginate_request(request, uses_of(connection)),
    }
    return render(request, "connections/detail.html", context)


@sensitive_post_parameters()
def edit(request: MemberRequest, name: str) -> HttpResponse:
    require_admin(request.member)
    connection = get_connection(name)
    form = ConnectionForm(request.POST or None, kind=connection.kind, connection=connection)
    would_stop: list[str] = []
    if form.is_valid():
        with refusals_as_form_errors(form):
            try:
                force = "force" in request.POST
                actions.update_connection(
                    connection, config=form.config, **form.access, force=force, actor=request.member
                )
                return redirect(actions.try_connection(connection, actor=request.member))
            except actions.WouldStopProducts as warning:
                would_stop = warning.products
    form.ask_again_for_secrets()
    return render(request, "connections/form.html", {"form": form, "connection": connection, "would_stop": would_stop})


@require_POST
def try_connection(request: MemberRequest, name: str) -> HttpResponse:
    return redirect(actions.try_connection(get_connection(name), actor=request.member))


@require_POST
def delete(request: MemberRequest, name: str) -> HttpResponse:
    actions.delete_connection(get_connection(name), actor=request.member)
    messages.success(request, f"Deleted {name}.")
    return redirect("connections:list")
