"""Sums, products of matrices and extremes of `Approx` arrays, in whatever order they are taken."""

import math
from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any, NamedTuple

import numpy as np

from cases.dtypes import Array
from cases.references.approx import Approx, Axes, plus
from cases.references.deferred import Deferred, part_of, pieces_of, whole
from cases.references.plain import peak
from cases.references.tiles import Mosaic, Tile, along, stretches, within
from cases.shapes import reduced

_STRETCHES = 8  # of the inner axis of large factors: each is converted to float64 on its own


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
    if not x.is_exact or (x.size and not x.value.item(0).is_integer()):
        return True
    return not (x.value == np.rint(x.value)).all()


def _rounded(like: Approx, totals: _Totals, terms: int) -> Approx:
    """Sums of at most `terms` numbers, with what their additions may lose."""
    value, carried, mass, fractions = totals
    if mass is None:
        return like.like(value, carried)
    unit, heaviest = like.precision.accumulator, peak(mass)
    if not fractions and heaviest * like.precision.ulp <= 2:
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


def _added(f: Callable[[Array], Array], x: Approx, exact: bool) -> _Totals:
    carried = None if x.is_exact else f(x.errors)
    if not x.is_real:
        return _Totals(f(x.value.astype(np.int64, copy=False)), carried)
    return _Totals(f(x.value), carried, f(x.magnitude), not exact or _has_fractions(x))


def linear(f: Callable[[Array], Array], x: Approx, terms: int, *, exact: bool = True) -> Approx:
    """Any function that adds up at most `terms` elements of `x` for each result: cumsum, a window, a scatter.

    Small whole numbers must add up exactly. Pass `exact=False` if `f` weights them (by positive weights),
    or if an implementation may scale them first.
    """
    return _rounded(x, _added(f, whole(x), exact), terms)


def _multiplied(f: Callable[[Array, Array], Array], a: Approx, b: Approx) -> _Totals:
    a, b = a.paired(b)
    carried = None if a.is_exact else f(a.errors, plus(b.magnitude, b.error))
    if not b.is_exact:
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
    return _started(a, _multiplied(f, whole(a), whole(b)), terms, start)


def matmul(a: Approx, b: Approx, start: Approx | None = None) -> Approx:
    terms = a.shape[-1]
    if not isinstance(a, Deferred) and not isinstance(b, Deferred):
        return bilinear(np.matmul, a, b, terms, start)

    def products(part: slice) -> _Totals:
        left, right = along(a.shape, -1, part), along(b.shape, -min(b.ndim, 2), part)
        return _multiplied(np.matmul, part_of(a, left), part_of(b, right))

    return _started(a, reduce(_Totals.plus, map(products, stretches(terms, _STRETCHES))), terms, start)


def _reduced_shape(x: Approx, over: Sequence[int], keepdims: bool) -> tuple[int, ...]:
    return reduced(x.shape, [axis % x.ndim for axis in over], keepdims)


def _folded(
    combine: np.ufunc, x: Approx, over: Sequence[int], reduce_one: Callable[[Tile, Approx], Sequence[Any]]
) -> list[Any]:
    """Arrays reduced over some axes, which they keep, from what `reduce_one` makes of each piece of `x`."""
    shape, results = _reduced_shape(x, over, True), dict[int, Mosaic]()
    for tile, piece in pieces_of(x):
        place, later = within(tile, shape), any(tile[axis].start for axis in over)
        for at, part in enumerate(reduce_one(place, piece)):
            results.setdefault(at, Mosaic(shape)).put(place, part, combine if later else None)
    return [result.array for result in results.values()]


def total(x: Approx, axes: Axes = None, keepdims: bool = False, *, exact: bool = True) -> Approx:
    over = _axes(x, axes)
    if not isinstance(x, Deferred):
        return linear(lambda array: array.sum(over, keepdims=keepdims), x, count(x, over), exact=exact)
    *arrays, fractions = _folded(
        np.add, x, over, lambda _, piece: _added(lambda array: array.sum(over, keepdims=True), piece, exact)
    )
    result = _rounded(x, _Totals(*arrays)._replace(fractions=np.any(fractions)), count(x, over))
    return result.reshape(_reduced_shape(x, over, keepdims))


def mean(x: Approx, axes: Axes = None, keepdims: bool = False) -> Approx:
    """Never exact: a running mean, or scaling before the sum, is sound."""
    return total(x.real(), axes, keepdims, exact=False) / count(x, axes)


def largest(x: Approx, axes: Axes = None, keepdims: bool = False) -> Approx:
    """NaN if any element is; minus infinity over no reals."""
    over = _axes(x, axes)
    start: dict[str, Any] = {"initial": -np.inf} if x.is_real else {}

    def top(piece: Approx) -> Any:
        return np.maximum.reduce(piece.value, over, keepdims=True, **start)

    def reach(piece: Approx, value: Array) -> Any:
        """An element's error counts only as far as it reaches past the largest."""
        if piece.is_exact:
            return None
        return (piece.errors - np.fmax(value - piece.value, 0)).max(over, keepdims=True, initial=0)

    if isinstance(x, Deferred):
        [value] = _folded(np.maximum, x, over, lambda _, piece: [top(piece)])
        [carried] = _folded(np.maximum, x, over, lambda place, piece: [reach(piece, value[place])])
    else:
        carried = reach(x, value := top(x))
    result = x.like(value, carried)
    return result if keepdims else result.moved(lambda array: array.squeeze(over))


def smallest(x: Approx, axes: Axes = None, keepdims: bool = False) -> Approx:
    return -largest(-x, axes, keepdims) if x.is_real else ~largest(~x, axes, keepdims)
