"""Decodes the messages of PostgreSQL's logical replication protocol, version 1, with values as text."""

import enum
import struct
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from engine.sources.errors import InputRejected

_INT16, _INT32 = struct.Struct("!h"), struct.Struct("!I")
_BEGIN, _COMMIT = struct.Struct("!xQ8xI"), struct.Struct("!10xQ8x")
CHUNK_BYTES = 2**20


class Unchanged(enum.Enum):
    """A large value that an update did not touch. The log leaves it out."""

    VALUE = enum.auto()


_WITHOUT_TEXT = {ord("u"): Unchanged.VALUE, ord("n"): None}

Values = list[str | Unchanged | None]


@dataclass(frozen=True, slots=True)
class Begin:
    lsn: int  # of its commit
    xid: int


@dataclass(frozen=True, slots=True)
class Columns:
    """Precedes a table's first change, and the first after its definition changed."""

    names: list[str]
    identity: set[str]  # those that the log gives of a row as it was


@dataclass(frozen=True, slots=True)
class Change:
    old: Values | None  # the replica identity before: with a delete, a change of key, or REPLICA IDENTITY FULL
    new: Values | None  # None for a delete

    @property
    def omits_values(self) -> bool:
        return Unchanged.VALUE in (self.new or ())


@dataclass(frozen=True, slots=True)
class Truncate:
    pass


class Splitter:
    """Sorts a log's messages into chunks for each table. It reads no value, so no table's can stop the others."""

    def __init__(self, messages: Iterable[bytes]) -> None:
        self._messages = messages
        self.count = self.end = 0  # the messages so far, and where the last commit among them ends

    def __iter__(self) -> Iterator[tuple[int, bytes]]:
        chunks = defaultdict[int, bytearray](bytearray)
        begin, begun, definitions, size = b"", set[int](), b"", 0
        for message in self._messages:
            self.count += 1
            kind, framed = message[:1], _INT32.pack(len(message)) + message
            if kind == b"B":
                begin, begun = framed, set()
            elif kind == b"C":
                [self.end] = _COMMIT.unpack(message)
            elif kind == b"R":  # of the next change's table, or of its partition
                definitions += framed
            elif kind in b"IUDT":
                for (oid,) in _INT32.iter_unpack(message[6:] if kind == b"T" else message[1:5]):
                    chunks[oid] += (b"" if oid in begun else begin) + definitions + framed
                    begun.add(oid)
                definitions, size = b"", size + len(framed)
                if size > CHUNK_BYTES:
                    yield from ((oid, bytes(chunks.pop(oid))) for oid in list(chunks))
                    size = 0
        yield from ((oid, bytes(chunk)) for oid, chunk in chunks.items())


def messages_in(chunks: Iterable[bytes]) -> Iterator[bytes]:
    for chunk in chunks:
        end = 0
        while end < len(chunk):
            start = end + 4
            end = start + _INT32.unpack_from(chunk, end)[0]
            yield chunk[start:end]


def decode(message: bytes) -> Begin | Columns | Change | Truncate | None:
    """None for the messages that say nothing of rows: commit, origin and type."""
    try:
        return _decode(message)
    except (LookupError, ValueError, struct.error):
        cause = "The source's change log holds a message that cannot be read, or text that is not UTF-8."
        raise InputRejected.public(cause, "Reset the input, to copy the table again.") from None


def _decode(message: bytes) -> Begin | Columns | Change | Truncate | None:
    match message[:1]:
        case b"I" | b"U" | b"D":
            old = new = None
            at = 5
            if message[at] in b"KO":
                old, at = _values(message, at + 1)
            if at < len(message):
                new, at = _values(message, at + 1)
            if at != len(message):
                raise ValueError("the values do not end with the message")
            return Change(old, new)
        case b"B":
            return Begin(*_BEGIN.unpack(message))
        case b"R":
            return _columns(message)
        case b"T":
            return Truncate()
    return None


def _values(message: bytes, at: int) -> tuple[Values, int]:
    values: Values = []
    (count,), at = _INT16.unpack_from(message, at), at + 2
    for _ in range(count):
        kind, at = message[at], at + 1
        if kind == 116:  # t
            end = at + 4 + _INT32.unpack_from(message, at)[0]
            values.append(message[at + 4 : end].decode())
            at = end
        else:
            values.append(_WITHOUT_TEXT[kind])
    return values, at


def _columns(message: bytes) -> Columns:
    end_of_schema = message.index(0, 5)
    at = message.index(0, end_of_schema + 1) + 2  # past the table's name and its replica identity
    (count,), at = _INT16.unpack_from(message, at), at + 2
    names, identity = [], set()
    for _ in range(count):
        end = message.index(0, at + 1)
        names.append(message[at + 1 : end].decode())
        if message[at] & 1:
            identity.add(names[-1])
        at = end + 9  # past its type and modifier
    return Columns(names, identity)
