from django.db import connection
from django.test.utils import CaptureQueriesContext

from tests.support.products import check, product
from tests.support.web import Api, signed_in


def test_the_dashboard_narrows_to_a_domain_and_its_queries_do_not_grow(orders, mesh, developer):
    client, api = signed_in(developer), Api(developer)

    def queries():
        with CaptureQueriesContext(connection) as captured:
            assert [client.get(path).status_code for path in ("/quality", "/incidents")] == [200, 200]
        return len(captured)

    mesh.deploy(product("bare", domain="people"))
    orders.upload("id,amount\n1,500\n")
    few = queries()
    checks = [check("range", "a", column="amount", max=1), check("range", "b", column="amount", max=9)]
    mesh.deploy(product("plain"), product("staff", domain="people", checks=checks)).upload("id,amount\n1,5\n")
    assert queries() <= few

    def figures(**scope):
        found = api.data("/quality", **scope)
        return found["quality_score"], found["open_incidents"], found["products_without_checks"]

    assert (figures(), figures(domain="people"), figures(team="nobody")) == ((25, 2, 2), (50, 1, 1), (None, 0, 0))
    page = client.get("/quality", {"domain": "people"}).text
    assert ("staff failed its a check" in page, "orders failed" in page) == (True, False)
