"""A chart of a workbench result."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from html import escape

import pyarrow as pa

from engine.wire import Record


@dataclass(frozen=True)
class Chart:
    x: str
    y: str
    kind: str
    columns: list[str]
    numbers: list[str]
    figure: dict[str, object]

    kinds = ("bar", "line", "scatter")


def chart_of(schema: pa.Schema, records: list[Record], asked: Mapping[str, object]) -> Chart | None:
    """Unless asked otherwise, the last number against the first column: a line over time, or else bars."""
    is_number = (pa.types.is_integer, pa.types.is_floating, pa.types.is_decimal)
    numbers = [field.name for field in schema if any(test(field.type) for test in is_number)]
    columns = [field.name for field in schema if not pa.types.is_nested(field.type)]
    if len(records) < 2 or len(columns) < 2 or not numbers:
        return None

    def chosen(name: str, choices: Sequence[str], default: str) -> str:
        return next((choice for choice in choices if choice == asked.get(name)), default)

    y = chosen("y", numbers, numbers[-1])
    x = chosen("x", columns, next(name for name in columns if name != y))
    kind = chosen("kind", Chart.kinds, "line" if pa.types.is_temporal(schema.field(x).type) else "bar")
    points = [(record[x], float(str(record[y]))) for record in records if None not in (record[x], record[y])]
    points = [point for point in points if math.isfinite(point[1])]  # JSON has no other number
    if kind == "line":
        points.sort(key=lambda point: float(str(point[0])) if x in numbers else str(point[0]))
    style = {"type": "bar"} if kind == "bar" else {"type": "scatter", "mode": "lines" if kind == "line" else "markers"}
    # plotly draws a few HTML tags, links among them, and a cell must stay text.
    labels = [escape(label, quote=False) if isinstance(label, str) else label for label, _ in points]
    trace = {**style, "name": escape(y, quote=False), "x": labels, "y": [value for _, value in points]}
    # plotly would take the texts 00420 and 420 for one number.
    axis = {} if x in numbers or pa.types.is_temporal(schema.field(x).type) else {"type": "category"}
    return Chart(x, y, kind, columns, numbers, {"data": [trace], "layout": {"xaxis": axis}})
