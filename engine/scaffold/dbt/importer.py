"""Makes a product of each of a project's tables, and a check of each of its tests."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

from engine.duck import identifier
from engine.manifests import ColumnType, Files
from engine.manifests.multi_product import parse_together
from engine.manifests.problems import InvalidValue
from engine.manifests.sql import substitute
from engine.pipeline.binding import BoundQuery, TypedQuery, bind_queries
from engine.scaffold.dbt import checks, outside
from engine.scaffold.dbt.dialects import column_type, dialect_of, type_that_products_lack
from engine.scaffold.dbt.drafts import Draft
from engine.scaffold.dbt.notes import Note, node_notes, project_notes
from engine.scaffold.dbt.project import COMPILE, Node, Project
from engine.scaffold.dbt.relations import Relation, RelationFinder, Translation
from engine.scaffold.from_data import product_names
from engine.scaffold.proposal import ProductIdentity, sql_name, unused_name

_TABLES = ("model", "seed", "snapshot", "source")  # the first have first choice of names
_REBUILT = ("table", "view", "ephemeral", "materialized_view")
_READS_NO_TABLE = (
    "It is not carried over: its SQL reads none of the project's tables. "
    "If it tests a column's name or type, the schema contract does that."
)


@dataclass(frozen=True)
class ImportedProduct:
    name: str
    origin: str
    files: Files
    seeds: dict[str, Path]  # by input id
    check_count: int


@dataclass(frozen=True)
class Imported:
    products: list[ImportedProduct]
    notes: list[Note]


def import_project(project: Project, identity: ProductIdentity, connection: str | None = None) -> Imported:
    """`identity` gives every product's domain, owner and level. `connection` reaches dbt's warehouse."""
    return _Importer(project, connection).run(identity)


class _Importer:
    def __init__(self, project: Project, connection: str | None) -> None:
        self._project, self._connection = project, connection
        self._dialect = dialect_of(project.adapter) or "duckdb"
        self._tests = [node for node in project.nodes.values() if node.resource_type == "test"]
        self._drafts = _drafts_for(project)  # by node id. A source that is a seed or a model shares its draft
        self._by_name = {draft.name: draft for draft in self._drafts.values()}
        self._finder = RelationFinder(draft.relation for draft in self._by_name.values())
        self._tests_of: dict[Draft | None, list[Node]] = defaultdict(list)
        self._carried_tests: set[str] = set()
        for test in self._tests:
            self._tests_of[self._tested(test)].append(test)

    def run(self, identity: ProductIdentity) -> Imported:
        notes = [*self._build_tables(), *(note for test in self._tests for note in self._add_test(test))]
        for node in self._project.nodes.values():
            if node.resource_type in ("model", "seed", "source") or node.unique_id in self._carried_tests:
                notes += node_notes(self._project, node)
            if draft := self._drafts.get(node.unique_id):
                notes += checks.add_declared_checks(draft, node)
            elif node.is_ephemeral:
                notes.append(Note(node.label, "It is ephemeral, so it is only a CTE in the products that read it."))
            elif node.resource_type == "source":
                notes.append(Note(node.label, "Nothing reads or tests it, so it is not imported."))
        notes += project_notes(self._project)

        products = [
            ImportedProduct(
                draft.name,
                draft.relation.node.label,
                draft.files(identity),
                {"source": draft.seed} if draft.seed else {},
                len(draft.checks),
            )
            for draft in self._by_name.values()
        ]
        to_edit = {note.subject for note in notes if note.needs_edit}
        for product, problems in zip(products, parse_together([each.files for each in products]), strict=True):
            errors = [each for each in problems if each.severity == "error" and product.origin not in to_edit]
            notes += (Note(product.origin, f"{product.name}/{error}", needs_edit=True) for error in errors)
        return Imported(products, sorted(dict.fromkeys(notes), key=lambda note: (not note.needs_edit, note.subject)))

    # Tables

    def _build_tables(self) -> Iterator[Note]:
        if not dialect_of(self._project.adapter):
            yield Note("project", f"The dialect of {self._project.adapter} is not known, so no SQL is translated.")
        translations = {}
        for draft in self._by_name.values():
            if (node := draft.relation.node).resource_type == "model" and node.language == "sql":
                translation = translations[draft] = Translation.of(node.compiled_code, self._dialect, self._finder)
                reads = (each.product for each in translation.reads if each is not draft.relation)
                draft.upstreams = {name: self._by_name[name] for name in reads}
        graph = {draft: draft.upstreams.values() for draft in self._by_name.values()}
        try:
            ordered = list(TopologicalSorter(graph).static_order())
        except CycleError as error:
            names = ", ".join(each.relation.node.name for each in error.args[1][1:])
            raise InvalidValue(f"These models read each other's tables: {names}.", "Break the cycle.") from None
        for draft in ordered:
            if draft in translations:
                yield from self._build_model(draft, translations[draft])
            else:
                yield from outside.read_outside(draft, self._project, self._connection)
            self._keep_dbts_types(draft.relation)
            yield from self._choose_key(draft)

    def _build_model(self, draft: Draft, translation: Translation) -> Iterator[Note]:
        node, relation = draft.relation.node, draft.relation
        draft.sql = translation.sql()
        bound = self._bind(draft.sql, list(draft.upstreams.values()))
        in_dbt = {name.lower(): text for name, text in self._project.columns_of(node).items()}
        types = {name: column_type(text, self._dialect) for name, text in in_dbt.items()}
        if fault := self._fault_of(draft, translation, bound):
            yield Note(node.label, fault, needs_edit=True)
        elif node.config.materialized == "incremental":
            message = "Its incremental logic is not carried over. A run gives the rows of a full refresh"
            yield Note(node.label, f"{message}, so rows that have left its inputs leave it too.")
        elif node.config.materialized not in _REBUILT:
            yield Note(node.label, f"Its materialization, {node.config.materialized}, is not carried over.")

        # Each warehouse has its own name for an expression that was given none.
        by_place = dict(enumerate(in_dbt)) if len(in_dbt) == len(bound.columns) else {}
        renames = []
        for place, column in enumerate(bound.columns):
            is_unnamed = column.name not in in_dbt and not column.name.isidentifier()
            theirs = by_place.get(place, column.name) if is_unnamed else column.name
            if (ours := relation.add_column(theirs, column.type)) != column.name:
                renames.append(f"{identifier(column.name)} AS {sql_name(ours)}")
            if theirs in types and _differs(types[theirs], column.type):
                yield Note(node.label, f"Its column {ours} is {column.type} here, and {in_dbt[theirs]} in dbt.")
        for name, type_ in types.items() if bound.error else ():
            relation.add_column(name, type_ or ColumnType("string"))
        if renames:
            draft.sql = f"SELECT * RENAME ({', '.join(renames)}) FROM (\n{draft.sql}\n)"
        if not draft.upstreams and not fault:
            draft.connector_input, draft.runs_daily = outside.NO_INPUT, True
            yield Note(node.label, "It reads no table, so it has an input that it does not use, and runs each day.")

    def _fault_of(self, draft: Draft, translation: Translation, bound: BoundQuery) -> str:
        """Why a model's SQL cannot be used as it is."""
        node = draft.relation.node
        if any(each is draft.relation for each in translation.reads) or (
            "macro.dbt.is_incremental" in node.depends_on.macros and not self._project.is_full_refresh
        ):
            return f"Its SQL may read only the new rows. Remove that part, or import again after: {COMPILE}"
        if translation.failure:
            return f"{draft.name}/logic/transform.sql is still in {self._dialect}'s dialect: {translation.failure}."
        if bound.error:
            return f"{draft.name}/logic/transform.sql:{bound.line}: {bound.error.splitlines()[0]}"
        return ""

    def _keep_dbts_types(self, relation: Relation) -> None:
        for name, text in self._project.columns_of(relation.node).items():
            if (column := relation.column(name)) and (type_ := type_that_products_lack(text, self._dialect)):
                relation.casts[column] = type_

    def _choose_key(self, draft: Draft) -> Iterator[Note]:
        relation = draft.relation
        if relation.renamed:
            renames = ", ".join(f"{old} is {new}" for old, new in relation.renamed.items())
            yield Note(relation.node.label, f"Columns need plain names, so {renames}.")
        draft.key = checks.tested_key(relation, self._tests_of[draft]) or outside.first_column_as_key(draft)
        if not draft.key:
            name = relation.row_number = unused_name("row_id", relation.types)
            relation.types[name], draft.key = ColumnType("integer"), [name]
            draft.sql = f"SELECT *, row_number() OVER () AS {name} FROM (\n{draft.sql}\n)"
            message = f"No column is tested as both unique and not null, so the key is an added column, {name}."
            yield Note(relation.node.label, message)

    # Tests

    def _tested(self, test: Node) -> Draft | None:
        """The table that a generic test is declared on. dbt names it only if it is not a source."""
        tested = test.attached_node or (test.test_metadata.name and "".join(test.depends_on.nodes[-1:]))
        return self._drafts.get(tested)

    def _add_test(self, test: Node) -> Iterator[Note]:
        translation = Translation.of(checks.counting_sql(test), self._dialect, self._finder)
        read = [self._by_name[each.product] for each in translation.reads]
        tested = self._tested(test)
        is_direct = all(each in self._drafts for each in test.depends_on.nodes)  # and not through an ephemeral model
        if (
            tested
            and is_direct
            and checks.add_built_in_check(tested, test, [each for each in read if each is not tested])
        ):
            self._carried_tests.add(test.unique_id)
            return
        # The check goes on a table that none of the others needs, so that reading them closes no cycle.
        candidates = sorted(read, key=lambda each: each is not tested)
        host = next((one for one in candidates if not any(other.needs(one) for other in read)), None)
        if host is None:
            yield Note(test.label, _READS_NO_TABLE if test.compiled_code else f"It is not compiled. Run: {COMPILE}")
            return
        sql, others = translation.sql(output=host.relation), [each for each in read if each is not host]
        if fault := translation.failure or self._bind(sql, others, host).error:
            yield Note(test.label, f"It is not carried over: {fault.splitlines()[0]}")
            return
        checks.add_sql_checks(host, test, sql)
        self._carried_tests.add(test.unique_id)
        if tested is not host and test.test_metadata.name:
            yield Note(test.label, f"Its check is on {host.name}, which has all the rows that it reads.")
        host.upstreams |= {each.name: each for each in others}

    def _bind(self, sql: str, inputs: Sequence[Draft], output: Draft | None = None) -> BoundQuery:
        tables = {each.name: each.relation.types for each in inputs}
        tables |= {"{output}": output.relation.types} if output else {}
        query = TypedQuery(substitute(sql, (), output='"{output}"'), {name: it for name, it in tables.items() if it})
        return bind_queries([query])[0]


