"""Sliding windows, as the specs of pooling and convolution describe, check and draw them."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from cases.cells.layouts import dense_strides
from cases.defining.draw import Draw
from cases.dtypes import Array
from cases.errors import require
from cases.tensor import Shape, Tensor

Sizes = int | list[int]  # one for all axes, or one for each
Padding = int | list[int] | list[list[int]]  # the last form is [before, after] for each axis


class Slide(NamedTuple):
    """How a window slides along one axis."""

    extent: int
    kernel: int
    stride: int = 1
    before: int = 0
    after: int = 0
    dilation: int = 1
    ceil_mode: bool = False

    @property
    def reach(self) -> int:
        return (self.kernel - 1) * self.dilation + 1

    @property
    def windows(self) -> int:
        """How many windows there are. `ceil_mode` adds none that would start after the last element."""
        room = self.before + self.extent + self.after - self.reach
        if not self.ceil_mode:
            return room // self.stride + 1
        last = -(-room // self.stride)
        return last + (last * self.stride < self.before + self.extent)

    def places(self) -> Array:
        """[window, tap]: where each tap lies, which may be outside the axis."""
        starts = np.arange(self.windows) * self.stride - self.before
        return starts[:, None] + np.arange(self.kernel) * self.dilation


def require_image(shape: Shape, axes: int) -> None:
    """Channels and `axes` more, with or without a batch."""
    require(len(shape) - axes in (1, 2), f"input must have {axes + 1} or {axes + 2} dimensions")


def per_axis(name: str, value: Any, axes: int) -> list[Any]:
    values = value if isinstance(value, list) else [value]
    require(len(values) in (1, axes), f"{name} must have one entry, or one for each of {axes} axes")
    return values * (axes // len(values))


def slides_of(
    extents: Shape, kernel: Sizes, stride: Sizes, padding: Padding, dilation: Sizes, ceil_mode: bool = False
) -> list[Slide]:
    given = {"kernel_size": kernel, "stride": stride, "padding": padding, "dilation": dilation}
    columns = [per_axis(name, value, len(extents)) for name, value in given.items()]
    slides = []
    for extent, size, step, pad, spread in zip(extents, *columns, strict=True):
        before, after = pad if isinstance(pad, list) else (pad, pad)
        require(min(size, step, spread) > 0, "kernel_size, stride and dilation must be positive")
        require(min(before, after) >= 0, "padding must not be negative")
        slides.append(Slide(extent, size, step, before, after, spread, bool(ceil_mode)))
    return slides


def counts(slides: Sequence[Slide]) -> Shape:
    require(all(slide.windows > 0 for slide in slides), "the window is larger than the padded input")
    return tuple(slide.windows for slide in slides)


def draw_image_shape(d: Draw, axes: int, *, batched: bool = False) -> Shape:
    """Half the time the longest axis gives up its length to the others, as in a real image."""
    shape = list(d.shape(min_rank=axes + 1 + (batched or d.chance(0.8)), max_rank=axes + 2))
    if d.chance(0.5):
        for axis in range(-axes - 1, 0):
            longest = shape.index(max(shape))
            share = math.isqrt(shape[longest] // max(shape[axis], 1)) or 1
            shape[longest], shape[axis] = shape[longest] // share, shape[axis] * share
    return tuple(shape)


def draw_image(d: Draw, shape: Shape, axes: int) -> Tensor:
    """A data input. Most transposed ones have their channels last (NHWC), or their rows (NCWH)."""
    image, last = d.tensor(shape), len(shape) - 1 - d.choice((axes, 1))
    if d.chance(0.8) and d.cell.layout == "transposed" and image.size:
        order = [*range(last), *range(last + 1, len(shape)), last]
        return replace(image, strides=dense_strides(shape, order))
    return image


def draw_slides(
    d: Draw, extents: Shape, *, dilated: bool, ceil_mode: bool = False, lopsided: bool = True
) -> list[Slide]:
    """Mostly the small windows of real models; now and then one as long as its axis."""
    square, lopsided, long_axis = d.chance(0.4), d.chance(0.2) and lopsided, d.integer(0, 8 * len(extents))
    slides: list[Slide] = []
    for axis, extent in enumerate(extents):
        kernel, stride = d.choice((1, 2, 2, 3, 3, 3, 4, 5, 7)), d.choice((1, 1, 2, 2, 3, 0))
        dilation, share = d.choice((1, 1, 1, 2, 3)) if dilated else 1, d.real(0.1, 1)
        overhangs = d.chance(0.4) and ceil_mode  # then a last window may start in the padding
        if axis == long_axis:
            kernel, stride = math.ceil(extent * share) or 1, max(stride, extent // 16)
        before, after = (d.choice((0, kernel // 2, d.integer(0, kernel // 2))) for _ in range(2))
        slide = Slide(
            extent, kernel, stride or kernel, before, after if lopsided else before, dilation, ceil_mode
        )
        if overhangs:
            slide = Slide(extent, kernel, max(stride, kernel), kernel // 2, kernel // 2, 1, ceil_mode)
        if square and slides and axis != long_axis:
            slide = slides[0]._replace(extent=extent)
        if slide.windows < 1:
            slide = Slide(extent, max(min(slide.kernel, extent), 1), slide.stride, ceil_mode=ceil_mode)
        slides.append(slide)
    return slides


def attrs_of(d: Draw, slides: Sequence[Slide], *names: str) -> dict[str, Any]:
    """The named attributes of these windows, at times with one number for all axes."""
    symmetric = all(slide.before == slide.after for slide in slides)
    lists: dict[str, list[Any]] = {
        "kernel_size": [slide.kernel for slide in slides],
        "stride": [slide.stride for slide in slides],
        "padding": [slide.before if symmetric else [slide.before, slide.after] for slide in slides],
        "dilation": [slide.dilation for slide in slides],
    }
    brief = d.chance(0.4) and symmetric
    return {name: lists[name][0] if brief and len(set(lists[name])) == 1 else lists[name] for name in names}
