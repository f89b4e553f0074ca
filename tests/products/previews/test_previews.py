from base64 import b64encode
from datetime import timedelta
from hashlib import sha256
from pathlib import Path

import pytest
import time_machine
from django.db import transaction
from django.utils import timezone

from portal.cli import markdown
from products.deploys.actions import make_plan, pause
from products.previews import building
from products.previews.actions import request_preview
from products.previews.cleanup import discard_previews_holding, expire, previews_holding
from products.previews.models import Preview
from products.previews.tasks import delete_expired_previews
from products.registry.models import Table
from products.runs.models import Run
from products.serving.events import RetentionApplied
from products.serving.scheduler import cancel_query, visible_queries
from tenants.outbox import record_event
from tests.products.previews.conftest import Previewed, capped, revenue, total
from tests.support.people import make_member
from tests.support.products import check, connector_input, product, product_input
from tests.support.web import Api, signed_in

slow = pytest.mark.slow


def stored_files(settings, tenant):
    return list(Path(settings.UPLOAD_LOCATION, tenant.pk.hex, "previews").rglob("*"))


def test_a_preview_shows_what_moves_below_a_change_and_publishes_nothing(orders, mesh, preview, settings, tenant):
    rival = make_member("developer", "finance")
    mesh.deploy(capped(owner="finance", classification="confidential"), actor=rival)
    before = Run.objects.count(), Table.objects.count(), mesh["revenue"].rows()

    seen = preview(product(), bug := revenue("amount * 100", version="1.0.1"))

    assert seen.counts == {"revenue": ("succeeded", 0, 0, 2), "capped": ("check_failed", None, None, None)}
    assert (seen.report["status"], seen.details("revenue")["baseline"]) == ("failed", "published")
    assert seen.products["capped"]["summary"] == ""
    assert seen.details("capped") is None
    assert seen.query("SELECT sum(r.amount), sum(o.amount) FROM revenue r JOIN orders o USING (id)") == [(3000, 30)]
    assert seen.query("FROM capped") == 403
    assert (Run.objects.count(), Table.objects.count(), mesh["revenue"].rows()) == before

    theirs = seen.seen_by(rival)
    assert theirs.counts["capped"] == ("check_failed", 0, 0, 1)
    text = markdown.of_preview(theirs.report)
    assert "total 30 to 3000 (100x)" in text
    assert "| sales.capped | check failed | withheld |" in text
    assert "is_small" not in text
    assert text.count("3000") == 1
    assert "<mark>1000</mark>" in signed_in(rival).get(f"/previews/{seen.id}").text
    plan = make_plan([bug, product()], actor=mesh.actor)
    assert f"/previews/{seen.id}" in signed_in(mesh.actor).get(plan.get_absolute_url()).text

    assert stored_files(settings, tenant)
    assert discard_previews_holding(orders.product)
    assert (stored_files(settings, tenant), seen.query("FROM revenue")) == ([], 404)


@slow
def test_rows_that_production_has_yet_to_catch_up_with_are_not_the_changes_doing(orders, mesh, preview):
    mesh.deploy(total())
    pause(mesh["revenue"].product, actor=mesh.actor, reason="")
    orders.upload("id,amount\n1,10\n2,20\n3,30\n")

    seen = preview(revenue("if(id = 1, 11, amount)"))
    assert seen.counts == {"revenue": ("succeeded", 0, 0, 1), "total": ("succeeded", 0, 0, 1)}
    assert {seen.details(name)["baseline"] for name in seen.products} == {"rebuilt"}
    [sample] = seen.details("total")["diff"]["samples"]
    assert (sample["before"]["amount"], sample["after"]["amount"]) == (60, 61)


@slow
def test_a_live_version_that_cannot_run_is_compared_as_published_and_says_so(mesh, preview):
    mesh.deploy(product(), revenue("if(amount > 50, error('too much'), amount)"))
    mesh["orders"].upload("id,amount\n1,10\n")
    mesh["orders"].upload("id,amount\n1,10\n2,99\n")
    seen = preview(revenue())
    assert (seen.counts["revenue"], seen.details("revenue")["baseline"]) == (("succeeded", 1, 0, 0), "drifted")
    assert "inputs that have changed since" in seen.details("revenue")["notes"][0]


@slow
def test_a_run_that_publishes_meanwhile_changes_nothing(orders, mesh, preview, monkeypatch):
    sql = "SELECT id, r.amount - o.amount AS amount FROM revenue r JOIN orders o USING (id)"
    mesh.deploy(product("gap", inputs=["revenue", "orders"], sql=sql))
    build, pinned = building.build, orders.table.snapshot_id
    orders.upload("id,amount\n1,500\n2,600\n")
    newer, table = orders.table.snapshot_id, Table.objects.filter(pk=orders.table.pk)
    table.update(snapshot_id=pinned)
    monkeypatch.setattr(building, "build", lambda job: table.update(snapshot_id=newer) and build(job))
    assert preview(revenue("amount + 1")).query("SELECT amount FROM gap") == [(1,), (1,)]


