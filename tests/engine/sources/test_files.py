import csv
import io
import json
import math
from datetime import UTC, date, datetime
from decimal import Decimal
from pathlib import Path
from uuid import UUID

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from engine.sources.files import parquet_batches, snake_case

SPECTRUM = Path(__file__).parents[4] / "shared/data/csv-spectrum"
CLEAN = "order_id,city,amount\n1,Nairobi,12.5\n2,Mombasa,1300.25\n3,,7.0\n"


def column(*cells, delimiter=","):
    return f"id{delimiter}v\n" + "".join(f'{n}{delimiter}"{cell}"\n' for n, cell in enumerate(cells))


@pytest.mark.parametrize(
    "saved",
    [
        "order_id;city;amount\n1;Nairobi;12,5\n2;Mombasa;1300,25\n3;;7,0\n",
        "order_id;city;amount\n1;Nairobi;12,5\n2;Mombasa;1.300,25\n3;;7\n",
        'order_id,city,amount\n1,Nairobi,12.5\n2,Mombasa,"1,300.25"\n3,,7\n',
        '"order_id","city","amount"\n"1","Nairobi","12.5"\n"2","Mombasa","1300.25"\n"3","","7.0"\n',
        "\ufeff" + CLEAN,
        "\ufeff" + CLEAN.replace("order_id", '"order_id"'),
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("\n", "\r\n", 2),
        CLEAN.replace("\n", "\n\n") + ",,\n   \n",
        CLEAN.replace("\n", ",\n"),
        CLEAN.replace("\n", ",\n", 1),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", ", "),
        CLEAN.replace("order_id", " Order ID ").replace("city", "CITY"),
        CLEAN.rstrip(),
        "Orders for March\n" + CLEAN,
        "Orders, March\n\n" + CLEAN,
        "Orders for March,,\n,,\n" + CLEAN,
        "# Exported: today\n# Source: till\n" + CLEAN,
        "sep=;\n" + CLEAN.replace(",", ";"),
        "\ufeffOrders, March\r\n\r\n Order ID ;City;Amount\r\n1;Nairobi;12,5\r\n;;\r\n2;Mombasa;1300,25\r\n3;;7\r\n",
    ],
)
@pytest.mark.parametrize("hints", [None, {"order_id": pa.int64()}])
def test_a_file_as_people_save_it_gives_the_rows_of_the_clean_one(read, saved, hints):
    assert read(saved, hints=hints).to_pydict() == {
        "order_id": [1, 2, 3],
        "city": ["Nairobi", "Mombasa", None],
        "amount": [12.5, 1300.25, 7.0],
    }


def test_a_late_fraction_is_kept_or_refused_with_its_line(read, refusal):
    content = "n\n" + "4\n" * 25_000 + "4.6\n"
    assert read(content)["n"][-1].as_py() == 4.6
    assert read(content, hints={"n": pa.int64()})["n"][-1].as_py() == 4.6
    problem = refusal(content, columns={"n": "integer"})
    assert problem.line == 25_002
    assert "'4.6'" in problem.message


@pytest.mark.parametrize(
    "cells",
    [
        ["null", "NA", "00420", "1.10"],
        ["00420", "7"],
        ["NO"],
        ["1234567890123456789012", "1"],
        ["+254700000000"],
        ["12E3", "1e5"],
        ["Nan"],
        ["(1)", "(2)"],
        ["1,2", "3,4"],
        ["192.168.100.200"],
        ["2024-02-30"],
        ["31/02/2024"],
        ["2024-01-01 10:00:00.123456789"],
        ["1\n2"],
        ["0x10"],
        [" padded "],
    ],
)
def test_inference_never_changes_a_value(read, cells):
    assert read(column(*cells))["v"].to_pylist() == cells


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["1", " -2 ", ""], [1, -2, None]),
        (["TRUE", "false"], [True, False]),
        (["1.10", "2.25"], [Decimal("1.10"), Decimal("2.25")]),
        (["0.12345678901234567890123"], [Decimal("0.12345678901234567890123")]),
        (["10.357019999999999", "1e-05", "inf"], [10.357019999999999, 1e-05, math.inf]),
        (["1,234,567", "\u22125"], [1234567, -5]),
        (["(1,200.5)", "3.5-", "2"], [-1200.5, -3.5, 2.0]),
        (["1012.3", "1e3"], [1012.3, 1000.0]),
        (["2024-02-29"], [date(2024, 2, 29)]),
        (["01/02/2024", "13/02/2024"], [date(2024, 2, 1), date(2024, 2, 13)]),
        (["1/2/2024", "1/13/2024"], [date(2024, 1, 2), date(2024, 1, 13)]),
        (["01.02.2024"], [date(2024, 2, 1)]),
        (["1 Feb 2024"], [date(2024, 2, 1)]),
        (["1/13/2024 2:30 PM"], [datetime(2024, 1, 13, 14, 30, tzinfo=UTC)]),
        (["2024-01-01T12:00+03:00", "2024-01-01 09:00:00"], [datetime(2024, 1, 1, 9, tzinfo=UTC)] * 2),
    ],
)
def test_a_column_takes_the_type_that_all_its_values_have(read, cells, values):
    assert list(map(repr, read(column(*cells))["v"].to_pylist())) == [
        repr(pa.scalar(value).as_py()) for value in values
    ]


