import io
from datetime import timedelta
from decimal import Decimal

import pyarrow.parquet as pq
import pytest
import time_machine
from django.utils import timezone

from engine import duck, parquet
from products.registry.lake import lake_table
from tenants.models import AuditEntry
from tenants.scoping import in_tenant
from tenants.timestamps import parse_timestamp
from tests.support.command import akili_as
from tests.support.mesh import Mesh
from tests.support.people import make_member, make_tenant
from tests.support.products import check, product
from tests.support.web import Api

DATA = "/products/daily-sales/data"
SECOND = "id,day,shop,fee\n1,2026-01-01,north,9.00\n3,2026-01-02,north,4.25\n4,2026-01-03,east,\n"


def ids(answer):
    return [row["id"] for row in answer["data"]]


def body(response):
    assert response.status_code == 200
    return b"".join(response.streaming_content)


@pytest.mark.parametrize(("shop", "ids"), [("north", [3, 1]), ("south", [2]), ("nowhere", [])])
def test_filtered_rows_are_counted_and_paged(plain_sales, api, shop, ids):
    pages = api.get("/products/daily-sales/data", filter=f"shop:{shop}", sort="-fee", limit=1).json()

    assert ([row["id"] for row in pages["data"]], pages["pagination"]["total_count"]) == (ids[:1], len(ids))


def test_a_file_is_in_the_order_that_was_asked_for(plain_sales, api):
    lines = api.get("/products/daily-sales/data", format="csv", sort="-fee").getvalue().split()

    assert [line[:1] for line in lines[1:]] == [b"3", b"2", b"1"]


def test_rows_come_in_pages_with_the_snapshot_that_they_are_from(plain_sales, api):
    first = api.get(DATA, limit=2).json()
    second = api.get(DATA, limit=2, after=first["pagination"]["next_cursor"]).json()
    back = api.get(DATA, limit=2, before=second["pagination"]["previous_cursor"]).json()

    assert first["data"][0] == {"id": 1, "day": "2026-01-01", "shop": "north", "fee": "1.50"}
    assert (ids(first), ids(second), ids(back)) == ([1, 2], [3], [1, 2])
    assert (second["pagination"]["total_count"], second["pagination"]["has_next"]) == (3, False)
    table = plain_sales.table
    published_at = table.published_at.isoformat().replace("+00:00", "Z")
    assert first["meta"] == {
        "published_at": published_at,
        "snapshot_id": table.snapshot_id,
        "stale": False,
        "releases": [],
        "masked_columns": [],
        "row_filtered": False,
    }


def test_rows_can_be_filtered_and_sorted_and_bad_requests_name_their_field(plain_sales, api):
    assert ids(api.get(DATA, filter="shop:north", sort="-fee").json()) == [3, 1]
    assert ids(api.get(DATA, filter=["shop:north", "fee:1.5"]).json()) == [1]
    assert ids(api.get(DATA, filter="id:1.4").json()) == []
    for field, value in (
        ("filter", "colour:red"),
        ("filter", "id:one"),
        ("filter", "id"),
        ("sort", "x"),
        ("after", "x"),
        ("as_of", "then"),
    ):
        answer = api.get(DATA, **{field: value})
        assert (answer.status_code, answer.json()["errors"][0]["field"]) == (422, field)


def test_a_read_that_could_give_other_rows_than_were_meant_is_refused(sales, api):
    for route, asked, field in (
        ("timeseries", {"as_of": "2026-01-01"}, "as_of"),
        ("realtime/sale:1", {"as_of": "2026-01-01"}, "as_of"),
        ("latest", {"shop": "north"}, "shop"),
        ("data", {"filters": "shop:north"}, "filters"),
        ("changes", {"from": sales.table.snapshot_id, "filter": "id:1"}, "filter"),
        ("latest", {"filter": "day:01/02/2026"}, "filter"),
        ("timeseries", {"filter": "day:01/02/2026"}, "filter"),
        ("timeseries", {"aggregate": "daily", "filter": "bucket:01/02/2026"}, "filter"),
        ("timeseries", {"from": "2026-01-02", "to": "2026-01-01"}, "from"),
    ):
        answer = api.get(f"/products/daily-sales/{route}", **asked)
        assert (answer.status_code, answer.json()["errors"][0]["field"]) == (422, field), (route, asked)
    assert ids(api.get("/products/daily-sales/latest", filter="day:2026-01-02").json()) == [3]


