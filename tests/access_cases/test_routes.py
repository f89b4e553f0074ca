import json
import random
import re
from dataclasses import replace
from functools import cache
from http.cookies import SimpleCookie
from urllib.parse import urlsplit

import pytest
from django.conf import settings
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.urls import reverse

from tenants.actions import remove_member
from tenants.addresses import lacks_tenant, tenant_slug_in, with_tenant, without_tenant
from tenants.models import AuditEntry, Member
from tenants.scoping import in_tenant
from tenants.web.middleware import NOT_A_MEMBER
from tests.access_cases.cast import CAST, READERS, SCHEMA_VIEWERS
from tests.access_cases.routes import (
    CASES,
    PAGES,
    TENANT_PAGES,
    api_routes,
    path_arguments,
    path_of,
    path_parameters,
    resolve,
)
from tests.access_cases.scenario import CANARY_CELLS, CANARY_COLUMNS, CANARY_DESCRIPTION, PRODUCTS, Scenario, make_twin
from tests.access_cases.shared_tenant import rolled_back
from tests.bad_input.bad_requests import bad_requests_for
from tests.bad_input.sender import role_for
from tests.support.web import UnscopedClient

CLIENT = UnscopedClient()  # one for all visits, since each new one loads the middleware again
LACKS_TENANT = cache(lacks_tenant)  # every page has the same links, and each takes a millisecond


def test_every_route_has_an_access_case():
    covered = {str(case) if case.is_api else case.route for case in CASES}
    assert sorted({*PAGES, *api_routes()} - covered) == [], "Add a case to the app's file in tests/access_cases"


@pytest.mark.slow
@pytest.mark.parametrize("case", CASES, ids=str)
def test_a_route_lets_in_only_those_it_should_and_shows_them_only_what_they_may_see(case, shared_tenant):
    tenant, cast, visitors = shared_tenant
    names = path_parameters(case)
    about_a_product = "name" in names or any(map(callable, [case.send, *case.parts.values()]))
    both = isinstance(case.allowed, dict) or (about_a_product and case.method == "GET")
    faults = []
    for level in PRODUCTS if both else ["confidential"]:
        with in_tenant(tenant), rolled_back():
            scenario = Scenario(level, cast)
            path, send = path_of(case, path_arguments(case, scenario)), resolve(case.send, scenario)
            for role in CAST:
                with rolled_back():
                    seen = AuditEntry.objects.latest("pk").pk
                    address = in_other_tenant(cast[role].tenant, path) if role == "stranger" else path
                    response, text = visit(case, address, send, visitors[role][case.is_api])
                    reads = AuditEntry.objects.filter(pk__gt=seen, action="product.read", actor=cast.get(role))
                    found = [*wrong_status(case, level, role, response, names), *leaks(role, text, path, send, reads)]
                    found += links_without_a_tenant(response, text)
                    faults += [f"{role}, on the {level} product: {fault}" for fault in found]
    assert not faults, "\n".join(faults)


def in_other_tenant(tenant, path):
    """Our names and ids under another tenant's prefix. Under ours, a stranger reaches no view at all."""
    return with_tenant(without_tenant(path), tenant.slug) if tenant_slug_in(path) else path


def visit(case, path, send, headers):
    CLIENT.cookies = SimpleCookie(headers.get("Cookie"))
    bearer = headers if case.is_api else {}
    if case.is_api and case.method != "GET":
        response = CLIENT.generic(case.method, path, json.dumps(send or {}), "application/json", headers=bearer)
    else:
        response = getattr(CLIENT, case.method.lower())(path, send or {}, headers=bearer)
    return response, response.getvalue().decode(errors="replace")


