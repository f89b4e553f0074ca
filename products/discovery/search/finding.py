"""A search, from what was asked to one page of hits."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Annotated, Literal

from django.db import connection
from django.db.models import QuerySet
from ninja import Field, Schema

from products.access.queries import read_by, schema_hidden
from products.discovery.models import Listing
from products.discovery.search.matching import Matcher
from products.discovery.search.terms import Term, terms_of, with_spellings
from products.registry.models import Table
from products.registry.queries import status_of
from tenants.models import Member

Fit = Literal["as_typed", "respelled", "some_words"]
Text = Annotated[str, Field(max_length=500, pattern=r"^[^\x00]*$")]  # PostgreSQL cannot hold a NUL


class Criteria(Schema):
    q: Text = Field(default="", description="Words to look for.")
    domain: Text = ""
    team: Text = Field(default="", description="The slug of the owning team.")
    tag: Text = ""
    classification: Text = ""
    archetype: Text = ""
    store: Text = Field(default="", description="The type of an endpoint.")
    status: Text = ""
    readable: bool = Field(default=False, description="Only products whose rows you may read.")


@dataclass(frozen=True)
class Results:
    hits: list[Listing]
    total: int
    every_hit: QuerySet[Listing]
    terms: Sequence[Term] = ()
    fit: Fit = "as_typed"


def search(member: Member, criteria: Criteria, *, start: int = 0, limit: int = 20) -> Results:
    listings = _filtered(member, criteria)
    text = criteria.q.strip()
    terms = terms_of(text)
    if not terms:
        if text:  # only signs, such as % or €
            listings = listings.filter(product__description__contains=text)
        best = listings.order_by("-standing", "name", "pk").values_list("pk", flat=True)
        return Results(_hits(member, list(best[start : start + limit])), listings.count(), listings)
    for fit, matcher in _attempts(Matcher(text, terms, schema_hidden(member))):
        with connection.cursor() as cursor:
            cursor.execute(*matcher.best(listings, start=start, limit=limit))
            rows = cursor.fetchall()
        every_hit = matcher.narrow(listings)
        if total := rows[0][1] if rows else start and every_hit.count():
            return Results(_hits(member, [pk for pk, _ in rows]), total, every_hit, matcher.terms, fit)
    return Results([], 0, listings.none())


def _attempts(matcher: Matcher) -> Iterator[tuple[Fit, Matcher]]:
    """Ever looser readings of a query. The first that finds something is the answer."""
    yield "as_typed", matcher
    respelled = replace(matcher, terms=[with_spellings(term) for term in matcher.terms])
    if any(term.spellings for term in respelled.terms):
        yield "respelled", respelled
    if len(matcher.terms) > 1:
        yield "some_words", replace(respelled, every_term=False)


def _filtered(member: Member, criteria: Criteria) -> QuerySet[Listing]:
    wanted = {
        "domain": criteria.domain,
        "product__owner__slug": criteria.team,
        "tags__contains": criteria.tag and [criteria.tag],
        "product__classification": criteria.classification,
        "archetype": criteria.archetype,
        "stores__contains": criteria.store and [criteria.store],
    }
    listings = Listing.objects.filter(**{lookup: value for lookup, value in wanted.items() if value})
    if criteria.status:
        # The second condition adds nothing, except that the planner can estimate it.
        column = "product__table__health" if criteria.status in Table.Health.values else "product__lifecycle"
        listings = listings.alias(status=status_of("product__"))
        listings = listings.filter(status=criteria.status, **{column: criteria.status})
    return listings.filter(read_by(member, "product__")) if criteria.readable else listings


def _hits(member: Member, ids: list[int]) -> list[Listing]:
    related = ("product__owner", "product__outline", "product__table__version", "product__table__schedule")
    listings = Listing.objects.select_related(*related).defer("words", "product__table__version__files")
    found = listings.annotate(is_readable=read_by(member, "product__")).in_bulk(ids)
    closed = [pk for pk in ids if not found[pk].is_readable]
    hidden = set(schema_hidden(member).filter(pk__in=closed).values_list("pk", flat=True)) if closed else set()
    for pk in ids:
        found[pk].may_read, found[pk].schema_is_hidden = pk not in closed, pk in hidden
    return [found[pk] for pk in ids]
