"""What a preview builds, and in which order: the edited products, and every product that would follow them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from graphlib import CycleError, TopologicalSorter

from engine.manifests import Definition, Files
from engine.sources.identity import accumulates
from products.deploys.planning.consumers import admits, why_cannot_upgrade
from products.deploys.planning.proposal import Proposal
from products.deploys.planning.reporting import problem_lines
from products.deploys.planning.validation import check_folders
from products.deploys.planning.versioning import FORBIDDEN
from products.registry.graph import descendants
from products.registry.models import Binding, Product, Table
from tenants.errors import Forbidden, Invalid
from tenants.models import Member
from tenants.roles import require_developer

Seeds = Mapping[str, str]  # files in base64, by input id

# Other errors are for the plan: a version that is too low is no reason not to look at the rows.
_BLOCKING = ("cycle", "repeated_product", "unknown_team")


@dataclass(frozen=True)
class Link:
    """An input or a reference, and the step that makes its rows if production does not."""

    binding: Binding
    step: "Step | None" = None


@dataclass(eq=False)
class Step:
    definition: Definition
    table: Table | None  # what it is compared with: its own major, or else the one before
    proposal: Proposal | None = None  # None for a product that only lies below the change
    links: list[Link] = field(default_factory=list)
    live_bindings: list[Binding] = field(default_factory=list)  # of `table`
    cut_off: str = ""  # why the change would leave it without an input

    @property
    def above(self) -> list["Step"]:
        return [link.step for link in self.links if link.step]

    @property
    def production_tables(self) -> list[Table]:
        bindings = [*(link.binding for link in self.links), *self.live_bindings]
        return [table for table in (self.table, *(each.upstream for each in bindings)) if table]


def check_edits(
    folders: Sequence[Files], seeds: Sequence[Seeds], *, actor: Member, editing: Product | None
) -> list[Proposal]:
    """The folders that differ from the live ones or have seeds, and any draft. Raises unless they can be built."""
    if not actor.can_build:
        raise Forbidden("Only a developer or an admin may preview a change.")
    seeded = {position: ids for position, ids in enumerate(seeds) if ids}
    proposals = check_folders(folders, actor=actor, editing=editing)
    edited = [each for each in proposals if editing or not each.unchanged or each.position in seeded]
    if unbuildable := [each for each in edited if not _can_build(each)]:
        errors = [line for each in unbuildable for line in problem_lines(each) if line.severity == "error"]
        details = [line.model_dump() for line in errors]
        if forbidden := next((line for line in errors if line.code == FORBIDDEN), None):
            raise Forbidden(forbidden.message, errors=details)
        raise Invalid(f"Mend this first. {errors[0].file}:{errors[0].line}: {errors[0].message}", errors=details)
    for each in edited:
        if each.position in seeded:
            _check_seeds(each, seeded[each.position], actor)
    return edited


def _check_seeds(proposal: Proposal, seeds: Seeds, actor: Member) -> None:
    assert proposal.definition
    if proposal.product:
        require_developer(actor, proposal.product.owner)
    replaced = {each.id for each in proposal.definition.upload_inputs if not accumulates(each)}
    if unknown := sorted(seeds.keys() - replaced):
        raise Invalid(f"{proposal.full_name} has no input {unknown[0]} whose rows a file replaces.", field="seeds")


def _can_build(proposal: Proposal) -> bool:
    definition = proposal.definition
    if not (definition and proposal.parses) or any(problem.code in _BLOCKING for problem in proposal.problems):
        return False
    needed = {*definition.references, *(each.id for each in definition.inputs)}
    return proposal.unchanged or needed <= {link.name for link in proposal.links}


def plan_steps(proposals: Sequence[Proposal]) -> list[Step]:
    edited = {
        each: Step(each.definition, each.previous.deployed if each.previous else None, each)
        for each in proposals
        if each.definition
    }
    compared = [step.table for step in edited.values() if step.table]
    below = descendants(*compared, references=True).select_related("product__owner", "version")
    by_table = {table: Step(table.definition, table) for table in below.order_by("product__name", "pk")}
    # A new major follows the table that it is compared with, unless that table's own major is edited too.
    successors = {step.table: step for each, step in edited.items() if step.table and not each.table}
    by_table |= {each.table: step for each, step in edited.items() if each.table}
    steps = list(dict.fromkeys([*edited.values(), *by_table.values()]))
    _load_live_bindings(steps)

    for step in steps:
        if step.proposal is None or step.proposal.unchanged:
            step.links = [_follow(step, binding, by_table, successors) for binding in step.live_bindings]
            continue
        for planned in step.proposal.links:
            binding, source = planned.as_binding(), planned.upstream and planned.upstream.proposal
            above = edited[source] if source else by_table.get(binding.upstream) if binding.upstream else None
            step.links.append(Link(binding, above))
    return _affected_in_order(steps)


def _load_live_bindings(steps: Sequence[Step]) -> None:
    bindings = Binding.objects.filter(table__in=[step.table for step in steps if step.table]).order_by("pk")
    by_table: dict[Table | None, list[Binding]] = {}
    for each in bindings.select_related("table", "connection", "upstream__product__owner", "upstream__version"):
        by_table.setdefault(each.table, []).append(each)
    for step in steps:
        step.live_bindings = by_table.get(step.table, [])


def _follow(reader: Step, binding: Binding, by_table: dict[Table, Step], successors: dict[Table, Step]) -> Link:
    """What a deployed binding would read in the end, which is a new major once the old one has ended."""
    if (upstream := binding.upstream) is None:
        return Link(binding)
    if (successor := successors.get(upstream)) and successor.proposal:
        obstacle = why_cannot_upgrade(binding, upstream, successor.definition)
        if obstacle and successor.proposal.ends_previous:
            reader.cut_off = f"{upstream.version} would end, and {obstacle}."
        if not obstacle or successor.proposal.ends_previous:
            return Link(binding, successor)
    step = by_table.get(upstream)
    if step and step.proposal and not admits(binding, version := step.definition.product.metadata.version):
        if not binding.available:  # it is cut off already
            return Link(binding)
        reader.cut_off = f"Its range {binding.version_range} does not admit {upstream.product} {version}."
    return Link(binding, step)


def _affected_in_order(steps: Sequence[Step]) -> list[Step]:
    """Without the products that stay on an old major, and those that lie below them alone."""
    try:
        ordered = list(TopologicalSorter({step: step.above for step in steps}).static_order())
    except CycleError as error:
        names = " > ".join(step.definition.name for step in error.args[1])
        raise Invalid(f"These products would read one another: {names}.") from None
    affected: dict[Step, None] = {}
    for step in ordered:
        step.links = [link if link.step in affected else Link(link.binding) for link in step.links]
        if step.proposal or step.above:
            affected[step] = None
    return list(affected)
