"""foreach. An API takes a number as a scalar or as a one-element tensor, and a kernel always as a tensor."""

import math
from dataclasses import replace
from typing import Any

from cases.opsnn_files.entry import Entry
from cases.opsnn_files.language import Apis, MappedCall, call, choice
from cases.tensor import Tensor

Members = tuple[Tensor, ...]
_UNARY = """abs acos asin atan copy cos cosh erf erfc exp expm1 log log10 log1p log2 neg reciprocal sigmoid
sign sin sinh sqrt tan tanh"""
_ROUND_MODES = {1: "round", 2: "floor", 3: "ceil", 5: "trunc", 7: "frac"}


def _names(*words: str) -> str:
    """The API of these words, its second version, and its kernel."""
    api = f"aclnnForeach{''.join(words)}"
    return f"{api} {api}V2 foreach_{'_'.join(words)}"


def _unary(name: str) -> Apis:
    return {_names(name): lambda x: call(f"foreach_{name}", x)}


def _binary(name: str, scalar: str = "scalar", scalars: str = "scalars") -> Apis:
    op = f"foreach_{name}"

    def of_lists(x: Members, other: Members, alpha: Any = None, *, entry: Entry) -> MappedCall:
        return call(op, x, other, alpha=None if alpha is None else entry.number(alpha))

    return {
        _names(name, "scalar"): lambda x, number, *, entry: call(op, x, **{scalar: entry.number(number)}),
        _names(name, "scalar", "list"): lambda x, each, *, entry: call(
            op, x, **{scalars: entry.numbers(each)}
        ),
        _names(name, "list"): of_lists,
    }


def _ternary(name: str) -> Apis:
    op = f"foreach_{name}"
    return {
        _names(name, "scalar"): lambda x, a, b, value, *, entry: call(op, x, a, b, value=entry.number(value)),
        f"{_names(name, 'scalar', 'list')} {_names(name, 'list')}": lambda x, a, b, each, *, entry: call(
            op, x, a, b, scalars=entry.numbers(each)
        ),
    }


APIS: Apis = {
    # `inf_or_nan` tells the file's script to put such values into the data.
    "foreach_non_finite_check_and_unscale": lambda x, found, inv_scale, *, inf_or_nan=False: call(
        "foreach_unscale",
        tuple(replace(t, include=(math.inf,)) for t in x) if inf_or_nan else x,
        found,
        inv_scale,
    ),
    _names("zero", "inplace"): lambda x: call("foreach_zero", x),
    _names("round", "off", "number"): lambda x, mode, *, entry: call(
        f"foreach_{choice('roundMode', entry.number(mode), _ROUND_MODES)}", x
    ),
    _names("lerp", "scalar"): lambda x, end, weight, *, entry: call(
        "foreach_lerp", x, end, weight=entry.number(weight)
    ),
    _names("lerp", "list"): lambda x, end, weights: call("foreach_lerp", x, end, weights),
    _names("pow", "scalar", "and", "tensor"): lambda base, x, *, entry: call(
        "foreach_pow", x, base=entry.number(base)
    ),
    **_binary("pow", "exponent", "exponent"),
    **_ternary("addcmul"),
    **_ternary("addcdiv"),
}
for _name in _UNARY.split():
    APIS |= _unary(_name)
for _name in ("add", "sub", "mul", "div", "maximum", "minimum"):
    APIS |= _binary(_name)
