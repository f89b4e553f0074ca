"""Compares the rows that a poll has read with the totals and paging flags in the API's responses."""

import re
import textwrap
from array import array
from collections.abc import Sequence

import numpy as np

from engine.manifests import ApiPollConfig, CursorPagination, LinkPagination, PagePagination
from engine.sources.connectors.responses import Page, no_records_error, value_at, walk
from engine.sources.connectors.signals import Signal, SignalKind, signals_of
from engine.sources.errors import InputRejected, InputUnavailable, SourceError
from engine.sources.values import exact_json
from engine.wording import counted

_REPEATS = "repeated records"  # its name in `ignore_signals`
_INCOMPLETE = "The API has more rows than were read."
_CHANGED = "The API's rows changed during the read."


class CompletenessTracker:
    """Call `accept` with each page in turn, and `require_all` after the last."""

    def __init__(self, config: ApiPollConfig) -> None:
        self._config = config
        self.page_count = self.rows = 0
        self._filled_pages = 0
        self._last: list[Signal] = []
        self._previous_flags: list[Signal] = []  # the flags of the page before, if the last one is empty
        # The row or page totals that the responses gave, by their path.
        self._counts: dict[tuple[SignalKind, str], set[int]] = {}
        self._hashes = array("q")
        self._has_duplicates_in_page = False  # if so, duplicates across pages are no sign of overlap

    def accept(self, page: Page) -> Sequence[bytes]:
        """The page's records, unless it reports a failure or they are somewhere else."""
        self._previous_flags = [] if page.records else self._signals(SignalKind.HAS_MORE)
        self._last = signals_of(page, self._config)
        if errors := self._signals(SignalKind.ERROR):
            message = f"The API reports an error: {_describe_errors(errors, page)}."
            raise InputRejected(message, fix=_ignore_hint(errors), summary="The API reported an error.")
        if page.records is None:
            raise no_records_error(page, self._config.records_path)
        if lists := self._signals(SignalKind.INNER_LIST):
            message = f"The API's answer would be one row, though it has a list of objects at {lists[0].path}."
            raise InputRejected(message, fix=f"Set records_path to {lists[0].path}. {_ignore_hint(lists)}")
        for signal in self._signals(SignalKind.TOTAL, SignalKind.PAGES):
            assert isinstance(signal.value, int)
            if page.records or signal.value or not self.page_count:  # past the end, many APIs count nothing
                self._counts.setdefault((signal.kind, signal.path), set()).add(signal.value)
        distinct = set(map(hash, page.records))
        self._hashes.extend(distinct)
        self._has_duplicates_in_page |= len(distinct) < len(page.records)
        self.page_count, self.rows = self.page_count + 1, self.rows + len(page.records)
        self._filled_pages += bool(page.records)
        return page.records

    @property
    def has_more(self) -> bool | None:
        """Whether the last page said that another follows. None if it did not say."""
        if flags := self._signals(SignalKind.HAS_MORE):
            return any(flag.value for flag in flags)
        # A total that was only guessed from its name may count just this page, so it cannot end the read.
        is_counted = bool(self._config.total_path and self._signals(SignalKind.TOTAL))
        if isinstance(self._config.pagination, PagePagination):
            is_counted |= any(each.path.lower().endswith("pages") for each in self._signals(SignalKind.PAGES))
        is_complete = is_counted and not self._unmet_totals(self.rows) and not self._signals(SignalKind.NEXT)
        return False if is_complete else None

    def require_all(self, *, missing_page: bool = False) -> None:
        """`missing_page`: the API had no page where the next one was asked for."""
        may_repeat = self._has_duplicates_in_page or _REPEATS in self._config.ignore_signals
        repeats = 0 if may_repeat else self._count_repeats()
        if signals := [*self._next_page_signals(), *self._unmet_totals(self.rows - repeats)]:
            raise self._incomplete_error(signals, self.rows - repeats, missing_page)
        if repeats and not self._config.primary_key:
            raise InputRejected(
                f"The API gave {counted(repeats, 'record')} again on a later page, so its pages overlap or moved.",
                fix="Have it sort by a unique key, or set primary_key. "
                f"If records can be equal, set ignore_signals: [{_REPEATS}].",
                summary="The API's pages overlap.",
            )

    def _count_repeats(self) -> int:
        hashes = np.frombuffer(self._hashes, np.int64)
        hashes.sort()  # in place: `np.unique` takes several times the array's memory
        return int(np.count_nonzero(hashes[1:] == hashes[:-1]))

    def _signals(self, *kinds: SignalKind) -> list[Signal]:
        return [signal for signal in self._last if signal.kind in kinds]

    def _next_page_signals(self) -> list[Signal]:
        flags = self._signals(SignalKind.HAS_MORE) or self._previous_flags
        if flags and not any(flag.value for flag in flags):  # many APIs give a pointer on their last page too
            return []
        tokens = self._signals(SignalKind.TOKEN) if self.page_count == 1 and self.rows else []
        return [*self._signals(SignalKind.NEXT), *tokens, *(flag for flag in flags if flag.value)]

    def _unmet_totals(self, rows: int) -> list[Signal]:
        read = {SignalKind.TOTAL: rows, SignalKind.PAGES: max(self._filled_pages, 1)}
        return [
            Signal(kind, path, max(counts)) for (kind, path), counts in self._counts.items() if max(counts) > read[kind]
        ]

    def _incomplete_error(self, signals: list[Signal], rows: int, missing_page: bool) -> SourceError:
        page = f"{self.page_count + 1:,}, which was not found" if missing_page else f"{self.page_count:,}"
        said = ", and ".join(map(_describe_signal, signals))
        message = f"The read ended at page {page}, with {counted(rows, 'row')}, but the API {said}."
        if all(len(self._counts.get((each.kind, each.path), ())) > 1 for each in signals):
            message += " That number changed between pages."
            return InputUnavailable(message, fix=_ignore_hint(signals), summary=_CHANGED)
        fix = "" if missing_page else self._paging_advice(signals[0])
        return InputRejected(message, fix=f"{fix} {_ignore_hint(signals)}".strip(), summary=_INCOMPLETE)

    def _paging_advice(self, signal: Signal) -> str:
        paging, is_pointer = self._config.pagination, isinstance(signal.value, str) and self.page_count == 1
        if signal.path.lower() == "link":
            return "Use pagination of type link, with no next_path."
        if is_pointer and isinstance(paging, CursorPagination | LinkPagination):
            return f"Set {'next_path' if paging.type == 'link' else 'cursor_path'} to {signal.path}."
        return "Check the pagination's type and parameters." if paging else "Add pagination to the input."


