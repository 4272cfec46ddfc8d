"""Finds the file that each `#include` means, without the project's build system."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property

from ascendc.project.manifest import IncludeGraph
from ascendc.project.source_text import CPP_SUFFIXES, INCLUDE, decoded, is_toolkit_header, without_comments
from farm.libraries.trees import Tree, joined

HOST, KERNEL = "op_host", "op_kernel"
# Tests and builds hold copies and mocks of headers.
NOT_SOURCES = frozenset({"build", "build_out", "docs", "node_modules", "stub", "test", "tests"})
_SHARED_FOLDERS = frozenset({"common", "inc", "include"})
_DEEPEST = 12


def files_below(tree: Tree, folder: str, depth: int = _DEEPEST) -> Iterator[str]:
    for name in tree.names_in(folder):
        path = joined(folder, name)
        if name.startswith(".") or name in NOT_SOURCES:
            continue
        if name.endswith((*CPP_SUFFIXES, ".txt", ".json", ".md")):  # Asking the disk is the slow part.
            yield path
        elif depth and not tree.is_link(path) and tree.is_folder(path):
            yield from files_below(tree, path, depth - 1)


def project_of(path: str) -> str:
    """The folder that holds its op_host/ or op_kernel/."""
    return re.split(rf"(?:^|/)(?:{HOST}|{KERNEL})/", path)[0]


class SourceFiles:
    """The C++ files of a tree, read as they are needed. `top` is the folder that may be searched."""

    def __init__(self, tree: Tree, top: str, include_folders: Sequence[str]) -> None:
        self.tree, self.top, self._include_folders = tree, top, include_folders
        self.includes: IncludeGraph = {}
        self._code: dict[str, str] = {}

    def code(self, path: str) -> str:
        """Without its comments."""
        if path not in self._code:
            self._code[path] = without_comments(decoded(self.tree.read(path)))
        return self._code[path]

    def named(self, name: str) -> list[str]:
        return self._by_name.get(name, [])

    @cached_property
    def _by_name(self) -> dict[str, list[str]]:
        found = defaultdict(list)
        for path in files_below(self.tree, self.top):
            found[posixpath.basename(path)].append(path)
        return found

    def reached_from(self, sources: Iterable[str]) -> list[str]:
        """The sources, and all that they include."""
        found = dict.fromkeys(sources)
        waiting = list(found)
        for path in waiting:
            if path not in self.includes:
                lines = INCLUDE.findall(self.code(path))
                targets = {name: self._resolve(name, path, quote == '"') for _, quote, name in lines}
                self.includes[path] = {name: target for name, target in targets.items() if target}
            new = [target for target in self.includes[path].values() if target not in found]
            found |= dict.fromkeys(new)
            waiting += new
        return list(found)

    def _resolve(self, name: str, includer: str, quoted: bool) -> str | None:
        if posixpath.isabs(name) or not name.endswith(CPP_SUFFIXES):
            return None
        for folder in [*[posixpath.dirname(includer)] * quoted, *self._include_folders]:
            path = joined(folder, name)
            if not path.startswith("../") and self.tree.is_file(path):
                return path
        if is_toolkit_header(name) or not (quoted or "/" in name):
            return None
        return self._search(name, includer, quoted)

    def _search(self, name: str, includer: str, quoted: bool) -> str | None:
        """The nearest file whose path ends so.

        Kernels are built where CANN has installed them, without the `op_kernel` level. So the folders in
        a name need only appear in the path, and failing that the nearest file of that name will do.
        """
        *folders, filename = [part for part in name.split("/") if part not in (".", "..")]
        ending = "/".join(["", *folders, filename])
        other_side = HOST if KERNEL in includer.split("/") else KERNEL

        def rank(path: str) -> tuple[int, ...]:
            parts = path.split("/")
            named = sum(folder in parts for folder in folders) + f"/{path}".endswith(ending)
            # Another operator's own copy of a header is the last to be meant.
            is_shared = project_of(path) == project_of(includer) or not _SHARED_FOLDERS.isdisjoint(parts)
            near = len(posixpath.commonpath([f"/{path}", f"/{includer}"]))
            return path != includer, named, other_side not in parts, is_shared, near, -len(parts)

        candidates = [path for path in self.named(filename) if quoted or f"/{path}".endswith(ending)]
        return max(candidates, key=rank, default=None)
