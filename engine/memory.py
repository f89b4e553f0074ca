"""Allocators keep what was freed, and each keeps its own, so one step's peak would add to the next one's."""

import ctypes

import pyarrow as pa

_trim = getattr(ctypes.CDLL(None), "malloc_trim", None)  # only glibc has it


def give_back() -> None:
    """Return to the system what Arrow and the database drivers have freed. DuckDB does so when it is closed."""
    pa.default_memory_pool().release_unused()
    if _trim:
        _trim(0)
