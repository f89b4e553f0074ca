"""No row is dropped or added on a guess, in this month's file or in next month's. In a file, / is a line end."""

import pyarrow as pa
import pytest

from engine.sources.files import csv_header, csv_layout

SALES = "region,sales / North,10 / South,20"
ROWS = [("North", 10), ("South", 20)]
EXPECTED = {"region": pa.string(), "sales": pa.int64()}
STATISTICS = (
    "Bevölkerung: Länder, Stichtag / Fortschreibung (Anzahl) / Stand:;31.10.2026 / Land;2024;2025"
    " / Bremen;704.881;705.210 / Hamburg;1.862.565;1.870.002"
    " / __________ / Ergebnisse auf Grundlage des Zensus / © Statistisches Amt, 2026"
)


def saved(text):
    return text.replace(" / ", "\n") + "\n"


def rows(table):
    return [tuple(row.values()) for row in table.to_pylist()]


@pytest.mark.parametrize(
    ("text", "line", "footer_rows"),
    [
        (f"{SALES} / Total,30", 4, 1),
        (f"{SALES} / 合計,30", 4, 1),
        (f"{SALES} / ,30", 4, 1),
        (f"{SALES} / Total,30 / Source: sales office,", 4, 2),
        (f"{SALES} /  / Jumla,30 / Printed by Ann", 5, 2),
        (f"{SALES} / ------,--- / Total,30", 5, 2),
        (f"{SALES} / Source: sales office,", 4, 1),
        ("region,sales / North,10 / Total,10", 3, 1),
        (
            "nr;ort;tag;art;betrag / 1;Ulm;1.2.2026;a;1.200,50 / 2;Hof;2.2.2026;b;22,25 / ;;;Gesamtergebnis;1.222,75",
            4,
            1,
        ),
        ("who;fee / Ann;1.200,50 EUR / Bob;8,00 EUR / Total;1.208,50 EUR", 4, 1),
        ("who,fee / Ann,KES 200.50 / Bob,KES 8.00 / Total,KES 208.50", 4, 1),
        ("id,fee / 1,$10.50 / 2,$20.00 / All,$30.50", 4, 1),
        ("name,share / Ann,33.3 / Bob,33.3 / Cyd,33.3 / Together,100.0", 5, 1),
        ("year,name,unit,fee / 2026,Ann,EUR,10 / 2026,Bob,EUR,20 / 2026,All,EUR,30", 4, 1),
        ("name,city,fee / Ann,Ulm,120.5 / Bob,Hof,31.25 / Total,2 cities,151.75", 4, 1),
        ("day,fee / 2026-01-01,10 / 2026-01-02,20 / Total 2026,30", 4, 1),
        ("name,change / Ann,40 / Bob,-25 / Net,15", 4, 1),
        ("year,name,unit,fee / 2026,Ann,EUR,120.5 / 2026,Bob,EUR,31.25 / 2026,Cy,EUR,7 / 2026,All,EUR,158.75", 5, 1),
        ("name,city,team,fee / Ann,Ulm,red,10 / Bob,Hof,blue,20 / Total,,,31", 4, 1),
        ("id,item,fee / 1,tea,10 / 2,jam,20 / ,Net,30 / ,Tax,6 / ,Gross,36", 4, 3),
        ("name,fee / " + "".join(f"n{n}x,{n} / " for n in range(500)) + "Total,124750", 502, 1),
    ],
    ids=lambda value: str(value)[-24:],
)
def test_a_footer_is_refused_until_it_is_stated_and_is_then_left_out(read, refusal, text, line, footer_rows):
    problem = refusal(saved(text))
    assert (problem.key, problem.line, problem.likely) == ("footer_rows", line, footer_rows), str(problem)
    table = [each for each in text.split(" / ") if each][:-footer_rows]
    assert read(saved(text), footer_rows=footer_rows) == read(saved(" / ".join(table)))


