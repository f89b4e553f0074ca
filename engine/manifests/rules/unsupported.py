"""What the format allows and the portal does not do. It is refused, so that it is never ignored."""

from collections.abc import Iterator

from engine.manifests.problems import Problem
from engine.manifests.reading import Reading

# The manifest, the field, the values refused there, and what to do instead.
UNSUPPORTED = (("compute.yaml", ("mode",), ("train", "inference"), "Use mode: transform, or leave it out."),)


def check(reading: Reading) -> Iterator[Problem]:
    for manifest, path, values, fix in UNSUPPORTED:
        node = reading.documents[manifest].find(*path) if manifest in reading.documents else None
        if node and node.text in values:
            at = reading.locate(manifest, *path)
            yield Problem("unsupported", at, f"{at.field}: {node.text} is not supported.", fix)
