"""Splits the rows of MySQL's text protocol into columns, all rows at once. The driver takes a cell at a time."""

from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa

_NULL = 251
# A cell starts with its length, or with one of these marks and then so many bytes of length.
_LENGTH_BYTES = {252: 2, 253: 3, 254: 8}


def columns_of(rows: Sequence[bytes], count: int) -> Iterator[pa.Array]:
    """Each column's cells, as bytes."""
    joined = pa.array(rows, pa.large_binary())
    _, offsets, content = joined.buffers()
    data, at = np.frombuffer(content, np.uint8), np.frombuffer(offsets, np.int64, len(rows))
    for _ in range(count):
        marks = data[at]
        starts, lengths = at + 1, np.where(marks < _NULL, marks, 0).astype(np.int64)
        for mark, width in _LENGTH_BYTES.items():
            if (long := np.flatnonzero(marks == mark)).size:
                lengths[long] = data[starts[long, None] + np.arange(width)] @ 256 ** np.arange(width)
                starts[long] += width
        at = starts + lengths
        # Every other value of this array is a cell, and those between are the rest of the rows.
        edges = pa.py_buffer(np.column_stack([starts, at]).ravel())
        spans = pa.Array.from_buffers(pa.large_binary(), 2 * len(rows) - 1, [None, edges, content])
        yield spans.take(pa.array(np.arange(0, len(spans), 2), mask=marks == _NULL))
