from datetime import datetime

from ninja import Query, Router
from pydantic import BaseModel, Field, JsonValue

from engine.sources.findings import FindingKind
from engine.sources.loads import public_position
from products.connections.queries import get_connection
from products.ingest import actions
from products.ingest.browsing import list_tables
from products.ingest.models import Batch, DeadLetter, Upload
from products.ingest.queries import find_in_input
from products.ingest.summaries import (
    InputSummary,
    input_summaries,
    input_summary,
    may_see_input_values,
    open_dead_letters,
)
from products.registry.queries import find_product, table_of
from tenants.web.envelope import Data, Page, Paging, ResponseBody, paginate
from tenants.web.request import MemberRequest

router = Router(tags=["inputs"])

_FOR_READERS = "For those who may read the product."


class InputOut(BaseModel):
    id: str
    connection: str
    strategy: str
    rows: int | None = Field(description="How many are stored.")
    position: dict[str, JsonValue] | None = Field(description=_FOR_READERS)
    lag: int | None = Field(description="Unread messages of a topic, or bytes of log that a slot holds back.")
    reconciled_at: datetime | None
    gone_from_source: int | None
    dead_letters: int = Field(description="Those that are open.")
    new_columns: list[str] | None = Field(description=f"Those of the last batch to bring any. {_FOR_READERS}")
    rejected_batch: int | None = Field(description="The last that a guard rejected, if it can still be settled.")
    upload_sha256: str | None = Field(description=f"Of the last file, if it was accepted. {_FOR_READERS}")


class FindingOut(BaseModel):
    kind: FindingKind
    column: str
    new_name: str = Field(description="For a missing column, its likely new name.")
    count: int = Field(description="The stored rows or values that are at stake.")


class BatchOut(BaseModel):
    id: int
    run_id: str
    status: str = Field(description="running, accepted, rejected or failed.")
    rows: int
    expected_rows: int | None
    started_at: datetime
    ended_at: datetime | None
    upload: int | None
    withdrawn: bool = Field(description="Whether its upload has been taken back.")
    resolution: str | None = Field(description="waived or mapped, once a developer has settled its rejection.")
    position: dict[str, JsonValue] | None = Field(None, description=_FOR_READERS)
    fitness: list[dict[str, JsonValue]] | None = Field(None, description=_FOR_READERS)
    findings: list[FindingOut] | None = Field(None, description=_FOR_READERS)
    notes: list[str] | None = Field(None, description=_FOR_READERS)
    error: str | None = Field(None, description=_FOR_READERS)


class BrokenMessageOut(ResponseBody):
    id: int
    status: str = Field(description="open, replaying, replayed or acknowledged.")
    partition: int
    offset: int
    value: str
    cause: str
    received_at: datetime
    closed_at: datetime | None


class Correction(BaseModel):
    value: str = Field("", description="The JSON text to take in place of the message.")


class Acknowledged(BaseModel):
    dead_letters: int


class SourceTableOut(ResponseBody):
    name: str
    kind: str
    rows: int | None = Field(description="The source's own estimate.")
    key: list[str]
    capturable: bool = Field(description="Whether `cdc` can follow all its columns by that key.")


def _describe(summary: InputSummary, *, values: bool) -> InputOut:
    return InputOut(
        id=summary.input.id,
        connection=summary.input.connector_ref,
        strategy=summary.input.ingestion_strategy,
        rows=summary.state.row_count,
        position=summary.position if values else None,
        lag=summary.state.lag,
        reconciled_at=summary.reconciled_at,
        gone_from_source=summary.gone,
        dead_letters=summary.unacknowledged,
        new_columns=summary.new_columns if values else None,
        rejected_batch=summary.rejection.batch.pk if summary.rejection else None,
        upload_sha256=summary.upload_sha256 if values else None,
    )


@router.get("/products/{name}/inputs", response=Data[list[InputOut]])
def list_inputs(request: MemberRequest, name: str, major: int | None = None) -> Data[list[InputOut]]:
    """The connector inputs, and how far each has been read."""
    table = table_of(find_product(name), major)
    values = may_see_input_values(request.member, table.product)
    return Data(data=[_describe(summary, values=values) for summary in input_summaries(table).values()])


