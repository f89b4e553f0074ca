"""A statement's rows as a file, streamed with no cap."""

import io
from collections.abc import Generator, Iterator
from typing import Literal

import pyarrow as pa
import pyarrow.parquet as pq
from django.http import StreamingHttpResponse
from django.utils.http import content_disposition_header

from engine import wire
from products.serving.queries import Freshness
from products.serving.reading.sandboxed import Statement
from tenants.errors import Invalid

Format = Literal["csv", "parquet"]
CONTENT_TYPES: dict[Format, str] = {"csv": "text/csv; charset=utf-8", "parquet": "application/vnd.apache.parquet"}

_BATCH_BYTES = 4 * 2**20


def download(statement: Statement, freshness: Freshness, *, name: str, format: Format) -> StreamingHttpResponse:
    def pieces() -> Generator[bytes]:
        with statement.stream() as batches:
            joined = pa.RecordBatchReader.from_batches(batches.schema, _joined(batches))
            encoded = wire.spreadsheet_csv(joined) if format == "csv" else _parquet(joined)
            first = next(encoded)
            yield b""
            yield first
            yield from encoded

    body = pieces()
    next(body)  # starts the query, so that a refusal can still be an error and not half a file
    headers = {
        "Content-Disposition": content_disposition_header(True, f"{name}.{format}"),
        "Cache-Control": "no-store",
        "X-Akili-Published-At": wire.scalar(freshness.published_at) or "",
        "X-Akili-Snapshot-Id": freshness.snapshot_id or "",
        "X-Akili-Stale": str(freshness.stale).lower(),
    }
    return StreamingHttpResponse(body, content_type=CONTENT_TYPES[format], headers=headers)


def _joined(batches: pa.RecordBatchReader) -> Iterator[pa.RecordBatch]:
    """Larger than the sandbox's, since each costs a statement, or is a row group."""
    held, size = [], 0
    for batch in batches:
        held.append(batch)
        if (size := size + batch.nbytes) >= _BATCH_BYTES:
            yield pa.concat_batches(held)
            held, size = [], 0
    if held:
        yield pa.concat_batches(held)


def _parquet(batches: pa.RecordBatchReader) -> Iterator[bytes]:
    sink = io.BytesIO()

    def drain() -> bytes:
        written = sink.getvalue()
        sink.seek(0)
        sink.truncate()
        return written

    try:
        writer = pq.ParquetWriter(sink, batches.schema, compression="zstd", dictionary_pagesize_limit=2**16)
    except pa.ArrowNotImplementedError:
        raise Invalid(
            "Parquet has no type for one of the columns, such as an interval. Cast it.", field="sql"
        ) from None
    with writer:
        for batch in batches:
            writer.write_batch(batch)
            yield drain()
    yield drain()
