"""Finding operators. Every module of `cases.ops` is searched, so there is no list."""

import importlib
import pkgutil
import sys
from collections.abc import Iterable, Mapping
from fnmatch import fnmatchcase
from functools import cache
from pathlib import Path
from traceback import extract_tb
from types import ModuleType

from cases import ops
from cases.defining.registry import GRAPH_FAMILY, REGISTERED
from cases.defining.spec import Spec
from cases.errors import SuiteError, unknown

_USERS_OPS: set[str] = set()
_USER_MODULE = "user_specs"


@cache
def specs() -> Mapping[str, Spec]:
    """Every operator and graph pattern, by name."""
    for module in pkgutil.walk_packages(ops.__path__, f"{ops.__name__}."):
        importlib.import_module(module.name)
    return REGISTERED


def operators() -> list[str]:
    """What is tested when nothing is named. Graph patterns must be asked for."""
    return [name for name, spec in specs().items() if not spec.graph]


def register_specs(source: str, filename: str) -> list[str]:
    """Run a user's file of specs, and name the operators that it defines.

    They replace those of any user's file that was registered before, never the farm's own.
    """
    specs()
    module = ModuleType(f"{_USER_MODULE}_{Path(filename).stem}")
    module.__file__ = filename
    kept = dict(REGISTERED)
    earlier = {name: REGISTERED.pop(name) for name in _USERS_OPS if name in REGISTERED}
    try:
        sys.modules[module.__name__] = module
        exec(compile(source, filename, "exec"), vars(module))
        added = [name for name in REGISTERED if name not in kept or name in earlier]
        if not added:
            raise SuiteError("it defines no operator: decorate a reference with `elementwise` or `operator`")
    except Exception as error:
        REGISTERED.clear()
        REGISTERED.update(kept)
        lines = [frame.lineno for frame in extract_tb(error.__traceback__) if frame.filename == filename]
        line = error.lineno if isinstance(error, SyntaxError) else lines[-1] if lines else None
        problem = str(error) if isinstance(error, SuiteError) else f"{type(error).__name__}: {error}"
        raise SuiteError(problem, filename, line) from None
    REGISTERED.update({name: spec for name, spec in earlier.items() if name not in added})
    _USERS_OPS.update(added)
    return added


def select_ops(patterns: Iterable[str]) -> list[str]:
    """The operators that names, families and globs stand for.

    A name wins over a family of that name, which is then written `matmul/*`.
    """
    every = specs()
    selected: dict[str, None] = {}
    for pattern in patterns:
        text = pattern.strip().lower()
        found = [
            name
            for name, spec in every.items()
            if spec.family == text or fnmatchcase(f"{spec.family}/{name}" if "/" in text else name, text)
            if not spec.graph or text.startswith(GRAPH_FAMILY)
        ]
        if not found:
            valid = {*every, *(spec.family for spec in every.values())}
            raise SuiteError(unknown("operator or family", pattern, valid))
        selected.update(dict.fromkeys([text] if text in every else sorted(found)))
    return list(selected)
