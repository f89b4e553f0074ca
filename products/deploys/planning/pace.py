"""How often a proposed product would publish, and whether anything would say that it is late."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from datetime import UTC, datetime, timedelta
from itertools import islice, pairwise
from typing import TypeVar

from cronsim import CronSim
from django.db.models import Q

from engine.manifests import Definition
from products.deploys.planning.proposal import Proposal
from products.registry.models import Binding, Table
from products.registry.queries import ancestors
from products.runs.queries import freshness_limit

T = TypeVar("T")

HOUR = timedelta(hours=1)


def has_freshness_limit(proposal: Proposal) -> bool:
    return any(
        freshness_limit(each.definition, _deployed_inputs(each)) for each in _triggers(proposal) if each.definition
    )


def publishes_more_than_hourly(proposal: Proposal) -> bool:
    planned = list(_triggers(proposal))
    if any(_is_frequent(each.definition) for each in planned if each.definition):
        return True
    deployed = [table for each in planned if _follows_inputs(each.definition) for table in _deployed_inputs(each)]
    return any(_is_frequent(table.definition) for table in _deployed_triggers(deployed))


def _deployed_triggers(tables: list[Table]) -> Iterator[Table]:
    """These tables, and those above whose publishing makes them run."""
    if not tables:
        return
    inputs = defaultdict(list)
    edges = Binding.objects.filter(Q(table__in=tables) | Q(table__in=ancestors(*tables)), kind=Binding.Kind.INPUT)
    for binding in edges.select_related("upstream__version"):
        if binding.upstream:
            inputs[binding.table_id].append(binding.upstream)
    yield from _reach(tables, lambda table: inputs[table.pk] if _follows_inputs(table.definition) else [])


def _triggers(proposal: Proposal) -> Iterator[Proposal]:
    """The proposal, and the others of its plan whose publishing makes it run."""

    def above(each: Proposal) -> list[Proposal]:
        inputs = (link.upstream for link in each.links if link.kind == Binding.Kind.INPUT)
        planned = [major.proposal for major in inputs if major and major.proposal]
        return planned if _follows_inputs(each.definition) else []

    return _reach([proposal], above)


def _reach(starts: list[T], above: Callable[[T], list[T]]) -> Iterator[T]:
    seen, waiting = set(starts), list(starts)
    while waiting:
        yield (each := waiting.pop())
        new = set(above(each)) - seen
        seen |= new
        waiting += new


def _deployed_inputs(proposal: Proposal) -> list[Table]:
    inputs = (link.upstream for link in proposal.links if link.kind == Binding.Kind.INPUT)
    return [major.table for major in inputs if major and major.table and not major.proposal]


def _follows_inputs(definition: Definition | None) -> bool:
    return definition is not None and definition.compute.schedule.type == "event"


def _is_frequent(definition: Definition) -> bool:
    schedule = definition.compute.schedule
    if schedule.expression:
        # Ticks under an hour apart come from several minutes in one hour, so the first few show it.
        ticks = islice(CronSim(schedule.expression, datetime(2001, 1, 1, tzinfo=UTC) - timedelta(seconds=1)), 3)
        return any(later - earlier < HOUR for earlier, later in pairwise(ticks))
    streamed = any(each.ingestion_strategy in ("cdc", "event") for each in definition.connector_inputs)
    return schedule.type == "event" and streamed and schedule.min_interval < HOUR
