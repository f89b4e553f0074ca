"""The four ways in which an API splits its rows into pages."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from difflib import SequenceMatcher
from urllib.parse import quote, urljoin, urlsplit

from engine.manifests import ApiPollConfig, CursorPagination, LinkPagination, OffsetPagination, PagePagination
from engine.sources.connectors.answers import Answer, Page, at, read_page, steps_of
from engine.sources.errors import InputRejected, InputUnavailable, SourceError
from engine.sources.values.exact_json import Number

Get = Callable[[str], Answer | None]

_ALIKE = 0.85  # nextCursor is like next_cursor, and prev_cursor is not
_MOST_TRIED = 8
_NEXT_LINK = re.compile(r"""<([^>]*)>[^<]*?;\s*rel\s*=\s*"?(?:[^"<,;]*\s)?next(?![\w-])""", re.IGNORECASE)
_POINTS_ON = re.compile(r"next|after|cursor|token|continu|marker|offset|scroll", re.IGNORECASE)
_SAYS_MORE = re.compile(r"(has_?)?(more|next)(_?(pages?|results|items|records))?|(is_?)?truncated", re.IGNORECASE)
_TOTAL = re.compile(r"total_?(count|results|items|records|size|entries)", re.IGNORECASE)


def pages(config: ApiPollConfig, first: str, get: Get) -> Iterator[Sequence[bytes]]:
    """Each page's records, as they are written."""
    paging = config.pagination
    url: str | None = _numbered(config, first, pages=0, rows=0)
    asked: set[str] = set()
    rows, last = 0, None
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
        page = read_page(answer, config.records_path)
        rows += len(page.records)
        match paging:
            case PagePagination() | OffsetPagination():
                # A short page is not the last: servers cap the size that they are asked for.
                if page.records == last:
                    raise _endless("The API's paging loops: it gave one page twice.", fix="Check the parameter's name.")
                url, last = (
                    _numbered(config, first, pages=len(asked), rows=rows) if page.records else None,
                    page.records,
                )
            case CursorPagination() | LinkPagination():
                pointing = _Pointing(paging, first, page)
                url = pointing.next_url()
                if url is None and len(asked) == 1:
                    pointing.require_last(get, config.records_path)
            case None:
                url = None
        yield page.records


class _Pointing:
    """How a page points to the next, by a token or a link."""

    def __init__(self, paging: CursorPagination | LinkPagination, first: str, page: Page) -> None:
        self._paging, self._first, self._page = paging, first, page
        self._setting, self._path = (
            ("cursor_path", paging.cursor_path)
            if isinstance(paging, CursorPagination)
            else ("next_path", paging.next_path)
        )
        self._links = _NEXT_LINK.findall(page.answer.headers.get("Link", ""))

    def next_url(self) -> str | None:
        found = at(self._page.document, steps_of(self._path)) if self._path else next(iter(self._links), None)
        if found and not isinstance(found, str):
            message = f"What the API's answer has at {self._path} is not a token or a link."
            raise InputRejected(message, fix=f"Set {self._setting} to the path of the text itself.")
        return self._url_of(str(found)) if found else None

    def require_last(self, get: Get, records_path: str | None) -> None:
        """A wrong path finds nothing on the first page, just as the right one does when there is only one."""
        *above, wanted = steps_of(self._path) or ["next"]
        holder = at(self._page.document, above)
        is_there = bool(self._path) and isinstance(holder, dict) and wanted in holder
        values = dict(_values(self._page.document))
        texts = {place: value for place, value in values.items() if isinstance(value, str) and value}
        for place in () if is_there else texts:
            if SequenceMatcher(None, wanted.lower(), place.rpartition(".")[2].lower()).ratio() >= _ALIKE:
                raise self._wrong(f"points on at {place}", f"Set {self._setting} to {place}.")
        # Names prove nothing, so each text is tried as the pointer. If ours is there and empty, only likely ones.
        likely = [place for place in texts if _POINTS_ON.search(place)]
        for place in list(dict.fromkeys([*likely, *(() if is_there else texts)]))[:_MOST_TRIED]:
            if self._leads_on(texts[place], get, records_path, is_likely=place in likely):
                raise self._wrong(f"points on at {place}", f"Set {self._setting} to {place}.")
        if self._links:
            raise self._wrong("points on in its Link header", "Use pagination of type link, with no next_path.")
        for place, value in values.items():
            if self._says_more(place.rpartition(".")[2], value):
                raise self._wrong(
                    f"says at {place} that there is more", f"Check {self._setting} and the paging's type."
                )

    def _url_of(self, pointer: str) -> str:
        try:
            pointer.encode()  # JSON can spell half a surrogate pair, and no address can
            if isinstance(self._paging, CursorPagination):
                return _with(self._first, self._paging.cursor_param, pointer)
            return urljoin(self._page.answer.url, pointer)
        except ValueError:
            raise InputRejected("The API's pointer to its next page is not an address, nor part of one.") from None

    def _leads_on(self, text: str, get: Get, records_path: str | None, *, is_likely: bool) -> bool:
        with suppress(SourceError):
            url = self._url_of(text)
            # Most links lead to other things altogether, which would pass for more records.
            is_same_list = urlsplit(url).path == urlsplit(self._page.answer.url).path
            if (is_same_list or is_likely) and (answer := get(url)):
                records = read_page(answer, records_path).records
                return bool(records) and set(records).isdisjoint(self._page.records)
        return False

    def _says_more(self, name: str, value: object) -> bool:
        if isinstance(value, Number) and value.isdecimal():
            return bool(_TOTAL.fullmatch(name)) and float(value) > len(self._page.records)
        return value is True and bool(_SAYS_MORE.fullmatch(name))

    def _wrong(self, sign: str, fix: str) -> InputRejected:
        return InputRejected(f"The API's answer has nothing at {self._path or 'its Link header'}, but {sign}.", fix=fix)


def _values(document: object, above: str = "") -> Iterator[tuple[str, object]]:
    """By its path, each value that is not in a list, and so is no record's."""
    for name, value in document.items() if isinstance(document, dict) else ():
        yield f"{above}{name}", value
        yield from _values(value, f"{above}{name}.")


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
