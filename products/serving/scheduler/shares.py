"""Which waiting queries may start."""

from collections import Counter
from collections.abc import Iterator
from datetime import datetime
from typing import Literal

import msgspec

QueryKind = Literal["query", "download", "sql_port", "preview"]
Group = tuple[str, ...]


class Ticket(msgspec.Struct):
    """A query that waits or runs."""

    id: str
    tenant_id: str
    member_id: str
    kind: QueryKind
    memory: int  # bytes, which it reserves while it runs
    asked_at: datetime
    started_at: datetime | None = None
    request_id: str = ""
    products: list[str] = []
    sql: str = ""  # its beginning, if the member wrote it


def start_waiting(tickets: list[Ticket], *, budget: int, now: datetime) -> list[Ticket]:
    """Start those that have room, and return them. The list's order, which this changes, breaks ties."""
    used: Counter[Group] = Counter()
    for ticket in tickets:
        if ticket.started_at:
            used.update({group: ticket.memory for group, _ in _shares(ticket)})

    def is_within_shares(ticket: Ticket) -> bool:
        # A group's first query is always allowed, however small the budget.
        return all(not used[group] or used[group] + ticket.memory <= share * budget for group, share in _shares(ticket))

    started = []
    while candidates := [ticket for ticket in tickets if not ticket.started_at and is_within_shares(ticket)]:
        first = min(candidates, key=lambda each: (used["tenant", each.tenant_id], used["member", each.member_id]))
        if first.memory + sum(ticket.memory for ticket in tickets if ticket.started_at) > budget:
            break  # do not let a smaller query overtake it, or it could starve
        first.started_at = now
        started.append(first)
        used.update({group: first.memory for group, _ in _shares(first)})
        # Its tenant goes to the back of the line, and its member to the back of those.
        tickets.sort(key=lambda each: (each.tenant_id == first.tenant_id, each.member_id == first.member_id))
    return started


def _shares(ticket: Ticket) -> Iterator[tuple[Group, float]]:
    """Each group that the ticket counts in, and the most of the budget that the group may use."""
    yield ("tenant", ticket.tenant_id), 3 / 4
    yield ("member", ticket.member_id), 1 / 2
    if ticket.kind != "query":  # they may run for long, so they leave room for pages
        yield ("downloads",), 3 / 4
        yield ("tenant's downloads", ticket.tenant_id), 1 / 2
    if ticket.kind == "download":  # not the port's, where one member can be a BI tool that serves many people
        yield ("member's downloads", ticket.member_id), 1 / 4
