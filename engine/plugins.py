"""Find plug-ins through entry points. Each is imported when it is first asked for, and fails alone."""

import logging
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from importlib.metadata import EntryPoint, entry_points
from typing import Generic, TypeVar

T = TypeVar("T")

_OWN_PACKAGE = "akili-portal"
logger = logging.getLogger(__name__)


class PluginError(Exception):
    """A plug-in cannot be used. The message says why, and what to do."""


@dataclass(frozen=True)
class _Added:
    """Stands for the entry point of a plug-in that is made at run time."""

    module: str
    load: Callable[[], object]
    dist = None


_Entry = EntryPoint | _Added


class Plugins(Generic[T]):
    """The plug-ins of one entry-point group. `check` returns what was loaded, or raises to say what is wrong."""

    def __init__(self, group: str, noun: str, check: Callable[[object], T]) -> None:
        self.group, self._noun, self._check = group, noun, check
        self._loaded: dict[str, T] = {}
        self._broken: dict[str, str] = {}

    def names(self) -> list[str]:
        """The installed plug-ins, whether or not they work. This imports none of them."""
        return list(self._entry_points)

    def add(self, name: str, package: str, load: Callable[[], object]) -> None:
        """Add one whose package is installed apart from the portal, and so has no entry point here."""
        self._entry_points.setdefault(name, []).append(_Added(package, load))

    def load(self, name: str) -> T:
        """Raises `PluginError` if the plug-in is not installed, is broken, or shares its name with another."""
        if name not in self._loaded and name not in self._broken:
            entry = self._entry_point(name)
            try:
                self._loaded[name] = self._check(entry.load())
            except (Exception, SystemExit) as error:
                self._broken[name] = (
                    f"The {self._noun} {name}, from the package {_package_of(entry)}, cannot be loaded "
                    f"({type(error).__name__}: {error}). Upgrade or reinstall that package, and restart."
                )
        if name in self._broken:
            raise PluginError(self._broken[name])
        return self._loaded[name]

    def working(self) -> dict[str, T]:
        """Import every plug-in, and leave out those that cannot be used."""
        problems = self.problems()
        return {name: self.load(name) for name in self.names() if name not in problems}

    def problems(self) -> dict[str, str]:
        """Import every plug-in, and say for each that cannot be used why not."""
        problems = {}
        for name in self.names():
            try:
                self.load(name)
            except PluginError as error:
                problems[name] = str(error)
        return problems

    def reset(self) -> None:
        """Look again for installed packages. It is for tests: a running portal is restarted instead."""
        self._loaded.clear()
        self._broken.clear()
        self.__dict__.pop("_entry_points", None)

    @cached_property
    def _entry_points(self) -> dict[str, list[_Entry]]:
        by_name = defaultdict[str, list[_Entry]](list)
        for entry in entry_points(group=self.group):
            by_name[entry.name].append(entry)
        for name, entries in by_name.items():
            # Installing a package must never hand it the secrets and rows of a built-in plug-in.
            if len(entries) > 1 and (own := [entry for entry in entries if _package_of(entry) == _OWN_PACKAGE]):
                others = ", ".join(_package_of(entry) for entry in entries if entry not in own)
                logger.warning("The %s %s of %s is ignored: a built-in one has that name.", self._noun, name, others)
                by_name[name] = own
        return dict(by_name)

    def _entry_point(self, name: str) -> _Entry:
        entries = self._entry_points.get(name)
        if not entries:
            raise PluginError(
                f"The {self._noun} {name} is not installed. Install the package that provides it, and restart."
            )
        if len(entries) > 1:
            packages = " and ".join(sorted(map(_package_of, entries)))
            raise PluginError(f"The packages {packages} each provide the {self._noun} {name}. Keep one, and restart.")
        return entries[0]


def _package_of(entry: _Entry) -> str:
    return entry.dist.name if entry.dist else entry.module
