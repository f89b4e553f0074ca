"""compute.yaml: when the logic runs, and with what."""

import json
import re
from datetime import UTC, datetime
from typing import Annotated, Any, Literal
from zoneinfo import ZoneInfo

from cronsim import CronSim, CronSimError
from pydantic import AfterValidator, Field, JsonValue

from engine.manifests import units
from engine.manifests.document import Null
from engine.manifests.models.fields import Duration, FilePath, Manifest, Model, Period, TimeZone, parsed_by, raw_default
from engine.manifests.problems import InvalidValue, quoted

ENTRYPOINTS = {"sql": "logic/transform.sql", "python": "logic/transform.py"}

_NAME = r"[A-Za-z0-9](?:[A-Za-z0-9._-]*[A-Za-z0-9])?"
_CLAUSE = r"(?:===|==|~=|!=|<=|>=|<|>) *[0-9][A-Za-z0-9.*+!]*"
_REQUIREMENT = re.compile(rf"({_NAME}) *(?:\[{_NAME}(?:, *{_NAME})*\] *)?(?:{_CLAUSE}(?: *, *{_CLAUSE})*)?")
_ARCHIVES = (".whl", ".zip", ".tar", ".gz", ".tgz", ".bz2", ".tbz", ".xz", ".txz", ".zst", ".lz", ".lzma")


def _read_cron(text: str) -> str:
    fix = 'Write minute, hour, day of month, month and day of week, as in "30 6 * * 1-5".'
    fields = text.split()
    if len(fields) != 5:
        raise InvalidValue(f"{quoted(text)} does not have five fields.", fix, code="invalid_cron")
    try:
        next(CronSim(" ".join(fields), datetime(2000, 1, 1, tzinfo=UTC)))
    except (CronSimError, ValueError) as error:
        raise InvalidValue(f"{quoted(text)} is not a cron expression: {error}.", fix, "invalid_cron") from None
    except StopIteration:
        raise InvalidValue(f"{quoted(text)} names a time that never comes.", fix, "invalid_cron") from None
    return " ".join(fields)


def _read_requirement(text: str) -> str:
    match = _REQUIREMENT.fullmatch(text) if len(text) <= 200 else None
    if not match or match[1].lower().endswith(_ARCHIVES):
        raise InvalidValue(
            f"{quoted(text)} is not a package of the index.",
            "Give a name and, if you like, versions: scipy>=1.11. Addresses, files and options are refused.",
        )
    return text


def _typed(value: JsonValue) -> JsonValue:
    """YAML is read as text. A variable is a number or a boolean where that prints as it was written."""
    if isinstance(value, Null):
        return None
    if isinstance(value, dict):
        return {key: _typed(each) for key, each in value.items()}
    if isinstance(value, list):
        return [_typed(each) for each in value]
    if isinstance(value, str) and re.fullmatch(r"true|false|-?(0|[1-9][0-9]{0,17})(\.[0-9]+)?", value):
        parsed: JsonValue = json.loads(value)
        return parsed if json.dumps(parsed) == value else value
    return value


class Schedule(Model):
    type: Literal["cron", "event", "manual"] = Field(
        default="event", description="Run on a timetable, when an input has news, or only when asked."
    )
    expression: Annotated[str, parsed_by(_read_cron, "cron")] | None = Field(
        default=None, description="For `cron`: five fields."
    )
    timezone: TimeZone = Field(
        default="UTC", description="The zone of the timetable, and the one in which days are cut."
    )
    min_interval: Duration = Field(
        default=raw_default("5m"), description="The least time between runs started by a topic or a change log."
    )

    @property
    def zone(self) -> ZoneInfo:
        return ZoneInfo(self.timezone)


class Resources(Model):
    cpu: Annotated[float, parsed_by(units.parse_cores, "quantity", type=["string", "number"])] = Field(
        default=raw_default("500m"),
        description="Cores to ask for. Below 1, a run gives way to others on a busy machine. It is no cap.",
    )
    memory: Annotated[int, parsed_by(units.parse_bytes, "quantity", type=["string", "integer"])] = Field(
        default=raw_default("1Gi"), description="The most that logic may hold. SQL spills to disk beyond it."
    )
    timeout: Period = Field(default=raw_default("30m"), description="How long logic and checks may take.")


class Retry(Model):
    max_attempts: int = Field(default=3, ge=1, le=100, description="Tries in all, the first included.")
    backoff: Literal["fixed", "exponential"] = Field(
        default="exponential", description="Whether the delay stays the same or doubles."
    )
    initial_delay: Duration = Field(default=raw_default("30s"), description="The wait before the second try.")


class Compute(Manifest):
    kind: Literal["Compute"] = Field(description="Which manifest this is.")
    runtime: Literal["sql", "python"] = Field(
        default="sql", description="The logic's language. Without it, the entrypoint's."
    )
    entrypoint: FilePath = Field(
        default=ENTRYPOINTS["sql"], description="The logic's file. For Python, `logic/transform.py`."
    )
    vars: dict[str, Annotated[Any, AfterValidator(_typed)]] = Field(
        default={}, description="Values, lists and mappings by name, which SQL reads with `{{ var('name') }}`."
    )
    mode: Literal["transform", "train", "inference"] = Field(default="transform", description="What the logic does.")
    engine: Literal["auto", "duckdb", "spark"] = Field(default="auto", description="What runs the SQL.")
    schedule: Schedule = Field(default=raw_default({}), description="When the product runs.")
    resources: Resources = Field(default=raw_default({}), description="What a run may use.")
    retry: Retry = Field(default=raw_default({}), description="For faults that may pass. Never for a check or bad SQL.")
    requirements: tuple[Annotated[str, parsed_by(_read_requirement, "text")], ...] = Field(
        default=(), description="Packages for Python logic and checks, beyond pandas, numpy and pyarrow."
    )
