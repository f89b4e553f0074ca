"""What is asked of a read, and what it gives."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple, Self

import pyarrow as pa

from engine.wire import Record
from products.serving.queries import Freshness
from tenants.errors import Invalid
from tenants.web.envelope import Pagination

Filters = list[tuple[str, str]]


class Window(NamedTuple):
    offset: int
    limit: int

    @classmethod
    def of(cls, limit: int, after: str | None, before: str | None) -> Self:
        cursor = before or after or "0"
        if not (cursor.isascii() and cursor.isdigit() and len(cursor) < 13):
            raise Invalid("That is not a cursor from this list.", field="before" if before else "after")
        position = int(cursor)
        return cls(max(position - limit, 0), min(limit, position)) if before else cls(position, limit)


@dataclass(frozen=True)
class RowsPage:
    schema: pa.Schema
    rows: list[Record]
    total: int
    window: Window
    freshness: Freshness

    @property
    def pagination(self) -> Pagination:
        start, end = self.window.offset, self.window.offset + self.window.limit
        return Pagination(
            has_next=end < self.total,
            has_previous=start > 0,
            next_cursor=str(end) if end < self.total else None,
            previous_cursor=str(start) if start else None,
            total_count=self.total,
        )


def read_filters(texts: Iterable[str]) -> Filters:
    filters = []
    for text in texts:
        column, colon, value = text.partition(":")
        if not colon or "\0" in text:
            raise Invalid("Write a filter as column:value.", field="filter")
        filters.append((column, value))
    return filters
