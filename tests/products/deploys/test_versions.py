from datetime import timedelta

import pytest
import time_machine
from django.db import DatabaseError
from django.utils import timezone

from products.access.actions import raise_level
from products.deploys import actions, tasks
from products.deploys.deployment import execute_deployment
from products.registry.models import Product, Table, Version
from products.registry.queries import find_product
from tenants.errors import Conflict, Invalid
from tenants.models import Event, Role
from tests.support.people import make_member
from tests.support.products import check, product, product_input
from tests.support.web import Api

RENAMED = {"id": "integer", "net": "integer"}
REQUIRED = {"id": "integer", "amount": "integer", "shop": {"type": "string", "nullable": False}}


def consumer(name, wanted, **more):
    return product(name, inputs=[product_input("orders", version=wanted)], **more)


def read_by(table):
    binding = table.bindings.get(kind="input")
    return binding.upstream.version.number if binding.available else "unavailable"


def notifications(type):
    return [
        (event.payload["product"], event.payload["reason"]) for event in Event.objects.filter(type=type).order_by("pk")
    ]


@pytest.fixture
def days_later(work):
    def days_later(days):
        with time_machine.travel(timezone.now() + timedelta(days=days)):
            tasks.advance_retirement.wake_due()
            work(queues=["control"])

    return days_later


def test_a_deployed_version_never_changes(deploy):
    deploy(product())
    with pytest.raises(Invalid, match="a deployed version never changes"):
        deploy(product(description="Other words for it."))
    with pytest.raises(DatabaseError):
        Version.objects.update(files={})


def test_the_same_content_does_nothing_however_it_was_saved(deploy, plan_for):
    deploy(product())
    saved = {path.replace(".yaml", ".yml"): "\ufeff" + text.replace("\n", "\r\n") for path, text in product().items()}
    assert plan_for(saved).action == "unchanged"
    deploy(saved)
    assert Version.objects.count() == Event.objects.filter(type="product.deployed").count() == 1


def test_a_new_major_does_not_capture_a_consumer_whose_range_admits_it(deploy):
    first, totals = deploy(product()), deploy(consumer("totals", ">=1.0.0"))

    second = deploy(product(version="2.0.0", columns=REQUIRED), consumer("totals", ">=1.0.0"))
    assert second == totals
    assert read_by(totals) == "1.0.0"
    first.refresh_from_db()
    assert first.live
    assert first.retires_at - first.product.versions.get(number="2.0.0").deployed_at == timedelta(days=90)

    assert read_by(deploy(consumer("totals", ">=1.0.0", version="1.0.1"))) == "2.0.0"


def test_both_majors_keep_running_on_their_own_rows(mesh):
    orders = mesh.deploy(product())
    totals = mesh.deploy(consumer("totals", ">=1.0.0"))
    mesh.deploy(product(version="2.0.0", columns=RENAMED, sql="SELECT id, amount - 1 AS net FROM rows"))
    orders.upload("id,amount\n1,10\n")
    assert mesh["orders"].rows() == [{"id": 1, "net": 9}]
    assert totals.rows() == [{"id": 1, "amount": 10}]


def test_at_the_windows_end_a_consumer_moves_only_if_its_range_and_its_logic_allow(deploy, days_later):
    first = deploy(product())
    moving = deploy(consumer("moving", ">=1.0.0", columns={"id": "integer"}))
    pinned = deploy(consumer("pinned", "^1.0.0", columns={"id": "integer"}))
    broken = deploy(consumer("broken", ">=1.0.0"))
    deploy(product(version="2.0.0", columns=RENAMED, versioning={"deprecation_window": "30d"}))
    days_later(0)

    notices = dict(notifications("input.expiring"))
    assert notices["moving"].endswith("then moves to 2.0.0.")
    assert notices["pinned"].endswith("unavailable, because its range ^1.0.0 does not admit 2.0.0.")
    assert notices["broken"].endswith("unavailable, because its files do not validate against 2.0.0.")

    for days, sent in [(22, 3), (24, 6), (29, 6)]:
        days_later(days)
        assert len(notifications("input.expiring")) == sent
    assert [read_by(each) for each in (moving, pinned, broken)] == ["1.0.0"] * 3

    days_later(31)
    days_later(32)
    assert [read_by(each) for each in (moving, pinned, broken)] == ["2.0.0", "unavailable", "unavailable"]
    assert sorted(name for name, _ in notifications("input.unavailable")) == ["broken", "pinned"]
    assert [event.payload["table_id"] for event in Event.objects.filter(type="table.retired")] == [first.pk]
    with pytest.raises(Invalid, match="has ended"):
        deploy(product(version="1.0.1"))


