"""Readers from whom the canary cells are hidden visit every route, in a tenant where the canary column is masked."""

import pytest

from products.access.actions import grant_access
from products.registry.queries import find_product
from tenants.models import Role
from tenants.scoping import in_tenant
from tests.access_cases.cast import READERS
from tests.access_cases.routes import CASES, path_arguments, path_of, resolve
from tests.access_cases.scenario import CANARY_CELLS, CANARY_COLUMNS, PRODUCTS, Scenario, populate
from tests.access_cases.shared_tenant import populated_tenant, rolled_back
from tests.access_cases.test_routes import visit
from tests.access_cases.test_sql_port import WAYS_TO_ROWS, seen
from tests.support.people import make_member
from tests.support.sql_port import serving_products

pytestmark = pytest.mark.slow

MASK = "redact"
# The owning team's own grant opens all of the confidential product.
HIDDEN_FROM = {"confidential": ["masked", "filtered"], "restricted": ["masked", "filtered", "filtered teammate"]}
QUOTE_ANY_ROW = ("failing", "dead", "letter")  # words in the routes that other readers get, and these do not
CANNOT_FILTER = "/products/{name}/realtime/{key}"  # this store does not keep the filter's column


def populate_with_masks(work):
    cast = populate(work, MASK)
    cast["masked"], cast["filtered"] = (make_member(Role.DEVELOPER, "support") for _ in range(2))
    cast["filtered teammate"] = make_member(Role.DEVELOPER, "platform-team")
    for level, name in PRODUCTS.items():
        product, other_rows = find_product(name), {"row_filter": "id <> 1", "unmask": [CANARY_COLUMNS[level]]}
        for role in HIDDEN_FROM[level]:
            grant_access(product, cast[role], **{} if role == "masked" else other_rows, actor=cast["owner"])
    return cast


@pytest.fixture(scope="module")
def masked_tenant(django_db_setup, django_db_blocker, redis_client):
    with populated_tenant(django_db_setup, django_db_blocker, redis_client, populate_with_masks) as populated:
        yield populated


@pytest.mark.parametrize("case", CASES, ids=str)
def test_a_route_shows_no_hidden_cell(case, masked_tenant):
    tenant, cast, visitors = masked_tenant
    faults = []
    for level, roles in HIDDEN_FROM.items():
        with in_tenant(tenant), rolled_back():
            scenario = Scenario(level, cast, MASK)
            path, send = path_of(case, path_arguments(case, scenario)), resolve(case.send, scenario)
            for role in roles:
                with rolled_back():
                    response, text = visit(case, path, send, visitors[role][case.is_api])
                if CANARY_CELLS[level] in text and CANARY_CELLS[level] not in f"{path} {send}":
                    faults.append(f"{role} was shown a cell of the {level} product")
                if not is_expected(response.status_code, case, level, role):
                    faults.append(f"{role} got {response.status_code} on the {level} product")
    assert not faults, "\n".join(faults)


def is_expected(status, case, level, role):
    if case.method != "GET" or not READERS[level] <= case.allowed_at(level):
        return status < 500
    if any(word in case.route for word in QUOTE_ANY_ROW) and case.allowed is READERS:
        return status == 403
    return status == 403 if case.route == CANNOT_FILTER and role != "masked" else status < 400


def test_the_sql_port_shows_no_hidden_cell(masked_tenant):
    _, cast, _ = masked_tenant
    with serving_products() as port:
        for level, roles in HIDDEN_FROM.items():
            for way in WAYS_TO_ROWS:
                sql = way.format(name=PRODUCTS[level], column=CANARY_COLUMNS[level])
                shown = {role: seen(port, cast[role], sql) for role in ("owner", *roles)}
                assert [role for role, text in shown.items() if CANARY_CELLS[level] in text] == ["owner"], sql
                assert "[REDACTED]" in shown["masked"], sql
