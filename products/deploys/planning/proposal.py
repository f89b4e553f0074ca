"""The data that planning works on: proposals, planned majors and planned bindings."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from engine.manifests import Definition, Location, Metadata, PartialDefinition, Problem, has_errors, parse, ranges
from engine.policy import Policy
from products.access.mask_origins import NeededClearance
from products.connections.models import Connection
from products.ingest.models import InputState
from products.registry.models import Binding, Product, Table
from products.registry.queries import highest_number


@dataclass(eq=False)
class PlannedMajor:
    """One major of a product: as it is deployed, or as a proposal would leave it."""

    domain: str
    name: str
    version: str
    product: Product | None
    table: Table | None
    proposal: "Proposal | None" = None

    @classmethod
    def of(cls, table: Table) -> "PlannedMajor":
        return cls(table.product.domain, table.product.name, table.version.number, table.product, table)

    def __str__(self) -> str:
        return f"{self.name} {self.version}"

    @property
    def full_name(self) -> str:
        return f"{self.domain}.{self.name}"

    @property
    def number(self) -> int:
        return ranges.parse_version(self.version)[0]

    @property
    def highest_version(self) -> str:
        """The number that a new version must follow. After a rollback it is above the live one."""
        return max(self.version, highest_number(self.table), key=ranges.parse_version) if self.table else self.version

    @property
    def deployed(self) -> Table | None:
        """Its table, or else that of the deployed major which it is planned to follow."""
        previous = self.proposal and self.proposal.previous
        return self.table or (previous.deployed if previous else None)

    @property
    def is_live(self) -> bool:
        return self.table is None or self.table.live

    @property
    def definition(self) -> Definition | None:
        """None if it is proposed in files that cannot be read whole."""
        if self.proposal:
            return self.proposal.definition
        return self.table.definition if self.table else None


@dataclass(frozen=True)
class PlannedBinding:
    """What an input, or a check's reference, resolves to. Deploying turns it into a Binding."""

    kind: Binding.Kind
    name: str
    at: Location
    upstream: PlannedMajor | None = None
    connection: Connection | None = None
    version_range: str = ranges.LATEST

    def as_binding(self) -> Binding:
        table = self.upstream.table if self.upstream else None
        return Binding(
            kind=self.kind, name=self.name, upstream=table, connection=self.connection, version_range=self.version_range
        )


@dataclass(eq=False)
class Proposal:
    """One folder in a plan. Each planning rule fills in more fields.

    Rules use the partly parsed files rather than `definition`, so that one invalid field hides no other problem.
    """

    position: int  # among the folders given
    reading: PartialDefinition
    definition: Definition | None
    problems: list[Problem]
    product: Product | None = None
    table: Table | None = None  # of its major, if that was deployed before
    previous: PlannedMajor | None = None  # the version that it follows
    unchanged: bool = False
    rolls_back: bool = False  # its files are those of an earlier version of its major
    forbidden: bool = False
    links: list[PlannedBinding] = field(default_factory=list)
    # By a link's kind and name. One whose schema is hidden from the actor is left out, so no message quotes it.
    upstreams: dict[tuple[str, str], Definition] = field(default_factory=dict)
    consumers: list[Binding] = field(default_factory=list)  # of `previous`, that the plan does not rebind
    stranded: list[Binding] = field(default_factory=list)  # of those, the ones whose range would have no match
    stored: dict[str, InputState] = field(default_factory=dict)  # what each connector input would read, by its id
    dropped_inputs: list[str] = field(default_factory=list)  # the ids of inputs whose stored rows it would lose
    clearances: list[NeededClearance] = field(default_factory=list)  # that other teams have yet to give
    policies: dict[str, Policy] = field(default_factory=dict)  # by input id, what its runs see of a deployed product

    @property
    def metadata(self) -> Metadata | None:
        return self.reading.product.metadata if self.reading.product else None

    @property
    def full_name(self) -> str:
        return f"{self.metadata.domain}.{self.metadata.name}" if self.metadata else ""

    @property
    def deployed_product(self) -> Product | None:
        return self.product if self.product and self.product.table_id else None

    @property
    def upstream_columns(self) -> dict[str, Sequence[str]]:
        return {name: each.output.names for (kind, name), each in self.upstreams.items() if kind == Binding.Kind.INPUT}

    @property
    def parses(self) -> bool:
        """Whether the files are sound on their own, whatever the registry has against them."""
        if self.definition is None:
            return False
        return not has_errors(self.problems) or parse(self.definition.files).definition is not None

    @property
    def opens_major(self) -> bool:
        return self.previous is not None and self.table is None

    @property
    def goes_live(self) -> bool:
        """Whether its product is new, or comes out of retirement."""
        return self.previous is None or not self.previous.is_live

    @property
    def ends_previous(self) -> bool:
        """Whether it opens a major with no deprecation window."""
        manifest = self.reading.product
        return self.opens_major and manifest is not None and not manifest.versioning.deprecation_window

    @property
    def updates_older_major(self) -> bool:
        return self.table is not None and self.table.pk != self.table.product.table_id

    def at(self, key: str) -> Location:
        return self.reading.locate("product.yaml", "metadata", key)

    def refuse(self, code: str, at: Location, message: str, fix: str) -> None:
        self.problems.append(Problem(code, at, message, fix))

    def warn(self, code: str, at: Location, message: str, fix: str) -> None:
        self.problems.append(Problem(code, at, message, fix, severity="warning"))