def test_null_values_are_only_those_listed(read):
    assert read(column("NA", "3", "null"), null_values=["NA"])["v"].to_pylist() == [None, "3", "null"]
    assert read(column("NA", "3"), null_values=["NA"])["v"].to_pylist() == [None, 3]


def test_a_column_takes_the_outputs_type_only_if_nothing_is_lost(read):
    assert read(column("1.10"), hints={"v": pa.string()})["v"].to_pylist() == ["1.10"]
    assert read(column("12.0"), hints={"v": pa.int64()})["v"].type == pa.int64()
    assert read(column("NO", "yes"), hints={"v": pa.bool_()})["v"].to_pylist() == [False, True]
    assert read(column("00420"), hints={"v": pa.int64()})["v"].to_pylist() == ["00420"]
    assert read(column("0.125"), hints={"v": pa.decimal128(6, 2)})["v"].to_pylist() == [0.125]
    assert read(column("9007199254740993"), hints={"v": pa.float64()})["v"].to_pylist() == [9007199254740993]
    assert pa.types.is_timestamp(read(column("2024-01-01 09:00"), hints={"v": pa.date32()})["v"].type)


@pytest.mark.parametrize(
    ("declared", "good", "bad"),
    [
        ("integer", "1", "9223372036854775808"),
        ("integer", "1", "1.23457E+11"),
        ("float", "1.5", "1e999"),
        ("float", "1,5", "many"),
        ("decimal(4,2)", "1.5", "1.005"),
        ("decimal(4,2)", "1.5", "100"),
        ("date", "13/02/2024", "31/02/2024"),
        ("date", "2024-01-01", "2024-01-01 09:00"),
        ("boolean", "true", "maybe"),
        ("uuid", str(UUID(int=1)), "1"),
        ("json", "[1]", "[1"),
        ("array(integer)", "[1, 2]", "[1.5]"),
    ],
)
def test_a_value_that_does_not_fit_its_declared_type_is_refused_with_its_line(refusal, declared, good, bad):
    problem = refusal(column(good, bad), columns={"v": declared})
    assert (problem.line, repr(bad) in problem.message) == (3, True)


def test_one_column_is_not_split_and_no_row_is_a_comment(read):
    assert read("note\nok\nred;blue\n").to_pydict() == {"note": ["ok", "red;blue"]}
    assert read("note\nred;blue\ngreen;x\n", hints={"note": pa.string()}).num_rows == 2
    assert read("tag,n\n#one,1\ntwo,2\n")["tag"].to_pylist() == ["#one", "two"]


@pytest.mark.parametrize(
    ("content", "line", "cause", "key"),
    [
        (column("01/02/2024", "03/04/2024"), 2, "day-first or month-first", "date_format"),
        (column("1.234", "5", delimiter=";"), 2, "thousands", "decimal_separator"),
        (column("5", "1,234"), 3, "thousands", "decimal_separator"),
        (b"a,b\n1,x\n2,caf\xe9\n", 3, "not UTF-8", "encoding"),
        (b"a,b\n" + b"1,x\n" * 5000 + b"2,caf\xe9\n", 5002, "not UTF-8", "encoding"),
        ("a,b\n1,2\n".encode("utf-16"), 1, "not UTF-8", "encoding"),
        ('a,b\n1,"x\ny"\n3\n', 4, "1 cell,", "delimiter"),
        ("a,b\n" + "1,2\n" * 5000 + "1,2,3\n", 5002, "3 cells", "delimiter"),
        ("a,b\n1,2,3\n4,5,6\n7,8,9\n", 2, "3 cells", "delimiter"),
        ("id,name,note\n1,Ann,x\n2,Smith, John,\n", 3, "4 cells", "delimiter"),
        ("Report\nname;city\nAnn;Paris\n", 1, "title", "header_row"),
        ('a,b\n1,"x\n3,4\n', 2, "not closed", "quote"),
        ("Order ID,order_id\n1,2\n", 1, "both the column order_id", "Rename"),
        ("a,,c\n1,,3\n1,2,3\n", 3, "no heading", "heading"),
        ("city,fee\nLamu,1.5\nVoi,2\nTotal,3.5\n", 4, "totals", "footer_rows"),
        ("city,fee,load\n,EUR,kg\nVoi,2,7\n", 2, "units", "Remove"),
        ("city,fee\nLamu,1\ncity,fee\nVoi,2\n", 3, "appears again", "Remove"),
        ("1,Lamu\n2,Voi\n", 1, "looks like data", "header row"),
        (b"PK\x03\x04....", None, "cut short or damaged", "again"),
        (b"", None, "empty", ""),
    ],
    ids=lambda value: str(value)[:20],
)
def test_an_ambiguous_file_is_refused_with_its_cause_line_and_setting(refusal, content, line, cause, key):
    problem = refusal(content)
    assert (problem.line, cause in problem.message, key in problem.fix) == (line, True, True), str(problem)


