"""Parquet: columns keep their own types, unless the product asks for another and they fit it."""

from collections.abc import Iterator
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from engine.manifests.arrow import to_arrow
from engine.manifests.models.ingestion import FileOptions
from engine.sources.errors import FileProblem
from engine.sources.files.headings import column_names
from engine.sources.values.columns import Columns
from engine.sources.values.spool import Spool
from engine.sources.values.storable import as_text, storable, storable_type

_BATCH_BYTES = 6 * 2**20


def read(path: Path, options: FileOptions, hints: pa.Schema, scratch: Path) -> pa.RecordBatchReader:
    try:
        return _read(path, options, hints, scratch)
    except (pa.ArrowException, OSError) as error:
        if getattr(error, "errno", None):  # our disk's fault, and not the file's
            raise
        raise FileProblem(f"The Parquet file cannot be read: {error}", fix="Export it again.") from None


def _batch_rows(footer: pq.FileMetaData) -> int:
    encoded = sum(footer.row_group(index).total_byte_size for index in range(footer.num_row_groups))
    return max(16, int(_BATCH_BYTES // (encoded // max(1, footer.num_rows) + 12 * footer.num_columns + 1)))


def _read(path: Path, options: FileOptions, hints: pa.Schema, scratch: Path) -> pa.RecordBatchReader:
    written = pq.read_schema(path)
    names = column_names(written.names)
    own = dict(zip(names, map(storable_type, written.types), strict=True))
    wanted = {field.name: field.type for field in hints if own.get(field.name) != pa.binary()}
    wanted |= {name: to_arrow(column_type) for name, column_type in options.columns.items()}
    checked_text = [name for name, declared in options.columns.items() if declared.name in ("uuid", "json")]
    retyped = [name for name in names if wanted.get(name, own[name]) != own[name] or name in checked_text]

    def batches() -> Iterator[dict[str, pa.Array]]:
        with pq.ParquetFile(path, pre_buffer=False, buffer_size=2**20) as file:
            for batch in file.iter_batches(_batch_rows(file.metadata), use_threads=False):
                yield {name: storable(name, cells) for name, cells in zip(names, batch.columns, strict=True)}

    spool = Spool(scratch)
    spool.add({name: pa.array([], pa.string()) for name in retyped}, 0)
    for batch in batches():
        spool.add({name: as_text(batch[name]) for name in retyped}, len(batch[names[0]]))
    settled = Columns(spool, options, hints).settle()
    types = {name: typed for name, typed in settled.items() if to_arrow(typed.type) == wanted[name]}

    schema = pa.schema([(name, to_arrow(types[name].type) if name in types else own[name]) for name in names])
    return pa.RecordBatchReader.from_batches(
        schema,
        (
            pa.record_batch([types[n].read(as_text(c)) if n in types else c for n, c in batch.items()], schema)
            for batch in batches()
        ),
    )