def test_a_lookups_history_can_be_read_as_of_a_snapshot(sales, api):
    first = sales.table.snapshot_id
    sales.upload(SECOND)

    assert [row["fee"] for row in api.data("/products/daily-sales/latest", as_of=first)] == ["1.50", "2.00", "4.25"]


def test_a_date_means_the_end_of_that_day_in_any_format():
    ends = {str(parse_timestamp(text, field="to", end_of_day=True)) for text in ("2026-01-02", "20260102")}

    assert ends == {"2026-01-02 23:59:59.999999+00:00"}


def test_readers_get_the_recorded_snapshot_and_never_the_tables_head(plain_sales, api, tmp_path):
    lake = lake_table(plain_sales.table)
    layout = lake.layout(lake.schema(plain_sales.table.snapshot_id))
    sql = "SELECT 666 AS id, NULL AS day, NULL AS shop, NULL AS fee"
    unrecorded = lake.replace(parquet.write(duck.connect(), sql, layout, tmp_path), layout, properties={})

    assert ids(api.get(DATA).json()) == [1, 2, 3]
    assert ids(api.post("/query", {"sql": "SELECT id FROM daily_sales ORDER BY id"}).json()) == [1, 2, 3]
    assert api.get(DATA, as_of=unrecorded.id).status_code == 404


def test_rows_are_stale_after_a_failed_check_and_past_the_freshness_limit(publish_sales, api):
    sales = publish_sales(
        endpoints=[{"type": "lookup"}], checks=[check("range", column="fee", max=5)], sla={"freshness": "1h"}
    )

    def stale():
        return {api.get(path).json()["meta"]["stale"] for path in (DATA, "/products/daily-sales/latest")}

    assert stale() == {False}
    with time_machine.travel(timezone.now() + timedelta(minutes=61)):
        assert stale() == {True}
    assert sales.upload(SECOND).status == "check_failed"
    assert (stale(), ids(api.get(DATA).json())) == ({True}, [1, 2, 3])


def test_a_product_that_has_not_published_has_no_rows_and_says_so(mesh, sales_files, api):
    mesh.deploy(sales_files())

    for path in (DATA, "/products/daily-sales/latest", "/products/daily-sales/timeseries"):
        answer = api.get(path).json()
        assert (answer["data"], answer["meta"]) == (
            [],
            {"published_at": None, "snapshot_id": None, "stale": True, "releases": []}
            | {"masked_columns": [], "row_filtered": False},
        )


def test_any_snapshot_can_be_read_by_id_or_by_time_and_compared_with_another(plain_sales, api):
    run = plain_sales.upload(SECOND)
    new, old = api.data("/products/daily-sales/snapshots")
    assert (new["run_id"], new["rows"], new["version"]) == (run.pk, 3, "1.0.0")

    for as_of in (old["snapshot_id"], old["published_at"]):
        answer = api.get(DATA, as_of=as_of).json()
        assert (ids(answer), answer["meta"]["snapshot_id"], answer["meta"]["stale"]) == (
            [1, 2, 3],
            old["snapshot_id"],
            True,
        )
    assert api.get(DATA, as_of="2001-01-01").status_code == 404

    def changes(start, end):
        answer = api.get(
            "/products/daily-sales/changes", **{"from": start["snapshot_id"], "to": end["snapshot_id"]}
        ).json()
        assert [answer["meta"][count] for count in ("added", "changed", "removed")] == [1, 1, 1]
        return [(row["_change"], row["id"], row["fee"]) for row in answer["data"]]

    assert changes(old, new) == [
        ("before", 1, "1.50"),
        ("after", 1, "9.00"),
        ("removed", 2, "2.00"),
        ("added", 4, None),
    ]
    assert changes(new, old) == [
        ("before", 1, "9.00"),
        ("after", 1, "1.50"),
        ("added", 2, "2.00"),
        ("removed", 4, None),
    ]
    for asked, total in (({"from": new["snapshot_id"]}, 0), ({"from": old["snapshot_id"], "after": "9"}, 4)):
        past_the_end = api.get("/products/daily-sales/changes", **asked).json()
        assert (past_the_end["data"], past_the_end["pagination"]["total_count"]) == ([], total)


