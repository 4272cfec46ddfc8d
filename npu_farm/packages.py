"""Decides whose package a name means, where the user has a package with the name of one of ours."""

import sys
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path
from types import ModuleType

PACKAGES = ("ascendc", "cases", "dashboard", "farm", "npu", "npu_jit")
_ROOT = Path(__file__).parents[1]


class _Finder:
    """Finds our packages beside this one, whatever comes first on `sys.path`."""

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        return PathFinder.find_spec(name, [str(_ROOT)]) if name in PACKAGES else None


def claim_names() -> None:
    """For a process of our own, which has imported none of the names yet."""
    sys.meta_path.insert(0, _Finder())


class SharedNames:
    """For the user's own process: the names mean our packages only inside `borrowed()`."""

    def __init__(self) -> None:
        self._ours: dict[str, ModuleType] = {}

    @contextmanager
    def borrowed(self) -> Iterator[None]:
        # What the user has imported of ours is shared with them, so that their specs are known.
        names = [name for name in PACKAGES if name in self._ours or not _is_ours(sys.modules.get(name))]
        theirs, finder = _remove_modules(names), _Finder()
        sys.modules.update(self._ours)
        sys.meta_path.insert(0, finder)
        try:
            yield
        finally:
            sys.meta_path.remove(finder)
            self._ours = _remove_modules(names)
            sys.modules.update(theirs)


def _is_ours(package: ModuleType | None) -> bool:
    file = getattr(package, "__file__", None)
    return file is not None and Path(file).parent.parent == _ROOT


def _remove_modules(packages: Collection[str]) -> dict[str, ModuleType]:
    found = [name for name in list(sys.modules) if name.partition(".")[0] in packages]
    return {name: sys.modules.pop(name) for name in found}
