"""Each parser that we wrote gives a result or one of our own errors, whatever it is given."""

import contextlib
import io
import json
import struct
import zipfile
from datetime import UTC, datetime
from itertools import islice
from zoneinfo import ZoneInfo

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from engine import compute
from engine.compute.channel import HEADER
from engine.compute.errors import ComputeError
from engine.manifests import ApiPollConfig, ColumnType, FileOptions, has_errors, load, parse, ranges, sql, units
from engine.manifests.models.compute import Schedule
from engine.manifests.problems import InvalidValue
from engine.manifests.sql import steps
from engine.manifests.sql.lineage import column_lineage, columns_read
from engine.pipeline import FullRunNeeded, require_repeatable
from engine.scaffold.from_data import from_file
from engine.scaffold.proposal import ProductIdentity
from engine.sources.connectors import paging
from engine.sources.databases import pgoutput
from engine.sources.errors import SourceError
from engine.sources.files import FileRejected, read_file
from engine.sources.files.csv_layout import find_layout
from products.discovery.search.terms import terms_of
from products.discovery.search.words import SearchField
from products.editor import archives
from products.runs.rules.ticks import Cron
from tenants import errors
from tenants.models import AuditEntry
from tenants.web.envelope import Paging, paginate
from tests.bad_input.mutations import concatenations, json_values, mutations_of
from tests.engine.manifests.sample_product import FILES, PIECES, corrupted
from tests.engine.manifests.test_sql import COLUMNS, VALID
from tests.support.builds import run_build
from tests.support.products import product

NUMBERS = ["0", "1", "9" * 13, "9" * 5000, "-", ".", "²", "٣", " ", "\n", "e9"]


@pytest.fixture(params=[1, pytest.param(50, marks=pytest.mark.slow)], ids=["sample", "all"])
def fuzz(request, counters):
    """Calls what it decorates with seeded examples. It may raise only what is `allowed`."""

    def fuzz(*strategies, allowed=(), sample=20):
        def run(attempt):
            @given(st.tuples(*strategies))
            @settings(max_examples=sample * request.param, suppress_health_check=list(HealthCheck))
            def attempts(arguments):
                counters[f"examples for the parsers: {request.node.originalname[5:].replace('_', ' ')}"] += 1
                with contextlib.suppress(*allowed):
                    attempt(*arguments)

            attempts()

        return run

    return fuzz


def test_manifests(fuzz):
    @fuzz(corrupted())
    def attempt(files):
        parsed = parse(files)
        assert (parsed.definition is None) == has_errors(parsed.problems)


def test_durations_and_quantities(fuzz):
    @fuzz(mutations_of(["90m", "7d", "6 hours", "500m", "1.5Gi"], [*NUMBERS, *"smhdkM", "Gi", "day"]))
    def attempt(text):
        for read in (units.parse_interval, units.parse_cores, units.parse_bytes):
            with contextlib.suppress(InvalidValue):
                assert read(text)
        with contextlib.suppress(InvalidValue):
            duration = units.parse_duration(text)
            assert units.parse_duration(units.format_duration(duration)) == duration


def test_column_types(fuzz):
    pieces = [*NUMBERS, *"(),", "array(", "map(", "decimal(", "string", "date"]

    @fuzz(mutations_of(["decimal(18,2)", "map(string, array(integer))"], pieces), allowed=[InvalidValue])
    def attempt(text):
        parsed = ColumnType.parse(text)
        assert ColumnType.parse(str(parsed)) == parsed


def test_version_ranges(fuzz):
    @fuzz(
        mutations_of([">=1.0.0,<2.0.0", "^0.0.1", "~1.2.0", "latest"], [*NUMBERS, *"<>=!~^,*", "1.0.0"]),
        allowed=[InvalidValue],
    )
    def attempt(text):
        assert ranges.highest(ranges.parse_range(text), ["1.0.0"]) in ("1.0.0", None)


SQL_PIECES = [*"(),.*'\"$;\n", " AS ", " FROM ", "{{ ref('", "') }}", "{output}", "--", "/*", "$a$", "e'\\", " ships "]


def test_sql_and_its_templates(fuzz):
    @fuzz(mutations_of(VALID, SQL_PIECES), sample=30)
    def attempt(text):
        files = product(sql=text, inputs=list(COLUMNS))
        if not any(problem.code.endswith(("utf8", "sql", "select", "template")) for problem in parse(files).problems):
            definition = load(files)
            assert sql.render(definition).count("\n") == definition.logic.count("\n")
            for follow in (sql.check_against, column_lineage, columns_read):
                follow(definition, COLUMNS)
            with contextlib.suppress(FullRunNeeded):
                require_repeatable(definition)
                steps.plan(sql.render(definition), tuple(definition.input_ids_by_sql_name.items()), frozenset(COLUMNS))
        with contextlib.suppress(ComputeError):
            compute.referenced_tables(text)


