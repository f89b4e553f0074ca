"""A stored input belongs to its product and source, so majors share it."""

from datetime import timedelta

import pytest
import time_machine
from django.urls import reverse
from django.utils import timezone

from engine.manifests import load
from products.deploys import actions as deploys
from products.deploys.deployment import execute_deployment
from products.ingest import actions, writer
from products.ingest.models import Capture, InputState, Upload
from products.registry.queries import table_of
from products.runs import actions as runs
from products.runs.dry_runs import dry_run
from products.serving.actions.upkeep import maintain_table
from tenants.errors import Conflict
from tests.support.lake import input_table
from tests.support.products import check, connector_input, product, product_input, upload_input
from tests.support.web import Api, signed_in

APPEND = upload_input(mode="append")
NARROW = {"id": "integer"}


def orders(version="1.0.0", input=APPEND, **more):
    return product(version=version, inputs=[input], **more)


def lines(*ids, amount=1):
    return "id,amount\n" + "".join(f"{id},{amount}\n" for id in ids)


def counts(deployed):
    """The published rows of each live major, oldest first."""
    return [table.row_count for table in deployed.product.tables.filter(live=True).order_by("major")]


def test_a_new_major_and_a_restored_version_carry_on_from_the_stored_rows(mesh, developer):
    sales = mesh.deploy(orders("1.1.0"))
    first = sales.table.version
    sales.upload(lines(*range(35)))
    second = orders("2.0.0", columns=NARROW)
    assert dry_run(load(second), actor=developer, upstreams={}).row_count == 35
    assert (
        "rows carries on from its 35 stored rows."
        in deploys.make_plan([second], actor=developer).report.products[0].notes
    )

    mesh.deploy(second)
    assert counts(sales) == [35, 35]
    sales.upload(lines(*range(35, 47)))
    assert counts(sales) == [47, 47]

    execute_deployment(str(deploys.deploy(deploys.plan_restore(first, actor=developer), actor=developer).pk))
    mesh.work()
    assert (len(sales.rows()), InputState.objects.count(), Upload.objects.count()) == (47, 1, 2)


def test_a_rejected_file_fails_the_run_of_each_major_whichever_read_it(mesh):
    sales = mesh.deploy(orders(), orders("2.0.0", columns=NARROW))
    sales.upload(lines(1))
    run = sales.upload("id,amount\n2\n")
    assert (run.status, "Line 2" in run.error) == ("failed", True)
    assert [table.health for table in sales.product.tables.all()] == ["failed", "failed"]


@pytest.mark.parametrize("mode", ["append", pytest.param("replace", marks=pytest.mark.slow)], ids=["shared", "apart"])
def test_a_withdrawal_reaches_every_major_and_unblocks_a_consumer(mesh, developer, mode):
    positive = [check("range", column="amount", min=0)]
    sales = mesh.deploy(orders(checks=positive), orders("2.0.0", upload_input(mode=mode), checks=positive))
    totals = mesh.deploy(product("totals", inputs=[product_input("orders", version="^1.0.0")]))
    sales.upload(lines(1, 2))
    sales.upload(lines(3, amount=-1))
    assert (sales.status, totals.status) == ("check_failed", "skipped")

    actions.withdraw_upload(Upload.objects.last(), actor=developer)
    mesh.work()

    assert (sales.status, totals.status, counts(sales)) == ("published", "published", [2, 2])


@pytest.mark.parametrize(
    "input", [APPEND, pytest.param(upload_input(), marks=pytest.mark.slow)], ids=["append", "replace"]
)
@pytest.mark.slow
def test_a_restore_withdraws_the_later_uploads_and_a_later_snapshot_brings_them_back(mesh, developer, input):
    sales = mesh.deploy(orders(input=input), orders("2.0.0", input, columns=NARROW))
    good = sales.upload(lines(1))
    sales.upload(lines(2, 3))
    bad = sales.upload(lines(4, 5, 6))
    with time_machine.travel(timezone.now() + timedelta(days=3)):
        maintain_table(sales.table.pk)

    def restore(run):
        body = {"snapshot_id": run.publication.snapshot_id}
        withdrawn = Api(developer).post("/products/orders/restore", body).json()["data"]["withdrawn_uploads"]
        mesh.work()
        sales.run()
        return len(withdrawn), counts(sales)

    assert restore(good) == (2, [1, 1])
    assert restore(bad) == (0, [bad.rows] * 2)
    assert restore(good) == (2, [1, 1])