@pytest.mark.slow
def test_at_the_windows_end_readers_and_consumers_get_the_new_majors_rows_or_are_told_why_not(mesh, sql_port):
    orders, api = mesh.deploy(product(endpoints=["lookup"])), Api(mesh.actor)
    moving, pinned = mesh.deploy(consumer("moving", ">=1.0.0")), mesh.deploy(consumer("pinned", "^1.0.0"))
    second = {"version": "2.0.0", "columns": REQUIRED, "versioning": {"deprecation_window": "30d"}}
    mesh.deploy(product(**second, sql="SELECT id, amount * 100 AS amount, 'north' AS shop FROM rows"))
    orders.upload("id,amount\n1,10\n")
    assert moving.rows() == pinned.rows() == api.data("/products/orders/data", major=1) == [{"id": 1, "amount": 10}]

    with time_machine.travel(timezone.now() + timedelta(days=31)), sql_port.connect(mesh.actor) as connection:
        tasks.advance_retirement.wake_due()
        mesh.work()
        assert moving.rows() == [{"id": 1, "amount": 1000}]
        orders.upload("id,amount\n1,20\n")
        assert moving.rows() == [{"id": 1, "amount": 2000}]
        assert connection.execute("SELECT amount FROM orders").fetchall() == [(2000,)]
        assert pinned.rows() == [{"id": 1, "amount": 10}]
        assert "orders" in pinned.run().summary
        ended = api.get("/products/orders/data", major=1).json()
        assert (ended["data"], ended["meta"]["stale"]) == ([{"id": 1, "amount": 10}], True)


def test_a_referential_check_uses_the_major_that_the_logic_reads(deploy):
    first = deploy(product())
    deploy(product(version="2.0.0", columns=RENAMED))
    known = check("referential", column="amount", reference_product="orders", reference_column="amount")
    totals = deploy(consumer("totals", "^1.0.0", checks=[known]))
    assert [binding.upstream for binding in totals.bindings.all()] == [first, first]


def test_an_older_major_can_be_mended_without_speaking_for_the_product(deploy, problems):
    deploy(product(), product(version="2.0.0", columns=RENAMED, description="The second major."))
    mended = deploy(product(version="1.0.1", description="The first, mended.", classification="confidential"))

    orders = Product.objects.get()
    assert (mended.major, mended.version.number, orders.table.version.number) == (1, "1.0.1", "2.0.0")
    assert (orders.description, orders.classification) == ("The second major.", "confidential")
    mended.save_fields(snapshot_id=1)  # only a major that has published binds its successors
    breaking = product(version="1.1.0", columns=REQUIRED, classification="confidential")
    assert problems(breaking)["version_too_low"].fix == "Set the version to 3.0.0."


def test_a_deploy_that_leaves_a_consumers_range_is_refused_and_names_it(deploy):
    orders = deploy(product())
    deploy(consumer("exact", "=1.0.0"), consumer("loose", "^1.0.0"))
    with pytest.raises(Conflict, match=r"1.1.0 would leave sales.exact \(=1.0.0\) with no live version"):
        deploy(product(version="1.1.0"))
    assert Table.objects.get(pk=orders.pk).version.number == "1.0.0"

    exact = deploy(product(version="1.1.0"), consumer("exact", "=1.1.0", version="1.0.1"))
    assert read_by(exact) == "1.1.0"
    assert notifications("input.unavailable") == []


