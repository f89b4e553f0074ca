from datetime import date

from products.runs.models import Backfill
from tests.access_cases.cast import DEVELOPERS, MEMBERS, case

DAYS = {"from": "2026-01-01", "to": "2026-01-02"}
REASON = {"reason": "A false alarm."}


def crashed_run(scenario):
    return scenario.crashed.pk


def blocked_run(scenario):
    return scenario.blocked.pk


def backfill(scenario):
    day = date(2026, 1, 1)
    return Backfill.objects.create(table=scenario.table, first_day=day, last_day=day, actor=scenario.owner).pk


CASES = [
    case("POST /runs", DEVELOPERS, send=lambda scenario: {"products": [scenario.name], "downstream": True}),
    case("runs:list", MEMBERS),
    case("runs:dead_letters", MEMBERS),
    case("runs:detail", MEMBERS, pk=crashed_run),
    case("runs:detail", MEMBERS, pk=blocked_run),
    case("POST runs:cancel", DEVELOPERS, pk=crashed_run),
    case("POST runs:again", DEVELOPERS, pk=crashed_run),
    case("POST runs:acknowledge", DEVELOPERS, pk=crashed_run),
    case("POST runs:restore", DEVELOPERS, pk=lambda scenario: scenario.published.publication.pk),
    case("POST runs:release", DEVELOPERS, pk=crashed_run, send=REASON),
    case("runs:backfill", MEMBERS, pk=backfill),
    case("POST runs:cancel_backfill", DEVELOPERS, pk=backfill),
    case("runs:product", MEMBERS),
    case("POST runs:start", DEVELOPERS),
    case("POST runs:new_backfill", DEVELOPERS),
    case("runs:upload", DEVELOPERS),
    case("POST /products/{name}/run", DEVELOPERS),
    case("POST /products/{name}/inputs/{input_id}/uploads", DEVELOPERS, input_id="rows"),
    case(
        "POST /products/{name}/restore",
        DEVELOPERS,
        send=lambda scenario: {"snapshot_id": scenario.published.publication.snapshot_id},
    ),
    case("POST /products/{name}/release", DEVELOPERS, send=REASON | {"partition": "2026-01-01"}),
    case("POST /runs/{run_id}/release", DEVELOPERS, run_id=crashed_run, send=REASON),
    case("/products/{name}/schedule", MEMBERS),
    case("/products/{name}/runs", MEMBERS),
    case("/runs", MEMBERS),
    case("/runs/{run_id}", MEMBERS, run_id=crashed_run),
    case("/runs/{run_id}", MEMBERS, run_id=blocked_run),
    case("POST /runs/{run_id}/cancel", DEVELOPERS, run_id=crashed_run),
    case("/products/{name}/days", MEMBERS),
    case("POST /products/{name}/backfills", DEVELOPERS, send=DAYS),
    case("/products/{name}/backfills", MEMBERS),
    case("/backfills/{backfill_id}", MEMBERS, backfill_id=backfill),
    case("POST /backfills/{backfill_id}/cancel", DEVELOPERS, backfill_id=backfill),
    case("/dead-letters", MEMBERS),
    case("POST /dead-letters/{run_id}/replay", DEVELOPERS, run_id=crashed_run),
    case("POST /dead-letters/{run_id}/acknowledge", DEVELOPERS, run_id=crashed_run),
]
