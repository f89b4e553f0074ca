from datetime import UTC, datetime

import pytest

from engine import retention
from engine.manifests import load
from tests.support.products import product, upload_input

STORED = {"orders": ["id", "customer", "created_at", "Paid"], "customers": ["id", "created_at"]}


def definition(basis="timestamp", inputs=STORED, **logic):
    columns = {"id": "integer", "created_at": basis}
    return load(
        product("sold", columns=columns, inputs=list(map(upload_input, inputs)), retention={"period": "1d"}, **logic)
    )


def test_a_date_lasts_until_its_whole_day_has_expired():
    now = datetime(2026, 3, 10, 15, tzinfo=UTC)

    assert retention.cutoff(definition("timestamp"), now) == datetime(2026, 3, 9, 15, tzinfo=UTC)
    assert retention.cutoff(definition("date"), now) == datetime(2026, 3, 9, tzinfo=UTC)


@pytest.mark.parametrize(
    ("sql", "bases"),
    [
        ("SELECT o.id, o.created_at FROM orders o LEFT JOIN customers c ON c.id = customer", {"orders": "created_at"}),
        ("WITH p AS (SELECT id, paid::DATE AS d FROM orders) SELECT id, d AS created_at FROM p", {"orders": "Paid"}),
        ("SELECT count(*) AS id, date_trunc('day', paid) AS created_at FROM orders GROUP BY 2", {"orders": "Paid"}),
        ("SELECT id, created_at FROM orders UNION ALL FROM customers", dict.fromkeys(STORED, "created_at")),
        ("SELECT id, created_at + INTERVAL 1 YEAR AS created_at FROM orders", {}),
        ("SELECT customer AS id, max(created_at) AS created_at FROM orders GROUP BY 1", {}),
        ("SELECT id, coalesce(paid, created_at) AS created_at FROM orders", {}),
        ("SELECT o.id, c.created_at FROM orders o LEFT JOIN customers c ON c.id = customer", {}),
    ],
)
def test_an_input_expires_only_by_the_column_that_becomes_the_basis(sql, bases):
    assert retention.input_bases(definition(sql=sql), STORED) == bases


def test_python_logic_dates_only_a_sole_input_that_has_the_basis():
    python = "def transform(inputs, context):\n    return inputs['orders']\n"

    assert retention.input_bases(definition(python=python, inputs=["orders"]), STORED) == {"orders": "created_at"}
    assert retention.input_bases(definition(python=python), STORED) == {}
