"""What calamine does not tell of a workbook, read from its XML."""

import re
import zlib
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from xml.etree import ElementTree
from xml.parsers import expat
from zipfile import BadZipFile, ZipFile

Merge = tuple[int, int, int]  # its first and last rows, from 1, and its first column, from 0
# By column, from 0, and then by row, from 1: the digits to which a cell's format pads it with zeros, or else 0.
Widths = dict[int, bytearray]

_TABLE = "urn:oasis:names:tc:opendocument:xmlns:table:1.0 "
# A cell with a formula, and then no result. An empty result is one only in a cell that is marked as text.
_CALL = rb"[^>]*><f\b[^>]*(?:/>|>[^<]*</f>)"
_FORMULA = rb'<c r="(\w+)"(?:' + _CALL + rb'</c>|(?![^>]*t="str")' + _CALL + rb"(?:<v ?/>|<v>%b</v>))"
_PADDED_FORMAT = re.compile(r"0[-0\\ ]{0,40}0(;.*)?")  # such as 00000, and 000\-00\-0000


def is_open_document(path: Path) -> bool:
    return "content.xml" in _part_names(path)


def is_encrypted(path: Path) -> bool:
    if "META-INF/manifest.xml" in _part_names(path):
        with suppress(BadZipFile, zlib.error), ZipFile(path) as archive:
            return b"encryption-data" in archive.read("META-INF/manifest.xml")
    return "EncryptedPackage".encode("utf-16-le") in path.read_bytes()


def uncalculated_cell(path: Path, sheet: str) -> str | None:
    """A formula that a library wrote with no result, or with 0 for one. calamine would give that as its value."""
    if not (part := _sheet_part(path, sheet)):
        return None
    with ZipFile(path) as archive:
        book = ElementTree.fromstring(archive.read("xl/workbook.xml"))
        awaits_calculation = book.find("{*}calcPr[@fullCalcOnLoad='1']") is not None
        pattern = re.compile(_FORMULA % (b"0?" if awaits_calculation else b""))
        found = (pattern.search(text) for text in _windows(archive, part) if b"<f" in text)
        return next((cell[1].decode() for cell in found if cell), None)


def padded_cells(path: Path, sheet: str) -> Widths:
    """Of an .xlsx file, where a postcode is often the number 1067 in the format 00000."""
    widths: Widths = defaultdict(bytearray)
    if not (part := _sheet_part(path, sheet)) or "xl/styles.xml" not in _part_names(path):
        return widths
    with ZipFile(path) as archive:
        styles = ElementTree.fromstring(archive.read("xl/styles.xml"))
        codes = {each.get("numFmtId"): each.get("formatCode", "") for each in styles.iterfind("{*}numFmts/*")}
        used = (codes.get(each.get("numFmtId"), "") for each in styles.iterfind("{*}cellXfs/*"))
        digits = {
            b"%d" % style: code.partition(";")[0].count("0")
            for style, code in enumerate(used)
            if _PADDED_FORMAT.fullmatch(code)
        }
        cell = re.compile(rb'<c r="([A-Z]{1,3})(\d{1,7})"[^>]*? s="(%b)"[^>]*(?<!/)>' % b"|".join(digits))
        for text in _windows(archive, part) if digits else ():
            for letters, line, style in cell.findall(text):
                _set_width(widths[column_number(letters.decode())], range(int(line), int(line) + 1), digits[style])
    return widths


def open_document_layout(path: Path, sheet: str) -> tuple[list[Merge], Widths]:
    """Its cells hold the text that they show, which tells the zeros before a number."""
    merges: list[Merge] = []
    widths: Widths = defaultdict(bytearray)
    is_wanted, line, next_line, column, next_column = False, 0, 1, 0, 0

    def visit(tag: str, attributes: dict[str, str]) -> None:
        nonlocal is_wanted, line, next_line, column, next_column

        def count(name: str) -> int:
            return int(attributes.get(f"{_TABLE}number-{name}", 1))

        match tag.removeprefix(_TABLE):
            case "table":
                is_wanted, next_line = attributes.get(f"{_TABLE}name") == sheet, 1
            case "table-row":
                line, next_line, next_column = next_line, next_line + count("rows-repeated"), 0
            case "table-cell" | "covered-table-cell" if is_wanted:
                column, next_column = next_column, next_column + count("columns-repeated")
                if count("rows-spanned") > 1 or count("columns-spanned") > 1:
                    merges.append((line, line + count("rows-spanned") - 1, column))

    def read_text(text: str) -> None:
        if is_wanted and text.startswith("0") and re.fullmatch(r"0[-\d ]{0,40}\d", text):
            for each in range(column, next_column):
                _set_width(widths[each], range(line, next_line), sum(map(str.isdigit, text)))

    with ZipFile(path) as archive:
        # Much faster than parsing.
        if any(re.search(rb"-spanned|<text:p>0[-\d ]+<", text) for text in _windows(archive, "content.xml")):
            parser = expat.ParserCreate(namespace_separator=" ")
            parser.StartElementHandler, parser.CharacterDataHandler, parser.buffer_text = visit, read_text, True
            with archive.open("content.xml") as file:
                parser.ParseFile(file)
    return merges, widths


def column_number(letters: str) -> int:
    """From 0."""
    return sum((ord(letter) - ord("A") + 1) * 26**power for power, letter in enumerate(reversed(letters))) - 1


def _set_width(column: bytearray, lines: range, width: int) -> None:
    column.extend(bytes(max(0, lines.stop - len(column))))
    column[lines.start : lines.stop] = bytes([width]) * len(lines)


def _sheet_part(path: Path, sheet: str) -> str | None:
    """The name of a sheet's XML within an .xlsx file. None for the other formats."""
    if not {"xl/workbook.xml", "xl/_rels/workbook.xml.rels"} <= set(names := _part_names(path)):
        return None
    with ZipFile(path) as archive:
        book = ElementTree.fromstring(archive.read("xl/workbook.xml"))
        links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    described = (each.attrib for each in book.iterfind("{*}sheets/{*}sheet") if each.get("name") == sheet)
    ids = [value for attributes in described for key, value in attributes.items() if key.endswith("}id")]
    targets = tuple(each.get("Target", "").lstrip("./") for each in links if each.get("Id") in ids)
    return next((name for name in names if name.endswith(targets)), None)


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
