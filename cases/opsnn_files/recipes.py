"""What both formats say about an operand (dtype, shape, range), turned into a `Tensor` or a number."""

import math
import re
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from cases import dtypes
from cases.errors import SuiteError
from cases.opsnn_files.literals import parse_literal, quoted
from cases.tensor import Number, Shape, Tensor

MAX_RANK = 32
_INTERVAL = re.compile(r"\s*([(\[])([^,]+),([^,]+)([)\]])\s*")
_SPELLINGS = {"int": "int64", "attr_bool": "bool", "str": "string"}
_ENUMERATION = re.compile(r"^(acl_|(ge::)?dt_|(np|numpy)\.)")
_IMAGINARY = re.compile(r"\d\.?j\b", re.IGNORECASE)
IMAGINARY_NUMBERS = "a listed number with an imaginary part"


def dtype_named(spelling: object) -> str:
    """Our name for a dtype. One that we lack keeps its own, so that a report can give it."""
    if not isinstance(spelling, str):
        raise ValueError(f"{quoted(spelling)} is not the name of a dtype")
    return _our_name(spelling)


@lru_cache(maxsize=256)
def _our_name(spelling: str) -> str:
    name = _ENUMERATION.sub("", spelling.strip().lower()).removesuffix("_t")
    name = _SPELLINGS.get(name, name)
    try:
        return dtypes.dtype_named(name)
    except SuiteError:
        return name


def shape_from(extents: object) -> Shape:
    if not isinstance(extents, list | tuple) or not all(type(n) is int and 0 <= n < 2**63 for n in extents):
        raise ValueError(f"{quoted(extents)} is not a shape: a list of whole numbers, none negative")
    if len(extents) > MAX_RANK:
        raise ValueError(f"a shape has {len(extents)} axes, and the limit is {MAX_RANK}")
    return tuple(extents)


def number_from(value: object) -> Number:
    """A number, also one written as text ("1e-6", "-inf")."""
    if isinstance(value, str) and value.lower() in ("true", "false"):
        return value.lower() == "true"
    if isinstance(value, int | float) and not (isinstance(value, int) and value.bit_length() > 1000):
        return value
    try:
        return float(value if isinstance(value, str) else "")
    except ValueError:
        raise ValueError(f"{quoted(value)} is not a number") from None


def has_imaginary_part(text: object) -> bool:
    """Such as 1+2j, which a case cannot hold: it would be no JSON."""
    return isinstance(text, str) and bool(_IMAGINARY.search(text))


def tolerance_from(value: object) -> float:
    """An infinite one would pass anything."""
    if not 0 <= (tolerance := number_from(value)) < math.inf:
        raise ValueError(f"the tolerance {quoted(value)} is not a finite number from zero up")
    return float(tolerance)


@lru_cache(maxsize=64)
def _limits(dtype: str) -> tuple[Any, Any]:
    part = dtypes.part_dtype(dtype)
    return dtypes.limits(part)[:2] if part in dtypes.NUMPY else (-math.inf, math.inf)


def cast(number: Number, dtype: str) -> Number:
    """The value that a scalar of this dtype holds. Integers truncate and saturate, and NaN becomes 0."""
    if dtype == "bool":
        return bool(number)
    low, high = _limits(dtype)
    if isinstance(low, int):
        return 0 if math.isnan(number) else int(min(max(number, low), high))
    if dtype not in dtypes.NUMPY:
        return number
    with np.errstate(over="ignore"):
        return float(dtypes.NUMPY[dtype].type(float(number)))


def span(dtype: str, first: Number, second: Number) -> tuple[Number, Number]:
    """The values of a dtype between two ends. An infinite end means as far as the dtype goes."""
    low, high = sorted((first, second))
    least, most = _limits(dtype)
    if dtype == "bool":
        return (0, 1) if low <= 0 <= high else (1, 1)
    if isinstance(least, int):
        return cast(low, dtype), cast(high, dtype)
    return (least if low == -math.inf else low), (most if high == math.inf else high)


def interval_from(text: str, dtype: str) -> list[Number] | None:
    """The first and last values of a dtype in an interval such as `( 0, 5 ]`, or None for other text."""
    if not (found := _INTERVAL.fullmatch(text)):
        return None
    low, high = (number_from(parse_literal(end)) for end in found.group(2, 3))
    first = _just_inside(low, high, dtype) if found[1] == "(" else low
    return [first, _just_inside(high, low, dtype) if found[4] == ")" else high]


def _just_inside(end: Number, other_end: Number, dtype: str) -> Number:
    if not math.isfinite(end) or end == other_end or dtype not in dtypes.NUMPY:
        return end
    if not dtypes.is_float(dtype):
        return math.floor(end) + 1 if end < other_end else math.ceil(end) - 1
    # No subnormal, which a chip may flush to the excluded zero.
    step = max(abs(end) * dtypes.limits(dtype).eps, dtypes.limits(dtype).tiny)
    return cast(end + math.copysign(step, other_end - end), dtype)


@lru_cache(maxsize=4096, typed=True)  # 1 and 1.0 give cases of different identities
def uniform(dtype: str, shape: Shape, first: Number, second: Number, *include: Number) -> Tensor:
    """A tensor uniform between two ends, in which the further values appear."""
    if first == second or math.isnan(first) or math.isnan(second):
        ends = [end for end in (first, second) if not math.isnan(end)]
        if len(ends) != 1 and not include:
            return Tensor(dtype, shape, constant=element(first, dtype))
        first, second, include = (ends or [0])[0], (ends or [0])[0], (first, second, *include)
    wanted = tuple(element(value, dtype) for value in include)
    return Tensor(dtype, shape, range=span(dtype, first, second), include=wanted)


def filled(tensor: Tensor, values: Sequence[Number]) -> Tensor:
    """A tensor like this one that holds the given values, or one value throughout."""
    elements = tuple(element(value, tensor.dtype) for value in values)
    if len(elements) == tensor.size:
        return Tensor(tensor.dtype, tensor.shape, values=elements)
    (only,) = elements
    return Tensor(tensor.dtype, tensor.shape, constant=only)


def element(number: Number, dtype: str) -> Number:
    """As `cast`, but a truth value is 0 or 1, as a case writes it."""
    return int(bool(number)) if dtype == "bool" else cast(number, dtype)


def number_as_tensor(number: Number, others: tuple[Tensor, ...]) -> Tensor:
    """A tensor of no axes promotes as a Python number does, if its dtype is chosen so."""
    dtype = max((dtypes.part_dtype(tensor.dtype) for tensor in others), key=dtypes.kind_of, default="float32")
    if dtypes.is_float(dtype) or isinstance(number, float):
        dtype = "float64" if dtype == "float64" else "float32"
    elif cast(number, dtype) != number or (dtype == "bool" and not isinstance(number, bool)):
        dtype = "int64"
    return Tensor(dtype, (), constant=element(number, dtype))
