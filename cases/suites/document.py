"""A YAML or JSON file as plain data, within limits, and the line on which any part of it stands."""

import json
import re
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError
from ruamel.yaml.nodes import MappingNode, Node, SequenceNode

from cases.errors import SuiteError

Path = Sequence[str | int]

MAX_YAML_CHARACTERS = 8_000_000  # JSON reads a hundred times faster, and may be larger
MAX_DEPTH = 32
MAX_ALIASED = 2_000_000  # values that aliases may add
_BEFORE_ITEM = re.compile(r"[\[,]\s*")
_SLIPS = {
    "YAML": {
        r"^ *\t": "Indent with spaces, not tabs.",
        r":\xa0": "A no-break space follows the colon: type an ordinary one.",
    },
    "JSON": {r"^ *//": "Remove the comment.", r",\s*[}\]]": "Remove the comma before the closing bracket."},
}


def _children(node: Node) -> list[Node]:
    if isinstance(node, MappingNode):
        return [child for pair in node.value for child in pair]
    return list(node.value) if isinstance(node, SequenceNode) else []


class Document:
    def __init__(self, text: str, filename: str) -> None:
        self.filename, self._text = filename, text
        self._root: Node | None = None
        try:
            self.data = self._load()
        except RecursionError:
            raise SuiteError(f"nested more than {MAX_DEPTH} levels deep", filename) from None

    def _load(self) -> Any:
        try:
            # A list is one of ops-nn's files, which are taken as they are.
            hook = self._once_each if self._text.lstrip().startswith("{") else None
            return json.loads(self._text, object_pairs_hook=hook)
        except SuiteError:
            raise
        except ValueError as error:
            if self.filename.lower().endswith(".json") and self._text.strip():
                line, problem = getattr(error, "lineno", None), getattr(error, "msg", error)
                raise self._syntax_error("JSON", problem, line) from None
        if len(self._text) > MAX_YAML_CHARACTERS:
            problem = (
                f"a YAML suite may have {MAX_YAML_CHARACTERS:,} characters: split it, or write it as JSON"
            )
            raise SuiteError(problem, self.filename)
        reader = YAML(typ="safe", pure=True)
        try:
            self._root = reader.compose(self._text)
            if self._root is None:
                raise SuiteError("the file is empty", self.filename)
            sizes: dict[int, int] = {}
            if self._expanded(self._root, sizes, 0) > len(sizes) + MAX_ALIASED:
                raise SuiteError(f"its aliases stand for more than {MAX_ALIASED:,} values", self.filename)
            return reader.constructor.construct_document(self._root)
        except SuiteError:
            raise
        except (YAMLError, ValueError, TypeError) as error:
            mark, problem = getattr(error, "problem_mark", None), getattr(error, "problem", None) or error
            raise self._syntax_error("YAML", problem, mark and mark.line + 1) from None

    def _syntax_error(self, language: str, problem: object, line: int | None) -> SuiteError:
        """A parser reports where it gave up. The cause may be a slip on the line before."""
        problem = f"not valid {language}: {problem!s:.200}"
        near = self._text.split("\n", line)[:line] if line else []
        for pattern, cure in _SLIPS[language].items():
            if found := re.search(pattern, text := "\n".join(near[-2:]), re.MULTILINE):
                first = len(near) - text.count("\n", found.start())
                return SuiteError(f"{problem}. {cure}", self.filename, first)
        return SuiteError(problem, self.filename, line)

    def _once_each(self, pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        """A second `cases` would replace the first in silence."""
        mapping = dict(pairs)
        if len(mapping) < len(pairs):
            [(key, _)] = Counter(key for key, _ in pairs).most_common(1)
            raise SuiteError(f"the key {key!r:.80} is given twice in one object", self.filename)
        return mapping

    def _expanded(self, node: Node, sizes: dict[int, int], depth: int) -> int:
        """How many values a node stands for once its aliases are written out."""
        if depth > MAX_DEPTH:
            raise RecursionError
        if id(node) not in sizes:
            sizes[id(node)] = 1 + sum(self._expanded(child, sizes, depth + 1) for child in _children(node))
        return sizes[id(node)]

    def line(self, path: Path) -> int | None:
        """The line of the deepest part of `path` that exists. JSON is read again, as YAML, to find it."""
        if self._root is None and len(self._text) <= MAX_YAML_CHARACTERS // 8:
            with suppress(YAMLError, RecursionError):
                self._root = YAML(typ="safe", pure=True).compose(self._text.replace("\t", " "))
        node = marked = self._root
        for step in path:
            if isinstance(node, MappingNode):
                marked, node = next((pair for pair in node.value if pair[0].value == step), (marked, None))
            elif isinstance(node, SequenceNode) and isinstance(step, int) and step < len(node.value):
                marked = node = node.value[step]
        return None if marked is None else int(marked.start_mark.line) + 1

    def line_of_item(self, position: int) -> int | None:
        """In a file that is one list. JSON of any size is stepped through, an item at a time."""
        if self._root is not None:
            return self.line([position])
        end = 0
        for _ in range(position + 1):
            start = _BEFORE_ITEM.search(self._text, end).end()  # type: ignore[union-attr]
            end = json.JSONDecoder().raw_decode(self._text, start)[1]
        return self._text.count("\n", 0, start) + 1

    def error(self, path: Path, problem: str) -> SuiteError:
        place = "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in path).lstrip(".")
        return SuiteError(f"{place}: {problem}" if place else problem, self.filename, self.line(path))