def test_downloads_have_every_row_and_a_formula_stays_text_in_a_spreadsheet(publish_sales, api, settings):
    publish_sales("id,day,shop,fee\n1,2026-01-01,=1+1,-1.50\n2,,-7,\n3,,@x,\n", endpoints=[])
    settings.QUERY_MAX_ROWS = 1

    csv = api.get(DATA, format="csv")
    assert body(csv).decode().splitlines() == [
        '"id","day","shop","fee"',
        '1,"2026-01-01","\'=1+1","-1.50"',
        '2,,"-7",',
        '3,,"\'@x",',
    ]
    assert csv["X-Akili-Stale"] == "false"
    exact = pq.read_table(io.BytesIO(body(api.get(DATA, format="parquet")))).to_pylist()
    assert [(row["shop"], row["fee"]) for row in exact] == [("=1+1", Decimal("-1.50")), ("-7", None), ("@x", None)]
    many = api.post("/query", {"sql": 'SELECT range AS "=cmd" FROM range(40000)', "format": "parquet"})
    assert pq.read_table(io.BytesIO(body(many))).num_rows == 40000
    assert body(api.post("/query", {"sql": 'SELECT 1 AS "=cmd" WHERE false', "format": "csv"})) == b'"\'=cmd"\n'


def test_a_query_joins_products_and_reports_each_ones_freshness(plain_sales, mesh, api):
    mesh.deploy(product("shops", domain="retail", columns={"shop": "string", "town": "string"})).upload(
        "shop,town\nnorth,Nyeri\n"
    )
    sql = """
        SELECT town, sum(fee) AS fee, sum(id) AS ids, count(*) AS n
        FROM daily_sales JOIN retail.shops USING (shop) GROUP BY 1
    """

    answer = api.post("/query", {"sql": sql}).json()

    assert answer["data"] == [{"town": "Nyeri", "fee": "5.75", "ids": 4, "n": 2}]
    assert set(answer["meta"]["products"]) == {"daily_sales", "retail.shops"}
    assert answer["meta"]["published_at"] == answer["meta"]["products"]["daily_sales"]["published_at"]


def test_any_type_that_sql_can_make_is_valid_json(tenant, api):
    sql = """
        SELECT 1 AS a, 2 AS a, 'nan'::DOUBLE AS nan, INTERVAL 1 DAY AS span, 'infinity'::DATE AS never,
               (1, 2.5) AS pair, {'at': TIMESTAMP '2026-01-01 10:00'} AS inner_time, 'x'::BLOB AS bytes,
               TIME '10:00' AS clock, NULL AS nothing, 'a'::ENUM('a') AS choice, [1, 2]::INT[2] AS fixed,
               1 AS "a.b", 0.1::FLOAT AS small
    """

    [row] = api.post("/query", {"sql": sql}).json()["data"]

    assert list(row.values()) == [
        *(1, 2, "NaN", "1 day", "infinity", {"element1": 1, "element2": "2.5"}, {"at": "2026-01-01T10:00:00"}),
        *("eA==", "10:00:00", None, "a", [1, 2], 1, pytest.approx(0.1)),
    ]


@pytest.mark.parametrize(
    ("sql", "said"),
    [
        ("SELECT colour FROM daily_sales", "colour"),
        ("SELECT * FROM nowhere", "no product called nowhere"),
        ("SELECT * FROM range(11)", "more than 10 rows"),
        ("SELECT (", "syntax"),
        ("DROP TABLE daily_sales", "SELECT"),
        (" ", "one SELECT"),
    ],
)
def test_a_bad_query_is_told_why(mesh, sales_files, api, settings, sql, said):
    mesh.deploy(sales_files(endpoints=[]))
    settings.QUERY_MAX_ROWS = 10

    answer = api.post("/query", {"sql": sql})

    assert answer.status_code == 422
    assert said in answer.json()["detail"]


