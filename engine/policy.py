"""What one reader sees of a table: which rows, and which columns masked."""

import hashlib
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Self

from engine.manifests.models.output import Mask


@dataclass(frozen=True)
class Scope:
    """What one grant gives: the rows that pass its filter, or all of them, with some masked columns open."""

    unmask: tuple[str, ...] = ()
    row_filter: str = ""

    def __str__(self) -> str:
        rows = f"rows where {self.row_filter}" if self.row_filter else "every row"
        return f"{rows}, with {', '.join(self.unmask)} unmasked" if self.unmask else rows


@dataclass(frozen=True)
class Policy:
    """A row is visible if it passes any of `row_filters`, or if there are none.

    A column of `masks` is masked, except on the rows that pass any of its filters in `open_where`.
    """

    masks: Mapping[str, Mask] = field(default_factory=dict)
    row_filters: tuple[str, ...] = ()
    open_where: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    hash_key: str = field(default="", repr=False)

    @classmethod
    def of(cls, masks: Mapping[str, Mask], scopes: Collection[Scope], *, hash_key: str) -> Self:
        """Add up the scopes of a reader, who has at least one."""
        assert scopes
        filters = {scope.row_filter for scope in scopes}
        hidden, open_where = {}, {}
        for column, mask in sorted(masks.items()):
            opening = {scope.row_filter for scope in scopes if column in scope.unmask}
            if "" not in opening and opening != filters:
                hidden[column] = mask
                if opening:
                    open_where[column] = tuple(sorted(opening))
        row_filters = () if "" in filters else tuple(sorted(filters))
        return cls(hidden, row_filters, open_where, hash_key if "hash" in hidden.values() else "")

    def opens(self, masked: Collection[str]) -> list[str]:
        """Those of a table's masked columns that it shows unmasked, on any row."""
        return [name for name in masked if name not in self.masks or name in self.open_where]

    @property
    def hides_anything(self) -> bool:
        return bool(self.masks or self.row_filters)

    def unique_columns(self, key: Sequence[str], columns: Sequence[str]) -> list[str]:
        """What tells visible rows apart: the key, or every column if a mask makes keys alike."""
        is_kept = all(self.masks.get(name, "hash") == "hash" for name in key)
        return list(dict.fromkeys(key if is_kept else [*key, *columns]))

    @property
    def digest(self) -> str:
        """The same for policies that show the same. Empty for one that hides nothing."""
        return hashlib.sha256(f"{self!r}{self.hash_key}".encode()).hexdigest()[:32] if self.hides_anything else ""
