"""The named tolerance rules: CANN's standards, TTK's modes, and the usual ones of PyTorch and numpy.

A rule's keyword-only parameters are its options. None stands for the default of the output's dtype.
An error ratio is an error divided by what the rule allows.
"""

import math
from collections.abc import Callable
from typing import Literal, NamedTuple

import numpy as np

from cases.dtypes import Array, limits
from cases.references.plain import binade, peak


class ErrorRatios(NamedTuple):
    each: Array
    # The whole output's, under a rule that does not just take the worst element's.
    weigh: Callable[[], float] | None = None

    @property
    def worst(self) -> float:
        return self.weigh() if self.weigh else peak(self.each)


class Compared(NamedTuple):
    """The finite elements of one float output. NaN and Inf are matched by position before any rule."""

    dtype: str
    actual: Array
    golden: Array
    distance: Array  # to the golden value or to its rounding to the dtype, whichever is nearer
    bound: Array  # of the default rule
    gross: Callable[[], Array]  # a mask of errors that no rule may accept


class _Cann(NamedTuple):
    threshold: float
    small_value: float
    small_error: float
    hard_limit: float


class _Mixed(NamedTuple):
    rtol: float
    atol: float
    hard_limit: float


_CANN = {
    "float16": _Cann(2**-10, 2**-11, 2**-16, 0.1),
    "bfloat16": _Cann(2**-7, 2**-8, 2**-16, 0.1),
    "float32": _Cann(2**-13, 2**-14, 2**-30, 0.01),
    "float8_e4m3fn": _Cann(2**-3, 2**-4, 2**-6, 1),
    "float8_e5m2": _Cann(2**-2, 2**-3, 2**-5, 1),
}
_HARD_LIMIT_ULPS = 32
_TTK_MIXED = {
    "float16": _Mixed(2**-9, 2**-9, 0.1),
    "bfloat16": _Mixed(2**-6, 2**-6, 1),
    "float32": _Mixed(2**-10, 2**-16, 0.01),
    "float8_e4m3fn": _Mixed(2**-2, 2**-4, 4),
    "float8_e5m2": _Mixed(2**-1, 2**-3, 8),
}
_TORCH = {
    "float16": (1e-3, 1e-5),
    "bfloat16": (1.6e-2, 1e-5),
    "float32": (1.3e-6, 1e-5),
    "float64": (1e-7, 1e-7),
}
_DUAL_LEVELS = {"L0": (10, 2, 2), "L1": (5, 1.5, 1.5), "L2": (2, 1.2, 1.2)}


def _cann(dtype: str) -> _Cann:
    return _CANN.get(dtype, _CANN["float32"])


def _given(option: float | None, default: float) -> float:
    return default if option is None else option


def _ratio(amount: Array | float, allowed: Array | float) -> Array:
    return np.where(amount == 0, 0.0, np.divide(amount, allowed))


def _relative(c: Compared, distance: Array) -> Array:
    return distance / (np.abs(c.golden) + 1e-7)


def _forgiving(c: Compared, ratios: Array, forgiven: float) -> ErrorRatios:
    """Let a fraction of the elements be off, unless grossly."""

    def weigh() -> float:
        spare = min(int(forgiven * ratios.size), ratios.size - 1)
        if peak(ratios) <= 1 or not spare:
            return peak(ratios)
        return max(float(np.partition(ratios, -1 - spare)[-1 - spare]), peak(ratios[c.gross()]))

    return ErrorRatios(ratios, weigh)


def allclose(c: Compared, *, rtol: float = 1e-5, atol: float = 1e-8) -> ErrorRatios:
    """Every element within atol + rtol * |golden|, as in numpy."""
    allowed = np.abs(c.golden) * rtol + atol
    return ErrorRatios(c.distance / allowed if atol else _ratio(c.distance, allowed))


def torch(c: Compared) -> ErrorRatios:
    """The defaults of torch.testing.assert_close."""
    rtol, atol = _TORCH.get(c.dtype, (0, 0))
    return allclose(c, rtol=rtol, atol=atol)


def close(
    c: Compared, *, rtol: float | None = None, ptol: float | None = None, atol: float = 1e-8
) -> ErrorRatios:
    """TTK's close: allclose for all but a fraction ptol of the elements."""
    usual = 1e-3 if c.dtype in ("float16", "bfloat16") else 1e-4
    return _forgiving(c, allclose(c, rtol=_given(rtol, usual), atol=atol).each, _given(ptol, usual))


def _ulp_of_golden(c: Compared) -> Array:
    info = limits(c.dtype)
    return binade(np.maximum(np.abs(c.golden), info.tiny)) * info.eps