def test_a_query_cannot_read_a_closed_products_file_by_its_path(publish_sales, tmp_path):
    table = publish_sales(endpoints=[], classification="confidential").table
    [file] = lake_table(table).rows(table.snapshot_id, scratch=tmp_path).paths
    outsider = Api(make_member("developer", "other-team"))

    for sql in (f"FROM read_parquet('{file}')", f"FROM '{file}'", "FROM query_table('daily_sales')"):
        answer = outsider.post("/query", {"sql": sql})
        assert answer.status_code == 422
        assert b"north" not in answer.content


def test_every_path_to_rows_is_closed_to_outsiders_and_logged_for_readers(publish_sales, api, admin):
    sales = publish_sales(classification="confidential")
    paths = [
        "data",
        "data?format=csv",
        "latest",
        "timeseries",
        "realtime/sale:1",
        f"changes?from={sales.table.snapshot_id}",
    ]

    def statuses(caller):
        answers = [caller.client.get(f"/api/v1/products/daily-sales/{path}") for path in paths]
        answers.append(caller.post("/query", {"sql": "FROM daily_sales"}))
        [body(answer) for answer in answers if answer.streaming]
        return {answer.status_code for answer in answers}

    assert statuses(Api(make_member("admin", "other-team"))) == {403}
    assert not AuditEntry.objects.filter(action="product.read").exists()
    assert statuses(api) == {200}
    assert AuditEntry.objects.filter(action="product.read").count() == len(paths) + 1


def test_two_tenants_with_one_product_name_each_read_their_own_in_every_store(sales, sales_files, api, work):
    with in_tenant(make_tenant()):
        other = make_member("developer", "platform-team")
        Mesh(other, work).deploy(sales_files()).upload("id,day,shop,fee\n1,2026-01-01,theirs,1\n")

    def shops(caller):
        found = [
            row for path in ("data", "latest", "timeseries") for row in caller.data(f"/products/daily-sales/{path}")
        ]
        found += [
            caller.data("/products/daily-sales/realtime/sale:1"),
            *caller.post("/query", {"sql": "FROM daily_sales"}).json()["data"],
        ]
        return {row["shop"] for row in found}

    assert (shops(api), shops(Api(other))) == ({"north", "south"}, {"theirs"})


def test_readers_stay_on_a_major_until_the_next_has_published_and_can_then_ask_by_number(sales, mesh, sales_files, api):
    def columns(sql):
        return [list(row) for row in api.post("/query", {"sql": f"{sql} LIMIT 1"}).json()["data"]]

    by_hand = {"schedule": {"type": "manual"}}
    mesh.deploy(sales_files([{"type": "lookup"}], version="2.0.0", columns={"id": "integer"}, compute=by_hand))
    assert ids(api.get(DATA).json()) == ids(api.get("/products/daily-sales/latest").json()) == [1, 2, 3]
    assert (columns("FROM daily_sales"), columns("FROM daily_sales_v2")) == ([["id", "day", "shop", "fee"]], [])

    sales.run()
    assert (columns("FROM daily_sales"), columns("FROM daily_sales_v1")) == ([["id"]], [["id", "day", "shop", "fee"]])
    assert "fee" in api.data(DATA, major=1)[0]


def test_the_command_queries_exports_and_lists(sales, developer, live_server, tmp_path):
    akili = akili_as(developer, live_server)
    sql = "SELECT shop, sum(fee) AS fee FROM daily_sales GROUP BY 1 ORDER BY 1"

    assert akili("query", sql, "--json").json == [{"shop": "north", "fee": "5.75"}, {"shop": "south", "fee": "2.00"}]
    assert akili("query", sql).out.split()[-2:] == ["south", "2.00"]
    refused = akili("query", "FROM nowhere")
    assert (refused.code, "no product called nowhere" in refused.err) == (1, True)
    [snapshot] = akili("snapshots", "daily-sales", "--json").json
    assert akili("export", "daily-sales", tmp_path / "all.parquet", "--as-of", snapshot["snapshot_id"]).code == 0
    assert pq.read_table(tmp_path / "all.parquet").num_rows == 3
    assert akili("export", "daily-sales", tmp_path / "all.ods").code == 2
    assert {store["state"] for store in akili("stores", "daily-sales", "--json").json} == {"current"}
