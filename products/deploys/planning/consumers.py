"""What a new version means for the tables that read the one before it."""

from collections.abc import Collection

from engine.manifests import Definition, PartialDefinition, Problem, ranges
from products.deploys.planning import compatibility
from products.deploys.planning.proposal import Proposal
from products.deploys.report import STRANDS_CONSUMERS
from products.registry.models import Binding, Table
from products.registry.queries import bindings_of, consumers_of


def admits(binding: Binding, version: str) -> bool:
    return ranges.in_range(binding.version_range or ranges.LATEST, version)


def compatibility_errors(consumer: Table, upstream: Table, definition: Definition) -> list[Problem]:
    """What would be wrong with a consumer's files if `definition` took the place of `upstream`."""
    upstreams = {
        (binding.kind, binding.name): definition if binding.upstream == upstream else binding.upstream.definition
        for binding in bindings_of(consumer)
        if binding.upstream
    }
    found = compatibility.problems(
        PartialDefinition(consumer.version.files, stored=True, renderings=consumer.version.definition.renderings),
        upstreams,
    )
    return [problem for problem in found if problem.severity == "error"]


def why_cannot_upgrade(binding: Binding, upstream: Table, definition: Definition) -> str | None:
    """Why a consumer cannot upgrade to a newer major. Every member can see the reason, so it names no column."""
    version = definition.product.metadata.version
    if not admits(binding, version):
        return f"its range {binding.version_range} does not admit {version}"
    if compatibility_errors(binding.table, upstream, definition):
        return f"its files do not validate against {version}"
    return None


def check_consumers(proposal: Proposal, *, rebound: Collection[Table]) -> None:
    """Find the previous version's consumers and refuse stranding any. `rebound` tables are redeployed by this plan."""
    previous, metadata, manifest = proposal.previous, proposal.metadata, proposal.reading.product
    if not (previous and previous.table and metadata and manifest):
        return
    bound = consumers_of(previous.table.product).filter(upstream=previous.table)
    proposal.consumers = [binding for binding in bound if binding.table not in rebound]
    if proposal.opens_major and manifest.versioning.deprecation_window:
        return
    proposal.stranded = [each for each in proposal.consumers if each.available and not admits(each, metadata.version)]
    if proposal.stranded:
        names = dict.fromkeys(f"{each.table.product.full_name} ({each.version_range})" for each in proposal.stranded)
        proposal.refuse(
            STRANDS_CONSUMERS,
            proposal.at("version"),
            f"{metadata.version} would leave {', '.join(names)} with no live version to read.",
            "Have them widen their ranges first, or deploy with force: their owners are told, and the input "
            "becomes unavailable.",
        )
