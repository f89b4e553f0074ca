"""The shapes of the API's answers: one thing, or a page of a list."""

from collections.abc import Callable
from typing import Generic, TypeVar

from django.db.models import Model, QuerySet
from ninja import Field, Schema
from pydantic import BaseModel

T = TypeVar("T")
M = TypeVar("M", bound=Model)


class Data(BaseModel, Generic[T]):
    data: T


class Pagination(BaseModel):
    has_next: bool
    has_previous: bool
    next_cursor: str | None
    previous_cursor: str | None
    total_count: int


class Page(BaseModel, Generic[T]):
    data: list[T]
    pagination: Pagination


class Paging(Schema):
    limit: int = Field(20, ge=1, le=100)
    after: str | None = None
    before: str | None = None


def paginate(rows: QuerySet[M], paging: Paging, describe: Callable[[M], T]) -> Page[T]:
    """One page of an ordered queryset."""
    start = max(int(paging.before) - paging.limit, 0) if paging.before else int(paging.after or 0)
    end, total = start + paging.limit, rows.count()
    return Page(
        data=[describe(row) for row in rows[start:end]],
        pagination=Pagination(
            has_next=end < total,
            has_previous=start > 0,
            next_cursor=str(end) if end < total else None,
            previous_cursor=str(start) if start else None,
            total_count=total,
        ),
    )
