"""A project's files as the compiler gets them. They keep their own names and line numbers."""

import json
import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Self

from ascendc.project.manifest import COMPILED_ROOT, IncludeGraph, reached_from
from ascendc.project.source_text import INCLUDE, decoded, encoded, is_toolkit_header

# Copies lie in a folder of this name, so that none of them can hide a system header.
STAGE = "project"
_OUR_HOST_HEADERS = Path(__file__).parents[1] / "host" / "include"
_LAUNCH = re.compile(r"<<<([^;{}]*?)>>>(?=\s*\()")
_TARGETS = re.compile(
    r"(?<=[ \t])\[ *(?:host *, *)?aicore *\](?=\s)"
)  # a function's, as the chip's compiler takes them


class Sources:
    def __init__(self, root: Path, includes: IncludeGraph) -> None:
        self.root, self._includes = root, includes
        self._staged: dict[str, str] = {}

    @classmethod
    def on_disk(cls, root: Path, source: str, include_folders: Sequence[Path]) -> Self:
        """Looks for includes as a compiler does."""
        includes: IncludeGraph = {}
        waiting = [source]
        for path in waiting:
            includes[path] = {}
            for _, _, name in INCLUDE.findall(decoded((root / path).read_bytes())):
                places = (folder / name for folder in ((root / path).parent, *include_folders))
                found = next((place.resolve() for place in places if place.is_file()), None)
                if found and found.is_relative_to(root):
                    includes[path][name] = found.relative_to(root).as_posix()
            waiting += set(includes[path].values()).difference(waiting)
        return cls(root, includes)

    def needed_by(self, paths: Iterable[str]) -> dict[str, str]:
        """The text of these files and of all that they include, by the path of each one's copy."""
        return {f"{STAGE}/{path}": self._text(path) for path in reached_from(paths, self._includes)}

    def _text(self, path: str) -> str:
        def redirected(found: re.Match[str]) -> str:
            if target := self._includes[path].get(found[3]):
                return f"{found[1]}<{STAGE}/{target}>"
            is_dropped = is_toolkit_header(found[3]) and not (_OUR_HOST_HEADERS / found[3]).is_file()
            return "" if is_dropped else found[0]

        if path not in self._staged:
            text = INCLUDE.sub(redirected, decoded((self.root / path).read_bytes()))
            text = _TARGETS.sub("", _LAUNCH.sub(r" * ::npu_farm::Launch(\1)", text))
            name = json.dumps(f"{COMPILED_ROOT}/{path}", ensure_ascii=False)
            self._staged[path] = f"#line 1 {name}\n{text}\n"
        return self._staged[path]


def write_files(files: Mapping[str, str], folder: Path) -> None:
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(encoded(text))
