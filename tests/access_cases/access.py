from products.access.actions import request_access
from products.access.models import Clearance, Grant
from tests.access_cases.cast import AUDITORS, DEVELOPERS, MEMBERS, OWNER, case


def pending_request(scenario):
    return request_access(scenario.product, reason="For a report.", actor=scenario.cast["teamless"]).pk


def active_grant(scenario):
    return Grant.objects.get(product=scenario.product, member=scenario.cast["named"]).pk


def pending_clearance(scenario):
    terms = {"source_columns": ["id"], "columns": {"n": "A count."}, "logic": "SELECT 1 AS n"}
    return Clearance.objects.create(source=scenario.product, consumer="a.b", requested_by=scenario.owner, **terms).pk


def to_teamless(key):
    return lambda scenario: {key: scenario.cast["teamless"].email}


PERIOD = {"at": "2999-01-01T00:00:00Z", "since": "2020-01-01T00:00:00Z"}

CASES = [
    case("access:product", MEMBERS),
    case("POST access:product", DEVELOPERS, send=to_teamless("reader")),
    case("access:request", MEMBERS),
    case("POST access:request", MEMBERS, send={"reason": "For a report."}),
    case("POST access:raise_level", DEVELOPERS, send={"classification": "restricted"}),
    case("access:ended", MEMBERS),
    case("access:history", DEVELOPERS | AUDITORS),
    case("access:export_history", DEVELOPERS | AUDITORS),
    case("access:audit", AUDITORS),
    case("access:export_audit", AUDITORS),
    case("access:inbox", MEMBERS),
    case("access:clearances", MEMBERS),
    case("access:clearance", OWNER, pk=pending_clearance),
    case("POST access:approve_clearance", OWNER, pk=pending_clearance),
    case("POST access:revoke_clearance", OWNER, pk=pending_clearance),
    case("/clearances", MEMBERS),
    case("POST /clearances/{id}/approve", OWNER, id=pending_clearance),
    case("POST /clearances/{id}/revoke", OWNER, id=pending_clearance),
    case("access:mine", MEMBERS),
    case("POST access:approve", DEVELOPERS, pk=pending_request),
    case("POST access:deny", DEVELOPERS, pk=pending_request),
    case("POST access:revoke", DEVELOPERS | {"named"}, pk=active_grant),
    case("/products/{name}/access-requests", MEMBERS),
    case("POST /products/{name}/access-requests", MEMBERS, send={"reason": "For a report."}),
    case("/products/{name}/grants", MEMBERS),
    case("POST /products/{name}/grants", DEVELOPERS, send=to_teamless("user")),
    case("/products/{name}/readers", MEMBERS),
    case("/products/{name}/readers", DEVELOPERS | AUDITORS, send=PERIOD),
    case("/products/{name}/readers", DEVELOPERS | AUDITORS, send={"format": "csv"}),
    case("/products/{name}/reads", DEVELOPERS | AUDITORS),
    case("/products/{name}/audit", AUDITORS, send={"limit": 100}),
    case("/products/{name}/audit/export", AUDITORS),
    case("POST /products/{name}/classification", DEVELOPERS, send={"classification": "restricted"}),
    case("/access-requests", MEMBERS),
    case("POST /access-requests/{id}/approve", DEVELOPERS, id=pending_request),
    case("POST /access-requests/{id}/deny", DEVELOPERS, id=pending_request),
    case("/grants", MEMBERS),
    case("POST /grants/{id}/revoke", DEVELOPERS | {"named"}, id=active_grant),
    case("DELETE /grants/{id}", DEVELOPERS | {"named"}, id=active_grant),
]
