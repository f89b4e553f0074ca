"""The `ingestion_config` of each strategy, and the fitness functions that judge what it fetched."""

from typing import Annotated, Any, Literal

from pydantic import Field

from engine.manifests.models.fields import (
    Count,
    Duration,
    Model,
    NameOrNames,
    Names,
    Period,
    Severity,
    Share,
    Text,
    TimeZone,
    Type,
    matching_pattern,
    parsed_by,
    raw_default,
)
from engine.manifests.problems import InvalidValue, quoted

FileFormat = Literal["csv", "parquet", "json"]
NO_QUOTE = "none"


def _read_encoding(name: str) -> str:
    try:
        "a".encode(name)
    except (LookupError, ValueError):
        raise InvalidValue(
            f"{quoted(name)} is not a text encoding.", "Use a name such as utf-8, utf-16 or windows-1252."
        ) from None
    return name


def _read_delimiter(text: str) -> str:
    delimiter = "\t" if text in ("\\t", "tab") else text
    if len(delimiter) != 1 or delimiter in '"\r\n':
        raise InvalidValue(f"{quoted(text)} cannot separate cells.", 'Give one character in quotes: ";" or "\\t".')
    return delimiter


def _read_quote(text: str) -> str:
    if text not in ('"', "'", NO_QUOTE, ""):
        raise InvalidValue(f"{quoted(text)} cannot quote cells.", f"""Use '"', "'" or {NO_QUOTE}.""")
    return text or NO_QUOTE


Encoding = Annotated[str, parsed_by(_read_encoding, "text")]
Delimiter = Annotated[str, parsed_by(_read_delimiter, "character")]
Quote = Annotated[str, parsed_by(_read_quote, "character", examples=['"', "'", NO_QUOTE])]
DateFormat = Annotated[str, matching_pattern(r".*%.+", "date format", 'Use strptime codes, as in "%d/%m/%Y".')]
CellRange = Annotated[
    str, matching_pattern(r"[A-Z]{1,3}[0-9]{0,7}:[A-Z]{1,3}[0-9]{0,7}", "range", "Write it as B5:F90, B5:F or B:F.")
]
Topic = Annotated[
    str, matching_pattern(r"[A-Za-z0-9._-]+", "topic", "Use letters, digits, dots, hyphens and _.", longest=249)
]
HeaderName = Annotated[str, matching_pattern(r"[A-Za-z0-9_.-]+", "header name", "Use letters, digits and hyphens.")]
HeaderValue = Annotated[str, matching_pattern(r"[ -~]*", "header value", "Use one line of ASCII.", longest=4096)]
PageSize = Annotated[int, Field(ge=1, le=1_000_000)]


class Keyed(Model):
    primary_key: NameOrNames = Field(default=(), description="The columns that identify a row of the source.")


class SourceOptions(Model):
    """What every strategy takes."""

    timezone: TimeZone = Field(default="UTC", description="The zone of the source's times that name none.")
    renamed_columns: dict[Text, Text] = Field(
        default={}, description="For each column that the source renamed: its new name, and the name that logic reads."
    )
    optional_columns: Names = Field(
        default=(), description="Columns that a batch may lack or leave empty. They are null in its rows."
    )
    allow_empty: bool = Field(default=False, description="Whether a batch may leave the input with no rows.")
    options: dict[Text, Any] = Field(default={}, description="A source plug-in's own settings, checked at deploy.")


class Typed(SourceOptions):
    columns: dict[Text, Type] = Field(
        default={}, description="Types by column name. Other columns take the output's type, or are inferred."
    )


class FileOptions(Typed):
    """What cannot always be told from a file."""

    encoding: Encoding | None = Field(default=None, description="For a CSV file that is not UTF-8.")
    delimiter: Delimiter | None = Field(default=None, description="The character between a CSV file's cells.")
    quote: Quote | None = Field(
        default=None, description="The character around a CSV file's cells, or `none` if quotes are only text."
    )
    header_row: Annotated[int, Field(ge=1, le=1000)] | None = Field(
        default=None, description="The line of a CSV file's headings, counted from 1."
    )
    footer_rows: Annotated[int, Field(ge=0, le=50)] | None = Field(
        default=None, description="How many rows of totals and notes end a CSV file. With 0, every row is data."
    )
    records_path: Text | None = Field(
        default=None, description="The dotted path of the list of rows in a JSON file. With `$`, its top."
    )
    sheet: Text | None = Field(default=None, description="The name of the sheet to read, if the file is a workbook.")
    range: CellRange | None = Field(
        default=None, description="The cells of a sheet that hold the table: `B5:F90`, or `B5:F` to its last row."
    )
    merged_cells: Literal["fill_down", "keep_first"] | None = Field(
        default=None, description="Whether a workbook's merged cells give their value to each row, or only the first."
    )
    date_format: DateFormat | None = Field(default=None, description="How dates are written: `%d/%m/%Y`.")
    decimal_separator: Literal[".", ","] | None = Field(default=None, description="The mark before decimals.")
    null_values: tuple[str, ...] = Field(default=(), description="Cells that mean no value, such as `NA`.")


