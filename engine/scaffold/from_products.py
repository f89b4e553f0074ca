"""An aggregate or consumer-aligned product, proposed from the schemas of those that it reads."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from engine.manifests import Column, ColumnType, Files, Output
from engine.scaffold.proposal import Entry, ProductIdentity, Proposal, ProposedColumn, check, sql_name, unused_name

Pairs = list[tuple[str, str]]  # (a column that refers, the key column that it refers to)


@dataclass(frozen=True)
class Upstream:
    name: str
    domain: str
    version: str
    output: Output

    @property
    def table(self) -> str:
        return self.name.replace("-", "_")

    @property
    def prefix(self) -> str:
        """The singular noun that a foreign key to this product would start with: `ship` for ships."""
        word = self.table.rpartition("_")[2]
        word = f"{word[:-3]}y" if word.endswith("ies") else word.removesuffix("s")
        return word if word[:1].isalpha() else f"input_{word}"

    @property
    def columns(self) -> list[Column]:
        return [column for column in self.output.columns if column.primary_key or not column.deprecated]

    @property
    def measures(self) -> list[Column]:
        return [column for column in self.columns if column.role == "measure"]

    def sql(self, column: str) -> str:
        return f"{sql_name(self.table)}.{sql_name(column)}"


def from_products(identity: ProductIdentity, upstreams: Sequence[Upstream]) -> Files:
    """One row for each row of the upstream that refers to most of the others, with what they say about it."""
    base = max(
        upstreams, key=lambda each: sum(bool(_foreign_key(each, other)) for other in upstreams if other is not each)
    )
    columns = {
        column.name: _passthrough(column, base.sql(column.name) if upstreams[1:] else sql_name(column.name))
        for column in base.columns
    }
    source, checks = [f"FROM {sql_name(base.table)}"], []
    for other in upstreams:
        if other is base:
            continue
        if pairs := _foreign_key(base, other):
            added = [_passthrough(each, other.sql(each.name)) for each in other.columns if not each.primary_key]
            join = _join(sql_name(other.table), base, other, pairs)
            checks += _referential(other, pairs)
        elif pairs := _foreign_key(other, base):
            added, join = list(_summed(other)), _summary(base, other, pairs)
        else:
            added, join = [], f"-- No column of {other.table} matches a key of {base.table}. Join it here."
        source.append(join)
        for column in added:
            name = unused_name(f"{other.prefix}_{column.name}" if column.name in columns else column.name, columns)
            columns[name] = replace(column, name=name)

    filled = [column.name for column in base.columns if column.required and not column.primary_key]
    checks += [check(f"{name}_is_filled", "completeness", column=name) for name in filled[:8]]
    others = ", ".join(each.name for each in upstreams if each is not base)
    description = f"One row for each row of {base.name}{f', with {others}' if others else ''}."
    inputs = product_inputs(identity, upstreams)
    return Proposal(description, inputs, list(columns.values()), "\n".join(source), checks).files(identity)


def product_inputs(identity: ProductIdentity, upstreams: Sequence[Upstream]) -> list[Entry]:
    return [
        {"id": each.name, "type": "data_product"}
        | ({"domain": each.domain} if each.domain != identity.domain else {})
        | {"version": f"^{each.version}"}
        for each in upstreams
    ]


def _foreign_key(many: Upstream, one: Upstream) -> Pairs:
    """The columns of `many` that hold the whole key of `one`: `ship_id` for the `id` of ships, else the same name."""
    types = {column.name: column.type for column in many.columns}
    pairs: Pairs = []
    for key in one.output.key:
        # A shared column named `id` is no evidence of a relation.
        names = (f"{one.prefix}_{key}", *([key] if key not in ("id", "row_id") else []), one.prefix)
        match = next((name for name in names if types.get(name) == one.output.column(key).type), None)
        if match is None or match in dict(pairs):
            return []
        pairs.append((match, key))
    return pairs


def _passthrough(column: Column, sql: str) -> ProposedColumn:
    role = "measure" if column.role == "measure" else "attribute"
    return ProposedColumn(column.name, column.type, sql, column.primary_key, role, column.description, column.mask)


def _summed(other: Upstream) -> Iterator[ProposedColumn]:
    count, note = f"coalesce({other.sql('row_count')}, 0)", f"How many rows of {other.name} refer to this one."
    yield ProposedColumn(f"{other.prefix}_count", ColumnType("integer"), count, role="measure", description=note)
    for column in other.measures:
        total = replace(column.type, precision=38) if column.type.name == "decimal" else column.type
        name, note = f"total_{column.name}", f"The sum of {column.name} in {other.name}."
        yield ProposedColumn(
            name, total, other.sql(name), role="measure", description=note, mask=column.mask and "null"
        )


def _join(joined: str, base: Upstream, other: Upstream, pairs: Pairs) -> str:
    return f"LEFT JOIN {joined} ON " + " AND ".join(f"{other.sql(theirs)} = {base.sql(ours)}" for ours, theirs in pairs)


def _summary(base: Upstream, other: Upstream, pairs: Pairs) -> str:
    """Summed before the join, so that the join repeats no row."""
    keys, table = ", ".join(sql_name(name) for name, _ in pairs), sql_name(other.table)
    sums = "".join(f", sum({sql_name(each.name)}) AS total_{each.name}" for each in other.measures)
    summary = f"(\n    SELECT {keys}, count(*) AS row_count{sums}\n    FROM {table}\n    GROUP BY {keys}\n) AS {table}"
    return _join(summary, base, other, [(key, name) for name, key in pairs])


def _referential(other: Upstream, pairs: Pairs) -> list[Entry]:
    if len(pairs) > 1:
        return []
    (column, key), reference = pairs[0], f"{other.domain}.{other.name}"
    name = f"{column}_is_in_{other.table}"
    return [check(name, "referential", column=column, reference_product=reference, reference_column=key)]
