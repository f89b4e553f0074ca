"""Commits, deleted folders, the lowest versions, and running several products."""

import pytest

from products.deploys import actions
from products.registry.queries import find_product
from products.runs.models import Run
from tenants.models import Role
from tests.support.people import make_member
from tests.support.products import product
from tests.support.web import Api, signed_in

COMMIT = "0123abcd" * 5
MANUAL = {"schedule": {"type": "manual"}}


def test_versions_record_their_commit_and_a_plan_names_the_folders_that_are_gone(developer, work):
    api = Api(developer)

    def plan(folders, searched="shop", repository="example.com/data"):
        products = [
            {"files": product(name), "source": {"repository": repository, "path": path, "commit": COMMIT}}
            for name, path in folders.items()
        ]
        body = {"products": products, "searched": [{"repository": repository, "path": searched}]}
        return api.post("/plans", body).json()["data"]

    def deploy(folders):
        api.post(f"/plans/{plan(folders)['id']}/deploy")
        work()

    deploy({"orders": "shop/orders", "fees": "shop/fees", "carts": "shopping/carts"})
    assert api.data("/products/orders/versions")[0]["commit"] == COMMIT
    assert ">0123abcd<" in signed_in(developer).get("/products/sales/orders/versions").text
    [from_elsewhere] = actions.make_plan([product(version="1.0.1")], actor=developer).report.products
    assert "kept in git, at shop/orders in example.com/data" in from_elsewhere.problems[0].message

    rest = {"orders": "shop/moved"}
    assert plan(rest)["missing"] == [{"product": "sales.fees", "path": "shop/fees"}]
    assert plan(rest, repository="example.com/other")["missing"] == plan(rest, "shop/moved")["missing"] == []
    deploy(rest)
    actions.retire(find_product("fees"), actor=developer)
    assert plan({"carts": "shopping/carts"}, ".")["missing"] == [{"product": "sales.orders", "path": "shop/moved"}]


@pytest.mark.slow
def test_each_folder_is_told_the_lowest_version_and_a_deploy_or_a_run_takes_its_neighbours(mesh, developer):
    mesh.deploy(product()).upload("id,amount\n1,5\n")
    chain = [product("net", inputs=["orders"], compute=MANUAL), product("totals", inputs=["net"], compute=MANUAL)]
    unfed = [product("fees"), product("fee-totals", inputs=["fees"])]
    deployment = actions.deploy(actions.make_plan([*chain, *unfed], actor=developer), actor=developer, run=True)
    mesh.work()
    deployment.refresh_from_db()
    assert (mesh["totals"].statuses(), mesh["totals"].rows()) == (["succeeded"], [{"id": 1, "amount": 5}])
    assert deployment.not_run == ["fees has no file for rows yet.", "fee-totals reads fees, which has not published."]

    wider = {"id": "integer", "amount": "integer", "tax": "integer"}
    folders = [
        product(columns=wider),
        product("net", inputs=["orders"], columns={"id": "integer"}),
        product("totals", inputs=["net"], description="Said in other words."),
        product("fees", columns=wider, version="1.5.0"),
        unfed[1],
        product("new"),
    ]
    assert actions.lowest_versions(folders, actor=developer) == ["1.1.0", "2.0.0", "1.0.1", "1.5.0", "1.0.0", "1.0.0"]

    theirs = product("theirs", inputs=["totals"], owner="finance", compute=MANUAL)
    mesh.deploy(theirs, actor=make_member(Role.DEVELOPER, "finance"))
    api, before = Api(developer), Run.objects.count()
    assert api.post("/runs", {"products": ["net", "theirs"]}).status_code == 403
    started = api.post("/runs", {"products": ["net"], "upstream": True, "downstream": True}).json()["data"]
    mesh.work()
    assert [each["product"] for each in started["runs"]] == ["orders", "net", "totals"]
    assert (started["left_out"], Run.objects.count() - before) == (["theirs belongs to finance."], 3)
    orders, net, totals = (mesh[name].last_run for name in ("orders", "net", "totals"))
    assert (orders.finished_at <= net.started_at, net.finished_at <= totals.started_at) == (True, True)
