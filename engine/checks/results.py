from dataclasses import dataclass, field
from typing import Literal

from pydantic import JsonValue

Sample = list[dict[str, JsonValue]]


@dataclass(frozen=True, kw_only=True)
class Verdict:
    """What one check found. Everything here is valid JSON: no NaN, and no NUL in any text."""

    passed: bool
    summary: str  # holds nothing from the rows, not even a count, so an alert may carry it
    message: str
    expected: str = ""
    observed: str = ""
    value: float | None = None  # the observation as a number, to chart against the bounds
    lower: float | None = None
    upper: float | None = None
    metadata: dict[str, JsonValue] = field(default_factory=dict)
    sample: Sample = field(default_factory=list)  # some of the failing rows


@dataclass(frozen=True, kw_only=True)
class CheckResult(Verdict):
    name: str
    type: str
    severity: Literal["error", "warn"]

    @property
    def blocks(self) -> bool:
        return self.severity == "error" and not self.passed
