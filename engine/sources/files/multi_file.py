"""Several files as one table, in the types that hold the values of all of them."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from engine.manifests.arrow import from_arrow, to_arrow
from engine.manifests.column_types import MAX_PRECISION, ColumnType
from engine.manifests.models.ingestion import FileFormat, FileOptions
from engine.sources.errors import FileLacksColumns
from engine.sources.files import FileRejected, read_file, snake_case
from engine.sources.files.hive_partitions import folder_values, with_folder_values
from engine.sources.loads import FetchRequest, batch_reader, conformed


def read_files(
    files: Mapping[str, Path], *, format: FileFormat, fetch: FetchRequest, follows: Sequence[str] = ()
) -> pa.RecordBatchReader:
    """`files` are scratch copies, by their paths in order. A column that a later file adds is null in those before.

    `follows` are the columns of the rows that these will join.
    """
    config = fetch.input.ingestion_config
    assert isinstance(config, FileOptions)
    folders = folder_values(files, config, fetch.hints, fetch.scratch)
    optional = set(map(snake_case, config.optional_columns))
    declared_names = list(map(snake_case, config.columns)) if fetch.requires_declared else []
    # Each column of the files so far, with the last file that had it. For a lone file, the guards do the comparing.
    earlier = dict.fromkeys(follows if len(files) > 1 and format != "json" else (), "an earlier file")

    def read(name: str, declared: Mapping[str, ColumnType]) -> pa.RecordBatchReader:
        try:
            rows = read_file(
                files[name],
                format=format,
                config=config.model_copy(update={"columns": {**declared, **config.columns}}),
                hints=fetch.hints,
                scratch=fetch.scratch,
                require_declared=False,
            )
        except FileRejected as problem:
            raise FileRejected(f"{name}: {problem}") from None
        return with_folder_values(rows, folders[name])

    def read_first_time(name: str) -> pa.RecordBatchReader:
        rows = read(name, {})
        found = rows.schema.names
        absent = [column for column in dict.fromkeys([*declared_names, *earlier]) if column not in {*found, *optional}]
        needed = {*declared_names, *fetch.columns_needed(list(earlier))} if absent else ()
        if missing := [column for column in absent if column in needed]:
            reason = f", which {earlier[missing[0]]} has" if missing[0] in earlier else ""
            raise FileLacksColumns(
                f"{name} has no column {missing[0]}{reason}. It has: {', '.join(found)}.",
                missing=missing,
                found=found,
                fix=f"If it has a new name, set renamed_columns. If not, set optional_columns: [{', '.join(missing)}].",
            )
        if format != "json":  # whose objects leave out what they have no value for
            earlier.update(dict.fromkeys(found, name))
        return rows

    if len(files) == 1:
        return read_first_time(next(iter(files)))

    schemas: dict[str, pa.Schema] = {}
    with_values: dict[str, set[pa.DataType]] = {}
    for name, path in files.items():
        rows = read_first_time(name)
        schemas[name] = rows.schema
        with pq.ParquetWriter(path.with_suffix(".typed"), rows.schema) as writer:
            for batch in rows:
                writer.write_batch(batch)
                for field, values in zip(batch.schema, batch.columns, strict=True):
                    if values.null_count < len(values):
                        with_values.setdefault(field.name, set()).add(field.type)
        fetch.progress(0)
    types = {field.name: field.type for schema in schemas.values() for field in schema}
    shared = {column: _common_type(found) for column, found in with_values.items() if len(found) > 1}
    types |= {column: next(iter(found)) for column, found in with_values.items()}
    schema = pa.schema((types | {column: to_arrow(each) for column, each in shared.items()}).items())

    def batches() -> Iterator[pa.RecordBatch]:
        for name, own in schemas.items():
            changed = {f.name: shared[f.name] for f in own if f.name in shared and f.type != to_arrow(shared[f.name])}
            # Read again, and not cast: as text, 1.10 must still be 1.10.
            with pq.ParquetFile(files[name].with_suffix(".typed")) as typed:
                for batch in read(name, changed) if changed else typed.iter_batches():
                    yield conformed(batch, schema)

    return batch_reader(schema, batches())


def _common_type(types: set[pa.DataType]) -> ColumnType:
    kinds = [from_arrow(each) or ColumnType("string") for each in types]
    if all(kind.is_temporal for kind in kinds):
        return ColumnType("timestamp")
    if not all(kind.is_numeric for kind in kinds):
        return ColumnType("string")
    if ColumnType("float") in kinds:
        return ColumnType("float")
    return ColumnType("decimal", MAX_PRECISION, max(kind.scale for kind in kinds))
