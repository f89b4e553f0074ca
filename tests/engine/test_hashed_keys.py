import pyarrow as pa
import pytest
from sqlglot import exp

from engine.hashed_keys import HashedKeys, digest_of
from engine.sources.loads import without_rows


def hashed(key):
    return HashedKeys("pepper", frozenset([digest_of(str(key), "pepper")]), frozenset([len(str(key))]), key == 42)


@pytest.mark.parametrize(
    ("key", "values", "kept"),
    [
        (42, [42, 420, None], [420, None]),
        (42, ["042", " 42", "4 2", "x"], ["4 2", "x"]),
        (42, [42.0, 42.4, 41.6], [42.4, 41.6]),
        ("zoë", ["zoë", "Zoë", "zoë "], ["Zoë", "zoë "]),
        ("Ann@x.org", ["Ann@x.org", "ann@x.org", "ANN@X.ORG", "joann@x.org", None], ["joann@x.org", None]),
        ("İa@x.org", ["İa@x.org", "ia@x.org"], ["ia@x.org"]),
    ],
)
def test_an_integer_key_is_found_by_its_value_an_address_in_any_case_and_other_text_exactly(key, values, kept):
    rows = pa.table({"Key": values})
    erased = hashed(key).rows_with([exp.column("key")], rows.schema)
    assert without_rows(rows.to_reader(), erased).read_all()["Key"].to_pylist() == kept


def test_a_key_is_redacted_where_it_stands_as_whole_words():
    assert hashed("ann@x.org").redact("'ANN@x.org', joann@x.org, ann@x.org") == "'[erased]', joann@x.org, [erased]"
    assert hashed(42).redact("42 142 (42) 420") == "[erased] 142 ([erased]) 420"
