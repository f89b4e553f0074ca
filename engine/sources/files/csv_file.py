"""CSV: DuckDB reads every cell as text, strictly, and the columns are typed afterwards."""

from collections.abc import Iterator
from contextlib import closing
from functools import reduce
from pathlib import Path
from tempfile import TemporaryDirectory

import duckdb
import pyarrow as pa
import pyarrow.compute as pc

from engine import duck
from engine.manifests.models.ingestion import FileOptions
from engine.sources.errors import FileProblem
from engine.sources.files.csv_layout import MAX_ROW_BYTES, CsvLayout, Row, find_layout, rows
from engine.sources.files.csv_strays import refuse_strays
from engine.sources.files.headings import column_names
from engine.sources.values.columns import Columns
from engine.sources.values.spool import Spool, trimmed

_BATCH_BYTES = 4 * 2**20


def read(path: Path, options: FileOptions, hints: pa.Schema, scratch: Path) -> pa.RecordBatchReader:
    encoding = options.encoding or "utf-8"
    layout = find_layout(path, encoding, options.delimiter, {*options.columns, *hints.names})
    names = column_names(layout.headings, line=layout.header.line)

    def body() -> Iterator[Row]:
        end_of_header = layout.header.line + len(layout.header.raw.encode().splitlines()) - 1
        with closing(rows(path, encoding, layout.delimiter, after=end_of_header)) as found:
            yield from found

    def line_of(name: str, value: str) -> int | None:
        position = names.index(name)
        return next((r.line for r in body() if "".join(r.cells[position:][:1]).strip() == value), None)

    spool = Spool(scratch)
    with TemporaryDirectory(dir=scratch) as folder:
        # Under a name of ours: DuckDB would expand a * in the user's, and unpack a .gz.
        source = Path(folder) / "rows.csv"
        source.symlink_to(path.resolve())
        try:
            if options.encoding or layout.header.line > 1 or layout.padded:
                raise duckdb.InvalidInputException("not a plain file")
            _spool(source, layout, names, options, spool)
        except duckdb.InvalidInputException:
            source.unlink()
            _tidy(body(), layout, source)
            spool = Spool(scratch)
            try:
                _spool(source, layout, names, options, spool)
            except duckdb.Error as error:
                raise FileProblem(f"The file is not valid CSV: {str(error).splitlines()[0]}") from None

    columns = Columns(spool, options, hints, layout.delimiter, line_of=line_of)
    types = dict(columns.settle())
    for position, (heading, name) in enumerate(zip(layout.headings, names, strict=True)):
        if heading.strip():
            continue
        if (values := next(spool.values(name), None)) is None:
            del types[name]
        elif position:  # the first is often an index, which pandas and R leave unnamed
            raise FileProblem(
                f"Column {position + 1} has values, but no heading on line {layout.header.line}.",
                line=line_of(name, values[0].as_py()),
                fix="Give it a heading, or quote the cells that hold the delimiter.",
            )
    refuse_strays(spool, types, layout.header, body())
    return columns.reader(types)


def _tidy(body: Iterator[Row], layout: CsvLayout, target: Path) -> None:
    """Copy the rows as UTF-8 with one kind of line end and nothing between them, or say which is wrong."""
    width = len(layout.headings)
    with target.open("w", encoding="utf-8", newline="") as file:
        file.write(layout.delimiter.join("h" * width) + "\n")
        for row in body:
            if len(row.cells) != width:
                raise FileProblem(
                    f"The row has {len(row.cells)} cell{'s' * (len(row.cells) != 1)}, "
                    f"and the header on line {layout.header.line} has {width}.",
                    line=row.line,
                    fix=f"Correct the row, and quote any cell that holds {layout.delimiter!r}. "
                    "If that is not the file's separator, set delimiter in the input's ingestion_config.",
                )
            if layout.padded:
                quoted = ('"' + cell.replace('"', '""') + '"' if cell else "" for cell in row.cells)
                file.write(layout.delimiter.join(quoted) + "\n")
            else:
                file.write(row.raw + "\n")


def _spool(path: Path, layout: CsvLayout, names: list[str], options: FileOptions, spool: Spool) -> None:
    def scan(*settings: str) -> str:
        columns = ", ".join(f"c{position}: 'VARCHAR'" for position in range(len(names)))
        return (
            f"read_csv({duck.literal(path)}, auto_detect = false, strict_mode = true, header = true, "
            f"columns = {{{columns}}}, delim = {duck.literal(layout.delimiter)}, quote = '\"', escape = '\"', "
            f"comment = '', hive_partitioning = false, max_line_size = {MAX_ROW_BYTES}, "
            f"buffer_size = {MAX_ROW_BYTES}, {', '.join(settings)})"
        )

    spool.add({name: pa.array([], pa.string()) for name in names}, 0)
    batch_rows = max(256, _BATCH_BYTES // (16 * len(names) + len(layout.header.raw)))
    nulls = pa.array(options.null_values, pa.string())
    with duck.connect(
        threads=2,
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
            if nulls:
                cells = [pc.if_else(pc.is_in(pc.utf8_trim_whitespace(c), nulls), None, c) for c in cells]
            spool.add(dict(zip(names, cells, strict=True)), len(cells[0]))


def _batches(relation: duckdb.DuckDBPyRelation, batch_rows: int) -> Iterator[pa.RecordBatch]:
    try:
        yield from relation.to_arrow_reader(batch_rows)
    except OSError as error:  # as which Arrow reports whatever goes wrong in a stream
        raise duckdb.InvalidInputException(str(error)) from None


def _without_blank_rows(batch: pa.RecordBatch) -> pa.RecordBatch:
    if not trimmed(batch.column(0)).null_count:
        return batch
    return batch.filter(reduce(pc.or_, (trimmed(cells).is_valid() for cells in batch.columns)))
