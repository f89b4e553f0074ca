from products.runs.models.blocks import Block, Blocked
from products.runs.models.results import CheckResult, Publication
from products.runs.models.run import PENDING, UNFINISHED, Backfill, DeadLetter, Fault, Run, Status, Trigger
from products.runs.models.schedule import Schedule, Standing

__all__ = [
    "PENDING",
    "UNFINISHED",
    "Backfill",
    "Block",
    "Blocked",
    "CheckResult",
    "DeadLetter",
    "Fault",
    "Publication",
    "Run",
    "Schedule",
    "Standing",
    "Status",
    "Trigger",
]