@pytest.mark.parametrize(
    "text",
    [
        "id,fee / 1,10 / 2,20 / 3,30",
        "id,name,fee / 1,Ann,10 / 2,Bob,20 / 3,Cy,30",
        "code,fee / A1,10 / A2,20 / A3,30",
        "name,city,fee / Ann,Ulm,10 / Bob,Hof,20 / Cy,Ulm,30",
        "kind,fee / tea,10 / jam,20 / tea,30",
        "day,fee / 2026-01-01,10 / 2026-01-02,20 / 2026-01-03,30",
        "name,fee / Ann,10 / Bob,20 / Cyd,30 / Dee,40 / Eve,50",
        "brand,fee / Shell,10 / Esso,20 / Total,25",
        "city,side / York,north / Hull,",
        "id,name / 1,Ann / 2,",
    ],
)
def test_a_last_row_of_data_is_kept_and_a_stated_footer_never_eats_it(read, refusal, text):
    assert read(saved(text)).num_rows == text.count(" / ")
    problem = refusal(saved(text), footer_rows=1)
    assert (problem.key, problem.line) == ("footer_rows", text.count(" / ") + 1)


TAKINGS = "ort;plz;tag;betrag / Köln;50667;01.11.2026;1.200,50 / Ulm;89073;02.11.2026;22,25"
ORDERS = "id,item,fee / 101,tea,10 / 102,jam,25"


@pytest.mark.parametrize(
    ("text", "stated"),
    [
        (f"{TAKINGS} / Bonn;01067;03.11.2026;7,00", 1),
        (f"{TAKINGS} / Bonn;01067;03.11.2026;7,00 / Quelle: Kasse;;;", 2),
        (f"{ORDERS} / 103,oil,30", 1),
    ],
)
def test_next_months_file_may_lack_its_total_if_its_last_row_is_plainly_data(read, text, stated):
    assert read(saved(text), footer_rows=stated).num_rows == 3


@pytest.mark.parametrize(
    "text",
    [
        f"{TAKINGS} / Gesamt;99999;30.11.2026;1.300,00",
        f"{ORDERS} / Median,all,17",
        "name,day,fee / Ann,2026-11-01,10 / Bob,2026-11-02,25 / END,2026-11-30,2",
        "year,name,fee / 2026,Ann,10 / 2026,Bob,25 / 2026,Median,17",
    ],
)
def test_a_last_row_that_could_be_the_stated_footer_is_not_published(refusal, text):
    assert refusal(saved(text), footer_rows=1).key == "footer_rows"


def test_a_change_that_happens_to_equal_the_running_sum_is_no_subtotal(read):
    changes = [40, -25, 31, -48, 19, 17, -3, 8, 44, -9, 2]
    assert read("town,change\n" + "".join(f"Town {chr(65 + n)},{c}\n" for n, c in enumerate(changes))).num_rows == 11


def test_rows_that_only_look_like_totals_load_with_no_footer(read):
    assert rows(read(saved("func,value / min,5 / sum,5"), footer_rows=0)) == [("min", 5), ("sum", 5)]


@pytest.mark.parametrize(
    ("footer", "stated"),
    [
        ("Total,30", 2),
        ("Source: sales office, / Printed: today,", 1),
        ("END", 1),
        ("Average,15.0 / Source: sales office,", 0),
        (" / Source: sales office / Provisional", None),
        (" / Source: sales office", 3),
    ],
)
def test_next_months_footer_may_have_more_or_fewer_notes(read, footer, stated):
    table = read(saved(f"{SALES} / {footer}"), footer_rows=stated)
    assert rows(table)[:2] == ROWS
    assert table.num_rows == (4 if stated == 0 else 2)


def test_footer_rows_may_cover_a_row_of_averages(read):
    assert read(saved("name,fee / Ann,10.5 / Bob,20 / Average,15.25"), footer_rows=1).num_rows == 2


