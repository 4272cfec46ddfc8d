"""A YAML or JSON file as plain data, within limits, and the line on which any part of it stands."""

import json
import re
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from ruamel.yaml.error import YAMLError

from cases.errors import SuiteError
from cases.suites import yaml_events
from cases.suites.yaml_events import MAX_DEPTH

Path = Sequence[str | int]

MAX_YAML_CHARACTERS = 40_000_000  # JSON reads twenty times faster, and may be larger
_BEFORE_ITEM = re.compile(r"[\[,]\s*")
_SLIPS = {
    "YAML": {
        r"^ *\t": "Indent with spaces, not tabs.",
        r":\xa0": "A no-break space follows the colon: type an ordinary one.",
    },
    "JSON": {r"^ *//": "Remove the comment.", r",\s*[}\]]": "Remove the comma before the closing bracket."},
}


class Document:
    def __init__(self, text: str, filename: str) -> None:
        self.filename, self._text = filename, text
        self._is_yaml = False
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
        self._is_yaml = True
        try:
            return yaml_events.load(self._text)
        except yaml_events.LimitError as error:
            raise SuiteError(str(error), self.filename) from None
        except (YAMLError, ValueError, TypeError, AssertionError) as error:  # the last for `%YAML 1.3`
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

    def line(self, path: Path) -> int | None:
        """The line of the deepest part of `path` that exists. JSON is read again, as YAML, to find it."""
        if len(self._text) <= MAX_YAML_CHARACTERS:
            with suppress(YAMLError):
                return yaml_events.line_at(
                    self._text if self._is_yaml else self._text.replace("\t", " "), path
                )
        return None

    def line_of_item(self, position: int) -> int | None:
        """In a file that is one list. JSON of any size is stepped through, an item at a time."""
        if self._is_yaml:
            return self.line([position])
        end = 0
        for _ in range(position + 1):
            start = _BEFORE_ITEM.search(self._text, end).end()  # type: ignore[union-attr]
            end = json.JSONDecoder().raw_decode(self._text, start)[1]
        return self._text.count("\n", 0, start) + 1

    def error(self, path: Path, problem: str) -> SuiteError:
        place = "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in path).lstrip(".")
        return SuiteError(f"{place}: {problem}" if place else problem, self.filename, self.line(path))
