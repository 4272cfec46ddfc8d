"""Fit the polynomials of opsnn's element-wise functions, and print them, highest power first."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray
from scipy import special

Array = NDArray[np.float64]
Function = Callable[[Array], Array]


def nodes(low: float, high: float) -> Array:
    return (low + high) / 2 + (high - low) / 2 * np.cos(np.pi * (np.arange(600) + 0.5) / 600)


def show(name: str, coefficients: Array, errors: Array) -> None:
    listed = ", ".join(str(np.float32(coefficient)) for coefficient in coefficients)
    print(f"{name} = ({listed})  # {errors.max() * 2**23:.2f} ulp")


def fit(name: str, f: Function, low: float, high: float, terms: int, scale: Function | None = None) -> None:
    """Minimise the largest error, as a share of `scale` or else of `f`, by Lawson's reweighting."""
    x = nodes(low, high)
    wanted, unit = f(x), np.abs((scale or f)(x))
    weights = np.ones_like(x)
    for _ in range(200):
        coefficients = np.polyfit(x, wanted, terms - 1, w=np.sqrt(weights) / unit)
        errors = np.abs(np.polyval(coefficients, x) - wanted) / unit
        weights *= errors / (weights @ errors)
    show(name, coefficients, errors)


def fit_odd(name: str, f: Function, reach: float, terms: int) -> None:
    """f(x) = x P(x^2)"""
    fit(name, lambda z: f(np.sqrt(z)) / np.sqrt(z), 0, reach**2, terms)


def fit_ratio(name: str, f: Function, high: float, scale: Function | None = None) -> None:
    """As `fit`, from 0 up, for a ratio of two quadratics. The one below leads with 1."""
    z = nodes(0, high)
    wanted, unit = f(z), np.abs((scale or f)(z))
    terms = np.hstack([np.vander(z, 3), -wanted[:, None] * np.vander(z, 2)])
    weights, denominator = np.ones_like(z), np.ones_like(z)
    for _ in range(200):
        emphasis = np.sqrt(weights) / (unit * np.abs(denominator))
        found = np.linalg.lstsq(terms * emphasis[:, None], wanted * z**2 * emphasis)[0]
        p, q = found[:3], np.append(1, found[3:])
        denominator = np.polyval(q, z)
        errors = np.abs(np.polyval(p, z) / denominator - wanted) / unit
        weights *= errors / (weights @ errors)
    show(f"{name}_ABOVE", p, errors)
    show(f"{name}_BELOW", q, errors)


def atan_over_x(z: Array) -> Array:
    """At z = x^2."""
    return np.asarray(np.arctan(np.sqrt(z)) / np.sqrt(z))


def gelu_shortfall(u: Array) -> Array:
    """relu(x) - gelu(x), over u exp(-x^2 / 2), at u = |x| / (|x| + 3.375)."""
    size = 3.375 * u / (1 - u)
    return np.asarray(special.erfcx(size / 2**0.5) / 2 * (size + 3.375))


def gelu_scale(u: Array) -> Array:
    """Far out, the rounding of x^2 loses more than a fit does."""
    return gelu_shortfall(u) * (1 + (3.375 * u / (1 - u)) ** 2 / 8)


def erfinv_over_x(w: Array) -> Array:
    """At w = -log(1 - x^2)."""
    x = np.sqrt(-np.expm1(-w))
    return np.asarray(special.erfinv(x) / x)


if __name__ == "__main__":
    fit("_EXPM1", lambda x: np.expm1(x) / x, -0.5, 0.5, 7)
    fit_odd("_SINH", np.sinh, 1, 4)
    fit_odd("_TANH", np.tanh, 0.7, 6)
    fit_odd("_SINE", lambda turns: np.sin(2 * np.pi * turns), 0.3, 5)
    fit_ratio("_TAN", lambda z: np.tan(2 * np.pi * np.sqrt(z)) / np.sqrt(z), 0.175**2)
    fit_odd("_ASIN", np.arcsin, 0.5, 6)
    fit_ratio("_ATAN", lambda z: (atan_over_x(z) - 1) / z, 1, lambda z: atan_over_x(z) / z)
    fit_odd("_ERF", special.erf, 1, 6)
    fit("_LOG_ERFC", lambda x: np.log(special.erfc(x)), 1, 4, 6, lambda x: special.erf(x) / special.erfc(x))
    fit("_ERFC", lambda t: special.erfcx(2 / t - 2) / t, 2 / 12.1, 1, 9)
    fit("_SHORTFALL", gelu_shortfall, 0, 14 / 17.375, 8, gelu_scale)
    fit("_ERFINV", lambda w: erfinv_over_x(w + 2.5), -2.5, 2.5, 9)
    fit("_FAR_ERFINV", lambda root: erfinv_over_x((root + 3) ** 2), 5**0.5 - 3, 1, 8)
