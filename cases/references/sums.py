"""Sums, products of matrices and extremes of `Approx` arrays, in whatever order they are taken."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from cases.dtypes import Array
from cases.references.approx import Approx, Axes, plus
from cases.references.compiled.recorded import folded, is_recorded, recorded, whole
from cases.references.plain import peak, select
from cases.references.tiles import along, piece_count, stretches

_MOST_STRETCHES = 8  # of the inner axis of large factors: each is converted to float64 on its own


class _Totals(NamedTuple):
    """What is known of sums before their own rounding. Each field adds up over parts of the terms."""

    value: Any
    carried: Any  # the terms' errors
    mass: Any = None  # the terms' magnitudes, if they are real
    fractions: Any = None  # true unless the terms are whole numbers

    def plus(self, other: "_Totals") -> "_Totals":
        return _Totals(*map(plus, self, other))


def _axes(x: Approx, axes: Axes) -> tuple[int, ...]:
    if axes is None:
        return tuple(range(x.ndim))
    return (axes,) if isinstance(axes, int) else tuple(axes)


def count(x: Approx, axes: Axes = None) -> int:
    """How many elements a reduction over `axes` gathers into one."""
    return math.prod([x.shape[axis] for axis in _axes(x, axes)])


def _has_fractions(x: Approx) -> bool:
    if x.ulps or (x.size and not x.value.item(0).is_integer()) or not x.is_exact:
        return True
    return not (x.value == np.rint(x.value)).all()


def _rounded(like: Approx, totals: _Totals, terms: int) -> Approx:
    """Sums of at most `terms` numbers, with what their additions may lose."""
    value, carried, mass, fractions = map(recorded, totals)
    if mass is None:
        return like.like(value, carried)
    unit, heaviest = like.precision.accumulator, peak(mass)
    if not fractions and heaviest * like.precision.ulp <= 2:
        return like.like(value)  # every partial sum is representable, in any order
    result = like.like(value, ulps=1)
    # Roundings mostly cancel, and grow as the root of the count. In a running sum of like terms they
    # do not, but then the partial sums are shares of the result itself.
    loss = mass * (unit * min(terms, 2 + 2 * math.sqrt(terms)))
    loss = loss + result.magnitude * (unit * terms / 2)
    loss = loss + terms * like.precision.tiny * (like.precision.tiny < 2.0**-100)
    if not heaviest <= like.precision.largest:
        loss = select(mass > like.precision.largest, np.nan, loss)
    result.carried = plus(carried, loss)
    return result


def _added(add_each: Callable[[list[Array]], list[Array]], x: Approx, exact: bool) -> _Totals:
    terms = [x.value, x.magnitude] if x.is_real else [x.value.astype(np.int64, copy=False)]
    value, *others = add_each([*terms, x.errors] if x.has_error else terms)
    carried = others.pop() if x.has_error else None
    return (
        _Totals(value, carried, others[0], not exact or _has_fractions(x))
        if others
        else _Totals(value, carried)
    )


def linear(f: Callable[[Array], Array], x: Approx, terms: int, *, exact: bool = True) -> Approx:
    """Any function that adds up at most `terms` elements of `x` for each result: cumsum, a window, a scatter.

    Small whole numbers must add up exactly. Pass `exact=False` if `f` weights them (by positive weights),
    or if an implementation may scale them first.
    """
    return _rounded(x, _added(lambda arrays: [f(whole(array)) for array in arrays], x, exact), terms)


def _multiplied(f: Callable[[Array, Array], Array], a: Approx, b: Approx) -> _Totals:
    a, b = a.paired(b)
    carried = f(a.errors, plus(b.magnitude, b.error)) if a.has_error else None
    if b.has_error:
        carried = plus(carried, f(a.magnitude, b.errors))
    if not a.is_real:
        return _Totals(f(a.value, b.value), carried)
    mass, narrowing = f(a.magnitude, b.magnitude), a.precision.factor
    if narrowing:
        carried = plus(carried, mass * (2 * narrowing))
        if max(peak(a.magnitude), peak(b.magnitude)) > a.precision.largest:
            carried = carried + np.nan
    return _Totals(f(a.value, b.value), carried, mass, narrowing or _has_fractions(a) or _has_fractions(b))


def _started(like: Approx, products: _Totals, terms: int, start: Approx | None) -> Approx:
    if start is None:
        return _rounded(like, products, terms + 1)
    real = () if products.mass is None else (start.magnitude, products.fractions or _has_fractions(start))
    return _rounded(like, products.plus(_Totals(start.value, start.error, *real)), terms + 2)


def bilinear(
    f: Callable[[Array, Array], Array], a: Approx, b: Approx, terms: int, start: Approx | None = None
) -> Approx:
    """Any function that adds up at most `terms` products of an element of `a` and one of `b`.

    `start`, such as a bias, is one more term of each sum.
    """
    return _started(a, _multiplied(lambda x, y: recorded(f(whole(x), whole(y))), a, b), terms, start)


def _product(a: Array, b: Array) -> Array:
    if not (is_recorded(a) or is_recorded(b)):
        return recorded(np.matmul(a, b))
    # Where the result is the largest array, adding up parts of it would take more memory than it saves.
    saved = a.size + b.size - 2 * a.size // a.shape[-1] * (b.shape[-1] if b.ndim > 1 else 1)
    total: Any = None
    for part in stretches(a.shape[-1], min(piece_count(saved // 8), _MOST_STRETCHES)):
        term = whole(a[along(a.shape, -1, part)]) @ whole(b[along(b.shape, -min(b.ndim, 2), part)])
        total = term if total is None else total.__iadd__(term) if total.ndim else total + term
    return recorded(total)


def matmul(a: Approx, b: Approx, start: Approx | None = None) -> Approx:
    return _started(a, _multiplied(_product, a, b), a.shape[-1], start)


def total(x: Approx, axes: Axes = None, keepdims: bool = False, *, exact: bool = True) -> Approx:
    over = _axes(x, axes)
    return _rounded(
        x, _added(lambda arrays: folded(np.add, arrays, over, keepdims), x, exact), count(x, over)
    )


def mean(x: Approx, axes: Axes = None, keepdims: bool = False) -> Approx:
    """Never exact: a running mean, or scaling before the sum, is sound."""
    return total(x.real(), axes, keepdims, exact=False) / count(x, axes)


def largest(x: Approx, axes: Axes = None, keepdims: bool = False) -> Approx:
    """NaN if any element is; minus infinity over no reals."""
    over = _axes(x, axes)
    start: dict[str, Any] = {"initial": -np.inf} if x.is_real else {}
    [value], carried = folded(np.maximum, [x.value], over, True, **start), None
    if x.has_error:  # An element's error counts only as far as it reaches past the largest.
        [carried] = folded(np.maximum, [x.errors - np.fmax(value - x.value, 0)], over, True, initial=0)
    result = x.like(value, carried)
    return result if keepdims else result.moved(lambda array: array.squeeze(over))


def smallest(x: Approx, axes: Axes = None, keepdims: bool = False) -> Approx:
    return -largest(-x, axes, keepdims) if x.is_real else ~largest(~x, axes, keepdims)
