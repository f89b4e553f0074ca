"""YAML as a tree of text that remembers its lines.

No scalar is given a type here. The models do that, field by field, so `NO`, `010` and `1.10` stay as typed.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import yaml

from engine.manifests import limits
from engine.manifests.problems import MAX_PROBLEMS, InvalidValue, Location, Problem, quoted
from engine.manifests.yaml_errors import explain

PathStep = str | int
PlainValue = str | list["PlainValue"] | dict[str, "PlainValue"]


class Null(str):
    """An empty value, or an unquoted `null` or `~`. A field takes its default; most lists keep it as text."""


@dataclass(frozen=True)
class YamlNode:
    line: int
    text: str | None = None  # None for a list or a mapping
    is_list: bool = False
    children: dict[PathStep, "YamlNode"] = field(default_factory=dict)  # a list's, by their place in the file
    size: int = 1  # size and depth count aliases as if they were written out
    depth: int = 0
    text_line: int = 0

    def plain(self) -> PlainValue:
        if self.text is not None:
            return self.text
        if self.is_list:
            return [child.plain() for child in self.children.values()]
        return {str(k): v.plain() for k, v in self.children.items()}

    @cached_property
    def _places(self) -> list[PathStep]:
        return list(self.children)

    def step(self, step: PathStep) -> PathStep | None:
        """The key of the child that a path into `plain()` means."""
        if self.is_list and isinstance(step, int):
            return self._places[step] if step < len(self.children) else None
        return step if step in self.children else None

    def without(self, paths: Sequence[Sequence[PathStep]]) -> "YamlNode":
        below: dict[PathStep | None, list[Sequence[PathStep]]] = {}
        for path in paths:
            below.setdefault(self.step(path[0]), []).append(path[1:])
        children = {
            key: child.without(below[key]) if key in below else child
            for key, child in self.children.items()
            if all(below.get(key, ()))
        }
        return replace(self, children=children)


@dataclass(frozen=True)
class Document:
    file: str
    root: YamlNode

    def find(self, *path: PathStep) -> YamlNode | None:
        node = self.root
        for step in path:
            if (key := node.step(step)) is None:
                return None
            node = node.children[key]
        return node

    def locate(self, *path: PathStep) -> Location:
        """Where a field is written or, if it is not, the nearest thing that should hold it."""
        node, steps = self.root, list(path)
        for position, step in enumerate(path):
            if (key := node.step(step)) is None:
                break
            node, steps[position] = node.children[key], key
        return Location(self.file, node.line, field_name(steps))

    def locate_line(self, line: int, *path: PathStep) -> Location:
        """Where a line of a field's text is written. Only text that starts below its key has lines of its own."""
        at, node = self.locate(*path), self.find(*path)
        if node is None or node.text_line <= at.line:
            return at
        return replace(at, line=node.text_line + min(line - 1, (node.text or "").rstrip().count("\n")))

    def without(self, paths: Sequence[Sequence[PathStep]]) -> "Document":
        return Document(self.file, self.root.without(paths))


def field_name(path: Sequence[PathStep]) -> str:
    return "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in path).removeprefix(".")


def read_document(file: str, text: str) -> tuple[Document | None, list[Problem]]:
    reader = _Reader(file, text)
    try:
        return Document(file, reader.read()), reader.problems
    except yaml.YAMLError as error:
        return None, [*reader.problems, explain(error, file, text)]
    except InvalidValue as error:
        return None, [*reader.problems, error.at(Location(file, reader.line))]


