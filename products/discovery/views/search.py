from dataclasses import dataclass
from urllib.parse import urlencode

from django.http import HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_safe
from pydantic import ValidationError

from products.discovery.search.facets import FACETS, Count, count_facets
from products.discovery.search.finding import Criteria, Results, search
from products.discovery.search.reasons import explain
from tenants.errors import Invalid
from tenants.web.envelope import Pagination, Paging
from tenants.web.request import MemberRequest

# Past this many hits, facets are counted by a request of their own, so that the hits need not wait for them.
COUNTED_WITH_HITS = 1_000
SHOWN_AT_FIRST = 6
SUGGESTED = 6


@dataclass(frozen=True)
class Option:
    value: str
    hits: int
    url: str
    chosen: bool


@require_safe
def search_page(request: MemberRequest) -> HttpResponse:
    criteria = _criteria(request)
    if request.htmx.target == "suggestions":
        return render(request, "discovery/suggestions.html", hits_context(request, criteria, limit=SUGGESTED))
    context = hits_context(request, criteria)
    results = context["results"]
    assert isinstance(results, Results)
    context["chosen"] = [
        (name, value, _query(_given(criteria), **{name: ""})) for name, value in _given(criteria).items() if name != "q"
    ]
    if results.total <= COUNTED_WITH_HITS:
        context |= _facets_context(request, criteria, results)
    return render(request, "discovery/search.html" + ("#results" if request.htmx else ""), context)


@require_safe
def facets(request: MemberRequest) -> HttpResponse:
    criteria = _criteria(request)
    results = search(request.member, criteria, limit=1)
    return render(request, "discovery/facets.html", _facets_context(request, criteria, results))


def hits_context(request: MemberRequest, criteria: Criteria, *, limit: int = 20) -> dict[str, object]:
    """What `discovery/hits.html` shows, for any page that lists products."""
    start, limit = Paging.of_page(request, limit).window()
    results = search(request.member, criteria, start=start, limit=limit)
    return {
        "criteria": criteria,
        "results": results,
        "hits": [explain(listing, results.terms) for listing in results.hits],
        "page": Pagination.of(start, limit, results.total),
    }


def _criteria(request: MemberRequest) -> Criteria:
    try:
        return Criteria.model_validate({name: value for name, value in request.GET.items() if value})
    except ValidationError as error:
        first = error.errors()[0]
        raise Invalid(f"The search's {first['loc'][0]} is not valid. {first['msg']}.") from error


def _facets_context(request: MemberRequest, criteria: Criteria, results: Results) -> dict[str, object]:
    counts = count_facets(request.member, results.every_hit)
    given = _given(criteria)

    def option(facet: str, count: Count) -> Option:
        chosen = given.get(facet) == count.value
        return Option(count.value, count.hits, _query(given, **{facet: "" if chosen else count.value}), chosen)

    options = {facet: [option(facet, count) for count in counts[facet]] for facet in (*FACETS, "readable")}
    for each in options.values():
        each.sort(key=lambda option: not option.chosen)
    return {
        "counted": True,
        "results": results,
        "readable": options["readable"],
        "facets": [
            (facet, options[facet][:SHOWN_AT_FIRST], options[facet][SHOWN_AT_FIRST:])
            for facet in FACETS
            if options[facet]
        ],
    }


def _given(criteria: Criteria) -> dict[str, str]:
    return {name: "true" if value is True else value for name, value in criteria if value}


def _query(given: dict[str, str], **changes: str) -> str:
    return "?" + urlencode({name: value for name, value in (given | changes).items() if value})
