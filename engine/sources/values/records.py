"""JSON objects, from a file, a topic or an API, gathered into text columns."""

from collections.abc import Callable, Mapping, Sequence
from itertools import chain

import pyarrow as pa
import pyarrow.compute as pc

from engine.sources.errors import FileProblem, shown
from engine.sources.values import exact_json
from engine.sources.values.spool import Spool, require_few_enough

Record = Mapping[str, object]


class Records:
    def __init__(self, spool: Spool, name_of: Callable[[str], str] = str) -> None:
        self.spool = spool
        self.quoted: set[str] = set()
        self._name_of = name_of
        self._names: dict[str, str] = {}

    def add(self, records: Sequence[Record]) -> None:
        columns: dict[str, pa.Array] = {}
        for key in dict.fromkeys(chain.from_iterable(records)):
            # SQL ignores letter case, so keys that differ only in it are one column.
            name = self._name_of(key) or "_"
            name = self._names.setdefault(name.lower(), name)
            require_few_enough(len(self._names))
            values = [record.get(key) for record in records]
            if name not in self.quoted and str in set(map(type, values)):
                self.quoted.add(name)
            try:
                text = exact_json.as_text(values)
            except UnicodeError:
                raise FileProblem(f"A value of {shown(key)} has half of a \\u surrogate pair.") from None
            if name in columns:
                if pc.and_(columns[name].is_valid(), text.is_valid()).true_count:
                    message = f"{shown(key)} and another key of the same object are both the column {name}."
                    raise FileProblem(message, fix="Rename one of them.")
                text = pc.coalesce(columns[name], text)
            columns[name] = text
        self.spool.add(columns, len(records))