class _Reader:
    """Works from the parser's events, so that it can stop at a limit before anything is expanded."""

    def __init__(self, file: str, text: str) -> None:
        self.file = file
        self.line = 1
        self.size = 0  # so far, with aliases written out
        self.problems: list[Problem] = []
        self.anchors: dict[str, YamlNode] = {}
        self.events: Iterator[yaml.Event] = yaml.parse(text, Loader=yaml.CSafeLoader)
        self.max_size, self.max_depth = limits.FILE_BYTES.value, limits.NESTING.value

    def read(self) -> YamlNode:
        root = None
        for event in self.events:
            if not isinstance(event, yaml.NodeEvent):
                continue
            node = self.node(event, ())
            if isinstance(node.text, Null):
                continue
            if root:
                self.line = node.line
                raise InvalidValue(
                    "A second YAML document starts here.",
                    "Keep one manifest in each file, and remove the --- above this line.",
                    code="invalid_yaml",
                )
            root = node
        if root is None:
            self.line = 1
            raise InvalidValue("The file is empty.", "Start it with apiVersion: akili/v1 and its kind.", "empty_file")
        return root

    def node(self, event: yaml.Event, path: tuple[PathStep, ...]) -> YamlNode:
        assert isinstance(event, yaml.NodeEvent)
        self.line = line = event.start_mark.line + 1 if event.start_mark else self.line
        if len(path) > self.max_depth:
            raise limits.NESTING.exceeded_error("The nesting")
        tag = getattr(event, "tag", None)
        if tag and not re.fullmatch(r"tag:yaml\.org,2002:(str|int|float|bool|seq|map)", tag):
            raise InvalidValue(
                f"A value that starts with ! is a YAML tag ({quoted(tag)}), and manifests have none.",
                'Put the value in quotes, as in "!=1.3.0".',
                code="invalid_yaml",
            )
        if isinstance(event, yaml.AliasEvent):
            node = self.alias(event.anchor or "")
        elif isinstance(event, yaml.ScalarEvent):
            is_null = event.implicit[0] and event.value in ("", "~", "null", "Null", "NULL")
            text = Null(event.value) if is_null else event.value
            if "\0" in text:
                raise InvalidValue("The text holds a NUL character.", "Remove the \\0.", code="invalid_yaml")
            node = YamlNode(line, text, size=len(text) + 1, text_line=line + (event.style in ("|", ">")))
        else:
            is_list = isinstance(event, yaml.SequenceStartEvent)
            children = self.items(path) if is_list else self.entries(path)
            size = 1 + sum(child.size + (0 if is_list else len(str(k))) for k, child in children.items())
            depth = 1 + max((child.depth for child in children.values()), default=0)
            node = YamlNode(line, None, is_list, children, size, depth)
        self.size += 0 if isinstance(event, yaml.CollectionStartEvent) else node.size
        if self.size > self.max_size:
            raise limits.FILE_BYTES.exceeded_error("With its aliases written out, the file")
        if len(path) + node.depth > self.max_depth:
            raise limits.NESTING.exceeded_error("The nesting")
        if event.anchor:
            self.anchors[event.anchor] = node
        return node

    def alias(self, name: str) -> YamlNode:
        if name not in self.anchors:
            raise InvalidValue(
                f"*{name} is a YAML alias, and nothing above it is marked &{name}.",
                "If it is meant as text, put the value in quotes.",
                code="invalid_yaml",
            )
        return replace(self.anchors[name], line=self.line)

    def items(self, path: tuple[PathStep, ...]) -> dict[PathStep, YamlNode]:
        items: dict[PathStep, YamlNode] = {}
        while not isinstance(event := next(self.events), yaml.SequenceEndEvent):
            items[len(items)] = self.node(event, (*path, len(items)))
        return items

    def entries(self, path: tuple[PathStep, ...]) -> dict[PathStep, YamlNode]:
        entries: dict[PathStep, YamlNode] = {}
        while not isinstance(event := next(self.events), yaml.MappingEndEvent):
            key = self.node(event, (*path, "?"))
            if key.text is None:
                raise InvalidValue(
                    "A list or a mapping stands where a key should be.",
                    "If the value starts with { or [ and is meant as text, put it in quotes.",
                    code="invalid_yaml",
                )
            name = str(key.text)
            value = replace(self.node(next(self.events), (*path, name)), line=key.line)
            if name not in entries:
                entries[name] = value
            elif len(self.problems) < MAX_PROBLEMS:
                self.problems.append(
                    Problem(
                        "repeated_key",
                        Location(self.file, key.line, field_name((*path, name))),
                        f"{name} is given twice, on line {entries[name].line} and on line {key.line}.",
                        "Keep one of the two.",
                    )
                )
        return self.merged(entries)

    def merged(self, entries: dict[PathStep, YamlNode]) -> dict[PathStep, YamlNode]:
        if merge := entries.pop("<<", None):
            for source in merge.children.values() if merge.is_list else [merge]:
                if source.text is not None or source.is_list:
                    self.line = merge.line
                    raise InvalidValue("<< merges only mappings.", "Give it an alias: <<: *name.", "invalid_yaml")
                entries |= {key: node for key, node in source.children.items() if key not in entries}
        return entries
