"""Files whose rows will join those that are stored."""

from collections.abc import Callable
from dataclasses import replace

import pyarrow as pa

from engine.manifests import FileOptions
from engine.manifests.arrow import from_arrow
from engine.rows import Rows
from engine.sources.files.headings import snake_case
from engine.sources.loads import FetchRequest, columns_with_known_types


def in_stored_types(
    earlier: Rows | None, fetch: FetchRequest, read: Callable[[FetchRequest], pa.RecordBatchReader]
) -> pa.RecordBatchReader:
    """What `read` gives when it is told the types of the `earlier` rows."""
    config, stored = fetch.input.ingestion_config, columns_with_known_types(earlier)
    assert isinstance(config, FileOptions)
    fetch = replace(fetch, hints=pa.schema({field.name: field for field in (*fetch.hints, *stored)}.values()))
    rows, declared = read(fetch), set(map(snake_case, config.columns))
    # One stray word would turn a column of all the earlier rows into text. Declared, it is refused by line.
    spoiled = {
        field.name: from_arrow(field.type)
        for field in stored
        if field.name in rows.schema.names and field.name not in declared
        if rows.schema.field(field.name).type == pa.string() != field.type
    }
    if not (spoiled and all(spoiled.values())):
        return rows
    config = config.model_copy(update={"columns": spoiled | config.columns})
    return read(replace(fetch, input=fetch.input.model_copy(update={"ingestion_config": config})))
