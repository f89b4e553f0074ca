"""Rows that a spreadsheet puts among the data, and that would be counted as data without a word."""

import math
import re
from collections.abc import Iterator, Mapping, Sequence

import pyarrow.compute as pc

from engine.sources.errors import FileProblem
from engine.sources.files.csv_layout import Row
from engine.sources.values.columns import Typed
from engine.sources.values.spool import Spool

_TOTAL = re.compile(r"(grand |sub-?)?(totals?|totaal|totale|sum|summe|gesamt|jumla):?", re.IGNORECASE)
_UNIT = re.compile(r"[(\[]?([$€£¥%]|[A-Z]{3}|°[CF]|[kcm]?[gml]|ms|s|min|h|kWh|km/h|mph)[)\]]?")


def refuse_strays(spool: Spool, types: Mapping[str, Typed], header: Row, body: Iterator[Row]) -> None:
    """`body` is read only to find the line of a stray row."""
    filled = [batch for batch, size in enumerate(spool.batch_sizes) if size]
    if len(types) < 2 or sum(spool.batch_sizes) < 2:
        return

    def cells(batch: int, row: int) -> list[str]:
        return [(spool.text(name, batch)[row].as_py() or "").strip() for name in types]

    if spool.batch_sizes[filled[0]] > 1 and _are_units(cells(filled[0], 0), cells(filled[0], 1)):
        raise FileProblem("The row below the header holds units, not values.", line=next(body).line, fix="Remove it.")
    if _are_totals(cells(filled[-1], -1), spool, types, filled):
        message = "The last row holds the totals of the rows above it, and would count them twice."
        raise FileProblem(message, line=max(row.line for row in body), fix="Remove it.")
    name, heading = spool.names[1], header.cells[1]
    if any(pc.equal(spool.text(name, batch), heading).true_count for batch in filled):
        for row in body:
            if row.cells[1:] == header.cells[1:] and row.cells[0].removeprefix("\ufeff") == header.cells[0]:
                raise FileProblem("The header appears again, as if files were joined.", line=row.line, fix="Remove it.")


def _are_units(first: Sequence[str], second: Sequence[str]) -> bool:
    pairs = [(cell, below) for cell, below in zip(first, second, strict=True) if cell not in ("", "-")]
    return bool(pairs) and all(_UNIT.fullmatch(cell) and re.fullmatch(r"-?[\d.,]+", below) for cell, below in pairs)


def _are_totals(last: Sequence[str], spool: Spool, types: Mapping[str, Typed], batches: Sequence[int]) -> bool:
    if not any(map(_TOTAL.fullmatch, last)):
        return False
    for cell, (name, typed) in zip(last, types.items(), strict=True):
        if cell and typed.type.is_numeric:
            whole = sum(float(pc.sum(typed.read(spool.text(name, batch))).as_py() or 0) for batch in batches)
            claimed = float(typed.read(spool.text(name, batches[-1])[-1:])[0].as_py())
            if claimed and math.isclose(whole, 2 * claimed, rel_tol=1e-4):
                return True
    return False
