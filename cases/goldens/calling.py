"""Calling a user's function on a call's arrays, as numpy arrays or as PyTorch tensors."""

import sys
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, redirect_stdout
from types import ModuleType
from typing import Any

import numpy as np

from cases.dtypes import NUMPY, Array, is_float
from cases.references.plain import as_float64

Arguments = Sequence[Any]  # for each input: an array, a list of arrays, or None
Function = Callable[[Arguments], list[Array]]

_BEYOND_NUMPY = {"bfloat16": "int16", "float8_e4m3fn": "int8", "float8_e5m2": "int8"}  # and their carriers
_NAMES = {dtype: name for name, dtype in NUMPY.items()}
_FLOATS = {dtype for name, dtype in NUMPY.items() if is_float(name)}


def dtype_of(array: Array) -> str:
    """As `array.dtype.name`, which is slow."""
    return _NAMES.get(array.dtype) or array.dtype.name


def has_floats(array: Array) -> bool:
    return array.dtype in _FLOATS


def arrays_of(arguments: Arguments) -> list[Array]:
    """Every array of a call, those in lists included."""
    found: list[Array] = []
    for item in arguments:
        if item is not None:
            found += item if isinstance(item, list) else [item]
    return found


def map_arrays(arguments: Arguments, change: Callable[[Array], Any]) -> list[Any]:
    return [
        None if item is None else map_arrays(item, change) if isinstance(item, list) else change(item)
        for item in arguments
    ]


def map_floats(arguments: Arguments, change: Callable[[Array], Any]) -> list[Any]:
    return map_arrays(arguments, lambda array: np.asarray(change(array)) if has_floats(array) else array)


def in_dtype(arguments: Arguments, dtype: str | None) -> list[Any]:
    """Dense copies, which a golden may write to, with floats in `dtype`. None keeps their own."""

    def copy(array: Array) -> Array:
        if dtype is None or not has_floats(array):
            return array.copy()
        return as_float64(array) if dtype == "float64" else array.astype(dtype, order="C")

    return map_arrays(arguments, copy)


def to_torch(array: Array) -> Any:
    import torch

    name = dtype_of(array)
    if carrier := _BEYOND_NUMPY.get(name):
        return torch.from_numpy(array.view(carrier)).view(getattr(torch, name))
    return torch.from_numpy(array)


def to_numpy(result: Any) -> Array:
    torch = sys.modules.get("torch")
    if torch is None or not isinstance(result, torch.Tensor):
        return np.asarray(result)
    name, tensor = str(result.dtype).removeprefix("torch."), result.detach().cpu()
    if carrier := _BEYOND_NUMPY.get(name):
        return np.asarray(tensor.view(getattr(torch, carrier))).view(NUMPY[name])
    return np.asarray(tensor)


def outputs_of(result: Any) -> list[Array]:
    """What a golden returned, as one array for each output."""
    if isinstance(result, list | tuple):
        return [array for item in result for array in outputs_of(item)]
    if result is None:
        return []
    if dtype_of(array := to_numpy(result)) not in NUMPY:
        raise TypeError(f"it returned {array.dtype} values, not numbers of a dtype that the farm has")
    return [array]


def uses_torch(function: Callable[..., Any]) -> bool:
    """Whether its annotations or its code name anything of PyTorch's."""
    code, known = getattr(function, "__code__", None), getattr(function, "__globals__", {})
    named = [known.get(name, name) for name in (code.co_names if code else ())]
    for thing in (*named, *getattr(function, "__annotations__", {}).values()):
        name = thing.__name__ if isinstance(thing, ModuleType) else getattr(thing, "__module__", thing)
        if str(name).partition(".")[0] == "torch":
            return True
    return False


@contextmanager
def quietly() -> Iterator[None]:
    """Standard output may hold a JSON report, and a golden is run on many values that numpy warns of."""
    with warnings.catch_warnings(), redirect_stdout(sys.stderr), np.errstate(all="ignore"):
        warnings.simplefilter("ignore")
        try:
            yield
        except SystemExit as error:  # it must not end the run, least of all with status 0
            raise RuntimeError(f"it called exit({error.code!r})").with_traceback(
                error.__traceback__
            ) from None
