"""One replication slot feeds all of a connection's tables.

Whoever reads the slot keeps each table's changes in the `ChangeStore`, and only then advances it.
So the slot waits for no input, and each input loads its own changes at its own pace.
"""

import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass

import psycopg

from engine.sources.databases import pgoutput
from engine.sources.databases.change_store import ChangeStore, Subscription
from engine.sources.databases.postgres_catalog import Catalog
from engine.sources.databases.postgres_session import as_source_errors
from engine.sources.databases.slots import ReplicationSlot, end_of_log, open_writers
from engine.sources.errors import InputRejected, InputUnavailable

ROUND_MESSAGES = 1_000_000  # a backlog is kept in rounds, so that a crash repeats only the last
WRITERS_WAIT_SECONDS = 60


@dataclass(frozen=True)
class ChangeFeed:
    catalog: Catalog
    store: ChangeStore
    check_cancelled: Callable[[], None]

    @property
    def slot(self) -> ReplicationSlot:
        return ReplicationSlot(self.catalog, self.store.slot().name)

    def drain(self) -> int | None:
        """Keep all that has committed by now. Returns how far that is, or None if there is no slot. Needs the lock."""
        slot, upto = self.slot, end_of_log(self.catalog)
        while (record := self.store.slot()).lsn is not None:
            confirmed = slot.confirmed()
            if confirmed is None or confirmed > record.lsn:
                self.store.lose("The replication slot was lost")
                break
            if confirmed < record.confirmed or end_of_log(self.catalog) < record.lsn:
                self.store.lose("The source's log went back, as after a restore")
                break
            slot.advance(record.lsn)  # only to what is kept: a crash reads changes again instead of losing them
            if record.lsn >= upto:
                return record.lsn
            try:
                self._keep_a_round(slot, record.lsn, upto)
            except InputRejected:  # the server would refuse at the same place for ever
                self.store.lose("The log holds a value that cannot be read")
        if slot.exists():  # it is of no use, or its maker died before recording it
            slot.drop()
        return None

    def unpublish_unwanted(self) -> None:
        """Needs the lock. A table that is busy is left for the next time."""
        with suppress(psycopg.errors.LockNotAvailable):
            self.slot.unpublish_all_but(self.store.tables())

    @contextmanager
    def joining(self, oid: int, *, wait: float) -> Iterator[list[str]]:
        """Publish a table, and give the publication's version. The block holds the lock, and starts the series.

        Every transaction that commits after the block's `drain` has all of its changes to the table in the slot.
        """
        with self.store.locked():
            slot, is_new = self.slot, self.drain() is None
            self.store.want(oid)
            slot.publish(oid)
            if is_new:
                self.store.start(slot.name, slot.create())
            version = slot.publication_version(oid)
        self.wait_for_writers(oid, wait)  # what they wrote before the table was published is in no slot
        with self.store.locked():
            yield version

    def subscribe(self, oid: int, *, keeps_rows: bool) -> tuple[Subscription, list[str]]:
        """Start keeping a table's changes. A snapshot taken afterwards sees every transaction that is not kept."""
        with self.joining(oid, wait=WRITERS_WAIT_SECONDS) as version:
            self.require_drained()
            subscription = self.store.subscribe(keeps_rows=keeps_rows)
        # A commit is in the log a moment before snapshots see it, or much longer if it waits for a standby.
        self.wait_for_writers(oid, WRITERS_WAIT_SECONDS)
        return subscription, version

    def require_drained(self) -> int:
        if (lsn := self.drain()) is None:
            raise InputUnavailable.public("The replication slot was lost just as the table joined it.")
        return lsn

    def wait_for_writers(self, oid: int, seconds: float) -> None:
        deadline, waiting = time.monotonic() + seconds, open_writers(self.catalog, oid)
        while waiting:
            if time.monotonic() > deadline:
                message = "A table is followed once the open transactions that write to it end, and one has not."
                raise InputUnavailable.public(message, "Look for it in pg_stat_activity.")
            self.check_cancelled()
            time.sleep(0.05)
            waiting &= open_writers(self.catalog, oid)

    def _keep_a_round(self, slot: ReplicationSlot, start: int, upto: int) -> None:
        with as_source_errors(), closing(slot.peek(upto, ROUND_MESSAGES)) as messages:
            chunks = pgoutput.Splitter(messages)
            self.store.keep(chunks, lambda: chunks.end if chunks.count >= ROUND_MESSAGES else upto, confirmed=start)
