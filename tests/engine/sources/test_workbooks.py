import gzip
import os
from datetime import UTC, date, datetime, time
from decimal import Decimal
from pathlib import Path

import pyarrow as pa
import pytest

from engine.manifests import FileOptions
from engine.manifests.editing import value_at
from engine.scaffold.from_data import from_file
from engine.scaffold.proposal import ProductIdentity
from engine.sources.files import FileRejected
from tests.support.saved_files import Error, Formatted, Merged, saved_by_libreoffice, workbook

DATA = Path(os.environ.get("AKILI_TEST_WORKBOOKS", ""))
slow, public = pytest.mark.slow, pytest.mark.skipif(not DATA.name, reason="AKILI_TEST_WORKBOOKS is not set")

REPORT = [
    [None, Merged("Sales\nOctober", columns=6)],
    [],
    [None, "Region", "Order\nID", "Code", "Day", "Paid at", "Amount"],
    [None, Merged("North", rows=2), 1, "123", date(2026, 2, 1), datetime.fromisoformat("2026-02-01 09:30"), 1.234],
    [None, None, 2, "456", date(2026, 2, 3), datetime.fromisoformat("2026-02-03"), 0.1 + 0.2],
    [None, 'Two\n"lines"', 3, "789", Error("#N/A"), None, 10],
    [None, Merged("Total", columns=5), None, None, None, None, 11.534],
]
SETTLED = {"merged_cells": "fill_down", "null_values": ["#N/A"], "footer_rows": 1, "timezone": "Africa/Nairobi"}
ROWS = [
    ("North", 1, "123", date(2026, 2, 1), datetime(2026, 2, 1, 6, 30, tzinfo=UTC), 1.234),
    ("North", 2, "456", date(2026, 2, 3), datetime(2026, 2, 2, 21, tzinfo=UTC), 0.3),
    ('Two\n"lines"', 3, "789", None, None, 10),
]


def rows(table):
    return [tuple(row.values()) for row in table.to_pylist()]


def test_a_report_gives_its_rows_with_real_dates_and_text_kept_as_text(read):
    table = read(workbook(Sales=REPORT, Empty=[], Lists=[["x"]], hidden=["Lists"]), **SETTLED)
    assert (table.column_names, rows(table)) == (["region", "order_id", "code", "day", "paid_at", "amount"], ROWS)


@pytest.mark.parametrize("saved_as", [None, pytest.param("xlsx", marks=slow), pytest.param("ods", marks=slow)])
def test_a_number_keeps_the_zeros_that_its_format_shows(read, tmp_path, saved_as):
    cells = [
        [None, "Post\ncode", "Tax no", "Hour", "Fee"],
        [
            None,
            Formatted(1067, "00000"),
            Formatted(12345678, "000\\-00\\-0000"),
            Formatted(7, "00"),
            Formatted(1, "0.00"),
        ],
        [None, Formatted(80331, "00000"), Formatted(None, "00000"), Formatted(23, "00"), Formatted(7.5, "000")],
    ]
    (path := tmp_path / "codes.xlsx").write_bytes(workbook(A=cells))
    content = (saved_by_libreoffice(path, saved_as) if saved_as else path).read_bytes()
    assert rows(read(content, hints={"hour": pa.int64()})) == [("01067", "012345678", 7, 1), ("80331", None, 23, 7.5)]


