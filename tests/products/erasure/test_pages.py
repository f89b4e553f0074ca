import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest
from django.db import connection

from products.erasure.models import Erasure
from tenants.jobs import sweep_jobs
from tests.products.erasure.test_erasing import ID, NAME, STORES, by_city, csv, people
from tests.products.erasure.traces import traces_of
from tests.support.command import akili_as

pytestmark = pytest.mark.slow


@pytest.fixture
def source(mesh):
    mesh.deploy(people(endpoints=STORES), by_city())
    mesh["people"].upload(csv())
    return mesh["people"]


def test_the_page_shows_what_it_touches_asks_and_ends_with_the_receipt(source, page_as, developer, settle):
    page, addresses = page_as(developer), []
    page.on("request", lambda request: addresses.append(request.url))
    page.goto("/products/sales/people/history")
    page.get_by_role("link", name="Erasures").click()
    page.get_by_role("link", name="Erase a person").click()
    page.get_by_label("Value").fill(str(ID))
    page.get_by_label("Reason").fill("Ticket 7")
    page.get_by_role("button", name="Show what it touches").click()
    page.get_by_role("checkbox", name="sales.cities v1").check()
    page.get_by_role("button", name="Erase for good").click()
    page.get_by_text("Later loads already leave the key out.").wait_for()
    settle(Erasure.objects.get())
    page.get_by_text("This receipt is also in the audit log.").wait_for()
    assert str(ID) not in " ".join(addresses)
    assert traces_of(ID, NAME) == []


def test_the_command_needs_yes_where_the_key_is_lost_and_waits_for_the_end(source, developer, live_server, worker):
    akili, key = akili_as(developer, live_server), ("erase", "people", "--key", f"id:{ID}")
    assert akili(*key).code == 2
    assert akili(*key, "--dry-run", "--json").json["to_confirm"] == ["sales.cities v1"]
    refused = akili(*key, "--reason", "Ticket 7")
    assert (refused.code, "Pass --yes" in refused.err) == (1, True)
    assert not source.product.suppressions.exists()

    with sweeping():
        done = akili(*key, "--reason", "Ticket 7", "--yes", "--wait", "--json")
    assert (done.code, done.json["status"]) == (0, "succeeded")
    assert traces_of(ID, NAME) == []


@contextmanager
def sweeping():
    """As beat does."""
    stopped = threading.Event()

    def sweep():
        while not stopped.wait(1):
            sweep_jobs.wake()
        connection.close()

    with ThreadPoolExecutor(1) as pool:
        pool.submit(sweep)
        try:
            yield
        finally:
            stopped.set()
