"""The portal's side of a connection's replication slot: how far it has been read, and the changes that wait."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import chain, islice
from uuid import uuid4

from django.conf import settings
from django.db import transaction
from django.db.models import QuerySet, Sum
from django.utils import timezone

from engine.sources.databases.change_store import Chunk, SlotRecord, Subscription
from engine.sources.errors import InputUnavailable
from engine.sources.loads import Position
from products.connections.models import Connection
from products.ingest.models import Capture, InputState, KeptChanges, SharedSlot
from tenants.locks import try_lock

_CHUNKS_AT_ONCE = 8


@contextmanager
def lock_slot(connection: Connection, *, wait: float) -> Iterator[None]:
    with try_lock(f"slot of connection {connection.pk}", wait=wait) as locked:
        if not locked:
            raise SlotBusy.public("Another worker is reading the connection's replication slot.")
        yield


class SlotBusy(InputUnavailable):
    """Another worker holds the lock on a connection's slot."""


def drop_kept_changes(state: InputState, cause: str = "The changes that were waiting were erased") -> None:
    """Delete the changes that an input has not loaded yet. If there were any, its next run copies the table."""
    with transaction.atomic():
        # Waits for a worker that is adding to them.
        for capture in state.captures.select_for_update(no_key=True):
            if capture.kept.exists():
                end_series(state.captures.filter(pk=capture.pk), cause)


@transaction.atomic
def end_series(captures: QuerySet[Capture], cause: str) -> None:
    captures.exclude(token="").update(token="", lapse=cause)
    KeptChanges.objects.filter(capture__in=captures).delete()


class StoredChanges:
    """The `ChangeStore` of one input, for the holder of that input's lock."""

    def __init__(self, state: InputState, connection: Connection, *, wait: float) -> None:
        self._state, self._connection, self._wait = state, connection, wait
        self._capture = Capture.objects.get_or_create(state=state, connection=connection)[0]
        self._mine, self._all = Capture.objects.filter(pk=self._capture.pk), connection.captures.all()
        self._slot = SharedSlot.objects.filter(connection=connection)

    @contextmanager
    def locked(self) -> Iterator[None]:
        with lock_slot(self._connection, wait=self._wait):
            yield

    def slot(self) -> SlotRecord:
        name = f"akili_{self._connection.tenant_id.hex[:16]}_c{self._connection.pk}"
        slot = SharedSlot.objects.get_or_create({"name": name}, connection=self._connection)[0]
        return SlotRecord(slot.name, slot.lsn, slot.confirmed)

    def subscription(self) -> Subscription:
        return Subscription(*self._mine.values_list("token", "since", "lapse").get())

    def is_turn_to_poll(self) -> bool:
        looked_at = self._state.watched_at
        unpolled = self._slot.exclude(polled_at__gt=looked_at) if looked_at else self._slot
        return bool(unpolled.update(polled_at=timezone.now()))

    def start(self, name: str, lsn: int) -> None:
        self._slot.update(name=name, lsn=lsn, confirmed=0)

    @transaction.atomic
    def lose(self, cause: str) -> None:
        end_series(self._all, cause)
        self._slot.update(lsn=None)

    def keep(self, chunks: Iterable[Chunk], reached: Callable[[], int], confirmed: int) -> None:
        chunks = _started(chunks)
        with transaction.atomic():
            added = _add(chunks, self._all)
            KeptChanges.objects.filter(pk__in=added).update(lsn=reached())
            self._slot.update(lsn=reached(), confirmed=confirmed)

    def tables(self) -> set[int]:
        return {oid for oid in self._all.values_list("table_oid", flat=True) if oid}

    @transaction.atomic
    def want(self, oid: int) -> None:
        end_series(self._mine, "The last copy was not stored")
        self._mine.update(table_oid=oid)

    def subscribe(self, *, keeps_rows: bool) -> Subscription:
        self._mine.update(token=uuid4().hex, since=self.slot().lsn, keeps_rows=keeps_rows, lapse="")
        return self.subscription()

    def take_over(self, chunks: Iterable[Chunk], since: int, position: Position) -> Position:
        chunks = _started(chunks)
        with transaction.atomic():
            position = position | {"subscription": self.subscribe(keeps_rows=True).token}
            _add(chunks, self._mine)
            self._capture.kept.update(lsn=self.slot().lsn)
            self._mine.update(since=since)
            self._state.save_fields(position=position)
        return position

    def kept(self, upto: int) -> Iterator[bytes]:
        unread, last = self._capture.kept.filter(lsn__lte=upto).order_by("pk").values_list("pk", "messages"), 0
        while page := list(unread.filter(pk__gt=last)[:_CHUNKS_AT_ONCE]):
            yield from (bytes(messages) for _, messages in page)
            last = page[-1][0]

    def has_changes(self) -> bool:
        return self._capture.kept.exists()

    @transaction.atomic
    def trim(self, lsn: int) -> None:
        if self._mine.filter(since__lt=lsn).update(since=lsn):
            self._capture.kept.filter(lsn__lte=lsn).delete()


def _started(chunks: Iterable[Chunk]) -> Iterator[Chunk]:
    """The source decodes all of them before it sends the first. No transaction of ours should wait for that."""
    rest = iter(chunks)
    return chain(list(islice(rest, 1)), rest)


def _add(chunks: Iterator[Chunk], captures: QuerySet[Capture]) -> Sequence[int]:
    """Give each chunk to the inputs that follow its table, while they have room. Returns the new rows' ids."""
    followers = defaultdict(list)
    for capture in captures.exclude(token="").order_by("pk").select_for_update(no_key=True):
        followers[capture.table_oid].append(capture)
    added, sizes = [], dict[int, int]()
    for oid, messages in chunks:
        for capture in list(followers[oid]):
            if capture.pk not in sizes:
                sizes[capture.pk] = capture.kept.aggregate(total=Sum("size", default=0))["total"]
            sizes[capture.pk] += len(messages)
            if capture.keeps_rows and sizes[capture.pk] <= settings.CDC_KEPT_BYTES:
                added.append(KeptChanges.objects.create(capture=capture, messages=messages, size=len(messages)).pk)
            else:
                end_series(captures.filter(pk=capture.pk), "More changes waited than AKILI_CDC_KEPT_MB allows")
                followers[oid].remove(capture)
    return added