@pytest.mark.slow
def test_a_restore_can_keep_the_later_uploads(mesh, developer):
    sales, client = mesh.deploy(orders()), signed_in(developer)
    good = sales.upload(lines(1))
    sales.upload(lines(2))
    assert "Withdraw the files uploaded since" in client.get(good.get_absolute_url()).text

    client.post(reverse("runs:restore", args=[good.publication.pk]), {"uploads": "keep"})
    mesh.work()

    assert (counts(sales), sales.run().rows) == ([1], 2)


@pytest.mark.parametrize(
    ("version", "input", "cause"),
    [
        ("1.0.1", upload_input("renamed", mode="append"), "is removed or renamed"),
        ("1.0.1", upload_input(), "changes its mode to replace"),
        ("1.0.1", upload_input(mode="append", timezone="Africa/Nairobi"), "gets another source"),
        ("2.0.0", upload_input(mode="append", primary_key="id"), "is stored in another way"),
    ],
)
def test_a_deploy_that_would_drop_rows_gives_the_count_and_needs_force(mesh, developer, version, input, cause):
    sales = mesh.deploy(orders())
    sales.upload(lines(1, 2, 3))
    report = deploys.make_plan([orders(version, input)], actor=developer).report
    [problem] = report.errors
    assert (report.verdict, problem.code) == ("needs_force", "stored_rows_dropped")
    assert cause in problem.message
    assert "its 3 stored rows" in problem.message
    with pytest.raises(Conflict):
        mesh.deploy(orders(version, input))

    mesh.deploy(orders(version, input), force=True).upload(lines(4))
    assert counts(sales) == ([1] if version == "1.0.1" else [4, 1])


@pytest.mark.slow
def test_a_change_that_keeps_the_rows_needs_no_force(mesh):
    sales = mesh.deploy(orders(input=upload_input()))
    sales.upload(lines(1))
    mesh.deploy(orders("1.0.1"))
    keyed = upload_input(mode="append", primary_key="id")
    mesh.deploy(orders("1.0.2", keyed), orders("2.0.0", keyed)).upload(lines(2))
    assert counts(sales) == [2, 2]


def test_rows_that_come_after_the_plan_was_made_are_not_dropped_unseen(mesh, developer):
    sales = mesh.deploy(orders())
    plan = deploys.make_plan([orders("1.0.1", upload_input("renamed"))], actor=developer)
    sales.upload(lines(1), work=False)
    with pytest.raises(Conflict, match="stale"):
        deploys.deploy(plan, actor=developer, force=True)


@pytest.mark.slow
def test_a_rollback_finds_dropped_rows_for_thirty_days_and_then_they_are_deleted(mesh):
    renamed = orders("1.0.1", upload_input("renamed"))
    sales = mesh.deploy(orders())
    sales.upload(lines(1, 2))
    mesh.deploy(renamed, force=True)
    assert mesh.deploy(orders()).upload(lines(3)).rows == 3

    lake = input_table(sales.table, "rows")
    mesh.deploy(renamed, force=True)
    for days, kept in ((29, True), (31, False)):
        with time_machine.travel(timezone.now() + timedelta(days=days)):
            actions.delete_dropped_inputs()
        assert (InputState.objects.filter(input_id="rows").exists(), lake.current() is not None) == (kept, kept)


