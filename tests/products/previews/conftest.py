import pytest

from tests.support.products import check, product
from tests.support.web import Api


def revenue(sql="amount", **changes):
    return product("revenue", **{"inputs": ["orders"], "sql": f"SELECT id, {sql} AS amount FROM orders", **changes})


def total(name="total", **changes):
    sql = "SELECT 1 AS id, sum(amount) AS amount FROM revenue"
    return product(name, **{"inputs": ["revenue"], "sql": sql, **changes})


def capped(**changes):
    return total("capped", checks=[check("range", "is_small", column="amount", max=100)], **changes)


class Previewed:
    """A preview that has ended, as one member sees it through the API."""

    def __init__(self, id, member):
        self.id, self.api = id, Api(member)
        self.report = self.api.data(f"/previews/{id}")
        self.products = {each["name"]: each for each in self.report["products"]}

    @property
    def counts(self):
        fields = ("status", "added", "removed", "changed")
        return {name: tuple(each[field] for field in fields) for name, each in self.products.items()}

    def details(self, name):
        return self.products[name]["details"]

    def seen_by(self, member):
        return Previewed(self.id, member)

    def query(self, sql):
        """The rows as tuples, or else the status of the refusal."""
        response = self.api.post(f"/previews/{self.id}/query", {"sql": sql})
        return (
            [tuple(row.values()) for row in response.json()["data"]]
            if response.status_code == 200
            else response.status_code
        )


@pytest.fixture
def preview(developer, work):
    def preview(*folders, actor=developer):
        response = Api(actor).post("/previews", {"products": [{"files": files} for files in folders]})
        assert response.status_code == 202, response.text
        work()
        ended = Previewed(response.json()["data"]["id"], actor)
        assert ended.report["error"] is None
        return ended

    return preview


@pytest.fixture
def orders(mesh):
    """With `revenue` below it."""
    mesh.deploy(product(), revenue())
    mesh["orders"].upload("id,amount\n1,10\n2,20\n")
    return mesh["orders"]
