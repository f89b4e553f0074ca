"""The SQL rules that do not depend on the inputs' columns."""

from collections.abc import Iterator
from itertools import islice

from engine.manifests.partial import PartialDefinition
from engine.manifests.problems import Location, Problem
from engine.manifests.rendered import LOGIC
from engine.manifests.rendering import rendered_checks
from engine.manifests.sql.templates import quoted_call_lines


def check_templates(reading: PartialDefinition) -> Iterator[Problem]:
    if isinstance(reading.renderings, Problem):
        yield reading.renderings
    elif reading.compute and reading.compute.runtime == "sql" and LOGIC not in reading.renderings:
        for line in islice(quoted_call_lines(reading.logic or ""), 1):
            message = "This stays text, because the file has no Jinja outside its strings and comments."
            fix = "To have it rendered, start the file with a Jinja comment: {# ... #}."
            yield Problem("quoted_template", Location(reading.compute.entrypoint, line), message, fix, "warning")


def check(reading: PartialDefinition) -> Iterator[Problem]:
    from engine.manifests.sql.validation import SqlValidator

    if isinstance(reading.renderings, Problem):
        return
    validator = SqlValidator(
        reading.documents,
        reading.inputs if reading.has_all_items("inputs.yaml", "inputs") else None,
        reading.output.names if reading.output and reading.has_all_items("output.yaml", "schema") else None,
        rendered_checks(reading.quality, reading.renderings),
        input_columns={},
        renderings=reading.renderings,
    )
    path = reading.compute.entrypoint if reading.compute else ""
    if path.endswith(".sql") and reading.logic is not None:
        yield from validator.logic(path, reading.logic)
    yield from validator.checks()
