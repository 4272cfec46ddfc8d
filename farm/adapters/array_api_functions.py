"""Our operators as functions of the Python array API standard.

Each is one function of the library, so that a finding is about the library. Only arguments are translated.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from enum import Enum
from typing import Any, NamedTuple


class Takes(Enum):
    """The dtypes for which the standard defines a function, as the dtypes that it does without."""

    ANY = ()
    NUMBERS = ("bool",)
    FLOATS = ("bool", "integers")
    TRUTH_VALUES = ("integers", "floats")


class Function(NamedTuple):
    name: str  # in the library's namespace
    takes: Takes
    # From the library's function, the operator's arrays and its attributes to the result.
    call: Callable[..., Any] = lambda function, *arrays, **_: function(*arrays)
    # What else the standard leaves open or defines otherwise than PyTorch, in the words of a departure.
    without: tuple[str, ...] = ()
    attrs: Mapping[str, Sequence[Any]] = {}
    # A second function of the library, which is called in the same way for the second output.
    second: str = ""


def left_open(what: str) -> NotImplementedError:
    return NotImplementedError(f"the array API standard leaves this open: {what}")


def _axis(x: Any, dim: int | list[int] | None) -> int | tuple[int, ...] | None:
    """PyTorch gives a 0-d tensor an axis, and takes an empty list for all axes."""
    if dim is None or dim == [] or not x.ndim:
        return None
    return dim if isinstance(dim, int) else tuple(dim)


def _reduce(function: Any, x: Any, dim: Any = None, keepdim: bool = False, **options: Any) -> Any:
    return function(x, axis=_axis(x, dim), keepdims=keepdim, **options)


def _spread(function: Any, x: Any, dim: Any = None, correction: float = 1, keepdim: bool = False) -> Any:
    axis = _axis(x, dim)
    count = 1
    for at in range(x.ndim) if axis is None else [axis] if isinstance(axis, int) else axis:
        count *= x.shape[at]
    if count <= correction:
        raise NotImplementedError("the array API standard and PyTorch differ where count <= correction")
    return _reduce(function, x, dim, keepdim, correction=correction if correction % 1 else int(correction))


def _norm(function: Any, x: Any, dtype: None = None, **attrs: Any) -> Any:
    return _reduce(function, x, **attrs)


def _clip(function: Any, x: Any, low: Any = None, high: Any = None, min: Any = None, max: Any = None) -> Any:
    return function(x, min if low is None else low, max if high is None else high)


def _pow(function: Any, x: Any, y: Any = None, exponent: Any = None) -> Any:
    return function(x, exponent if y is None else y)


def _squeeze(function: Any, x: Any, dim: int | None = None) -> Any:
    return function(x, axis=tuple(at for at in (range(x.ndim) if dim is None else [dim]) if x.shape[at] == 1))


def _slice(_: Any, x: Any, dim: int = 0, start: Any = None, end: Any = None, step: int = 1) -> Any:
    """The standard does not ask a library to clip the ends."""
    start, end, step = slice(start, end, step).indices(x.shape[dim])
    part = slice(start, end, step) if start < end else slice(0, 0)
    return x[(*[slice(None)] * (dim % x.ndim), part, ...)]


def _concat(function: Any, arrays: list[Any], dim: int = 0) -> Any:
    if len({x.ndim for x in arrays}) > 1:
        raise left_open("arrays of different ranks")
    return function(arrays, axis=dim)


def _take_along_axis(function: Any, x: Any, index: Any, dim: int) -> Any:
    others = [at for at in range(x.ndim) if at != dim % x.ndim]
    if index.ndim != x.ndim or any(index.shape[at] != x.shape[at] for at in others):
        raise left_open("indices that cover only a part of the other axes")
    return function(x, index, axis=dim)


def _repeat(function: Any, x: Any, counts: Any = None, repeats: Any = None, dim: int | None = None) -> Any:
    return function(x, repeats if counts is None else counts, axis=dim)


def _sort(function: Any, x: Any, dim: int = -1, **switches: bool) -> Any:
    """`descending` and `stable` are given only when they are on, because some libraries lack one."""
    return function(x, axis=dim, **{name: True for name, on in switches.items() if on})


def _along(function: Any, *arrays: Any, dim: int = 0) -> Any:
    return function(*arrays, axis=dim)


def _with_sizes(function: Any, x: Any, **attrs: list[int]) -> Any:
    [sizes] = attrs.values()
    return function(x, tuple(sizes))


def _named(takes: Takes, names: str, **options: Any) -> dict[str, Function]:
    """Each name is an operator's, with the standard's after a colon where the two differ."""
    pairs = (name.partition(":") for name in names.split())
    return {op: Function(theirs or op, takes, **options) for op, _, theirs in pairs}


_NO_0D = ("scalars",)
# The standard does not order NaN, and its sign of NaN is NaN where PyTorch's is 0.
_FINITE = ("nonfinite",)

FUNCTIONS = {
    **_named(Takes.NUMBERS, "add sub:subtract", attrs={"alpha": [1]}),
    **_named(Takes.NUMBERS, "mul:multiply neg:negative abs square floor_divide remainder maximum minimum"),
    **_named(Takes.NUMBERS, "floor ceil trunc round isnan isinf isfinite"),
    **_named(Takes.NUMBERS, "lt:less le:less_equal gt:greater ge:greater_equal"),
    **_named(Takes.NUMBERS, "matmul mm:matmul bmm:matmul mv:matmul"),
    **_named(Takes.NUMBERS, "sum prod amax:max amin:min", call=_reduce),
    **_named(Takes.NUMBERS, "argmax argmin", call=_reduce, without=_FINITE),
    **_named(Takes.FLOATS, "exp expm1 log log2 log10 log1p sqrt reciprocal dot:vecdot"),
    **_named(Takes.FLOATS, "sin cos tan asin acos atan atan2 sinh cosh tanh asinh acosh atanh"),
    **_named(Takes.FLOATS, "var std", call=_spread),
    **_named(Takes.TRUTH_VALUES, "logical_not logical_and logical_or logical_xor"),
    **_named(Takes.ANY, "bitwise_not:bitwise_invert bitwise_and bitwise_or bitwise_xor"),
    **_named(Takes.ANY, "eq:equal ne:not_equal where"),
    **_named(Takes.ANY, "reshape broadcast_to tile", call=_with_sizes),
    **_named(Takes.ANY, "stack", call=_along),
    "div": Function("divide", Takes.FLOATS, attrs={"rounding_mode": [None]}),
    "pow": Function("pow", Takes.NUMBERS, _pow),
    "sign": Function("sign", Takes.NUMBERS, without=_FINITE),
    "clamp": Function("clip", Takes.NUMBERS, _clip, ("mixed_dtypes",)),
    "cast": Function("astype", Takes.ANY, lambda astype, x, dtype: astype(x, dtype)),
    "mean": Function("mean", Takes.FLOATS, _reduce),
    "vector_norm": Function("linalg.vector_norm", Takes.FLOATS, _norm, attrs={"dtype": [None]}),
    "cumsum": Function("cumulative_sum", Takes.NUMBERS, _along, _NO_0D),
    "sort": Function("sort", Takes.NUMBERS, _sort, (*_NO_0D, *_FINITE), second="argsort"),
    "unsqueeze": Function("expand_dims", Takes.ANY, _along),
    "squeeze": Function("squeeze", Takes.ANY, _squeeze, _NO_0D),
    "permute": Function("permute_dims", Takes.ANY, lambda f, x, dims: f(x, tuple(d % x.ndim for d in dims))),
    "flip": Function("flip", Takes.ANY, lambda flip, x, dims: flip(x, axis=tuple(dims)), _NO_0D),
    "slice": Function("asarray", Takes.ANY, _slice),
    "cat": Function("concat", Takes.ANY, _concat),
    "index_select": Function("take", Takes.ANY, _along, _NO_0D),
    "gather": Function("take_along_axis", Takes.ANY, _take_along_axis, _NO_0D),
    "repeat_interleave": Function("repeat", Takes.ANY, _repeat, _NO_0D),
}
SUMS = ("sum", "prod", "cumsum")
# Their second input holds indices or counts.
INDEXED = ("index_select", "gather", "repeat_interleave")
