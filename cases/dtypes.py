"""The dtypes, their limits, and PyTorch's rules of promotion."""

from collections.abc import Iterable
from functools import cache, reduce
from typing import Any, NamedTuple

import ml_dtypes
import numpy as np
from numpy.typing import NDArray

from cases.errors import SuiteError, unknown
from cases.tensor import COMPLEX as COMPLEX
from cases.tensor import COMPLEX_OF as COMPLEX_OF
from cases.tensor import Tensor

Array = NDArray[Any]

FLOATS = ("float16", "bfloat16", "float32", "float64")
CHIP_FLOATS = ("float16", "bfloat16", "float32")
INTEGERS = ("int8", "uint8", "int16", "int32", "int64")
NUMBERS = (*FLOATS, *INTEGERS)
EVERY = (*NUMBERS, "bool")
WIDE_UNSIGNED = ("uint16", "uint32", "uint64")
FLOAT8S = ("float8_e4m3fn", "float8_e5m2")

_NAMES = (*EVERY, *FLOAT8S, *WIDE_UNSIGNED)
_BEYOND_NUMPY = ("bfloat16", *FLOAT8S)


def _library_of(dtype: str) -> Any:
    return ml_dtypes if dtype in _BEYOND_NUMPY else np


NUMPY: dict[str, np.dtype[Any]] = {name: np.dtype(getattr(_library_of(name), name)) for name in _NAMES}
# Complex dtypes are not in NUMPY, because arithmetic and verdicts see only their parts.
ARRAY_DTYPES = NUMPY | {name: np.dtype(name) for name in COMPLEX}
_ALIASES = {
    "fp16": "float16",
    "half": "float16",
    "bf16": "bfloat16",
    "fp32": "float32",
    "float": "float32",
    "fp64": "float64",
    "double": "float64",
    "long": "int64",
}


class Limits(NamedTuple):
    low: Any
    high: Any
    eps: float = 0.0  # the spacing above 1
    tiny: float = 0.0  # the smallest normal number
    subnormal: float = 0.0  # the smallest positive number


def dtype_named(text: str) -> str:
    """The dtype's own name, given that or a common short form in any letter case."""
    name = text.strip().lower().removeprefix("torch.")
    name = _ALIASES.get(name, name)
    if name not in ARRAY_DTYPES:
        raise SuiteError(unknown("dtype", text, ARRAY_DTYPES))
    return name


def is_float(dtype: str) -> bool:
    return "float" in dtype


def part_dtype(dtype: str) -> str:
    """Of a complex number's parts. Any other dtype is its own."""
    return COMPLEX.get(dtype, dtype)


@cache
def limits(dtype: str) -> Limits:
    if is_float(dtype):
        info = _library_of(dtype).finfo(NUMPY[dtype])
        fields = info.min, info.max, info.eps, info.smallest_normal, info.smallest_subnormal
        return Limits(*map(float, fields))
    if dtype == "bool":
        return Limits(0, 1)
    return Limits(int(np.iinfo(dtype).min), int(np.iinfo(dtype).max))


def rounded(values: Any, dtype: str) -> Array:
    """The nearest numbers that `dtype` holds, as float64."""
    return np.asarray(values).astype(NUMPY[dtype]).astype(np.float64)


def kind_of(dtype: str) -> int:
    """0 for truth values, 1 for integers and 2 for floats: the order of promotion."""
    return 2 if is_float(dtype) else int(dtype != "bool")


@cache
def promote_pair(first: str, second: str) -> str:
    """`torch.promote_types`."""
    if kind_of(first) != kind_of(second):
        return max(first, second, key=kind_of)
    if not is_float(first):
        return np.promote_types(first, second).name
    if first != second and NUMPY[first].itemsize == NUMPY[second].itemsize:
        return "float32"
    return max(first, second, key=lambda dtype: NUMPY[dtype].itemsize)


def promote(tensors: Iterable[Tensor | None]) -> str:
    """`torch.result_type`: a 0-d tensor counts only if it is of a higher category than the others."""
    given = [tensor for tensor in tensors if tensor is not None]
    if len(given) == 1:
        return given[0].dtype
    shaped = reduce(promote_pair, [tensor.dtype for tensor in given if tensor.shape], "bool")
    scalar = reduce(promote_pair, [tensor.dtype for tensor in given if not tensor.shape], "bool")
    return scalar if kind_of(scalar) > kind_of(shaped) else shaped


def floating(dtype: str) -> str:
    """The dtype of a real-valued function's result: integers give float32."""
    return dtype if is_float(dtype) else "float32"
