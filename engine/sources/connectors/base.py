"""What every kind of connection is: its settings, and the ways to read it."""

import re
from collections.abc import Collection, Generator
from contextlib import closing
from dataclasses import dataclass
from importlib.util import find_spec
from typing import Annotated, ClassVar
from urllib.parse import urlsplit

import pyarrow as pa
from pydantic import (
    AfterValidator,
    AliasChoices,
    BaseModel,
    ConfigDict,
    Field,
    SecretStr,
    ValidationError,
    model_validator,
)
from pydantic_core import ErrorDetails

from engine.addresses import AddressGuard
from engine.manifests import ConnectorInput, suggest
from engine.manifests.models.fields import Model
from engine.sources.errors import StepName
from engine.sources.loads import FetchRequest, Load, SourceLag
from engine.sources.steps import Step

CONNECT_SECONDS = 10
MAX_TABLES = 5000
# The keys of `ingestion_config` that the portal acts on, whatever the source.
_PORTAL_KEYS = {"primary_key", "renamed_columns", "optional_columns", "allow_empty", "options"}


def _web_address(text: str) -> str:
    parts = urlsplit(text)
    if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0:
        raise ValueError("Write an address that starts with http:// or https://.")
    if "@" in parts.netloc or parts.query or parts.fragment:
        raise ValueError("Leave out any password, query or fragment: this address is shown to everyone.")
    return text


def matching(pattern: str, advice: str) -> AfterValidator:
    def check(text: str) -> str:
        if not re.fullmatch(pattern, text):
            raise ValueError(advice)
        return text

    return AfterValidator(check)


Host = Annotated[
    str,
    Field(max_length=253),
    matching(
        r"[A-Za-z0-9_.-]+|([0-9A-Fa-f]*:){2,7}[0-9A-Fa-f.]*",
        "Write a name or an IP address alone, such as db.example.com. The port has its own setting.",
    ),
]
Line = Annotated[str, Field(max_length=1000), matching(r"[^\x00-\x1f]*", "Write it on one line, with no tab.")]
WebAddress = Annotated[Line, AfterValidator(_web_address)]


@dataclass(frozen=True)
class SourceTable:
    """A table, a topic or a file."""

    name: str
    kind: str
    rows: int | None = None  # the source's own estimate
    key: tuple[str, ...] = ()
    capturable: bool = False  # cdc can follow every column by that key


@dataclass(frozen=True)
class Incompatibility:
    """Why an input cannot use a connection."""

    key: str  # a dotted path within its ingestion_config
    message: str
    fix: str


class Options(Model):
    """The base of a source's own input settings, which are written under `ingestion_config.options`."""


