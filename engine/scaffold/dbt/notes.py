"""What an import cannot carry over."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from engine.scaffold.dbt.project import Node, Project

_TABLES_AND_TESTS = ("model", "seed", "snapshot", "source", "test")
_INDEXES = ("docs", "parent_map", "child_map", "group_map")  # parts of a manifest that only repeat others
_INSTEAD = {
    "unit_tests": "Put their rows in tests/fixtures and tests/expected.csv, for akili test.",
    "selectors": "akili run takes products, with those above or below.",
    "groups": "Give each product its owner in product.yaml.",
    "operation": "Products have no hooks.",
    "analysis": "Save it as a query in the workbench.",
}
_SETTINGS = {
    "pre-hook": "Its pre-hook is not carried over: products have no hooks.",
    "post-hook": "Its post-hook is not carried over: products have no hooks.",
    "sql_header": "Its sql_header is not carried over: logic is one SELECT.",
    "grants": "Its grants are not carried over. Set its classification, and grant access in the portal.",
    "store_failures": "store_failures is not carried over. A failed check shows a sample of its rows.",
}
# The rest of dbt's own settings say where and how a table is stored, or are carried over.
_HARMLESS = set(
    """enabled alias schema database tags meta docs group access quoting quote_columns column_types persist_docs
    contract full_refresh on_schema_change on_configuration_change incremental_strategy unique_key lookback
    store_failures_as loaded_at_field freshness external_location static_analysis""".split()  # noqa: SIM905
)
_VARIABLE = re.compile(r"""\b(var|env_var)\(\s*['"]([^'"]+)""")
_LOOKUP = re.compile(
    r"\b(run_started_at|invocation_id|target\.\w+|modules\.datetime|run_query|load_result|get_columns_in_relation)\b"
)


@dataclass(frozen=True)
class Note:
    subject: str  # as in `model orders`
    message: str
    needs_edit: bool = False  # the product is wrong, or will not deploy, until someone has seen to it


def project_notes(project: Project) -> Iterator[Note]:
    """For all that is neither a table nor a test, also kinds that a later dbt adds."""
    for node in project.nodes.values():
        if node.resource_type not in _TABLES_AND_TESTS:
            yield Note(node.label, f"It is not imported. {_INSTEAD.get(node.resource_type, '')}".strip())
    for section, entries in (project.manifest.model_extra or {}).items():
        if section not in _INDEXES and isinstance(entries, dict) and entries:
            names = ", ".join(sorted(name.rpartition(".")[2] for name in entries))
            yield Note(section.replace("_", " "), f"Not imported: {names}. {_INSTEAD.get(section, '')}".strip())
    if disabled := sorted(".".join(name.split(".")[2:]) for name in project.manifest.disabled):
        yield Note("disabled", f"Not imported: {', '.join(disabled)}.")


def node_notes(project: Project, node: Node) -> Iterator[Note]:
    settings = {key: value for key, value in (node.config.model_extra or {}).items() if value and key not in _HARMLESS}
    yield from (Note(node.label, message) for key, message in _SETTINGS.items() if settings.pop(key, None))
    if node.meta or any(column.meta for column in node.columns.values()):
        settings["meta"] = True
    if settings:
        yield Note(node.label, f"These settings are not carried over: {', '.join(settings)}.")

    macros = _macros_used(project, node)
    jinja = " ".join(re.findall(r"\{[{%].*?[}%]\}", " ".join([node.raw_code, *macros.values()]), re.DOTALL))
    frozen = [*(f"{call}('{name}')" for call, name in _VARIABLE.findall(jinja)), *_LOOKUP.findall(jinja)]
    if frozen:
        yield Note(
            node.label, f"The SQL holds what these gave when it was compiled: {', '.join(dict.fromkeys(frozen))}."
        )
    called = [project.manifest.macros[each].name for each in node.depends_on.macros if each in macros]
    if called and node.resource_type == "model":
        yield Note(node.label, f"These macros are written out in the SQL: {', '.join(called)}.")


def _macros_used(project: Project, node: Node) -> dict[str, str]:
    """The text of the project's and its packages' macros that a node calls, through any number of others."""
    found, pending = {}, list(node.depends_on.macros)
    while pending:
        macro = project.manifest.macros.get(name := pending.pop())
        if macro and name not in found and macro.package_name not in ("dbt", f"dbt_{project.adapter}"):
            found[name] = macro.macro_sql
            pending += macro.depends_on.macros
    return found
