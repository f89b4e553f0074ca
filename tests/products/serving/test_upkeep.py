from datetime import timedelta
from pathlib import Path

import pyarrow.parquet as pq
import time_machine
from django.conf import settings
from django.utils import timezone

from engine.manifests import load
from products.deploys.actions import make_plan
from products.deploys.tasks import advance_retirement
from products.registry.lake import lake_table
from products.runs.models import Run
from products.serving import queries
from products.serving.models import Upkeep
from products.serving.tasks import maintain_table
from tenants.models import Event
from tests.support.lake import input_table
from tests.support.products import product, upload_input

BASE = "/products/daily-sales"
TEN_DAYS = {"period": "10d", "basis": "day"}


def days_ago(days):
    return timezone.now().date() - timedelta(days=days)


def rows(fee=1):
    return f"id,day,shop,fee\n1,{days_ago(9)},MARKER,{fee}\n2,{days_ago(0)},recent,{fee}\n"


def run_maintenance(mesh, **length):
    """Run maintenance twice, the second time after the grace period for readers."""
    for hours in (0, 2):
        with time_machine.travel(timezone.now() + timedelta(**length) + timedelta(hours=hours)):
            maintain_table.wake_due()
            mesh.work()
    assert list(Upkeep.objects.exclude(error="")) == []


def files_holding(text, tenant):
    files = Path(settings.LAKE_WAREHOUSE).glob(f"*{tenant.pk.hex}*/**/*.parquet")
    return [file for file in files if text in str(pq.read_table(file).to_pylist())]


def test_an_expired_row_leaves_every_file_snapshot_and_store_and_no_run_brings_it_back(
    publish_sales, mesh, api, tenant
):
    endpoints = [
        {"type": "lookup", "config": {"history_mode": "type_2", "tracked_columns": ["fee"]}},
        {"type": "timeseries"},
        {"type": "realtime", "config": {"key_template": "sale:{id}", "ttl": "30d"}},
    ]
    sales = publish_sales(rows(), retention=TEN_DAYS, endpoints=endpoints)
    sales.upload(rows(fee=2))
    run_maintenance(mesh, hours=1)
    assert len(api.data(f"{BASE}/latest", history=True)) == 4

    run_maintenance(mesh, days=3)

    assert files_holding("MARKER", tenant) == []
    assert [row["shop"] for row in api.data(f"{BASE}/latest", history=True)] == ["recent"] * 2
    assert [row["shop"] for row in api.data(f"{BASE}/timeseries")] == ["recent"]
    assert [api.get(f"{BASE}/realtime/sale:{id}").status_code for id in (1, 2)] == [404, 200]
    snapshots = api.data(f"{BASE}/snapshots")
    assert [[row["fee"] for row in api.data(f"{BASE}/data", as_of=each["snapshot_id"])] for each in snapshots] == [
        ["2.00"],
        ["1.00"],
    ]
    assert (sales.table.row_count, api.get(f"{BASE}/latest").json()["meta"]["stale"]) == (1, False)

    with time_machine.travel(timezone.now() + timedelta(days=4)):
        assert sales.run().status == "succeeded"
    assert [row["shop"] for row in sales.rows()] == ["recent"]


def test_without_a_policy_no_row_and_no_snapshot_expires(publish_sales, mesh, api):
    publish_sales(rows(), endpoints=[]).upload(rows(fee=2))

    run_maintenance(mesh, days=80)

    assert [each["rows"] for each in api.data(f"{BASE}/snapshots")] == [2, 2]
    assert Upkeep.objects.get().output_bytes > 0


def test_the_plan_counts_the_rows_that_would_go_and_the_deploy_removes_them(publish_sales, sales_files, mesh):
    sales = publish_sales(rows(), endpoints=[])
    files = sales_files([], version="1.0.1", retention={"period": "5d", "basis": "day"})

    assert queries.expiring_rows(sales.table, load(files)) == 1
    mesh.deploy(files)

    assert [each.row_count for each in lake_table(sales.table).snapshots()] == [1, 1]


def test_a_joined_input_with_a_column_of_the_same_name_loses_nothing(mesh, tmp_path):
    sales = mesh.deploy(
        product(
            columns={"id": "integer", "day": "date"},
            inputs=[upload_input("sold"), upload_input("shops")],
            sql="SELECT id, sold.day FROM sold JOIN shops USING (shop)",
            retention=TEN_DAYS,
        )
    )
    sales.upload(f"shop,day\nrecent,{days_ago(900)}\nMARKER,{days_ago(900)}\n", "shops")
    sales.upload(rows(), "sold")

    run_maintenance(mesh, days=3)

    assert [input_table(sales.table, name).current().row_count for name in ("sold", "shops")] == [1, 2]
    assert Upkeep.objects.get().undated_inputs == ["shops"]


def dated_by(expression, **more):
    sql = f"SELECT id, {expression} AS day FROM rows GROUP BY ALL"
    typed = upload_input(mode="append", columns={"sold": "string"})
    return product(
        **{"columns": {"id": "integer", "day": "date"}, "inputs": [typed], "sql": sql, "retention": TEN_DAYS} | more
    )


def sold(id, days, note):
    return f"id,sold,note\n{id},{timezone.now() - timedelta(days=days):%d/%m/%Y},{note}\n"


