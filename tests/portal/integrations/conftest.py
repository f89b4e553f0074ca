import pytest

from tests.support.products import check, product


@pytest.fixture
def chain():
    """Three products in a line. The first is blocked by an amount above 100."""
    return [
        product("orders", checks=[check("range", "amount_plausible", column="amount", max=100)]),
        product("doubled", inputs=["orders"], sql="SELECT id, amount * 2 AS amount FROM orders"),
        product("report", inputs=["doubled"]),
    ]
