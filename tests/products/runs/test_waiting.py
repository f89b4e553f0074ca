"""Readiness, timeouts and fallbacks, under a controlled clock."""

import pytest

from engine.manifests import load
from products.runs import actions
from products.runs.dry_runs import dry_run
from products.runs.scheduling.claims import claim_next
from products.runs.working.execution import execute, execute_next
from tenants.models import Event
from tests.support.products import connector_input, product, product_input, upload_input

ONE, TWO = "id,amount\n1,10\n", "id,amount\n2,20\n"
BOTH = "SELECT * FROM lefts UNION ALL SELECT * FROM rights"
UNREADABLE = "id,amount\n1\n"


def union(mesh, **right):
    inputs = ["lefts", product_input("rights", timeout="1h", **right)]
    return mesh.deploy(product("lefts"), product("rights"), product("both", inputs=inputs, sql=BOTH))


def ids(deployed):
    return [row["id"] for row in deployed.rows()]


@pytest.mark.parametrize("optional", [False, True])
@pytest.mark.slow
def test_a_diamond_runs_its_last_product_once(mesh, optional):
    tip = mesh.deploy(
        product(),
        product("lefts", inputs=["orders"]),
        product("long-way", inputs=["orders"]),
        product("rights", inputs=["long-way"], sql='SELECT -id AS id, amount FROM "long-way"'),
        product("tip", inputs=["lefts", product_input("rights", optional=optional)], sql=BOTH),
    )
    mesh["orders"].upload(ONE)
    mesh["orders"].upload(TWO)
    assert tip.statuses() == ["succeeded"] * 2
    assert ids(tip) == [-2, 2]


def test_an_upstream_that_is_always_mid_run_starves_nobody(mesh):
    below = mesh.deploy(product(), product("below", inputs=["orders"]))
    orders = mesh["orders"]
    orders.upload(ONE, work=False)
    first = claim_next()
    orders.upload(TWO, work=False)
    execute(first)
    second = claim_next()
    assert second.run.table == below.table
    busy = claim_next()
    assert busy.run.table == orders.table

    below.run(work=False)
    orders.run(work=False)
    execute(second)
    assert not execute_next()
    execute(busy)
    orders.run(work=False)
    execute_next()

    assert below.statuses() == ["succeeded"] * 2
    assert orders.last_run.status == "queued"
    assert ids(below) == [2]


def test_a_run_waits_without_a_worker_and_goes_when_its_input_arrives(mesh, clock):
    both = union(mesh)
    mesh["lefts"].upload(ONE)
    [wait] = both.last_run.waits
    assert (both.last_run.status, str(wait)) == ("waiting", "rights has not published yet")
    assert f"{wait.until:%H:%M}" == "13:00"
    assert claim_next() is None

    mesh["rights"].upload(TWO)
    assert both.statuses() == ["succeeded"]
    assert ids(both) == [1, 2]


def test_fail_ends_the_run_at_the_timeout_with_an_event(mesh, clock):
    both = union(mesh)
    mesh["lefts"].upload(ONE)
    clock.later(minutes=59)
    assert both.last_run.status == "waiting"
    clock.later(minutes=1)
    assert (both.last_run.status, both.last_run.fault, both.status) == ("failed", "input_unavailable", "failed")
    assert Event.objects.get(type="run.failed").payload["summary"] == "The input rights has not published yet."


def test_skip_gives_an_empty_table_and_runs_again_when_the_input_arrives(mesh, clock):
    inputs = ["lefts", product_input("rights", timeout="1h", fallback="skip")]
    manual = {"schedule": {"type": "manual"}}
    both = mesh.deploy(product("lefts"), product("rights"), product("both", inputs=inputs, sql=BOTH, compute=manual))
    mesh["lefts"].upload(ONE)
    both.run()
    clock.later(hours=1)
    assert (both.last_run.display_status, both.status, ids(both)) == ("degraded", "degraded", [1])

    mesh["rights"].upload(TWO)
    assert (both.status, ids(both)) == ("published", [1, 2])
    mesh["rights"].upload(TWO)
    assert len(both.runs()) == 2


def test_a_skipped_input_never_replaces_rows_with_none(mesh, clock):
    below = mesh.deploy(product(), product("below", inputs=[product_input("orders", optional=True)]))
    mesh["orders"].upload(ONE)
    snapshot_id = below.table.snapshot_id
    mesh["orders"].upload(UNREADABLE)
    run = below.run()
    assert (run.display_status, below.status, below.table.snapshot_id) == ("degraded", "stale", snapshot_id)
    assert ids(below) == [1]


