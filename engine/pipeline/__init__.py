"""Transform, contract and checks: the one pipeline that runs, previews and `akili test` share."""

from engine.compute import ComputeError, LimitExceeded, LogicError, SandboxFault, Stopped
from engine.manifests.sql.steps import FullRunNeeded
from engine.pipeline.binding import bind_queries
from engine.pipeline.building import build
from engine.pipeline.increments import require_repeatable
from engine.pipeline.job import BuildRequest, BuildResult, Change, DayRange, Increment, Mode

__all__ = [
    "BuildRequest",
    "BuildResult",
    "Change",
    "ComputeError",
    "DayRange",
    "FullRunNeeded",
    "Increment",
    "LimitExceeded",
    "LogicError",
    "Mode",
    "SandboxFault",
    "Stopped",
    "bind_queries",
    "build",
    "require_repeatable",
]
