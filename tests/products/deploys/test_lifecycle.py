import pytest

from products.deploys.actions import deprecate, pause, register, reinstate, resume, retire
from products.registry.models import Product
from products.runs.actions import request_run
from tenants.errors import Conflict, Forbidden, Invalid
from tenants.models import Event
from tests.support.people import make_member
from tests.support.products import check, product


def test_a_paused_product_keeps_its_rows_and_catches_up_when_resumed(mesh, developer):
    orders = mesh.deploy(product("orders"))
    totals = mesh.deploy(product("totals", inputs=["orders"]))
    orders.upload("id,amount\n1,10\n")

    pause(totals.product, actor=developer, reason="Month end")
    orders.upload("id,amount\n1,20\n")
    assert (totals.product.status, totals.rows()) == ("paused", [{"id": 1, "amount": 10}])
    with pytest.raises(Conflict):
        request_run(totals.table, actor=developer)

    resume(totals.product, actor=developer)
    mesh.work()
    assert (totals.product.status, totals.rows()) == ("published", [{"id": 1, "amount": 20}])


def test_a_deploy_does_not_end_a_pause_and_a_pause_does_not_end_a_deprecation(deploy, developer):
    orders = deploy(product()).product
    deprecate(orders, actor=developer, notice="Read sales instead.")
    pause(orders, actor=developer)
    assert deploy(product(version="1.0.1")).product.lifecycle == "paused"
    resume(orders, actor=developer)
    assert Product.objects.get().lifecycle == "deprecated"
    reinstate(orders, actor=developer)
    assert Product.objects.get().lifecycle == "live"


def test_deprecating_tells_each_consumer_once(deploy, developer):
    orders = deploy(product("totals", inputs=["orders"]), product("orders")).product
    for _ in range(2):
        deprecate(orders, actor=developer, notice="Read sales instead.")
    [event] = Event.objects.filter(type="input.deprecated")
    assert (event.payload["product"], event.payload["reason"]) == (
        "totals",
        "orders is deprecated: Read sales instead.",
    )


@pytest.mark.parametrize("notice", [" ", "a\0b", "x" * 1001])
def test_a_notice_must_be_short_text(deploy, developer, notice):
    with pytest.raises(Invalid):
        deprecate(deploy(product()).product, actor=developer, notice=notice)


def test_retiring_is_refused_while_an_input_or_a_check_reads_it(deploy, developer):
    orders = deploy(product("orders")).product
    known = check("referential", column="id", reference_product="orders", reference_column="id")
    refunds = deploy(product("refunds", checks=[known])).product
    totals = deploy(product("totals", inputs=["orders"])).product
    pause(totals, actor=developer)

    with pytest.raises(Conflict, match=r"read by sales\.refunds, sales\.totals"):
        retire(orders, actor=developer)

    for each in (refunds, totals, orders):
        retire(each, actor=developer)
    assert {each.status for each in Product.objects.all()} == {"retired"}


def test_retiring_deletes_no_data_and_a_new_major_brings_the_product_back(mesh, deploy, developer):
    orders = mesh.deploy(product())
    orders.upload("id,amount\n1,10\n")
    retire(orders.product, actor=developer)
    mesh.work()
    assert orders.rows() == [{"id": 1, "amount": 10}]

    with pytest.raises(Conflict, match="is retired"):
        resume(orders.product, actor=developer)
    with pytest.raises(Invalid, match="has ended"):
        deploy(product())
    assert deploy(product(version="2.0.0")).product.lifecycle == "live"


def test_a_product_that_was_only_registered_can_be_retired_and_registered_again(developer):
    orders = register(product(), actor=developer).product
    with pytest.raises(Conflict, match="has not been deployed"):
        pause(orders, actor=developer)
    retire(orders, actor=developer)
    assert register(product(), actor=developer).product.status == "registered"


def test_only_the_owners_developers_change_a_lifecycle(deploy, viewer):
    orders = deploy(product()).product
    for actor in (viewer, make_member("developer", "web-team")):
        for action in (pause, resume, reinstate, retire):
            with pytest.raises(Forbidden):
                action(orders, actor=actor)
        with pytest.raises(Forbidden):
            deprecate(orders, actor=actor, notice="Going.")
