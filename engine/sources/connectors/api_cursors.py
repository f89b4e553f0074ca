"""How far an API has been read, and what the next poll asks from. It is sent as the API itself wrote it."""

import re
from datetime import datetime, timedelta
from decimal import Decimal
from zoneinfo import ZoneInfo

from engine.manifests import ApiPollConfig
from engine.sources.connectors.responses import parse, value_at
from engine.sources.databases.cursors import DEFAULT_LOOKBACK
from engine.sources.errors import InputRejected, MissingColumns, short_repr
from engine.sources.identity import digest
from engine.sources.loads import Position
from engine.sources.values.exact_json import Number, split_path
from engine.sources.values.records import TextColumns
from engine.sources.values.zones import clock_overlap

_NUMBER = re.compile(r"-?(0|[1-9][0-9]*)(\.[0-9]+)?")
_TIME = re.compile(r"\d{4}-\d\d-\d\d(?:(?P<mark>[T ])\d\d:\d\d(?P<seconds>:\d\d)?(?P<fraction>\.\d+)?(?P<zone>.*))?")
_PER_SECOND = {"seconds": 1, "milliseconds": 1000}


class ApiCursor:
    def __init__(self, config: ApiPollConfig, position: Position | None) -> None:
        assert config.incremental
        self._settings, self._zone = config.incremental, config.timezone
        # Rows before the cursor were read only under these. With others, all rows are asked for again.
        chosen = config.incremental.model_dump(include={"cursor_field", "param", "start"})
        self._basis = digest(chosen, config.method, config.body, config.headers, config.records_path)
        self._before = position if position and position.get("basis") == self._basis else {}
        self._latest: str | None = self._before.get("cursor")
        self._is_quoted: bool = self._before.get("is_quoted", False)

    @property
    def position(self) -> Position:
        return {"cursor": self._latest, "is_quoted": self._is_quoted, "basis": self._basis}

    def parameters(self) -> dict[str, object]:
        start = self._settings.start if self._latest is None else self._with_lookback(self._latest)
        if start is None:
            return {}
        return {self._settings.param: Number(start) if _NUMBER.fullmatch(start) and not self._is_quoted else start}

    def see(self, texts: TextColumns) -> None:
        if not texts.count:
            return
        name = self._settings.cursor_field
        first, *deeper = [name] if name in texts.columns else split_path(name)
        values = texts.column(first).unique().to_pylist()
        if deeper:
            values = [value_at(parse(each.encode()), deeper) if each and each[0] == "{" else None for each in values]
        if not any(values):
            message = f"The cursor_field is {name}, and the records have none. They have: {', '.join(texts.columns)}."
            raise MissingColumns(message, missing=[first], found=list(texts.columns))
        if None in values:
            message = f"A record has no {name}, so a later poll might never see it change."
            raise InputRejected(message, fix="Choose a cursor_field that every record has, or remove incremental.")
        self._is_quoted = type(values[0]) is str if deeper else first in texts.quoted
        try:
            self._latest = max(map(str, [*values, self._latest or values[0]]), key=self._ordered)
        except TypeError:
            raise InputRejected(f"The cursor_field {name} has both numbers and times.") from None
        is_number, has_unit = bool(_NUMBER.fullmatch(self._latest)), bool(self._settings.unix_time)
        if has_unit > is_number or (is_number and self._settings.lookback and not has_unit):
            fix = "Set unix_time if, and only if, it is a number that counts time. On an id, remove lookback."
            raise InputRejected(f"The cursor_field {name} is {short_repr(self._latest)}.", fix=fix)

    def _ordered(self, text: str) -> Decimal | datetime:
        return Decimal(text) if _NUMBER.fullmatch(text) else self._moment(text)

    def _moment(self, text: str) -> datetime:
        try:
            moment = datetime.fromisoformat(text if _TIME.fullmatch(text) else "")
        except ValueError:
            message = (
                f"The cursor_field {self._settings.cursor_field} holds {short_repr(text)}, whose order is not known."
            )
            raise InputRejected(message, fix="Choose one that is a number, or a date or time in ISO 8601.") from None
        return moment if moment.tzinfo else moment.replace(tzinfo=ZoneInfo(self._zone))

    def _with_lookback(self, latest: str) -> str:
        """Never later than the last poll's start: one record dated next year must not hide all those until then."""
        lookback = DEFAULT_LOOKBACK if self._settings.lookback is None else self._settings.lookback
        read_at = datetime.fromisoformat(self._before["read_at"])
        if not (written := _TIME.fullmatch(latest)):
            if not self._settings.unix_time:
                return latest
            unit = _PER_SECOND[self._settings.unix_time]
            return str(max(0, int(min(float(latest), read_at.timestamp() * unit) - lookback.total_seconds() * unit)))
        moment = self._moment(latest)
        moment = min(moment, read_at).astimezone(moment.tzinfo)
        # When the clocks go back, later records get earlier times.
        moment -= lookback + (timedelta() if written["zone"] else clock_overlap(moment, self._zone))
        if not written["mark"]:
            return moment.date().isoformat()
        text = moment.replace(tzinfo=None).isoformat(written["mark"], "seconds" if written["seconds"] else "minutes")
        return text + re.sub(r"\d", "0", written["fraction"] or "") + written["zone"]
