"""Defining operators and finding them. Every module of `cases.ops` is searched, so there is no list."""

import importlib
import pkgutil
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from fnmatch import fnmatchcase
from functools import cache
from pathlib import Path
from traceback import extract_tb
from types import ModuleType
from typing import Any, TypeVar

from cases import ops
from cases.defining.draw import Call, Draw
from cases.defining.spec import Spec
from cases.errors import SuiteError, unknown
from cases.shapes import Output, promoted
from cases.tensor import Number, Shape, Tensor

Reference = TypeVar("Reference", bound=Callable[..., Any])
Range = tuple[Number, Number]

_SPECS: dict[str, Spec] = {}
_USERS_OPS: set[str] = set()
_USER_MODULE = "user_specs"
GRAPH_FAMILY = "graph"


def operator(
    family: str,
    *,
    outputs: Callable[..., Output | Sequence[Output]],
    draw: Callable[[Draw], Call],
    name: str = "",
    **options: Any,
) -> Callable[[Reference], Reference]:
    """Make the decorated function an operator's reference. `options` are further fields of `Spec`."""

    def register(reference: Reference) -> Reference:
        spec = Spec(name or reference.__name__.rstrip("_"), family, reference, outputs, draw, **options)
        if spec.name in _SPECS:
            raise SuiteError(f"the operator {spec.name!r} is already defined: choose another name")
        _SPECS[spec.name] = spec
        return reference

    return register


def elementwise(
    family: str,
    *,
    outputs: Callable[..., Output | Sequence[Output]] = promoted,
    usual: Mapping[str, Range] | None = None,
    within: Mapping[str, Range] | None = None,
    broadcasts: bool = True,
    promotes: bool = True,
    **options: Any,
) -> Callable[[Reference], Reference]:
    """An operator that works element by element. `usual` and `within` give ranges by input name."""

    def tensor(d: Draw, name: str, shape: Shape, dtype: str) -> Tensor:
        return d.tensor(shape, dtype, usual=(usual or {}).get(name), within=(within or {}).get(name))

    def draw(d: Draw) -> Call:
        parameters, shape = d.spec.inputs, d.shape()
        if len(parameters) == 1 and parameters[0].required:
            return d.call(tensor(d, parameters[0].name, shape, d.dtype))
        shapes = d.broadcasting(shape, len(parameters)) if broadcasts else [shape] * len(parameters)
        dtypes = [d.dtype, *[d.partner_dtype() if promotes else d.dtype for _ in parameters[1:]]]
        inputs = [tensor(d, p.name, s, t) for p, s, t in zip(parameters, shapes, dtypes, strict=True)]
        return d.call(*[x if p.required else d.optional(x) for p, x in zip(parameters, inputs, strict=True)])

    return operator(family, outputs=outputs, pointwise=True, promotes=promotes, **{"draw": draw, **options})


@cache
def specs() -> Mapping[str, Spec]:
    """Every operator and graph pattern, by name."""
    for module in pkgutil.walk_packages(ops.__path__, f"{ops.__name__}."):
        importlib.import_module(module.name)
    return _SPECS


def operators() -> list[str]:
    """What is tested when nothing is named. Graph patterns must be asked for."""
    return [name for name, spec in specs().items() if not spec.graph]


def register_specs(source: str, filename: str) -> list[str]:
    """Run a user's file of specs, and name the operators that it defines.

    They replace those of any user's file that was registered before, never the farm's own.
    """
    specs()
    module = ModuleType(f"{_USER_MODULE}_{Path(filename).stem}")
    kept = dict(_SPECS)
    earlier = {name: _SPECS.pop(name) for name in _USERS_OPS if name in _SPECS}
    try:
        sys.modules[module.__name__] = module
        exec(compile(source, filename, "exec"), vars(module))
        added = [name for name in _SPECS if name not in kept or name in earlier]
        if not added:
            raise SuiteError("it defines no operator: decorate a reference with `elementwise` or `operator`")
    except Exception as error:
        _SPECS.clear()
        _SPECS.update(kept)
        lines = [frame.lineno for frame in extract_tb(error.__traceback__) if frame.filename == filename]
        line = error.lineno if isinstance(error, SyntaxError) else lines[-1] if lines else None
        problem = str(error) if isinstance(error, SuiteError) else f"{type(error).__name__}: {error}"
        raise SuiteError(problem, filename, line) from None
    _SPECS.update({name: spec for name, spec in earlier.items() if name not in added})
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
