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


def fit_ratio(
    name: str, f: Function, high: float, scale: Function | None = None, terms: int = 3, below: int = 2
) -> None:
    """As `fit`, from 0 up, for so many `terms` over a polynomial of degree `below` that leads with 1."""
    z = nodes(0, high)
    wanted, unit = f(z), np.abs((scale or f)(z))
    powers = np.hstack([np.vander(z, terms), -wanted[:, None] * np.vander(z, below)])
    weights, denominator = np.ones_like(z), np.ones_like(z)
    for _ in range(200):
        emphasis = np.sqrt(weights) / (unit * np.abs(denominator))
        found = np.linalg.lstsq(powers * emphasis[:, None], wanted * z**below * emphasis)[0]
        p, q = found[:terms], np.append(1, found[terms:])
        denominator = np.polyval(q, z)
        errors = np.abs(np.polyval(p, z) / denominator - wanted) / unit
        weights *= errors / (weights @ errors)
    show(f"{name}_ABOVE", p, errors)
    show(f"{name}_BELOW", q, errors)


def atan_over_x(z: Array) -> Array:
    """At z = x^2."""
    return np.asarray(np.arctan(np.sqrt(z)) / np.sqrt(z))


def normal_tail(x: Array) -> Array:
    """Over exp(-x^2 / 2)."""
    return np.asarray(special.erfcx(x / 2**0.5) / 2)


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
    # Far out, the rounding of x^2 loses more than the fit does.
    fit_ratio("_TAIL", normal_tail, 14, lambda x: normal_tail(x) * (1 + x * x / 8), 5, 4)
    fit("_ERFINV", lambda w: erfinv_over_x(w + 2.5), -2.5, 2.5, 9)
    fit("_FAR_ERFINV", lambda root: erfinv_over_x((root + 3) ** 2), 5**0.5 - 3, 1, 8)
