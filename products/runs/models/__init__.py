from products.runs.models.blocks import Block, BlockedTable
from products.runs.models.holds import Hold, Release
from products.runs.models.results import CheckResult, CheckTallies, Publication
from products.runs.models.run import (
    COMPLETED,
    PENDING,
    UNFINISHED,
    Backfill,
    DeadLetterState,
    Fault,
    Run,
    Status,
    Trigger,
)
from products.runs.models.schedule import DayStatus, RunPause, Schedule

__all__ = [
    "COMPLETED",
    "PENDING",
    "UNFINISHED",
    "Backfill",
    "Block",
    "BlockedTable",
    "CheckResult",
    "CheckTallies",
    "DayStatus",
    "DeadLetterState",
    "Fault",
    "Hold",
    "Publication",
    "Release",
    "Run",
    "RunPause",
    "Schedule",
    "Status",
    "Trigger",
]