def test_a_setting_or_another_column_resolves_the_ambiguity(read):
    assert read(column("01/02/2024"), date_format="%m/%d/%Y")["v"].to_pylist() == [date(2024, 1, 2)]
    assert read(column("1.234", delimiter=";"), decimal_separator=",")["v"].to_pylist() == [1234]
    assert read("a;b\n1.234;0,5\n")["a"].to_pylist() == [1234]
    assert read("a,b\n01/02/2024,13/02/2024\n")["a"].to_pylist() == [date(2024, 2, 1)]
    assert read(b"a,b\n1,caf\xe9\n", encoding="windows-1252")["b"].to_pylist() == ["café"]
    assert read("a,b\n1,é\n".encode("utf-16"), encoding="utf-16")["b"].to_pylist() == ["é"]


def test_a_date_format_that_is_not_one_is_named(refusal):
    assert "%Q" in refusal(column("01/02/2024"), date_format="%Q").message


def test_a_header_alone_is_an_empty_table_of_the_expected_types(read):
    table = read("a,b\n", hints={"a": pa.int64()})
    assert (table.num_rows, table.schema.types) == (0, [pa.int64(), pa.string()])


def test_a_declared_column_must_be_there(refusal):
    assert "no column fee" in refusal(CLEAN, columns={"fee": "float"}).message


@pytest.mark.parametrize(
    ("heading", "name"),
    [("Fee (EUR)", "fee_eur"), ("orderID", "order_id"), ("Café", "cafe"), ("_id", "_id"), ("Город", "город")],
)
def test_headings_become_snake_case(heading, name):
    assert snake_case(heading) == name


def test_headings_that_differ_only_in_a_sign_are_two_columns_unless_one_name_is_expected(read, refusal):
    content, both = "Shop,Margin %,Margin\nLeeds,12,340\n", {"margin": pa.int64(), "margin_percent": pa.int64()}
    for hints in (None, both):
        assert read(content, hints=hints).to_pylist() == [{"shop": "Leeds", "margin_percent": 12, "margin": 340}]
    assert "both the column margin" in refusal(content, hints={"margin": pa.int64()}).message


@settings(max_examples=40, deadline=None, derandomize=True, database=None)
@given(
    st.lists(st.tuples(*[st.text('ab ,;"\n#1é|\t', min_size=1).filter(str.strip)] * 3), max_size=6),
    st.sampled_from(",;\t|"),
)
def test_whatever_text_is_written_as_csv_is_read_back(read, rows, delimiter):
    file = io.StringIO()
    csv.writer(file, delimiter=delimiter).writerows([("x", "y", "z"), *rows])
    table = read(file.getvalue(), columns=dict.fromkeys("xyz", "string"))
    assert [tuple(row.values()) for row in table.to_pylist()] == rows


@pytest.mark.skipif(not SPECTRUM.exists(), reason="../shared/data is absent")
def test_the_csv_spectrum(read):
    for path in sorted((SPECTRUM / "csvs").iterdir()):
        expected = json.loads((SPECTRUM / "json" / f"{path.stem}.json").read_text())
        assert read(path.read_bytes(), columns=dict.fromkeys(expected[0], "string")).to_pylist() == expected


@pytest.mark.parametrize("layout", ["{}\n{}\n", "\ufeff[{},\r\n{}]", "{}{}"])
def test_json_keeps_digits_and_strings_and_late_keys(read, layout):
    first = '{"userId": 1, "zip": "420", "fee": 0.12345678901234567890, "on": "2024-01-01", "x": {"n": 1.50}}'
    second = '{"userId": 2, "ok": true}'
    assert read(layout.format(first, second), "json").to_pydict() == {
        "user_id": [1, 2],
        "zip": ["420", None],
        "fee": [Decimal("0.12345678901234567890"), None],
        "on": [date(2024, 1, 1), None],
        "x": ['{"n":1.50}', None],
        "ok": [None, True],
    }


