"""A folder on its way to being deployed, and the majors that it follows and reads."""

from dataclasses import dataclass, field

from engine.manifests import Definition, Location, Metadata, Problem, Reading, has_errors, parse, ranges
from products.connections.models import Connection
from products.registry.models import Binding, Product, Table


@dataclass(eq=False)
class Major:
    """One major of a product: as it is deployed, or as a proposal would leave it."""

    domain: str
    name: str
    version: str
    product: Product | None
    table: Table | None
    proposal: "Proposal | None" = None

    @classmethod
    def of(cls, table: Table) -> "Major":
        return cls(table.product.domain, table.product.name, table.version.number, table.product, table)

    def __str__(self) -> str:
        return f"{self.name} {self.version}"

    @property
    def full_name(self) -> str:
        return f"{self.domain}.{self.name}"

    @property
    def number(self) -> int:
        return ranges.numbers(self.version)[0]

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
class Link:
    """What an input, or a check's reference, resolves to. Deploying turns it into a Binding."""

    kind: Binding.Kind
    name: str
    at: Location
    upstream: Major | None = None
    connection: Connection | None = None
    version_range: str = ranges.LATEST


@dataclass(eq=False)
class Proposal:
    """Filled in by each rule in turn. Rules read `reading`, so that a faulty field hides no other problem."""

    position: int  # among the folders given
    reading: Reading
    definition: Definition | None
    problems: list[Problem]
    product: Product | None = None
    table: Table | None = None  # of its major, if that was deployed before
    previous: Major | None = None  # the version that it follows
    unchanged: bool = False
    forbidden: bool = False
    links: list[Link] = field(default_factory=list)
    # By a link's kind and name. One whose schema is hidden from the actor is left out, so no message quotes it.
    upstreams: dict[tuple[str, str], Definition] = field(default_factory=dict)
    consumers: list[Binding] = field(default_factory=list)  # of `previous`, that the plan does not rebind
    stranded: list[Binding] = field(default_factory=list)  # of those, the ones whose range would have no match

    @property
    def metadata(self) -> Metadata | None:
        return self.reading.product.metadata if self.reading.product else None

    @property
    def full_name(self) -> str:
        return f"{self.metadata.domain}.{self.metadata.name}" if self.metadata else ""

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
    def mends_older_major(self) -> bool:
        return self.table is not None and self.table.pk != self.table.product.table_id

    def at(self, key: str) -> Location:
        return self.reading.locate("product.yaml", "metadata", key)

    def refuse(self, code: str, at: Location, message: str, fix: str) -> None:
        self.problems.append(Problem(code, at, message, fix))

    def warn(self, code: str, at: Location, message: str, fix: str) -> None:
        self.problems.append(Problem(code, at, message, fix, severity="warning"))
