"""What the wizard asks when it cannot tell how a source is written."""

from collections.abc import Collection
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path
from typing import Any, Self
from zoneinfo import available_timezones

from django import forms

from engine.manifests import FileFormat, FileOptions, Output
from engine.manifests.models.ingestion import FORMATS_BY_KEY, NO_QUOTE
from engine.manifests.problems import InvalidValue
from engine.scaffold.file_options import read_options
from engine.scaffold.from_data import ROW_NUMBER_NOTE
from engine.sources.errors import AmbiguousFile, FileRejected, InputRejected
from engine.sources.files.excerpt import HEAD_LINES, excerpt

_NOT_STATED = ("", "Not stated")
_QUESTIONS = {
    "sheet": "Which sheet has the rows?",
    "merged_cells": "What do merged cells mean?",
    "null_values": "Do these errors mean no value?",
    "header_row": "Which line holds the headings?",
    "footer_rows": "Which rows are not data?",
    "encoding": "Which encoding was the file saved in?",
    "quote": "Do quotes enclose cells?",
    "records_path": "Where are the rows?",
    "date_format": "How are dates written?",
    "decimal_separator": "How are decimals written?",
    "timezone": "Which time zone are the times in?",
    "row_security": "Is a part of the table enough?",
}


@dataclass(frozen=True)
class Question:
    """Why a proposal stopped. A job keeps it as JSON."""

    message: str = ""
    key: str = ""  # of `ingestion_config`, that may settle it
    needs_answer: bool = False  # nothing is wrong with the source, but it can be read in two ways
    likely: object = None
    choices: list[str] = field(default_factory=list)
    format: FileFormat | None = None  # of a file, as far as a look inside it tells
    line: int | None = None
    lines: list[tuple[int, str]] = field(default_factory=list)
    # Once the file could be read: what is proposed, for the person to confirm.
    files: dict[str, str] = field(default_factory=dict)
    header_row: int | None = None

    last_pickable_line = HEAD_LINES

    @classmethod
    def about(
        cls,
        problem: InputRejected,
        path: Path | None,
        format: FileFormat | None,
        options: FileOptions,
        scratch: Path,
        expected: Collection[str] = (),
    ) -> Self:
        """`path` and `format` are None for a table."""
        if not isinstance(problem, FileRejected):
            return cls(problem.message)
        question = cls(problem.message, problem.key, format=format, line=problem.line)
        if isinstance(problem, AmbiguousFile):
            question = replace(question, needs_answer=True, likely=problem.likely, choices=list(problem.choices))
        if path and format != "parquet" and (problem.line or problem.key):
            question = replace(question, lines=excerpt(path, options, scratch, around=problem.line, expected=expected))
        return question

    @property
    def title(self) -> str:
        return _QUESTIONS.get(self.key, "") if self.needs_answer else ""

    @property
    def shown_lines(self) -> list[tuple[int, str, bool]]:
        """Each line's number and text, and whether lines are left out above it."""
        numbers = {0, *(number for number, _ in self.lines)}
        return [(number, text, number - 1 not in numbers) for number, text in self.lines]


def _date_formats() -> list[tuple[str, str]]:
    numeric = [
        (pattern.replace("/", mark).replace("%Y", year), f"{order} first: {shown.replace('/', mark)}{digits}")
        for year, digits in (("%Y", "2030"), ("%y", "30"))
        for mark in "/.-"
        for pattern, order, shown in (("%d/%m/%Y", "Day", "31/01/"), ("%m/%d/%Y", "Month", "01/31/"))
    ]
    year_first = [("%y-%m-%d", "Year first: 30-01-31"), ("%y/%m/%d", "Year first: 30/01/31")]
    return [
        _NOT_STATED,
        *numeric,
        ("%d-%b-%y", "Day first: 31-Jan-30"),
        *year_first,
        ("%Y-%m-%d", "Only 2030-01-31 is a date"),
    ]


@cache
def time_zones() -> list[tuple[str, str]]:
    places = sorted(name for name in available_timezones() if "/" in name and not name.startswith("Etc/"))
    return [_NOT_STATED, ("UTC", "UTC"), *((name, name.replace("_", " ")) for name in places)]


class LinesField(forms.CharField):
    widget = forms.Textarea({"rows": 2})

    def prepare_value(self, value: Any) -> Any:
        return "\n".join(value) if isinstance(value, list) else value

    def clean(self, value: Any) -> list[str] | None:
        return [line.strip() for line in super().clean(value).splitlines() if line.strip()] or None