@slow
def test_new_products_python_and_a_source_are_previewed_together(orders, preview):
    python = "def transform(inputs, context):\n    print('seen')\n    return inputs['revenue'].slice(0, 1)\n"
    source = product(sql="SELECT id, amount FROM rows WHERE id = 2")
    seen = preview(total(python=python), source)
    assert seen.counts == {
        "orders": ("succeeded", 0, 1, 0),
        "revenue": ("succeeded", 0, 1, 0),
        "total": ("succeeded", 1, 0, 0),
    }
    assert (seen.details("total")["log"], seen.details("orders")["baseline"]) == ("seen\n", "published")
    assert seen.query("FROM sales.total") == seen.query("FROM total_v1") == [(2, 20)]


@slow
def test_a_failure_skips_what_lies_below_and_repeated_keys_are_still_compared(orders, mesh, preview):
    mesh.deploy(total())
    seen = preview(revenue("\nstrlen(amount, 1, 2)"))
    assert [each["status"] for each in seen.products.values()] == ["failed", "skipped"]
    assert (seen.details("revenue")["error_line"], seen.query("SELECT amount FROM total")) == (2, [(30,)])

    doubled = preview(product("revenue", inputs=["orders"], sql="SELECT id, amount FROM orders, range(2)"))
    assert doubled.counts == {"revenue": ("check_failed", 2, 0, 0), "total": ("skipped", None, None, None)}


@slow
def test_a_new_major_is_followed_by_the_consumers_that_could_move_to_it(orders, mesh, preview):
    pinned = total("pinned", inputs=[product_input("revenue", version="^1.0.0")])
    mesh.deploy(total(), pinned, product("below", inputs=["pinned"]))
    seen = preview(revenue("amount * 2", version="2.0.0"))
    assert seen.counts == {"revenue": ("succeeded", 0, 0, 2), "total": ("succeeded", 0, 0, 1)}
    assert seen.query("SELECT (SELECT sum(amount) FROM revenue_v1), sum(amount) FROM revenue") == [(30, 60)]

    at_once = preview(revenue(version="2.0.0", versioning={"deprecation_window": "0d"}))
    assert (at_once.counts["pinned"][0], at_once.counts["below"][0]) == ("failed", "skipped")
    assert "does not admit 2.0.0" in at_once.products["pinned"]["summary"]


@slow
def test_a_day_by_day_product_is_built_for_its_latest_day_among_its_other_days(mesh, preview):
    shape = {"columns": {"day": "date", "amount": "integer"}, "output": {"partitioning": [{"field": "day"}]}}

    def daily(amount):
        inputs = [product_input("sales", partition_mapping="same_day")]
        return product("daily", inputs=inputs, sql=f"SELECT day, {amount} AS amount FROM sales", **shape)

    whole = product("whole", inputs=["daily"], sql="SELECT 1 AS id, sum(amount) AS amount FROM daily")
    mesh.deploy(product("sales", **shape), daily("amount"), whole)
    mesh["sales"].upload("day,amount\n2020-01-01,1\n2020-01-02,2\n")
    seen = preview(daily("amount * 10"))
    assert seen.counts == {"daily": ("succeeded", 0, 0, 1), "whole": ("succeeded", 0, 0, 1)}
    assert seen.details("daily")["day"] == "2020-01-02"
    assert (seen.query("SELECT amount FROM daily ORDER BY day"), seen.query("FROM whole")) == ([(1,), (20,)], [(1, 21)])


@slow
def test_a_product_that_only_checks_against_the_change_is_checked_again(orders, mesh, preview):
    known = check("referential", column="id", reference_product="revenue", reference_column="id")
    mesh.deploy(product("refunds", checks=[known])).upload("id,amount\n2,5\n")
    seen = preview(product("revenue", inputs=["orders"], sql="SELECT id, amount FROM orders WHERE id = 1"))
    assert seen.counts["refunds"] == ("check_failed", 0, 0, 0)


@slow
def test_files_that_cannot_be_built_are_refused_and_live_ones_need_no_preview(orders, developer, preview):
    refusal = Api(developer).post("/previews", {"products": [{"files": total(inputs=["revenu"])}]})
    assert refusal.status_code == 422
    assert "Did you mean revenue?" in refusal.text
    seen = preview(product(), revenue())
    assert (seen.report["status"], seen.products) == ("succeeded", {})


