"""Comparisons, logic and bitwise operators."""

from collections.abc import Callable
from typing import Any

import numpy as np

from cases.defining.complex_forms import ComplexForm
from cases.defining.draw import Call, Draw
from cases.defining.operands import draw_pair
from cases.defining.registry import elementwise
from cases.dtypes import EVERY, INTEGERS, is_float
from cases.errors import require
from cases.references.approx import Approx
from cases.references.complex_numbers import Complex
from cases.shapes import Output, promoted, truth_values
from cases.tensor import Tensor

Test = Callable[[Any, Any], Any]
_BITS = (*INTEGERS, "bool")


def _draw_comparison(d: Draw) -> Call:
    """Often few distinct values, or equal elements would hardly ever meet."""
    x, y = draw_pair(d)
    if d.cell.values == "ordinary" and d.chance(0.3):
        return d.call(*[Tensor(t.dtype, t.shape, range=(0, 1), include=(0, 1, 0, 1)) for t in (x, y)])
    return d.call(x, y)


def _comparison(name: str, test: Test, summary: str, **options: Any) -> None:
    def reference(x: Approx, y: Approx) -> Approx:
        return x.compare(test, y)

    reference.__doc__ = summary
    elementwise("logic", name=name, dtypes=EVERY, outputs=truth_values, draw=_draw_comparison, **options)(
        reference
    )


def _equal_parts(x: Complex, y: Complex) -> Approx:
    return x.real.compare(np.equal, y.real) & x.imag.compare(np.equal, y.imag)


_comparison("eq", np.equal, "x == y", complex=ComplexForm(_equal_parts, gives_real=True))
_comparison(
    "ne", np.not_equal, "x != y", complex=ComplexForm(lambda x, y: ~_equal_parts(x, y), gives_real=True)
)
_comparison("lt", np.less, "x < y")
_comparison("le", np.less_equal, "x <= y")
_comparison("gt", np.greater, "x > y")
_comparison("ge", np.greater_equal, "x >= y")

_predicate = elementwise("logic", dtypes=EVERY, outputs=truth_values)
_connective = elementwise("logic", dtypes=EVERY, outputs=truth_values, draw=_draw_comparison)


@_predicate
def isnan(x: Approx) -> Approx:
    """Whether x is NaN"""
    return x.like(np.isnan(x.value))


@_predicate
def isinf(x: Approx) -> Approx:
    """Whether x is infinite"""
    return x.like(np.isinf(x.value))


@_predicate
def isfinite(x: Approx) -> Approx:
    """Whether x is neither infinite nor NaN"""
    return x.like(np.isfinite(x.value))


@_predicate
def logical_not(x: Approx) -> Approx:
    """Whether x is zero"""
    return x.compare(np.equal, 0)


@_connective
def logical_and(x: Approx, y: Approx) -> Approx:
    """Whether neither is zero"""
    return ~(logical_not(x) | logical_not(y))


@_connective
def logical_or(x: Approx, y: Approx) -> Approx:
    """Whether either is not zero"""
    return ~(logical_not(x) & logical_not(y))


@_connective
def logical_xor(x: Approx, y: Approx) -> Approx:
    """Whether just one is zero"""
    return logical_or(x, y) & ~logical_and(x, y)


def _bits_output(*tensors: Tensor) -> Output:
    require(not any(is_float(tensor.dtype) for tensor in tensors), "the inputs must be integers or bool")
    return promoted(*tensors)


_bitwise = elementwise("logic", dtypes=_BITS, outputs=_bits_output)


@_bitwise
def bitwise_not(x: Approx) -> Approx:
    """~x"""
    return ~x


@_bitwise
def bitwise_and(x: Approx, y: Approx) -> Approx:
    """x & y"""
    return x & y


@_bitwise
def bitwise_or(x: Approx, y: Approx) -> Approx:
    """x | y"""
    return x | y


@_bitwise
def bitwise_xor(x: Approx, y: Approx) -> Approx:
    """x ^ y"""
    return x.like(x.value ^ y.value)
