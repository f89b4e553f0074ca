"""What users stored with a release opens whole in this one. `make_home.py` made each release's folder."""

import json
import lzma
import re
import subprocess
import sys
from datetime import UTC, datetime

import pytest
from pyiceberg.table import StaticTable

from engine.manifests import parse
from tests.releases.make_home import ERASED, FOLDER, customers, fetch_all, orders
from tests.support.command import akili, clean_environment
from tests.support.stack import LocalStack
from tests.support.waiting import wait_until

RELEASES = sorted(archive.parent for archive in FOLDER.glob("*/home.tar.xz"))

SETTINGS = {
    "AKILI_RUN_DETAIL_DAYS": 36_500,  # however long ago the release was
    "AKILI_ALLOW_PRIVATE_ADDRESSES": "false",  # the ports that its connection and channel name are no longer ours
}
# These fields describe the present or the home's location, not stored data, so they may change.
VOLATILE_FIELDS = {"score", "quality_score", "health", "health_message", "checked_at", "last_used_at", "url", "lake"}


@pytest.fixture(scope="module", params=RELEASES, ids=lambda release: release.name)
def stack(request, tmp_path_factory):
    home = tmp_path_factory.mktemp("release") / "home"
    restored = akili("restore", request.param / "home.tar.xz", AKILI_HOME=home)
    assert restored.code == 0, restored
    with LocalStack(home, **SETTINGS) as stack:
        stack.answers = json.loads(lzma.decompress((request.param / "answers.json.xz").read_bytes()))
        stack.release = request.param.name
        yield stack


def differences(then, now, at=""):
    """Where a stored response differs from today's. New fields and new list items are allowed."""
    match then:
        case dict() if isinstance(now, dict):
            return [
                fault
                for key in then.keys() - VOLATILE_FIELDS
                for fault in differences(then[key], now.get(key), f"{at}.{key}")
            ]
        case [*_] if isinstance(now, list) and now:
            return [fault for item in then for fault in min((differences(item, each, at) for each in now), key=len)]
        case "invited" | "active" if now == "expired":  # an invitation or a token, long after the release
            return []
    return [] if then == now else [f"{at} was {then!r}, and is {now!r}"]


def test_there_is_a_release_to_open():
    assert RELEASES


def test_the_api_still_returns_what_the_release_returned(stack):
    api = stack.client()
    assert [
        fault for route, then in stack.answers.items() for fault in differences(then, fetch_all(api, route), route)
    ] == []


def test_its_access_history_is_kept_or_else_rebuilt(stack):
    api = stack.client()

    def readers(at):
        answer = api.send("GET", "/products/orders/readers", query={"at": at}).json()
        return {each["email"]: each["why"] for each in answer["data"]}, answer["meta"]["basis"]

    last_entry = max(entry["at"] for entry in stack.answers["audit"])
    admin = {"admin@example.com": "Granted to platform-team"}  # the analyst never accepted the invitation
    basis = "rebuilt" if stack.release == "0.1.0" else "recorded"
    assert readers(last_entry) == (admin, basis)
    assert readers(datetime.now(UTC).isoformat()) == (admin, "recorded")
    assert readers(min(entry["at"] for entry in stack.answers["audit"])) == ({}, basis)


def test_every_stored_version_is_still_valid(stack):
    versions = [answer["files"] for route, answer in stack.answers.items() if "/versions/" in route]
    assert len(versions) >= 4
    assert [problem for files in versions for problem in parse(files).problems if problem.severity == "error"] == []


def test_its_secrets_still_open(stack):
    command = [sys.executable, "-m", "django", "reencrypt_secrets", "--settings=portal.settings"]
    said = subprocess.check_output(command, env=clean_environment(AKILI_HOME=stack.home), text=True)
    assert said == f"Encrypted {2 if stack.release == '0.1.0' else 3} records' secrets again.\n"


def test_its_stored_links_name_their_tenant(stack):
    api = stack.client()
    links = [each["url"] for each in api.each("/notifications")]
    assert links
    assert all(re.match(r"/t/default/(?!t/)", link) for link in links), links


def test_its_connections_are_open_to_the_same_teams(stack):
    assert [each["all_teams"] for each in stack.client().get("/connections")] == [True, True]


def test_its_admin_signs_in_and_finds_the_open_incident(stack, open_page):
    page = open_page(stack.url)
    page.goto("/products/sales/daily-totals")
    page.get_by_label("Email").fill("admin@example.com")
    page.get_by_label("Password").fill(stack.password)
    page.get_by_role("button", name="Sign in").click()
    page.get_by_role("link", name="Default").click()  # the bookmark names no tenant, and its admin has two
    page.get_by_text("range_total").first.wait_for()


def test_it_carries_on_from_where_it_was(stack, tmp_path):
    api = stack.client()
    (tmp_path / "orders.csv").write_text(orders((4, "2026-03-03", "1.00")))
    assert stack.akili("upload", "orders", "rows", tmp_path / "orders.csv", "--wait").code == 0

    totals = {"2026-03-01": "10.50", "2026-03-02": "25.00", "2026-03-03": "31.00"}
    wait_until(lambda: {row["day"]: row["total"] for row in api.get("/products/daily-totals/data")} == totals)
    assert api.get("/products/orders/realtime/order:2")["total"] == "25.00"
    assert [order["id"] for order in api.get("/products/orders/latest")] == [1, 2, 3, 4]
    wait_until(lambda: api.get("/incidents", kind="check_failed") == [])

    if stack.release != "0.1.0":  # which had no erasure
        (tmp_path / "customers.csv").write_text(customers((ERASED, "Lund"), (41, "Lund")))
        assert stack.akili("upload", "customers", "rows", tmp_path / "customers.csv", "--wait").code == 0
        assert {row["id"] for row in api.each("/products/customers/data")} == set(range(1, 42)) - {ERASED}


def test_it_takes_merges_as_delete_files_and_its_old_snapshots_stay_as_they_were(stack, tmp_path):
    api, file = stack.client(), tmp_path / "orders.csv"
    more = [(id, "2026-03-03", "1.00") for id in range(4, 24)]

    for rows in (more, [(1, "2026-03-01", "11.00"), (5, "2026-03-03", "2.00")]):
        file.write_text(orders(*rows))
        api.upload("/products/orders/inputs/rows/uploads", file)
        wait_until(lambda: all(run["finished_at"] for run in api.each("/runs")))

    expected = {1: "11.00", 2: "25.00", 3: "30.00"} | dict.fromkeys(range(4, 24), "1.00") | {5: "2.00"}
    assert {row["id"]: row["total"] for row in api.each("/products/orders/data")} == expected
    table = StaticTable.from_metadata(api.get("/products/orders")["lake"]["metadata_location"])
    assert table.current_snapshot().summary["total-delete-files"] == "1"
    assert sorted((row["id"], str(row["total"])) for row in table.scan().to_arrow().to_pylist()) == [*expected.items()]
    snapshots = {route: then for route, then in stack.answers.items() if "as_of" in route}
    assert {route: fetch_all(api, route) for route in snapshots} == snapshots != {}
