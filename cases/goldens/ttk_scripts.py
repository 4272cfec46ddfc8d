"""TTK's golden scripts and input hooks, called as TTK calls them."""

import inspect
import random
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from cases.case import Case
from cases.dtypes import NUMPY, Array
from cases.errors import NotCoveredError, SuiteError
from cases.goldens.calling import (
    Arguments,
    arrays_of,
    dtype_of,
    has_floats,
    map_arrays,
    outputs_of,
    quietly,
    to_numpy,
    to_torch,
)
from cases.goldens.time_limit import time_limit
from cases.tensor import Tensor

_SOC = {"short_soc_version": "Ascend910B", "full_soc_version": "Ascend910B2"}


@dataclass(frozen=True)
class TtkFunction:
    function: Callable[..., Any]
    is_kernel: bool  # it takes numpy arrays; an API's takes PyTorch tensors, its outputs among them

    @property
    def positional(self) -> list[str]:
        every = inspect.signature(self.function).parameters.values()
        return [one.name for one in every if one.kind in (one.POSITIONAL_ONLY, one.POSITIONAL_OR_KEYWORD)]

    def __call__(self, case: Case, arguments: Arguments) -> Any:
        floats = [array for array in arrays_of(arguments) if has_floats(array)]
        widened = list(map(dtype_of, floats)) != [t.dtype for t in case.tensors if "float" in t.dtype]
        dtypes = [
            dtype_of(floats[0]) if widened and "float" in t.dtype else t.dtype for t in case.listed_outputs
        ]
        names, attrs = self.positional, dict(case.attrs)
        if self.is_kernel:
            # An attribute may stand in for an input that the row leaves out.
            given = [attrs.pop(name, x) for name, x in zip(names, arguments, strict=False)]
            given += [x for x in arguments[len(names) :] if x is not None]
        else:
            buffers = [
                np.zeros(t.shape, NUMPY[dtype]) for t, dtype in zip(case.listed_outputs, dtypes, strict=True)
            ]
            tensors, given = map_arrays([*arguments, *buffers], to_torch), []
            for name in names:
                if name not in attrs and not tensors:
                    break
                given.append(attrs.pop(name) if name in attrs else tensors.pop(0))
        parameters = inspect.signature(self.function).parameters
        takes_any = any(one.kind is one.VAR_KEYWORD for one in parameters.values())
        context = _context(case, arguments, dtypes)
        named = {k: v for k, v in context.items() if takes_any or k in parameters} | attrs
        with time_limit(self.function, arguments):
            return self.function(*given, **named)


def _described(items: Sequence[Any], describe: Callable[[Any], Any]) -> tuple[Any, ...]:
    return tuple(
        _described(item, describe)
        if isinstance(item, list | tuple)
        else None
        if item is None
        else describe(item)
        for item in items
    )


def _context(case: Case, arguments: Arguments, output_dtypes: Sequence[str]) -> dict[str, Any]:
    """What TTK tells a script of the case, beside its tensors and attributes."""
    context: dict[str, Any] = {"testcase_name": case.name, "output_dtypes": tuple(output_dtypes), **_SOC}
    context["input_dtypes"] = _described(arguments, dtype_of)
    for side, tensors in (("input", case.inputs), ("output", case.listed_outputs)):
        for kind in (side, f"{side}_ori"):
            context[f"{kind}_shapes"] = _described(tensors, lambda tensor: tensor.shape)
            context[f"{kind}_formats"] = _described(tensors, lambda tensor: tensor.format or "ND")
    return context


@dataclass
class TtkScripts:
    """What a run's scripts define, by the operator's name in lower case."""

    goldens: dict[str, TtkFunction] = field(default_factory=dict)
    hooks: dict[str, TtkFunction] = field(default_factory=dict)

    def add(self, script: Mapping[str, Any]) -> bool:
        """Take what a script's variables declare, and say whether there was anything."""
        declared = list(_declared(script))
        for is_golden, op, function in declared:
            table = self.goldens if is_golden else self.hooks
            known = table.setdefault(op.lower(), function)
            if getattr(known.function, "__globals__", script) is not getattr(
                function.function, "__globals__", script
            ):
                raise SuiteError(
                    f"another script already has {'a golden' if is_golden else 'an input hook'} for {op}"
                )
        return bool(declared)