class Connector(BaseModel):
    """A connection's `config`. Its methods raise `SourceError`, and nothing else for a fault of the source."""

    model_config = ConfigDict(extra="forbid", frozen=True, hide_input_in_errors=True, coerce_numbers_to_str=True)

    label: ClassVar[str] = ""
    summary: ClassVar[str] = ""  # one sentence for the gallery: what it reads
    icon: ClassVar[str] = "plug"
    strategies: ClassVar[tuple[str, ...]] = ()
    ingestion_keys: ClassVar[Collection[str]] = ()  # the built-in keys of `ingestion_config` that it reads
    options_model: ClassVar[type[Options]] = Options
    address_fields: ClassVar[tuple[str, ...]] = ()  # the fields that decide where the secrets are sent
    advanced_fields: ClassVar[tuple[str, ...]] = ()  # those that its form folds away
    browsable: ClassVar[bool] = False
    extra: ClassVar[str] = ""  # the portal's extra that installs its `driver`
    driver: ClassVar[str] = ""  # a top-level module without which it cannot be used
    test_steps: ClassVar[tuple[StepName, ...]] = ("name", "connect")  # those that its errors tell apart, by `at`

    @model_validator(mode="before")
    @classmethod
    def _trimmed(cls, config: dict[str, object]) -> dict[str, object]:
        """Strip pasted whitespace, except from a password, and treat empty values as not given."""
        given = {k: v.strip() if isinstance(v, str) and k != "password" else v for k, v in config.items()}
        return {key: value for key, value in given.items() if value not in (None, "")}

    @classmethod
    def how_to_install(cls) -> str:
        """The command that installs its driver. Empty if nothing is missing."""
        return f"uv pip install 'akili-portal[{cls.extra}]'" if cls.driver and not find_spec(cls.driver) else ""

    @classmethod
    def secret_fields(cls) -> list[str]:
        return [name for name, field in cls.model_fields.items() if field.annotation is SecretStr]

    @classmethod
    def field_named(cls, key: str) -> str:
        """The field that a key of `config` sets, which may go by more than one name."""
        for name, field in cls.model_fields.items():
            if isinstance(field.validation_alias, AliasChoices) and key in field.validation_alias.choices:
                return name
        return key

    @property
    def secrets(self) -> dict[str, str]:
        return {name: value for name in self.secret_fields() if (value := getattr(self, name).get_secret_value())}

    @property
    def unused(self) -> dict[str, str]:
        """The credential fields that these settings would not send, each with the setting that would."""
        return {}

    @classmethod
    def input_for(cls, name: str, *, browsing: bool = False) -> tuple[str, dict[str, object]]:
        """A short name, and the `ingestion_config` by which the first strategy reads one of `tables`."""
        raise NotImplementedError

    def check_input(self, input: ConnectorInput) -> list[Incompatibility]:
        """Why the input's config does not suit this connection. It does not contact the source."""
        config = input.ingestion_config
        try:
            self.options_model.model_validate(config.options)
        except ValidationError as refusal:
            return [self._invalid_option(error) for error in refusal.errors()]
        ignored = sorted(config.model_fields_set - _PORTAL_KEYS - set(self.ingestion_keys))
        return self.incompatibilities(input) or [
            Incompatibility(key, f"{self.label} does not read {key}.", "Remove it.") for key in ignored
        ]

    def _invalid_option(self, error: ErrorDetails) -> Incompatibility:
        key, known = ".".join(map(str, ("options", *error["loc"]))), self.options_model.model_fields
        if error["type"] == "extra_forbidden":
            fix = suggest(str(error["loc"][-1]), known) if known else "Remove it."
            return Incompatibility(key, f"{self.label} does not read {key}.", fix)
        if error["type"] == "missing":
            return Incompatibility(key, f"{self.label} needs {key}.", "Add it.")
        return Incompatibility(key, f"{key}: {error['msg'].removeprefix('Value error, ').rstrip('.')}.", "Correct it.")

    def incompatibilities(self, input: ConnectorInput) -> list[Incompatibility]:
        """The source's own part of `check_input`."""
        return []

    def test(self, guard: AddressGuard) -> str:
        """Connect, and return a sentence that describes the server."""
        raise NotImplementedError

    def inspect(self, guard: AddressGuard) -> list[Step]:
        """After `test` has passed: the steps with more to say, such as a warning that nothing is readable."""
        return []

    def tables(self, guard: AddressGuard) -> list[SourceTable]:
        raise NotImplementedError

    def sample(self, fetch: FetchRequest, guard: AddressGuard, limit: int) -> pa.Table:
        """An input's first rows. Nothing is created or moved at the source."""
        with closing(self.loads(fetch, guard)) as loads:
            rows = next((load.rows for load in loads if load.rows is not None), None)
            if rows is None:
                return pa.table({})
            table = rows.schema.empty_table()
            for batch in rows:
                table = pa.concat_tables([table, pa.table(batch)])
                if len(table) >= limit:
                    break
            return table[:limit]

    def loads(self, fetch: FetchRequest, guard: AddressGuard) -> Generator[Load]:
        """What the source has beyond `fetch.position`, as one commit or several."""
        raise NotImplementedError

    def watch(self, fetch: FetchRequest, guard: AddressGuard) -> SourceLag:
        """For the strategies that are not polled. Whether the source has anything beyond `fetch.position`."""
        raise NotImplementedError

    def release(self, name: str, guard: AddressGuard) -> None:
        """Remove what a cdc input, or the connection, keeps at the source under a name."""