@pytest.mark.slow
def test_a_major_waits_while_another_fetches_even_for_an_optional_input(mesh, monkeypatch):
    sales = mesh.deploy(orders(input=APPEND | {"optional": True}))

    def busy(state, wait):
        raise actions.InputBusy("Another worker is reading input rows.")

    with monkeypatch.context() as patch:
        patch.setattr(writer, "lock_input", busy)
        assert sales.upload(lines(1)).status == "waiting"
    with time_machine.travel(timezone.now() + timedelta(minutes=1)):
        mesh.sweep()
    assert counts(sales) == [1]


def test_a_new_major_reads_a_topic_on_from_its_position_and_hears_what_the_other_fetched(mesh, topic, developer):
    input = connector_input("rows", "source", "event", topic=topic.name)
    at_once = {"schedule": {"min_interval": "0s"}}
    topic.send({"id": 1, "amount": 1}, {"id": 2, "amount": 1})
    sales = mesh.deploy(orders(input=input, compute=at_once))
    second = orders("2.0.0", input, columns=NARROW, compute=at_once)
    mesh.deploy(second)
    topic.send({"id": 3, "amount": 1})

    assert dry_run(load(second), actor=developer, upstreams={}).row_count == 2

    runs.request_run(table_of(sales.product, 1), actor=developer)
    mesh.work()

    assert counts(sales) == [3, 3]
    assert sum(InputState.objects.get().batches.values_list("rows", flat=True)) == 3


@pytest.mark.slow
def test_an_increment_that_another_major_fetched_counts_for_fitness(mesh, pg, developer):
    pg.run("CREATE TABLE rows (id int PRIMARY KEY, amount int)", "INSERT INTO rows VALUES (1, 1)")
    input = connector_input("rows", "source", "incremental", cursor_field="id", primary_key="id", deletes="keep")
    fit = {"input": input | {"fitness": [{"type": "row_count_min", "threshold": 1}]}}
    manual = {"schedule": {"type": "manual"}}
    sales = mesh.deploy(orders(**fit, compute=manual), orders("2.0.0", **fit, compute=manual))
    runs.request_run(table_of(sales.product, 1), actor=developer)
    mesh.work()
    assert (sales.run().status, counts(sales)) == ("succeeded", [1, 1])


@pytest.mark.slow
def test_a_table_that_can_be_read_again_needs_force_only_for_the_rows_that_left_it(mesh, pg, developer):
    def version(number, deletes, cursor="id"):
        config = {"cursor_field": cursor, "primary_key": "id", "deletes": deletes, "reconcile": "1s"}
        return orders(number, connector_input("rows", "source", "incremental", **config))

    def errors(files):
        return [each.message for each in deploys.make_plan([files], actor=developer).report.errors]

    pg.run("CREATE TABLE rows (id int PRIMARY KEY, amount int)", "INSERT INTO rows VALUES (1, 1), (2, 1), (3, 1)")
    sales = mesh.deploy(version("1.0.0", "keep"))
    pg.run("DELETE FROM rows WHERE id = 1")
    with time_machine.travel(timezone.now() + timedelta(minutes=1)):
        assert sales.run().rows == 3

    [message] = errors(version("1.0.1", "apply"))
    assert "the 1 stored row that its source no longer has" in message
    mesh.deploy(version("1.0.1", "apply"), force=True, work=False)
    assert errors(version("1.0.2", "apply", cursor="amount")) == []


@pytest.mark.slow
def test_majors_share_one_slot_which_outlives_the_first(mesh, pg):
    pg.run("CREATE TABLE rows (id int PRIMARY KEY, amount int)", "INSERT INTO rows VALUES (1, 1)")
    input = connector_input("rows", "source", "cdc", primary_key="id")
    sales = mesh.deploy(orders(input=input))
    slot = Capture.objects.get()
    mesh.deploy(orders("2.0.0", input, versioning={"deprecation_window": "0d"}))
    pg.run("INSERT INTO rows VALUES (2, 1)")
    assert (sales.run().rows, Capture.objects.get(), counts(sales)) == (2, slot, [2])
