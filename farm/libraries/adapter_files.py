"""Which files belong to a user's adapter: itself, and what it imports or names in its own folder."""

import ast
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path, PurePath

from farm.libraries.snapshot import is_own_file


def own_files(adapter: Path) -> list[Path]:
    folder = adapter.parent
    neighbours = {path.name: path for path in folder.iterdir() if is_own_file(Path(path.name))}
    found = [adapter]
    for member in found:
        for source in sorted(member.rglob("*.py")) if member.is_dir() else [member]:
            if source.suffix == ".py":
                used = dict.fromkeys(_used(source, folder, neighbours))
                found += [path for path in used if path not in found]
    return found


def _used(source: Path, folder: Path, neighbours: dict[str, Path]) -> Iterator[Path]:
    try:
        tree = ast.parse(source.read_bytes())
    except (OSError, SyntaxError, ValueError):
        return  # Reported when the file is copied or loaded.
    texts = set()
    for node in ast.walk(tree):
        match node:
            case ast.Import(names=names):
                for alias in names:
                    yield from _modules(alias.name, neighbours)
            case ast.ImportFrom(module=str(module), level=0):
                yield from _modules(module, neighbours)
            case ast.Call(
                func=ast.Name(id="import_module") | ast.Attribute(attr="import_module"),
                args=[ast.Constant(value=str(module)), *_],
            ):
                yield from _modules(module, neighbours)
            case ast.Constant(value=str(text)):
                texts.add(PurePath(text.lstrip("/")))
    yield from _files(folder, sorted(text for text in texts if text.parts and is_own_file(text)))


def _files(folder: Path, names: list[PurePath]) -> Iterator[Path]:
    """Shared objects and tables that the adapter opens by a path, which it may join from several strings."""
    for path in (folder / name for name in names):
        with suppress(OSError):  # A string may be too long to be a name.
            if path.is_file():
                yield path
            elif path.is_dir() and not path.is_symlink():
                yield from _files(path, names)


def _modules(dotted: str, neighbours: dict[str, Path]) -> Iterator[Path]:
    top = dotted.partition(".")[0]
    for name, path in neighbours.items():
        if name.partition(".")[0] == top and (
            path.suffix in (".py", ".so") or (name == top and any(path.glob("**/*.py")))
        ):
            yield path
