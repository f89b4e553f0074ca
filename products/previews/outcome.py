"""What a preview found for one product. Any of it can quote a row."""

from datetime import date
from typing import Literal

from pydantic import BaseModel, Field

from engine.checks.results import CheckResult, SampleRows
from engine.row_diff import RowDiff

Baseline = Literal["published", "rebuilt", "drifted"]


class Outcome(BaseModel):
    baseline: Baseline | None = Field(
        default=None,
        description="What the rows are compared with. `published`: production's rows, made from the same inputs. "
        "`rebuilt`: the live version, run on the same inputs. `drifted`: production's rows, made from other inputs.",
    )
    day: date | None = Field(default=None, description="The one day that was built, of a day-by-day product.")
    diff: RowDiff | None = None
    first_rows: SampleRows = Field(default=[], description="Of an edited product, in the order of its key.")
    checks: list[CheckResult] = []
    notes: list[str] = []
    log: str = ""
    error: str = ""
    error_file: str | None = None
    error_line: int | None = None
