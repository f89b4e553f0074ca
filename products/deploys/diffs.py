"""Two versions' files, compared line by line."""

from difflib import unified_diff

from pydantic import BaseModel

from engine.manifests import MANIFESTS, Files
from engine.manifests.folders import canonical_name

# Matching lines takes time that grows with the square of their number.
_MAX_LINES_COMPARED = 10_000


class FileDiff(BaseModel):
    path: str
    text: str


def diff_files(old: Files, new: Files) -> list[FileDiff]:
    before, after = ({canonical_name(path): _lines(text) for path, text in files.items()} for files in (old, new))
    paths = dict.fromkeys([*MANIFESTS, *sorted(before | after)])
    return [
        FileDiff(path=path, text=_diff(path, before.get(path, []), after.get(path, [])))
        for path in paths
        if before.get(path, []) != after.get(path, [])
    ]


def _lines(text: str) -> list[str]:
    """Not `splitlines`: it would hide from a reviewer that a line end became a form feed, which ends no comment."""
    return text.removesuffix("\n").split("\n") if text else []


def _diff(path: str, old: list[str], new: list[str]) -> str:
    if min(len(old), len(new)) > _MAX_LINES_COMPARED:
        return f"@@ changed, and too long to compare: {len(old):,} lines before, {len(new):,} now @@"
    return "\n".join(unified_diff(old, new, f"a/{path}", f"b/{path}", lineterm=""))
