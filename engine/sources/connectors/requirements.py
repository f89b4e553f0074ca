"""What a class must be to serve as a source. One that falls short is refused when it is loaded."""

from typing import get_args

from engine.manifests.models.inputs import Strategy
from engine.sources.connectors.base import Connector


def check_connector(loaded: object) -> type[Connector]:
    if not (isinstance(loaded, type) and issubclass(loaded, Connector)):
        raise TypeError("it is not a subclass of Connector")
    if not loaded.label:
        raise TypeError("it has no label")
    if not loaded.strategies or not set(loaded.strategies) <= set(get_args(Strategy)):
        raise TypeError(f"its strategies must be among {', '.join(get_args(Strategy))}")
    for method in _required_methods(loaded):
        if getattr(loaded, method).__qualname__ == getattr(Connector, method).__qualname__:
            raise TypeError(f"it does not implement {method}()")
    _check_fields(loaded)
    return loaded


def _required_methods(kind: type[Connector]) -> list[str]:
    methods = ["test"] if kind.strategies == ("file_upload",) else ["test", "loads"]
    if {"cdc", "event"} & set(kind.strategies):
        methods += ["sample", "watch"]
    if kind.browsable:
        methods += ["tables", "input_for"]
    return methods


def _check_fields(kind: type[Connector]) -> None:
    secrets = kind.secret_fields()
    for name, field in kind.model_fields.items():
        if not field.title:
            raise TypeError(f"its field {name} has no title for the form")
        if name not in secrets and "pydantic.types.Secret" in repr(field.annotation):  # it would not be encrypted
            raise TypeError(f"its secret {name} must be a plain SecretStr")
    if (secrets and not kind.address_fields) or not set(kind.address_fields) <= set(kind.model_fields):
        raise TypeError("its address_fields must name the fields that decide where its secrets are sent")
