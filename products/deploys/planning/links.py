"""Resolves each input to a major or a connection, and each check's reference to a major."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

from engine.manifests import ConnectorInput, Location, PartialDefinition, ranges, suggest
from engine.manifests.models.quality import ReferentialCheck
from engine.manifests.problems import InvalidValue
from products.connections.models import Connection
from products.deploys.planning.planned_registry import PlannedRegistry
from products.deploys.planning.proposal import PlannedBinding, Proposal
from products.registry.models import Binding, Product
from products.registry.queries import split_major

INPUTS = "inputs.yaml"


def references(reading: PartialDefinition) -> Iterator[tuple[int, ReferentialCheck]]:
    checks = reading.quality.checks if reading.quality else ()
    return ((index, check) for index, check in enumerate(checks) if isinstance(check, ReferentialCheck))


def mentioned_products(reading: PartialDefinition) -> Iterator[str]:
    """The name of every product that the files mention, their own included."""
    if reading.product:
        yield from {reading.product.metadata.name, split_major(reading.product.metadata.name)[0]}
    yield from (each.id for each in reading.inputs if not isinstance(each, ConnectorInput))
    yield from (check.config.reference_product.rpartition(".")[2] for _, check in references(reading))


def resolve(proposal: Proposal, registry: PlannedRegistry, connections: Mapping[str, Connection]) -> None:
    reading, resolver = proposal.reading, _Resolver(proposal, registry)
    for index, each in enumerate(reading.inputs):
        if not isinstance(each, ConnectorInput):
            places = [reading.locate(INPUTS, "inputs", index, key) for key in ("id", "version")]
            resolver.resolve(Binding.Kind.INPUT, each.id, each.domain, each.version, *places)
            continue
        at = reading.locate(INPUTS, "inputs", index, "connector_ref")
        if connection := connections.get(each.connector_ref):
            link = PlannedBinding(Binding.Kind.INPUT, each.id, at, connection=connection, version_range="")
            proposal.links.append(link)
        else:
            known = Connection.objects.order_by("name").values_list("name", flat=True)
            fix = suggest(each.connector_ref, known, otherwise="Ask an admin to register it.")
            proposal.refuse("unknown_connection", at, f"There is no connection called {each.connector_ref}.", fix)

    first_mentions: dict[str, int] = {}
    for index, check in references(reading):
        first_mentions.setdefault(check.config.reference_product, index)
    for written, index in first_mentions.items():
        at = reading.locate("quality.yaml", "checks", index, "config", "reference_product")
        resolver.resolve_reference(written, at)


class _Resolver:
    def __init__(self, proposal: Proposal, registry: PlannedRegistry) -> None:
        self._proposal, self._registry = proposal, registry
        table = proposal.previous.table if proposal.previous else None
        earlier = table.bindings.exclude(upstream=None) if table else Binding.objects.none()
        rows = earlier.values_list("kind", "name", "upstream__product__domain", "upstream__product__name")
        self._bound = {(kind, written): f"{domain}.{name}" for kind, written, domain, name in rows}

    def resolve_reference(self, written: str, at: Location) -> None:
        proposal = self._proposal
        if proposal.metadata and written in (proposal.metadata.name, proposal.full_name):
            fix = "To look among the new rows themselves, use a custom_sql check that joins {output} to itself."
            proposal.refuse("cycle", at, f"{written} is this product, which has published nothing to look in.", fix)
            return
        # A check on a product that is also an input looks in the rows that the logic read.
        for link in proposal.links:
            if link.kind == Binding.Kind.INPUT and link.upstream and written in (link.name, link.upstream.full_name):
                proposal.links.append(replace(link, kind=Binding.Kind.REFERENCE, name=written, at=at))
                return
        self.resolve(Binding.Kind.REFERENCE, written, written.rpartition(".")[0], ranges.LATEST, at, at)

    def resolve(
        self, kind: Binding.Kind, written: str, domain: str | None, wanted: str, at: Location, range_at: Location
    ) -> None:
        proposal, name = self._proposal, written.rpartition(".")[2]
        if (own := proposal.metadata) and name == own.name and (domain or own.domain) == own.domain:
            return  # manifest validation already reports a self-reference
        bound = self._bound.get((kind, written))
        try:
            full_name = self._registry.match(name, domain=domain, reader=proposal.full_name, bound=bound)
        except InvalidValue as invalid:
            proposal.problems.append(invalid.at(at))
            return
        try:
            upstream = self._registry.highest(full_name, wanted)
        except InvalidValue as invalid:
            proposal.problems.append(invalid.at(range_at))
            return
        proposal.links.append(PlannedBinding(kind, written, at, upstream, version_range=wanted))

        product, table = upstream.product, upstream.table
        if table and table.retires_at:
            message = f"{upstream} has a newer major, and ends on {table.retires_at:%Y-%m-%d}."
            proposal.warn("major_ending", range_at, message, "Move to the newer major before then.")
        elif (newest := self._registry.live_majors(full_name)[-1]) is not upstream and newest.proposal:
            message = f"This deploy makes {newest}, but the range {wanted} stays on {upstream.version}."
            proposal.warn(
                "major_ending", range_at, message, f'To read the new major, set the range to "^{newest.version}".'
            )
        if product and product.deprecation_notice:
            message = f"{upstream.name} is deprecated: {product.deprecation_notice}"
            proposal.warn("upstream_deprecated", at, message, "Read another product if you can.")
        if product and product.lifecycle == Product.Lifecycle.PAUSED:
            message = f"{upstream.name} is paused, so it publishes nothing new."
            proposal.warn("upstream_paused", at, message, f"Ask {product.owner} when it will resume.")
