"""Any library that follows the Python array API standard, as a library under test."""

from __future__ import annotations

import warnings
from functools import reduce
from importlib import import_module
from typing import Any

import numpy as np

from farm.adapters.array_api_functions import FUNCTIONS, INDEXED, SUMS, left_open

_WHY = "the array API standard"
# Many libraries have these, but the standard and its inspection API do not.
_BEYOND_THE_STANDARD = ("float16", "bfloat16")


class Namespace:
    """A library's namespace, with what its inspection API says about it."""

    def __init__(self, module: str) -> None:
        xp: Any = import_module(module)
        self.xp = xp
        if not hasattr(xp, "__array_namespace_info__"):
            raise ImportError(
                f"{module} has no __array_namespace_info__, so it does not follow the array API standard "
                "of 2023.12 or later. Name the module that does, such as jax.numpy, or write an adapter"
            )
        info = xp.__array_namespace_info__()
        self.standard_dtypes = {name: dtype for name, dtype in info.dtypes().items() if "complex" not in name}
        others = {name: getattr(xp, name) for name in _BEYOND_THE_STANDARD if hasattr(xp, name)}
        self.dtypes = info.dtypes() | others
        defaults = info.default_dtypes()
        self.integer, self.index = self.name_of(defaults["integral"]), self.name_of(defaults["indexing"])
        self.has_data_dependent_shapes = info.capabilities()["data-dependent shapes"]
        self.takes_numbers = getattr(xp, "__array_api_version__", "") >= "2024.12"

    def name_of(self, dtype: Any) -> str:
        return next((name for name, own in self.dtypes.items() if own == dtype), "")

    def dtype(self, name: str) -> Any:
        if name not in self.dtypes:
            raise NotImplementedError(f"{self.xp.__name__} has no {name}")
        return self.dtypes[name]

    def functions(self, op: str) -> list[Any]:
        """The library's function for each output of the operator; none if it lacks one."""
        names = filter(None, [FUNCTIONS[op].name, FUNCTIONS[op].second]) if op in FUNCTIONS else ()
        found = [reduce(lambda at, part: getattr(at, part, None), name.split("."), self.xp) for name in names]
        return found if all(found) else []

    def from_numpy(self, item: Any) -> Any:
        if not isinstance(item, np.ndarray):
            return item and [self.from_numpy(member) for member in item]
        dtype = self.dtype(item.dtype.name)
        # numpy's bfloat16 is an extension that few libraries read. float32 holds all its values.
        return self.xp.asarray(
            item.astype(np.float32) if item.dtype.name == "bfloat16" else item, dtype=dtype
        )

    def to_numpy(self, array: Any) -> Any:
        if isinstance(array, np.ndarray | np.generic):
            return array
        if self.name_of(array.dtype) == "bfloat16":
            wide = self.xp.astype(array, self.xp.float32)
            return self.to_numpy(wide).astype(import_module("ml_dtypes").bfloat16)
        return np.from_dlpack(array, device="cpu")


_library: Namespace


def use(module: str) -> None:
    global _library
    _library = Namespace(module)


def declarations() -> dict[str, Any]:
    """The standard's rules, as the tables of a farm.toml."""
    ops = [op for op in FUNCTIONS if _library.functions(op)]
    dtypes, bits = sorted(_library.standard_dtypes), np.dtype(_library.integer).itemsize * 8
    lines: list[dict[str, Any]] = [
        {"without": ["mixed_kinds", "invalid"], "promotes_scalars": True},
        {"ops": ["cast"], "attrs": {"dtype": dtypes}},
        {"ops": ["argmax", "argmin"], "returns": [_library.index]},
        {"ops": ["sort"], "returns": ["input", _library.index]},
    ]
    for op in ops:
        function = FUNCTIONS[op]
        lines.append(
            {"ops": [op], "without": [*function.takes.value, *function.without], "attrs": function.attrs}
        )
    # A sum of integers is as wide as the default integer, or as its input if that is wider.
    for dtype in map(np.dtype, [name for name in dtypes if "int" in name]):
        total = f"{'u' * (dtype.kind == 'u')}int{max(bits, dtype.itemsize * 8)}"
        lines.append({"ops": SUMS, "dtypes": [dtype.name], "returns": [total]})
    return {
        "scope": {"ops": ops, "dtypes": dtypes, "departures": [line | {"why": _WHY} for line in lines]},
        "numerics": {"flushes_subnormals": True},  # The standard does not require subnormals.
    }


def run(op: str, inputs: list[Any], attrs: dict[str, Any]) -> list[Any]:
    if not (functions := _library.functions(op)):
        raise NotImplementedError(f"{_library.xp.__name__} has no array API function for {op}")
    inputs, attrs = _translated(op, inputs, attrs)
    arrays = [_library.from_numpy(item) for item in inputs]
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        try:
            results = [FUNCTIONS[op].call(function, *arrays, **attrs) for function in functions]
        except TypeError as error:
            if "unexpected keyword argument" in str(error):  # a gap, as a missing function is
                raise NotImplementedError(str(error)) from None
            raise
    return list(map(_library.to_numpy, results))


def _translated(op: str, inputs: list[Any], attrs: dict[str, Any]) -> tuple[list[Any], dict[str, Any]]:
    """The arguments as the standard wants them. It leaves some calls open because of their values."""
    x = inputs[0]
    second, third = (*inputs, None, None)[1:3]
    if op == "cast":
        return inputs, {"dtype": _library.dtype(attrs["dtype"])}
    if op in INDEXED and second is not None:
        if op == "repeat_interleave" and not _library.has_data_dependent_shapes:
            raise left_open("a shape that depends on the data")
        return [x, second.astype(_library.index)], attrs
    if op == "clamp":
        low, high = (
            attrs.get("min") if second is None else second,
            attrs.get("max") if third is None else third,
        )
        if low is not None and high is not None and np.any(low > high):
            raise left_open("a lower bound above the upper one")
    if op == "pow":
        exponent = np.asarray(attrs["exponent"] if second is None else second)
        if x.dtype.kind in "iu" and (exponent.dtype.kind == "f" or np.any(exponent < 0)):
            raise left_open("a negative or fractional power of an integer")
        if x.dtype.kind in "iu" and np.any(exponent >= 64):
            raise left_open("a power that overflows every integer dtype")
        if second is None and not _library.takes_numbers:
            return [x, exponent.astype(x.dtype)], {}
    return inputs, attrs
