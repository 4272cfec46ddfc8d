"""YAML read as a stream of events. A tree of nodes would take twenty times the memory of its data."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import lru_cache
from typing import Any, NamedTuple, TypeVar

from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError
from ruamel.yaml.events import (
    AliasEvent,
    CollectionEndEvent,
    CollectionStartEvent,
    MappingStartEvent,
    ScalarEvent,
    SequenceStartEvent,
    StreamEndEvent,
)
from ruamel.yaml.nodes import ScalarNode

MAX_DEPTH = 32
MAX_ALIASED = 2_000_000  # values that aliases may add
_STANDARD = "tag:yaml.org,2002:"
_MERGE = object()
_DECIMAL = re.compile("-?[1-9][0-9]*")

Events = Iterator[Any]
T = TypeVar("T")


class LimitError(Exception):
    """The text is valid, or may be, but there is nothing in it or too much."""


class ContentError(ValueError):
    def __init__(self, problem: object, event: Any) -> None:
        super().__init__(problem)
        self.problem_mark = event.start_mark


class _Anchored(NamedTuple):
    value: Any
    # With its own aliases written out.
    values: int
    levels: int


def _parsed(text: str, read: Callable[[Events], T]) -> T:
    """libyaml is twenty times as quick, but refuses some of YAML 1.2, such as `{source: a.py:7}`."""
    with suppress(YAMLError):
        return read(YAML(typ="safe").parse(text))
    return read(YAML(typ="safe", pure=True).parse(text))


def load(text: str) -> Any:
    """Raises RecursionError for data that is nested too deeply."""
    return _parsed(text, _document)


def _document(events: Events) -> Any:
    _, start = next(events), next(events)
    if isinstance(start, StreamEndEvent):
        raise LimitError("the file is empty")
    data = _Builder(events, start.version).value(next(events), 0)
    _, after = next(events), next(events)
    if not isinstance(after, StreamEndEvent):
        raise ContentError("expected one document, but found another", after)
    return data


class _Builder:
    def __init__(self, events: Events, version: tuple[int, int] | None) -> None:
        self._events = events
        self._yaml = YAML(typ="safe", pure=True)
        self._yaml.version = version
        self._scalar = lru_cache(maxsize=1 << 14)(self._constructed)
        # None while the anchor's own value is being read.
        self._anchors: dict[str, _Anchored | None] = {}
        self._values = self._aliased = self._deepest = 0

    def value(self, event: Any, depth: int) -> Any:
        if event.anchor is None:
            return self._plain(event, depth)
        if isinstance(event, AliasEvent):
            return self._alias(event, depth)
        self._anchors[event.anchor] = None
        values, deepest, self._deepest = self._values, self._deepest, depth
        value = self._plain(event, depth)
        self._anchors[event.anchor] = _Anchored(value, self._values - values, self._deepest - depth)
        self._deepest = max(deepest, self._deepest)
        return value

    def _alias(self, event: Any, depth: int) -> Any:
        if event.anchor not in self._anchors:
            raise ContentError(f"found undefined alias {event.anchor!r}", event)
        if (anchored := self._anchors[event.anchor]) is None:
            raise RecursionError
        self._reach(depth + anchored.levels)
        self._values += anchored.values
        self._aliased += anchored.values
        if self._aliased > MAX_ALIASED:
            raise LimitError(f"its aliases stand for more than {MAX_ALIASED:,} values")
        return anchored.value

    def _reach(self, depth: int) -> None:
        if depth > MAX_DEPTH:
            raise RecursionError
        self._deepest = max(self._deepest, depth)

    def _plain(self, event: Any, depth: int) -> Any:
        self._values += 1
        if depth > self._deepest:
            self._reach(depth)
        if isinstance(event, ScalarEvent):
            try:
                return self._scalar(event.value, event.tag, event.implicit)
            except (YAMLError, ValueError, KeyError, IndexError) as error:
                raise ContentError(getattr(error, "problem", error), event) from None
        is_list = isinstance(event, SequenceStartEvent)
        if event.tag not in (None, "!", _STANDARD + ("seq" if is_list else "map")):
            raise ContentError(f"the tag {event.tag!r} has no meaning in a suite", event)
        return self._list(depth + 1) if is_list else self._mapping(depth + 1)

    def _constructed(self, text: str, tag: str | None, implicit: tuple[bool, bool]) -> Any:
        if tag is None and implicit[0] and _DECIMAL.fullmatch(text):
            return int(text)  # Sizes and seeds are seldom repeated, and ruamel takes 30 µs for each.
        if tag in (None, "!"):
            tag = str(self._yaml.resolver.resolve(ScalarNode, text, implicit))
        if tag == _STANDARD + "merge":
            return _MERGE
        return self._yaml.constructor.construct_document(ScalarNode(tag, text))

    def _list(self, depth: int) -> list[Any]:
        items = []
        while not isinstance(event := next(self._events), CollectionEndEvent):
            items.append(self._item(event, depth))
        return items

    def _item(self, event: Any, depth: int) -> Any:
        if (value := self.value(event, depth)) is _MERGE:
            raise ContentError("<< can only be a key", event)
        return value

    def _mapping(self, depth: int) -> dict[Any, Any]:
        mapping: dict[Any, Any] = {}
        while not isinstance(event := next(self._events), CollectionEndEvent):
            key = self.value(event, depth)
            if isinstance(key, list | dict):
                raise ContentError("a key must be a word or a number", event)
            if key in mapping:
                raise ContentError(f"found duplicate key {getattr(event, 'value', key)!r}", event)
            mapping[key] = self._item(next(self._events), depth)
            if key is _MERGE:
                merged_at = event
        return _merged(mapping, merged_at) if _MERGE in mapping else mapping


def _merged(mapping: dict[Any, Any], event: Any) -> dict[Any, Any]:
    """Its own keys win, and then those of the first mapping that is merged in."""
    others = mapping.pop(_MERGE)
    for other in others if isinstance(others, list) else [others]:
        if not isinstance(other, dict):
            raise ContentError("<< needs a mapping, or a list of mappings", event)
        mapping = other | mapping
    return mapping


def line_at(text: str, path: Sequence[str | int]) -> int:
    """The line of the deepest part of `path` that the text has."""

    def find(events: Events) -> int:
        _, _, event = next(events), next(events), next(events)
        marked = event
        for step in path:
            if not (found := _child(event, step, events)):
                break
            marked, event = found
        return int(marked.start_mark.line) + 1

    return _parsed(text, find)


def _child(parent: Any, step: str | int, events: Events) -> tuple[Any, Any] | None:
    """The event of its key, or of itself in a list, and the first event of its value."""
    place = 0
    while isinstance(parent, CollectionStartEvent) and not isinstance(
        key := next(events), CollectionEndEvent
    ):
        if isinstance(parent, MappingStartEvent):
            name, value = getattr(key, "value", None), next(events)
        else:
            name, value, place = place, key, place + 1
        if name == step:
            return key, value
        still_open = isinstance(value, CollectionStartEvent) * 1
        while still_open:
            event = next(events)
            still_open += isinstance(event, CollectionStartEvent) - isinstance(event, CollectionEndEvent)
    return None