def test_use_cached_gives_the_last_snapshot_of_an_input_that_failed(mesh, clock):
    both = union(mesh, fallback="use_cached")
    mesh["rights"].upload(TWO)
    mesh["rights"].upload(UNREADABLE)
    mesh["lefts"].upload(ONE)
    assert both.last_run.summary == "Waiting: rights failed its last run."
    clock.later(hours=1)
    assert (both.status, ids(both)) == ("published", [1, 2])
    assert [pin.fallback for pin in both.last_run.pins] == [None, "use_cached"]


def test_an_optional_input_is_skipped_at_once(mesh):
    both = union(mesh, optional=True)
    mesh["lefts"].upload(ONE)
    assert (both.status, ids(both)) == ("degraded", [1])


def test_an_optional_input_is_not_waited_for_while_it_waits_itself(mesh):
    both = mesh.deploy(
        product("lefts"),
        product("absent"),
        product("rights", inputs=["lefts", "absent"]),
        product("both", inputs=["lefts", product_input("rights", optional=True)], sql=BOTH),
    )
    mesh["lefts"].upload(ONE)
    assert (mesh["rights"].last_run.status, both.status) == ("waiting", "degraded")


def test_an_input_past_its_inherited_freshness_limit_is_waited_for(mesh, clock):
    below = mesh.deploy(
        product(sla={"freshness": "2h"}), product("middle", inputs=["orders"]), product("below", inputs=["middle"])
    )
    mesh["orders"].upload(ONE)
    clock.later(minutes=119)
    assert below.run().status == "succeeded"
    clock.later(minutes=2)
    assert below.run().summary == "Waiting: middle is past its freshness limit."
    mesh["orders"].upload(TWO)
    assert below.statuses() == ["succeeded"] * 3


def test_a_run_waits_for_its_second_file(mesh):
    both = mesh.deploy(product(inputs=[upload_input("lefts"), upload_input("rights")], sql=BOTH))
    first = both.upload(ONE, "lefts")
    assert first.status == "waiting"
    assert both.upload(TWO, "rights") == first
    assert (both.statuses(), ids(both)) == (["succeeded"], [1, 2])


def test_an_optional_file_that_never_came_has_the_shape_that_it_declares(mesh):
    notes = upload_input("notes", columns={"id": "integer", "bonus": "integer"}) | {"optional": True}
    sql = "SELECT id, rows.amount + coalesce(bonus, 0) AS amount FROM rows LEFT JOIN notes USING (id)"
    orders = mesh.deploy(product(inputs=[upload_input(), notes], sql=sql))
    assert orders.upload(ONE, "rows").display_status == "degraded"
    orders.upload("id,bonus\n1,5\n", "notes")
    assert (orders.status, orders.rows()) == ("published", [{"id": 1, "amount": 15}])


def test_a_waiting_run_can_be_cancelled(mesh, developer):
    both = union(mesh)
    mesh["lefts"].upload(ONE)
    assert actions.cancel_run(both.last_run, actor=developer).status == "cancelled"
    assert both.status == "empty"


def test_a_dry_run_reads_a_source_and_does_not_wait_for_one(developer, source):
    polled = connector_input("rows", "shop", "api_poll", url="/orders", method="GET")
    draft = load(product(inputs=[polled], compute={"schedule": {"type": "manual"}}))
    assert "cannot be reached" in dry_run(draft, actor=developer, upstreams={}).error
    source.rows = [{"id": 1, "amount": 10}]
    assert dry_run(draft, actor=developer, upstreams={}).row_count == 1


def test_a_source_that_cannot_be_read_is_tried_until_the_timeout_and_then_falls_back(mesh, clock, source):
    polled = connector_input("rows", "shop", "api_poll", url="/orders", method="GET")
    inputs = [polled | {"timeout": "10m", "fallback": "use_cached"}]
    orders = mesh.deploy(product(inputs=inputs, compute={"schedule": {"type": "manual"}}))
    assert orders.run().summary == "Waiting: rows cannot be read."
    source.rows = [{"id": 1, "amount": 10}]
    clock.later(seconds=31)
    assert (orders.statuses(), orders.last_run.failures, ids(orders)) == (["succeeded"], 0, [1])

    source.rows = None
    assert orders.run().status == "waiting"
    clock.later(minutes=10)
    assert (orders.last_run.status, orders.last_run.pins[0].fallback, ids(orders)) == ("succeeded", "use_cached", [1])