def test_cron(fuzz):
    field = concatenations(["*", "0", "1", "2", "5", "29", "31", "L", "W", "#", "/", "-", ",", "FEB", "sun", "²"], 3)
    expressions = st.tuples(*[st.sampled_from(["*", "0", "2", "29"]) | field] * 5).map(" ".join)
    zones = st.sampled_from(["UTC", "Europe/Berlin", "America/Santiago", "Australia/Lord_Howe", "Pacific/Apia"])
    moments = st.datetimes(datetime(2020, 1, 1), datetime(2040, 1, 1), timezones=st.just(UTC))  # noqa: DTZ001

    @fuzz(expressions, zones, moments, sample=40)
    def attempt(expression, zone, moment):
        try:
            cron = Cron(Schedule(type="cron", expression=expression).expression, ZoneInfo(zone))
        except ValueError as error:
            assert isinstance(error.errors()[0]["ctx"]["error"], InvalidValue)  # noqa: PT017
        else:
            assert cron.last(moment) <= moment < cron.next(moment)
            assert cron.freshness_limit(moment).total_seconds() > 0


def test_search_terms(fuzz, db):
    from django.db import connection

    @fuzz(mutations_of(["daily-sales", "İstanbul's ß"], [*"'\\:*&|!()%_<> -.", "\u0301", "ﷺ", "＇", "é" * 70]))  # noqa: RUF001
    def attempt(text):
        with connection.cursor() as cursor:
            for term in terms_of(text):
                queries = [term.word_query(SearchField), term.prefix_query(SearchField)]
                cursor.execute("SELECT %s::tsquery, %s::tsquery", queries)


def test_page_cursors(fuzz, admin):
    for _ in range(3):
        AuditEntry.objects.create(action="a", details={})
    entries = AuditEntry.objects.order_by("-at")
    good = paginate(entries, Paging(limit=1), str).pagination.next_cursor

    @fuzz(mutations_of([good, "20"], NUMBERS), st.sampled_from(["after", "before"]), allowed=[errors.Invalid])
    def attempt(cursor, side):
        with contextlib.suppress(errors.Invalid):
            assert min(Paging(**{side: cursor}).window()) >= 0
        paginate(entries, Paging(**{side: cursor}), str)
        assert cursor in (good, "")


ROW = struct.pack("!hci", 3, b"t", 2) + "é".encode() + b"nu"
LOG = [b"I\0\0\0\1N" + ROW, b"U\0\0\0\1K" + ROW + b"N" + ROW, b"R\0\0\0\1s\0t\0d\0\1\1id\0" + bytes(8)]


def test_pgoutput(fuzz):
    @fuzz(mutations_of(LOG, [b"\0", b"\xff", b"t", b"K", b"\x7f\xff"]), allowed=[SourceError])
    def attempt(message):
        pgoutput.decode(message)


CSV = [b'id,day,fee\n1,2030-01-31,"1,204.50"\n2,,5\n', b"Report\n\nid;fee\r\n1;2,5\r\n", b"sep=|\na|b\n1|2\n"]
CSV_PIECES = [*(bytes([each]) for each in b',;\t|"\n\r #\0\xff1.'), b"\xef\xbb\xbf", b"sep=", b"9" * 40, b"31/01/30"]


def test_csv_layouts(fuzz, tmp_path):
    @fuzz(mutations_of(CSV, CSV_PIECES), st.sampled_from([None, ",", ";"]), allowed=[FileRejected], sample=60)
    def attempt(content, delimiter):
        (path := tmp_path / "rows.csv").write_bytes(content)
        assert find_layout(path, FileOptions(delimiter=delimiter), ["id"]).headings


def parquet_bytes():
    pq.write_table(pa.table({"id": [1, 2], "tags": [["a"], None]}), sink := io.BytesIO(), store_schema=False)
    return sink.getvalue()


