"""YAML as a tree of nodes that know their lines, within limits of size, depth and aliasing.

Nothing here interprets a scalar.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NoReturn, TypeAlias

import yaml

from monoceros.config.configmaps import MAX_TEXT_BYTES
from monoceros.config.problems import ConfigError, Problem, quoted
from monoceros.config.yamldialect import parse_events
from monoceros.config.yamlerrors import MAX_DEPTH, TOO_DEEP

MAX_VALUES = 500_000
MAX_EXPANSION = 100

_EXPANSION_FREE_VALUES = 1_000
_STANDARD_TAG = "tag:yaml.org,2002:"
_SURROGATE = re.compile("[\ud800-\udfff]")


@dataclass(slots=True)
class Scalar:
    line: int
    text: str
    tag: str
    """As written, such as `!!int`; usually empty."""
    style: str
    """The quote or block indicator; empty when plain."""
    column: int = 0


@dataclass(slots=True)
class Sequence:
    line: int
    items: list["Node"] = field(default_factory=list)


@dataclass(slots=True)
class Mapping:
    line: int
    items: list["Node"] = field(default_factory=list)
    """Keys and values in turn."""

    def pairs(self) -> Iterator[tuple["Node", "Node"]]:
        return zip(self.items[::2], self.items[1::2], strict=True)


Node: TypeAlias = Scalar | Sequence | Mapping


@dataclass(slots=True)
class _Extent:
    """A node and what it amounts to once its aliases are expanded."""

    node: Node
    values: int = 1
    characters: int = 0
    depth: int = 0
    closed: bool = True


def read_documents(text: str, strict: bool = True) -> Iterator[Node]:
    """Each document, parsed only when it is asked for. Raises ConfigError.

    Without `strict` it takes a little more than YuniKorn would, for files that others read.
    """
    if found := _SURROGATE.search(text):
        _refuse(text.count("\n", 0, found.start()) + 1, "the text is not valid UTF-8")
    if len(text) > MAX_TEXT_BYTES or len(text.encode()) > MAX_TEXT_BYTES:
        _refuse(0, f"the text is larger than the limit of {MAX_TEXT_BYTES // 2**20} MiB")
    composer = _Composer()
    for event in parse_events(text, strict):
        if isinstance(event, yaml.DocumentEndEvent):
            yield composer.document
        else:
            composer.take(event)


class _Composer:
    """Builds nodes from events without recursion. An alias shares its anchor's node."""

    def __init__(self) -> None:
        self.document: Node = Scalar(1, "", "", "")
        self._open: list[_Extent] = []
        self._anchors: dict[str, _Extent] = {}
        self._written = 0
        self._values = 0
        self._characters = 0

    def take(self, event: Any) -> None:
        line, column = event.start_mark.line + 1, event.start_mark.column
        if isinstance(event, yaml.ScalarEvent):
            tag = "" if event.tag in (None, "!") else event.tag.replace(_STANDARD_TAG, "!!")
            scalar = Scalar(line, event.value, tag, event.style or "", column)
            self._attach(self._begin(_Extent(scalar, characters=len(event.value)), event.anchor))
        elif isinstance(event, yaml.CollectionStartEvent):
            node = Mapping(line) if isinstance(event, yaml.MappingStartEvent) else Sequence(line)
            self._open.append(self._begin(_Extent(node, depth=1, closed=False), event.anchor))
        elif isinstance(event, yaml.CollectionEndEvent):
            self._open[-1].closed = True
            self._attach(self._open.pop())
        elif isinstance(event, yaml.AliasEvent):
            self._attach(self._follow(event.anchor, line))

    def _begin(self, extent: _Extent, anchor: str | None) -> _Extent:
        if anchor is not None:
            self._anchors[anchor] = extent
        self._count(extent, extent.node.line)
        return extent

    def _follow(self, anchor: str | None, line: int) -> _Extent:
        extent = self._anchors.get(anchor or "")
        if extent is None:
            _refuse(line, f"the alias {quoted(f'*{anchor}')} has no anchor above it")
        if not extent.closed:
            _refuse(line, f"the alias {quoted(f'*{anchor}')} is inside its own anchor")
        self._count(extent, line)
        return extent

    def _count(self, extent: _Extent, line: int) -> None:
        self._written += 1
        self._values += extent.values
        self._characters += extent.characters
        if len(self._open) + extent.depth > MAX_DEPTH:
            _refuse(line, TOO_DEEP)
        if self._values > max(_EXPANSION_FREE_VALUES, self._written * MAX_EXPANSION):
            _refuse(line, f"aliases expand the text beyond the limit of {MAX_EXPANSION} times")
        if self._values > MAX_VALUES or self._characters > MAX_TEXT_BYTES:
            limits = f"{MAX_VALUES:,} values or {MAX_TEXT_BYTES // 2**20} MiB"
            _refuse(line, f"with aliases expanded, the text is beyond the limit of {limits}")

    def _attach(self, child: _Extent) -> None:
        if not self._open:
            self.document = child.node
            return
        parent = self._open[-1]
        assert not isinstance(parent.node, Scalar)
        parent.node.items.append(child.node)
        parent.values += child.values
        parent.characters += child.characters
        parent.depth = max(parent.depth, child.depth + 1)


def _refuse(line: int, message: str) -> NoReturn:
    raise ConfigError([Problem(message, line)])
