"""From a product's files to its Definition, or to everything that is wrong with them."""

from dataclasses import dataclass, field
from functools import lru_cache
from itertools import islice

from engine.manifests.definition import Definition
from engine.manifests.folders import MANIFESTS, Files, canonical_name
from engine.manifests.partial import PartialDefinition
from engine.manifests.problems import MAX_PROBLEMS, Problem, has_errors
from engine.manifests.rendered import Rendered, Renderings
from engine.manifests.rules import RULES, SQL_RULES


@dataclass(frozen=True)
class ParseResult:
    definition: Definition | None  # None if any problem is an error
    problems: list[Problem]
    reading: PartialDefinition = field(compare=False, repr=False)  # for further rules, even if there are errors


def parse(files: Files, *, fast: bool = False) -> ParseResult:
    """All the validation that needs no registry. `fast` leaves the SQL unread."""
    reading = PartialDefinition(files)
    problems = list(reading.problems)
    for rule in RULES if fast else RULES + SQL_RULES:
        # Drop problems in fields that were partly unreadable: what a rule finds missing may be in that part.
        found = (problem for problem in rule(reading) if not reading.has_unreadable_part(problem.at))
        problems += islice(found, MAX_PROBLEMS)
    problems = sort_problems(problems)
    return ParseResult(None if has_errors(problems) else reading.definition(), problems, reading)


def load(files: Files, renderings: Renderings | None = None) -> Definition:
    """Load files that were validated before. Rules are skipped, so stricter ones cannot break old versions."""
    return _load(tuple(sorted(files.items())), None if renderings is None else tuple(sorted(renderings.items())))


def sort_problems(problems: list[Problem]) -> list[Problem]:
    """Each problem once, by file and line."""

    def position(problem: Problem) -> tuple[int, str, int]:
        name = canonical_name(problem.at.file)
        return MANIFESTS.index(name) if name in MANIFESTS else len(MANIFESTS), name, problem.at.line

    return sorted(dict.fromkeys(problems), key=position)


@lru_cache(maxsize=512)
def _load(files: tuple[tuple[str, str], ...], renderings: tuple[tuple[str, Rendered], ...] | None) -> Definition:
    kept = None if renderings is None else dict(renderings)
    if definition := PartialDefinition(dict(files), stored=True, renderings=kept).definition():
        return definition
    raise ValueError("\n".join(map(str, parse(dict(files), fast=True).problems)))
