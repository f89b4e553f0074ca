"""Quality across the tenant, a domain or a team."""

from dataclasses import dataclass
from datetime import date

from django.db.models import F, QuerySet, Sum
from django.utils import timezone

from products.registry.models import RUNNING, Product
from quality import scores
from quality.models import Kind, Score, Tally
from quality.scores import Share
from quality.slas.standing import attainment


@dataclass(frozen=True)
class Overview:
    share: Share
    days: dict[date, Share]
    attainment: dict[Kind, float | None]
    lowest: QuerySet[Product]  # each with its `score`
    unchecked: QuerySet[Product]


def narrowed(*, domain: str | None = None, team: str | None = None) -> QuerySet[Product] | None:
    """None, when nothing narrows it, spares the queries a join."""
    given = {"domain": domain, "owner__slug": team}
    wanted = {key: value for key, value in given.items() if value}
    return Product.objects.filter(**wanted) if wanted else None


def overview(within: QuerySet[Product] | None) -> Overview:
    products, measured, tallies = Product.objects.all(), Score.objects.all(), Tally.objects.all()
    if within is not None:
        products, measured, tallies = within, measured.filter(product__in=within), tallies.filter(product__in=within)
    running = products.filter(lifecycle__in=RUNNING).select_related("owner")
    flawed = running.filter(thirty_days__passed__lt=F("thirty_days__total"))
    return Overview(
        share=Share(**measured.aggregate(passed=Sum("passed", default=0), total=Sum("total", default=0))),
        days=scores.by_day(tallies, first=scores.day_of(timezone.now()) - 2 * scores.WINDOW),
        attainment=attainment(products),
        lowest=flawed.annotate(score=F("listing__score")).order_by("score", "name"),
        unchecked=running.filter(table__version__terms__checks=0).order_by("name", "pk"),
    )
