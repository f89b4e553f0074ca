"""Several products at once, where one may tell the columns that another reads."""

from collections.abc import Sequence
from graphlib import CycleError, TopologicalSorter

from engine.manifests.definition import Definition
from engine.manifests.folders import Files
from engine.manifests.parsing import parse, sort_problems
from engine.manifests.problems import InvalidValue, Problem
from engine.manifests.ranges import LATEST, highest
from engine.manifests.sql import check_against


class CycleProblem(InvalidValue):
    def __init__(self, place: int, names: Sequence[str]) -> None:
        message = f"There is a cycle: {names[0]} reads {', which reads '.join(names[1:])}."
        super().__init__(message, "Remove one of these inputs.", "cycle")
        self.place = place


class LocalProducts:
    """Resolves inputs among some folders, as a deploy of them all would. A product is known by its position."""

    def __init__(self, definitions: Sequence[Definition | None], *, other_domains: bool = True) -> None:
        """The only product of a name in another domain is a guess: the registry may hold one in the reader's own."""
        self._other_domains = other_domains
        self._definitions = {place: each for place, each in enumerate(definitions) if each}
        self._by_name: dict[str, list[int]] = {}
        for place, each in self._definitions.items():
            self._by_name.setdefault(each.name, []).append(place)

    def upstreams(self, place: int) -> dict[str, int]:
        """By input id, or by a check's reference. Those that no folder holds are left out."""
        reader = self._definitions[place]
        wanted = {each: (*each.rpartition(".")[::2], LATEST) for each in reader.references}
        wanted |= {each.id: (each.domain or "", each.id, each.version) for each in reader.product_inputs}
        found = {}
        for key, (domain, name, versions) in wanted.items():
            named = {
                each: self._definitions[each].product.metadata for each in self._by_name.get(name, ()) if each != place
            }
            domains, own = {each.domain for each in named.values()}, reader.product.metadata.domain
            domain = domain or (domains.pop() if self._other_domains and len(domains) == 1 else own)
            by_version = {metadata.version: each for each, metadata in named.items() if metadata.domain == domain}
            if version := highest(versions, by_version):
                found[key] = by_version[version]
        return found

    def in_dependency_order(self) -> list[int]:
        """Raises CycleProblem."""
        reads = {each: self.upstreams(each).values() for each in self._definitions}
        try:
            return list(TopologicalSorter(reads).static_order())
        except CycleError as error:
            cycle = error.args[1][::-1]
            raise CycleProblem(cycle[0], [self._definitions[each].name for each in cycle]) from None


def parse_together(folders: Sequence[Files], *, fast: bool = False) -> list[list[Problem]]:
    """The problems of each folder."""
    parsed = [parse(files, fast=fast) for files in folders]
    problems = [each.problems for each in parsed]
    definitions = {place: each.definition for place, each in enumerate(parsed) if each.definition}
    local = LocalProducts([each.definition for each in parsed], other_domains=False)
    try:
        local.in_dependency_order()
    except CycleProblem as cycle:
        problems[cycle.place].append(cycle.at(definitions[cycle.place].locate("inputs.yaml", "inputs")))

    typed = {}
    for place, definition in {} if fast else definitions.items():
        inputs = {
            name: each for name, each in local.upstreams(place).items() if name in definition.input_ids_by_sql_name
        }
        if types := {name: definitions[each].output.types for name, each in inputs.items()}:
            problems[place] += check_against(definition, {name: list(each) for name, each in types.items()})
            typed[place] = (definition, types)
    if typed:
        from engine.pipeline.type_checks import can_bind, type_problems  # pyarrow is slow to import

        typed = {place: each for place, each in typed.items() if can_bind(*each, problems[place])}
        for place, found in zip(typed, type_problems(list(typed.values())), strict=True):
            problems[place] += found
    return list(map(sort_problems, problems))