_CSV_KEYS = ("encoding", "delimiter", "quote", "header_row", "footer_rows", "decimal_separator", "null_values")
# The keys of FileOptions that only some formats use.
FORMATS_BY_KEY: dict[str, tuple[FileFormat, ...]] = {
    **dict.fromkeys(_CSV_KEYS, ("csv",)),
    **dict.fromkeys(("sheet", "range", "merged_cells"), ("csv",)),  # which takes workbooks too
    "date_format": ("csv", "json"),
    "records_path": ("json",),
}


class TableOptions(SourceOptions):
    table: Text | None = Field(
        default=None, description="`schema.table`. The default is the input's id, with `_` for `-`."
    )
    row_security: Literal["reject", "accept"] = Field(
        default="reject", description="For PostgreSQL: whether to read a table whose policies may hide rows."
    )


class QueryOptions(TableOptions):
    query: Text | None = Field(default=None, description="A `SELECT` to read instead of a table.")


class FullRefreshConfig(FileOptions, Keyed, QueryOptions):
    path: Text | None = Field(default=None, description="For S3 and SFTP: a glob below the connection's folder.")
    format: FileFormat | None = Field(default=None, description="For S3 and SFTP: the format of the files.")
    empty_files: Literal["reject", "skip"] = Field(
        default="reject", description="For S3 and SFTP: what a data file of no bytes does."
    )
    only_new_files: bool = Field(
        default=False, description="For S3 and SFTP: read each file once, and keep the rows of earlier ones."
    )


class IncrementalConfig(QueryOptions):
    cursor_field: Text = Field(description="A column that grows whenever a row is added or changed.")
    primary_key: NameOrNames = Field(min_length=1, description="The columns by which rows are merged.")
    lookback: Duration | None = Field(
        default=None, description="The overlap read again to catch late commits. `10m` on a time cursor."
    )
    reconcile: Period = Field(
        default=raw_default("1d"), description="How often keys are compared with the source, to fetch what was missed."
    )
    deletes: Literal["keep", "apply"] | None = Field(
        default=None,
        description="What a reconcile does with rows gone from the source. Unstated, it rejects the batch.",
    )


class CdcConfig(TableOptions):
    primary_key: NameOrNames = Field(min_length=1, description="The columns by which changes are applied.")


class EventConfig(Typed, Keyed):
    topic: Topic = Field(description="The topic, whose messages are JSON objects or Avro records.")
    envelope: Literal["debezium"] | None = Field(
        default=None, description="With `debezium`, the messages are change events, applied by `primary_key`."
    )
    consumer_group: Text | None = Field(
        default=None, description="A group of this input's own, which is told the stored offsets."
    )
    expired_messages: Literal["reject", "skip"] = Field(
        default="reject", description="What a run does when the topic has dropped messages that were not read."
    )


class FileUploadConfig(FileOptions, Keyed):
    format: FileFormat = Field(description="The format of the uploaded files. `csv` takes workbooks too.")
    mode: Literal["replace", "append"] = Field(
        default="replace", description="What an upload does to earlier rows. With a key, `append` merges."
    )


class Paging(Model):
    max_pages: int = Field(default=10_000, ge=1, lt=2**31, description="A poll that needs more pages fails.")


class ParameterPaging(Paging):
    send_in: Literal["query", "body"] = Field(
        default="query", description="Where the parameters go. In the `body`, their names are dotted paths."
    )


class PagePagination(ParameterPaging):
    type: Literal["page"] = Field(description="Asks for numbered pages.")
    page_param: Text = Field(default="page", description="The parameter for the page's number.")
    start_page: Count = Field(default=1, description="The number of the first page.")
    size_param: Text = Field(default="per_page", description="The parameter for `page_size`.")
    page_size: PageSize | None = Field(default=None, description="Rows to ask for in each page.")