class SourceOptionsForm(forms.Form):
    """Options that cannot always be detected from a source. Each field is named after its `ingestion_config` key."""

    sheet = forms.CharField(
        strip=False, help_text="If it is not stated, the only sheet that has the product's columns is read."
    )
    range = forms.CharField(
        label="Cells of the table", help_text="For a workbook's sheet that has more than the table: B5:F90, or B5:F."
    )
    merged_cells = forms.ChoiceField(
        choices=[
            _NOT_STATED,
            ("fill_down", "Each row has the value, as with a group's name"),
            ("keep_first", "Only the first cell has it, as with an amount"),
        ]
    )
    header_row = forms.IntegerField(label="Line of the headings", min_value=1, max_value=1000)
    footer_rows = forms.IntegerField(
        label="Rows to leave out at the end",
        min_value=0,
        max_value=50,
        help_text="Totals and notes. Blank rows do not count. With 0, every row is data.",
    )
    records_path = forms.CharField(
        label="List of rows", help_text="Its keys, with dots between them. With $, each whole object is a row."
    )
    date_format = forms.ChoiceField(label="Dates", choices=_date_formats)
    decimal_separator = forms.ChoiceField(
        label="Decimals", choices=[_NOT_STATED, (".", "After a point: 1,234.5"), (",", "After a comma: 1.234,5")]
    )
    null_values = LinesField(label="Cells that mean no value", help_text="Such as NA or k.A., one on each line.")
    timezone = forms.ChoiceField(label="Time zone", choices=time_zones, help_text="Times are stored in UTC.")
    row_security = forms.ChoiceField(
        label="Hidden rows", choices=[_NOT_STATED, ("accept", "Copy only the rows that the policies show")]
    )
    delimiter = forms.ChoiceField(
        label="Between cells", choices=[_NOT_STATED, (",", "Comma"), (";", "Semicolon"), ("tab", "Tab"), ("|", "Bar")]
    )
    quote = forms.ChoiceField(
        label="Quotes",
        choices=[
            _NOT_STATED,
            ('"', "Double quotes enclose cells"),
            ("'", "Single quotes enclose cells"),
            (NO_QUOTE, "Quotes are only text"),
        ],
    )
    encoding = forms.CharField(
        help_text="If it is not UTF-8. Excel often saves windows-1252, or utf-16 for Unicode text. "
        "Later files must be saved the same way, or their accents will be garbled."
    )

    def __init__(self, *args: Any, format: FileFormat | None, question: Question, **kwargs: Any) -> None:
        """`format` is None for a table."""
        super().__init__(*args, **kwargs)
        self._format = format
        self.fields = {key: each for key, each in self.fields.items() if format in FORMATS_BY_KEY.get(key, (format,))}
        for key in {"row_security", "sheet", "merged_cells"} - {question.key, *self.initial}:
            self.fields.pop(key, None)
        if question.choices:
            choices, plain = [_NOT_STATED, *((each, each) for each in question.choices)], self.fields[question.key]
            self.fields[question.key] = forms.ChoiceField(choices=choices, help_text=plain.help_text)
        self.asked = self[question.key] if question.key in self.fields else None
        self.others = [self[key] for key in self.fields if key != question.key]
        for key, each in self.fields.items():
            each.required = question.needs_answer and key == question.key
        if self.initial.get("delimiter") == "\t":
            self.initial = {**self.initial, "delimiter": "tab"}
        self._stated = self.initial
        for key, each in self.fields.items():
            if isinstance(each, forms.ChoiceField) and (value := self.initial.get(key)) and not each.valid_value(value):
                each.choices = [*each.choices, (value, value)]  # type: ignore[misc]
        if question.likely is not None:
            self.initial = {**self.initial, question.key: question.likely}

    def clean(self) -> None:
        if self._format:
            try:
                read_options(self.options, self._format)
            except InvalidValue as invalid:
                self.add_error(None, f"{invalid.message} {invalid.fix}")

    @property
    def options(self) -> dict[str, object]:
        return {key: value for key, value in self.cleaned_data.items() if value not in (None, "")}

    @property
    def changed_settings(self) -> list[str]:
        return [key for key in self.fields if self.options.get(key) != self._stated.get(key)]


class LaterFilesForm(forms.Form):
    """What one file cannot tell."""

    later_files = forms.ChoiceField(
        label="What should a later file do?",
        widget=forms.RadioSelect,
        choices=[
            ("replace", "Replace all rows: each file is the whole table"),
            ("add", "Add its rows: each file is another month or batch"),
            ("update", "Update: it adds new rows, and replaces those with the same key"),
        ],
    )
    key = forms.MultipleChoiceField(
        label="Which columns tell one row from another?",
        required=False,
        widget=forms.CheckboxSelectMultiple,
        help_text="If files add rows, these must differ across all files, so include the date or month. "
        "With none, the rows are numbered.",
    )

    def __init__(self, *args: Any, output: Output, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        columns = [column for column in output.columns if column.description != ROW_NUMBER_NOTE]
        self.fields["key"].choices = [(each.name, f"{each.name} ({each.type})") for each in columns]  # type: ignore[attr-defined]
        self.fields["key"].initial = [each.name for each in columns if each.primary_key]

    def clean(self) -> None:
        if self.cleaned_data.get("later_files") == "update" and self.cleaned_data.get("key") == []:
            self.add_error("key", "To update rows, choose the columns by which they are matched.")