def wrong_status(case, level, role, response, names):
    status = response.status_code
    sent_to_sign_in = status == 401 or response.get("Location", "").startswith(reverse("account_login") + "?next")
    if role in case.allowed_at(level):
        passed = not sent_to_sign_in and (status < 400 or (case.method != "GET" and status in (409, 422)))
    elif role == "anonymous":
        passed = sent_to_sign_in or (status in case.refused and case.route.startswith("openid_"))
    elif role == "stranger":
        # With nothing of ours in its path, a route is about their own tenant. Every tenant has the same reports.
        passed = status in (403, 404) if set(names) - {"report"} else status < 500
    else:
        passed = status in case.refused
    if not passed:
        yield f"got {status}"


def leaks(role, text, path, send, reads):
    asked = f"{path} {send}"  # an answer may repeat what it was sent
    for level, cell in CANARY_CELLS.items():
        if cell in text and cell not in asked:
            if role not in READERS[level]:
                yield f"was shown a cell of the {level} product"
            elif not reads.exists():
                yield f"read a cell of the {level} product, and it was not logged"
        if role not in SCHEMA_VIEWERS[level] and (column := CANARY_COLUMNS[level]) in text and column not in asked:
            yield f"was shown a column of the {level} product"
    if role in ("stranger", "anonymous") and CANARY_DESCRIPTION in text and CANARY_DESCRIPTION not in asked:
        yield "was shown a product of another tenant"


def links_without_a_tenant(response, text):
    """In a page, a fragment, JSON or a redirect. Outside any tenant, a link to / is the way in."""
    quoted = re.findall(rf'"(?:{re.escape(settings.PUBLIC_URL)})?(/[^"?#\s]*)', text)
    paths = {*quoted, urlsplit(response.get("Location", "")).path} - {""}
    if not hasattr(response.wsgi_request, "tenant"):
        paths.discard("/")
    return [f"was led to {path}, which names no tenant" for path in paths if LACKS_TENANT(path)]


@pytest.mark.slow
def test_after_a_removal_no_form_or_page_reaches_either_of_the_persons_tenants(shared_tenant):
    tenant, cast, visitors = shared_tenant
    forms_last = sorted(CASES, key=lambda case: case.method == "POST")
    pages = {case.route: case for case in forms_last if case.route in TENANT_PAGES}
    assert set(pages) == TENANT_PAGES
    with in_tenant(tenant), rolled_back():
        twin = make_twin(cast)
        for case in pages.values():
            with rolled_back():
                scenario, role = Scenario("confidential", cast), role_for(case)
                role = role if role in cast else "owner"
                path, send = path_of(case, path_arguments(case, scenario)), resolve(case.send, scenario)
                remove_member(Member.objects.get(pk=cast[role].pk), actor=cast["admin"])
                for method in ("GET", "POST"):  # a view may take a form although its case only looks at it
                    with CaptureQueriesContext(connection) as queries:
                        response, text = visit(replace(case, method=method), path, send, visitors[role][False])
                    assert (response.status_code, NOT_A_MEMBER in text) == (404, True), case
                    assert {query["sql"].split()[0] for query in queries} == {"SELECT"}, case
                assert CLIENT.get("/").url == twin.get_absolute_url()


def test_the_canary_values_do_reach_an_allowed_reader(shared_tenant):
    tenant, cast, visitors = shared_tenant
    client = UnscopedClient(headers=visitors["owner"][True])
    for level, name in PRODUCTS.items():
        with in_tenant(tenant):
            crashed = Scenario(level, cast).crashed
        assert CANARY_CELLS[level] in client.get(f"/api/v1/runs/{crashed.pk}").text
        assert CANARY_CELLS[level] in client.get(f"/api/v1/products/{name}/latest").text
        about = client.get(f"/api/v1/products/{name}").text
        assert (CANARY_COLUMNS[level] in about, CANARY_DESCRIPTION in about) == (True, True)


def test_a_sample_of_bad_requests_crashes_no_route(sender):
    """tests/bad_input sends them all. The sample is here because the shared tenant is already built."""
    chance = random.Random(0)
    for case in chance.sample(CASES, 25):
        with sender.scenario() as scenario:
            requests = list(bad_requests_for(case, scenario, sender))
            for request in chance.sample(requests, min(8, len(requests))):
                sender.send(role_for(case), *request)
