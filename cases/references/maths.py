"""Element-wise functions of `Approx` arrays. Each allows the ulps that a sound library needs for it."""

import math
from collections.abc import Callable, Sequence
from functools import partial, reduce
from typing import Any

import numpy as np

from cases.dtypes import NUMPY, Array
from cases.references.approx import Approx, Operand, plus
from cases.references.compiled.recorded import is_recording, quickly, recorded, whole
from cases.references.normal import tabled_cdf
from cases.references.plain import patched, same, select, upper_limit
from cases.references.precision import DOUBLE

Plain = Callable[[Array], Array]
Domain = tuple[float, float]
REAL_LINE, POSITIVE = (-math.inf, math.inf), (0, math.inf)
_FIRST_ORDER = 2.0**-10  # an error up to this passes through a smooth function by its slope
_CURVED = 1 + _FIRST_ORDER  # covers what the slope then leaves out


def quick_form(f: Callable[..., Array], x: Approx) -> Callable[..., Array]:
    """Far below float64's precision, a recorded `f` may differ from numpy's in its last bits."""
    return f if x.precision is DOUBLE or not is_recording() else partial(quickly, f)


def _spread(f: Plain, domain: Domain, x: Array, error: Any, result: Array) -> Array:
    """How far `f` moves when its argument moves to either end of its error."""
    low, high = x - error, x + error
    if domain is not REAL_LINE:
        low = select(x >= domain[0], np.maximum(low, domain[0]), low)
        high = select(x <= domain[1], np.minimum(high, domain[1]), high)
    below, above = f(low), f(high)
    spread: Array = np.maximum(np.abs(below - result), np.abs(above - result))
    if upper_limit(spread) < math.inf:
        return spread
    sure = (error == 0) | (same(below, result) & same(above, result) & ~np.isnan(error))
    return select(sure, 0.0, select(spread < math.inf, spread, np.nan))


def apply(f: Plain, x: Approx, ulps: float = 4, domain: Domain = REAL_LINE) -> Approx:
    """Any numpy or scipy function that is monotonic across the error of `x`, computed to `ulps`.

    Rounding is taken not to push an argument out of `domain`.
    """
    x = x.real()
    f = quick_form(f, x) if ulps and isinstance(f, np.ufunc) else f  # others may have steps within
    value = f(x.value)
    return x.like(value, _spread(f, domain, x.value, x.error, value) if x.has_error else None, ulps)


def _sloped(
    f: Plain,
    x: Approx,
    ulps: float,
    slope: Callable[[Approx], Any],
    *,
    pole: float | None = None,
    saturates: bool = False,
    value: Array | None = None,
) -> Approx:
    """As `apply`, but a small error passes by the `slope`, given the result, which saves two evaluations.

    If `f` is defined only from a `pole` up, the error counts as a share of the distance from there.
    If it `saturates`, an overflow of the argument has no effect on it. `value` is f(x), if known.
    """
    x = x.real()
    f = quick_form(f, x)
    y = x.like(f(x.value) if value is None else value, ulps=ulps)
    if x.has_error:
        error = x.rounding if saturates else x.error
        share = error if pole is None else error / np.abs(x.value - pole)
        y.carried = share * slope(y)
        if not upper_limit(share) <= _FIRST_ORDER:
            spread = partial(_spread, f, REAL_LINE if pole is None else (pole, math.inf))
            y.carried = patched(
                y.carried, ~np.less_equal(share, _FIRST_ORDER), spread, x.value, error, y.value
            )
    return y


def _saturating(y: Approx, gap: Array, ulps: float) -> Approx:
    """Admit an absolute error, as polynomial forms have, until the `gap` to the limit is far below it."""
    ulp = y.precision.ulp
    return y.give_or_take(np.fmin(gap * (1 / ulp), ulps * ulp))


def exp(x: Approx) -> Approx:
    """Allows for exp2(x * log2(e)), whose error grows with x."""
    x = x.real()
    return _sloped(
        np.exp, x.same_size(x.value, x.carried, x.ulps + 1), 3, lambda y: y.magnitude, saturates=True
    )


def _logistic(x: Array) -> Array:
    return 1 / (1 + np.exp(-x))  # type: ignore[no-any-return]


def _sigmoid(x: Approx, value: Array) -> Approx:
    y = _sloped(_logistic, x, 3, lambda y: y.magnitude * (1 - y.magnitude), saturates=True, value=value)
    return _saturating(y, value, 2)


