from datetime import UTC, date, datetime
from decimal import Decimal
from math import inf, nan
from uuid import uuid4

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from engine.row_diff import RowSample, compare
from engine.rows import Rows
from engine.wording import movement
from engine.workspace import workspace


@pytest.fixture(scope="module")
def diff(tmp_path_factory):
    with workspace(tmp_path_factory.mktemp("diff")) as work:

        def rows(columns):
            pq.write_table(table := pa.table(columns), file := work.folder / f"{uuid4()}.parquet")
            return Rows.of([file], table.schema)

        yield lambda before, after, key=("id",): compare(work, before and rows(before), rows(after), key)


def counts(found):
    return found.added, found.removed, found.changed


def test_rows_are_matched_by_key_and_a_null_is_a_value(diff):
    before = {"id": [1, 2, 3, 4, 5], "m0": [10, None, None, 40, 50], "change": [["a"]] * 5}
    after = {"id": [6, 1, 2, 3, 4], "m0": [7, 1000, None, 30, 40], "change": [["a"]] * 5}
    found = diff(before, after)
    assert counts(found) == (1, 1, 2)
    assert [(each.name, each.changed, each.before.total, each.after.total) for each in found.columns] == [
        ("id", 0, None, None),
        ("m0", 2, "100", "1077"),
        ("change", 0, None, None),
    ]
    assert (found.columns[1].before.nulls, found.columns[1].after.nulls) == (2, 1)
    assert [each.change for each in found.samples] == ["changed", "changed", "added", "removed"]
    row = {"id": 1, "change": ["a"]}
    assert found.samples[0] == RowSample("changed", row | {"m0": 10}, row | {"m0": 1000}, ["m0"])


@pytest.mark.parametrize(("value", "total"), [("12345678901234.56", "49382715604938.24"), ("9e35", "36" + "0" * 35)])
def test_the_total_of_a_summed_column_keeps_its_cents_unless_it_overflows(diff, value, total):
    rows = {"id": [1, 2, 3, 4], "revenue": pa.array([Decimal(value)] * 4, pa.decimal128(38, 2))}
    assert diff(None, rows).columns[1].after.total == total


def test_floats_differ_beyond_their_last_digits(diff):
    before, after = [0.3, nan, inf, 0.0, inf, 1.0, 1e7, nan], [0.1 + 0.2, nan, inf, -0.0, 1.0, inf, 1e7 + 0.01, 1.0]
    ids = list(range(len(before)))
    found = diff({"id": ids, "x": before}, {"id": ids, "x": after})
    assert [each.after["id"] for each in found.samples] == [4, 5, 6, 7]
    assert counts(diff({"x": before[:4]}, {"x": after[:4]}, key=())) == (0, 0, 0)


@pytest.mark.parametrize("key", [(), ("id",), ("gone",)])
def test_without_a_unique_key_whole_rows_are_counted(diff, key):
    before = {"id": [1, 1, None, 2], "x": ["a", "a", None, "b"]}
    found = diff(before, {"id": [1, 1, 1, None, 2], "x": ["a", "a", "a", None, "c"]}, key)
    assert (counts(found), found.key) == ((2, 1, 0), [])


def test_a_changed_schema_is_compared_in_the_shared_columns(diff):
    wide = pa.array([Decimal(10**37), Decimal(10**37)] * 10, pa.decimal128(38, 0))
    before = {"id": range(20), "n": [1] * 20, "code": [7] * 20, "old": wide}
    after = {"id": range(20), "new": [1] * 20, "n": [Decimal("1.50")] + [Decimal("1.00")] * 19, "code": ["7"] * 20}
    found = diff(before, after)
    assert counts(found) == (0, 0, 1)
    assert [
        (each.name, each.before and each.before.type, each.after and each.after.type) for each in found.columns
    ] == [
        ("id", "integer", "integer"),
        ("new", None, "integer"),
        ("n", "integer", "decimal(3,2)"),
        ("code", "integer", "string"),
        ("old", "decimal(38,0)", None),
    ]
    assert counts(diff({"a": [1]}, {"b": [1, 2]}, ["b"])) == (2, 1, 0)
    assert counts(diff(None, after)) == (20, 0, 0)


def test_a_movement_is_a_share_or_a_multiple():
    totals = [
        ("2", "200"),
        ("200", "205"),
        ("-10", "-5"),
        ("3", "0"),
        ("0", "1"),
        ("1", "-1"),
        ("NaN", "1"),
        (None, "1"),
    ]
    assert [movement(*pair) for pair in totals] == ["100x", "+2.5%", "+50%", "-100%", "", "", "", ""]


def test_an_example_has_each_type_as_the_api_gives_it(diff):
    row = {
        "id": [1],
        "whole": [Decimal("0.50")],
        "place": [datetime(2030, 1, 2, 3, tzinfo=UTC)],
        "pair": pa.array([[("a", nan)]], pa.map_(pa.string(), pa.float64())),
        "before": [b"\0"],
        "item": [[date(2030, 1, 2), None]],
    }
    [sample] = diff({**row, "was": ["a\0"]}, {**row, "was": ["b" * 3000]}).samples
    same = {"id": 1, "whole": "0.50", "place": "2030-01-02T03:00:00Z", "pair": {"a": "NaN"}, "before": "AA=="}
    assert sample.after == same | {"item": ["2030-01-02", None], "was": "b" * 2000 + "…"}
    assert sample.columns == ["was"]