class OffsetPagination(ParameterPaging):
    type: Literal["offset"] = Field(description="Skips the rows already read.")
    offset_param: Text = Field(default="offset", description="The parameter for the rows to skip.")
    size_param: Text = Field(default="limit", description="The parameter for `page_size`.")
    page_size: PageSize | None = Field(default=None, description="Rows to ask for in each page.")


class CursorPagination(ParameterPaging):
    type: Literal["cursor"] = Field(description="Sends back the token that each page gives.")
    cursor_param: Text = Field(default="cursor", description="The parameter for the token.")
    cursor_path: Text = Field(default="next_cursor", description="The dotted path of the token in a page.")
    cursor_field: Text | None = Field(
        default=None, description="Instead of `cursor_path`: the key of a page's last record that is the token."
    )


class LinkPagination(Paging):
    type: Literal["link"] = Field(description="Follows each page's link to the next.")
    next_path: Text | None = Field(
        default=None, description="The dotted path of the link in a page. Without it, the `Link` header."
    )


Pagination = PagePagination | OffsetPagination | CursorPagination | LinkPagination


class ApiIncrement(Model):
    cursor_field: Text = Field(description="The dotted path of a record's number or time that grows when it changes.")
    param: Text = Field(description="The parameter that asks for the records from such a value on.")
    send_in: Literal["query", "body"] = Field(
        default="query", description="Where the parameter goes. In the `body`, its name is a dotted path."
    )
    start: Text | None = Field(default=None, description="What the first poll sends. Without it, nothing.")
    lookback: Duration | None = Field(
        default=None, description="The overlap asked for again to catch late records. `10m` on a time cursor."
    )
    unix_time: Literal["seconds", "milliseconds"] | None = Field(
        default=None, description="The unit of a cursor that is a time written as a number."
    )


class ApiPollConfig(Typed, Keyed):
    url: Text = Field(description="An address under the connection's `base_url`, or a path below it.")
    method: Literal["GET", "POST"] = Field(description="The HTTP method.")
    headers: dict[HeaderName, HeaderValue] = Field(
        default={}, description="Extra request headers. Secrets belong in the connection."
    )
    body: Text | None = Field(default=None, description="For `POST`: the request's JSON, as text.")
    records_path: Text | None = Field(
        default=None, description="The dotted path of the list of rows. Without it, the whole response."
    )
    pagination: Annotated[Pagination, Field(discriminator="type")] | None = Field(
        default=None, description="How to get the pages after the first."
    )
    incremental: ApiIncrement | None = Field(
        default=None, description="How to ask only for what changed since the last poll. Needs a `primary_key`."
    )
    has_more_path: Text | None = Field(
        default=None, description="The dotted path of a flag that is false on the last page, if its name is unusual."
    )
    total_path: Text | None = Field(
        default=None, description="The dotted path or the header of the number of rows. Paging ends at that number."
    )
    ignore_signals: tuple[Text, ...] = Field(
        default=(), description="Paths and headers that only look as if they told of errors or of more rows."
    )


IngestionConfig = FullRefreshConfig | IncrementalConfig | CdcConfig | EventConfig | FileUploadConfig | ApiPollConfig


class FitnessFunction(Model):
    severity: Severity = Field(default="error", description="`error` rejects the batch; `warn` records it.")


class RowCountMin(FitnessFunction):
    type: Literal["row_count_min"] = Field(description="The batch has enough rows.")
    threshold: Count = Field(description="The fewest rows to accept.")


class SchemaMatch(FitnessFunction):
    type: Literal["schema_match"] = Field(
        description="The batch has the declared `columns`, or else those of the last accepted batch."
    )


class NullRatioMax(FitnessFunction):
    type: Literal["null_ratio_max"] = Field(description="Few enough of a column's values are null.")
    column: Text = Field(description="A column of the batch.")
    threshold: Share = Field(description="The largest share of nulls to accept, from 0 to 1.")


class FreshnessFitness(FitnessFunction):
    type: Literal["freshness"] = Field(description="The batch's newest value is recent.")
    column: Text = Field(description="A date or timestamp column of the batch.")
    max_age: Period = Field(description="How old the newest value may be.")


Fitness = RowCountMin | SchemaMatch | NullRatioMax | FreshnessFitness
