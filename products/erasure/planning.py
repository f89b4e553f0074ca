"""What erasing a key of a product would touch. A plan reads no row, and does not depend on the key's value."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import pyarrow as pa
from sqlglot import exp

from engine.expressions import has_columns
from engine.manifests import Definition, suggest
from engine.manifests.arrow import schema_of
from engine.manifests.sql.keys import LOST, KeyColumns, key_columns, key_in_inputs
from engine.manifests.sql.lineage import column_lineage
from engine.manifests.sql.outline import Columns
from engine.manifests.sql.query import Query
from products.erasure.lineage import follow_down, input_columns
from products.ingest.actions.erasing import unsearchable_snapshots
from products.ingest.models import InputState, Upload
from products.registry.graph import in_dependency_order
from products.registry.models import Product, Table
from products.registry.queries import bindings_of, table_of, tables
from products.registry.snapshots import lake_metadata
from tenants.errors import Invalid

Values = Sequence[exp.Expr]  # each gives the key for a row of an input


@dataclass(frozen=True)
class InputPlan:
    state: InputState
    values: Values  # with none, its present rows stay and its history goes
    doubt: str  # why it needs confirming, if it does

    @property
    def name(self) -> str:
        return f"{self.state.product.full_name} input {self.state.input_id}"


@dataclass(frozen=True)
class TablePlan:
    table: Table
    columns: Sequence[str]  # rows with the key in one of these are erased
    is_lost: bool  # other rows may have the person's values, so it is rebuilt and its history dropped

    @property
    def name(self) -> str:
        return f"{self.table.product.full_name} v{self.table.major}"


@dataclass(frozen=True)
class Plan:
    product: Product
    column: str
    is_integer: bool
    inputs: Sequence[InputPlan]
    upstreams: Mapping[str, tuple[Product, Values]]  # by input id, the products that the key comes from
    tables: Sequence[TablePlan]  # each after those that it reads

    @property
    def to_confirm(self) -> list[str]:
        names = [each.name for each in self.inputs if each.doubt] + [each.name for each in self.tables if each.is_lost]
        return list(dict.fromkeys(names))

    @property
    def expressions(self) -> dict[str, list[str]]:
        """By input id, as a suppression records them."""
        pairs = [(each.state.input_id, each.values) for each in self.inputs]
        pairs += [(input_id, values) for input_id, (_, values) in self.upstreams.items()]
        found = sorted({(name, value.sql("duckdb", identify=True)) for name, values in pairs for value in values})
        return {name: [sql for each, sql in found if each == name] for name, _ in found}


def make_plan(product: Product, column: str, stated: Mapping[str, str]) -> Plan:
    """`stated` names the key's column in inputs that it cannot be followed into."""
    table_of(product)
    majors = list(tables().filter(product=product).order_by("-major"))
    planner = _Planner(majors, column, stated)
    inputs = [planner.stored_input(state) for state in product.input_states.select_related("product").order_by("pk")]
    upstreams = dict(planner.upstreams())
    keyed = {each.state.input_id: each.values for each in inputs if each.values}
    keyed |= {input_id: values for input_id, (_, values) in upstreams.items()}
    planner.require_followed(keyed)

    own = {table: planner.major(table, keyed) for table in majors}
    start = {table: LOST if plan.is_lost else frozenset(plan.columns) or None for table, plan in own.items()}
    below = follow_down(start, is_integer=planner.is_integer)
    plans = own | {table: TablePlan(table, sorted(found or ()), found == LOST) for table, found in below.items()}
    ordered = [plans[table] for table in in_dependency_order(plans)]
    return Plan(product, column, planner.is_integer, inputs, upstreams, ordered)