@pytest.mark.parametrize(
    ("text", "stated", "line"),
    [
        (f"{SALES} / Total,30 / Source: sales office,", 1, 4),
        (f"{SALES} / East,7 / Source: sales office,", 2, 4),
        ("id,city,fee / 1,Ulm,10 / 2,Ulm,20 / Ulm,,30 / 3,Hof,1 / 4,Hof,2 / 5,Hof,4 / Hof,,7 / All,,37", 1, 4),
        ("land,people / Germany,3559 / Bremen,704 / Hamburg,1862 / Saarland,993", None, 2),
    ],
)
def test_a_total_that_the_stated_footer_does_not_cover_is_refused(refusal, text, stated, line):
    problem = refusal(saved(text), footer_rows=stated)
    assert (problem.key, problem.line) == ("footer_rows", line)


GROUPS = "region,shop,sales" + "".join(
    "".join(f" / {region},S{n},{n}.25" for n in range(100)) + f" / {region} total,,4975" for region in ("East", "West")
)
PIVOT = "label,sales / North,30 / Leeds,10 / York,20 / South,12 / Bath,5 / Ely,7 / Grand total,42"


@pytest.mark.parametrize("stated", [None, 1])
@pytest.mark.parametrize(
    ("text", "line"), [(GROUPS, 203), (f"{GROUPS} / Total,,9950", 203), (PIVOT, 8)], ids=["groups", "total", "pivot"]
)
def test_a_report_with_subtotals_is_refused_however_long_its_groups(refusal, text, line, stated):
    problem = refusal(saved(text), footer_rows=stated)
    assert (problem.line, "filter them out" in problem.fix) == (line, True)


def test_a_file_that_was_cut_short_is_not_taken_for_one_with_a_footer(refusal):
    for stated in (None, 1):
        assert refusal(saved("id,name,fee / 1,Ann,10 / 2,Bob,25 / 3,C"), footer_rows=stated).line == 4


@pytest.mark.parametrize(
    "above",
    [
        "Sales",
        "Sales,",
        "Sales by region / Stand:,31.10.2026",
        "Sales / Stand:;31.10.2026 / ",
        "# sales / # by, region",
    ],
)
@pytest.mark.parametrize("hints", [None, EXPECTED])
def test_titles_are_passed_over(read, above, hints):
    assert rows(read(saved(f"{above} / {SALES}"), hints=hints)) == ROWS


def test_a_statistics_offices_export_loads(read):
    assert rows(read(saved(STATISTICS))) == [("Bremen", 704881, 705210), ("Hamburg", 1862565, 1870002)]


@pytest.mark.parametrize(
    ("text", "header_row", "names"),
    [
        ("city, / Leeds, / York,north / Hull,east", 3, ["york", "north"]),
        ("Staff list / name,team / Ann,Sales / Bob,Support", 2, ["name", "team"]),
        ("Staff list,, / name,team,office / Ann,Sales,Ulm", 2, ["name", "team", "office"]),
        ("Sales, March /  / region,sales / North,10", 3, ["region", "sales"]),
        ("region,1,2 / North,10,20", 1, ["region", "1", "2"]),
    ],
)
def test_an_unclear_header_is_settled_by_its_line_or_by_the_expected_columns(read, refusal, text, header_row, names):
    problem = refusal(saved(text))
    assert (problem.key, problem.likely) == ("header_row", header_row)
    assert read(saved(text), header_row=header_row).schema.names == names
    assert read(saved(text), hints=dict.fromkeys(names, pa.string())).schema.names == names


def test_a_second_row_of_headings_or_of_dashes_is_not_taken_for_data(read, refusal):
    assert refusal(saved(f"Details,Values / {SALES}")).likely == 2
    assert refusal(saved("region,sales / ,- / North,10")).line == 2
    assert read(saved("region,sales / North,NULL / South,20")).num_rows == 2


