"""The attributes of a sliding window, checked and spelt out for each axis."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from opsnn.checks import require
from opsnn.tiling import ceil_div

Sizes = int | list[int]
Padding = int | list[int] | list[list[int]]


class Sweep(NamedTuple):
    """A window's way along one axis of `extent` elements, in so many `steps`. The default stands still."""

    extent: int = 1
    steps: int = 1
    taps: int = 1
    stride: int = 1
    dilation: int = 1
    before: int = 0
    after: int = 0

    def span(self, steps: int, taps: int) -> int:
        """The distance that so many steps of so many taps cover."""
        return (steps - 1) * self.stride + (taps - 1) * self.dilation + 1


def each_axis(name: str, given: Any, axes: int) -> list[Any]:
    listed = list(given) if isinstance(given, list | tuple) else [given]
    require(len(listed) in (1, axes), f"{name} must have 1 or {axes} entries, not {given}")
    return listed if len(listed) == axes else listed * axes


def sweeps_of(
    extents: Sequence[int],
    kernel: Sizes,
    stride: Sizes,
    padding: Padding,
    dilation: Sizes,
    ceil_mode: bool = False,
) -> list[Sweep]:
    axes, sweeps = len(extents), []
    sizes = []
    for name, given in (("kernel_size", kernel), ("stride", stride), ("dilation", dilation)):
        sizes.append(each_axis(name, given, axes))
        require(min(sizes[-1]) > 0, f"{name} must be positive, not {given}")
    for extent, taps, step, gap, pad in zip(
        extents, *sizes, each_axis("padding", padding, axes), strict=True
    ):
        sides = [pad, pad] if isinstance(pad, int) else pad
        require(len(sides) == 2 and min(sides) >= 0, f"padding must be 0 or more on two sides, not {padding}")
        travel = extent + sum(sides) - (taps - 1) * gap - 1
        count = travel // step + 1
        if ceil_mode:  # a last window may hang over the end, if it starts before the end
            count = ceil_div(travel, step) + 1
            count -= (count - 1) * step - sides[0] >= extent
        require(count > 0, f"kernel_size {kernel} is larger than the padded input {list(extents)}")
        sweeps.append(Sweep(extent, count, taps, step, gap, *sides))
    return sweeps
