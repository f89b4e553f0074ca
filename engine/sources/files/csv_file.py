"""CSV: DuckDB reads every cell as text, strictly, and the columns are typed afterwards."""

from collections.abc import Iterator
from contextlib import suppress
from functools import partial, reduce
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory

import duckdb
import pyarrow as pa
import pyarrow.compute as pc

from engine import duck
from engine.manifests.models.ingestion import FileOptions
from engine.sources.errors import FileRejected
from engine.sources.files import csv_stray_rows
from engine.sources.files.csv_footer import MAX_FOOTER_ROWS, FooterDetector
from engine.sources.files.csv_layout import CsvLayout, find_layout
from engine.sources.files.csv_rows import MAX_ROW_BYTES, CsvRow, rows
from engine.sources.files.headings import column_names
from engine.sources.values.columns import TypeResolver
from engine.sources.values.spool import Spool, trimmed

_BATCH_BYTES = 4 * 2**20
_BATCH_BYTES_PER_COLUMN = 32 * 2**10  # each column of a batch costs some Python, so wide batches are larger
_MAX_COLUMNS_IN_PARALLEL = 250  # each thread holds 2,048 cells of every column, several times over


def names_of(layout: CsvLayout, options: FileOptions, hints: pa.Schema) -> list[str]:
    return column_names(layout.headings, {*options.columns, *hints.names}, line=layout.header.line)


def parse(
    path: Path, options: FileOptions, hints: pa.Schema, scratch: Path, layout: CsvLayout | None = None
) -> TypeResolver:
    """The table's cells, still as text. Its options state the delimiter and the header's line, if they are unusual."""
    expected = {*options.columns, *hints.names}
    layout = layout or find_layout(path, options, expected)
    names = names_of(layout, options, hints)
    body = partial(rows, path, layout.dialect, after=layout.header_end)

    def line_of(name: str, value: str) -> int | None:
        position = names.index(name)
        return next((r.line for r in body() if "".join(r.cells[position:][:1]).strip() == value), None)

    def line_of_row(index: int) -> int | None:
        return next((row.line for row in islice(body(), index, None)), None)

    with TemporaryDirectory(dir=scratch) as folder:
        # Under a name of ours: DuckDB would expand a * in the user's, and unpack a .gz.
        source = Path(folder) / "rows.csv"
        spool, ragged = None, []
        # DuckDB takes the first line end for the file's own, even within a heading, and then finds no row.
        if not (options.encoding or layout.header.line > 1 or len(layout.header.lines) > 1 or layout.padded):
            source.symlink_to(path.resolve())
            with suppress(duckdb.InvalidInputException):
                spool, may_hide_rows = _spool(source, layout, names, options, scratch)
            source.unlink()
        if spool is None:
            ragged = _rewrite_as_clean_csv(body(), layout, source)
            try:
                spool, may_hide_rows = _spool(source, layout, names, options, scratch)
            except duckdb.Error as error:
                raise FileRejected(f"The file is not valid CSV: {str(error).splitlines()[0]}") from None

    if may_hide_rows:
        csv_stray_rows.refuse_hidden_rows(body(), layout.dialect.delimiter)
    footer_rows = FooterDetector(spool, ragged, line_of_row).rows_to_leave_out(options.footer_rows)
    if footer_rows < len(ragged):
        raise _wrong_width(ragged[0], layout, at_end=True)
    spool.drop_last_rows(footer_rows - len(ragged))
    csv_stray_rows.refuse_strays(spool, layout.header, body)

    for position, (heading, name) in enumerate(zip(layout.headings, names, strict=True)):
        if heading.strip():
            continue
        if not (value := spool.first_value(name)):
            spool.drop_column(name)
        # The first is often an index, which pandas and R leave unnamed. In another, values may have slipped a cell.
        elif position and not (name in expected if expected else options.header_row):
            or_quote = "" if layout.dialect.is_sheet else ", or quote the cells that hold the delimiter"
            raise FileRejected(
                f"Column {position + 1} has values, but no heading on line {layout.header.line}.",
                line=line_of(name, value),
                fix=f"Give it a heading{or_quote}. "
                f"To keep it unnamed, declare {name} in columns. If the headings are elsewhere, set header_row.",
                key="header_row",
            )
    found: dict[str, object] = {"delimiter": layout.dialect.delimiter} if layout.dialect.delimiter != "," else {}
    found |= {"header_row": layout.header.line} if layout.header.line > 1 else {}
    return TypeResolver(spool, options.model_copy(update=found), hints, layout.dialect.delimiter, line_of=line_of)


