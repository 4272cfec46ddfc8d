"""foreach operators: an element-wise operator on every member of lists of tensors, as `torch._foreach_*`."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from cases.defining.draw import Call, Draw, Range
from cases.defining.operands import draw_number, number_operand, number_tensor
from cases.defining.registry import operator
from cases.dtypes import FLOATS, NUMBERS, is_float, limits
from cases.errors import NotCoveredError, require
from cases.ops import activation, arithmetic, division, elementary, rounding, selection
from cases.references.approx import Approx
from cases.shapes import Output, promoted, promoted_to_float
from cases.tensor import Shape, Tensor, tensors_of

Members = tuple[Tensor, ...]
Numbers = float | list[float] | None
Reference = Callable[..., Approx]
_LENGTHS = (1, 2, 2, 3, 3, 4, 6, 11, 50)
_OTHER_MEMBERS = 3000  # elements at most, but for the main one


def _draw_shapes(d: Draw) -> list[Shape]:
    """The cell's shape among vectors that are no longer, and now and then an empty one."""
    main, count = d.shape(), d.choice(_LENGTHS)
    most = min(math.prod(main) or d.most, _OTHER_MEMBERS // count)
    shapes: list[Shape] = [
        (0,) if d.chance(0.02) else (d.size(most),) if main else () for _ in range(count - 1)
    ]
    shapes.insert(d.integer(0, count - 1), main)
    return shapes


def _draw_lists(d: Draw, count: int, usual: Range | None = None) -> list[list[Tensor]]:
    shapes = _draw_shapes(d)
    return [[d.tensor(shape, usual=usual, pointwise=True) for shape in shapes] for _ in range(count)]


def _rows(*lists: Members | None) -> list[tuple[Tensor, ...]]:
    """The operands of each member."""
    given = [members for members in lists if members is not None]
    require(len(given[0]) > 0, "the lists must not be empty")
    require(len(set(map(len, given))) == 1, "the lists must be equally long")
    if len({tensor.dtype for tensor in tensors_of(tuple(given))}) > 1:
        raise NotCoveredError("the farm has no reference for lists of several dtypes")
    return list(zip(*given, strict=True))


def _each(count: int, *forms: Numbers) -> Sequence[float]:
    """One number for each member, from the first form that is given: a number or a list of them."""
    numbers = next(form for form in forms if form is not None)
    if not isinstance(numbers, list):
        return [numbers] * count
    require(len(numbers) == count, "there must be one number for each tensor")
    return numbers


def _one_form(*forms: object) -> None:
    require(sum(form is not None for form in forms) == 1, "the last operand must be given in just one form")


def _of_one_dtype(outputs: list[Output]) -> list[Output]:
    if len({output.dtype for output in outputs}) > 1:
        raise NotCoveredError("the farm has no reference for numbers that give results of several dtypes")
    return outputs


def _foreach(name: str, summary: str, **options: Any) -> Callable[[Callable[..., Any]], object]:
    def register(reference: Callable[..., Any]) -> object:
        reference.__doc__ = summary
        return operator("foreach", name=f"foreach_{name}", **options)(reference)

    return register


def _unary(
    member: Reference, dtypes: tuple[str, ...], output: Callable[..., Output], usual: Range | None = None
) -> None:
    name = member.__name__.rstrip("_")

    def outputs(x: Members) -> list[Output]:
        return [output(*row) for row in _rows(x)]

    def draw(d: Draw) -> Call:
        return d.call(*_draw_lists(d, 1, usual if is_float(d.dtype) else None))

    @_foreach(name, f"{name} of each tensor of a list", outputs=outputs, draw=draw, dtypes=dtypes)
    def reference(x: list[Approx]) -> list[Approx]:
        return [member(tensor) for tensor in x]


def zero(x: Approx) -> Approx:
    return x.like(np.zeros_like(x.value))


def copy(x: Approx) -> Approx:
    return x


for _member in (arithmetic.abs_, arithmetic.neg, arithmetic.sign, zero, copy):
    _unary(_member, NUMBERS, promoted)
for _member in (rounding.floor, rounding.ceil, rounding.trunc, rounding.round_):
    _unary(_member, NUMBERS, promoted)
_unary(rounding.frac, FLOATS, promoted)
for _member in (arithmetic.reciprocal, activation.sigmoid):
    _unary(_member, NUMBERS, promoted_to_float)
for _name in ("exp", "expm1", "sin", "cos", "tan", "atan", "sinh", "cosh", "tanh", "erf", "erfc"):
    _unary(getattr(elementary, _name), NUMBERS, promoted_to_float)
for _name in ("log", "log2", "log10", "log1p", "sqrt", "rsqrt"):
    _unary(getattr(elementary, _name), NUMBERS, promoted_to_float, (-1, 20))
for _member in (elementary.asin, elementary.acos):
    _unary(_member, NUMBERS, promoted_to_float, (-1, 1))


def _draw_binary(d: Draw) -> Call:
    x, other = _draw_lists(d, 2)
    form = d.choice(("other", "scalar", "scalars"))
    if form == "other":
        return d.call(x, other)
    numbers = draw_number(d) if form == "scalar" else [draw_number(d) for _ in x]
    return Call((tuple(x),), {form: numbers})


def _binary(member: Reference, output: Callable[..., Output]) -> None:
    """The second operand is a list of tensors, one number, or a number for each tensor."""
    takes_alpha = member in (arithmetic.add, arithmetic.sub)

    def outputs(x: Members, other: Members | None, *, scalar: Numbers, scalars: Numbers, **attrs: Any) -> Any:
        _one_form(other, scalar, scalars)
        rows = _rows(x, other)
        if other is None:
            require(attrs.get("alpha", 1) == 1, "alpha goes only with a list of tensors")
            rows = [(t, number_tensor(t, n)) for t, n in zip(x, _each(len(x), scalar, scalars), strict=True)]
        return _of_one_dtype([output(*row, **attrs) for row in rows])

    def plain(
        x: list[Approx],
        other: list[Approx] | None = None,
        *,
        scalar: float | None = None,
        scalars: list[float] | None = None,
    ) -> list[Approx]:
        return [member(*pair) for pair in _pairs(x, other, scalar, scalars)]

    def with_alpha(
        x: list[Approx],
        other: list[Approx] | None = None,
        *,
        scalar: float | None = None,
        scalars: list[float] | None = None,
        alpha: float = 1,
    ) -> list[Approx]:
        return [member(*pair, alpha=alpha) for pair in _pairs(x, other, scalar, scalars)]

    summary = f"{member.__name__} of each tensor of a list and another list, a number, or a list of numbers"
    options = {"outputs": outputs, "draw": _draw_binary, "choices": {"alpha": arithmetic.FACTORS}}
    reference = with_alpha if takes_alpha else plain
    _foreach(member.__name__, summary, dtypes=NUMBERS, **options)(reference)


def _pairs(x: list[Approx], other: list[Approx] | None, *forms: Numbers) -> list[tuple[Approx, Approx]]:
    if other is None:
        other = [number_operand(t, n) for t, n in zip(x, _each(len(x), *forms), strict=True)]
    return list(zip(x, other, strict=True))


_binary(arithmetic.add, arithmetic.scaled_sum_output)
_binary(arithmetic.sub, arithmetic.difference_output)
_binary(arithmetic.mul, promoted)
_binary(division.div, promoted_to_float)
_binary(selection.maximum, promoted)
_binary(selection.minimum, promoted)


def _pow_outputs(x: Members, y: Members | None, *, exponent: Numbers, base: float | None) -> list[Output]:
    _one_form(y, exponent, base)
    rows = _rows(x, y)
    if exponent is not None:
        pairs = zip(x, _each(len(x), exponent), strict=True)
        return _of_one_dtype([division.pow_output(t, None, exponent=n) for t, n in pairs])
    return [promoted(*row, None if base is None else number_tensor(row[0], base)) for row in rows]


def _draw_pow(d: Draw) -> Call:
    x, y = _draw_lists(d, 2, (max(limits(d.dtype).low, -2), 5))
    exponents = [n for n in division.EXPONENTS if is_float(d.dtype) or isinstance(n, int)]
    each = [d.choice(exponents) for _ in x]
    forms = (
        d.call(x, y),
        d.call(x, exponent=each[0]),
        d.call(x, exponent=each),
        d.call(x, base=draw_number(d)),
    )
    return d.choice(forms)


@operator("foreach", outputs=_pow_outputs, draw=_draw_pow, dtypes=NUMBERS)
def foreach_pow(
    x: list[Approx],
    y: list[Approx] | None = None,
    *,
    exponent: float | list[float] | None = None,
    base: float | None = None,
) -> list[Approx]:
    """Each tensor to the power of the list y or of exponent; or base to the power of each tensor"""
    if exponent is not None:
        return [division.pow_(t, exponent=n) for t, n in zip(x, _each(len(x), exponent), strict=True)]
    return [division.power(*(pair if base is None else pair[::-1])) for pair in _pairs(x, y, base)]


def _draw_ternary(d: Draw) -> Call:
    lists = _draw_lists(d, 3)
    if d.chance(0.5):
        return d.call(*lists, value=draw_number(d))
    return d.call(*lists, scalars=[draw_number(d) for _ in lists[0]])


def _ternary(member: Reference, output: Callable[..., Output], dtypes: tuple[str, ...]) -> None:

    def outputs(*lists: Members, value: float, scalars: Numbers) -> list[Output]:
        rows = _rows(*lists)
        return [output(*row, value=n) for row, n in zip(rows, _each(len(rows), scalars, value), strict=True)]

    summary = f"{member.__name__} of each tensor of three lists, with one value or with a list of scalars"

    @_foreach(member.__name__, summary, outputs=outputs, draw=_draw_ternary, dtypes=dtypes)
    def reference(
        x: list[Approx],
        tensor1: list[Approx],
        tensor2: list[Approx],
        *,
        value: float = 1,
        scalars: list[float] | None = None,
    ) -> list[Approx]:
        rows = zip(x, tensor1, tensor2, _each(len(x), scalars, value), strict=True)
        return [member(a, b, c, value=n) for a, b, c, n in rows]


_ternary(arithmetic.addcmul, arithmetic.addcmul_output, NUMBERS)
_ternary(arithmetic.addcdiv, arithmetic.addcdiv_output, FLOATS)


def _lerp_outputs(x: Members, end: Members, weights: Members | None, *, weight: Numbers) -> list[Output]:
    _one_form(weights, weight)
    _each(len(x), weight, 0)
    return [promoted(*row) for row in _rows(x, end, weights)]


def _draw_lerp(d: Draw) -> Call:
    x, end, weights = _draw_lists(d, 3)
    each = [draw_number(d) for _ in x]
    return d.choice((d.call(x, end, weights), d.call(x, end, weight=each[0]), d.call(x, end, weight=each)))


@operator("foreach", outputs=_lerp_outputs, draw=_draw_lerp)
def foreach_lerp(
    x: list[Approx],
    end: list[Approx],
    weights: list[Approx] | None = None,
    *,
    weight: float | list[float] | None = None,
) -> list[Approx]:
    """lerp of each tensor of two lists, by a third list, a number, or a list of numbers"""
    return [arithmetic.lerp(a, b, w) for (a, w), b in zip(_pairs(x, weights, weight), end, strict=True)]