def _describe_signal(signal: Signal) -> str:
    match signal.kind:
        case SignalKind.TOTAL:
            return f"says at {signal.path} that it has {signal.value:,}"
        case SignalKind.PAGES:
            return f"says at {signal.path} that it has {signal.value:,} pages"
    return f"says at {signal.path} that there is more"


def _ignore_hint(signals: Sequence[Signal]) -> str:
    paths = ", ".join(f'"{path}"' for path in dict.fromkeys(signal.path for signal in signals))
    return f"If that is expected, or means something else, set ignore_signals: [{paths}]."


def _describe_errors(errors: Sequence[Signal], page: Page) -> str:
    said = {each.path: each.value for each in errors} | {"message": value_at(page.document, ["message"])}
    text = "; ".join(f"{path}: {_texts(value)}" for path, value in said.items() if value is not None)
    text = re.sub(r"Basic \S+", "Basic [secret]", text)
    # Cut between words, since half of a secret would not be recognised and masked.
    return textwrap.shorten(text, 400, break_on_hyphens=False, break_long_words=False).rstrip(".")


def _texts(error: object) -> str:
    first = error[0] if isinstance(error, list) and error else error
    if isinstance(first, dict):
        return ", ".join(value for _, value in walk(first) if isinstance(value, str)) or exact_json.dumps(first)
    return first if isinstance(first, str) else exact_json.dumps(first)
