"""Workbooks and zips, made from their contents."""

import io
import subprocess
import zipfile
from dataclasses import dataclass

import xlsxwriter


@dataclass
class Error:
    text: str


@dataclass
class Merged:
    value: object
    rows: int = 1
    columns: int = 1


@dataclass
class Formatted:
    value: object
    format: str


def workbook(hidden=(), **sheets):
    """An .xlsx file's bytes, with each sheet's rows. Text that starts with = is a formula that has no result."""
    with xlsxwriter.Workbook(file := io.BytesIO(), {"default_date_format": "dd/mm/yyyy hh:mm"}) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            if name in hidden:
                sheet.hide()
            for line, cells in rows.items() if isinstance(rows, dict) else enumerate(rows):
                for column, cell in cells.items() if isinstance(cells, dict) else enumerate(cells):
                    if isinstance(cell, Merged):
                        sheet.merge_range(line, column, line + cell.rows - 1, column + cell.columns - 1, cell.value)
                    elif isinstance(cell, Formatted):
                        sheet.write(line, column, cell.value, book.add_format({"num_format": cell.format}))
                    elif isinstance(cell, Error):
                        sheet.write_formula(line, column, "=NA()", None, cell.text)
                    else:
                        sheet.write(line, column, cell)
    return file.getvalue()


def saved_by_libreoffice(path, suffix):
    folder = path.parent / "saved"
    profile = f"-env:UserInstallation={(path.parent / 'profile').as_uri()}"
    command = ["soffice", profile, "--headless", "--convert-to", suffix, "--outdir", folder, path]
    subprocess.run(command, check=True, capture_output=True)
    return folder / f"{path.stem}.{suffix}"


def zipped(files):
    with zipfile.ZipFile(file := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return file.getvalue()
