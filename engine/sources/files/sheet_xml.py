"""What calamine does not tell of a workbook, read from its XML."""

import re
from collections.abc import Iterator
from pathlib import Path
from xml.etree import ElementTree
from xml.parsers import expat
from zipfile import ZipFile

Merge = tuple[int, int, int]  # its first and last rows, from 1, and its first column, from 0

_TABLE = "urn:oasis:names:tc:opendocument:xmlns:table:1.0 "
# A cell with a formula, and then no result. An empty result is one only in a cell that is marked as text.
_CALL = rb"[^>]*><f\b[^>]*(?:/>|>[^<]*</f>)"
_FORMULA = rb'<c r="(\w+)"(?:' + _CALL + rb'</c>|(?![^>]*t="str")' + _CALL + rb"(?:<v ?/>|<v>%b</v>))"


def is_open_document(path: Path) -> bool:
    return "content.xml" in _part_names(path)


def is_encrypted(path: Path) -> bool:
    return "EncryptedPackage".encode("utf-16-le") in path.read_bytes()


def uncalculated_cell(path: Path, sheet: str) -> str | None:
    """A formula that a library wrote with no result, or with 0 for one. calamine would give that as its value."""
    if not {"xl/workbook.xml", "xl/_rels/workbook.xml.rels"} <= set(names := _part_names(path)):
        return None
    with ZipFile(path) as archive:
        book = ElementTree.fromstring(archive.read("xl/workbook.xml"))
        links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
        described = (each.attrib for each in book.iterfind("{*}sheets/{*}sheet") if each.get("name") == sheet)
        ids = [value for attributes in described for key, value in attributes.items() if key.endswith("}id")]
        targets = tuple(each.get("Target", "").lstrip("./") for each in links if each.get("Id") in ids)
        if not (part := next((name for name in names if name.endswith(targets)), None)):
            return None
        awaits_calculation = book.find("{*}calcPr[@fullCalcOnLoad='1']") is not None
        pattern = re.compile(_FORMULA % (b"0?" if awaits_calculation else b""))
        found = (pattern.search(text) for text in _windows(archive, part) if b"<f" in text)
        return next((cell[1].decode() for cell in found if cell), None)


def open_document_merges(path: Path, sheet: str) -> list[Merge]:
    merges: list[Merge] = []
    is_wanted, line, next_line, column = False, 0, 1, 0

    def visit(tag: str, attributes: dict[str, str]) -> None:
        nonlocal is_wanted, line, next_line, column

        def count(name: str) -> int:
            return int(attributes.get(f"{_TABLE}number-{name}", 1))

        match tag.removeprefix(_TABLE):
            case "table":
                is_wanted, next_line = attributes.get(f"{_TABLE}name") == sheet, 1
            case "table-row":
                line, next_line, column = next_line, next_line + count("rows-repeated"), 0
            case "table-cell" | "covered-table-cell" if is_wanted:
                if count("rows-spanned") > 1 or count("columns-spanned") > 1:
                    merges.append((line, line + count("rows-spanned") - 1, column))
                column += count("columns-repeated")

    with ZipFile(path) as archive:
        if not any(b"-spanned" in text for text in _windows(archive, "content.xml")):  # much faster than parsing
            return []
        parser = expat.ParserCreate(namespace_separator=" ")
        parser.StartElementHandler = visit
        with archive.open("content.xml") as file:
            parser.ParseFile(file)
    return merges


def _windows(archive: ZipFile, part: str) -> Iterator[bytes]:
    """A part in pieces, which overlap by more than the longest formula."""
    text = b""
    with archive.open(part) as file:
        while chunk := file.read(2**22):
            yield (text := text[-(2**16) :] + chunk)


def _part_names(path: Path) -> list[str]:
    with path.open("rb") as file:
        if file.read(2) != b"PK":  # an .xls may have a zip inside it, for its theme
            return []
    with ZipFile(path) as archive:
        return archive.namelist()
