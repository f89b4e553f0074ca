import pytest

from tenants.actions import set_tenant_state
from tenants.models import Role, Tenant
from tenants.scoping import in_tenant
from tests.support.people import make_member, make_tenant
from tests.support.products import manifest, product
from tests.support.web import Api

SALES = {"id": "integer", "day": "date", "shop": "string", "fee": "decimal(6,2)"}
ENDPOINTS = [
    {"type": "lookup", "config": {"index_columns": ["shop"], "history_mode": "type_2", "tracked_columns": ["fee"]}},
    {
        "type": "timeseries",
        "config": {"continuous_aggregates": [{"name": "daily", "metrics": {"total": "sum(fee)"}}]},
    },
    {"type": "analytics"},
    {"type": "realtime", "config": {"key_template": "sale:{id}"}},
]
FIRST = "id,day,shop,fee\n1,2026-01-01,north,1.50\n2,2026-01-01,south,2.00\n3,2026-01-02,north,4.25\n"


@pytest.fixture
def api(developer):
    return Api(developer)


@pytest.fixture
def sales_files():
    """`sales_files()` is `daily-sales` in all four stores; arguments change it."""

    def sales_files(endpoints=ENDPOINTS, visualization=None, **options):
        serving = manifest("Serving", endpoints=endpoints, visualization=visualization)
        return product("daily-sales", **{"columns": SALES, **options}, files={"serving.yaml": serving})

    return sales_files


@pytest.fixture
def publish_sales(mesh, sales_files):
    def publish_sales(rows=FIRST, **options):
        sales = mesh.deploy(sales_files(**options))
        run = sales.upload(rows)
        assert run.status == "succeeded", run.error
        return sales

    return publish_sales


@pytest.fixture
def sales(publish_sales):
    return publish_sales()


@pytest.fixture
def plain_sales(publish_sales):
    return publish_sales(endpoints=[])


@pytest.fixture
def move_tenant(tenant, mesh):
    """Sets the state of the tenant under test, as an operator from another, and lets the workers act on it."""
    with in_tenant(make_tenant()):
        outside = make_member(Role.ADMIN)
        outside.user.is_operator = True

    def move_tenant(state):
        set_tenant_state(Tenant.objects.get(pk=tenant.pk), Tenant.State(state), actor=outside)
        mesh.work()

    return move_tenant
