"""Where a connection's changes wait, between leaving its replication slot and being loaded by each input."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager
from typing import Any, NamedTuple, Protocol

Chunk = tuple[int, bytes]  # a table's oid, and some of its messages


class SlotRecord(NamedTuple):
    name: str
    lsn: int | None  # every transaction that committed before this has been kept. None if there is no slot
    confirmed: int  # where the slot was last seen. Only a restore takes a slot back


class Subscription(NamedTuple):
    token: str  # new with each unbroken series of changes, and empty while none are kept
    since: int
    lapse: str  # why the last series ended, as the start of a sentence


class ChangeStore(Protocol):
    """One input's view of it. The methods from `start` to `take_over` need the lock."""

    def locked(self) -> AbstractContextManager[None]:
        """One worker at a time uses a connection's slot."""

    def slot(self) -> SlotRecord: ...

    def subscription(self) -> Subscription: ...

    def is_turn_to_poll(self) -> bool:
        """False if another input has polled the slot since this one last looked."""

    def start(self, name: str, lsn: int) -> None:
        """Record a new slot."""

    def lose(self, cause: str) -> None:
        """Record that the slot is gone, which ends every input's series."""

    def keep(self, chunks: Iterable[Chunk], reached: Callable[[], int], confirmed: int) -> None:
        """Store all of these for the inputs that want them, and the position then `reached`, or else nothing."""

    def tables(self) -> set[int]:
        """The oids of the tables that any input wants."""

    def want(self, oid: int) -> None:
        """Name this input's table, and end its series."""

    def subscribe(self, *, keeps_rows: bool) -> Subscription:
        """Start a series where the slot is. Without `keeps_rows`, the first change ends it."""

    def take_over(self, chunks: Iterable[Chunk], since: int, position: dict[str, Any]) -> dict[str, Any]:
        """Start a series with earlier changes. Saves the input's position with its token, and returns it."""

    def kept(self, upto: int) -> Iterator[bytes]:
        """The series' chunks, oldest first. They are complete only if its token is the same afterwards."""

    def has_changes(self) -> bool: ...

    def trim(self, lsn: int) -> None:
        """Delete the changes before `lsn`, which the input has stored."""
