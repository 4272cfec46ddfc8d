"""Elementary functions of `Lanes`. numpy takes 4 to 25 ns an element for them, unless it has AVX-512.

They are within 5 units in float64's last place, which is 2^-26 of one in float32's. So they serve where the
working precision is float32 or lower. Float64 cases get numpy's own.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from cases.references.compiled.lanes import INT, REAL, fused

_LN2 = math.log(2)
_LN2_HIGH, _LN2_LOW = 0.6931471803691238, 1.9082149292705877e-10  # a whole number times the first is exact
_ROOT_OF_HALF, _ONE = (int(np.float64(x).view(INT)) for x in (math.sqrt(0.5), 1))
_WHOLE = 2.0**52  # added to it, a whole number shows in the lowest bits
_FAR = 2.0**28  # beside the square of this, 1 is lost


def _polynomial(x: Any, coefficients: Sequence[float]) -> Any:
    """Lowest power first. Even and odd powers are summed side by side, which halves the wait."""
    square, halves = x * x, []
    for *lower, total in (coefficients[0::2], coefficients[1::2]):
        for coefficient in reversed(lower):
            total = fused(square, total, coefficient)
        halves.append(total)
    return fused(x, halves[1], halves[0])


def _within(x: Any, low: float, high: float) -> Any:
    x = (x < low).chosen(low, x)
    return (x > high).chosen(high, x)


def _two_to(whole: Any) -> Any:
    return (whole + (_WHOLE + 1023)).view(INT).shifted(52).view(REAL)


def _doubled(x: Any, times: Any) -> Any:
    """In two steps, as the power alone may lie outside the normal numbers."""
    half = np.floor(times * 0.5)
    return x * _two_to(half) * _two_to(times - half)


def _small_expm1(x: Any) -> Any:
    return fused(x * x, _polynomial(x, [1 / math.factorial(n) for n in range(2, 14)]), x)


def _reduced(x: Any) -> tuple[Any, Any]:
    """The k and p for which exp(x) = 2^k (1 + p)."""
    k = np.rint(x * (1 / _LN2))
    return k, _small_expm1(fused(k, -_LN2_LOW, fused(k, -_LN2_HIGH, x)))


def _exp(x: Any, times: float = 0) -> Any:
    """exp(x), doubled so many times."""
    k, p = _reduced(_within(x, -750, 750))
    return _doubled(p + 1, k + times if times else k)


def _exp2(x: Any) -> Any:
    k = np.rint(x := _within(x, -1100, 1100))
    return _doubled(_small_expm1((x - k) * _LN2) + 1, k)


def _expm1(x: Any) -> Any:
    k, p = _reduced(_within(x, -50, 710))
    half = _two_to(k - 1)
    return np.copysign((k == 0).chosen(p, fused(half, p, half - 0.5) * 2), x)


def _tanh(x: Any) -> Any:
    power = _expm1(_within(abs(x), 0, 22) * 2)
    return np.copysign(power / (power + 2), x)


def _sinh(x: Any) -> Any:
    power = _expm1(size := abs(x))
    return np.copysign((size > 22).chosen(_exp(size, -1), (power + power / (power + 1)) * 0.5), x)


def _cosh(x: Any) -> Any:
    half = _exp(abs(x), -1)
    return half + 0.25 / half


def _logarithm(x: Any, of_two: float, of_e: float) -> Any:
    """To the base in which 2 and e have these logarithms."""
    subnormal = x < 2.0**-1022
    bits = subnormal.chosen(x * 2.0**54, x).view(INT) + (_ONE - _ROOT_OF_HALF)
    exponent = (bits.shifted(-52) | int(np.float64(_WHOLE).view(INT))).view(REAL) - (_WHOLE + 1023)
    f = ((bits & (2**52 - 1)) + _ROOT_OF_HALF).view(REAL) - 1
    s = f / (f + 2)  # log(1 + f) = 2 atanh(s), and 2s = f - fs
    rest = fused(s, s * s * _polynomial(s * s, [2 / n for n in range(3, 23, 2)]) - f, f)
    result = fused(subnormal.chosen(exponent - 54, exponent), of_two, rest * of_e)
    unusual = (x == 0).chosen(-math.inf, (x < 0).chosen(math.nan, x))
    return ((x > 0) & (x < math.inf)).chosen(result, unusual)


def _log(x: Any) -> Any:
    return _logarithm(x, _LN2, 1)


def _log1p(x: Any) -> Any:
    total = x + 1
    lost = ((total > 0) & (total < _WHOLE)).chosen((x - (total - 1)) / total, 0.0)
    return np.copysign(_log(total) + lost, x)


def _log1p_or_far(x: Any, near: Any) -> Any:
    """log(1 + near), or log(2x) where x is too large to work out `near`."""
    far = x > _FAR
    result = _log1p(far.chosen(x - 1, near))
    return far.chosen(result + _LN2, result)


def _asinh(x: Any) -> Any:
    return np.copysign(_log1p_or_far(abs(x), abs(x) + x * x / (1 + np.sqrt(1 + x * x))), x)


def _acosh(x: Any) -> Any:
    above = (x < 1).chosen(math.nan, x - 1)
    return _log1p_or_far(x, above + np.sqrt(above * (above + 2)))


FUNCTIONS: dict[Any, Callable[[Any], Any]] = {
    np.exp: _exp,
    np.exp2: _exp2,
    np.expm1: _expm1,
    np.log: _log,
    np.log2: lambda x: _logarithm(x, 1, 1 / _LN2),
    np.log10: lambda x: _logarithm(x, math.log10(2), math.log10(math.e)),
    np.log1p: _log1p,
    np.sinh: _sinh,
    np.cosh: _cosh,
    np.tanh: _tanh,
    np.arcsinh: _asinh,
    np.arccosh: _acosh,
    np.arctanh: lambda x: np.copysign(_log1p(abs(x) * 2 / (1 - abs(x))) * 0.5, x),
}
