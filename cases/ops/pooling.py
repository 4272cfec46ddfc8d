"""Max and average pooling, with sliding or adaptive windows, in one to three dimensions."""

import math
from typing import Any

from cases.cells.sizes import SMALL
from cases.defining import pools
from cases.defining.cuts import before_last
from cases.defining.draw import Call, Draw
from cases.defining.pools import Windows
from cases.defining.registry import operator
from cases.defining.windows import (
    Padding,
    Sizes,
    Slide,
    attrs_of,
    counts,
    draw_image,
    draw_image_shape,
    draw_slides,
    per_axis,
    require_image,
    slides_of,
)
from cases.dtypes import FLOATS, NUMBERS
from cases.errors import NotCoveredError, require
from cases.references.approx import Approx
from cases.shapes import Output
from cases.target import AnyOf
from cases.tensor import Shape, Tensor

DIVISORS = (None, None, None, 1, 7, -2)
OutputSize = int | list[int | None]  # None keeps an axis as it is


def plane_of(shape: Shape, axes: int) -> Shape:
    require_image(shape, axes)
    require(all(shape[-axes:]), "the pooled dimensions must not be empty")
    return shape[-axes:]


def pool_slides(
    shape: Shape,
    axes: int,
    kernel_size: Sizes,
    stride: Sizes | None = None,
    padding: Padding = 0,
    dilation: Sizes = 1,
    ceil_mode: bool = False,
    **_: object,
) -> list[Slide]:
    steps = kernel_size if stride is None or stride == [] else stride
    slides = slides_of(plane_of(shape, axes), kernel_size, steps, padding, dilation, ceil_mode)
    require(shape[-axes - 1], "input must have channels")
    for slide, pad in zip(slides, per_axis("padding", padding, axes), strict=True):
        require(isinstance(pad, list) or pad <= slide.kernel // 2, "padding must be at most half the kernel")
        if max(slide.before, slide.after) >= slide.reach or slide.dilation > slide.extent:
            raise NotCoveredError("pooling whose windows may hold nothing but padding")
    return slides


def pooled_shape(shape: Shape, axes: int, **attrs: Any) -> Shape:
    """For sliding windows or, given an `output_size`, adaptive ones."""
    if "output_size" not in attrs:
        require(attrs.get("divisor_override") != 0, "divisor_override must not be zero")
        slides = pool_slides(shape, axes, **attrs)
        pooled = counts(slides)
        if axes == 3 and "count_include_pad" in attrs and any(s.kernel > s.extent for s in slides):
            raise NotCoveredError(
                "avg_pool3d with a kernel longer than the input, which only PyTorch refuses"
            )
        return (*shape[:-axes], *pooled)
    wanted = attrs["output_size"]
    require(not isinstance(wanted, list) or len(wanted) == axes, f"output_size must have {axes} entries")
    pairs = zip(per_axis("output_size", wanted, axes), plane_of(shape, axes), strict=True)
    sizes = [extent if size is None else size for size, extent in pairs]
    require(min(sizes) >= 0, "output_size must not be negative")
    if not (min(sizes) and shape[-axes - 1]):
        raise NotCoveredError("adaptive pooling of no channels or to no elements")
    return (*shape[:-axes], *sizes)


def sliding_windows(shape: Shape, axes: int, *window: Any, count_include_pad: bool = False) -> list[Windows]:
    return [Windows.sliding(slide, count_include_pad) for slide in pool_slides(shape, axes, *window)]


def adaptive_windows(shape: Shape, pooled: Shape, axes: int) -> list[Windows]:
    return list(map(Windows.adaptive, shape[-axes:], pooled[-axes:]))


def draw_pool_attrs(d: Draw, plane: Shape, *, adaptive: bool, lopsided: bool = True) -> dict[str, Any]:
    """Those that the operator has, of the attributes that shape its windows."""
    if adaptive:
        sizes = [d.choice((1, 2, 7, n, d.integer(1, n), d.integer(1, min(n, 9) + 2))) for n in plane]
        return {"output_size": [1] * len(plane) if d.chance(0.2) else sizes}
    ceil_mode = d.chance(0.4)
    slides = draw_slides(d, plane, dilated="dilation" in d.spec.attrs, ceil_mode=ceil_mode, lopsided=lopsided)
    names = [name for name in ("kernel_size", "stride", "padding", "dilation") if name in d.spec.attrs]
    attrs = attrs_of(d, slides, *names)
    if d.chance(0.5) and attrs["stride"] == attrs["kernel_size"] and "stride" in d.spec.defaults:
        del attrs["stride"]
    return {**attrs, "ceil_mode": ceil_mode}


def pool_work(shape: Shape, axes: int, **attrs: Any) -> int:
    if "kernel_size" not in attrs:
        return 0
    return sum(math.prod(shape) // s.extent * s.windows * s.kernel for s in pool_slides(shape, axes, **attrs))


def _largest(x: Approx, windows: list[Windows], with_places: bool) -> list[Approx | AnyOf]:
    largest = pools.maxima(x, windows)
    return [largest, pools.places_of(x, largest, windows)] if with_places else [largest]


def _pools(axes: int) -> None:
    def outputs(x: Tensor, **attrs: Any) -> list[Output]:
        shape = pooled_shape(x.shape, axes, **attrs)
        return [Output(dtype, shape) for dtype in (x.dtype, "int64")[: 1 + bool(attrs.get("return_indices"))]]

    def draw(d: Draw) -> Call:
        shape = draw_image_shape(d, axes)
        attrs = draw_pool_attrs(d, shape[-axes:], adaptive="output_size" in d.spec.attrs)
        if "output_size" in attrs and d.chance(0.4):
            # Libraries have a kernel of their own for windows of one size, which is what models mostly have.
            attrs["output_size"], window = [d.integer(2, 3) for _ in range(axes)], d.choice((2, 6, 7))
            leading = shape[:-axes] if math.prod(shape) > SMALL else [min(n, 3) for n in shape[:-axes]]
            shape = (*leading, *(window * count for count in attrs["output_size"]))
        if "return_indices" in d.spec.attrs:
            attrs["return_indices"] = d.chance(0.5)
        return d.call(draw_image(d, shape, axes), **attrs)

    def max_pool(
        x: Approx,
        *,
        kernel_size: Sizes,
        stride: Sizes | None = None,
        padding: Padding = 0,
        dilation: Sizes = 1,
        ceil_mode: bool = False,
        return_indices: bool = False,
    ) -> list[Approx | AnyOf]:
        """The largest element of each sliding window, and where it is"""
        windows = sliding_windows(x.shape, axes, kernel_size, stride, padding, dilation, ceil_mode)
        return _largest(x, windows, return_indices)

    def avg_pool(
        x: Approx,
        *,
        kernel_size: Sizes,
        stride: Sizes | None = None,
        padding: Padding = 0,
        ceil_mode: bool = False,
        count_include_pad: bool = True,
        divisor_override: int | None = None,
    ) -> Approx:
        """The mean of each sliding window"""
        window = kernel_size, stride, padding, 1, ceil_mode
        windows = sliding_windows(x.shape, axes, *window, count_include_pad=count_include_pad)
        return pools.averages(x, windows, divisor_override)

    def adaptive_max_pool(
        x: Approx, *, output_size: OutputSize, return_indices: bool = False
    ) -> list[Approx | AnyOf]:
        """The largest element of each of so many windows, and where it is"""
        pooled = pooled_shape(x.shape, axes, output_size=output_size)
        return _largest(x, adaptive_windows(x.shape, pooled, axes), return_indices)

    def adaptive_avg_pool(x: Approx, *, output_size: OutputSize) -> Approx:
        """The mean of each of so many windows"""
        pooled = pooled_shape(x.shape, axes, output_size=output_size)
        return pools.averages(x, adaptive_windows(x.shape, pooled, axes))

    for reference in (max_pool, avg_pool, adaptive_max_pool, adaptive_avg_pool):
        operator(
            "pooling",
            name=f"{reference.__name__}{axes}d",
            dtypes=NUMBERS if reference is max_pool and axes > 1 else FLOATS,
            outputs=outputs,
            draw=draw,
            cut=before_last(axes),
            work=lambda x, **attrs: pool_work(x.shape, axes, **attrs),
            choices={"divisor_override": DIVISORS} if axes > 1 else {},
        )(reference)


for _axes in (1, 2, 3):
    _pools(_axes)
