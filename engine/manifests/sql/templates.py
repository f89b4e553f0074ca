"""What is filled in without Jinja: `{{ ref('an-input') }}`, and `{output}` in a check."""

import re
from collections.abc import Iterable, Iterator

from engine.manifests.definition import Definition
from engine.manifests.models.inputs import Input

_REF = r"""\{\{\s*ref\s*\(\s*(?P<quote>['"])(?P<input>[\w.-]*)(?P=quote)\s*\)\s*\}\}"""
# Comments, strings and quoted names are matched only so that what they hold is left alone.
COMMENT_OR_QUOTED = (
    r"""--[^\n]*|/\*.*?(?:\*/|\Z)|(?<!\w)[eE]'(?:[^'\\]|\\.|'')*+'?|'[^']*+'?|"[^"]*+"?"""
    r"""|\$(?P<tag>(?:[A-Za-z_]\w*+)?)\$.*?(?:\$(?P=tag)\$|\Z)"""
)
_PIECES = re.compile(rf"{COMMENT_OR_QUOTED}|{_REF}|(?P<output>\{{output\}})|(?P<other>\{{[{{%#])", re.DOTALL)


def render(definition: Definition) -> str:
    """The product's SQL as DuckDB runs it. `Definition.sql_line` tells where a line of it was written."""
    return substitute(definition.logic, definition.inputs)


def substitute(sql: str, inputs: Iterable[Input], *, output: str | None = None) -> str:
    """SQL with each ref replaced by its input's quoted `table_name`, and `{output}` by the SQL given."""
    tables = {each.table_name for each in inputs}

    def replace(piece: re.Match[str]) -> str:
        if piece["input"] is not None:
            name = piece["input"].replace("-", "_")
            return f'"{name if name in tables else piece["input"]}"' + "\n" * piece[0].count("\n")
        return output if piece["output"] and output else piece[0]

    return _PIECES.sub(replace, sql)


def has_jinja(sql: str) -> bool:
    """Whether there is more than refs outside the SQL's strings and comments. If not, braces inside them are text."""
    return any(piece["other"] for piece in _PIECES.finditer(sql))


def quoted_call_lines(sql: str) -> Iterator[int]:
    """The lines of the strings that hold what looks like a call in Jinja."""
    for piece in _PIECES.finditer(sql):
        if piece[0].startswith("'") and re.search(r"\{\{\s*+(?!ref\b)\w++\(", piece[0]):
            yield sql.count("\n", 0, piece.start()) + 1
