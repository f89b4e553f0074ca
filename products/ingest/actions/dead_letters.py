"""A topic's dead letters: kept as a run meets them, and then replayed or acknowledged by the product's developers."""

from collections.abc import Mapping

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from engine.sources.identity import epoch_of
from engine.sources.loads import TopicMessage
from products.ingest.events import InputAcknowledged, InputReplayRequested
from products.ingest.models import DeadLetter, InputState
from products.ingest.queries import state_of
from products.ingest.suppression import suppressed_messages
from products.ingest.writer import InputWriter
from products.registry.models import Table
from tenants.errors import Conflict, Invalid
from tenants.models import Member
from tenants.outbox import record_event
from tenants.roles import require_developer

Status = DeadLetter.Status


def store_dead_letters(writer: InputWriter, causes: Mapping[TopicMessage, str]) -> None:
    """Store failed messages. One may already be stored, after a failed replay or a re-read following a crash."""
    erased = suppressed_messages(writer.state.product_id, [each.value for each in causes])
    letters = [
        DeadLetter(
            state=writer.state,
            epoch=writer.epoch,
            partition=message.partition,
            offset=message.offset,
            value=message.value[: DeadLetter.MOST_BYTES],
            cause=cause,
        )
        for message, cause in causes.items()
        if message.value not in erased
    ]
    DeadLetter.objects.bulk_create(letters, ignore_conflicts=True, batch_size=1000)
    for letter in writer.state.dead_letters.filter(status=Status.REPLAYING) if causes else ():
        if cause := causes.get(letter.message):
            unchanged = DeadLetter.objects.filter(pk=letter.pk, status=Status.REPLAYING, value=letter.value)
            unchanged.update(status=Status.OPEN, cause=cause)


def messages_to_replay(writer: InputWriter) -> list[TopicMessage]:
    """Return the messages to replay. First delete those that will be read again anyway, to avoid duplicates."""
    letters = writer.state.dead_letters
    letters.exclude(epoch=writer.epoch).delete()
    if writer.position is None:
        letters.filter(status=Status.OPEN).delete()
    return [letter.message for letter in letters.filter(status=Status.REPLAYING).order_by("partition", "offset")]


@transaction.atomic
def replay_dead_letter(letter: DeadLetter, *, actor: Member, corrected: str = "") -> None:
    """Have a run take the message, or a corrected one in its place, as if it had just been sent."""
    state = letter.state
    require_developer(actor, state.table.product.owner)
    if not any(letter.epoch == epoch_of(input, state.resets) for input in state.declarations):
        raise Conflict("The input was reset or changed since, so its next run reads the whole topic again.")
    value = corrected.encode(errors="backslashreplace") if corrected.strip() else bytes(letter.value)
    if corrected.strip() == "null":
        raise Invalid("null is no message. To leave this one out, acknowledge it.", field="value")
    if len(value) >= DeadLetter.MOST_BYTES:
        raise Invalid("The message is too long to be replayed from here. Send it to the topic again.", field="value")
    waiting = DeadLetter.objects.filter(pk=letter.pk, status__in=[Status.OPEN, Status.ACKNOWLEDGED])
    if not waiting.update(status=Status.REPLAYING, value=value, closed_at=None):
        raise Conflict("The message has been replayed already, or is about to be.")
    changed = value != bytes(letter.value)
    replay = InputReplayRequested(partition=letter.partition, offset=letter.offset, corrected=changed)
    record_event(replay, subject=state, actor=actor)


@transaction.atomic
def acknowledge_dead_letter(letter: DeadLetter, *, actor: Member) -> None:
    if not _acknowledge(letter.state, DeadLetter.objects.filter(pk=letter.pk), actor):
        raise Conflict("Only an open dead letter can be acknowledged.")


@transaction.atomic
def acknowledge_dead_letters(table: Table, input_id: str, *, actor: Member) -> int:
    state = state_of(table, input_id)
    return _acknowledge(state, state.dead_letters.all(), actor)


def _acknowledge(state: InputState, letters: QuerySet[DeadLetter], actor: Member) -> int:
    require_developer(actor, state.table.product.owner)
    count = letters.filter(status=Status.OPEN).update(status=Status.ACKNOWLEDGED, closed_at=timezone.now())
    record_event(InputAcknowledged(dead_letters=count), subject=state, actor=actor)
    return count
