"""Elementary functions of `Lanes`. numpy takes 4 to 25 ns an element for them, unless it has AVX-512.

Their relative error is below 2^-40, which is far below one unit in float32's last place. So they serve where
the working precision is float32 or lower. Float64 cases get numpy's own.
"""

import math
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

import numpy as np

from cases.references.compiled.lanes import INT, REAL, fused

_LN2 = math.log(2)
_LN2_HIGH, _LN2_LOW = 0.6931471803691238, 1.9082149292705877e-10  # a whole number times the first is exact
_ROOT_OF_HALF, _ONE = (int(np.float64(x).view(INT)) for x in (math.sqrt(0.5), 1))
_WHOLE = 2.0**52  # added to it, a whole number shows in the lowest bits
_FAR = 2.0**28  # beside the square of this, 1 is lost
_ERFC_END = 26.0  # beyond it, erfc is below 1e-295
_SQUEEZE = 2 + 8 / _ERFC_END  # so that t = _SQUEEZE x / (x + 4) - 1 runs from -1 to 1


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


@cache
def _scaled_erfc() -> list[float]:
    """The coefficients of (1 + 2x) exp(x^2) erfc(x), which is nearly flat, in powers of its t."""

    def exact(t: Any) -> Any:
        x = 4 * (t + 1) / (_SQUEEZE - 1 - t)
        return (1 + 2 * x) * np.exp(x * x) * np.array(list(map(math.erfc, x)))

    return np.polynomial.chebyshev.cheb2poly(np.polynomial.chebyshev.chebinterpolate(exact, 21)).tolist()  # type: ignore[no-any-return]


def _erfc(x: Any) -> Any:
    size = _within(abs(x), 0, _ERFC_END)
    tail = _exp(-(x * x)) * _polynomial(size * _SQUEEZE / (size + 4) - 1, _scaled_erfc()) / (size * 2 + 1)
    return (x < 0).chosen(2 - tail, tail)


def _erf(x: Any) -> Any:
    series = [2 / math.sqrt(math.pi) * (-1) ** n / math.factorial(n) / (2 * n + 1) for n in range(12)]
    return np.copysign((abs(x) < 0.5).chosen(x * _polynomial(x * x, series), 1 - _erfc(abs(x))), x)


def _angle(rise: Any, run: Any) -> Any:
    """atan2 for sizes, from a ratio of at most tan(pi / 8) to the nearest multiple of 45 degrees."""
    flat, steep = rise <= run * (math.sqrt(2) - 1), run < rise * (math.sqrt(2) - 1)
    t = flat.chosen(rise, steep.chosen(-run, rise - run)) / flat.chosen(run, steep.chosen(rise, rise + run))
    angle = t * _polynomial(t * t, [(-1) ** n / (2 * n + 1) for n in range(20)])
    return flat.chosen(angle, steep.chosen(angle + math.pi / 2, angle + math.pi / 4))


def _acos(x: Any) -> Any:
    angle = _angle(np.sqrt((1 - x) * (1 + x)), abs(x))
    return (x < 0).chosen(math.pi - angle, angle)


def _power(base: Any, exponent: Any) -> Any:
    size = ((abs(base) == 1) & (exponent == exponent)).chosen(1.0, _exp(exponent * _log(abs(base))))
    half, is_whole = exponent * 0.5, exponent == np.trunc(exponent)
    signed = (is_whole & (half != np.trunc(half))).chosen(np.copysign(size, base), size)
    undefined = ~is_whole & (base < 0) & (base > -math.inf)
    return ((exponent == 0) | (base == 1)).chosen(1.0, undefined.chosen(math.nan, signed))


# By the names of numpy's and scipy's ufuncs.
FUNCTIONS: dict[str, Callable[..., Any]] = {
    "exp": _exp,
    "exp2": _exp2,
    "expm1": _expm1,
    "log": _log,
    "log2": lambda x: _logarithm(x, 1, 1 / _LN2),
    "log10": lambda x: _logarithm(x, math.log10(2), math.log10(math.e)),
    "log1p": _log1p,
    "power": _power,
    "sinh": _sinh,
    "cosh": _cosh,
    "tanh": _tanh,
    "arcsinh": _asinh,
    "arccosh": _acosh,
    "arctanh": lambda x: np.copysign(_log1p(abs(x) * 2 / (1 - abs(x))) * 0.5, x),
    "arcsin": lambda x: np.copysign(_angle(abs(x), np.sqrt((1 - x) * (1 + x))), x),
    "arccos": _acos,
    "arctan": lambda x: np.copysign(_angle(abs(x), x.constant(1)), x),
    "erf": _erf,
    "erfc": _erfc,
}
