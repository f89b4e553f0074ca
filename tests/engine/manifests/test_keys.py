import pytest

from engine.manifests import load
from engine.manifests.sql.keys import key_columns, key_in_inputs
from tests.support.products import product

INPUTS = {"people": ["id", "name", "boss", "email"], "orders": ["id", "person", "total"]}
JOINED = "o.id AS b, p.name FROM {} JOIN {} ON o.person = p.id"


def logic(sql):
    return load(product(inputs=list(INPUTS), columns={"a": "integer", "b": "integer", "name": "string"}, sql=sql))


@pytest.mark.parametrize(
    ("sql", "expected"),
    [
        ("SELECT id AS a, boss AS b, name FROM people", "a"),
        ("WITH x AS (SELECT * FROM people) SELECT id::BIGINT AS a, (id) AS b, name FROM x", "ab"),
        ("SELECT o.person AS a, " + JOINED.format("orders o", "people p"), "a"),
        ("SELECT o.person AS a, " + JOINED.format("orders o LEFT", "people p"), "a"),
        ("SELECT o.person AS a, " + JOINED.format("people p RIGHT", "orders o"), "a"),
        ("SELECT o.person AS a, p.name FROM orders o, people p WHERE o.total > 0 AND (o.person = p.id)", "a"),
        ("SELECT id AS a, name FROM (SELECT person AS id FROM orders) o LEFT JOIN people USING (id)", "a"),
        ("SELECT id AS a, count(*) AS b, max(name) AS name FROM people GROUP BY ALL", "a"),
        ("SELECT id AS a, rank() OVER (ORDER BY name) AS b, lag(name) OVER (PARTITION BY id) AS name FROM people", "a"),
        ("SELECT id AS a, name FROM people UNION ALL SELECT id, email FROM people", "a"),
        ("SELECT id AS a, t.name FROM people, unnest([email]) t(name)", "a"),
        # The person's values can be in a row that lacks their key.
        ("SELECT o.person AS a, " + JOINED.format("people p LEFT", "orders o"), ""),
        ("SELECT o.person AS a, " + JOINED.format("people p FULL", "orders o"), ""),
        ("SELECT o.person AS a, p.name FROM orders o JOIN people p ON o.person = p.id OR o.total = 0", ""),
        ("SELECT p.id AS a, q.name FROM people p JOIN people q ON p.boss = q.id", ""),
        ("SELECT id + 1 AS a, max(id) AS b, name FROM people GROUP BY ALL", ""),
        ("SELECT id AS a, max(name) AS name FROM people GROUP BY ROLLUP (id)", ""),
        ("SELECT id AS a, lag(name) OVER (ORDER BY id) AS name FROM people", ""),
        ("SELECT id AS a, (SELECT max(name) FROM people) AS name FROM people", ""),
        ("SELECT o.id AS a, x.name FROM orders o, LATERAL (SELECT name FROM people WHERE id = o.person) x", ""),
        ("SELECT id AS a, name FROM people UNION ALL SELECT id, 'an order' FROM orders", ""),
        ("SELECT id AS a, boss AS b FROM people UNION ALL SELECT boss, id FROM people", ""),
        ("SELECT x.id AS a FROM people x(boss, name, id, email)", ""),
        ("SELECT x.id AS a FROM (SELECT id, boss FROM people) x(boss, id)", ""),
        ("SELECT COLUMNS('.*') FROM people", ""),
        ("SELECT id AS a FROM orders WHERE person IN (SELECT id FROM people)", None),
        ("SELECT o.id AS a FROM orders o ANTI JOIN people p ON o.person = p.id", None),
    ],
)
def test_a_key_is_followed_only_into_a_column_that_every_row_of_the_persons_has(sql, expected):
    found = key_columns(logic(sql), {"people": ["id"]}, INPUTS, is_integer=True)
    assert found == (None if expected is None else set(expected))


@pytest.mark.parametrize(
    ("sql", "column", "expected"),
    [
        ("SELECT lower(trim(email)) AS name FROM people", "name", {"people": ["LOWER(TRIM(email))"]}),
        (
            "SELECT p.id AS a, " + JOINED.format("people p LEFT", "orders o"),
            "a",
            {"people": ["id"], "orders": ["person"]},
        ),
        ("SELECT o.id AS a, " + JOINED.format("orders o", "people p"), "a", {"orders": ["id"]}),
        ("SELECT id AS a FROM people UNION SELECT person FROM orders", "a", {"people": ["id"], "orders": ["person"]}),
        ("SELECT row_number() OVER () AS a FROM people", "a", {}),
    ],
)
def test_a_key_is_followed_up_into_the_inputs_that_give_it_or_are_joined_on_it(sql, column, expected):
    found = key_in_inputs(logic(sql), column, INPUTS, is_integer=column != "name")
    assert {name: [value.sql("duckdb").replace('"', "") for value in found[name]] for name in found} == expected
