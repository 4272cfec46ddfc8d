"""CANN's layout of an operator project: which of its files are compiled for an operator on the 910B."""

import posixpath
import re
from collections.abc import Iterator
from functools import cached_property

from ascendc.project.names import plain
from ascendc.project.source_text import OTHER_CHIPS, SOURCE_SUFFIXES
from farm.libraries.ascendc.includes import HOST, KERNEL, NOT_SOURCES, SourceFiles, files_below, project_of
from farm.libraries.trees import Tree, joined

_DEFINITION = re.compile(r"(?<!define )\bOP_ADD\s*\(\s*(?:\w+::)*(\w+)")
_TILING = re.compile(r"\bIMPL_OP(?:_OPTILING)?\b|\bSetTiling\b")
# What lies above the operator: its aclnn API and its plug-ins for frameworks.
_ABOVE = re.compile(r"(?:^|/)(?:op_api/|op_graph/|framework/|aclnn_|fallback_)|_(?:plugin|fallback)\.")
_DEEPEST = 6


def project_folders(tree: Tree, folder: str, depth: int = _DEEPEST) -> Iterator[str]:
    """The folders at or below this one that have both sides of an operator."""
    names = tree.names_in(folder)
    if HOST in names and KERNEL in names:
        yield folder
    for name in names if depth else ():
        path = joined(folder, name)
        is_searched = name not in (HOST, KERNEL, *NOT_SOURCES) and not name.startswith(".")
        if is_searched and not tree.is_link(path) and tree.is_folder(path):
            yield from project_folders(tree, path, depth - 1)


class OperatorProject:
    """A folder with op_host/ and op_kernel/. One that msopgen made may hold several operators."""

    def __init__(self, files: SourceFiles, folder: str) -> None:
        self.files, self.folder = files, folder

    def _sources(self, side: str, *, other_chips: bool = False) -> list[str]:
        top = joined(self.folder, side)
        paths = files_below(self.files.tree, top) if self.files.tree.is_folder(top) else ()
        inside = {path: path.removeprefix(f"{top}/") for path in paths if path.endswith(SOURCE_SUFFIXES)}
        return [
            path
            for path, name in inside.items()
            if not _ABOVE.search(name) and bool(OTHER_CHIPS.search(name.lower())) == other_chips
        ]

    @cached_property
    def _host_sources(self) -> list[str]:
        return self._sources(HOST)

    @property
    def _library_sources(self) -> list[str]:
        """All its host code, if it is only shared code and defines no operator of its own."""
        return [] if self.operators else self._host_sources

    @cached_property
    def operators(self) -> list[str]:
        names = (name for path in self._host_sources for name in _DEFINITION.findall(self.files.code(path)))
        return list(dict.fromkeys(names))

    @property
    def lacks_a_definition(self) -> bool:
        """A folder of shared code has no operator either, but then it has no kernel's entry."""
        return not self.operators and any(
            "__global__" in self.files.code(one) for one in self._sources(KERNEL)
        )

    def kernel_sources(self, operator: str) -> list[str]:
        """Those that may hold its entry."""
        sources = self._sources(KERNEL) or self._sources(KERNEL, other_chips=True)
        entries = [path for path in sources if "__global__" in self._with_headers(path)]
        named = [
            path
            for path in entries
            if re.search(rf"\b{plain(operator)}\s*\(", plain(self._with_headers(path)))
        ]
        return named or entries

    def host_sources(self, operator: str) -> list[str]:
        others = [name for name in self.operators if name != operator]
        sources = [
            path
            for path in self._host_sources
            if self._mentions(path, operator) or not any(self._mentions(path, other) for other in others)
        ]
        if not any(self._has_tiling(path, operator) for path in sources):
            sources += self._registered_elsewhere(operator)
        return sources + self._template_declarations(operator, sources)

    def helper_sources(self, host_sources: list[str]) -> list[str]:
        """Shared code that the host sources may call."""
        found = list(host_sources)
        for folder in dict.fromkeys(map(project_of, host_sources)):
            if folder != self.folder:
                found += [
                    path for path in OperatorProject(self.files, folder)._library_sources if path not in found
                ]
        for source in found:
            found += [path for path in self._beside_headers(source) if path not in found]
        return found[len(host_sources) :]

    def is_for_graphs(self, path: str) -> bool:
        """Shape inference for the graph engine, which a project that builds only single calls leaves out."""
        code = self.files.code(path)
        return path.endswith("_proto.cpp") and not (_DEFINITION.search(code) or ".Tiling" in code)

    def _mentions(self, path: str, operator: str) -> bool:
        return bool(re.search(rf"\(\s*{operator}\b", self.files.code(path)))

    def _has_tiling(self, path: str, operator: str) -> bool:
        return bool(_TILING.search(self.files.code(path))) and self._mentions(path, operator)

    def _with_headers(self, path: str) -> str:
        return "\n".join(map(self.files.code, self.files.reached_from([path])))

    def _registered_elsewhere(self, operator: str) -> list[str]:
        """A family of operators may share its host code, in the project whose kernel code it shares."""
        used = self.files.reached_from([*self._host_sources, *self.kernel_sources(operator)])
        folders = dict.fromkeys(map(project_of, used))
        neighbours = [OperatorProject(self.files, folder) for folder in folders if folder != self.folder]
        shared = [path for one in neighbours for path in one._host_sources if self._mentions(path, operator)]
        return shared or [
            path for path in self._sources(HOST, other_chips=True) if self._has_tiling(path, operator)
        ]

    def _beside_headers(self, source: str) -> Iterator[str]:
        """The sources that implement the headers which it takes from outside its project."""
        for header in self.files.reached_from([source]):
            if header.startswith(joined(self.folder, HOST, "") + "/") or KERNEL in header.split("/"):
                continue
            stem = posixpath.splitext(posixpath.basename(header))[0]
            beside = re.sub(r"\binc(?:lude)?/", "src/", posixpath.dirname(header) + "/")
            for path in (joined(posixpath.dirname(header), f"{stem}.cpp"), joined(beside, f"{stem}.cpp")):
                name = path.removeprefix(posixpath.commonpath([path, self.folder]))
                if self.files.tree.is_file(path) and not _ABOVE.search(name) and not OTHER_CHIPS.search(name):
                    yield path

    def _template_declarations(self, operator: str, host_sources: list[str]) -> list[str]:
        """The header that declares the kernel's template arguments, if the host code does not include it."""

        def declaring(sources: list[str]) -> list[str]:
            reached = self.files.reached_from(sources)
            own = [path for path in reached if not OTHER_CHIPS.search(path.removeprefix(self.folder))]
            return [
                path for path in own if re.search(r"(?m)^\s*ASCENDC_TPL_ARGS_DECL\b", self.files.code(path))
            ]

        return [] if declaring(host_sources) else declaring(self.kernel_sources(operator))[:1]
