"""Which files belong to a user's adapter: itself, and what it imports or names in its own folder."""

import ast
from collections.abc import Iterator
from pathlib import Path

from farm.libraries.snapshot import is_own_file


def own_files(adapter: Path) -> list[Path]:
    folder = adapter.parent
    neighbours = {path.name: path for path in folder.iterdir() if is_own_file(Path(path.name))}
    found = [adapter]
    for member in found:
        for source in sorted(member.rglob("*.py")) if member.is_dir() else [member]:
            if source.suffix == ".py":
                found += [path for path in dict.fromkeys(_used(source, neighbours)) if path not in found]
    return found


def _used(source: Path, neighbours: dict[str, Path]) -> Iterator[Path]:
    try:
        tree = ast.parse(source.read_bytes())
    except (SyntaxError, ValueError):
        return  # The host reports this when it loads the file.
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            for alias in node.names:
                yield from _modules(alias.name, neighbours)
        elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
            yield from _modules(node.module, neighbours)
        elif isinstance(node, ast.Constant) and isinstance(node.value, str):
            # A shared object or a table that the adapter opens by name.
            named = neighbours.get(node.value.removeprefix("./"))
            if named and named.is_file():
                yield named


def _modules(dotted: str, neighbours: dict[str, Path]) -> Iterator[Path]:
    top = dotted.partition(".")[0]
    for name, path in neighbours.items():
        if name.partition(".")[0] == top and (
            path.suffix in (".py", ".so") or (name == top and any(path.glob("**/*.py")))
        ):
            yield path