@slow
def test_a_preview_holds_a_query_slot_and_can_be_cancelled_there(orders, mesh, work, monkeypatch):
    mesh.deploy(total())
    build, listed = building.build, []

    def cancel_and_build(job):
        listed.extend(visible_queries(mesh.actor))
        cancel_query(listed[0].id, actor=mesh.actor)
        return build(job)

    monkeypatch.setattr(building, "build", cancel_and_build)
    made = request_preview([revenue("(SELECT max(hash(range)) % 2 FROM range(100000000000))::INT")], actor=mesh.actor)
    work()
    seen = Previewed(made.pk, mesh.actor)
    assert [(each.kind, each.products) for each in listed] == [("preview", ["sales.revenue"])]
    assert (seen.report["status"], seen.counts["total"][0]) == ("failed", "cancelled")


@slow
def test_a_preview_ends_with_its_day_with_retention_or_with_an_erasure_under_way(
    orders, mesh, preview, work, settings, tenant, monkeypatch
):
    first = preview(revenue("1"))
    with time_machine.travel(timezone.now() + timedelta(hours=25)):
        assert first.api.get(f"/previews/{first.id}").status_code == 404
        delete_expired_previews()
    assert not stored_files(settings, tenant)

    second = preview(revenue("2"))
    with transaction.atomic():
        record_event(RetentionApplied(before=timezone.now()), subject=orders.table)
    assert second.query("FROM revenue") == 404

    mesh.deploy(total())
    build = building.build
    monkeypatch.setattr(building, "build", lambda job: expire(previews_holding(orders.product.pk)) or build(job))
    request_preview([revenue("3")], actor=mesh.actor)
    work()
    delete_expired_previews()
    assert (Preview.objects.count(), stored_files(settings, tenant)) == (0, [])


def test_a_seed_is_built_on_and_compared_with_the_stored_rows(orders, developer, viewer, work):
    def ask(actor, input_id="rows"):
        seeds = {input_id: b64encode(b"id,amount\n1,1000\n2,20\n").decode()}
        return Api(actor).post("/previews", {"products": [{"files": product(), "seeds": seeds}]})

    made = ask(developer).json()["data"]["id"]
    work()
    assert Previewed(made, viewer).counts == dict.fromkeys(["orders", "revenue"], ("succeeded", 0, 0, 1))
    assert [ask(make_member("developer", "finance")).status_code, ask(developer, "other").status_code] == [403, 422]
    [stored] = Api(developer).data("/products/orders/inputs")
    assert stored["upload_sha256"] == sha256(b"id,amount\n1,10\n2,20\n").hexdigest()


def test_users_text_stays_text_in_markdown():
    assert markdown.text("amount_usd: 2 rows changed (+1.5%)") == "amount_usd: 2 rows changed (+1.5%)"
    for risky in ("@everyone", "#12", "<img/src=x>", "[a](b)", "www.example.com", "_a_", ":tada:", "a|b", "&amp;"):
        assert markdown.text(risky) == f"`{risky}`"
    assert markdown.text("a ``\n# b`") == "a ``` `` ``` `#` `` b` ``"
    assert markdown.text("logic/transform.sql changed.") == "`logic/transform.sql` changed."


@slow
def test_a_stored_source_is_not_asked_again_and_a_changed_one_is_sampled_for_both_sides(mesh, preview, source):
    def polled(url, **changes):
        inputs = [connector_input("rows", "shop", "api_poll", url=url, method="GET")]
        return product(inputs=inputs, compute={"schedule": {"type": "manual"}}, **changes)

    source.rows = [{"id": 1, "amount": 10}]
    mesh.deploy(polled("/orders")).run()
    source.rows, doubled = [{"id": 2, "amount": 20}], "SELECT id, amount * 2 AS amount FROM rows"
    assert preview(polled("/orders", sql=doubled)).query("FROM orders") == [(1, 20)]

    sampled = preview(polled("/v2/orders", sql=doubled))
    assert (sampled.query("FROM orders"), sampled.counts["orders"]) == ([(2, 40)], ("succeeded", 0, 0, 1))
    assert "at most 10,000 rows of rows" in sampled.details("orders")["notes"][0]
    assert sampled.seen_by(make_member("viewer", "finance")).details("orders") is None


@slow
def test_a_product_that_waits_for_its_first_file_is_skipped_and_fails_nothing(preview):
    seen = preview(product(), revenue())
    assert (seen.report["status"], seen.counts["revenue"][0]) == ("succeeded", "skipped")
    assert seen.products["orders"]["summary"] == "The input rows has no rows yet."
    assert seen.query("FROM orders") == 409
