"""Host tiling for pooling the middle axis of `[outer, extent, inner]`.

Lanes run along `inner` where that is wide, and along `outer`, through a transposition, where it is not.
"""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from npu import BLOCK, GlobalTensor, float32
from opsnn.context import Context
from opsnn.lanes import LANE_STEP
from opsnn.pooling.axis import Axis, Run
from opsnn.tiling import ceil_div, round_up

_PLACES = 48  # a tile gives up lanes to hold this much of the axis
_GENERAL_LANES = 64


class Piece(NamedTuple):
    """Rows of the source that are in UB together."""

    sources: range
    runs: tuple[Run, ...]


class Band(NamedTuple):
    """Rows of the result that are in UB together."""

    targets: range
    pieces: list[Piece]


class Strip(NamedTuple):
    """Lines that are pooled side by side."""

    outer: int
    inner: int
    lanes: int


class Tiling(NamedTuple):
    inner: int
    transposed: bool
    strips: list[Strip]
    bands: list[Band]
    capacity: int
    slots: int
    cores: int
    split: Callable[[int], range]

    def jobs(self) -> Iterator[tuple[Strip, Band]]:
        """In a kernel: this core's."""
        for job in self.split(len(self.strips) * len(self.bands)):
            yield self.strips[job // len(self.bands)], self.bands[job % len(self.bands)]

    def locate(
        self, gm: GlobalTensor, extent: int, strip: Strip, rows: range
    ) -> tuple[GlobalTensor, int, int]:
        """Where these rows of a strip lie in a tensor, and the places and lanes of their tile."""
        start = gm[(strip.outer * extent + rows.start) * self.inner + strip.inner :]
        if self.transposed:
            return start.strided(extent * self.inner), len(rows) * self.inner, strip.lanes
        return start.strided(self.inner), len(rows), strip.lanes

    def width(self, strip: Strip) -> int:
        """Elements in one row of a tile, with those that pad its lanes."""
        return float32.align(strip.lanes) * (self.inner if self.transposed else 1)


def plan(ctx: Context, outer: int, axis: Axis, inner: int, bytes_each: int) -> Tiling:
    sources, targets = axis.source_extent, axis.target_extent
    capacity, longest = ctx.tile(bytes_each), max(sources, targets)
    cores = ctx.cores(outer * longest * inner, outer * longest * inner)
    is_small = outer > 1 and LANE_STEP * round_up(longest * inner, BLOCK) <= capacity
    transposed = (inner < LANE_STEP or is_small) and LANE_STEP * round_up(inner, BLOCK) <= capacity
    lines, step, depth = (outer, LANE_STEP, inner) if transposed else (inner, BLOCK, 1)
    wanted = longest if is_small else min(longest, _PLACES)
    lanes = max(capacity // round_up(wanted * depth, BLOCK if transposed else 1) // step, 1) * step
    if ctx.dynamic:
        lanes = min(lanes, _GENERAL_LANES, round_up(lines, step))
    else:
        strips = max(ceil_div(lines, lanes), cores if transposed and is_small else 1)
        lanes = round_up(ceil_div(lines, strips), step)
    places = capacity // lanes // BLOCK * BLOCK // inner if transposed else capacity // lanes
    all_strips = [
        Strip(first, 0, min(lanes, lines - first))
        if transposed
        else Strip(at, first, min(lanes, lines - first))
        for at in range(1 if transposed else outer)
        for first in range(0, lines, lanes)
    ]
    bands = _bands(axis, places)
    cores = min(cores, len(all_strips) * len(bands))
    capacity = min(capacity, round_up(min(places, longest) * depth, BLOCK) * lanes)
    return Tiling(inner, transposed, all_strips, bands, capacity, ctx.slots, cores, ctx.split)


def _bands(axis: Axis, places: int) -> list[Band]:
    """As many rows of the result as one piece of the source serves. A longer window takes several pieces."""
    sources, targets = axis.source_extent, axis.target_extent
    height = places
    if sources > places:
        reach = len(axis.sources(range(targets // 2, targets // 2 + 1)))
        height = min(max((places - min(reach, places // 2)) * targets // sources, 1), places)
    bands = []
    for first in range(0, targets, height):
        rows = range(first, min(first + height, targets))
        needed = axis.sources(rows)
        parts = [needed[at : at + places] for at in range(0, len(needed), places)]
        bands.append(Band(rows, [Piece(part, axis.runs(rows, part)) for part in parts]))
    return bands
