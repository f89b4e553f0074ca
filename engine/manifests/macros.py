"""Which macro files a product's templates need, known from the names in their Jinja tags. Nothing is run."""

import re
from collections.abc import Iterable, Mapping

FOLDER = "macros"

_TAG = re.compile(r"\{#.*?(?:#\}|\Z)|\{\{(?P<value>.*?)(?:\}\}|\Z)|\{%[-+]?(?P<block>.*?)(?:%\}|\Z)", re.DOTALL)
_NAME = re.compile(r"""'[^']*+'|"[^"]*+"|[.|]\s*+\w++|(\w++)""")  # not a string, an attribute or a filter
_STATEMENT = re.compile(r"\s*+(macro|endmacro|set)\b\s*+(\w*+)")


def is_macro_file(path: str) -> bool:
    return path.startswith(f"{FOLDER}/") and path.endswith(".sql")


def files_needed(templates: Iterable[str], files: Mapping[str, str]) -> list[str]:
    """The macro files that define a name which the templates use, each after those that it needs itself."""
    defining: dict[str, list[str]] = {}
    for path in filter(is_macro_file, files):
        for name in _names_defined(files[path]):
            defining.setdefault(name, []).append(path)

    def files_for(text: str) -> list[tuple[str, bool]]:
        # Two files for one name are enough for the error that this is.
        return [(path, False) for name in _names_used(text) for path in defining.get(name, [])[:2]]

    needed: dict[str, None] = {}
    pending = [entry for text in templates for entry in files_for(text)]
    seen = set()
    while pending:
        path, is_ready = pending.pop()
        if is_ready:
            needed[path] = None
        elif path not in seen:
            seen.add(path)
            pending += [(path, True), *files_for(files[path])]
    return list(needed)


def _names_used(text: str) -> list[str]:
    code = (tag["value"] or tag["block"] or "" for tag in _TAG.finditer(text))
    return list(dict.fromkeys(name for each in code for name in _NAME.findall(each) if name))


def _names_defined(text: str) -> set[str]:
    """The macros, and what is `set` outside them."""
    names, depth = set(), 0
    for tag in _TAG.finditer(text):
        if statement := _STATEMENT.match(tag["block"] or ""):
            if statement[2] and not depth:
                names.add(statement[2])
            depth += {"macro": 1, "endmacro": -1, "set": 0}[statement[1]]
    return names
