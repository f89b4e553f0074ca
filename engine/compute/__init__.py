"""Users' SQL and Python, run in a sandbox."""

from engine.compute.confinement import available as has_sandbox
from engine.compute.errors import ComputeError, LimitExceeded, LogicError, SandboxFault, Stopped
from engine.compute.launcher import warm_up
from engine.compute.naming import tables_named
from engine.compute.queries import query, stream

__all__ = [
    "ComputeError",
    "LimitExceeded",
    "LogicError",
    "SandboxFault",
    "Stopped",
    "has_sandbox",
    "query",
    "stream",
    "tables_named",
    "warm_up",
]
