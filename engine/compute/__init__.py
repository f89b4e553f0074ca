"""Users' SQL and Python, run in a sandbox."""

from engine.compute.errors import ComputeError, LimitExceeded, LogicError, SandboxFault, Stopped

__all__ = ["ComputeError", "LimitExceeded", "LogicError", "SandboxFault", "Stopped"]
