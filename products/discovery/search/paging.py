"""Hits are ranked afresh for each query, so their cursor is a plain offset."""

import re

from tenants.errors import Invalid
from tenants.web.envelope import Pagination, Paging


def window(paging: Paging) -> tuple[int, int]:
    """The first hit wanted, and how many."""
    cursor = paging.before or paging.after or "0"
    if not re.fullmatch(r"[0-9]{1,9}", cursor):
        raise Invalid("That is not a cursor of this list.", field="before" if paging.before else "after")
    start = max(int(cursor) - paging.limit, 0) if paging.before else int(cursor)
    return start, paging.limit


def pagination(start: int, limit: int, total: int) -> Pagination:
    end = start + limit
    return Pagination(
        has_next=end < total,
        has_previous=start > 0,
        next_cursor=str(end) if end < total else None,
        previous_cursor=str(start) if start else None,
        total_count=total,
    )
