import pytest

from tests.support.people import make_member
from tests.support.products import product, product_input
from tests.support.web import Api


@pytest.fixture
def api(developer):
    return Api(developer)


def test_a_product_is_registered_and_then_deployed(api, work):
    registered = api.post("/products", {"files": product()})
    assert (registered.status_code, registered.json()["data"]["status"]) == (201, "registered")

    accepted = api.client.post("/api/v1/products/orders/deploy", content_type="application/json", data="")
    assert (accepted.status_code, accepted.json()["data"]["status"]) == (202, "queued")
    work()

    deployment = api.data(f"/deployments/{accepted.json()['data']['id']}")
    assert (deployment["status"], {step["state"] for step in deployment["steps"]}) == ("succeeded", {"done"})
    assert api.data("/products/orders")["version"] == "1.0.0"
    assert api.post("/products/orders/deploy").json()["data"]["products"][0]["action"] == "unchanged"


def test_a_version_that_was_only_registered_changes_nothing_and_keeps_its_number_free(api, deploy, work):
    deploy(product())
    for words in ("A first try at it.", "A second try at it."):
        assert api.post("/products", {"files": product(version="1.1.0", description=words)}).status_code == 201
    assert api.data("/products/orders")["description"] == "The rows of orders."

    api.post("/products/orders/deploy")
    work()
    assert api.data("/products/orders")["description"] == "A second try at it."
    assert [(each["version"], each["live"]) for each in api.data("/products/orders/versions")] == [
        ("1.1.0", True),
        ("1.0.0", False),
    ]


def test_a_consumer_can_be_registered_before_its_upstream_is_deployed_but_not_deployed(api):
    for files in (product(), product("totals", inputs=["orders"])):
        assert api.post("/products", {"files": files}).status_code == 201
    refused = api.post("/products/totals/deploy")
    assert (refused.status_code, refused.json()["errors"][0]["code"]) == (422, "upstream_not_deployed")


def test_bad_files_are_a_422_with_each_problem(api):
    refused = api.post("/products", {"files": product(owner="nobody", inputs=["nothing"])})
    assert refused.status_code == 422
    assert [(each["code"], each["file"], each["line"]) for each in refused.json()["errors"]] == [
        ("unknown_team", "product.yaml", 7),
        ("unknown_product", "inputs.yaml", 4),
    ]
    assert api.get("/products/orders").status_code == 404
    assert len(api.post("/validate", {"files": {}}).json()["data"]["problems"]) >= 3


def test_force_is_asked_for_at_the_deploy(api, deploy, work):
    deploy(product(), product("exact", inputs=[product_input("orders", version="=1.0.0")]))
    api.post("/products", {"files": product(version="1.0.1")})
    refused = api.post("/products/orders/deploy")
    assert (refused.status_code, refused.json()["type"]) == (409, "urn:akili:error:consumer_range")
    assert api.post("/products/orders/deploy", {"force": True}).status_code == 202
    work()
    assert api.data("/products/orders")["version"] == "1.0.1"


def test_any_two_versions_compare_and_a_restricted_products_do_not(api, deploy):
    for number, column in [("1.0.0", "amount"), ("2.0.0", "net"), ("3.0.0", "gross")]:
        deploy(product(version=number, columns={"id": "integer", column: "integer"}, classification="restricted"))
    compared = api.data("/products/orders/versions/3.0.0/diff/1.0.0")
    assert compared["changes"][0] == {
        "description": "Column gross was dropped or renamed.",
        "needs": "major",
        "breaking": True,
    }
    assert api.get("/products/orders/versions/9.0.0").status_code == 404

    teammate = Api(make_member("developer", "platform-team"))
    assert len(teammate.data("/products/orders/versions")) == 3
    for path in ("1.0.0", "1.0.0/diff/2.0.0"):
        assert teammate.get(f"/products/orders/versions/{path}").status_code == 403
    assert teammate.post("/products/orders/versions/1.0.0/restore").status_code == 403


def test_a_plan_is_found_only_by_its_maker(api, admin):
    made = api.post("/plans", {"products": [{"files": product()}]}).json()["data"]
    assert api.data(f"/plans/{made['id']}") == made
    assert Api(admin).get(f"/plans/{made['id']}").status_code == 404
    assert Api(admin).post(f"/plans/{made['id']}/deploy").status_code == 404