def test_json_longer_than_the_window_is_read_whole(read):
    rows = [{"id": n, "note": "é" * 1000} for n in range(5000)] + [{"id": 5000, "late": 1.5}]
    table = read(json.dumps(rows, ensure_ascii=False), "json")
    assert table["id"].to_pylist() == list(range(5001))
    assert table["late"].to_pylist() == [None] * 5000 + [1.5]


def test_json_arrays_and_maps_take_their_declared_types(read):
    content = '{"a": [1, null], "m": {"k": "2024-01-01"}}\n{"a": null, "m": null}'
    table = read(content, "json", columns={"a": "array(integer)", "m": "map(string,date)"})
    assert table.to_pydict() == {"a": [[1, None], None], "m": [[("k", date(2024, 1, 1))], None]}


@pytest.mark.parametrize(
    "content",
    ['{"a":1}\n{"a":}\n', '[{"a":1},\n]', '[{"a":1}\n', '{"a":1}\n7', '{"a":1}\n{"a":1,"a":2}', '{"a":1}\n{"a":"x"}'],
)
def test_bad_json_is_refused_with_its_line(refusal, content):
    assert refusal(content, "json", columns={"a": "integer"}).line == 2


def test_parquet_keeps_its_values_in_the_lakes_types(read):
    table = pa.table(
        {
            "Small": pa.array([1], pa.int8()),
            "real": pa.array([0.1], pa.float32()),
            "at": pa.array([1_000], pa.timestamp("ns", tz="Africa/Nairobi")),
            "label": pa.array(["007"]).dictionary_encode(),
            "parts": [{"n": 1}],
            "id": pa.array([UUID(int=1).bytes], pa.uuid()),
            "day": ["2024-01-01"],
            "half": [0.5],
        }
    )
    assert read(table, hints={"day": pa.date32(), "half": pa.int64()}).to_pylist() == [
        {
            "small": 1,
            "real": 0.1,
            "at": datetime(1970, 1, 1, microsecond=1, tzinfo=UTC),
            "label": "007",
            "parts": '{"n":1}',
            "id": str(UUID(int=1)),
            "day": date(2024, 1, 1),
            "half": 0.5,
        }
    ]


def test_wide_parquet_read_in_bands_gives_the_same_rows(tmp_path, monkeypatch):
    numbers = range(100)
    table = pa.table(
        {
            "a": [{"b": number, "c": [str(number)]} for number in numbers],
            "a.b": numbers,
            "kind": pa.array(map(str, numbers)).dictionary_encode(),
            "marks": pa.array([[("x", number)] for number in numbers], pa.map_(pa.string(), pa.int64())),
            "nothing": pa.nulls(100),
        }
    )
    pq.write_table(table, tmp_path / "wide", row_group_size=40)
    for name, value in {"BAND_COLUMNS": 2, "MAX_GROUP_BYTES_HELD": 0, "_BATCH_BYTES": 0}.items():
        monkeypatch.setattr(parquet_batches, name, value)
    monkeypatch.setattr(parquet_batches, "_BATCH_BYTES_PER_COLUMN", 0)

    with pq.ParquetFile(tmp_path / "wide") as file:
        batches = [pa.record_batch(each, table.column_names) for each in parquet_batches.read_batches(file, tmp_path)]

    assert list(map(len, batches)) == [16, 16, 8, 16, 16, 8, 16, 4]
    assert [row for batch in batches for row in batch.to_pylist()] == table.to_pylist()


def test_parquet_that_cannot_be_read_exactly_is_refused(refusal):
    assert "Column at" in refusal(pa.table({"at": pa.array([1], pa.timestamp("ns"))})).message
    assert "'4.6'" in refusal(pa.table({"n": [4.6]}), columns={"n": "integer"}).message
    assert "cannot be read" in refusal(b"PAR1 cut short", "parquet").message
    assert "is not Parquet" in refusal(CLEAN, "parquet").message


@pytest.mark.parametrize(("heading", "columns"), [("Order Date", {}), ("due", {"due": "date"})])
def test_a_spreadsheets_day_numbers_are_not_taken_for_plain_numbers(refusal, heading, columns):
    problem = refusal(f"id,{heading}\n1,45292\n2,45293.5\n", columns=columns)
    assert (problem.line, "spreadsheet's number for a date" in problem.message) == (2, True)


def test_numbers_that_only_resemble_day_numbers_are_kept(read):
    table = read("cost_to_date,date\n45292,45293\n", columns={"date": "integer"})
    assert table.to_pylist() == [{"cost_to_date": 45292, "date": 45293}]


@pytest.mark.slow
def test_a_long_file_with_every_column_allowed_is_read(read):
    header, row = ",".join(f"c{number}" for number in range(2000)), ",".join(["abcdefghijklmnopq"] * 2000)
    assert read(f"{header}\n" + f"{row}\n" * 6000).shape == (6000, 2000)
