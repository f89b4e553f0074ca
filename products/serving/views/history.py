from django.core.paginator import Paginator
from django.http import HttpResponse
from django.shortcuts import render
from django.utils import timezone

from engine.manifests import format_duration
from products.access.queries import can_see_schema
from products.registry.queries import get_product
from products.serving import queries
from products.serving.models import Upkeep
from products.serving.views.tabs import open_tab
from tenants.roles import can_develop
from tenants.web.request import MemberRequest

SNAPSHOTS_ON_A_PAGE = 25


def history(request: MemberRequest, domain: str, name: str) -> HttpResponse:
    product = get_product(domain, name)
    table, context = open_tab(request, product)
    if table:
        publications, kept = queries.kept_publications(table)
        page = Paginator(publications, SNAPSHOTS_ON_A_PAGE).get_page(request.GET.get("page"))
        # One more than the page, since each snapshot is compared with the one before it.
        shown = list(publications[max(page.start_index() - 1, 0) :][: SNAPSHOTS_ON_A_PAGE + 1])
        last = queries.last_publications(table, [each.snapshot_id for each in shown])
        policy = table.definition.product.retention
        context |= {
            "page": page,
            "snapshots": [
                (publication, last[publication.snapshot_id], kept[publication.snapshot_id], previous)
                for publication, previous in zip(shown[:SNAPSHOTS_ON_A_PAGE], [*shown[1:], None], strict=False)
            ],
            "upkeep": Upkeep.objects.filter(table=table).first(),
            "period": policy.period and format_duration(policy.period),
            "basis": can_see_schema(request.member, product) and table.definition.retention_column,
            "kept_for": policy.history and format_duration(policy.history),
            "review_date": policy.review_date,
            "review_overdue": policy.review_date and policy.review_date < timezone.now().date(),
            "may_restore": table.is_running and can_develop(request.member, product.owner),
            "sees_erasures": request.member.can_audit or can_develop(request.member, product.owner),
        }
    return render(request, "serving/history.html", context)