@slow
def test_a_proposed_product_finds_next_months_sheet_and_never_reads_last_months_in_its_place(read, refusal, tmp_path):
    def month(id):
        return [["Takings"], [], ["Receipt", "Store", "Town", "Amount"], [id, "north", "Ulm", 1.5]]

    def proposed(**sheets):
        (path := tmp_path / "first.xlsx").write_bytes(workbook(**sheets))
        identity, options = ProductIdentity("takings", "sales", "team"), FileOptions(sheet="Oct")
        files = from_file(identity, path, format="csv", options=options, scratch=tmp_path)
        return value_at(files, "inputs.yaml", ["inputs", 0, "ingestion_config"])

    summary = [["Store", "Amount"], ["north", 1.5]]
    assert proposed(Sep=month(9), Oct=month(10))["sheet"] == "Oct"
    assert "sheet" not in proposed(Summary=summary, Oct=month(10))
    hints = {"receipt": pa.int64(), "store": pa.string(), "town": pa.string(), "amount": pa.float64()}
    assert rows(read(workbook(Summary=summary, Nov=month(11)), hints=hints)) == [(11, "north", "Ulm", 1.5)]
    both = refusal(workbook(Summary=summary, Oct=month(10), Nov=month(11)), hints=hints)
    assert (both.key, both.message) == ("sheet", "Several sheets have the product's columns: 'Oct', 'Nov'.")


@slow
@pytest.mark.parametrize("suffix", ["xlsx", "xls", "ods"])
def test_each_doubt_is_asked_about_by_its_row_in_every_format_as_libreoffice_saves_it(read, refusal, tmp_path, suffix):
    (path := tmp_path / "report.xlsx").write_bytes(workbook(Notes=[[Merged("Draft", rows=9)]], Sales=REPORT))
    content = saved_by_libreoffice(path, suffix).read_bytes()
    assert refusal(content, **SETTLED).choices == ["Notes", "Sales"]
    for key, line in {"merged_cells": 4, "null_values": 6, "footer_rows": 7}.items():
        problem = refusal(content, sheet="Sales", **{name: each for name, each in SETTLED.items() if name != key})
        assert (problem.key, problem.line) == (key, line)
    assert rows(read(gzip.compress(content), sheet="sales", **SETTLED)) == ROWS


@slow
def test_the_settings_of_csv_files_do_not_change_a_workbooks_numbers_and_dates(read):
    german = {"delimiter": ";", "decimal_separator": ",", "date_format": "%d.%m.%Y", "encoding": "windows-1252"}
    assert rows(read(workbook(A=REPORT), quote="none", **german, **SETTLED)) == ROWS
    mixed = workbook(A=[["id", "Größe"], [1, 1.234], [2, "1.200,5"]])
    assert read(mixed, **german, columns={"Größe": "float"})["grosse"].to_pylist() == [1.234, 1200.5]
    assert read(mixed, hints={"grosse": pa.float64()})["grosse"].to_pylist() == ["1.234", "1.200,5"]


@slow
def test_dates_and_numbers_that_were_typed_as_text_are_read_as_in_csv_where_the_product_expects_them(read, refusal):
    hints = {"day": pa.date32(), "fee": pa.float64(), "rate": pa.float64()}

    def book(day, fee):
        return workbook(A=[["day", "fee", "rate"], [day, fee, 1.234], [day, "7", 0.19]])

    assert rows(read(book("13.02.2026", "1.200,5"), hints=hints))[0] == (date(2026, 2, 13), 1200.5, 1.234)
    assert refusal(book("01/02/2026", "1"), hints=hints).key == "date_format"
    assert refusal(book("13 Feb 2026", "1,200"), hints=hints).key == "decimal_separator"


@slow
def test_a_cell_keeps_its_kind_unless_the_product_asks_for_another(read):
    texts = ["00420", "1.10", "2026-01-02", "01/02/2026", "TRUE", " x "]
    book = workbook(A=[list("abcdefghij"), [*texts, True, time(9, 30), 2**53, 19.99]])
    assert rows(read(book)) == [(*texts, True, "09:30:00", 2**53, 19.99)]
    typed = read(book, hints={"b": pa.decimal128(9, 2), "c": pa.date32(), "i": pa.string()})
    assert rows(typed.select(["b", "c", "i"])) == [(Decimal("1.10"), date(2026, 1, 2), str(2**53))]
    beside = [["Notes", None, "Old"], [Merged("Side", rows=2), "id", "code", "x"], [None, 1, "7", Error("#N/A")]]
    assert read(workbook(A=beside), range="B2:C").to_pylist() == [{"id": 1, "code": "7"}]
    once = workbook(A=[["id", "fee"], [1, Merged(5, rows=2)], [2]])
    assert rows(read(once, merged_cells="keep_first")) == [(1, 5), (2, None)]


