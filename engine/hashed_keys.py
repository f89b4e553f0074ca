"""Erased keys, known only by a keyed hash, and the ways to find them in rows and in text."""

import hashlib
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import pyarrow as pa
from sqlglot import exp

from engine.duck import literal
from engine.expressions import fields_read, has_columns, typed_sql
from engine.lake import RowPredicate

REDACTED = "[erased]"
_WORD_START = re.compile(r"(?<!\w)")
_WORD = re.compile(r"\w")


def digest_of(text: str, secret: str) -> str:
    """DuckDB and PostgreSQL can work out the same, so neither is ever sent a key."""
    folded = text.lower() if "@" in text and text.isascii() else text
    return hashlib.sha256((secret + folded).encode(errors="surrogatepass")).hexdigest()


def folded_sql(text: str) -> str:
    """As `digest_of` takes an e-mail address. Only ASCII is folded, which all three do alike."""
    is_address = f"strpos({text}, '@') > 0 AND bit_length({text}) = 8 * length({text})"
    return f'CASE WHEN {is_address} THEN lower({text} COLLATE "C") ELSE {text} END'


@dataclass(frozen=True)
class HashedKeys:
    """Text is compared exactly, but for the capitals of an e-mail address.

    An integer is compared by its value, so the text `042` is the key 42.
    """

    secret: str = field(repr=False)
    digests: frozenset[str]
    lengths: frozenset[int]  # of the keys as text, without which they could not be found within other text
    are_integers: bool

    def has(self, text: str) -> bool:
        return digest_of(text, self.secret) in self.digests

    def rows_with(self, values: Sequence[exp.Expr], schema: pa.Schema) -> RowPredicate | None:
        """The rows for which any of the expressions gives a key. None if the schema lacks the columns of all."""
        values = [value for value in values if has_columns(schema, value)]
        if not values:
            return None
        digests = ", ".join(map(literal, sorted(self.digests)))
        texts = (self._as_text(typed_sql(value, schema)) for value in values)
        tests = (f"sha256({literal(self.secret)} || {text}) IN ({digests})" for text in texts)
        return RowPredicate(f"coalesce({' OR '.join(tests)}, false)", pa.schema(fields_read(values, schema)))

    def are_in(self, text: str) -> bool:
        return any(self._spans(text))

    def redact(self, text: str) -> str:
        pieces, position = [], 0
        for start, end in self._spans(text):
            if start >= position:
                pieces += [text[position:start], REDACTED]
                position = end
        return "".join([*pieces, text[position:]])

    def _as_text(self, value: str) -> str:
        if self.are_integers:  # a cast rounds
            return f"TRY(CASE WHEN ({value})::DOUBLE % 1 = 0 THEN ({value})::BIGINT::VARCHAR END)"
        return folded_sql(f"TRY(({value})::VARCHAR)")

    def _spans(self, text: str) -> Iterator[tuple[int, int]]:
        """Where a key stands as whole words: as it is, or in capitals where the key has none."""
        for start in (match.start() for match in _WORD_START.finditer(text)):
            for end in (start + length for length in self.lengths):
                words = text[start:end]
                if end <= len(text) and not _WORD.match(text, end) and any(map(self.has, {words, words.lower()})):
                    yield start, end
