"""The SQL that a template gave, and where each of its lines was written."""

from collections.abc import Mapping
from dataclasses import dataclass

from engine.manifests.models.quality import Check

LOGIC = "logic"  # the key of the logic's template


@dataclass(frozen=True)
class Rendered:
    sql: str
    lines: tuple[int, ...]  # for each line of `sql`, the template's


Renderings = Mapping[str, Rendered]  # SQL that is no template has no entry


def check_key(check: Check, field: str) -> str:
    return f"{field} of {check.name}"


def written_line(renderings: Renderings, key: str, line: int) -> int:
    """The author's line for one of the SQL that DuckDB reads."""
    rendered = renderings.get(key)
    return rendered.lines[min(line, len(rendered.lines)) - 1] if rendered else line
