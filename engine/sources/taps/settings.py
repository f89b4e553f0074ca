"""A tap's settings as the fields of a connection, and back."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Annotated, Any, Literal

from pydantic import Field, SecretStr

from engine.sources.connectors.base import Connector
from engine.sources.taps.schemas import Schema, without_null

# Meltano's SDK gives every tap these. They send rows by files, or rename streams, which is the logic's work.
_LEFT_OUT = {"batch_config", "stream_maps", "stream_map_config", "faker_config"}
# Many taps mark no secret.
_SECRET_NAME = re.compile(
    r"(?i)pass(word|wd|phrase)|pwd|secret|token|credential|key|auth$|authorization|cookie|dsn|conn.*str"
)
_ONLY_ABOUT_A_SECRET = re.compile(r"(?i)(replication|primary|except|project)_keys?$|_(path|url|uri|param|type|method)$")
_BASIC_NAME = re.compile(
    r"(?i)(^|_)(host|port|ur[li]|user(name)?|database|account|(sub)?domain|id|start_date|streams)$"
)
_ACRONYM = re.compile(r"(?i)\b(api|aws|id|json|sql|ssh|ssl|tls|ur[li])\b")
_SHORTEST_UNNAMED_SECRET = 8
_MAX_LENGTH = 2**16
_UNSET = ""


@dataclass(frozen=True)
class Setting:
    name: str
    schema: Schema
    is_required: bool

    @property
    def field_name(self) -> str:
        name = re.sub(r"\W", "_", self.name, flags=re.ASCII)
        is_taken = not name[:1].isalpha() or name.startswith("model_") or hasattr(Connector, name)
        return f"tap_{name}" if is_taken else name

    @property
    def is_json(self) -> bool:
        return self.schema["type"] in ("object", "array")

    @property
    def is_secret(self) -> bool:
        """Any object is one, since headers and parameters can hold credentials under any name."""
        schema = self.schema
        is_marked = schema.get("secret") or schema.get("writeOnly") or schema.get("format") == "password"
        holds_objects = (without_null(schema.get("items")) if schema["type"] == "array" else schema)["type"] == "object"
        is_text = schema["type"] in ("string", "array", "") and "enum" not in schema
        return bool(is_marked or holds_objects or (is_text and _is_named_like_a_secret(self.name)))

    @property
    def is_basic(self) -> bool:
        """Whether a connection is likely to need it. Many taps require nothing, since they can sign in several ways."""
        is_needed = self.is_required and self.schema.get("default") is None
        return is_needed or (self.is_secret and not self.is_json) or bool(_BASIC_NAME.search(self.name))

    @property
    def may_hold_an_address(self) -> bool:
        return not self.is_secret or self.is_json or bool(re.search(r"(?i)ur[li]|dsn|conn.*str|host", self.name))

    def field(self) -> tuple[Any, Any]:
        """Its annotation and its `Field`."""
        description = " ".join(str(self.schema.get("description", "")).split())
        title = _ACRONYM.sub(lambda word: word[0].upper(), self.name.replace("_", " ").capitalize())
        described: dict[str, Any] = {
            "title": self.schema.get("title") or title,
            "description": f"{description} Write it as JSON.".strip() if self.is_json else description,
        }
        annotation, default = self._annotation(), self.schema.get("default")
        if self.is_required and default is None:
            return annotation, Field(**described)
        if self.is_secret:
            return annotation, Field(SecretStr(""), **described)
        if self._choices:
            return annotation, Field(_UNSET if default is None else self.as_field(default), **described)
        return annotation | None, Field(None if default is None else self.as_field(default), **described)

    def as_field(self, value: object) -> object:
        """The API may give JSON where the form gives text."""
        is_text = self.is_json or self.is_secret or self._choices
        return json.dumps(value) if is_text and not isinstance(value, str | SecretStr) else value

    def for_tap(self, value: object) -> object:
        """None if it is not set. Raises ValueError."""
        value = value.get_secret_value() if isinstance(value, SecretStr) else value
        if value in (None, _UNSET):
            return self.schema.get("default")
        if not isinstance(value, str) or self.schema["type"] in ("string", ""):
            return value
        try:
            parsed = json.loads(value)
        except (ValueError, RecursionError):
            parsed = None
        if parsed is None or not isinstance(parsed, {"object": dict, "array": list}.get(self.schema["type"], object)):
            raise ValueError(f"Write it as a JSON {self.schema['type']}.")
        return parsed

    def secrets_in(self, value: object) -> Iterator[str]:
        """The texts of its value that a log must not show."""
        if self.is_secret and value is not None:
            yield from _texts(value, is_secret=not self.is_json or _is_named_like_a_secret(self.name))

    @property
    def _choices(self) -> list[object]:
        given = [True, False] if self.schema["type"] == "boolean" else self.schema.get("enum", ())
        return [each if isinstance(each, str) else json.dumps(each) for each in given if each is not None]

    def _annotation(self) -> Any:
        if self.is_secret:
            return SecretStr
        if self._choices:  # with a third for a boolean, since leaving one out need not mean false
            may_be_unset = not self.is_required and self.schema.get("default") is None
            return Literal[(*[_UNSET] * may_be_unset, *self._choices)]
        numbers = {"integer": int, "number": int | float}
        return numbers.get(self.schema["type"]) or Annotated[str, Field(max_length=_MAX_LENGTH)]


def settings_of(schema: Schema) -> dict[str, Setting]:
    """By the names of their fields, the required ones first."""
    required = schema.get("required") or ()
    found = (Setting(name, without_null(each), name in required) for name, each in schema["properties"].items())
    ordered = sorted(found, key=lambda setting: not setting.is_required)
    return {setting.field_name: setting for setting in ordered if setting.name not in _LEFT_OUT}


def _is_named_like_a_secret(name: str) -> bool:
    return bool(_SECRET_NAME.search(name)) and not _ONLY_ABOUT_A_SECRET.search(name)


def _texts(value: object, *, is_secret: bool) -> Iterator[str]:
    if isinstance(value, dict):
        for name, each in value.items():
            yield from _texts(each, is_secret=is_secret or _is_named_like_a_secret(name))
    elif isinstance(value, list):
        for each in value:
            yield from _texts(each, is_secret=is_secret)
    elif is_secret or len(str(value)) >= _SHORTEST_UNNAMED_SECRET:
        yield str(value)
