"""Whose masks a derived column falls under, and whether their teams have cleared it."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass

from django.db.models import Q, QuerySet

from engine.manifests import Definition
from engine.row_filters import columns_in
from products.access.models import Clearance, DerivedColumn, Grant
from products.registry.models import Product
from tenants.errors import NotFound
from tenants.models import Member

Origin = tuple[Product, str]  # a masked column


@dataclass(frozen=True)
class NeededClearance:
    source: Product
    source_columns: list[str]
    columns: dict[str, str]  # with the reason that the manifest gives


def origins_of(product: Product, column: str) -> set[Origin]:
    """The masked columns above that this one is derived from, directly or not."""
    found: set[Origin] = set()
    waiting = [(product, column)]
    while waiting:
        below, name = waiting.pop()
        if below.reads_masked:
            derived = DerivedColumn.objects.filter(product=below, column=name).select_related("source__owner")
            new = {(each.source, each.source_column) for each in derived} - found
            found |= new
            waiting += new
    return found


def masks_opened_by(grant: Grant) -> set[Product]:
    """Other teams' products whose masked values the grant would open. A row filter sees real values too."""
    product = grant.product
    if not product.reads_masked:
        return set()
    opened = {*grant.unmask, *(columns_in(grant.row_filter) if grant.row_filter else ())}
    origins = (source for column in opened for source, _ in origins_of(product, column))
    return {source for source in origins if source.owner_id != product.owner_id}


def inherited_masks(product: Product) -> list[tuple[str, str, list[Product]]]:
    """Each derived column with its mask, and the inputs that it has it from."""
    sources: dict[str, list[Product]] = defaultdict(list)
    derived = product.derived_columns.filter(column__in=product.masks).select_related("source")
    for each in derived.order_by("column", "source").distinct("column", "source"):
        sources[each.column].append(each.source)
    return [(column, product.masks[column], sources[column]) for column in sources]


def with_origins(source: Product, column: str) -> set[Origin]:
    return {(source, column), *origins_of(source, column)}


def missing_clearances(definition: Definition, origins: Mapping[str, Iterable[Origin]]) -> list[NeededClearance]:
    """What must still be agreed to before the columns that the files call `cleared` are."""
    reasons = definition.output.cleared
    wanted = [(column, *origin) for column in reasons for origin in origins.get(column, ())]
    given = list(clearances_of(definition).filter(state=Clearance.State.ACTIVE)) if wanted else []
    missing: dict[Product, list[tuple[str, str]]] = defaultdict(list)
    for column, source, source_column in wanted:
        if not any(
            c.source_id == source.pk and column in c.columns and source_column in c.source_columns for c in given
        ):
            missing[source].append((column, source_column))
    return [
        NeededClearance(source, sorted({name for _, name in pairs}), {column: reasons[column] for column, _ in pairs})
        for source, pairs in sorted(missing.items(), key=lambda each: each[0].pk)
    ]


def is_cleared(definition: Definition, column: str, origins: Collection[Origin]) -> bool:
    return column in definition.output.cleared and not missing_clearances(definition, {column: origins})


def clearances_of(definition: Definition) -> QuerySet[Clearance]:
    return Clearance.objects.filter(consumer=full_name_of(definition), logic=logic_of(definition))


def full_name_of(definition: Definition) -> str:
    return f"{definition.product.metadata.domain}.{definition.name}"


def logic_of(definition: Definition) -> str:
    """What a team agrees to: the SQL as it runs, or all of the Python."""
    if definition.compute.runtime == "sql":
        return definition.logic
    return "\n".join(f"# {path}\n{text}" for path, text in sorted(definition.files.items()) if path.endswith(".py"))


def clearances_decidable_by(member: Member) -> QuerySet[Clearance]:
    """As with grants, an admin does not decide for the owners of a source."""
    return Clearance.objects.filter(source__owner__in=member.team_ids if member.can_build else [])


def clearances_concerning(member: Member) -> QuerySet[Clearance]:
    """Newest first. They show the consumer's logic, so only the two teams' developers see them."""
    teams = member.team_ids if member.can_build else []
    found = Clearance.objects.filter(Q(source__owner__in=teams) | Q(team__in=teams) | Q(requested_by=member))
    return found.select_related("source__owner", "team", "requested_by__user", "decided_by__user").order_by("-pk")


def find_clearance(pk: int, member: Member) -> Clearance:
    if not (found := clearances_concerning(member).filter(pk=pk).first()):
        raise NotFound(f"There is no clearance {pk} that concerns your teams.")
    return found