@slow
@pytest.mark.parametrize(
    ("content", "config", "cause"),
    [
        (workbook(Jan=[["id"]]), {"sheet": "Feb"}, "no sheet 'Feb'. It has: 'Jan'"),
        (workbook(A=[["id"]], B=[]), {"sheet": "B"}, "'B' is empty"),
        (workbook(A=[["id", "twice"], [1, "=A2*2"]]), {}, "B2 has a formula that was never calculated"),
        (workbook(A=[["id", "day"], [1, 45292]]), {}, "Line 2: In column day, '45292' looks like"),
        (workbook(A=[["a", "n"], ["x\ny", 1], ["z", "few"]]), {"columns": {"n": "integer"}}, "Line 3: Column n"),
        (workbook(A=[["id", Merged("Name", columns=2)], [1, "a", "b"]]), {}, "B1 is merged"),
        (workbook(A={0: ["id"], 1_000_000: {1999: "stray"}}), {}, "too large to read"),
        (workbook(A={0: ["id"], 50_000: {1000: "stray"}}), {}, "too large to read"),
        (workbook(A=[["id", "n"], [1, 2], [3, 4]]), {"range": "A1:B2"}, "goes on in row 3"),
        (workbook(A=[["id", "n"], [1, 2]]), {"range": "D:E"}, "no cells in the range"),
        (workbook(A=[["id"]])[:-200], {}, "cut short"),
        (workbook(A=[["id"]]), {"format": "json"}, "is a workbook"),
        (b"\xd0\xcf\x11\xe0" + bytes(600), {}, "cannot be read as a workbook"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_cannot_be_read_without_a_guess_is_refused_with_its_cause(refusal, monkeypatch, content, config, cause):
    monkeypatch.setenv("AKILI_MAX_WORKBOOK_MEMORY_BYTES", str(2**27))
    assert cause in str(refusal(content, **config))


@slow
@public
@pytest.mark.parametrize("suffix", ["xls", "xlsx"])
def test_readxls_examples_give_the_rows_that_it_documents(read, suffix):
    def example(name, **config):
        return read((DATA / f"readxl/{name}.{suffix}").read_bytes(), **config)

    deaths = example("deaths", sheet="arts", range="A5:F15")
    assert (len(deaths), rows(deaths)[0]) == (
        10,
        ("David Bowie", "musician", 69, True, date(1947, 1, 8), date(2016, 1, 10)),
    )
    assert example("datasets", sheet="quakes").shape == (1000, 5)
    rounded = example("datetime-rounding")
    assert [f"{each:%F %T}" for each in rounded["dttm"].to_pylist()] == rounded["dttm_string"].to_pylist()


@slow
@public
def test_every_public_workbook_gives_rows_or_a_message_and_the_same_in_each_of_its_formats(read):
    outcomes = {}
    for path in sorted([*DATA.glob("readxl/*"), *DATA.glob("calamine/*")]):
        config = {}
        for _ in range(2):
            try:
                outcomes[path.name] = read(path.read_bytes(), **config)
                break
            except FileRejected as problem:
                outcomes[path.name] = problem.message
                config |= {"sheet": problem.choices[0]} if problem.key == "sheet" else {}
    for name in ("blanks", "clippy", "datasets", "geometry", "skipping", "style-only-cells", "vietnamese-utf8"):
        assert outcomes[f"{name}.xls"] == outcomes[f"{name}.xlsx"]
        assert outcomes[f"{name}.xls"].num_rows
    for name in ("date_1904.xls", "date_1904.xlsx", "date_1904.xlsb", "date.ods"):
        assert outcomes[name].startswith("'2021-01-01,15' looks like data")
    assert {outcomes[f"pass_protected.{each}"] for each in ("ods", "xlsb", "xlsx")} == {"The workbook has a password."}
    assert "never calculated" in outcomes["missing-v-node-xlsx.xlsx"]
