from datetime import UTC, datetime

import pyarrow as pa
import pytest

from engine import retention
from engine.manifests import load, parse
from engine.manifests.sql.row_dates import row_dates
from engine.sources.loads import DELETED, as_deletes, without_rows
from tests.support.products import product, upload_input

STORED = {"orders": ["id", "customer", "created_at", "Paid"], "customers": ["id", "created_at"]}


def files(basis="timestamp", inputs=STORED, period="1d", retention_inputs=None, **logic):
    columns, policy = (
        {"id": "integer", "created_at": basis},
        period and {"period": period, "inputs": retention_inputs or {}},
    )
    return product("sold", columns=columns, inputs=list(map(upload_input, inputs)), retention=policy, **logic)


def definition(*args, **options):
    return load(files(*args, **options))


def test_a_date_lasts_until_its_whole_day_has_expired():
    now = datetime(2026, 3, 10, 15, tzinfo=UTC)

    assert retention.cutoff(definition("timestamp"), now) == datetime(2026, 3, 9, 15, tzinfo=UTC)
    assert retention.cutoff(definition("date"), now) == datetime(2026, 3, 9, tzinfo=UTC)


def dates(definition, columns=STORED):
    return {id: [date.sql("duckdb") for date in found] for id, found in row_dates(definition, columns).items()}


@pytest.mark.parametrize(
    ("sql", "expected"),
    [
        (
            "SELECT o.id, o.created_at FROM orders o LEFT JOIN customers c ON c.id = customer",
            {"orders": ["created_at"]},
        ),
        (
            "WITH p AS (SELECT id, paid::DATE AS d FROM orders) SELECT id, d AS created_at FROM p",
            {"orders": ["(CAST(paid AS DATE))"]},
        ),
        (
            "SELECT count(*) AS id, date_trunc('day', paid) AS created_at FROM orders GROUP BY 2",
            {"orders": ["DATE_TRUNC('DAY', paid)"]},
        ),
        ("SELECT id, created_at FROM orders UNION ALL FROM customers", {id: ["created_at"] for id in STORED}),
        ("SELECT id, created_at FROM orders UNION SELECT id, paid FROM orders", {"orders": ["created_at", "paid"]}),
        ("SELECT id, now() AS created_at FROM orders", {}),
        ("SELECT customer AS id, max(created_at) AS created_at FROM orders GROUP BY 1", {"orders": []}),
        ("SELECT id, lag(paid) OVER (ORDER BY id) AS created_at FROM orders", {"orders": []}),
        ("SELECT id, coalesce(paid, now()) AS created_at FROM orders", {"orders": []}),
        ("SELECT id, getenv(paid)::DATE AS created_at FROM orders", {"orders": []}),
        ("SELECT o.id, c.created_at FROM orders o LEFT JOIN customers c ON c.id = customer", {"customers": []}),
        (
            "SELECT o.id, coalesce(paid, c.created_at) AS created_at FROM orders o JOIN customers c ON c.id = customer",
            {"orders": [], "customers": []},
        ),
        ("SELECT id, (SELECT max(paid) FROM orders) AS created_at FROM customers", {"orders": [], "customers": []}),
    ],
)
def test_an_input_is_dated_by_what_the_basis_is_made_from(sql, expected):
    assert dates(definition(sql=sql)) == expected


def test_an_input_is_dated_before_its_columns_are_known():
    sql = "WITH all_of AS (SELECT * FROM orders) SELECT * FROM all_of"
    assert dates(definition(sql=sql, inputs=["orders"]), {}) == {"orders": ["created_at"]}


def test_python_logic_dates_only_a_sole_input_unless_it_is_told():
    python = "def transform(inputs, context):\n    return inputs['orders']\n"

    assert dates(definition(python=python, inputs=["orders"])) == {"orders": ["created_at"]}
    assert dates(definition(python=python)) == {"orders": [], "customers": []}
    assert dates(definition(python=python, retention_inputs={"orders": "paid", "customers": "keep"})) == {
        "orders": ["paid"]
    }


NOW = datetime(2026, 3, 10, 15, tzinfo=UTC)