def _drafts_for(project: Project) -> dict[str, Draft]:
    used = {each for node in project.manifest.nodes.values() for each in node.depends_on.nodes}
    nodes = [
        node
        for kind in _TABLES
        for node in project.nodes.values()
        if node.resource_type == kind and not node.is_ephemeral and (kind != "source" or node.unique_id in used)
    ]
    first = {node.relation_name.lower() or node.unique_id: node for node in reversed(nodes)}
    same_table = {node.unique_id: first[node.relation_name.lower() or node.unique_id] for node in nodes}
    wanted = {
        node.unique_id: f"{node.unique_id}.{_name_of(node)}" for node in nodes if same_table[node.unique_id] is node
    }
    names = product_names(wanted.values())
    drafts = {id: Draft(Relation(project.nodes[id], names[name])) for id, name in wanted.items()}
    for id, node in same_table.items():
        if id not in drafts:
            drafts[node.unique_id].sources.append(project.nodes[id])
    return {id: drafts[node.unique_id] for id, node in same_table.items()}


def _name_of(node: Node) -> str:
    if node.source_name:
        return f"{node.source_name}_{node.name}"
    name = node.name if node.version == node.latest_version else f"{node.name}_v{node.version}".replace(".", "_")
    return re.sub(r"_v(\d+)$", r"_version_\1", name)  # in SQL, orders_v1 is a major of orders


def _differs(in_dbt: ColumnType | None, here: ColumnType) -> bool:
    """Whether values may differ, as where a division has become a whole number."""
    if in_dbt is None:
        return here.name != "map"
    return in_dbt.duckdb != here.duckdb and not in_dbt.name == here.name == "decimal"
