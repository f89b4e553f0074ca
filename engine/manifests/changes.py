"""What differs between two versions of a product, and how far the version must rise for it."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, get_args

from engine.manifests import ranges
from engine.manifests.definition import Definition
from engine.manifests.models.fields import Model
from engine.manifests.models.output import Column
from engine.manifests.problems import Location, Problem

VersionBump = Literal["patch", "minor", "major", "refused"]
_ORDER: tuple[VersionBump, ...] = get_args(VersionBump)


@dataclass(frozen=True)
class Change:
    description: str
    needs: VersionBump
    at: Location  # in the new version's files
    column: str | None = None  # the old version's column, if consumers of it are affected

    @property
    def breaking(self) -> bool:
        return self.needs in ("major", "refused")


def compare(old: Definition, new: Definition) -> list[Change]:
    """Every change, the most severe first. Empty if only the version number, comments or layout differ."""
    changes = [*_identity(old, new), *_columns(old, new), *_intents(old, new), *_others(old, new)]
    return sorted(changes, key=lambda change: -_ORDER.index(change.needs))


def minimum_version(old_version: str, changes: Sequence[Change]) -> str:
    """The lowest version that may carry these changes."""
    major, minor, patch = ranges.parse_version(old_version)
    if any(change.breaking for change in changes):
        return f"{major + 1}.0.0"
    if any(change.needs == "minor" for change in changes):
        return f"{major}.{minor + 1}.0"
    return f"{major}.{minor}.{patch + 1}"


def version_problems(
    old: Definition, new: Definition, *, highest: str | None = None, changes: Sequence[Change] | None = None
) -> list[Problem]:
    """Why `new` may not follow `old`. After a rollback to `old`, `highest` is the last number that was used.

    `changes` are those that the number must answer for, if not all.
    """
    if old.digest == new.digest:
        return []
    changes = compare(old, new) if changes is None else changes
    if refused := [change for change in changes if change.needs == "refused"]:
        fix = "That makes it another product: undo this, or register it under a new name."
        return [Problem("another_product", change.at, change.description, fix) for change in refused]

    live, given = highest or old.product.metadata.version, new.product.metadata.version
    least = minimum_version(live, changes)
    if ranges.parse_version(given) >= ranges.parse_version(least):
        return []
    if changes and changes[0].needs != "patch":
        message = f"{changes[0].description} After {live}, that needs a new {changes[0].needs} version."
    elif given == live:
        message = f"{live} was deployed with other content, and a deployed version never changes."
    else:
        message = f"{given} is lower than {live}, which was deployed before it."
    at = new.locate("product.yaml", "metadata", "version")
    return [Problem("version_too_low", at, message, f"Set the version to {least}.")]


def _identity(old: Definition, new: Definition) -> Iterator[Change]:
    before, after = dict(old.product.metadata), dict(new.product.metadata)
    for key in before:
        if key != "version" and before[key] != after[key]:
            at = new.locate("product.yaml", "metadata", key)
            if key in ("description", "tags", "contacts"):
                yield Change(f"The {key} changed.", "patch", at)
            else:
                needs: VersionBump = "refused" if key in ("name", "domain") else "patch"
                yield Change(f"The {key} changed from {before[key]} to {after[key]}.", needs, at)


def _columns(old: Definition, new: Definition) -> Iterator[Change]:
    before = {column.name: column for column in old.output.columns}
    schema = new.locate("output.yaml", "schema")
    for index, column in enumerate(new.output.columns):
        at = new.locate("output.yaml", "schema", index)
        if earlier := before.pop(column.name, None):
            for what, needs in _column(earlier, column):
                yield Change(f"Column {column.name} {what}.", needs, at, column.name)
        elif column.required:
            yield Change(f"Required column {column.name} was added.", "major", at)
        else:
            yield Change(f"Nullable column {column.name} was added.", "minor", at)
    for name, column in before.items():
        if column.role == "identity":
            yield Change(f"Identity column {name} was dropped or renamed.", "refused", schema, name)
        else:
            yield Change(f"Column {name} was dropped or renamed.", "major", schema, name)

    if set(old.output.key) != set(new.output.key):
        keys = [", ".join(each.output.key) for each in (old, new)]
        yield Change(f"The key changed from ({keys[0]}) to ({keys[1]}).", "major", schema)
    kept = set(old.output.names) & set(new.output.names)
    if [name for name in old.output.names if name in kept] != [name for name in new.output.names if name in kept]:
        yield Change("The columns were reordered.", "patch", schema)


def _column(old: Column, new: Column) -> Iterator[tuple[str, VersionBump]]:
    if old.type != new.type:
        decimals = old.type.name == new.type.name == "decimal"
        if decimals and old.type.scale == new.type.scale and old.type.precision < new.type.precision:
            yield f"was widened from {old.type} to {new.type}", "minor"
        elif old.role == "identity":
            yield f"is an identity, and its type changed from {old.type} to {new.type}", "refused"
        else:
            yield f"changed type from {old.type} to {new.type}", "major"
    if old.required != new.required:
        yield ("became required", "minor") if new.required else ("became nullable", "major")
    if old.role != new.role:
        # A consumer's entity_refs rest on a column being an identity.
        yield f"changed role from {old.role} to {new.role}", "major" if old.role == "identity" else "patch"
    if old.deprecated != new.deprecated:
        yield "was deprecated" if new.deprecated else "is no longer deprecated", "patch"
    if old.mask != new.mask:  # never a major, which would leave the column open in the old one
        yield f"is now masked with {new.mask}" if new.mask else "is no longer masked", "patch"
    if old.cleared != new.cleared:
        yield f"is cleared: {new.cleared}" if new.cleared else "is no longer cleared", "patch"
    for key in ("description", "deprecated_message", "classification"):
        if getattr(old, key) != getattr(new, key):
            yield f"has another {key}", "patch"


def _intents(old: Definition, new: Definition) -> Iterator[Change]:
    before, after = old.output.semantic_intents, new.output.semantic_intents
    for name in before | after:
        at = new.locate("output.yaml", "semantic_intents", name)
        if name not in after:
            yield Change(f"Intent {name} was removed.", "major", at)
        elif name not in before:
            yield Change(f"Intent {name} was added.", "minor", at)
        elif before[name] != after[name]:
            was, now = before[name].tiers, after[name].tiers
            yield from (Change(f"Tier {t} of {name} was removed.", "major", at) for t in was if t not in now)
            yield from (Change(f"Tier {t} of {name} was added.", "minor", at) for t in now if t not in was)
            if set(was) == set(now):
                yield Change(f"Intent {name} changed.", "patch", at)


def _lists(definition: Definition) -> Iterator[tuple[str, str, str, Mapping[str, Model]]]:
    yield "Input", "inputs.yaml", "inputs", {each.id: each for each in definition.inputs}
    yield "Check", "quality.yaml", "checks", {each.name: each for each in definition.quality.checks}
    yield "Endpoint", "serving.yaml", "endpoints", {each.type: each for each in definition.serving.endpoints}


def _differences(before: Mapping[str, object], after: Mapping[str, object]) -> Iterator[tuple[str, str]]:
    for name in {**before, **after}:
        if before.get(name) != after.get(name):
            yield name, "was added" if name not in before else "changed" if name in after else "was removed"


def _others(old: Definition, new: Definition) -> Iterator[Change]:
    for (noun, manifest, key, before), (*_, after) in zip(_lists(old), _lists(new), strict=True):
        for name, what in _differences(before, after):
            at = new.locate(manifest, key, list(after).index(name)) if name in after else new.locate(manifest, key)
            yield Change(f"{noun} {name} {what}.", "patch", at)
    for noun, manifest, key, was, now in (
        ("Retention", "product.yaml", "retention", old.product.retention, new.product.retention),
        ("Versioning", "product.yaml", "versioning", old.product.versioning, new.product.versioning),
        ("Partitioning", "output.yaml", "partitioning", old.output.partitioning, new.output.partitioning),
        ("Visualization", "serving.yaml", "visualization", old.serving.visualization, new.serving.visualization),
        ("The SLA", "quality.yaml", "sla", old.quality.sla, new.quality.sla),
        *((f"Compute's {key}", "compute.yaml", key, was, getattr(new.compute, key)) for key, was in old.compute),
    ):
        if was != now:
            yield Change(f"{noun} changed.", "patch", new.locate(manifest, key))
    for path, what in _differences(old.files, new.files):
        if path.endswith((".sql", ".py")):
            yield Change(f"{path} {what}.", "patch", Location(path))
