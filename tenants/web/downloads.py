import csv
import io
from collections.abc import Iterable, Sequence

from django.http import StreamingHttpResponse
from django.utils.http import content_disposition_header

# A spreadsheet would run text that starts with one of these as a formula.
FORMULA_STARTS = tuple("=+-@\t\r")


def csv_download(filename: str, rows: Iterable[Sequence[object]]) -> StreamingHttpResponse:
    """`rows` is read while the answer is sent, when no tenant is in scope any more."""
    headers = {"Content-Disposition": content_disposition_header(as_attachment=True, filename=filename)}
    return StreamingHttpResponse(map(_line, rows), content_type="text/csv; charset=utf-8", headers=headers)


def _line(cells: Sequence[object]) -> str:
    line = io.StringIO()
    csv.writer(line).writerow(f"'{c}" if isinstance(c, str) and c.startswith(FORMULA_STARTS) else c for c in cells)
    return line.getvalue()