def _rewrite_as_clean_csv(body: Iterator[CsvRow], layout: CsvLayout, target: Path) -> list[CsvRow]:
    """Copy the rows as UTF-8, with one kind of line end and nothing between them.

    Stops at the first row with the wrong number of cells, and returns the rows from there on, as a possible footer.
    """
    width, delimiter, quote = len(layout.headings), layout.dialect.delimiter, layout.dialect.quote or ""

    def quoted(cell: str) -> str:
        return quote + cell.replace(quote, 2 * quote) + quote if cell else ""

    with target.open("w", encoding="utf-8", newline="") as file:
        file.write(delimiter.join("h" * width) + "\n")
        for row in body:
            if len(row.cells) != width:
                ragged = [row, *islice(body, MAX_FOOTER_ROWS)]
                if len(ragged) > MAX_FOOTER_ROWS:
                    raise _wrong_width(row, layout, at_end=False)
                return ragged
            file.write((delimiter.join(map(quoted, row.cells)) if layout.padded else row.raw) + "\n")
    return []


def _wrong_width(row: CsvRow, layout: CsvLayout, *, at_end: bool) -> FileRejected:
    footer = " If it is a note below the table, set footer_rows." if at_end else ""
    return FileRejected(
        f"The row has {len(row.cells)} cell{'s' * (len(row.cells) != 1)}, "
        f"and the header on line {layout.header.line} has {len(layout.headings)}.",
        line=row.line,
        fix=f"Correct the row, and quote any cell that holds {layout.dialect.delimiter!r}. "
        f"If that is not the file's separator, set delimiter in the input's ingestion_config.{footer}",
    )


def _spool(path: Path, layout: CsvLayout, names: list[str], options: FileOptions, scratch: Path) -> tuple[Spool, bool]:
    """The cells, and whether a stray quote may have joined rows."""
    delimiter, quote = layout.dialect.delimiter, duck.literal(layout.dialect.quote or "")

    def scan(*settings: str) -> str:
        columns = ", ".join(f"c{position}: 'VARCHAR'" for position in range(len(names)))
        return (
            f"read_csv({duck.literal(path)}, auto_detect = false, strict_mode = true, header = true, "
            f"columns = {{{columns}}}, delim = {duck.literal(delimiter)}, quote = {quote}, escape = {quote}, "
            f"comment = '', hive_partitioning = false, max_line_size = {MAX_ROW_BYTES}, "
            f"buffer_size = {MAX_ROW_BYTES}, {', '.join(settings)})"
        )

    spool, may_hide_rows = Spool(scratch), False
    spool.add_empty_columns(names)
    batch_bytes = max(_BATCH_BYTES, _BATCH_BYTES_PER_COLUMN * len(names))
    batch_rows = max(256, batch_bytes // (16 * len(names) + len(layout.header.raw)))
    nulls = pa.array(options.null_values, pa.string())
    with duck.connect(
        threads=2 if len(names) <= _MAX_COLUMNS_IN_PARALLEL else 1,
        async_threads=0,
        memory_limit=f"{96 + len(names)}MB",  # DuckDB keeps what it has read up to this, and needs more for each column
        enable_external_file_cache=False,
        temp_directory=str(path.parent),
    ) as connection:
        # Even when strict, DuckDB forgives a surplus cell if it is null. That is how an unquoted
        # delimiter looks in a row whose last cell is empty, so read once with nothing null.
        connection.execute(f"SELECT count(*) FROM {scan('nullstr = chr(1)')}").fetchall()
        relation = connection.sql(f"FROM {scan(f'allow_quoted_nulls = {layout.all_quoted}')}")
        for batch in _batches(relation, batch_rows):
            cells = _without_blank_rows(batch).columns
            if not (options.quote or may_hide_rows):
                may_hide_rows = any(csv_stray_rows.may_hide_rows(each, delimiter, len(names)) for each in cells)
            if nulls:
                cells = [pc.if_else(pc.is_in(pc.utf8_trim_whitespace(c), nulls), None, c) for c in cells]
            spool.add(dict(zip(names, cells, strict=True)), len(cells[0]))
    return spool, may_hide_rows


def _batches(relation: duckdb.DuckDBPyRelation, batch_rows: int) -> Iterator[pa.RecordBatch]:
    try:
        yield from relation.to_arrow_reader(batch_rows)
    except OSError as error:  # as which Arrow reports whatever goes wrong in a stream
        raise duckdb.InvalidInputException(str(error)) from None


def _without_blank_rows(batch: pa.RecordBatch) -> pa.RecordBatch:
    if not trimmed(batch.column(0)).null_count:
        return batch
    return batch.filter(reduce(pc.or_, (trimmed(cells).is_valid() for cells in batch.columns)))
