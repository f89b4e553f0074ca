"""The answer to "why", a cascade over 1,000 products, the SLA sweep over 10,000 live ones, and quality pages.

Pages and the API are timed over HTTP on a running stack. The cascade and the sweep are a worker's own steps, and are
timed in this process, each with its commit.
"""

from datetime import timedelta

import django
import urllib3

from benchmarks.harness import ReportRow, Timing, measure, options, report, stack
from portal.heap import freeze_heap

REQUESTS = 10  # for each --repeat
CHECKS = 10

# Every product runs hourly. It has a month of daily scores, and a day's results for the 24-hour window to cut through.
HISTORY = """
UPDATE registry_table SET health = 'published', snapshot_id = 1, published_at = now();
UPDATE registry_product SET created_at = now() - interval '60 days';
INSERT INTO quality_dailyscore (tenant_id, product_id, day, passed, total)
SELECT tenant_id, id, current_date - back, 240 - (id % 4 = 0)::int, 240
FROM registry_product, generate_series(0, 30) AS back;
INSERT INTO quality_score (tenant_id, product_id, passed, total, ages_at)
SELECT tenant_id, product_id, sum(passed), sum(total), now() + interval '1 day' FROM quality_dailyscore GROUP BY 1, 2;
INSERT INTO quality_link (tenant_id, table_id, upstream_id, since)
SELECT tenant_id, table_id, upstream_id, now() - interval '60 days' FROM registry_binding;
INSERT INTO quality_declaredquality (tenant_id, version_id, checks, columns, unchecked_columns)
SELECT tenant_id, id, id % 10, 2, '{}' FROM registry_version;
ANALYZE
"""


def main() -> None:
    given = options(__doc__)
    live, below = int(10_000 * given.scale), int(1_000 * given.scale)
    with stack() as (running, client):
        django.setup()
        from django.conf import settings
        from django.db import connection, transaction
        from django.urls import reverse
        from django.utils import timezone

        from products.registry.models import Table
        from products.runs.models import Block, BlockedTable, CheckResult, Run, Schedule
        from products.runs.scheduling import cascade
        from quality.models import Breach, Incident
        from quality.slas import sensor
        from tenants.locks import lock_tenant
        from tenants.models import Delivery, Member, Tenant
        from tenants.scoping import in_tenant
        from tests.support.catalog import copy_rows, fill_registry
        from tests.support.products import product
        from tests.support.waiting import wait_until
        from tests.support.web import signed_in

        with in_tenant(Tenant.objects.get()):
            admin, now = Member.objects.get(), timezone.now()
            names = [f"product-{number}" for number in range(live)]
            links = {(names[above], names[at]) for at in range(1, below + 1) for above in (at // 2, at // 3)}
            named = fill_registry([{"name": name} for name in names], sorted(links), files=product(), actor=admin)
            tables = list(Table.objects.select_related("product", "version").order_by("pk"))
            hourly = Schedule(
                type="cron", timezone="UTC", day_by_day=False, zoned_days=False, freshness_limit=timedelta(hours=2)
            )
            copy_rows(hourly, ["table_id"], ([table.pk] for table in tables))
            ends = [now - timedelta(hours=hours, minutes=1) for hours in (25, 23, 0)]
            copy_rows(
                Run(status="succeeded", trigger="cron", rows=1),
                ["table_id", "version_id", "started_at", "finished_at"],
                ((table.pk, table.version_id, end - timedelta(seconds=2), end) for end in ends for table in tables),
            )
            runs = list(Run.objects.values_list("pk", "table__product", "finished_at"))
            copy_rows(
                CheckResult(type="volume", severity="warn", passed=True),
                ["run_id", "product_id", "executed_at", "name"],
                ((*run, f"check_{number}") for run in runs for number in range(CHECKS)),
            )
            with connection.cursor() as cursor:
                cursor.execute(HISTORY)

            root, tip = tables[0], named[names[below]]
            session = signed_in(admin).cookies[settings.SESSION_COOKIE_NAME]
            browser = urllib3.PoolManager(headers={"Cookie": f"{session.key}={session.value}"})

            def page(address: str) -> Timing:
                def get() -> None:
                    response = browser.request("GET", running.url + address, redirect=False)
                    assert response.status == 200, (address, response.status)

                measure(get, repeat=6)  # each web process loads what it needs
                return measure(get, repeat=REQUESTS * given.repeat)

            def why(**query: str) -> None:
                [cause] = client.get(f"/products/{tip.name}/why", **query)["causes"]
                assert sorted(cause["downstream_affected"]) == sorted(names[1 : below + 1])

            @transaction.atomic
            def block() -> None:
                lock_tenant()
                failed = {"status": "check_failed", "trigger": "manual", "finished_at": timezone.now()}
                cascade.open_block(Run.objects.create(table=root, version=root.version, **failed), ["sane"])

            def release() -> None:
                """Without the catch-up, whose runs would take the processors."""
                for model in (BlockedTable, Block):
                    model.objects.filter(until=None).update(until=timezone.now())
                Incident.objects.update(resolved_at=timezone.now())
                Table.objects.filter(health__in=["skipped", "check_failed"]).update(health="published")
                wait_until(lambda: not Delivery.objects.exists())

            def make_late(*, every: int) -> None:
                Breach.objects.all().delete()
                release()
                late = [table.pk for table in tables[below + 1 :: every]]
                then = now - timedelta(hours=3)
                Table.objects.filter(pk__in=late).update(published_at=then, stale_at=then + timedelta(hours=2))

            freeze_heap()  # as a worker has
            calm = measure(sensor.sweep, repeat=given.repeat)
            assert (Breach.objects.exclude(signal="disk").count(), sensor.sensor_status().errors) == (0, 0)
            troubled = measure(sensor.sweep, repeat=given.repeat, before=lambda: make_late(every=100))
            late = Breach.objects.filter(signal="freshness").count()
            assert late == len(tables[below + 1 :: 100])
            blocking = measure(block, repeat=given.repeat * 3, before=release)
            assert Incident.objects.get(kind="check_failed", resolved_at=None).affected == below
            measure(why, repeat=6)
            asks, address = REQUESTS * given.repeat, tip.get_absolute_url()
            pages = {
                "a blocked product's Quality tab": f"{address}/quality",
                "open incidents": reverse("quality:incidents"),
            }
            rows = [
                ReportRow("an empty signed-in page", page(reverse("tenants:tokens")), p95=True),
                ReportRow(
                    f"GET /why, {below:,} products blocked", measure(why, repeat=asks), target="200 ms", p95=True
                ),
                ReportRow(
                    "the same, for a past moment",
                    measure(lambda: why(at=timezone.now().isoformat()), repeat=asks),
                    target="200 ms",
                    p95=True,
                ),
                ReportRow('the "why" page', page(f"{address}/why"), target="200 ms", p95=True),
                ReportRow(f"a cascade over {below:,} products, with its incident", blocking, target="200 ms", p95=True),
                ReportRow(f"an SLA sweep over {live:,} products", calm, target="5 s", p95=True),
                ReportRow(f"the same, opening {late:,} incidents", troubled, target="5 s", p95=True),
                *(ReportRow(name, page(path), target="100 ms", p95=True) for name, path in pages.items()),
            ]
        connection.close()
    report("The oracle and the sensor, p95", rows)


if __name__ == "__main__":
    main()
