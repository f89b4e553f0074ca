"""Names that must be unique, and names that must be columns of the output."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

from engine.manifests.column_types import ColumnType
from engine.manifests.document import Step
from engine.manifests.problems import Problem, quoted, suggest
from engine.manifests.reading import Reading

Path = tuple[Step, ...]


@dataclass(frozen=True)
class Kind:
    """The types of column that a field can use."""

    noun: str
    admits: Callable[[ColumnType], bool]


ANY = Kind("a column", lambda _: True)
NUMBER = Kind("a number", lambda type_: type_.is_numeric)
TIME = Kind("a date or a timestamp", lambda type_: type_.is_temporal)
SINGLE = Kind("a single value", lambda type_: not type_.is_nested)
ORDERED = Kind("a number, a time or text", lambda t: t.is_numeric or t.is_temporal or t.name == "string")


def column(reading: Reading, manifest: str, path: Path, name: str, kind: Kind = ANY) -> Iterator[Problem]:
    if reading.column_names and name not in reading.column_names:
        fix = suggest(name, reading.column_names)
        yield Problem(
            "unknown_column", reading.locate(manifest, *path), f"The output has no column {quoted(name)}.", fix
        )
    elif (type_ := reading.column_types.get(name)) and not kind.admits(type_):
        yield Problem(
            "wrong_column_type",
            reading.locate(manifest, *path),
            f"{name} is of type {type_}, and this needs {kind.noun}.",
            "Name another column, or change this one's type in output.yaml.",
        )


def columns(reading: Reading, manifest: str, path: Path, names: Iterable[str], kind: Kind = ANY) -> Iterator[Problem]:
    for index, name in enumerate(names):
        yield from column(reading, manifest, (*path, index), name, kind)


def unique(
    reading: Reading, manifest: str, path: Path, key: str, names: Iterable[str], fix: str = "Rename one."
) -> Iterator[Problem]:
    """`names` are the values of `key` in the items of the list at `path`."""
    first: dict[str, int] = {}
    for index, name in enumerate(names):
        if first.setdefault(name, index) != index:
            earlier = reading.locate(manifest, *path, first[name], key)
            at = reading.locate(manifest, *path, index, key)
            message = f"The {key} {name} is used twice, on line {earlier.line} and on line {at.line}."
            yield Problem("repeated_name", at, message, fix)
