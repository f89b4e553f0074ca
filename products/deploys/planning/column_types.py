"""The types of a proposal's inputs, as far as the registry knows them, and its SQL's problems given those."""

from collections.abc import Mapping, Sequence
from contextlib import suppress

from engine.manifests import ColumnType, Definition, sort_problems
from engine.manifests.problems import InvalidValue
from engine.manifests.sql import check_against
from engine.pipeline.binding import ColumnTypes, InputTypes
from engine.pipeline.type_checks import can_bind, type_problems
from products.access.queries import can_read
from products.deploys.planning.proposal import Proposal
from products.registry.models import Binding
from tenants.models import Member

SeenTypes = Mapping[str, Mapping[str, str]]  # by input id and column, in a file or a table that was looked at


def check_types(proposals: Sequence[Proposal], *, actor: Member, seen: SeenTypes) -> None:
    """It waits for the sandbox, so the caller must not hold the tenant's lock."""
    known = {
        proposal: (definition, types)
        for proposal in proposals
        if (definition := proposal.definition) and not (proposal.unchanged or proposal.forbidden)
        if can_bind(definition, types := known_types(proposal, definition, actor=actor, seen=seen), proposal.problems)
    }
    for proposal, problems in zip(known, type_problems(list(known.values())), strict=True):
        definition, types = known[proposal]
        if proposal.stored and problems and check_against(definition, {name: [*each] for name, each in types.items()}):
            continue  # a name that the stored rows lack, which the plan's own warning explains better
        proposal.problems = sort_problems(proposal.problems + problems)


def known_types(proposal: Proposal, new: Definition, *, actor: Member, seen: SeenTypes) -> InputTypes:
    """Those of upstream products and of stored uploads. Any other source may have changed since it was last read."""
    types: dict[str, ColumnTypes] = {
        name: each.output.types for (kind, name), each in proposal.upstreams.items() if kind == Binding.Kind.INPUT
    }
    for each in new.connector_inputs:
        state, columns = proposal.stored.get(each.id), seen.get(each.id, {})
        # Stored files can have columns that the product leaves out.
        if each in new.upload_inputs and state and state.has_rows_of(each) and can_read(actor, state.product):
            columns = dict(state.columns)
        with suppress(InvalidValue):  # a type that no manifest can name
            if found := {name: ColumnType.parse(text) for name, text in columns.items()}:
                types[each.id] = found | getattr(each.ingestion_config, "columns", {})
    return types
