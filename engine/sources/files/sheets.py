"""Saves one sheet of a workbook as CSV, and notes what CSV cannot say. Runs in the sandbox."""

import csv
import re
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import timedelta
from functools import partial
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from engine.manifests.models.ingestion import FileOptions
from engine.sources.errors import AmbiguousFile, FileRejected, short_repr
from engine.sources.files import sheet_xml
from engine.sources.files.headings import MAX_HEADING_LENGTH, snake_case
from engine.sources.files.sheet_xml import Merge, Widths, column_number
from engine.sources.values.spool import check_column_count

if TYPE_CHECKING:
    from python_calamine import CalamineSheet, CalamineWorkbook

    from engine.compute.child import TaskContext

SAVED_NAME = "sheet.csv"
_HEAD_ROWS = 100

# Text that would be taken for a number, a date or a boolean.
_LOOKALIKE = re.compile(r"\s*([-+(.]*\d[\d\WeTZ]*|true|false|nan|[-+]?inf(inity)?)\s*", re.IGNORECASE)


@dataclass
class SavedSheet:
    name: str
    merges: list[Merge]
    padded: list[int]  # the places of the columns whose formats put zeros before numbers
    errors: list[str] = field(default_factory=list)  # each kind that it has, such as #N/A
    last_lookalikes: dict[int, int] = field(default_factory=dict)  # by a column's place, the last row that has one
    last_numbers: dict[int, int] = field(default_factory=dict)  # likewise


@dataclass(frozen=True)
class Refusal:
    message: str
    fix: str
    sheets: Sequence[str] = ()  # to choose from


@dataclass(frozen=True)
class _Area:
    """The part of a sheet that is read."""

    lines: range
    columns: range

    @classmethod
    def of(cls, sheet: "CalamineSheet", stated: str | None) -> Self:
        (_, first), (last_row, last) = sheet.start or (0, 0), sheet.end or (0, 0)
        lines, columns = range(1, last_row + 2), range(first, last + 1)
        if stated:
            (left, top), (right, bottom) = re.findall(r"([A-Z]+)(\d*)", stated)
            lines = range(int(top or 1), min(int(bottom or lines[-1]) + 1, lines.stop))
            columns = range(max(column_number(left), columns.start), min(column_number(right) + 1, columns.stop))
        if not (lines and columns):
            raise FileRejected(f"The sheet has no cells in the range {stated}.", fix="Correct range.")
        return cls(lines, columns)


def save_sheet(
    path: Path, options: FileOptions, expected: Collection[str], numeric: Collection[int], context: "TaskContext"
) -> SavedSheet | Refusal:
    """The columns at the `numeric` places get no zeros from their formats."""
    from python_calamine import CalamineWorkbook, PasswordError

    try:
        with CalamineWorkbook.from_path(path) as book:
            sheet = _choose(book, path, options.sheet, expected)
        merges, widths = _layout(path, sheet)
        if cell := sheet_xml.uncalculated_cell(path, sheet.name):
            message = f"Cell {cell} has a formula that was never calculated, as when a program writes a workbook."
            return Refusal(message, "Open it in Excel or LibreOffice, recalculate it and save it.")
        area = _Area.of(sheet, options.range)
        check_column_count(len(area.columns))
        merges = [(top, bottom, left) for top, bottom, left in merges if left in area.columns and top in area.lines]
        padded = {at: widths[each] for at, each in enumerate(area.columns) if each in widths and at not in numeric}
        rows = _rows(sheet, area, merges, padded, options)
        return _write(rows, SavedSheet(sheet.name, merges, list(padded)), options, context.folder / SAVED_NAME)
    except FileRejected as problem:
        return Refusal(problem.message, problem.fix, problem.choices if isinstance(problem, AmbiguousFile) else ())
    except BaseException as error:  # a panic in Rust is no Exception
        if isinstance(error, MemoryError) or getattr(error, "errno", None):
            raise
        if "limit exceeded" in str(error):  # calamine's own, on the number of cells
            raise MemoryError from None
        if isinstance(error, PasswordError) or sheet_xml.is_encrypted(path):
            return Refusal("The workbook has a password.", "Save a copy without one.")
        return Refusal(f"The file cannot be read as a workbook: {str(error)[:200].rstrip('.')}.", "Save it again.")


def cell_name(line: int, column: int) -> str:
    """`column` counts from 0."""
    letters = ""
    while column >= 0:
        letters, column = chr(ord("A") + column % 26) + letters, column // 26 - 1
    return f"{letters}{line}"


