"""The kernels that pool one axis. Tiles are float32 or int32, with a row for each place on the axis."""

import math
from collections.abc import Iterator

import npu
from npu import Compare, LocalTensor, int32
from opsnn.dtypes import LARGEST_INT32
from opsnn.elementwise.conversions import working_type
from opsnn.lanes import LANE_STEP, Port
from opsnn.pooling.axis import Run
from opsnn.pooling.tiling import Strip, Tiling
from opsnn.tensor import Tensor

_NOWHERE = LARGEST_INT32  # a place after every other


class Tile:
    """In a kernel: a tile of a tensor `[outer, extent, inner]`, and its way in or out."""

    def __init__(self, tensor: Tensor, tiling: Tiling, *, outgoing: bool = False) -> None:
        self._tensor, self._tiling = tensor, tiling
        self._port = Port(tensor.dtype, tiling.capacity, tiling.slots, tiling.transposed, outgoing=outgoing)
        self.rows = npu.local(working_type(tensor.dtype), tiling.capacity)

    def load(self, strip: Strip, rows: range) -> None:
        if strip.lanes % LANE_STEP:  # instructions take the padding too
            self.fill(0, strip, rows)
        self._port.load(self.rows, *self._tiling.locate(self._tensor.gm, self._tensor.shape[1], strip, rows))

    def fill(self, value: float, strip: Strip, rows: range) -> None:
        npu.duplicate(self.rows, value, len(rows) * self._tiling.width(strip))

    def store(self, strip: Strip, rows: range) -> None:
        gm, places, lanes = self._tiling.locate(self._tensor.gm, self._tensor.shape[1], strip, rows)
        self._port.store(gm, self.rows, places, lanes)


def pool_kernel(y: Tensor, x: Tensor, tiling: Tiling, averages: bool) -> None:
    source, result = Tile(x, tiling), Tile(y, tiling, outgoing=True)
    neutral = 0 if averages else -math.inf if x.dtype.is_float else -LARGEST_INT32 - 1
    for strip, band in tiling.jobs():
        result.fill(neutral, strip, band.targets)
        for piece in band.pieces:
            source.load(strip, piece.sources)
            _combine(result.rows, source.rows, piece.runs, tiling.width(strip), averages)
        result.store(strip, band.targets)


def _rows_of(
    runs: tuple[Run, ...], width: int, targets: tuple[LocalTensor, ...], sources: tuple[LocalTensor, ...]
) -> Iterator[tuple[Run, list[LocalTensor]]]:
    for run in runs:
        views = [tile[run.target * width :].strided(run.target_step * width) for tile in targets]
        yield run, views + [tile[run.source * width :].strided(run.source_step * width) for tile in sources]


@npu.routine
def _combine(
    result: LocalTensor, source: LocalTensor, runs: tuple[Run, ...], width: int, averages: bool
) -> None:
    for run, (dst, src) in _rows_of(runs, width, (result,), (source,)):
        if averages:
            npu.axpy(dst, src, run.weight, width, run.rows)
        else:
            npu.maximum(dst, src, dst, width, run.rows)


def place_kernel(
    places: Tensor, y: Tensor, x: Tensor, known: Tensor | None, step: int, tiling: Tiling
) -> None:
    """Where in x each maximum y first lies: `step` for each place on this axis, plus what is `known`."""
    source, maxima, result = Tile(x, tiling), Tile(y, tiling), Tile(places, tiling, outgoing=True)
    earlier = Tile(known, tiling) if known else None
    numbers, spare = npu.local(int32, tiling.capacity), npu.local(int32, tiling.capacity)
    mask = npu.local(npu.uint8, 4 * tiling.capacity)
    for strip, band in tiling.jobs():
        width = tiling.width(strip)
        maxima.load(strip, band.targets)
        result.fill(_NOWHERE, strip, band.targets)
        for sources, runs in band.pieces:
            source.load(strip, sources)
            npu.arange(numbers, sources.start, len(sources))
            npu.brcb(spare, numbers, len(sources))
            npu.muls(numbers, spare.per_row(), step, width, len(sources))
            if earlier:
                earlier.load(strip, sources)
                npu.add(numbers, numbers, earlier.rows, len(sources) * width)
            _find((result.rows, maxima.rows), (source.rows, numbers), spare, mask, runs, width)
        result.store(strip, band.targets)


@npu.routine
def _find(
    targets: tuple[LocalTensor, ...],
    sources: tuple[LocalTensor, ...],
    found: LocalTensor,
    mask: LocalTensor,
    runs: tuple[Run, ...],
    width: int,
) -> None:
    for run, (best, maxima, values, numbers) in _rows_of(runs, width, targets, sources):
        npu.compare(mask, values, maxima, Compare.EQ, width, run.rows)
        npu.select(found, mask, numbers, _NOWHERE, width, run.rows)
        if values.dtype.is_float:  # a NaN is its window's maximum, and equals nothing
            npu.compare(mask, values, values, Compare.NE, width, run.rows)
            npu.select(found, mask, numbers, found, width, run.rows)
        npu.minimum(best, found, best, width, run.rows)
