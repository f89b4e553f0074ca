import contextlib
import importlib
import json
import re
from http.cookies import SimpleCookie
from pathlib import Path

import pytest
from django.conf import settings
from django.db import transaction
from django.test import override_settings
from django.urls import get_resolver, reverse

from portal.api import api
from tenants.models import AuditEntry
from tenants.scoping import in_tenant
from tests.access_cases.cast import CAST, READERS, SCHEMA
from tests.access_cases.world import CELLS, COLUMNS, DESCRIPTION, PRODUCTS, World, populate
from tests.support import servers, workers
from tests.support.people import make_tenant
from tests.support.web import UnscopedClient, signed_in, token_for

FILES = sorted(Path(__file__).parent.glob("[!_]*.py"))
MODULES = [importlib.import_module(f"tests.access_cases.{file.stem}") for file in FILES if file != Path(__file__)]
CASES = [case for module in MODULES for case in getattr(module, "CASES", ())]
CLIENT = UnscopedClient()  # one for all visits, since each new one loads the middleware again


def patterns(found=None, namespace="", above=()):
    """Each page's name, with the names of the parts of its path."""
    for each in get_resolver().url_patterns if found is None else found:
        parts = (*above, *each.pattern.regex.groupindex)
        if not hasattr(each, "url_patterns"):
            yield f"{namespace}{each.name}", parts
        elif each.namespace != "api":
            yield from patterns(each.url_patterns, f"{each.namespace}:" if each.namespace else namespace, parts)


def api_routes():
    for router in api._get_bound_routers():
        for path, view in router.path_operations.items():
            for method in (method for operation in view.operations for method in operation.methods):
                yield f"{method} {re.sub(r'{[a-z]+:', '{', path)}"


PAGES = dict(patterns())
del PAGES["health"]  # open to all, and has tests of its own: each visit would wait for a worker
del PAGES["metrics"]  # opens to a token of its own, and to no member


def test_every_route_has_an_access_case():
    covered = {str(case) if case.is_api else case.route for case in CASES}
    assert sorted({*PAGES, *api_routes()} - covered) == [], "Add a case to the app's file in tests/access_cases"


@pytest.fixture(scope="module")
def stage(django_db_setup, django_db_blocker, redis_client):
    """One world for all cases, with each of the cast's two clients."""
    database = contextlib.contextmanager(servers.db.__wrapped__)(django_db_setup, django_db_blocker, redis_client)
    with database, override_settings(API_CALLS_PER_ADDRESS=10**6):
        with in_tenant(tenant := make_tenant()):
            cast = populate(workers.work.__wrapped__(None, redis_client))
        visitors = {"anonymous": ({}, {})}
        for role, member in cast.items():
            session = signed_in(member).cookies[settings.SESSION_COOKIE_NAME]
            visitors[role] = (
                {"Cookie": f"{session.key}={session.value}"},
                {"Authorization": f"Bearer {token_for(member)}"},
            )
        yield tenant, cast, visitors


@contextlib.contextmanager
def undone():
    with transaction.atomic():
        yield
        transaction.set_rollback(True)


@pytest.mark.parametrize("case", CASES, ids=str)
def test_a_route_lets_in_only_those_it_should_and_shows_them_only_what_they_may_see(case, stage):
    tenant, cast, visitors = stage
    names = re.findall(r"{(\w+)}", case.route) if case.is_api else PAGES[case.route]
    about_a_product = "name" in names or any(map(callable, [case.send, *case.parts.values()]))
    both = isinstance(case.allowed, dict) or (about_a_product and case.method == "GET")
    faults = []
    for level in PRODUCTS if both else ["confidential"]:
        with in_tenant(tenant), undone():
            world = World(level, cast)
            given = {"domain": "sales", "name": world.name, **case.parts}
            parts = {name: worked_out(given[name], world) for name in names}
            path = f"/api/v1{case.route.format(**parts)}" if case.is_api else reverse(case.route, kwargs=parts)
            send = worked_out(case.send, world)
            for role in CAST:
                with undone():
                    seen = AuditEntry.objects.latest("pk").pk
                    response, text = visit(case, path, send, visitors[role][case.is_api])
                    reads = AuditEntry.objects.filter(pk__gt=seen, action="product.read", actor=cast.get(role))
                    found = [*wrong_status(case, level, role, response, names), *leaks(role, text, path, send, reads)]
                    faults += [f"{role}, on the {level} product: {fault}" for fault in found]
    assert not faults, "\n".join(faults)


def worked_out(value, world):
    return value(world) if callable(value) else value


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
        # With nothing of ours in its path, a route is about their own tenant.
        passed = status in (403, 404) if names else status < 500
    else:
        passed = status in case.refused
    if not passed:
        yield f"got {status}"


def leaks(role, text, path, send, reads):
    asked = f"{path} {send}"  # an answer may repeat what it was sent
    for level, cell in CELLS.items():
        if cell in text and cell not in asked:
            if role not in READERS[level]:
                yield f"was shown a cell of the {level} product"
            elif not reads.exists():
                yield f"read a cell of the {level} product, and it was not logged"
        if role not in SCHEMA[level] and (column := COLUMNS[level]) in text and column not in asked:
            yield f"was shown a column of the {level} product"
    if role in ("stranger", "anonymous") and DESCRIPTION in text and DESCRIPTION not in asked:
        yield "was shown a product of another tenant"


def test_the_marks_that_would_give_a_leak_away_do_reach_a_reader(stage):
    tenant, cast, visitors = stage
    client = UnscopedClient(headers=visitors["owner"][True])
    for level, name in PRODUCTS.items():
        with in_tenant(tenant):
            crashed = World(level, cast).crashed
        assert CELLS[level] in client.get(f"/api/v1/runs/{crashed.pk}").text
        assert CELLS[level] in client.get(f"/api/v1/products/{name}/latest").text
        about = client.get(f"/api/v1/products/{name}").text
        assert (COLUMNS[level] in about, DESCRIPTION in about) == (True, True)