def test_raw_rows_go_by_the_expression_that_dates_them_once_no_major_needs_them(mesh, tenant):
    parsed = "strptime(sold, '%d/%m/%Y')::DATE"
    sales = mesh.deploy(dated_by(parsed, retention=None))
    sales.upload(sold(1, 20, "MARKER"))
    sales.upload(sold(2, 0, "recent"))
    mesh.deploy(dated_by(parsed, version="2.0.0", versioning={"deprecation_window": "2d"}))
    run_maintenance(mesh, days=1)
    assert (len(sales.rows()), input_table(sales.table, "rows").current().row_count) == (1, 2)

    with time_machine.travel(timezone.now() + timedelta(days=3)):
        advance_retirement.wake_due()
        mesh.work()
    run_maintenance(mesh, days=3)

    assert [each.row_count for each in input_table(sales.table, "rows").snapshots()] == [0, 1]


def test_the_plan_refuses_retention_until_it_is_told_how_to_date_the_raw_rows(mesh, developer):
    def plan(**told):
        files = dated_by(
            "max(strptime(sold, '%d/%m/%Y'))::DATE", version="1.0.1", retention=TEN_DAYS | {"inputs": told}
        )
        return make_plan([files], actor=developer).report

    mesh.deploy(dated_by("current_date", retention=None)).upload(sold(1, 20, "old"))

    assert [[each.code for each in plan(**told).errors] for told in ({}, {"rows": "id"})] == [["undated_input"]] * 2
    assert (
        "The rows stored for rows do not expire. To date them, use retention.inputs."
        in plan(rows="keep").products[0].notes
    )
    told = plan(rows="strptime(sold, '%d/%m/%Y')")
    assert (
        told.verdict,
        "The rows stored for rows expire by STRPTIME(sold, '%d/%m/%Y')." in told.products[0].notes,
    ) == ("ready", True)


def test_old_snapshots_expire_and_the_published_one_stays_however_old(publish_sales, mesh, api, tenant):
    sales = publish_sales(rows(), endpoints=[], retention={"history": "2d"})
    old = sales.table.snapshot_id
    sales.upload(f"id,day,shop,fee\n2,{days_ago(0)},recent,1\n")
    run_maintenance(mesh, days=1)
    assert api.get(f"{BASE}/data", as_of=old).status_code == 200

    run_maintenance(mesh, days=30)

    assert api.get(f"{BASE}/data", as_of=old).json()["type"] == "urn:akili:error:snapshot_expired"
    assert [row["shop"] for row in api.data(f"{BASE}/data")] == ["recent"]
    assert [file for file in files_holding("MARKER", tenant) if "inputs_" not in str(file)] == []


def test_a_replaced_row_leaves_the_files_with_the_last_snapshot_that_had_it(mesh, tenant):
    keyed = upload_input(mode="append", primary_key="id")
    columns = {"id": "integer", "name": "string"}
    people = mesh.deploy(product(columns=columns, inputs=[keyed], retention={"history": "2d"}))
    people.upload("id,name\n0,MARKER\n" + "".join(f"{n},other\n" for n in range(1, 20)))
    people.upload("id,name\n0,anonymous\n")
    people.upload("id,name\n20,other\n")  # the last upload can be withdrawn, so the snapshot before it is kept
    run_maintenance(mesh, days=1)
    assert len(files_holding("MARKER", tenant)) == 2

    run_maintenance(mesh, days=4)

    assert files_holding("MARKER", tenant) == []
    assert people.upload("id,name\n1,changed\n").rows == 21
    assert [row["name"] for row in people.rows()] == ["anonymous", "changed", *["other"] * 19]


def test_nothing_is_deleted_that_a_run_under_way_may_be_reading(publish_sales, mesh, tmp_path):
    sales = publish_sales(rows(), endpoints=[], retention={"history": "1h"})
    pinned = lake_table(sales.table).rows(sales.table.snapshot_id, scratch=tmp_path)
    other = mesh.deploy(product("slow"))
    Run.objects.create(
        table=other.table,
        version=other.table.version,
        trigger="manual",
        status="running",
        started_at=timezone.now(),
        due_at=timezone.now() + timedelta(days=9),
    )
    sales.upload(rows(fee=2))

    run_maintenance(mesh, days=2)

    assert all(file.exists() for file in pinned.paths)


def test_many_small_appends_are_compacted(mesh, tmp_path):
    orders = mesh.deploy(product(inputs=[upload_input(mode="append")]))
    for number in range(9):
        orders.upload(f"id,amount\n{number},1\n", work=False)
    mesh.work()

    run_maintenance(mesh, hours=1)

    stored = input_table(orders.table, "rows")
    assert len(stored.rows(stored.current().id, scratch=tmp_path).parts) == 1
    assert orders.upload("id,amount\n9,1\n").rows == 10


def test_the_owner_is_reminded_once_on_the_review_date(publish_sales, mesh):
    publish_sales(endpoints=[], retention={"review_date": days_ago(-3)})
    reminders = Event.objects.filter(type="retention.review_due")

    run_maintenance(mesh, days=1)
    assert reminders.count() == 0
    run_maintenance(mesh, days=3)
    assert reminders.count() == 1


def test_a_web_server_clears_its_own_disk_of_what_a_killed_process_left(api, settings, monkeypatch):
    monkeypatch.setattr("products.serving.scratch.after_a_request._due", 0)  # another test may have travelled ahead
    left = settings.LAKE_SCRATCH / "workspace-killed"
    left.mkdir(parents=True)

    with time_machine.travel(timezone.now() + timedelta(days=4000)):
        api.get("/whoami")

    assert not left.exists()
