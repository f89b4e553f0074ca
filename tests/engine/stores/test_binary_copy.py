import random
from decimal import Decimal

import pytest

from engine.manifests import load
from engine.stores import postgres as store
from engine.workspace import workspace
from tests.support.products import product


def decimals(precision, scale):
    dice = random.Random(precision)
    units = [0, 1, 10**precision - 1, *(dice.randrange(10 ** dice.randint(1, precision)) for _ in range(20))]
    return f"decimal({precision},{scale})", [f"{Decimal(f'{sign * n}e-{scale}'):f}" for n in units for sign in (1, -1)]


TEXTS = [
    *(decimals(*shape) for shape in [(1, 0), (4, 0), (4, 4), (5, 1), (9, 5), (18, 2), (38, 0), (38, 19), (38, 38)]),
    ("integer", ["0", "-9223372036854775808", "9223372036854775807"]),
    ("float", ["5e-324", "1.7976931348623157e+308", "-0", "NaN", "-Infinity"]),
    ("boolean", ["true", "false"]),
    ("date", ["0001-01-01", "1999-12-31", "2000-01-01", "9999-12-31", "infinity", "-infinity"]),
    ("timestamp", ["0001-01-01 00:00:00+00", "1999-12-31 23:59:59.999999+00", "infinity", "-infinity"]),
    ("string", ["", "\\N", "\\.", "é\r\n😀"]),
    ("uuid", ["6f1c0e1e-0000-4000-8000-00000000000a"]),
]


@pytest.mark.parametrize(("kind", "texts"), TEXTS, ids=[kind for kind, _ in TEXTS])
def test_postgres_reads_each_value_as_it_would_read_its_text(postgres, tmp_path, kind, texts):
    columns = load(product(columns={"id": "integer", "it": kind})).output.columns
    given = [*texts, None]
    with store.connect(postgres) as connection, workspace(tmp_path) as work:
        work.connection.execute("CREATE TABLE given AS SELECT unnest(range(?)) id, unnest(?) it", [len(given), given])
        connection.execute(f"SET TimeZone = 'UTC'; CREATE TEMPORARY TABLE t ({', '.join(store.declarations(columns))})")

        store.copy(connection, work, f"SELECT id, it::{columns[1].type.duckdb} AS it FROM given", columns, "t")

        assert [text for (text,) in connection.execute("SELECT it::text FROM t ORDER BY id")] == given