def surviving(definitions, **columns):
    """The places of the rows that are still stored a day's retention after NOW."""
    table = pa.table(columns | {"id": list(range(len(columns["at_"])))})
    expired = retention.expired_in_input(definitions, "orders", table.schema, NOW)
    kept = without_rows(table.to_reader(), expired).read_all()["id"].to_pylist()
    merged = as_deletes(table.to_reader(), expired, ["id"]).read_all().to_pylist()
    assert (len(merged), [row["id"] for row in merged if not row.get(DELETED)]) == (len(table), kept)
    return kept


def made_from(expression, **more):
    return definition(sql=f"SELECT id, {expression} AS created_at FROM orders", inputs=["orders"], **more)


@pytest.mark.parametrize(
    ("expression", "old", "recent"),
    [
        ("at_", "2026-03-09 14:59", "2026-03-09 15:00"),
        ("strptime(at_, '%d/%m/%Y %H:%M')", "09/03/2026 14:59", "09/03/2026 15:00"),
        ("try_strptime(trim(at_), ['%d.%m.%Y', '%d %b %Y'])", " 9 Mar 2026", "10.03.2026"),
        ("at_::TIMESTAMP AT TIME ZONE 'Africa/Nairobi'", "2026-03-09 17:59", "2026-03-09 18:00"),
        ("timezone('Africa/Nairobi', at_::TIMESTAMP)", "2026-03-09 17:59", "2026-03-09 18:00"),
        ("coalesce(nullif(at_, ''), other)::DATE", "", "2026-03-10"),
        ("CASE WHEN at_ = '' THEN other ELSE replace(at_, '.', '-') END", "", "2026.03.10"),
        ("to_timestamp(at_)", 1, 1773154800),
        ("epoch_ms(at_ * 1000)", 1, 1773154800),
        ("make_date(at_, 1, 1) + INTERVAL 1 YEAR", 2025, 2026),
        ("(left(at_, 4) || '-' || substr(at_, 5, 2) || '-01')::DATE", "202603", "202604"),
    ],
)
def test_a_stored_row_expires_exactly_when_the_row_made_from_it_does(expression, old, recent):
    assert surviving([made_from(expression)], at_=[old, recent, None], other=["2001-01-01", "2001-01-01", None]) == [
        1,
        2,
    ]


def test_a_row_whose_date_cannot_be_read_stays():
    assert surviving([made_from("strptime(at_, '%d/%m/%Y')")], at_=["soon", "01/01/2001"]) == [0]


def test_a_row_stays_while_any_major_needs_it():
    days = {"at_": ["2001-01-01", "2026-03-01", "2001-01-01"], "other": ["2001-01-01", "2001-01-01", "2026-03-10"]}

    assert surviving([made_from("at_"), made_from("at_", period="30d")], **days) == [1]
    assert surviving([made_from("at_"), made_from("other")], **days) == [2]
    assert surviving([made_from("at_"), made_from("at_", period=None)], **days) == [0, 1, 2]


@pytest.mark.parametrize(
    ("retention_inputs", "code"),
    [
        ({"order": "paid"}, "unknown_input"),
        ({"orders": "max(paid)"}, "invalid_value"),
        ({"orders": "(SELECT 1 FROM read_csv('rows.csv'))"}, "invalid_value"),
        ({"orders": "paid +"}, "invalid_value"),
        ({"orders": "paid; SELECT 1"}, "invalid_value"),
    ],
)
def test_what_cannot_date_an_input_is_an_error(retention_inputs, code):
    assert [
        problem.code for problem in parse(files(retention_inputs=retention_inputs, inputs=["orders"])).problems
    ] == [code]


@pytest.mark.parametrize("basis", [{"basis": "created_at"}, {}])
def test_validation_names_the_column_that_stands_in_for_a_missing_basis(basis):
    by_day = {"columns": {"id": "integer", "day": "date"}, "output": {"partitioning": [{"field": "day"}]}}
    [problem] = parse(product(retention={"period": "1d"} | basis, **by_day)).problems
    assert (problem.severity, problem.message.endswith("partition column, day.")) == ("warning", True)
