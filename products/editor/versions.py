"""Keeps a draft's version at the lowest that its changes allow."""

from engine.manifests import Files, PartialDefinition, ranges
from engine.manifests.editing import with_metadata
from products.deploys.planning.proposal import PlannedMajor
from products.deploys.planning.versioning import lowest_version
from products.registry.models import Product, Table


def with_version_following(product: Product | None, files: Files, *, before: Files) -> Files:
    """A version that was the lowest for the files `before` goes down again too. A higher one was chosen, and stays."""
    if not (product and product.table and (versions := _given_and_least(product.table, files))):
        return files
    given, least = versions
    is_too_low = ranges.parse_version(given) < ranges.parse_version(least)
    if is_too_low or (given != least and _given_and_least(product.table, before) == (given, given)):
        return with_metadata(files, "version", least) or files
    return files


def _given_and_least(table: Table, files: Files) -> tuple[str, str] | None:
    """None if the files cannot be read whole, or are of an older major."""
    new, live = PartialDefinition(files).definition(), table.version
    if new is None or new.product.metadata.major < table.major:
        return None
    given = new.product.metadata.version
    if not table.live:
        return given, f"{table.major + 1}.0.0"
    renumbered = PartialDefinition(with_metadata(files, "version", live.number) or files).definition()
    if renumbered and renumbered.digest == live.digest:
        return given, live.number
    return given, lowest_version(PlannedMajor.of(table), new, newest_major=table.major)
