"""The error function, its complement and its inverse, by the polynomials of scripts/fit_polynomials.py."""

import math

from opsnn.elementwise import Value, fma, minimum, polynomial, where
from opsnn.ops.exponential import odd_polynomial, real_function, with_sign_of

_ERF = (-0.0005631422, 0.0049175513, -0.026711311, 0.1128018, -0.37612325, 1.1283791)
_LOG_ERFC = (-0.0011572216, 0.01483185, -0.08879974, -0.65424, -1.1176213, -0.0026191669)
_ERFC = (
    -0.059097674,
    0.2847154,
    -0.48749152,
    0.27840182,
    -0.026856992,
    0.20278512,
    0.24307883,
    0.28237876,
    0.28208622,
)
_ERFINV = (
    2.8535036e-08,
    3.4372738e-07,
    -3.5288624e-06,
    -4.396785e-06,
    0.0002186022,
    -0.0012537075,
    -0.0041777077,
    0.24664073,
    1.5014094,
)
_FAR_ERFINV = (
    -3.6134057e-05,
    0.0010795938,
    -0.0035309738,
    0.0058607855,
    -0.0076629743,
    0.009420222,
    1.0016767,
    2.8329773,
)


@real_function
def erf(x: Value) -> Value:
    size = abs(x)
    outer = 1 - polynomial(minimum(size, 4), _LOG_ERFC).exp()
    return where(size < 1, odd_polynomial(x, _ERF), with_sign_of(x, outer))


@real_function
def erfc(x: Value) -> Value:
    """exp(-x^2) t P(t) with t = 2 / (2 + |x|), corrected for what rounding the square loses."""
    size = minimum(abs(x), 11)
    t = 2 / (size + 2)
    exponent = -(size * size)
    tail = polynomial(t, _ERFC) * t * (1 - fma(size, size, exponent)) * exponent.exp()
    return where(x < 0, 2 - tail, tail)


@real_function
def erfinv(x: Value) -> Value:
    """x times a polynomial in w = -log(1 - x^2), or in its root near the ends."""
    w = -((1 - x) * (x + 1)).log()
    factor = where(w < 5, polynomial(w - 2.5, _ERFINV), polynomial(w.sqrt() - 3, _FAR_ERFINV))
    return x * where(w != math.inf, factor, math.inf)
