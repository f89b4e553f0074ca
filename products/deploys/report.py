"""A plan as a frozen value: the page, the API and the command all show this."""

from typing import Literal

from pydantic import BaseModel, ConfigDict, Field

from engine.manifests.changes import Change
from products.access.consuming import UNDOES_RAISE
from products.deploys.diffs import FileDiff

STRANDS_CONSUMERS = "consumer_range"
FORCEABLE = (STRANDS_CONSUMERS, UNDOES_RAISE)


def overridden(*, force: bool, lower_level: bool) -> list[str]:
    """Each error needs its own consent: whoever forces a version past a consumer has not chosen to open the rows."""
    return [code for code, given in {STRANDS_CONSUMERS: force, UNDOES_RAISE: lower_level}.items() if given]


Outcome = Literal["follows", "stays", "breaks", "stranded", "unavailable"]


class Value(BaseModel):
    model_config = ConfigDict(frozen=True)


class ProblemLine(Value):
    severity: str
    code: str
    file: str
    line: int
    field: str
    message: str
    fix: str
    folder: int  # its place among the folders that were given


class ChangeLine(Value):
    description: str
    needs: str
    breaking: bool

    @classmethod
    def of(cls, change: Change) -> "ChangeLine":
        return cls(description=change.description, needs=change.needs, breaking=change.breaking)


class InputLine(Value):
    name: str
    kind: str
    asks_for: str
    resolves_to: str
    reads: str
    was: str | None = None


class ConsumerLine(Value):
    product: str
    owner: str
    range: str
    outcome: Outcome
    detail: str


class Entry(Value):
    """One folder of a plan."""

    name: str
    domain: str
    version: str
    action: Literal["create", "update", "new_major", "unchanged"]
    previous_version: str | None = None
    least_version: str | None = None
    problems: list[ProblemLine] = []
    changes: list[ChangeLine] = []
    inputs: list[InputLine] = []
    consumers: list[ConsumerLine] = []
    column_impact: list[str] = []
    stores: list[str] = []
    notes: list[str] = []
    diffs: list[FileDiff] = []
    upload_input: str | None = Field(default=None, description="An input that waits for its first file.")


class Report(Value):
    products: list[Entry]  # in the order of deploying

    @property
    def changed(self) -> list[Entry]:
        return [entry for entry in self.products if entry.action != "unchanged"]

    @property
    def title(self) -> str:
        match self.changed or self.products:
            case [entry]:
                return f"{entry.name} {entry.version}"
            case entries:
                return f"{len(entries)} products"

    @property
    def errors(self) -> list[ProblemLine]:
        return [problem for entry in self.products for problem in entry.problems if problem.severity == "error"]

    @property
    def strands_consumers(self) -> bool:
        return any(each.code == STRANDS_CONSUMERS for each in self.errors)

    @property
    def undoes_raise(self) -> bool:
        return any(each.code == UNDOES_RAISE for each in self.errors)

    @property
    def verdict(self) -> Literal["ready", "needs_force", "refused", "unchanged"]:
        if self.errors:
            return "needs_force" if all(each.code in FORCEABLE for each in self.errors) else "refused"
        return "ready" if self.changed else "unchanged"
