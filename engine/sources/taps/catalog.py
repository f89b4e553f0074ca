"""A tap's catalog: the streams that it has, and the choice of one."""

import json
from copy import deepcopy
from dataclasses import dataclass
from typing import Any

from engine.manifests import suggest
from engine.sources.errors import InputRejected, InputUnavailable


@dataclass(frozen=True)
class Stream:
    entry: dict[str, Any]

    @property
    def id(self) -> str:
        return str(self.entry.get("tap_stream_id") or self.entry["stream"])

    @property
    def names(self) -> set[str]:
        """Those that its messages may bear."""
        return {self.id, *filter(None, map(self.entry.get, ("stream", "stream_alias")))}

    @property
    def properties(self) -> dict[str, Any]:
        return dict(self.entry["schema"].get("properties") or {})

    @property
    def key(self) -> tuple[str, ...]:
        return tuple(self.metadata.get("table-key-properties") or self.entry.get("key_properties") or ())

    @property
    def cursors(self) -> list[str]:
        """The only columns by which the tap can go on, if it names any."""
        return list(self.metadata.get("valid-replication-keys") or filter(None, [self.entry.get("replication_key")]))

    @property
    def metadata(self) -> dict[str, Any]:
        return next((each["metadata"] for each in self.entry.get("metadata") or () if not each["breadcrumb"]), {})


@dataclass(frozen=True)
class Catalog:
    streams: list[Stream]

    @classmethod
    def parse(cls, output: bytes, tap: str) -> "Catalog":
        try:
            streams = list(map(Stream, json.loads(output)["streams"]))
            for stream in streams:
                _ = stream.names, stream.properties, stream.key, stream.cursors
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
            raise InputRejected.public(f"What {tap} gave for --discover is not a Singer catalog.") from None
        return cls(streams)

    def stream(self, name: str) -> Stream:
        by_id = [each for each in self.streams if each.id == name]
        found = by_id or [each for each in self.streams if name in each.names]
        if len(found) != 1:
            ids = [each.id for each in found or self.streams]
            message = f"The tap has {'several streams' if found else 'no stream'} called {name}."
            raise InputUnavailable(message, fix=suggest(name, ids) if ids else "Check the connection's settings.")
        return found[0]

    def selecting(self, chosen: Stream, cursor: str | None) -> str:
        """The catalog that asks for all of one stream's columns. Older taps read the keys outside `metadata`."""
        entries = []
        for stream in self.streams:
            entry, is_chosen = deepcopy(stream.entry), stream is chosen
            own = stream.metadata | {"selected": is_chosen}
            fields = [each for each in entry.get("metadata") or () if each["breadcrumb"]]
            if is_chosen:
                # A stream that the tap reads only by a cursor is read whole by having no state.
                usual = own.get("forced-replication-method") or ("INCREMENTAL" if stream.cursors else "FULL_TABLE")
                own["replication-method"] = entry["replication_method"] = "INCREMENTAL" if cursor else usual
                if cursor:
                    own["replication-key"] = entry["replication_key"] = cursor
                entry["schema"]["selected"] = True
                for field in fields:
                    field["metadata"]["selected"] = field["metadata"].get("inclusion") != "unsupported"
            entries.append(entry | {"metadata": [{"breadcrumb": [], "metadata": own}, *fields]})
        return json.dumps({"streams": entries})
