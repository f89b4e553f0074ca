"""A policy applied to one stored row, by the same SQL that applies it to a table."""

from engine import masking, wire
from engine.duck import identifier, literal
from engine.manifests import Output
from engine.manifests.models.output import MASKABLE_TYPES
from engine.policy import Policy
from engine.stores.errors import NotLoaded
from engine.wire import Record


def visible_record(record: Record, policy: Policy, output: Output) -> Record | None:
    """None if the row is not the reader's."""
    masked = [name for name in record if name in policy.masks]
    if not (masked or policy.row_filters):
        return record
    types = output.types
    made = [name for name in masked if name in types and types[name].name in MASKABLE_TYPES.get(policy.masks[name], ())]
    needed = {*made, *masking.filter_columns(policy)}
    if not needed <= record.keys():
        raise NotLoaded("The store has not been loaded with this version yet.")
    answers = [
        masking.any_of(policy.row_filters, types) or "true",
        *(masking.any_of(policy.open_where.get(name, ()), types) or "false" for name in masked),
        *(masking.masked_sql(policy, name, types[name]) for name in made),
    ]
    row = [f"CAST({_constant(record[name])} AS {types[name].duckdb}) AS {identifier(name)}" for name in needed]
    is_visible, *rest = wire.fetch_row(f"SELECT {', '.join(answers)} FROM (SELECT {', '.join(row) or 1})")
    shown = dict(zip(made, rest[len(masked) :], strict=True))
    hidden = {name: shown.get(name) for name, is_open in zip(masked, rest, strict=False) if not is_open}
    return record | hidden if is_visible else None


def _constant(value: object) -> str:
    return "NULL" if value is None else " || chr(0) || ".join(map(literal, str(value).split("\0")))