class _Planner:
    """Follows the key within the product itself: up to its inputs, and from them into each major."""

    def __init__(self, majors: Sequence[Table], column: str, stated: Mapping[str, str]) -> None:
        self._column, self._stated, self._product = column, stated, majors[0].product
        self._majors = [table for table in majors if column in table.definition.output.names]
        if not self._majors:
            raise Invalid(f"{self._product} has no such column. Give the key as COLUMN:VALUE.", field="key")
        kind = self._majors[0].definition.output.column(column).type.name
        if kind not in ("string", "integer"):
            raise Invalid(f"A key must be a string or an integer, and {column} is neither.", field="key")
        self.is_integer = kind == "integer"
        self._columns = {table: input_columns(table) for table in majors}
        known = {*self._product.input_states.values_list("input_id", flat=True)}.union(*self._columns.values())
        for input_id in stated.keys() - known:
            raise Invalid(f"{self._product} has no input {input_id}. {suggest(input_id, known, '')}", field="inputs")

    def stored_input(self, state: InputState) -> InputPlan:
        schema = lake_metadata(state).schema(state.snapshot_id) if state.snapshot_id else None
        logic = list(self._logic_reading(state))
        values = self._values(state.input_id, schema, logic)
        doubt = ""
        if not values and (state.head_id or state.uploads.filter(status=Upload.Status.PENDING).exists()):
            doubt = (
                "The key cannot be followed into it, so its history is dropped and its present rows stay. "
                "If it has the key, name the column."
            )
        elif values and state.input_id not in self._stated and not all(_can_follow(*each) for each in logic):
            doubt = "The logic cannot be followed, so the column of the same name is taken for the key."
        elif values and unsearchable_snapshots(state, values):
            doubt = "Some of its earlier snapshots lack the key's column, and are dropped."
        return InputPlan(state, values, doubt)

    def upstreams(self) -> Iterator[tuple[str, tuple[Product, Values]]]:
        for table in reversed(self._majors):
            for binding in bindings_of(table):
                if binding.upstream and binding.name in self._columns[table]:
                    logic = [(table.definition, self._columns[table])]
                    if values := self._values(binding.name, schema_of(binding.upstream.definition.output), logic):
                        yield binding.name, (binding.upstream.product, values)

    def require_followed(self, keyed: Mapping[str, Values]) -> None:
        """Refuse if the next run would bring the key back."""
        for table in self._majors:
            lineage = column_lineage(table.definition, self._columns[table]) or {}
            ids = {each.id for each in table.definition.inputs}
            sources = {input_id for input_id, _ in lineage.get(self._column, ())}
            if table.live and (lost := sources - keyed.keys() if ids & keyed.keys() else sources or ids):
                raise Invalid(
                    f"{self._column} cannot be followed into the input {' or '.join(sorted(lost))}. "
                    "Name the input's column that has the key, as INPUT:COLUMN, or erase by another column.",
                    field="inputs",
                )

    def major(self, table: Table, keyed: Mapping[str, Values]) -> TablePlan:
        has_column, found = self._column in table.definition.output.names, self._carried(table, keyed)
        columns = [self._column] if has_column else sorted(found or ())
        schemas = lake_metadata(table).schemas()
        unsearchable = any(not set(columns) & set(schema.names) for schema in schemas)
        spreads = found is not None and not found & set(columns)
        return TablePlan(table, columns, bool(schemas) and (unsearchable or spreads))

    def _carried(self, table: Table, keyed: Mapping[str, Values]) -> KeyColumns:
        """The output's key columns, by its SQL. None if that cannot be told."""
        definition, columns = table.definition, self._columns[table]
        bare = {each.id: [_bare(value) for value in keyed[each.id]] for each in definition.inputs if each.id in keyed}
        if not _can_follow(definition, columns) or not all(map(all, bare.values())):
            return None
        return key_columns(definition, bare, columns, is_integer=self.is_integer)

    def _values(self, input_id: str, schema: pa.Schema | None, logic: Sequence[tuple[Definition, Columns]]) -> Values:
        if name := self._stated.get(input_id):
            if schema is not None and not has_columns(schema, exp.column(name)):
                raise Invalid(f"The input {input_id} has no such column.", field="inputs")
            return [exp.column(name)]
        found = (key_in_inputs(each, self._column, columns, is_integer=self.is_integer) for each, columns in logic)
        values = dict.fromkeys(value for each in found for value in each.get(input_id, ()))
        return [value for value in values if schema is None or has_columns(schema, value)]

    def _logic_reading(self, state: InputState) -> Iterator[tuple[Definition, Columns]]:
        """Its readers' logic or, if a deploy has dropped it, that of the last version to have an input of its name."""
        readers = set(state.readers.values_list("table", flat=True))
        yield from ((table.definition, self._columns[table]) for table in self._majors if table.pk in readers)
        for version in () if readers else self._product.versions.order_by("-pk"):
            definition = version.definition
            if self._column in definition.output.names and state.input_id in [each.id for each in definition.inputs]:
                yield definition, {state.input_id: [name for name, _ in state.columns]}
                return


def _can_follow(definition: Definition, columns: Columns) -> bool:
    query = Query.of(definition, definition.logic, columns)
    return bool(query and query.scopes)


def _bare(value: exp.Expr) -> str:
    """The name of the column, if the value is only that, in any type."""
    while isinstance(value, exp.Cast | exp.Paren):
        value = value.this
    return value.name if isinstance(value, exp.Column) else ""
