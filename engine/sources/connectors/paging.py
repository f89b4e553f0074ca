"""The four ways in which an API splits its rows into pages."""

import hashlib
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from urllib.parse import quote, urljoin, urlsplit

from engine.manifests import ApiPollConfig, CursorPagination, LinkPagination, OffsetPagination, PagePagination
from engine.sources.errors import InputRejected, InputUnavailable
from engine.sources.values import exact_json
from engine.sources.values.records import Record

_ALIKE = 0.85  # nextCursor is like next_cursor, and prev_cursor is not
_NEXT_LINK = re.compile(r"""<([^>]*)>[^<]*?;\s*rel\s*=\s*"?(?:[^"<,;]*\s)?next(?![\w-])""", re.IGNORECASE)


@dataclass(frozen=True)
class Answer:
    url: str
    status: int
    headers: Mapping[str, str]
    content: bytes


def pages(config: ApiPollConfig, first: str, get: Callable[[str], Answer | None]) -> Iterator[Sequence[Record]]:
    paging = config.pagination
    url: str | None = _numbered(config, first, pages=0, rows=0)
    asked: set[str] = set()
    rows, last_digest = 0, b""
    while url:
        if url in asked:
            raise _endless("The API's paging loops: it pointed again to a page that was already read.")
        if paging and len(asked) >= paging.max_pages:
            raise _endless(
                f"The API has more than {paging.max_pages:,} pages.", fix="Raise max_pages or the page's size."
            )
        asked.add(url)
        answer = get(url)
        if answer is None:
            if rows and isinstance(paging, PagePagination):  # how some APIs say that the last page has passed
                return
            raise InputUnavailable(
                "The API answered 404.", fix="Check the input's url.", summary="The API answered 404."
            )
        document = _parse(answer)
        records = _records(document, config.records_path)
        rows += len(records)
        match paging:
            case PagePagination() | OffsetPagination():
                # A short page is not the last: servers cap the size that they are asked for.
                digest = hashlib.sha256(repr(records).encode()).digest()
                if digest == last_digest:
                    raise _endless("The API's paging loops: it gave one page twice.", fix="Check the parameter's name.")
                url, last_digest = _numbered(config, first, pages=len(asked), rows=rows) if records else None, digest
            case CursorPagination():
                token = _pointer(document, paging.cursor_path, setting="cursor_path", first_page=len(asked) == 1)
                url = _with(first, paging.cursor_param, token) if token else None
            case LinkPagination():
                links = _NEXT_LINK.findall(answer.headers.get("Link", ""))
                if links and not paging.next_path:
                    link = links[0]
                else:
                    link = _pointer(document, paging.next_path, setting="next_path", first_page=len(asked) == 1)
                url = urljoin(answer.url, link) if link else None
            case None:
                url = None
        yield records


def _pointer(document: object, path: str | None, *, setting: str, first_page: bool) -> str | None:
    """The next page's token or link. A wrong path must not pass for the last page, or rows would go missing."""
    found = _at(document, path) if path else None
    if isinstance(found, str):
        return found
    if found:
        message = f"What the API's answer has at {path} is not a token or a link."
        raise InputRejected(message, fix=f"Set {setting} to the path of the text itself.")
    above, _, wanted = (path or "next").removeprefix("$").strip(".").rpartition(".")
    holder = _at(document, above) if above else document
    if not first_page or (path and isinstance(holder, dict) and wanted in holder):
        return None
    for name, place in _texts(document):
        if SequenceMatcher(None, wanted.lower(), name.lower()).ratio() >= _ALIKE:
            message = f"The API's answer has nothing at {path or 'its Link header'}, but points on at {place}."
            raise InputRejected(message, fix=f"Set {setting} to {place}.")
    return None


def _texts(document: object, above: str = "") -> Iterator[tuple[str, str]]:
    """The name and path of each text that is not in a list, and so is no record's."""
    for name, value in document.items() if isinstance(document, dict) else ():
        if isinstance(value, str) and value:
            yield name, f"{above}{name}"
        yield from _texts(value, f"{above}{name}.")


def _endless(message: str, fix: str = "") -> InputRejected:
    return InputRejected(message, fix=fix, summary=message)


def _numbered(config: ApiPollConfig, url: str, *, pages: int, rows: int) -> str:
    match paging := config.pagination:
        case PagePagination():
            url = _with(url, paging.page_param, paging.start_page + pages)
        case OffsetPagination():
            url = _with(url, paging.offset_param, rows)
        case _:
            return url
    return _with(url, paging.size_param, paging.page_size) if paging.page_size else url


def _with(url: str, name: str, value: object) -> str:
    parts, name = urlsplit(url), quote(name, safe="[]$")
    others = [pair for pair in parts.query.split("&") if pair and pair.partition("=")[0] != name]
    return parts._replace(query="&".join([*others, f"{name}={quote(str(value), safe='')}"])).geturl()


def _parse(answer: Answer) -> object:
    try:
        return [] if answer.status == 204 else exact_json.DECODER.decode(answer.content.decode("utf-8-sig"))
    except (ValueError, RecursionError) as error:
        raise InputRejected(f"The API's answer is not JSON: {error}.") from None


def _at(document: object, path: str) -> object:
    for step in path.removeprefix("$").strip(".").split("."):
        document = document.get(step) if isinstance(document, dict) else None
    return document


def _records(document: object, path: str | None) -> Sequence[Record]:
    found = _at(document, path) if path and document != [] else document
    if isinstance(found, list) and all(isinstance(record, dict) for record in found):
        return found
    lists = [key for key, value in document.items() if isinstance(value, list)] if isinstance(document, dict) else []
    if isinstance(found, dict) and (path or not lists):
        return [found]
    fix = f"Set records_path, perhaps to {' or '.join(lists[:5])}." if lists else "Check records_path."
    raise InputRejected(f"The API's answer has no list of objects at {path or 'its top'}.", fix=fix)