def test_force_cuts_the_consumer_off_tells_its_owners_and_a_version_in_range_restores_it(deploy):
    deploy(product())
    picky = deploy(consumer("picky", "!=1.1.0"))

    deploy(product(version="1.1.0"), force=True)
    assert read_by(picky) == "unavailable"
    assert notifications("input.unavailable") == [
        ("picky", "orders 1.1.0 was deployed with force, and the range !=1.1.0 does not admit it.")
    ]

    deploy(product(version="1.1.1"))
    assert read_by(picky) == "1.1.1"


def test_a_window_of_zero_is_no_way_around_a_consumers_range(deploy):
    deploy(product())
    pinned, loose = deploy(consumer("pinned", "^1.0.0")), deploy(consumer("loose", "latest"))
    abrupt = product(version="2.0.0", versioning={"deprecation_window": "0d"})
    with pytest.raises(Conflict, match=r"sales\.pinned"):
        deploy(abrupt)
    deploy(abrupt, force=True)
    assert (read_by(pinned), read_by(loose)) == ("unavailable", "2.0.0")


@pytest.mark.parametrize(
    ("since", "number"),
    [({"sql": "SELECT id, 0 AS amount FROM rows"}, "1.1.1"), ({"columns": RENAMED | {"amount": "integer"}}, "2.0.0")],
)
def test_restoring_deploys_the_old_files_under_the_number_that_they_need(deploy, developer, since, number):
    original = product(description="Since 1.0.0, the orders.")
    original["product.yaml"] = "# Kept by hand since 1.0.0.\n" + original["product.yaml"]
    first = deploy(original).version
    deploy(product(version="1.1.0", **since))

    execute_deployment(str(actions.deploy(actions.plan_restore(first, actor=developer), actor=developer).pk))

    restored = Product.objects.get().table.version
    renumbered = original["product.yaml"].replace("version: 1.0.0", f"version: {number}")
    assert restored.files == original | {"product.yaml": renumbered}
    with pytest.raises(Conflict, match="is the live version"):
        actions.plan_restore(restored, actor=developer)


def test_restoring_keeps_the_owner_and_does_not_lower_the_level(deploy, admin):
    make_member(Role.DEVELOPER, "finance")
    first = deploy(product(description="For internal use by platform-team.")).version
    deploy(product(version="1.0.1", owner="finance", classification="confidential"), actor=admin)

    plan = actions.plan_restore(Version.objects.get(pk=first.pk), actor=admin)
    execute_deployment(str(actions.deploy(plan, actor=admin).pk))

    now = Product.objects.get()
    assert (now.table.version.number, now.owner.slug, now.classification) == ("1.0.2", "finance", "confidential")
    assert now.description == "For internal use by platform-team."


def test_a_consumer_that_moved_reads_the_new_major_and_one_that_could_not_falls_back(mesh, days_later):
    orders = mesh.deploy(product())
    moving = mesh.deploy(consumer("moving", ">=1.0.0"))
    pinned = mesh.deploy(product("pinned", inputs=[product_input("orders", version="^1.0.0", timeout="0s")]))
    mesh.deploy(product(version="2.0.0", sql="SELECT id, amount * 100 AS amount FROM rows"))
    orders.upload("id,amount\n1,10\n")
    assert moving.rows() == pinned.rows() == [{"id": 1, "amount": 10}]

    days_later(91)
    mesh.sweep()
    orders.upload("id,amount\n1,20\n")

    assert moving.rows() == [{"id": 1, "amount": 2000}]
    assert (pinned.run().status, pinned.rows()) == ("failed", [{"id": 1, "amount": 10}])


def test_forcing_past_a_consumer_does_not_undo_a_raise_nor_the_other_way_round(deploy, admin):
    deploy(product(), product("picky", inputs=[product_input("orders", version="~1.0.0")]))
    raise_level(find_product("orders"), "confidential", actor=admin)
    for consent, left in (("force", "raise_undone"), ("lower_level", "consumer_range")):
        with pytest.raises(Conflict) as refusal:
            deploy(product(version="1.1.0"), actor=admin, **{consent: True})
        assert refusal.value.code == left
    assert deploy(product(version="1.1.0"), actor=admin, force=True, lower_level=True).version.number == "1.1.0"