def sigmoid(x: Approx) -> Approx:
    """Allows for (1 + tanh(x / 2)) / 2, whose error is absolute."""
    x = x.real()
    return _sigmoid(x, quick_form(_logistic, x)(x.value))


def sigmoids(x: Approx) -> tuple[Approx, Approx]:
    """The sigmoids of x and of -x, for the price of one exponential."""
    x = x.real()
    power = quick_form(np.exp, x)(-x.value)
    return _sigmoid(x, 1 / (1 + power)), _sigmoid(-x, 1 / (1 + 1 / power))


def tanh(x: Approx) -> Approx:
    return _sloped(np.tanh, x, 5, lambda y: 1 - y.magnitude * y.magnitude, saturates=True)


def erf(x: Approx) -> Approx:
    from scipy.special import erf as plain_erf

    return _sloped(plain_erf, x, 6, lambda y: 1.3 * np.sqrt(1 - y.magnitude), saturates=True)


def normal_cdf(x: Approx) -> Approx:
    """Allows for (1 + erf(x / sqrt(2))) / 2, whose error is absolute."""
    if x.precision is DOUBLE:
        from scipy.special import ndtr as cdf
    else:
        cdf = tabled_cdf

    def density(y: Approx) -> Array:
        """At most 0.4, and by Mills' ratio at most this multiple of the nearer tail."""
        return np.minimum(np.minimum(y.magnitude, 1 - y.magnitude) * (x.real().magnitude + 0.81), 0.4)  # type: ignore[no-any-return]

    y = _sloped(cdf, x, 2, density, saturates=True)
    return _saturating(y, y.value, 3)


def expm1(x: Approx) -> Approx:
    return _sloped(np.expm1, x, 4, lambda y: (np.copysign(y.magnitude, y.value) + 1) * _CURVED)


def log(x: Approx) -> Approx:
    return _sloped(np.log, x, 3, lambda _: _CURVED, pole=0)


def log1p(x: Approx) -> Approx:
    return _sloped(np.log1p, x, 4, lambda _: _CURVED, pole=-1)


def _root_slope(y: Approx) -> Array:
    return y.magnitude * (_CURVED / 2)


def sqrt(x: Approx) -> Approx:
    return _sloped(np.sqrt, x, 3, _root_slope, pole=0)


def rsqrt(x: Approx) -> Approx:
    return _sloped(lambda value: 1 / np.sqrt(value), x, 4, _root_slope, pole=0)


def step(f: Plain, x: Approx) -> Approx:
    """A rounding function such as `np.rint`, `np.floor` or `np.sign`: either side of an unsure step."""
    return apply(f, x, ulps=0) if x.is_real else x.like(f(x.value).astype(np.int64), x.carried)


def _extreme(pick: Callable[[Array, Array], Array], first: Approx, second: Operand) -> Approx:
    a, b = first.paired(second)
    value = pick(a.value, b.value)
    # An operand's error counts only as far as it reaches past the winner.
    reaches = [x.error - np.fmax(np.abs(value - x.value), 0) for x in (a, b) if x.has_error]
    return a.like(value, reduce(np.maximum, reaches, 0.0) if reaches else None)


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
    value = select(condition.value, a.value, b.value)
    carried = select(condition.value, a.reach, b.reach) if a.has_error or b.has_error else None
    if condition.has_error:
        either = np.abs(a.value - b.value) + a.reach + b.reach
        carried = select(condition.errors == 0, plus(carried, 0.0), either)
    return a.like(value, carried)


def _is_input(x: Approx, dtype: str) -> bool:
    """Whether it can be moved in that dtype, and need not be widened first."""
    return x.dtype == dtype != "" and (x.source is not None or x.is_exact)


def joined(join: Callable[[list[Any]], Array], parts: Sequence[Approx]) -> Approx:
    """Move the elements of several arrays into one: concatenate, stack, or overwrite some of a copy."""
    if any(x.source is not None for x in parts) and all(_is_input(part, parts[0].dtype) for part in parts):
        dtype = parts[0].dtype
        arrays = [whole(x.value.astype(NUMPY[dtype])) if x.source is None else x.source for x in parts]
        return Approx.of_input(join(arrays), dtype, parts[0].precision)
    if any(part.is_real for part in parts):
        parts = [part.real() for part in parts]
    exact = all(part.is_exact for part in parts)
    carried = None if exact else recorded(join([whole(part.errors) for part in parts]))
    return parts[0].like(recorded(join([whole(part.value) for part in parts])), carried)


def concatenate(parts: Sequence[Approx], axis: int = 0) -> Approx:
    return joined(lambda arrays: np.concatenate(arrays, axis), parts)
