"""Gradients of pooling, in two and three dimensions, with the arguments of aten's."""

import math
from typing import Any

from cases.defining import pools
from cases.defining.cuts import before_last
from cases.defining.draw import Call, Draw
from cases.defining.registry import operator
from cases.defining.windows import Sizes, draw_image, draw_image_shape
from cases.errors import InvalidCallError, NotCoveredError, require
from cases.ops.pooling import (
    DIVISORS,
    adaptive_windows,
    draw_pool_attrs,
    pool_work,
    pooled_shape,
    sliding_windows,
)
from cases.references import sums
from cases.references.approx import Approx
from cases.shapes import Output, same_dtype
from cases.tensor import Shape, Tensor


def any_indices(shape: Shape, plane: Shape) -> Tensor:
    """Dense, as pooling leaves them."""
    return Tensor("int64", shape, range=(0, max(math.prod(plane) - 1, 0)))


def _routed(grad: Approx, x: Approx, indices: Approx, axes: int) -> Approx:
    """Each gradient goes to the element of its plane that its index names."""
    outer, size = x.shape[:-axes], math.prod(x.shape[-axes:])
    flat = (*outer, math.prod(grad.shape[-axes:]))
    places = indices.value.reshape(flat)
    require(((places >= 0) & (places < size)).all(), "indices must lie within a plane of the input")
    sharers = int(pools.added_at(places * 0 + 1, places, size).max(initial=1))
    return sums.linear(
        lambda array: pools.added_at(array, places, size), grad.reshape(flat), sharers
    ).reshape(x.shape)


def _gradients(axes: int) -> None:
    def output(grad: Tensor, x: Tensor, indices: Tensor | None = None, **attrs: Any) -> Output:
        attrs = attrs or {"output_size": list(grad.shape[-axes:])}
        require(grad.shape == pooled_shape(x.shape, axes, **attrs), "grad must have the shape of the output")
        if indices:
            require(
                (indices.dtype, indices.shape) == ("int64", grad.shape), "indices must be int64, like grad"
            )
        return Output(same_dtype(grad, x), x.shape)

    def draw(d: Draw) -> Call:
        shape, adaptive = draw_image_shape(d, axes), not d.spec.attrs
        attrs = draw_pool_attrs(d, shape[-axes:], adaptive=adaptive, lopsided=False)
        try:
            pooled = pooled_shape(shape, axes, **attrs)
        except (InvalidCallError, NotCoveredError):  # `output` refuses it too, and it is drawn again
            pooled = shape
        indices = [any_indices(pooled, shape[-axes:])] if len(d.spec.inputs) > 2 else []
        return d.call(draw_image(d, pooled, axes), d.plain(shape), *indices, **{} if adaptive else attrs)

    def avg_pool(
        grad: Approx,
        x: Approx,
        *,
        kernel_size: Sizes,
        stride: Sizes,
        padding: Sizes,
        ceil_mode: bool,
        count_include_pad: bool,
        divisor_override: int | None,
    ) -> Approx:
        """Each window's gradient, shared evenly between its elements"""
        window = kernel_size, stride, padding, 1, ceil_mode
        windows = sliding_windows(x.shape, axes, *window, count_include_pad=count_include_pad)
        return pools.average_gradients(grad, windows, divisor_override)

    def adaptive_avg_pool(grad: Approx, x: Approx) -> Approx:
        """Each adaptive window's gradient, shared evenly between its elements"""
        return pools.average_gradients(grad, adaptive_windows(x.shape, grad.shape, axes))

    def max_pool(
        grad: Approx,
        x: Approx,
        indices: Approx,
        *,
        kernel_size: Sizes,
        stride: Sizes,
        padding: Sizes,
        dilation: Sizes,
        ceil_mode: bool,
    ) -> Approx:
        """Each window's gradient, given to the element that its index names"""
        return _routed(grad, x, indices, axes)

    def adaptive_max_pool(grad: Approx, x: Approx, indices: Approx) -> Approx:
        """Each adaptive window's gradient, given to the element that its index names"""
        return _routed(grad, x, indices, axes)

    for reference in (avg_pool, adaptive_avg_pool, max_pool, adaptive_max_pool):
        operator(
            "pooling",
            name=f"{reference.__name__}{axes}d{'_with_indices' * (reference is max_pool)}_backward",
            outputs=output,
            draw=draw,
            cut=before_last(axes),
            work=lambda grad, x, indices=None, **attrs: 0 if indices else pool_work(x.shape, axes, **attrs),
            choices={"divisor_override": DIVISORS},
        )(reference)


for _axes in (2, 3):
    _gradients(_axes)
