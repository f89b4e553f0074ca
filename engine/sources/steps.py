"""The steps of a connection's test, each with its outcome and its fix."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from engine.sources.errors import SourceError, StepName

# Each step's title, what is said when it passes, and the fix for an error that brings none of its own.
_WORDS: dict[StepName, tuple[str, str, str]] = {
    "name": ("Find the host", "Its name has an address that this portal may reach.", "Check the address."),
    "connect": (
        "Connect",
        "The server answered.",
        "Check the address, the port and the TLS settings, and that a firewall lets the portal's workers through.",
    ),
    "sign_in": ("Sign in", "The server let the connection in.", "Edit the connection, and enter its login again."),
    "rights": ("Rights", "The connection may read.", "Check that what it names exists, and that its user may read it."),
    "capture": ("Change capture", "It is ready for cdc.", "Use another strategy."),
}
_TELLTALES: dict[StepName, str] = {
    "sign_in": r"password|login failed|logon denied|authenticat|unauthorized|error 401|invalid_grant|JWT|"
    r"access denied for user \S+ \(",
    "rights": r"permission|denied|privilege|not authorized|forbidden|does ?n.t exist|not found|unknown database|"
    r"invalid object",
}


@dataclass(frozen=True)
class Step:
    name: StepName
    status: Literal["passed", "warning", "failed", "skipped"]  # a warning leaves the connection healthy
    message: str = ""
    fix: str = ""

    @property
    def title(self) -> str:
        return _WORDS[self.name][0]


def step_told_by(message: str) -> StepName | None:
    """Drivers and taps agree on no codes, so their errors are told apart by their words."""
    return next((step for step, words in _TELLTALES.items() if re.search(words, message, re.IGNORECASE)), None)


def passed(names: Sequence[StepName], description: str, findings: Sequence[Step]) -> list[Step]:
    """The steps of a test that ended well, given what `test` and `inspect` returned."""
    own = {step.name: step for step in (Step("connect", "passed", description), *findings)}
    return [own.get(name) or Step(name, "passed", _WORDS[name][1]) for name in _WORDS if name in (*names, *own)]


def failed(names: Sequence[StepName], error: SourceError) -> list[Step]:
    """The steps before the error's have passed, and those after it were not tried."""
    if error.step is None:
        return []
    order = [name for name in _WORDS if name in (*names, error.step)]
    place = order.index(error.step)
    return [
        *(Step(name, "passed", _WORDS[name][1]) for name in order[:place]),
        Step(error.step, "failed", error.message, error.fix or _WORDS[error.step][2]),
        *(Step(name, "skipped") for name in order[place + 1 :]),
    ]
