"""The quality lineage tree: a root cause, and what it holds up."""

from dataclasses import dataclass, field

from quality.oracle.causes import Cause, Victim

_SHOWN = 60
_DEEPEST = 12


@dataclass(frozen=True)
class Branch:
    domain: str
    name: str
    is_subject: bool
    gap: int = 0  # products left out between it and its parent
    below: list["Branch"] = field(default_factory=list)


@dataclass(frozen=True)
class Tree:
    root: Branch
    rest: int  # how many are left out


def tree_of(cause: Cause, subject_id: int | None) -> Tree:
    """The nearest tables below the cause. The one that was asked about is always among them."""
    product = cause.table.product
    branches = {cause.table.pk: Branch(product.domain, product.name, cause.table.pk == subject_id)}
    depths = {cause.table.pk: 0}

    def add(victim: Victim, parent_id: int, gap: int = 0) -> None:
        branches[victim.table_id] = Branch(victim.domain, victim.name, victim.table_id == subject_id, gap)
        depths[victim.table_id] = depths[parent_id] + 1
        branches[parent_id].below.append(branches[victim.table_id])

    for victim in cause.victims[:_SHOWN]:
        if depths.get(victim.via_id, _DEEPEST) < _DEEPEST:
            add(victim, victim.via_id)
    victims = {victim.table_id: victim for victim in cause.victims}
    if subject_id in victims and subject_id not in branches:
        parent_id, gap = victims[subject_id].via_id, 0
        while parent_id not in branches:
            parent_id, gap = victims[parent_id].via_id, gap + 1
        add(victims[subject_id], parent_id, gap)
    return Tree(branches[cause.table.pk], len(victims) + 1 - len(branches))
