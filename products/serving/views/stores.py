from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse
from django.views.decorators.http import require_POST
from pydantic import ValidationError

from engine.stores.plugin import Example, Route
from products.access.queries import can_see_schema
from products.registry.models import Table
from products.registry.queries import get_product
from products.serving import actions, queries, snippets
from products.serving.forms import StoreForm
from products.serving.models import StoreState
from products.serving.reading import stores as reading
from products.serving.reading.results import PageWindow, RowsPage
from products.serving.reading.sql import sql_name
from products.serving.store_examples import store_example
from products.serving.stores import plugin_for
from products.serving.views.tabs import chosen_table, grid, open_tab
from tenants.errors import Forbidden, Invalid, Refused
from tenants.roles import can_develop
from tenants.web.request import MemberRequest

EXAMPLE_ROWS = 10


def stores(request: MemberRequest, domain: str, name: str) -> HttpResponse:
    product = get_product(domain, name)
    table, context = open_tab(request, product)
    if table and (found := queries.stores_of(table)):
        chosen = next((each for each in found if each.kind == request.GET.get("store")), found[0])
        plugin = plugin_for(chosen.kind)
        declared = next((each for each in table.definition.serving.endpoints if each.type == chosen.kind), None)
        context |= {
            "stores": found,
            "chosen": chosen,
            "behind": any(each.state == StoreState.BEHIND for each in found),
            "failing": [each for each in found if each.state in (StoreState.DOWN, StoreState.FAILED)],
            "off": plugin.why_disabled(product.classification),
            "rebuild_note": plugin.rebuild_note,
            "may_rebuild": can_develop(request.member, product.owner),
        }
        if declared and can_see_schema(request.member, product):
            summary = plugin.summary(declared.config, product.classification)
            context |= {"summary": summary, "description": declared.description}
        # The table of states asks again each second while a store is behind, and that must read no rows.
        if context["may_read"] and request.htmx.trigger != "store-states":
            try:
                context |= _example_context(request, table, chosen.kind)
            except Forbidden as error:  # a store that cannot apply the reader's masks
                context |= {"refusal": error}
    return render(request, "serving/stores.html", context)


@require_POST
def rebuild(request: MemberRequest, domain: str, name: str, kind: str) -> HttpResponse:
    table = chosen_table(request, get_product(domain, name))
    actions.rebuild_store(table, kind, actor=request.member)
    messages.success(request, f"The {kind} store is being loaded afresh. Readers keep the old rows until then.")
    return redirect(f"{reverse('serving:product', args=[domain, name])}?store={kind}&major={table.major}")


def _example_context(request: MemberRequest, table: Table, kind: str) -> dict[str, object]:
    query = {name: str(value).replace("\0", "") for name, value in request.GET.items()}
    example, route = store_example(request.member, table, kind, query), plugin_for(kind).route
    if example.dashboard:
        return {"dashboard": example.dashboard}
    if route is None:
        return {"snippets": [*snippets.for_sql(table), *example.snippets], "sql": f"SELECT *\nFROM {sql_name(table)}"}
    path = f"{route.path}/{example.key}" if route.by_key else route.path
    filters = [("filter", f"{column}:{value}") for column, value in example.filters]
    shown: dict[str, object] = {
        "snippets": [*snippets.for_route(table, path, [*filters, *example.params.items()]), *example.snippets],
        "form": StoreForm(query | {"key": example.key} if route.by_key else query, example.form),
    }
    if "try" in query:
        try:
            page = _read_example(request, table, kind, route, example)
        except Refused as error:
            return shown | {"error": error}
        shown |= {"page": page, "grid": grid(page.schema, page.rows)}
    return shown


def _read_example(request: MemberRequest, table: Table, kind: str, route: Route, example: Example) -> RowsPage:
    given = {name: value for name, value in example.params.items() if value}
    try:
        options = route.options.model_validate(given) if route.options else None
    except ValidationError as error:
        raise Invalid(f"{error.errors()[0]['msg']}.") from None
    window = PageWindow(0, EXAMPLE_ROWS)
    return reading.read_store(
        request.member, table, kind, window, options=options, filters=example.filters, key=example.key
    )
