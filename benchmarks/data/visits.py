"""Every page and every GET of the API, taken from the access cases, and a way to time them over HTTP.

Left out are the sign-in pages, and the export of the whole audit log.
"""

import time
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cache
from urllib.parse import urlencode, urlsplit

import urllib3
from django.conf import settings

from benchmarks.harness import ReportRow, Timing
from products.registry.models import Product
from products.runs.models import Run, Status
from tenants.addresses import lacks_tenant, with_tenant
from tenants.models import Delivery, Member, Team
from tenants.scoping import in_tenant
from tests.access_cases.routes import CASES, path_of, path_parameters, resolve
from tests.access_cases.scenario import Scenario, populate
from tests.support.waiting import wait_until
from tests.support.web import signed_in, token_for

SECONDS_PER_URL = 2  # seconds spent on one address, past which three timings will do
WARM_UP_REQUESTS = 16  # requests at once: more than the web server has threads


class Visitor:
    """A member with a session for pages and a token for the API."""

    def __init__(self, url: str, member: Member) -> None:
        session = signed_in(member).cookies[settings.SESSION_COOKIE_NAME]
        self._page_headers = {"Cookie": f"{session.key}={session.value}"}
        self._api_headers = {"Authorization": f"Bearer {token_for(member)}"}
        self._tenant = member.tenant.slug
        self._url, self._pool = url, urllib3.PoolManager(maxsize=WARM_UP_REQUESTS, retries=False, timeout=60)

    def get(self, address: str) -> int:
        headers = self._api_headers if address.startswith("/api/") else self._page_headers
        address = with_tenant(address, self._tenant) if lacks_tenant(urlsplit(address).path) else address
        return self._pool.request("GET", self._url + address, headers=headers).status

    def see(self, address: str) -> None:
        assert (status := self.get(address)) == 200, (address, status)


@dataclass(frozen=True)
class Visit:
    visitor: Visitor
    address: str


def wait_for_workers() -> None:
    """Wait for the workers to finish what they were given."""
    busy = Run.objects.filter(finished_at=None, status__in=[Status.QUEUED, Status.RUNNING])
    wait_until(lambda: not busy.exists() and not Delivery.objects.exists(), timeout=180)


def every_visit(url: str) -> tuple[Scenario, list[Visit]]:
    """Fill the tenant as the access tests do, and list each address with somebody who may open it."""
    scenario = Scenario("confidential", populate(wait_for_workers))
    visitors = {role: Visitor(url, scenario.cast[role]) for role in ("owner", "operator")}
    made = cache(lambda maker: maker(scenario))  # the tests roll back what a case makes, and may make it again
    visits = []
    # A deployment changes the product, and ends its drafts.
    for case in sorted(CASES, key=lambda case: (case.route.startswith("editor:"), "deployment" in case.route)):
        role = next((role for role in visitors if role in case.allowed_at(scenario.level)), None)
        if role and case.method == "GET":
            wait_for_workers()
            given = {"domain": "sales", "name": scenario.name, **case.parts}
            parts = {
                name: made(given[name]) if callable(given[name]) else given[name] for name in path_parameters(case)
            }
            query = urlencode(resolve(case.send, scenario) or {}, doseq=True)
            if not (path := path_of(case, parts)).startswith("/accounts/") and not path.endswith("/audit/export"):
                visits.append(Visit(visitors[role], f"{path}?{query}".rstrip("?")))
    Team.objects.update(requires_approval=False)  # a case turns it on
    wait_for_workers()
    with ThreadPoolExecutor(WARM_UP_REQUESTS) as threads:  # each thread of the web server opens its connection
        list(threads.map(visitors["owner"].see, ["/"] * 48))
    return scenario, list(dict.fromkeys(visits))


def visits_for_product(product: Product, scenario: Scenario, visits: Iterable[Visit]) -> list[Visit]:
    """The visits to the world's product, made to another."""
    with in_tenant(scenario.owner.tenant):
        moves = {
            scenario.product.get_absolute_url(): product.get_absolute_url(),
            f"/products/{scenario.name}": f"/products/{product}",
        }
    return [
        Visit(visit.visitor, visit.address.replace(old, new))
        for visit in visits
        for old, new in moves.items()
        if old in visit.address
    ]


def timed(ask: Callable[[str], object], arguments: Sequence[str], *, times: int) -> Timing:
    """Each of the arguments in turn."""
    seconds: list[float] = []
    while len(seconds) < times and (len(seconds) < max(3, len(arguments)) or sum(seconds) < SECONDS_PER_URL):
        start = time.perf_counter()
        ask(arguments[len(seconds) % len(arguments)])
        seconds.append(time.perf_counter() - start)
    return Timing(seconds, peak_bytes=0)


def time_visits(visits: Iterable[Visit], *, times: int) -> list[ReportRow]:
    """The slowest first. An address that has no answer for this product, such as a store it lacks, is left out."""
    rows = []
    for visit in visits:
        status = visit.visitor.get(visit.address)
        assert status < 500, visit.address
        if status == 200:
            timing = timed(visit.visitor.see, [visit.address], times=times)
            target = "200 ms" if "/why" in visit.address else "100 ms"
            rows.append(ReportRow(visit.address[:90], timing, target=target, p95=True))
    return sorted(rows, key=lambda row: -row.ours.p95)