def _declared(script: Mapping[str, Any]) -> Iterator[tuple[bool, str, TtkFunction]]:
    def entries(variable: str, table: Any) -> Iterator[tuple[str, Any]]:
        if not isinstance(table, dict):
            raise SuiteError(f"{variable} must be a dict, such as {{'kernel': {{'my_op': 'my_function'}}}}")
        return iter(table.items())

    def named(variable: str, name: Any) -> Any:
        if not callable(found := script.get(name) if isinstance(name, str) else name):
            raise SuiteError(f"{variable} names {name!r}, which the script does not define")
        return found

    for variable in ("__golden__", "__input__"):
        for kind, table in entries(variable, script.get(variable, {})):
            for op, name in entries(variable, table):
                yield variable == "__golden__", op, TtkFunction(named(variable, name), kind == "kernel")
    for op, name in entries("__spec__", script.get("__spec__") or {}):
        for method in ("golden", "customize_inputs"):
            if callable(function := getattr(named("__spec__", name), method, None)):
                yield method == "golden", op, TtkFunction(function, not op.startswith(("aclnn", "torch")))


TTK_IN_USE = ContextVar("ttk_scripts", default=TtkScripts())  # noqa: B039  (the default is never added to)


def ttk_golden(op: str) -> TtkFunction | None:
    return TTK_IN_USE.get().goldens.get(op.lower())


def listed_results(golden: TtkFunction, case: Case, arguments: Arguments) -> list[Array]:
    """The golden's results, in the shapes that the case lists."""
    results, listed = outputs_of(golden(case, arguments)), case.listed_outputs
    if len(results) >= len(case.outputs):  # it also gives those that the case leaves out
        results = [result for result, output in zip(results, case.outputs, strict=False) if output]
    if len(results) != len(listed):
        raise NotCoveredError(f"the golden of {case.op} gives other outputs than the case lists")
    return [_shaped(result, output, case.op) for result, output in zip(results, listed, strict=True)]


def _shaped(array: Array, listed: Tensor, op: str) -> Array:
    if listed.dynamic is not None:  # its shape depends on the values
        return array
    if array.size != listed.size:
        raise NotCoveredError(f"an output of {op} listed with a shape that its golden does not give")
    return array.reshape(listed.shape)


class HookFailed(list[Any]):
    """The inputs as they were drawn, where the hook that should repair them raised `error`."""

    def __init__(self, arguments: Arguments, hook: TtkFunction, error: Exception) -> None:
        super().__init__(arguments)
        self.hook, self.error = hook, error


@contextmanager
def _seeded(seed: int) -> Iterator[None]:
    """Hooks draw from the global generators, and a case must have the same inputs every time."""
    python, numpy = random.getstate(), np.random.get_state()
    random.seed(seed)
    np.random.seed(seed % 2**32)
    try:
        yield
    finally:
        random.setstate(python)
        np.random.set_state(numpy)


def hooked(case: Case, arguments: list[Any]) -> list[Any]:
    """The inputs after the operator's input hook, which returns new ones or writes to those that it gets."""
    if not (hook := TTK_IN_USE.get().hooks.get(case.op.lower())):
        return arguments
    try:
        with quietly(), _seeded(case.seed):
            returned = hook(case, arguments)
        if hook.is_kernel and returned is not None:
            _write(returned if isinstance(returned, list | tuple) else [returned], arguments)
    except Exception as error:
        return HookFailed(arguments, hook, error)
    return arguments


def _write(returned: Sequence[Any], arguments: Arguments) -> None:
    """Into the case's own arrays, so that dtypes, shapes and strides stay as listed."""
    for new, old in zip(returned, arguments, strict=False):
        if isinstance(old, list):
            _write(new, old)
        elif old is not None and new is not None:
            old[...] = to_numpy(new).reshape(old.shape).astype(old.dtype)
