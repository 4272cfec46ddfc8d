"""Cutting a convolution into patches of its input that fit in local memory.

A block of the output is a run of pixels: over several lines where lines are short, or else within one.
Its window is taken whole where that fits, or else a few taps at a time.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import npu
from opsnn.tiling import ceil_div
from opsnn.windows import Sweep


class Patch(NamedTuple):
    """The part of one image that a block's windows cover with some of their taps."""

    pixel: int  # its first, within the image
    window: npu.Window
    skip: int  # output pixels of the window's first line that precede the block
    tap: int  # its first, within the filter

    @property
    def pixels(self) -> int:
        return self.window.image[0] * self.window.image[1]

    @property
    def taps(self) -> int:
        return self.window.kernel[0] * self.window.kernel[1]

    def runs(self, image_width: int) -> list[tuple[int, int, int]]:
        """Runs of pixels: where each starts in the patch and in the image, and its length."""
        height, width = self.window.image
        if width == image_width or not self.pixels:
            return [(0, self.pixel, self.pixels)] if self.pixels else []
        return [(line * width, self.pixel + line * image_width, width) for line in range(height)]


class Cut(NamedTuple):
    outer: tuple[Sweep, ...]  # a block keeps to one step of each of these
    down: Sweep
    across: Sweep
    rows: int  # output pixels in a block
    taps_down: int
    taps_across: int

    @classmethod
    def fitting(cls, sweeps: Sequence[Sweep], rows: int, room: int, size: Callable[["Cut"], int]) -> "Cut":
        """The largest cut, of at most `rows`, whose `size` is within `room`."""
        *outer, down, across = [Sweep()] * (2 - len(sweeps)) + list(sweeps)
        cut = cls(tuple(outer), down, across, min(rows, down.steps * across.steps), down.taps, across.taps)
        while size(cut) > room:
            if cut.rows > 1 and (cut.taps == 1 or 2 * size(cut._replace(rows=1)) <= room):
                cut = cut._replace(rows=cut.rows // 2)
            elif cut.taps_down > 1:
                cut = cut._replace(taps_down=ceil_div(cut.taps_down, 2))
            elif cut.taps_across > 1:
                cut = cut._replace(taps_across=ceil_div(cut.taps_across, 2))
            else:
                raise NotImplementedError("the chip's local memory is too small for this convolution")
        return cut

    @property
    def taps(self) -> int:
        return self.taps_down * self.taps_across

    @property
    def pixels(self) -> int:
        """The most in a patch."""
        down, across = self.down, self.across
        if self.rows < across.steps:
            lines, width = 1, min(across.span(self.rows, self.taps_across), across.extent)
        else:
            lines, width = ceil_div(self.rows - 1, across.steps) + 1, across.extent
        return max(min(down.span(lines, self.taps_down), down.extent) * width, 1)

    def blocks(self) -> list[tuple[int, int]]:
        """The first pixel and the length of each block of one image's output."""
        run = self.across.steps * (self.down.steps if self.rows >= self.across.steps else 1)
        total = math.prod(sweep.steps for sweep in self.outer) * self.down.steps * self.across.steps
        return [
            (start + at, min(self.rows, run - at))
            for start in range(0, total, run)
            for at in range(0, run, self.rows)
        ]

    def patches(self, row: int, rows: int) -> list[Patch]:
        """Those that hold more than padding, or else one that does not: the sums must start somewhere."""
        every = list(self._patches(row, rows))
        return [patch for patch in every if patch.pixels] or every[:1]

    def _layers(self, step: int) -> list[int | None]:
        """For each tap of the outer axes, at this step of them, the layer under it; None for padding."""
        layers: list[int | None] = [0]
        size = 1
        for sweep in reversed(self.outer):
            step, here = divmod(step, sweep.steps)
            taps = [_clip(sweep, here, 1, tap, 1) for tap in range(sweep.taps)]
            layers = [
                start * size + inner if inside and inner is not None else None
                for start, inside, _ in taps
                for inner in layers
            ]
            size *= sweep.extent
        return layers

    def _patches(self, row: int, rows: int) -> Iterator[Patch]:
        down, across = self.down, self.across
        line, column = divmod(row, across.steps)
        layer, line = divmod(line, down.steps)
        whole_lines = self.rows >= across.steps
        skip, column, columns = (column, 0, across.steps) if whole_lines else (0, column, rows)
        lines = ceil_div(skip + rows, columns)
        steps, gaps = (down.stride, across.stride), (down.dilation, across.dilation)
        for z, front in enumerate(self._layers(layer)):
            for y in range(0, down.taps, self.taps_down):
                taps_down = min(self.taps_down, down.taps - y)
                top, height, above = _clip(down, line, lines, y, taps_down)
                for x in range(0, across.taps, self.taps_across):
                    taps_across = min(self.taps_across, across.taps - x)
                    left, width, margin = _clip(across, column, columns, x, taps_across)
                    if whole_lines and width and not left:  # so that the patch is one run
                        width = across.extent
                    image, kernel = (0 if front is None else height, width), (taps_down, taps_across)
                    yield Patch(
                        ((front or 0) * down.extent + top) * across.extent + left,
                        npu.Window(image, kernel, steps, gaps, (above, margin), columns),
                        skip,
                        (z * down.taps + y) * across.taps + x,
                    )


def _clip(sweep: Sweep, step: int, steps: int, tap: int, taps: int) -> tuple[int, int, int]:
    """What these steps and taps cover of the axis: its start, its length, and the padding before it."""
    first = step * sweep.stride + tap * sweep.dilation - sweep.before
    start, stop = max(first, 0), min(first + sweep.span(steps, taps), sweep.extent)
    return start, max(stop - start, 0), start - first
