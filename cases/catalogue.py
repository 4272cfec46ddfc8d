"""Finding operators. Every module of `cases.ops` is searched, so there is no list."""

import importlib
import pkgutil
from collections.abc import Collection, Iterable, Mapping
from contextvars import Context
from fnmatch import fnmatchcase
from functools import cache

from cases import ops
from cases.defining.registry import GRAPH_FAMILY, IN_USE, REGISTERED
from cases.defining.spec import Spec
from cases.errors import SuiteError, unknown


@cache
def own_specs() -> Mapping[str, Spec]:
    """The farm's operators and graph patterns, by name."""
    for module in pkgutil.walk_packages(ops.__path__, f"{ops.__name__}."):
        Context().run(importlib.import_module, module.name)  # where no run's specs are in use
    return REGISTERED


def specs() -> Mapping[str, Spec]:
    """Every operator and graph pattern, by name, with those of the run in hand."""
    own_specs()
    return IN_USE.get()


def operators() -> list[str]:
    """What is tested when nothing is named. Graph patterns must be asked for."""
    return [name for name, spec in specs().items() if not spec.graph]


def select_ops(patterns: Iterable[str], listed: Collection[str] = ()) -> list[str]:
    """The operators that names, families and globs stand for.

    A name wins over a family of that name, which is then written `matmul/*`.
    `listed` are further operators, which have cases but may have no spec.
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
        found += [name for name in listed if fnmatchcase(name.lower(), text)]
        if not found:
            valid = {*every, *listed, *(spec.family for spec in every.values())}
            raise SuiteError(unknown("operator or family", pattern, valid))
        selected.update(
            dict.fromkeys(
                [name for name in found if name.lower() == text] or [text] * (text in every) or sorted(found)
            )
        )
    return list(selected)
