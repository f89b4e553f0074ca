"""Where the masked columns of a product's inputs end up, when it reads them unmasked."""

from collections.abc import Collection, Mapping
from typing import NamedTuple

from engine.manifests.definition import Definition
from engine.manifests.models.output import Mask
from engine.manifests.sql.copies import copied_columns
from engine.manifests.sql.lineage import column_lineage, columns_read
from engine.manifests.sql.outline import Columns

MESSAGES = ""  # stands in a column's place for logs, errors and checks' results, which can quote any value that is read


class Exposure(NamedTuple):
    column: str
    input_id: str
    source_column: str
    is_copy: bool = False


def exposures(
    definition: Definition, input_columns: Columns, unmasked: Mapping[str, Collection[str]]
) -> list[Exposure]:
    """`unmasked` is by input id. Where lineage is unknown, every column is taken to be derived from all of them."""
    opened = {(input_id, column) for input_id, columns in unmasked.items() for column in columns}
    read = columns_read(definition, input_columns) if opened else None
    if not (used := opened if read is None else opened & read):
        return []
    lineage = column_lineage(definition, input_columns)
    copies = copied_columns(definition, input_columns) if lineage else {}
    return [
        Exposure(name, *origin, is_copy=copies.get(name) == origin)
        for name in (*definition.output.names, MESSAGES)
        for origin in sorted(used & lineage[name] if lineage and name != MESSAGES else used)
    ]


def hides_as_much(mask: Mask | None, source_mask: Mask, *, is_copy: bool) -> bool:
    """Whether a derived column's mask shows no more than its source's. Its last four characters may be any four."""
    return mask in ("redact", "null") or (mask == source_mask and (is_copy or mask == "hash"))


def inherited_mask(source_mask: Mask, *, is_copy: bool) -> Mask:
    """The mask of a derived column that declares none. A hashed count would pass for a real one, so it is redacted."""
    return source_mask if is_copy else "redact"
