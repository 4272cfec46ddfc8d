"""Which files belong to a user's adapter: itself, and what it imports or names in its own folder."""

import ast
import posixpath
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import PurePath

from ascendc.project.source_text import CPP_SUFFIXES, INCLUDE, decoded
from farm.libraries.snapshot import is_own_file
from farm.libraries.trees import Tree, joined


@dataclass
class Mentions:
    """What a Python file names anywhere, also inside functions."""

    modules: set[str] = field(default_factory=set)
    texts: set[str] = field(default_factory=set)


@dataclass
class AdapterFiles:
    # The adapter comes first.
    paths: list[str]
    # The top-level modules that these files import, and that are not among them.
    outside_modules: set[str] = field(default_factory=set)


def mentions_in(source: bytes) -> Mentions:
    found = Mentions()
    try:
        nodes = list(ast.walk(ast.parse(source)))
    except (SyntaxError, ValueError):
        return found  # Reported when the file is loaded.
    for node in nodes:
        match node:
            case ast.Import(names=names):
                found.modules.update(alias.name.partition(".")[0] for alias in names)
            case (
                ast.ImportFrom(module=str(module), level=0)
                | ast.Call(
                    func=ast.Name(id="import_module" | "__import__") | ast.Attribute(attr="import_module"),
                    args=[ast.Constant(value=str(module)), *_],
                )
            ):
                found.modules.add(module.partition(".")[0])
            case ast.Constant(value=str(text)):
                found.texts.add(text)
    return found


def adapter_files(tree: Tree, adapter: str, import_folders: Sequence[str]) -> AdapterFiles:
    """`import_folders` are those of the tree that are on the adapter's `sys.path`."""
    neighbours: dict[str, list[str]] = {}
    for folder in filter(tree.is_folder, import_folders):
        for name in tree.names_in(folder):
            if is_own_file(PurePath(name)):
                neighbours.setdefault(name.partition(".")[0], []).append(joined(folder, name))
    found, seen_modules = AdapterFiles([]), set[str]()
    new_paths = {adapter}
    while new_paths:
        found.paths += sorted(new_paths)
        used: set[str] = set()
        for source in tree.contents(path for path in new_paths if path.endswith(".py")).values():
            mentions = mentions_in(source)
            for module in mentions.modules - seen_modules:
                seen_modules.add(module)
                # An adapter may be named after the package that it imports.
                places = [path for path in neighbours.get(module, ()) if path != adapter]
                files = [file for path in places for file in _module_files(tree, path, module)]
                used.update(files)
                if not files:
                    found.outside_modules.add(module)
            names = (PurePath(re.sub(r"^(\.*/)+", "", text)) for text in mentions.texts)
            own_names = [name.as_posix() for name in names if name.parts and is_own_file(name)]
            used.update(file for folder in import_folders for file in _named_files(tree, folder, own_names))
        for path, source in tree.contents(path for path in new_paths if path.endswith(CPP_SUFFIXES)).items():
            headers = (
                joined(posixpath.dirname(path), name) for _, _, name in INCLUDE.findall(decoded(source))
            )
            used.update(name for name in headers if not name.startswith(("/", "../")) and tree.is_file(name))
        new_paths = used.difference(found.paths)
    return found


def _module_files(tree: Tree, path: str, module: str) -> list[str]:
    if path.endswith((".py", ".so")) and tree.is_file(path):
        return [path]
    files = tree.files(path) if posixpath.basename(path) == module else []
    return files if any(file.endswith((".py", ".so")) for file in files) else []


def _named_files(tree: Tree, folder: str, names: list[str]) -> Iterator[str]:
    """Shared objects and tables that the adapter opens by a path, which it may join from several strings."""
    for path in (joined(folder, name) for name in names):
        if tree.is_file(path):
            yield path
        elif tree.is_folder(path) and not tree.is_link(path):
            yield from _named_files(tree, path, names)