def _choose(book: "CalamineWorkbook", path: Path, wanted: str | None, expected: Collection[str]) -> "CalamineSheet":
    """The sheet that is named. Or else the only visible one that has cells, or that has the `expected` headings."""
    from python_calamine import SheetTypeEnum, SheetVisibleEnum

    sheets = [each for each in book.sheets_metadata if each.typ == SheetTypeEnum.WorkSheet]
    names = [each.name for each in sheets if each.visible == SheetVisibleEnum.Visible]
    load = partial(book.get_sheet_by_name, load_merged_cells=not sheet_xml.is_open_document(path))

    def question(message: str, listed: Sequence[str], fix: str = "") -> AmbiguousFile:
        message = f"{message}: {', '.join(map(short_repr, listed[:20]))}."
        fix = f"Set sheet in the input's ingestion_config. {fix}".strip()
        return AmbiguousFile(message, fix=fix, key="sheet", choices=names)

    candidates = names if wanted is None else [each.name for each in sheets if each.name.lower() == wanted.lower()]
    if wanted and not candidates:
        fix = "Without it, the only sheet that has the product's columns is read."
        raise question(f"The workbook has no sheet {short_repr(wanted)}. It has", names, fix)
    best, headings = None, dict[str, int]()
    for sheet in filter(lambda each: each.start, map(load, candidates)):
        headings[sheet.name] = _count_headings(sheet, expected)
        best = sheet if best is None or headings[sheet.name] > headings[best.name] else best
    if best is None:
        raise FileRejected(f"The sheet {short_repr(wanted)} is empty." if wanted else "The workbook is empty.")
    # A summary may share a few headings. A sheet with most of them may be another month's.
    if len(headings) > 1 and headings[best.name] < 2:
        raise question("The workbook has several sheets", names)
    if len(alike := [name for name, count in headings.items() if 2 * count > headings[best.name]]) > 1:
        raise question("Several sheets have the product's columns", alike, "Or send the one sheet alone.")
    return best


def _count_headings(sheet: "CalamineSheet", expected: Collection[str]) -> int:
    """The most of the `expected` ones that any of its first rows has."""
    head = islice(sheet.iter_rows(), _HEAD_ROWS if expected else 0)
    spelled = ({snake_case(str(cell)[:MAX_HEADING_LENGTH]) for cell in row if cell} for row in head)
    return max((len(row.intersection(expected)) for row in spelled), default=0)


def _layout(path: Path, sheet: "CalamineSheet") -> tuple[list[Merge], Widths]:
    if sheet_xml.is_open_document(path):
        return sheet_xml.open_document_layout(path, sheet.name)
    merges = sorted((top + 1, bottom + 1, left) for (top, left), (bottom, _) in sheet.merged_cell_ranges)
    return merges, sheet_xml.padded_cells(path, sheet.name)


def _write(rows: Iterator[list[Any]], saved: SavedSheet, options: FileOptions, target: Path) -> SavedSheet:
    from python_calamine import CellError

    def error(cell: CellError) -> str:
        if cell.value not in saved.errors:
            saved.errors.append(cell.value)
        return cell.value

    # The csv module writes the other types as they should be.
    spellings: dict[type, Callable[[Any], str]] = {
        float: (lambda number: _number(number).replace(".", ",")) if options.decimal_separator == "," else _number,
        bool: lambda flag: "true" if flag else "false",
        timedelta: _duration,
        CellError: error,
    }
    with target.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file)
        for line, cells in enumerate(rows, 1):
            for place, cell in enumerate(cells):
                if (kind := type(cell)) is str:
                    if _LOOKALIKE.fullmatch(cell) and cell.strip() not in options.null_values:
                        saved.last_lookalikes[place] = line
                    continue
                if kind is float or kind is int:
                    saved.last_numbers[place] = line
                if kind in spellings:
                    cells[place] = spellings[kind](cell)
            writer.writerow(cells)
    return saved


def _rows(
    sheet: "CalamineSheet", area: _Area, merges: Sequence[Merge], padded: Widths, options: FileOptions
) -> Iterator[list[Any]]:
    """Each row from the sheet's first. One that is blank, or is above the area, has no cells."""
    start = area.columns.start - (sheet.start or (0, 0))[1]
    waiting = sorted(merges, reverse=True) if options.merged_cells == "fill_down" else []
    filling: dict[int, tuple[int, Any]] = {}  # by a column's place, the last line and the value of its latest merge
    for line, whole in enumerate(sheet.iter_rows(preserve_errors=True, empty_as_none=True), 1):
        cells: list[Any] = whole[start : start + len(area.columns)]
        if line == area.lines.stop:
            if 2 * cells.count(None) < len(cells):
                message = f"The range ends at row {line - 1}, and the table goes on in row {line}."
                raise FileRejected(message, fix="Take the last row out of range. For totals, set footer_rows.")
            return
        for place, lines in padded.items():
            if line < len(lines) and lines[line] and type(number := cells[place]) in (int, float) and number % 1 == 0:
                cells[place] = f"{number:0{lines[line]}.0f}"
        while waiting and waiting[-1][0] <= line:
            _, bottom, column = waiting.pop()
            filling[column - area.columns.start] = bottom, cells[column - area.columns.start]
        if line < area.lines.start or cells.count(None) == len(cells):
            cells = []
        for place, (bottom, value) in filling.items():
            if cells and line <= bottom:
                cells[place] = value
        yield cells


def _number(number: float) -> str:
    """With the 15 digits that a spreadsheet shows, so that the result of 0.1 + 0.2 is 0.3."""
    return str(int(number)) if number.is_integer() and abs(number) <= 2**53 else f"{number:.15g}"


def _duration(length: timedelta) -> str:
    minutes, seconds = divmod(abs(length).total_seconds(), 60)
    fraction = f"{seconds % 1:.3f}"[1:] if seconds % 1 else ""
    return f"{'-' * (length.days < 0)}{minutes // 60:02.0f}:{minutes % 60:02.0f}:{int(seconds):02}{fraction}"
