"""CSV, JSON and Parquet files and workbooks, packed or not, as people really save them."""

import codecs
from collections.abc import Collection, Iterator
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import duckdb
import pyarrow as pa

from engine.manifests.models.ingestion import FileFormat, FileOptions
from engine.sources.errors import FileLacksColumns, FileRejected, InputRejected
from engine.sources.files import archives, csv_file, json_file, parquet_file, workbook
from engine.sources.files.headings import snake_case
from engine.sources.renames import apply_renames, with_new_names
from engine.sources.values.columns import TypeResolver

__all__ = ["FileRejected", "format_of", "needs_sheet", "opened", "parse_text", "read_file", "snake_case"]

# A workbook is another way to send the table of a CSV file.
SUFFIXES: dict[FileFormat, tuple[str, ...]] = {
    "csv": (".csv", ".tsv", ".txt", ".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"),
    "json": (".json", ".jsonl", ".ndjson"),
    "parquet": (".parquet",),
}
PACKED_SUFFIXES = (".gz", ".zip")


def format_of(name: str | Path, content: Path | None = None) -> FileFormat:
    """By a file's name, or by that of the file inside it if its `content` is a zip."""
    plain = (content and archives.inner_name(content)) or str(name)
    plain = plain.lower().removesuffix(".zip").removesuffix(".gz")
    return next((format for format, suffixes in SUFFIXES.items() if plain.endswith(suffixes)), "csv")


def read_file(
    path: Path,
    *,
    format: FileFormat,
    config: FileOptions | None = None,
    hints: pa.Schema | None = None,
    scratch: Path,
    require_declared: bool = True,
) -> pa.RecordBatchReader:
    """A file's rows. The whole file is checked first, so any FileRejected is raised before a row is read.

    A column that `config` does not declare takes its type from `hints` if all its values fit.
    """
    config = config or FileOptions()
    declared = {snake_case(name): column_type for name, column_type in config.columns.items()}
    renamed = {snake_case(new): snake_case(old) for new, old in config.renamed_columns.items()}
    hinted = {field.name: field.type for field in hints or ()}
    options = config.model_copy(update={"columns": with_new_names(declared, renamed)})
    hints = pa.schema(with_new_names(hinted, renamed).items())
    with opened(path, format, config, scratch) as (plain, folder):
        if format == "parquet":
            reader = parquet_file.read(plain, options, hints, folder)
        else:
            reader = parse_text(plain, format, options, hints, folder).reader()
    reader = apply_renames(reader, renamed) if renamed else reader
    names = reader.schema.names
    tolerated = {*names, *map(snake_case, config.optional_columns)}
    if require_declared and (missing := [name for name in declared if name not in tolerated]):
        raise FileLacksColumns(
            f"The file has no column {', '.join(missing)}. It has: {', '.join(names)}.",
            missing=missing,
            found=names,
            fix="Add the column to the file, or take it out of the input's columns.",
        )
    return reader


def needs_sheet(path: Path, config: FileOptions, columns: Collection[str], scratch: Path) -> bool:
    """Whether it takes its name to find the stated sheet, once its `columns` are expected."""
    with opened(path, "csv", config, scratch) as (plain, folder), suppress(FileRejected):
        _, found = workbook.as_csv(plain, config.model_copy(update={"sheet": None}), folder, columns)
        return found.name.lower() != str(config.sheet).lower()
    return True


def parse_text(plain: Path, format: FileFormat, options: FileOptions, hints: pa.Schema, folder: Path) -> TypeResolver:
    """The cells of an `opened` file that is not Parquet."""
    if archives.is_workbook(plain):
        return workbook.parse(plain, options, hints, folder)
    return (json_file.parse if format == "json" else csv_file.parse)(plain, options, hints, folder)


@contextmanager
def opened(path: Path, format: FileFormat, config: FileOptions, scratch: Path) -> Iterator[tuple[Path, Path]]:
    """The file unpacked, and a folder for reading it. Whatever goes wrong in reading it becomes a FileRejected."""
    scratch.mkdir(parents=True, exist_ok=True)
    # Parquet's rows come from the file later. Those of the others are all set aside by the end of the block.
    with nullcontext(str(scratch)) if format == "parquet" else TemporaryDirectory(dir=scratch) as folder:
        plain = archives.unpack(path, Path(folder))
        _check_signature(plain, format, config.encoding)
        try:
            yield plain, Path(folder)
        except InputRejected as error:
            raise error if isinstance(error, FileRejected) else FileRejected(error.message, fix=error.fix) from None
        except (ValueError, RecursionError, pa.ArrowException, duckdb.DataError, duckdb.ProgrammingError) as error:
            raise FileRejected(f"The file cannot be read as {format}: {error}") from error


def _check_signature(path: Path, format: FileFormat, encoding: str | None) -> None:
    with path.open("rb") as file:
        start = file.read(4)
    if not start:
        raise FileRejected("The file is empty.")
    if format != "csv" and archives.is_workbook(path):
        fix = f"Send a {format} file. An input whose format is csv takes workbooks."
        raise FileRejected(f"The file is a workbook, and the input's format is {format}.", fix=fix)
    if encoding and start.startswith(codecs.BOM_UTF8) and not codecs.lookup(encoding).name.startswith("utf-8"):
        fix = f"Save it as {encoding}, or take encoding out of the input's ingestion_config."
        raise FileRejected(
            f"The file is marked as UTF-8, and the input's encoding is {encoding}.", fix=fix, key="encoding"
        )
    if (start == b"PAR1") != (format == "parquet"):
        found = "is not Parquet" if format == "parquet" else "is Parquet"
        fix = f"Send a {format} file, or change the input's format."
        raise FileRejected(f"The file {found}, and the input's format is {format}.", fix=fix)
