"""A scatter that combines the elements which meet in one place."""

from typing import Literal

import numpy as np

from cases.defining.complex_forms import ComplexForm
from cases.defining.draw import Call, Draw
from cases.defining.registry import operator
from cases.dtypes import NUMBERS, Array, is_float, limits
from cases.errors import NotCoveredError
from cases.ops import gather, scatter
from cases.references import maths
from cases.references.approx import Approx
from cases.references.complex_numbers import Complex
from cases.shapes import Output
from cases.tensor import Tensor

Reduce = Literal["sum", "prod", "mean", "amax", "amin"]


def _draw(d: Draw) -> Call:
    (x, index, src), attrs = scatter.draw_scatter_add(d)
    reduce = d.choice(("sum", "prod", "amax", "amin", *["mean"] * is_float(d.dtype)))
    if reduce == "prod" and is_float(d.dtype):  # or most products would overflow or vanish
        assert isinstance(src, Tensor)
        src = d.plain(src.shape, within=d.choice(((0.8, 1.25), (-1.25, -0.8))))
    return d.call(x, index, src, dim=attrs["dim"], reduce=reduce)


def _output(x: Tensor, index: Tensor, src: Tensor, *, dim: int, reduce: str, include_self: bool) -> Output:
    if reduce == "mean" and not is_float(x.dtype):
        raise NotCoveredError("libraries differ on the mean of integers")
    return scatter.scatter_add_output(x, index, src, dim=dim)


def _folded(combine: np.ufunc, start: Array, places: Array, terms: Array) -> Array:
    result = np.array(start).reshape(-1)
    combine.at(result, places.reshape(-1), np.reshape(terms, -1))
    return result.reshape(np.shape(start))


def _multiplied(x: Approx, places: Array, source: Approx, hits: Array) -> Approx:
    """Each partial product may be rounded to the tensor's own dtype, and the factors come in any order."""
    product = x.like(_folded(np.multiply, x.value, places, source.value))
    if not x.is_real:
        return product
    own = limits(x.dtype)
    growth = _folded(np.multiply, np.maximum(x.magnitude, 1), places, np.maximum(source.magnitude, 1))
    loss = hits * (product.magnitude * own.eps / 2 + growth * max(own.subnormal, x.precision.tiny))
    # An infinity may meet a partial product that has vanished.
    has_infinity = _folded(np.logical_or, np.isinf(x.value), places, np.isinf(source.value))
    return product.give_or_take(loss).undefined((growth > own.high) | (has_infinity & (hits > 1)))


def _of_complex(
    x: Complex, index: Approx, src: Complex, *, dim: int, reduce: Reduce, include_self: bool = True
) -> Complex:
    """The parts of a product mix, so each one's error is in proportion to the product's modulus."""
    if reduce == "sum":
        pairs = (x.real, src.real), (x.imag, src.imag)
        return Complex(
            *(
                scatter_reduce(a, index, b, dim=dim, reduce=reduce, include_self=include_self)
                for a, b in pairs
            )
        )
    places = gather.element_places(x.real, index, dim)
    hits = np.bincount(places.reshape(-1), minlength=x.real.size).reshape(x.real.shape)
    start = np.where((hits == 0) | include_self, x.real.value + 1j * x.imag.value, 1)
    source = scatter.used_part(src.real, index).value + 1j * scatter.used_part(src.imag, index).value
    product = _folded(np.multiply, start, places, source)
    moduli = x.real.like(np.abs(start))
    moduli.dtype = x.real.dtype
    # A complex multiplication is off by at most sqrt(5) roundings of its modulus.
    error = 5**0.5 * _multiplied(moduli, places, x.real.like(np.abs(source)), hits).errors
    error = np.where(np.isfinite(product), error, np.nan)
    parts = (product.real, x.real), (product.imag, x.imag)
    return Complex(*(maths.where(old.like(hits > 0), old.like(new, error), old) for new, old in parts))


@operator(
    "indexing",
    dtypes=NUMBERS,
    outputs=_output,
    draw=_draw,
    updates=True,
    complex=ComplexForm(_of_complex, only={"reduce": ("sum", "prod")}),
)
def scatter_reduce(
    x: Approx, index: Approx, src: Approx, *, dim: int, reduce: Reduce, include_self: bool = True
) -> Approx:
    """The elements of src that index sends to one place along an axis, reduced, with or without that of x"""
    places, source = gather.element_places(x, index, dim), scatter.used_part(src, index)
    hits = np.bincount(places.reshape(-1), minlength=x.size).reshape(x.shape)
    low, high = (-np.inf, np.inf) if x.is_real else limits(x.dtype)[:2]
    identity = {"prod": 1, "amax": low, "amin": high}.get(reduce, 0)
    start = maths.where(x.like((hits == 0) | include_self), x, x.like(np.asarray(identity)))
    start.dtype = x.dtype
    if reduce == "prod":
        result = _multiplied(start, places, source, hits)
    elif reduce in ("amax", "amin"):
        extremes = _folded(np.maximum if reduce == "amax" else np.minimum, start.value, places, source.value)
        is_exact = start.is_exact and source.is_exact
        result = x.like(extremes, None if is_exact else _folded(np.add, start.errors, places, source.errors))
    else:
        result = scatter.added(start, places, source)
        result = result.stored(x.dtype) / (hits + include_self) if reduce == "mean" else result
    return maths.where(x.like(hits > 0), result, x)
