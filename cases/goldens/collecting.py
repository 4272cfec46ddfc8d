"""Finding the files that a script of specs imports, so that they can travel with it."""

import ast
import os
import posixpath
from collections.abc import Callable, Iterator, Mapping, Sequence
from importlib.util import decode_source
from pathlib import Path, PurePosixPath

from cases.errors import SuiteError
from cases.goldens.spec_files import SpecFiles

MAX_BYTES = 20_000_000  # of all the source that travels with one run
_OUR_PACKAGES = ("cases", "farm")

Read = Callable[[str], bytes | None]  # None if there is no such file


def _imported_paths(tree: ast.AST, folder: str, roots: Sequence[str]) -> Iterator[str]:
    """Every file that the import statements could mean, wherever they stand in the code."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            names, starts = [alias.name for alias in node.names], roots
        elif isinstance(node, ast.ImportFrom):
            names = [f"{node.module or ''}.{alias.name}".lstrip(".") for alias in node.names]
            starts = [posixpath.join(folder, *[".."] * (node.level - 1))] if node.level else roots
        else:
            continue
        for parts in (name.split(".") for name in names):
            for length in range(1, len(parts) + 1) if parts[0] not in _OUR_PACKAGES else ():
                for start in starts:
                    module = posixpath.normpath(posixpath.join(start, *parts[:length]))
                    yield from (f"{module}.py", f"{module}/__init__.py")


def _added_to_path(tree: ast.AST, folder: str) -> Iterator[str]:
    """The folders that `sys.path.insert` and `append` are given, read as relative to the script."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Call) and ast.unparse(node.func) in ("sys.path.insert", "sys.path.append"):
            texts = [
                one for one in ast.walk(node) if isinstance(one, ast.Constant) and isinstance(one.value, str)
            ]
            texts.sort(key=lambda one: (one.lineno, one.col_offset))
            call = ast.unparse(node)
            climbs = max(call.count("dirname(") + call.count(".parent") - 1, 0)
            yield posixpath.join(folder, *[".."] * climbs, *(str(one.value) for one in texts))


def _parsed(path: str, content: bytes) -> tuple[str, ast.AST]:
    try:
        source = decode_source(content)
        return source, ast.parse(source, path)
    except UnicodeDecodeError:
        raise SuiteError("not UTF-8 text: a file of specs is Python source", path) from None
    except (SyntaxError, ValueError, RecursionError) as error:
        problem, line = getattr(error, "msg", error), getattr(error, "lineno", None)
        raise SuiteError(f"SyntaxError: {problem}", path, line) from None


def _collect(scripts: Sequence[str], read: Read) -> SpecFiles:
    sources: dict[str, str] = {}
    size = 0
    for script in scripts:
        roots, pending, tried = [posixpath.dirname(script)], [script], set()
        while pending:
            if (path := pending.pop()) in tried:
                continue
            tried.add(path)
            if (content := read(path)) is None:
                if path == script:
                    raise SuiteError("No such file of specs", path)
                continue
            size += len(content) * (path not in sources)
            if size > MAX_BYTES:
                raise SuiteError(f"specs and the files that they import may have {MAX_BYTES:,} bytes", path)
            sources[path], tree = _parsed(path, content)
            roots += _added_to_path(tree, posixpath.dirname(path))
            pending += _imported_paths(tree, posixpath.dirname(path), roots)
    return SpecFiles({path: sources.pop(path) for path in dict.fromkeys(scripts)}, sources)


def specs_among(files: Mapping[str, bytes], scripts: Sequence[str]) -> SpecFiles:
    """Scripts that are named among the files of a library's version."""
    return _collect([posixpath.normpath(script) for script in scripts], files.get)


def _read(name: str) -> bytes | None:
    try:
        with Path(name).open("rb") as file:
            return file.read(MAX_BYTES + 1)
    except (FileNotFoundError, NotADirectoryError):
        return None
    except OSError as error:
        raise SuiteError(f"cannot read this file of specs: {error.strerror}", name) from None


def specs_on_disk(scripts: Sequence[Path]) -> SpecFiles:
    """Paths start at the deepest folder that holds all the files, so that none names this machine."""
    found = _collect([os.path.abspath(script) for script in scripts], _read)  # noqa: PTH100
    folders = [posixpath.dirname(path) for path in (*found.scripts, *found.importable)]
    root = posixpath.commonpath(folders or ["/"])

    def relative(sources: Mapping[str, str]) -> dict[str, str]:
        return {str(PurePosixPath(path).relative_to(root)): source for path, source in sources.items()}

    return SpecFiles(relative(found.scripts), relative(found.importable))
