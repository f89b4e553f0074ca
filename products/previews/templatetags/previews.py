"""How a preview reads on a page."""

from collections.abc import Mapping
from decimal import Decimal
from typing import Any

from django import template

from engine.row_diff import ColumnDiff, RowDiff
from engine.wording import counted, movement
from products.deploys.models import Plan
from products.previews import queries
from products.previews.outcome import Outcome
from products.previews.queries import PreviewReport, ProductReport
from products.runs.models import UNFINISHED, Status
from products.serving.reading.sql import sql_identifier
from tenants.models import Member

register = template.Library()


@register.simple_tag
def preview_of(plan: Plan, member: Member) -> PreviewReport | None:
    preview = queries.preview_of_plan(plan, member)
    return queries.describe(preview, member) if preview else None


@register.filter
def headline(report: PreviewReport) -> str:
    if report.error:
        return "The preview could not be finished"
    if report.failing:
        first, *others = report.failing
        checks = [each.name for each in first.details.checks if each.blocks] if first.details else []
        verb = f"would publish nothing: {', '.join(checks)} failed" if checks else "would fail"
        return f"{first.name} {verb}" + (f", and so would {counted(len(others), 'other')}" if others else "")
    if not report.products:
        return "These files are live already"
    if moved := list(filter(has_differences, report.products)):
        if len(report.products) == 1 and (details := moved[0].details) and not details.baseline:
            return f"A run would publish {counted(moved[0].added or 0, 'row')}"
        return f"Rows or columns would change in {counted(len(moved), 'product')}"
    if skipped := next((each for each in report.products if each.status == Status.SKIPPED), None):
        return f"{skipped.name} cannot be built yet"
    is_whole = all(each.details for each in report.products)
    return "No row would change" if is_whole else "Nothing would fail"


@register.filter
def headline_tone(report: PreviewReport) -> str:
    """Rows that move may be just what was meant, so they are neither good nor bad."""
    if report.status == "failed":
        return "bad"
    if any(each.status == Status.SKIPPED for each in report.products):
        return "warn"
    return "accent" if any(map(has_differences, report.products)) else "good"


@register.filter
def count_ended(report: PreviewReport) -> int:
    return sum(each.status not in UNFINISHED for each in report.products)


@register.filter
def has_differences(product: ProductReport) -> bool:
    diff = product.details and product.details.diff
    return bool(diff and (diff.added or diff.removed or diff.changed or moved_columns(diff)))


@register.filter
def has_failed_checks(details: Outcome) -> bool:
    return not all(each.passed for each in details.checks)


@register.filter
def moved_columns(diff: RowDiff) -> list[ColumnDiff]:
    return [each for each in diff.columns if each.changed or each.before != each.after]


@register.filter
def total(text: str | None) -> Decimal | None:
    return Decimal(text) if text else None


@register.filter
def total_movement(column: ColumnDiff) -> str:
    return movement(column.before.total, column.after.total) if column.before and column.after else ""


@register.filter
def sample_grid(diff: RowDiff) -> dict[str, object]:
    """For `c-rows`: a changed row before and after, with the cells that differ marked."""
    names = [each.name for each in diff.columns]
    lines = []
    for sample in diff.samples:
        marked = {names.index(name) + 1 for name in sample.columns}
        labels = ("before", "after") if sample.change == "changed" else (sample.change,) * 2
        for label, row in zip(labels, (sample.before, sample.after), strict=True):
            if row is not None:
                lines.append(([label, *_cells(row, diff)], marked))
    return {"columns": ["Change", *_headings(diff)], "lines": lines}


@register.simple_tag
def first_rows_grid(rows: list[Mapping[str, Any]], diff: RowDiff) -> dict[str, object]:
    count = sum(each.after is not None for each in diff.columns)  # dropped columns come last
    return {"columns": _headings(diff)[:count], "rows": [_cells(row, diff)[:count] for row in rows]}


@register.filter
def select_all(product: ProductReport) -> str:
    return f"SELECT * FROM {sql_identifier(product.domain)}.{sql_identifier(product.name)}"


def _headings(diff: RowDiff) -> list[dict[str, str]]:
    return [{"name": each.name, "type": each.after.type if each.after else "dropped"} for each in diff.columns]


def _cells(row: Mapping[str, Any], diff: RowDiff) -> list[object]:
    """Decimals travel as text, and are shown as numbers. A column that this side lacks is blank."""

    def cell(column: ColumnDiff) -> object:
        value, sides = row.get(column.name, ""), filter(None, (column.before, column.after))
        return Decimal(value) if value and all(side.type.startswith("decimal") for side in sides) else value

    return list(map(cell, diff.columns))
