from dataclasses import asdict

from engine.sources.findings import Finding
from engine.sources.identity import epoch_of
from products.ingest.models import DeadLetter, Upload
from products.ingest.queries import state_of
from tests.access_cases.cast import ANY_DEVELOPER, DEVELOPERS, DEVELOPERS_WHO_READ, MEMBERS, case
from tests.access_cases.connections import source
from tests.access_cases.scenario import CANARY_CELLS


def input_with_canaries(scenario):
    """The input's id, after writing a canary cell into every field that can quote a row."""
    state, cell = state_of(scenario.table, "rows"), CANARY_CELLS[scenario.level]
    state.position, state.watch_error = {"cursor": cell}, cell
    state.save()
    state.batches.update(
        error=cell, notes=[cell], position=state.position, findings=[asdict(Finding("new_column", cell))]
    )
    DeadLetter.objects.get_or_create(state=state, partition=0, offset=0, value=cell.encode(), cause=cell)
    return "rows"


def product_with_canaries(scenario):
    input_with_canaries(scenario)
    return scenario.name


def dead_letter(scenario):
    state = state_of(scenario.table, "rows")
    epoch, offset = epoch_of(scenario.table.definition.inputs[0], state.resets), state.dead_letters.count() + 1
    return DeadLetter.objects.create(state=state, epoch=epoch, partition=0, offset=offset, value=b"{").pk


def rejected_upload(scenario):
    cell, state = CANARY_CELLS[scenario.level], state_of(scenario.table, "rows")
    sent = {"name": cell, "size": 1, "uploaded_by": scenario.cast["named"]}
    return Upload.objects.create(state=state, status="rejected", error=cell, **sent).pk


def batch(scenario):
    return state_of(scenario.table, "rows").batches.earliest("pk").pk


INPUT = "/products/{name}/inputs/{input_id}"
CASES = [
    case("ingest:product", MEMBERS, name=product_with_canaries),
    case("ingest:dead_letters", DEVELOPERS_WHO_READ, input_id=input_with_canaries),
    case("POST ingest:reset", DEVELOPERS, input_id="rows"),
    case("POST ingest:acknowledge", DEVELOPERS, input_id="rows"),
    case("POST ingest:acknowledge_one", DEVELOPERS, input_id="rows", pk=dead_letter),
    case("POST ingest:replay", DEVELOPERS, input_id="rows", pk=dead_letter),
    case("POST runs:withdraw", DEVELOPERS, input_id="rows", pk=rejected_upload),
    case("POST ingest:accept", DEVELOPERS_WHO_READ, input_id="rows", pk=batch),
    case("POST deploys:map_columns", DEVELOPERS_WHO_READ, input_id="rows", pk=batch),
    case("ingest:browse", ANY_DEVELOPER, name=source),
    case(
        "POST /connections/{name}/proposals",
        ANY_DEVELOPER,
        name=source,
        send={"table": "absent", "name": "copy", "domain": "sales", "owner": "platform-team"},
    ),
    case("/connections/{name}/tables", ANY_DEVELOPER, name=source),
    case("/products/{name}/inputs", MEMBERS, name=product_with_canaries),
    case(f"{INPUT}/batches", MEMBERS, input_id=input_with_canaries),
    case(f"POST {INPUT}/batches/{{id}}/accept", DEVELOPERS_WHO_READ, input_id="rows", id=batch),
    case(f"POST {INPUT}/batches/{{id}}/map", DEVELOPERS_WHO_READ, input_id="rows", id=batch),
    case(f"{INPUT}/dead-letters", DEVELOPERS_WHO_READ, input_id=input_with_canaries),
    case(f"POST {INPUT}/dead-letters/acknowledge", DEVELOPERS, input_id="rows"),
    case(f"POST {INPUT}/dead-letters/{{id}}/acknowledge", DEVELOPERS, input_id="rows", id=dead_letter),
    case(f"POST {INPUT}/dead-letters/{{id}}/replay", DEVELOPERS, input_id="rows", id=dead_letter),
    case(f"POST {INPUT}/reset", DEVELOPERS, input_id="rows"),
    case(f"{INPUT}/uploads/{{id}}", MEMBERS, input_id="rows", id=rejected_upload),
    case(f"DELETE {INPUT}/uploads/{{id}}", DEVELOPERS, input_id="rows", id=rejected_upload),
]
