"""A workbook's sheet, read as the CSV file that it is saved to, so that titles and totals follow the same rules."""

from collections.abc import Collection
from dataclasses import replace
from datetime import timedelta
from functools import partial
from pathlib import Path
from uuid import uuid4

import pyarrow as pa
import pyarrow.compute as pc
from pydantic import TypeAdapter

from engine.compute import LimitExceeded, Limits, LogicError
from engine.compute.log import OutputLog
from engine.compute.sandbox import Sandbox
from engine.manifests import limits
from engine.manifests.arrow import from_arrow
from engine.manifests.column_types import ColumnType
from engine.manifests.models.ingestion import FileOptions
from engine.sources.errors import AmbiguousFile, FileRejected
from engine.sources.files import csv_file
from engine.sources.files.csv_layout import CsvLayout, sheet_layout
from engine.sources.files.csv_rows import rows
from engine.sources.files.headings import snake_case
from engine.sources.files.sheets import SAVED_NAME, Refusal, SavedSheet, cell_name, save_sheet
from engine.sources.values.columns import TypeResolver

_TIMEOUT = timedelta(minutes=30)


def parse(path: Path, options: FileOptions, hints: pa.Schema, scratch: Path) -> TypeResolver:
    """The sheet's cells, still as text."""
    expected = {*options.columns, *hints.names}
    saved, sheet = as_csv(path, options, scratch, expected)
    layout = sheet_layout(saved, options, expected)
    types = _expected_types(layout, options, hints)
    numeric = {place for place, each in types.items() if each.is_numeric}
    if numeric.intersection(sheet.padded):
        saved, sheet = as_csv(path, options, scratch, expected, numeric)  # an hour that shows as 07 is still 7
    try:
        table = csv_file.parse(saved, options.model_copy(update={"quote": '"'}), hints, scratch, layout)
    except FileRejected as problem:
        _refuse_merges(sheet, options, layout.header.line, layout.header.line)  # the likelier cause
        problem.fix += " If the sheet has more than the table, set range."
        raise
    if any(bottom >= layout.header.line for _, bottom, _ in sheet.merges):
        _refuse_merges(sheet, options, layout.header.line, _last_line(saved, layout, table))
    _refuse_errors(sheet, table)

    names = csv_file.names_of(layout, options, hints)
    texts = {names[place] for place, line in sheet.last_lookalikes.items() if line > layout.header.line}
    stated = options.model_copy(update={"header_row": layout.header.line}) if layout.header.line > 1 else options
    # Beside cells that are numbers, which we spell with a point, no local notation is looked for unless one is named.
    spelled = numeric - {place for place, line in sheet.last_numbers.items() if line > layout.header.line}
    local = {names[place] for place, each in types.items() if each.is_temporal or place in spelled}
    delimiter = options.decimal_separator and ","
    return replace(table, options=stated, delimiter=delimiter, quoted=texts, is_sheet=True, typed_as_text=local)


def as_csv(
    path: Path, options: FileOptions, scratch: Path, expected: Collection[str], numeric: Collection[int] = ()
) -> tuple[Path, SavedSheet]:
    """In the sandbox: calamine holds a whole sheet in memory, and ends its process if it cannot."""
    path, folder = path.resolve(), (scratch / uuid4().hex).resolve()
    allowed = Limits(limits.WORKBOOK_MEMORY.value, _TIMEOUT, disk=limits.UNPACKED_BYTES.value)
    task = partial(save_sheet, path, options, expected, numeric)
    try:
        with Sandbox(task, readable=[path], folder=folder, limits=allowed, log=OutputLog()) as sandbox:
            found = sandbox.result(TypeAdapter[SavedSheet | Refusal](SavedSheet | Refusal))
    except (LimitExceeded, LogicError):
        raise FileRejected(
            "The sheet is too large to read. Every cell up to its last row and column counts, even an empty one.",
            fix="Delete any stray cell far from the table, or save the sheet as CSV. "
            f"An operator can raise {limits.WORKBOOK_MEMORY.setting}.",
        ) from None
    if isinstance(found, SavedSheet):
        return folder / SAVED_NAME, found
    if found.sheets:
        raise AmbiguousFile(found.message, fix=found.fix, key="sheet", choices=found.sheets)
    raise FileRejected(found.message, fix=found.fix)


def _expected_types(layout: CsvLayout, options: FileOptions, hints: pa.Schema) -> dict[int, ColumnType]:
    """By each column's place."""
    types = {field.name: from_arrow(field.type) for field in hints} | options.columns
    return {place: each for place, heading in enumerate(layout.headings) if (each := types.get(snake_case(heading)))}


def _last_line(saved: Path, layout: CsvLayout, table: TypeResolver) -> int:
    """Of the rows that are loaded, which leave out any footer."""
    body = zip(range(table.spool.row_count), rows(saved, layout.dialect, after=layout.header.line), strict=False)
    return max((row.line for _, row in body), default=layout.header.line)


def _refuse_merges(sheet: SavedSheet, options: FileOptions, first: int, last: int) -> None:
    for top, bottom, column in () if options.merged_cells else sheet.merges:
        if bottom >= first and top <= last:
            raise AmbiguousFile(
                f"Cell {cell_name(top, column)} is merged with others, which could share its value or have none.",
                line=max(top, first),
                fix="Unmerge the cells, or set merged_cells in the input's ingestion_config: "
                "fill_down gives the value to each row, and keep_first to the first cell only.",
                key="merged_cells",
            ) from None


def _refuse_errors(sheet: SavedSheet, table: TypeResolver) -> None:
    """Those that are listed in null_values, or are in a title or a footer, are not among the table's values."""
    errors = pa.array(sheet.errors, pa.string())
    for name in table.spool.names if errors else ():
        for values in table.spool.values(name):
            if found := values.filter(pc.is_in(values, errors)).to_pylist():
                raise AmbiguousFile(
                    f"Column {name} has the error {found[0]}, and not a value.",
                    line=table.line_of(name, found[0]),
                    fix=f'Correct the cell. If it means no value, list "{found[0]}" in null_values.',
                    key="null_values",
                    likely=[*table.options.null_values, *found],
                )
