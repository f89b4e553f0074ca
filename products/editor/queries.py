"""Draft permissions, and the names that the editor offers for completion."""

from uuid import UUID

from django.db.models import Q, QuerySet

from engine.manifests import ConnectorInput, FileUploadInput, PartialDefinition
from products.access.queries import can_see_schema, readable_products
from products.connections.models import Connection
from products.deploys.planning.column_types import SeenTypes
from products.deploys.planning.proposal import Proposal
from products.editor.models import Draft, Job, Sample
from products.ingest.browsing import usable_connections
from products.registry.models import RUNNING, Binding, Product
from products.registry.queries import bindings_of
from tenants.classification import Classification
from tenants.errors import Forbidden, NotFound
from tenants.models import Member, Role, Team


def require_author(member: Member) -> None:
    if not member.can_build:
        raise Forbidden("Only a developer or an admin may write products. Ask an admin for that role.")


def teams_for(member: Member) -> QuerySet[Team]:
    """The teams whose products a member may write."""
    teams = Team.objects.order_by("slug")
    if member.role == Role.ADMIN:
        return teams
    return teams.filter(pk__in=member.team_ids if member.role == Role.DEVELOPER else [])


def drafts_for(member: Member) -> QuerySet[Draft]:
    teams = teams_for(member)
    new = Q(product=None) & (Q(author=member) | Q(shared_with__in=teams))
    schema_open = ~Q(product__classification=Classification.RESTRICTED) | Q(product__in=readable_products(member))
    drafts = Draft.objects.filter(new | (Q(product__owner__in=teams) & schema_open))
    return drafts.select_related("product__table__version", "edited_by__user")


def get_draft(member: Member, pk: UUID) -> Draft:
    if member.can_build and (draft := drafts_for(member).filter(pk=pk).first()):
        return draft
    raise NotFound("There is no such draft. It may have been deployed or discarded.")


def databases_for(member: Member) -> list[Connection]:
    return [each for each in usable_connections(member) if each.has_tables]


def upstreams_for(member: Member) -> QuerySet[Product]:
    return readable_products(member).filter(lifecycle__in=RUNNING).select_related("owner", "table__version")


def upload_inputs(reading: PartialDefinition) -> list[str]:
    return [each.id for each in reading.inputs if isinstance(each, FileUploadInput)]


def samples_of(draft: Draft, member: Member, reading: PartialDefinition) -> dict[str, Sample]:
    """The member's files, by input id. The only file goes with the only upload input, even once that is renamed."""
    inputs, samples = upload_inputs(reading), list(draft.samples.filter(added_by=member))
    if len(inputs) == len(samples) == 1:
        return {inputs[0]: samples[0]}
    return {sample.input_id: sample for sample in samples if sample.input_id in inputs}


def types_seen_by_wizard(draft: Draft) -> SeenTypes:
    job = None if draft.product_id else draft.jobs.filter(kind=Job.Kind.PROPOSAL).last()
    return dict(job.result.get("types", {})) if job else {}


def bindings_in(proposal: Proposal) -> list[Binding]:
    """What a draft's inputs and references resolve to. Files that are live keep what they were bound to."""
    if proposal.unchanged and proposal.table:
        return list(bindings_of(proposal.table))
    return [link.as_binding() for link in proposal.links]


def completion_names(proposal: Proposal, member: Member) -> dict[str, object]:
    """The names that completion offers: the output's columns, and what each input is known to have."""
    reading = proposal.reading
    inputs: dict[str, dict[str, object]] = {}
    for each in reading.inputs:
        declared = dict(each.ingestion_config).get("columns", ()) if isinstance(each, ConnectorInput) else None
        columns = [] if declared is None else list(dict.fromkeys([*declared, *reading.column_names]))
        inputs[each.id] = {"table": each.table_name, "columns": columns}
    references = {}
    for link in bindings_in(proposal):
        if not (link.upstream and can_see_schema(member, link.upstream.product)):
            continue
        output = link.upstream.definition.output
        if link.kind == Binding.Kind.REFERENCE:
            references[link.name] = output.names
        else:
            intents = {name: intent.tiers for name, intent in output.semantic_intents.items()}
            inputs[link.name] |= {"columns": output.names, "identities": output.identities, "intents": intents}
    return {"columns": list(reading.column_names), "inputs": inputs, "references": references}


def search_names(member: Member, kind: str, text: str) -> list[dict[str, str]]:
    """Return the registry names that contain `text`, each with a short description."""
    products = Product.objects.filter(lifecycle__in=RUNNING)
    found: list[tuple[str, str]] = []
    match kind:
        case "team":
            found = [(team.slug, "") for team in teams_for(member).filter(slug__icontains=text)[:50]]
        case "connection":
            found = [(each.name, each.connector_type) for each in usable_connections(member)]
        case "product":
            found = list(products.filter(name__icontains=text).order_by("name").values_list("name", "domain")[:50])
        case "domain":
            domains = products.filter(domain__icontains=text).order_by("domain").values_list("domain", flat=True)
            found = [(domain, "") for domain in domains.distinct()[:50]]
    return [{"label": label, "detail": detail} for label, detail in found]
