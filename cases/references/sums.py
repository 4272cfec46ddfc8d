"""Sums, products of matrices and extremes of `Approx` arrays, in whatever order they are taken."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from cases.dtypes import Array
from cases.references.approx import Approx, Axes, peak, plus


def _axes(x: Approx, axes: Axes) -> tuple[int, ...]:
    if axes is None:
        return tuple(range(x.ndim))
    return (axes,) if isinstance(axes, int) else tuple(axes)


def count(x: Approx, axes: Axes = None) -> int:
    """How many elements a reduction over `axes` gathers into one."""
    return math.prod([x.shape[axis] for axis in _axes(x, axes)])


def _whole_numbers(x: Approx) -> bool:
    if not x.is_exact or (x.size and not x.value.item(0).is_integer()):
        return False
    return bool((x.value == np.rint(x.value)).all())


def _summed(like: Approx, value: Array, mass: Array, carried: Any, terms: int, whole: bool) -> Approx:
    """A sum of `terms` numbers whose magnitudes add up to `mass`."""
    unit = like.precision.accumulator
    heaviest = peak(mass)
    if whole and heaviest * like.precision.ulp <= 2:
        return like.like(value)  # every partial sum is representable, in any order
    result = like.like(value, ulps=1)
    # Roundings mostly cancel, and grow as the root of the count. In a running sum of like terms they
    # do not, but then the partial sums are shares of the result itself.
    loss = mass * (unit * min(terms, 2 + 2 * math.sqrt(terms)))
    loss += result.magnitude * (unit * terms / 2)
    loss += terms * like.precision.tiny * (like.precision.tiny < 2.0**-100)
    if not heaviest <= like.precision.largest:
        loss = np.where(mass > like.precision.largest, np.nan, loss)
    result.carried = plus(carried, loss)
    return result


def linear(f: Callable[[Array], Array], x: Approx, terms: int, *, exact: bool = True) -> Approx:
    """Any function that adds up at most `terms` elements of `x` for each result: cumsum, a window, a scatter.

    Small whole numbers must add up exactly. Pass `exact=False` if `f` weights them (by positive weights),
    or if an implementation may scale them first.
    """
    carried = None if x.is_exact else f(x.errors)
    if not x.is_real:
        return x.like(f(x.value.astype(np.int64, copy=False)), carried)
    return _summed(x, f(x.value), f(x.magnitude), carried, terms, exact and _whole_numbers(x))


def bilinear(
    f: Callable[[Array, Array], Array], a: Approx, b: Approx, terms: int, start: Approx | None = None
) -> Approx:
    """Any function that adds up at most `terms` products of an element of `a` and one of `b`.

    `start`, such as a bias, is one more term of each sum.
    """
    a, b = a.paired(b)
    carried = None if a.is_exact else f(a.errors, plus(b.magnitude, b.error))
    if not b.is_exact:
        carried = plus(carried, f(a.magnitude, b.errors))
    value = f(a.value, b.value)
    if start is not None:
        value, carried = value + start.value, plus(carried, start.error)
    if not a.is_real:
        return a.like(value, carried)
    mass, narrowing = f(a.magnitude, b.magnitude), a.precision.factor
    if narrowing:
        carried = plus(carried, mass * (2 * narrowing))
        if max(peak(a.magnitude), peak(b.magnitude)) > a.precision.largest:
            carried = carried + np.nan
    whole = not narrowing and _whole_numbers(a) and _whole_numbers(b)
    if start is not None:
        mass, terms, whole = mass + start.magnitude, terms + 1, whole and _whole_numbers(start)
    return _summed(a, value, mass, carried, terms + 1, whole)


def matmul(a: Approx, b: Approx, start: Approx | None = None) -> Approx:
    return bilinear(np.matmul, a, b, a.shape[-1], start)


def total(x: Approx, axes: Axes = None, keepdims: bool = False, *, exact: bool = True) -> Approx:
    over = _axes(x, axes)
    return linear(lambda array: array.sum(over, keepdims=keepdims), x, count(x, over), exact=exact)


def mean(x: Approx, axes: Axes = None, keepdims: bool = False) -> Approx:
    """Never exact: a running mean, or scaling before the sum, is sound."""
    return total(x.real(), axes, keepdims, exact=False) / count(x, axes)


def largest(x: Approx, axes: Axes = None, keepdims: bool = False) -> Approx:
    """NaN if any element is; minus infinity over no reals."""
    over = _axes(x, axes)
    start: dict[str, Any] = {"initial": -np.inf} if x.is_real else {}
    value = np.maximum.reduce(x.value, over, keepdims=True, **start)
    carried = None
    if not x.is_exact:
        reach = x.errors - np.fmax(value - x.value, 0)
        carried = reach.max(over, keepdims=keepdims, initial=0)
    return x.like(value if keepdims else np.squeeze(value, over), carried)


def smallest(x: Approx, axes: Axes = None, keepdims: bool = False) -> Approx:
    return -largest(-x, axes, keepdims) if x.is_real else ~largest(~x, axes, keepdims)
