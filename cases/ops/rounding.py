"""Rounding to whole numbers."""

from dataclasses import replace

import numpy as np

from cases.defining.draw import Call, Draw
from cases.defining.registry import elementwise
from cases.dtypes import NUMBERS, Array, is_float
from cases.references import maths
from cases.references.approx import Approx

_TIES = (0.5, -0.5, 1.5, 2.5, -2.5, -3.5)


def _draw(d: Draw) -> Call:
    x = d.tensor(d.shape())
    if is_float(x.dtype) and not x.fill:
        x = replace(x, include=_TIES)
    return d.call(x)


_rounding = elementwise("rounding", dtypes=NUMBERS, draw=_draw)


def _whole(f: maths.Plain, x: Approx) -> Approx:
    return maths.step(f, x) if x.is_real else x


@_rounding
def floor(x: Approx) -> Approx:
    """The largest whole number not above x"""
    return _whole(np.floor, x)


@_rounding
def ceil(x: Approx) -> Approx:
    """The smallest whole number not below x"""
    return _whole(np.ceil, x)


@_rounding
def trunc(x: Approx) -> Approx:
    """x without its fraction"""
    return _whole(np.trunc, x)


@_rounding
def round_(x: Approx) -> Approx:
    """The nearest whole number; ties go to the even one"""
    return _whole(np.rint, x)


def _fraction(x: Array) -> Array:
    return x - np.trunc(x)


@elementwise("rounding", draw=_draw)
def frac(x: Approx) -> Approx:
    """x - trunc(x)"""
    return maths.apply(_fraction, x, ulps=0)