@pytest.mark.parametrize(
    ("format", "contents"),
    [
        ("csv", mutations_of(CSV, CSV_PIECES)),
        (
            "json",
            mutations_of([b'[{"id": 1, "a": {"b": [1.10]}}]', b'{"id": 1}\n{"id": "x"}\n'], [*CSV_PIECES, b"[", b"{}"]),
        ),
        ("json", json_values(["id", "", "ID", "é"]).map(lambda value: json.dumps(value).encode())),
        ("parquet", mutations_of([parquet_bytes()], [b"\0", b"\xff", b"\x15"])),
    ],
    ids=["csv", "json text", "json values", "parquet"],
)
def test_data_files_and_the_products_proposed_from_them(fuzz, format, contents, tmp_path):
    @fuzz(contents, allowed=[FileRejected], sample=3)
    def attempt(content):
        (path := tmp_path / "rows").write_bytes(content)
        read_file(path, format=format, scratch=tmp_path).read_all()
        files = from_file(
            ProductIdentity("rows", "test", "team"), path, format=format, options=FileOptions(), scratch=tmp_path
        )
        assert parse(files).problems == []


def test_json_paths_and_next_pages(fuzz):
    paths = mutations_of(["$.a.next", "a", "next"], [*"$.[]*", "a"]).filter(str.strip)
    links = mutations_of(['<?page=2>; rel="next"'], [*'<>;," ', "rel=next", "http://[", "//"])

    @fuzz(json_values(["a", "next", ""]), st.none() | paths, paths, links, st.booleans(), allowed=[SourceError])
    def attempt(document, records_path, next_path, link, by_cursor):
        pagination = (
            {"type": "cursor", "cursor_path": next_path, "cursor_param": "at"} if by_cursor else {"type": "link"}
        )
        config = ApiPollConfig(url="rows", method="GET", records_path=records_path, pagination=pagination)
        content = json.dumps(document).encode()
        pages = paging.pages(
            config, "http://api.test/rows", lambda request: paging.Response(request.url, 200, {"Link": link}, content)
        )
        assert all(record.startswith(b"{") for page in islice(pages, 5) for record in page)


def zip_bytes(method):
    with zipfile.ZipFile(sink := io.BytesIO(), "w") as archive:
        for name in ("a/product.yaml", "a/é.sql"):
            archive.writestr(zipfile.ZipInfo(name), "a: 1\n" * 9, method)
    return sink.getvalue()


@st.composite
def overwritten(draw, examples):
    """Of the same length, so that the archive's offsets still hold."""
    content = bytearray(draw(st.sampled_from(examples)))
    for _ in range(draw(st.integers(1, 3))):
        content[draw(st.integers(0, len(content) - 1))] = draw(st.sampled_from([0, 1, 8, 9, 12, 14, 47, 99, 255]))
    return bytes(content)


def test_archives(fuzz):
    zips = [zip_bytes(each) for each in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED, zipfile.ZIP_BZIP2, zipfile.ZIP_LZMA)]

    @fuzz(overwritten(zips) | mutations_of(zips, [b"PK\5\6", b"\xff" * 4]), allowed=[errors.Invalid], sample=60)
    def attempt(content):
        assert isinstance(archives.from_uploads([SimpleUploadedFile("a.zip", content)]), dict)


def test_pasted_manifests(fuzz):
    pieces = [*PIECES, "\n---\n", "```", "\napiVersion: a\n", "\nkind: Output\n", "\n#\n", "entrypoint: "]

    @fuzz(
        mutations_of([FILES["product.yaml"] + FILES["inputs.yaml"]], pieces),
        concatenations(pieces),
        allowed=[errors.Invalid],
    )
    def attempt(manifests, logic):
        parse(archives.from_pasted(manifests, logic), fast=True)


ANSWERS = [
    b'{"cause": "logic", "message": "a", "file": "a", "line": 1}',
    b'{"files": ["a"], "rows": 1}',
    b"null",
    b'"a"',
]


def test_the_sandboxes_channel(fuzz, tmp_path_factory):
    """Python logic writes the bytes to its own end of the channel, and exits."""
    payloads = mutations_of(ANSWERS, [b"\\u0000", b"\\ud800", b"-", b"9" * 30, b'"', b"[" * 300])
    frames = st.builds(lambda kind, payload: HEADER.pack(kind, len(payload)) + payload, st.integers(0, 6), payloads)

    @fuzz(st.lists(frames | st.binary(max_size=12), max_size=3).map(b"".join), sample=2)
    def attempt(sent):
        logic = f"""
import gc, os, socket
def transform(inputs, context):
    cell = next(each for each in gc.get_objects() if type(each).__name__ == "TaskContext")
    next(each for each in vars(cell).values() if isinstance(each, socket.socket)).sendall({sent!r})
    os._exit(0)
"""
        with pytest.raises(ComputeError) as raised:
            run_build(tmp_path_factory.mktemp("build"), product(python=logic))
        assert "StopIteration" not in str(raised.value)
        assert b"\0" not in str(raised.value).encode()
