"""Element-wise functions of `Approx` arrays. Each allows the ulps that a sound library needs for it."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from cases.dtypes import Array
from cases.references.approx import Approx, Operand, peak, plus

Plain = Callable[[Array], Array]
REAL_LINE = (-math.inf, math.inf)
_FIRST_ORDER = 2.0**-10  # an error up to this passes through a smooth function by its slope


def _same(first: Array, second: Array) -> Array:
    return (first == second) | (np.isnan(first) & np.isnan(second))  # type: ignore[no-any-return]


def _spread(f: Plain, x: Array, error: Any, result: Array, domain: tuple[float, float]) -> Array:
    """How far `f` moves when its argument moves to either end of its error."""
    low, high = x - error, x + error
    if domain is not REAL_LINE:
        low = np.where(x >= domain[0], np.maximum(low, domain[0]), low)
        high = np.where(x <= domain[1], np.minimum(high, domain[1]), high)
    below, above = f(low), f(high)
    spread: Array = np.maximum(np.abs(below - result), np.abs(above - result))
    if peak(spread) < math.inf:
        return spread
    sure = (error == 0) | (_same(below, result) & _same(above, result) & ~np.isnan(error))
    return np.where(sure, 0.0, np.where(spread < math.inf, spread, np.nan))


def apply(f: Plain, x: Approx, ulps: float = 4, domain: tuple[float, float] = REAL_LINE) -> Approx:
    """Any numpy or scipy function that is monotonic across the error of `x`, computed to `ulps`.

    Rounding is taken not to push an argument out of `domain`.
    """
    x = x.real()
    value = f(x.value)
    return x.like(value, None if x.is_exact else _spread(f, x.value, x.error, value, domain), ulps)


def _smooth(f: Plain, x: Approx, ulps: float, slope: Callable[[Approx], Any]) -> Approx:
    """As `apply`, but quicker, for a function on which an overflow of the argument has no effect."""
    y = x.like(f(x.value), ulps=ulps)
    if not x.is_exact:
        error = x.rounding
        y.carried = np.asarray(error * slope(y))
        if not peak(np.asarray(error)) <= _FIRST_ORDER:
            error = np.broadcast_to(error, x.shape)
            wide = ~(error <= _FIRST_ORDER)
            y.carried[wide] = _spread(f, x.value[wide], error[wide], y.value[wide], REAL_LINE)
    return y


def _saturating(y: Approx, gap: Array, ulps: float) -> Approx:
    """Admit an absolute error, as polynomial forms have, until the `gap` to the limit is far below it."""
    ulp = y.precision.ulp
    return y.give_or_take(np.fmin(gap * (1 / ulp), ulps * ulp))


def exp(x: Approx) -> Approx:
    """Allows for exp2(x * log2(e)), whose error grows with x."""
    x = x.real()
    return _smooth(np.exp, x.like(x.value, x.carried, x.ulps + 1), 3, lambda y: y.magnitude)


def _logistic(x: Array) -> Array:
    return 1 / (1 + np.exp(-x))  # type: ignore[no-any-return]


def sigmoid(x: Approx) -> Approx:
    """Allows for (1 + tanh(x / 2)) / 2, whose error is absolute."""
    y = _smooth(_logistic, x.real(), 3, lambda y: y.magnitude * (1 - y.magnitude))
    return _saturating(y, y.value, 2)


def tanh(x: Approx) -> Approx:
    return _smooth(np.tanh, x.real(), 5, lambda y: 1 - y.magnitude * y.magnitude)


def erf(x: Approx) -> Approx:
    from scipy.special import erf as plain_erf

    return _smooth(plain_erf, x.real(), 6, lambda y: 1.2 * (1 - y.magnitude) ** 0.5)


def normal_cdf(x: Approx) -> Approx:
    """Allows for (1 + erf(x / sqrt(2))) / 2, whose error is absolute."""
    from scipy.special import ndtr

    y = _smooth(ndtr, x.real(), 2, lambda y: np.minimum(40 * y.magnitude, 0.4))
    return _saturating(y, y.value, 3)


def expm1(x: Approx) -> Approx:
    return apply(np.expm1, x)


def log(x: Approx) -> Approx:
    return apply(np.log, x, 3, (0, math.inf))


def log1p(x: Approx) -> Approx:
    return apply(np.log1p, x, 4, (-1, math.inf))


def sqrt(x: Approx) -> Approx:
    return apply(np.sqrt, x, 3, (0, math.inf))


def rsqrt(x: Approx) -> Approx:
    return apply(lambda value: 1 / np.sqrt(value), x, 4, (0, math.inf))


def step(f: Plain, x: Approx) -> Approx:
    """A rounding function such as `np.rint`, `np.floor` or `np.sign`: either side of an unsure step."""
    return apply(f, x, ulps=0) if x.is_real else x.like(f(x.value).astype(np.int64), x.carried)


def _extreme(pick: Callable[[Array, Array], Array], first: Approx, second: Operand) -> Approx:
    a, b = first.paired(second)
    value = pick(a.value, b.value)
    # An operand's error counts only as far as it reaches past the winner.
    reaches = [x.error - np.fmax(np.abs(value - x.value), 0) for x in (a, b) if not x.is_exact]
    return a.like(value, np.maximum(np.maximum(reaches[0], reaches[-1]), 0) if reaches else None)


def maximum(a: Approx, b: Operand) -> Approx:
    """NaN if either is."""
    return _extreme(np.maximum, a, b)


def minimum(a: Approx, b: Operand) -> Approx:
    return _extreme(np.minimum, a, b)


def clamp(x: Approx, low: Operand | None, high: Operand | None) -> Approx:
    x = x if low is None else maximum(x, low)
    return x if high is None else minimum(x, high)


def where(condition: Approx, chosen: Operand, otherwise: Operand) -> Approx:
    """Select by a truth value. Where that is unsure, either branch is right."""
    a, b = condition.lift(chosen).paired(otherwise)
    value = np.where(condition.value, a.value, b.value)
    carried = None if a.is_exact and b.is_exact else np.where(condition.value, a.errors, b.errors)
    if not condition.is_exact:
        either = np.abs(a.value - b.value) + a.errors + b.errors
        carried = np.where(condition.errors == 0, plus(carried, 0.0), either)
    return a.like(value, carried)


def joined(join: Callable[[list[Array]], Array], parts: Sequence[Approx]) -> Approx:
    """Move the elements of several arrays into one: concatenate, stack, or overwrite some of a copy."""
    if any(part.is_real for part in parts):
        parts = [part.real() for part in parts]
    exact = all(part.is_exact for part in parts)
    carried = None if exact else join([part.errors for part in parts])
    return parts[0].like(join([part.value for part in parts]), carried)


def concatenate(parts: Sequence[Approx], axis: int = 0) -> Approx:
    return joined(lambda arrays: np.concatenate(arrays, axis), parts)
