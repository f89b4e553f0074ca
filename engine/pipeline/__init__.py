"""Transform, contract and checks: the one pipeline that runs, dry runs and `akili test` share."""

from engine.checks import CheckResult
from engine.compute import ComputeError, LimitExceeded, LogicError, SandboxFault, Stopped
from engine.pipeline.building import build
from engine.pipeline.job import Build, Increment, Job, Slice, Step

__all__ = [
    "Build",
    "CheckResult",
    "ComputeError",
    "Increment",
    "Job",
    "LimitExceeded",
    "LogicError",
    "SandboxFault",
    "Slice",
    "Step",
    "Stopped",
    "build",
]
