"""The four ways in which an API splits its rows into pages. Only requests that the manifest describes are sent."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from difflib import get_close_matches
from urllib.parse import quote, urljoin, urlsplit

from engine.manifests import ApiPollConfig, CursorPagination, LinkPagination, OffsetPagination, PagePagination
from engine.sources.connectors.completeness import CompletenessTracker
from engine.sources.connectors.responses import Page, Request, Response, parse, read_page, value_at, walk
from engine.sources.connectors.signals import next_link
from engine.sources.errors import InputRejected, InputUnavailable
from engine.sources.values import exact_json
from engine.sources.values.exact_json import split_path

_SIMILARITY_CUTOFF = 0.85  # nextCursor is like next_cursor, and prev_cursor is not


def pages(config: ApiPollConfig, url: str, get: Callable[[Request], Response | None]) -> Iterator[Sequence[bytes]]:
    """Each page's records, as they are written. After the last, it raises unless they are all that the API has."""
    paging, tracker = config.pagination, CompletenessTracker(config)
    is_numbered = isinstance(paging, PagePagination | OffsetPagination)
    request: Request | None = _numbered_request(config, url, tracker)
    asked: set[Request] = set()
    last = None
    while request:
        if request in asked:
            raise InputRejected.public("The API's paging loops: it pointed again to a page that was already read.")
        if paging and len(asked) >= paging.max_pages:
            fix = "Raise max_pages or the page's size."
            raise InputRejected.public(f"The API has more than {paging.max_pages:,} pages.", fix)
        asked.add(request)
        if (response := get(request)) is None:
            if not tracker.page_count:
                raise InputUnavailable.public("The API answered 404.", "Check the input's url.")
            if not is_numbered:
                raise InputRejected.public(f"The API pointed to page {len(asked):,}, and then had no such page.")
            tracker.require_all(missing_page=True)  # how some APIs say that the last page has passed
            return
        page = read_page(response, config.records_path)
        records = tracker.accept(page)
        if is_numbered and records == last and (records or tracker.has_more):
            fix = "Check the parameter's name. If it repeats its last page, set total_path or has_more_path."
            raise InputRejected.public("The API's paging loops: it gave one page twice.", fix)
        yield records
        request, last = None if tracker.has_more is False else _next_request(config, url, page, tracker), records
    tracker.require_all()


def _next_request(config: ApiPollConfig, url: str, page: Page, tracker: CompletenessTracker) -> Request | None:
    try:
        match paging := config.pagination:
            # A short page is not the last: servers cap the size that they are asked for.
            case PagePagination() | OffsetPagination() if page.records or tracker.has_more:
                return _numbered_request(config, url, tracker)
            case CursorPagination() if token := _token(config, paging, page, tracker):
                return _request(config, url, {paging.cursor_param: token})
            case LinkPagination() if link := _link(config, paging, page, tracker):
                link.encode()  # JSON can spell half a surrogate pair, and no address can
                return Request(urljoin(page.response.url, link), config.body)
    except ValueError:
        raise InputRejected("The API's pointer to its next page is not an address, nor part of one.") from None
    return None


def _token(config: ApiPollConfig, paging: CursorPagination, page: Page, tracker: CompletenessTracker) -> object:
    if not paging.cursor_field:
        token = _pointer(config, page, tracker, "cursor_path", paging.cursor_path)
    elif not page.records:
        return None
    elif not (token := value_at(parse(page.records[-1]), split_path(paging.cursor_field))):
        raise InputRejected(f"A page's last record has nothing at {paging.cursor_field}.", fix="Check cursor_field.")
    if token and paging.send_in == "query":
        return _as_text(token, "cursor_field" if paging.cursor_field else "cursor_path")
    return token


def _link(config: ApiPollConfig, paging: LinkPagination, page: Page, tracker: CompletenessTracker) -> str | None:
    if not paging.next_path:
        return next_link(page.response.headers.get("Link", ""))
    link = _pointer(config, page, tracker, "next_path", paging.next_path)
    return _as_text(link, "next_path") if link else None


def _pointer(config: ApiPollConfig, page: Page, tracker: CompletenessTracker, key: str, path: str) -> object:
    """The value at `path`. If the first page has none but has a similar key, the path is refused as a typo."""
    found = value_at(page.document, split_path(path))
    if found is None and tracker.page_count == 1:
        texts = {".".join(steps): steps[-1] for steps, value in walk(page.document) if value and isinstance(value, str)}
        places = {name.lower(): place for place, name in texts.items() if place not in config.ignore_signals}
        for name in get_close_matches(path.rpartition(".")[2].lower(), places, 1, _SIMILARITY_CUTOFF):
            message = f"The API's answer has nothing at {path}, but points on at {places[name]}."
            raise InputRejected(message, fix=f"Set {key} to {places[name]}, or else add that to ignore_signals.")
    return found


def _as_text(pointer: object, key: str) -> str:
    if not isinstance(pointer, str):
        message = f"What the API's answer has at the {key} is not a token or a link."
        raise InputRejected(message, fix=f"Set {key} to the path of the text itself.")
    return pointer


def _numbered_request(config: ApiPollConfig, url: str, tracker: CompletenessTracker) -> Request:
    match paging := config.pagination:
        case PagePagination():
            parameters = {paging.page_param: paging.start_page + tracker.page_count}
        case OffsetPagination():
            parameters = {paging.offset_param: tracker.rows}
        case _:
            return _request(config, url, {})
    return _request(config, url, parameters | ({paging.size_param: paging.page_size} if paging.page_size else {}))


def with_parameters(request: Request, parameters: Mapping[str, object], send_in: str) -> Request:
    url = request.url
    if send_in == "body":
        body = parse((request.body or "{}").encode())
        for name, value in parameters.items():
            body = _with_value(body, split_path(name), value)
        return Request(url, exact_json.dumps(body).encode(errors="backslashreplace").decode())
    for name, value in parameters.items():
        url = _with_parameter(url, name, value)
    return Request(url, request.body)


def _request(config: ApiPollConfig, url: str, parameters: Mapping[str, object]) -> Request:
    return with_parameters(Request(url, config.body), parameters, getattr(config.pagination, "send_in", "query"))


def _with_value(document: object, steps: Sequence[str], value: object) -> object:
    if not steps:
        return value
    holder = document if isinstance(document, dict) else {}
    return holder | {steps[0]: _with_value(holder.get(steps[0]), steps[1:], value)}


def _with_parameter(url: str, name: str, value: object) -> str:
    parts, name = urlsplit(url), quote(name, safe="[]$")
    others = [pair for pair in parts.query.split("&") if pair and pair.partition("=")[0] != name]
    return parts._replace(query="&".join([*others, f"{name}={quote(str(value), safe='')}"])).geturl()