def test_a_column_with_no_heading_is_kept_where_it_is_asked_for(read, refusal):
    text = saved("city, / Leeds, / York,north")
    assert rows(read(text, header_row=1)) == [("Leeds", None), ("York", "north")]
    assert read(text, columns={"city": "string", "column_2": "string"}).num_rows == 2
    assert "no heading" in refusal(text, hints={"city": pa.string()}, header_row=1).message


def test_one_column_may_hold_delimiters(read):
    assert rows(read(saved("name / Smith, Jo / Doe, Al"), header_row=1)) == [("Smith, Jo",), ("Doe, Al",)]


@pytest.mark.parametrize(
    "text", [SALES, f"Sales / {SALES}", f"Sales / Shop 4 / Provisional /  / {SALES}", SALES.replace(",", "\t")]
)
@pytest.mark.parametrize("hints", [EXPECTED, {"region": pa.string()}])
def test_next_months_header_may_move_and_its_delimiter_change(read, text, hints):
    assert rows(read(saved(text), hints=hints, header_row=3, delimiter=";")) == ROWS


@pytest.mark.parametrize(
    ("text", "hints"), [(SALES, {"other": pa.string()}), (f"East,5 / {SALES}", EXPECTED), ("a,1 / b,2 / c,4", EXPECTED)]
)
def test_header_row_takes_no_row_of_data_for_the_header_and_drops_none(refusal, text, hints):
    assert refusal(saved(text), hints=hints, header_row=3).key == "header_row"


def test_quotes_that_may_be_text_are_asked_about(read, refusal):
    text = saved('id\ttitle / 1\t"Untitled / 2\tPlain / 3\tSingle 12" / 4\tLast')
    problem = refusal(text)
    assert (problem.key, problem.line) == ("quote", 2)
    assert read(text, quote="none")["title"].to_pylist() == ['"Untitled', "Plain", 'Single 12"', "Last"]
    assert read(text, quote='"')["id"].to_pylist() == [1, 4]
    assert read(saved('id,address / 1,"4 Mill Lane / Leeds, UK"')).num_rows == 1
    assert rows(read(saved("id,name / 1,'Smith, Jo'"), quote="'")) == [(1, "Smith, Jo")]
    assert refusal(saved('"id","title" / "1","Plain"'), quote="none").key == "quote"


def test_an_empty_cell_is_null_in_a_file_that_quotes_all_and_ends_its_rows_with_a_delimiter(read):
    assert rows(read(saved('"code","y1","y2", / "A","1.5","",'))) == [("A", 1.5, None)]


def test_a_file_marked_as_utf_8_is_not_read_in_another_encoding(refusal):
    assert refusal("\ufeffid,ort\n1,München\n", encoding="windows-1252").key == "encoding"


def test_long_cells_are_neither_taken_for_headings_nor_all_read_to_find_the_header(read, monkeypatch):
    named, seen = [], []
    real_name, real_rows = csv_header.snake_case, csv_layout.rows
    monkeypatch.setattr(csv_header, "snake_case", lambda cell: named.append(len(cell)) or real_name(cell))
    monkeypatch.setattr(csv_layout, "rows", lambda *a, **k: (seen.append(r.line) or r for r in real_rows(*a, **k)))
    table = read("id,note\n" + "".join(f"{n},{'Ab ' * 200_000}\n" for n in range(10)), hints={"id": pa.int64()})
    assert (table.num_rows, max(named) < 100, max(seen)) == (10, True, 3)


@pytest.mark.parametrize(("inner", "outer"), [("\n", "\r\n"), ("\r\n", "\n"), ("\r", "\n"), ("\n", "\n")])
def test_a_heading_on_two_lines_loses_no_row_whatever_ends_its_first_line(read, inner, outer):
    table = read(outer.join([f'"Order{inner}ID",city', "1,Ulm", "2,Bonn", ""]))
    assert table.to_pylist() == [{"order_id": 1, "city": "Ulm"}, {"order_id": 2, "city": "Bonn"}]