@router.get("/products/{name}/inputs/{input_id}/batches", response=Page[BatchOut])
def list_batches(
    request: MemberRequest, name: str, input_id: str, paging: Query[Paging], major: int | None = None
) -> Page[BatchOut]:
    table = table_of(find_product(name), major)
    batches, values = input_summary(table, input_id).batches, may_see_input_values(request.member, table.product)

    def describe(batch: Batch) -> BatchOut:
        quoting = {
            "fitness": batch.fitness,
            "findings": batch.findings,
            "notes": batch.notes,
            "error": batch.error or None,
            "position": public_position(batch.position),
        }
        return BatchOut(
            id=batch.pk,
            run_id=batch.run_id,
            status=batch.status,
            rows=batch.rows,
            expected_rows=batch.expected_rows,
            started_at=batch.started_at,
            ended_at=batch.ended_at,
            upload=batch.upload_id,
            withdrawn=batch.upload is not None and batch.upload.status == Upload.Status.WITHDRAWN,
            resolution=batch.resolution or None,
            **(quoting if values else {}),
        )

    return paginate(batches, paging, describe)


@router.post("/products/{name}/inputs/{input_id}/batches/{int:id}/accept", response={202: None})
def accept_batch(request: MemberRequest, name: str, input_id: str, id: int) -> None:
    """Start a run that lets through, once, what the guards found in this rejected batch."""
    actions.accept_batch(find_in_input(Batch, find_product(name), input_id, id), actor=request.member)


@router.post("/products/{name}/inputs/{input_id}/reset", response={202: Data[InputOut]})
def reset_input(request: MemberRequest, name: str, input_id: str, major: int | None = None) -> Data[InputOut]:
    """Forget the position, and start a run that loads everything again."""
    table = table_of(find_product(name), major)
    actions.reset_input(table, input_id, actor=request.member)
    return Data(data=_describe(input_summary(table, input_id), values=False))


@router.get("/products/{name}/inputs/{input_id}/dead-letters", response=Page[BrokenMessageOut])
def list_broken_messages(
    request: MemberRequest, name: str, input_id: str, paging: Query[Paging], major: int | None = None
) -> Page[BrokenMessageOut]:
    """The messages of a topic that could not become rows."""
    table = table_of(find_product(name), major)
    open_dead_letters(request.member, table.product)
    letters = input_summary(table, input_id).dead_letters
    return paginate(letters, paging, lambda letter: BrokenMessageOut.of(letter, value=letter.text))


@router.post("/products/{name}/inputs/{input_id}/dead-letters/{int:id}/replay", response={202: None})
def replay_broken_message(
    request: MemberRequest, name: str, input_id: str, id: int, correction: Correction | None = None
) -> None:
    """Start a run that takes the message as if it had just been sent."""
    letter = find_in_input(DeadLetter, find_product(name), input_id, id)
    actions.replay_dead_letter(letter, actor=request.member, corrected=correction.value if correction else "")


@router.post("/products/{name}/inputs/{input_id}/dead-letters/{int:id}/acknowledge", response=Data[Acknowledged])
def acknowledge_broken_message(request: MemberRequest, name: str, input_id: str, id: int) -> Data[Acknowledged]:
    actions.acknowledge_dead_letter(find_in_input(DeadLetter, find_product(name), input_id, id), actor=request.member)
    return Data(data=Acknowledged(dead_letters=1))


@router.post("/products/{name}/inputs/{input_id}/dead-letters/acknowledge", response=Data[Acknowledged])
def acknowledge_broken_messages(
    request: MemberRequest, name: str, input_id: str, major: int | None = None
) -> Data[Acknowledged]:
    count = actions.acknowledge_dead_letters(table_of(find_product(name), major), input_id, actor=request.member)
    return Data(data=Acknowledged(dead_letters=count))


@router.get("/connections/{name}/tables", response=Data[list[SourceTableOut]], tags=["connections"])
def list_source_tables(request: MemberRequest, name: str) -> Data[list[SourceTableOut]]:
    """A connection's tables, topics or files, as the source lists them now."""
    found = list_tables(get_connection(name), actor=request.member)
    return Data(data=[SourceTableOut.of(table) for table in found])
