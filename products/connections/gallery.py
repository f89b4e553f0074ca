"""The sources that are installed, and those that an operator can add."""

from dataclasses import dataclass
from typing import Literal

from engine.sources.connectors import SOURCES
from products.connections.models import UPLOADS


@dataclass(frozen=True)
class Source:
    name: str  # its connector_type
    label: str
    status: Literal["installed", "available", "broken"]
    summary: str = ""
    icon: str = "plug"
    strategies: tuple[str, ...] = ()
    install: str = ""  # the command by which an operator adds it
    problem: str = ""


_ANY_TAP = Source(
    "",
    "Singer taps",
    "available",
    "SaaS tools, such as a CRM or a help desk. Each tap that is allowed becomes a source here.",
    "boxes",
    install="akili tap add PACKAGE==VERSION",
)
_ANY_PLUG_IN = Source(
    "", "Plug-ins", "available", "A Python package with a source of its own.", "code", install="uv pip install PACKAGE"
)


def sources() -> list[Source]:
    """The installed ones come first. A way to add any number of sources has no name."""
    found = [Source(name, name, "broken", problem=problem) for name, problem in SOURCES.problems().items()]
    for name, kind in SOURCES.working().items():
        if name != UPLOADS:
            install = kind.how_to_install()
            status: Literal["installed", "available"] = "available" if install else "installed"
            found.append(Source(name, kind.label, status, kind.summary, kind.icon, kind.strategies, install))
    return [*sorted(found, key=lambda each: (each.status != "installed", each.label.lower())), _ANY_TAP, _ANY_PLUG_IN]


def by_status() -> dict[str, list[Source]]:
    groups: dict[str, list[Source]] = {}
    for source in sources():
        groups.setdefault(source.status, []).append(source)
    return groups
