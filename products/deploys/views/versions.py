from django.core.paginator import Paginator
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_safe

from engine.manifests import MANIFESTS, changes
from engine.manifests.folders import canonical_name
from products.access.actions import require_schema
from products.access.queries import can_see_schema
from products.deploys import queries
from products.deploys.diffs import diff_files
from products.registry.queries import consumers_of, get_product
from tenants.roles import can_develop
from tenants.web.request import MemberRequest

PAGE_SIZE = 25


@require_safe
def versions(request: MemberRequest, domain: str, name: str) -> HttpResponse:
    product = get_product(domain, name)
    live, history = queries.live_tables(product), queries.versions_of(product)
    page = Paginator(history, PAGE_SIZE).get_page(request.GET.get("page"))
    consumers = consumers_of(product).defer("table__version__files", "upstream__version__files")
    shows_files = can_see_schema(request.member, product)
    context = {
        "product": product,
        "majors": list(live.values()),
        "live_number": next((table.version.number for table in live.values()), None),
        "page": page,
        "history": [(version, live.get(version.pk)) for version in page],
        "has_commits": any(version.commit for version in page),
        "numbers": queries.version_numbers(product),
        "consumers": consumers[:PAGE_SIZE],
        "consumer_count": consumers.count(),
        "holding": sorted(set(consumers.filter(available=True).values_list("table__product__name", flat=True))),
        "registration": queries.pending_registration(product),
        "guide": product.table.definition.product.versioning.migration_guide if product.table and shows_files else "",
        "shows_files": shows_files,
        "may_change": can_develop(request.member, product.owner),
    }
    return render(request, "deploys/versions.html", context)


@require_safe
def version(request: MemberRequest, domain: str, name: str, number: str) -> HttpResponse:
    product = get_product(domain, name)
    require_schema(request.member, product)
    found = queries.get_version(product, number)
    shown = found.definition.files_with_rendered
    paths = sorted(shown, key=lambda path: ([*MANIFESTS, canonical_name(path)].index(canonical_name(path)), path))
    files = [(path, shown[path], canonical_name(path).rpartition(".")[2]) for path in paths]
    return render(request, "deploys/version.html", {"product": product, "version": found, "files": files})


@require_safe
def compare(request: MemberRequest, domain: str, name: str) -> HttpResponse:
    product = get_product(domain, name)
    require_schema(request.member, product)
    if not {"from", "to"} <= request.GET.keys():
        return redirect("deploys:versions", domain, name)
    old, new = (queries.get_version(product, request.GET[side]) for side in ("from", "to"))
    context = {
        "product": product,
        "old": old.number,
        "new": new.number,
        "numbers": queries.version_numbers(product),
        "changes": changes.compare(old.definition, new.definition),
        "diffs": diff_files(old.definition.files_with_rendered, new.definition.files_with_rendered),
    }
    return render(request, "deploys/compare.html", context)