def _mixed(c: Compared, rtol: float, atol: float, limit: Array | float) -> ErrorRatios:
    soft, hard = _forgiving(c, allclose(c, rtol=rtol, atol=atol).each, 0.01), _ratio(c.distance, limit)
    return ErrorRatios(np.maximum(soft.each, hard), lambda: max(soft.worst, peak(hard)))


def mixed(
    c: Compared, *, rtol: float | None = None, atol: float | None = None, limit: float | None = None
) -> ErrorRatios:
    """CANN's mixed tolerance: 99% of the elements within atol and rtol, and all within a hard limit.

    That is the dtype's figure, or 32 units in the last place of the golden value if those are more.
    """
    usual = _cann(c.dtype)
    hard = np.maximum(usual.hard_limit, _HARD_LIMIT_ULPS * _ulp_of_golden(c)) if limit is None else limit
    return _mixed(c, _given(rtol, usual.threshold), _given(atol, usual.threshold), hard)


def ttk_mixed(
    c: Compared, *, rtol: float | None = None, atol: float | None = None, limit: float | None = None
) -> ErrorRatios:
    """The earlier edition of `mixed` that TTK applies. It has other figures, and its hard limit is fixed."""
    usual = _TTK_MIXED.get(c.dtype, _TTK_MIXED["float32"])
    return _mixed(c, _given(rtol, usual.rtol), _given(atol, usual.atol), _given(limit, usual.hard_limit))


def mere_mare(c: Compared, *, threshold: float | None = None) -> ErrorRatios:
    """CANN's MERE/MARE: the mean relative error below a threshold, the largest below ten times that."""
    ratios = _ratio(_relative(c, c.distance), 10 * _given(threshold, _cann(c.dtype).threshold))
    return ErrorRatios(ratios, lambda: max(peak(ratios), 10 * float(ratios.mean())))


def dual_benchmark(
    c: Compared,
    *,
    level: Literal["L0", "L1", "L2"] = "L1",
    max_ratio: float | None = None,
    mean_ratio: float | None = None,
    rms_ratio: float | None = None,
) -> ErrorRatios:
    """CANN's dual benchmark: errors as ratios to those of a second implementation.

    That one is modelled: each of its elements is off by half the default rule's bound.
    """
    usual, allowed = _cann(c.dtype), _DUAL_LEVELS[level]
    other, small = c.bound / 2, np.abs(c.golden) < usual.small_value
    ratios = _ratio(c.distance, np.maximum(usual.small_error, c.bound))
    off, other_off = (int(np.sum(small & (error > usual.small_error))) for error in (c.distance, other))
    measures = [off / max(other_off, 1) / 2, peak(ratios[small & c.gross()])]
    if not small.all():
        mine, its = (_relative(c, error)[~small] for error in (c.distance, other))
        ratios[~small] = _ratio(mine, _given(max_ratio, allowed[0]) * max(its.max(), usual.small_value))
        mean = _ratio(mine.mean(), _given(mean_ratio, allowed[1]) * max(its.mean(), usual.small_value))
        rms, its_rms = (
            np.hypot.reduce(error[~small]) / math.sqrt(mine.size) for error in (c.distance, other)
        )
        root = _ratio(rms, _given(rms_ratio, allowed[2]) * max(its_rms, usual.small_value))
        measures += [peak(ratios[~small]), float(mean), float(root)]
    return ErrorRatios(ratios, lambda: max(measures))


def ulp(c: Compared, *, ulps: float = 4) -> ErrorRatios:
    """Every element within some units in the last place of the golden value."""
    return ErrorRatios(_ratio(np.abs(c.actual - c.golden), ulps * _ulp_of_golden(c)))


def cosine(c: Compared, *, rtol: float = 0.01) -> ErrorRatios:
    """One minus the cosine similarity at most rtol, and no gross error."""
    ratios, gap = _ratio(c.distance, c.bound), 0.0
    if peak(ratios) > 1:  # otherwise it is right, even if it has no direction, as a vector of zeros has not
        first, second = (side / np.hypot.reduce(np.abs(side)) for side in (c.actual, c.golden))
        gap = float(np.nan_to_num(1 - first @ second, nan=1))
    return ErrorRatios(ratios, lambda: max(float(_ratio(max(gap, 0), rtol)), peak(ratios[c.gross()])))


def binary(c: Compared) -> ErrorRatios:
    """TTK's binary: exactly the golden value, rounded to the dtype."""
    return allclose(c, rtol=0, atol=0)


STANDARDS: dict[str, Callable[..., ErrorRatios]] = {
    rule.__name__: rule
    for rule in (allclose, torch, close, mixed, ttk_mixed, mere_mare, dual_benchmark, ulp, cosine, binary)
}
