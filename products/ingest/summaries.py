"""An input as its page, the API and the command show it."""

from dataclasses import dataclass
from datetime import datetime
from functools import cached_property

from django.db.models import QuerySet, Sum

from engine.manifests import ConnectorInput
from engine.sources.identity import epoch_of
from engine.sources.loads import Position, public_position
from products.access.actions import open_table
from products.ingest.models import Batch, DeadLetter, InputState, KeptChanges, Upload
from products.ingest.queries import connector_input, state_of
from products.ingest.rejections import Rejection, open_rejections
from products.registry.models import Product, Table
from tenants.models import Member
from tenants.roles import require_developer


def may_see_input_values(member: Member, product: Product) -> bool:
    """Positions, findings and errors can quote the source."""
    return open_table(member, product, via="inputs", required=False).may_see_messages


def open_dead_letters(member: Member, product: Product) -> None:
    """A whole message can hold what the product leaves out, so reading the product is not enough."""
    require_developer(member, product.owner)
    open_table(member, product, via="dead letters").require_values()


@dataclass(frozen=True)
class InputSummary:
    input: ConnectorInput
    state: InputState

    @property
    def is_current(self) -> bool:
        return self.state.epoch == epoch_of(self.input, self.state.resets)

    @property
    def position(self) -> Position | None:
        return public_position(self.state.position) if self.is_current else None

    @property
    def kept_bytes(self) -> int:
        """The size of the changes that wait for a cdc input's next run."""
        kept = KeptChanges.objects.filter(capture__state=self.state)
        return kept.aggregate(total=Sum("size", default=0))["total"] if self.input.ingestion_strategy == "cdc" else 0

    @property
    def reconciled_at(self) -> datetime | None:
        found = self.is_current and self.state.position and self.state.position.get("reconciled_at")
        return datetime.fromisoformat(found) if found else None

    @property
    def gone(self) -> int | None:
        """The stored rows that the last reconcile did not find at the source."""
        return (self.state.position or {}).get("gone") if self.is_current else None

    @property
    def batches(self) -> QuerySet[Batch]:
        return Batch.objects.filter(state=self.state).select_related("upload__uploaded_by__user").order_by("-pk")

    @cached_property
    def rejection(self) -> Rejection | None:
        """The last batch that a guard rejected, if it can still be settled."""
        batch = open_rejections(self.state).select_related("upload").first()
        return Rejection(batch) if batch else None

    @cached_property
    def last_addition(self) -> Batch | None:
        """The last accepted batch that brought a new column."""
        return self.batches.filter(status=Batch.Status.ACCEPTED, findings__contains=[{"kind": "new_column"}]).first()

    @property
    def new_columns(self) -> list[str]:
        findings = self.last_addition.parsed_findings if self.last_addition else []
        return [each.column for each in findings if each.kind == "new_column"]

    @property
    def waiting_uploads(self) -> QuerySet[Upload]:
        return Upload.objects.filter(state=self.state, status=Upload.Status.PENDING).order_by("-pk")

    @property
    def upload_sha256(self) -> str:
        """Of the file that the stored rows are from, unless a later one waits or was rejected."""
        taken = Upload.objects.filter(state=self.state).exclude(status=Upload.Status.WITHDRAWN)
        last = taken.order_by("pk").last() if self.is_current and self.state.snapshot_id else None
        return last.sha256 if last and last.status == Upload.Status.ACCEPTED else ""

    @property
    def dead_letters(self) -> QuerySet[DeadLetter]:
        return DeadLetter.objects.filter(state=self.state).order_by("-pk")

    @property
    def unacknowledged(self) -> int:
        return self.dead_letters.filter(status=DeadLetter.Status.OPEN).count()


def input_summary(table: Table, input_id: str) -> InputSummary:
    return InputSummary(connector_input(table, input_id), state_of(table, input_id))


def input_summaries(table: Table) -> dict[str, InputSummary]:
    return {each.id: input_summary(table, each.id) for each in table.definition.connector_inputs}
