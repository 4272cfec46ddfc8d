"""The element-wise kernel: each core copies its tiles in, runs a program on them, and copies them out."""

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

import npu
from npu import DType, GlobalTensor, LocalTensor
from opsnn.elementwise.program import Program
from opsnn.queues import FlaggedBuffer, Queue, as_broadcast, nth_queue
from opsnn.tiling import ceil_div


class Stream(NamedTuple):
    """How one tensor runs through a tile's rows."""

    gm: GlobalTensor
    pitch: int  # 0 if every row is the same one
    varies_in_row: bool


class Tile(NamedTuple):
    program: Callable[[tuple[LocalTensor, ...], int, int], None]
    outputs: Sequence[Stream]
    inputs: Sequence[Stream]
    output_start: int
    input_starts: Sequence[int]
    width: int
    rows: int
    first: "Tile | None" = None  # computes what neighbouring tiles share, from inputs that are broadcast


class Shared(NamedTuple):
    """The buffers for the tiles that come `first`."""

    inputs: Sequence[tuple[DType, int]]
    kept: int  # results
    width: int  # of each; 0 for one block that stands for a whole tile


class Tiling(NamedTuple):
    tiles: Callable[[], Iterable[Tile]]  # called in the kernel, for those that its core takes
    capacity: int  # elements in each buffer
    slots: int
    output_dtypes: Sequence[DType]
    inputs: Sequence[tuple[DType, int]]  # the dtype of each, and the elements in its buffers
    temporaries: int
    shared: Shared | None = None


def elementwise_kernel(tiling: Tiling) -> None:
    capacity, slots = tiling.capacity, tiling.slots
    inputs, outputs, most = tiling.inputs, tiling.output_dtypes, npu.MOST_ALLOCATED
    incoming: list[Queue] = [npu.TQue(npu.VECIN, dtype, count, slots) for dtype, count in inputs[:most]]
    outgoing: list[Queue] = [npu.TQue(npu.VECOUT, dtype, capacity, slots) for dtype in outputs[:most]]
    if max(len(inputs), len(outputs)) > most:
        incoming += [FlaggedBuffer(npu.VECIN, dtype, count) for dtype, count in inputs[most:]]
        outgoing += [FlaggedBuffer(npu.VECOUT, dtype, capacity) for dtype in outputs[most:]]
    temporaries = [npu.local(npu.float32, capacity) for _ in range(tiling.temporaries)]
    keeper = tiling.shared and _Keeper(tiling.shared, temporaries)
    for tile in tiling.tiles():
        kept = keeper.results_of(tile.first) if keeper and tile.first else ()
        sources = copy_in(tile, incoming)
        results = [queue.alloc_tensor() for queue in outgoing]
        tile.program((*results, *sources, *kept, *temporaries), tile.width, tile.rows)
        for queue, source in zip(incoming, sources, strict=True):
            queue.free_tensor(source)
        copy_out(tile, outgoing, results)


class Flat(NamedTuple):
    """A program over tensors that are each one run, or else a single element. The outputs come first."""

    program: Program
    single: tuple[bool, ...]  # for each tensor
    outputs: int
    capacity: int
    slots: int


def flat_kernel(
    flat: Flat, total: int, size: int, split: Callable[[int], range], tensors: list[GlobalTensor]
) -> None:
    """Tiles have `size` elements. Counted from its first element, most cores have the same ones."""
    if total <= size:
        _run_flat_tile(total, 1, flat, *tensors)
        return
    mine = split(ceil_div(total, size))
    first, end = mine.start * size, min(total, mine[-1] * size + size)
    own = [tensors[at] if is_single else tensors[at][first:] for at, is_single in enumerate(flat.single)]
    _run_flat_tiles(flat, end - first, mine.step * size, size, *own)


@npu.template
def _run_flat_tile(width: int, _rows: int, flat: Flat, *tensors: GlobalTensor) -> None:
    _run_flat(flat, [(0, width)], tensors)


@npu.relocatable
def _run_flat_tiles(flat: Flat, end: int, step: int, size: int, *tensors: GlobalTensor) -> None:
    _run_flat(flat, [(start, min(size, end - start)) for start in range(0, end, step)], tensors)


def _run_flat(flat: Flat, runs: list[tuple[int, int]], tensors: Sequence[GlobalTensor]) -> None:
    """A tile for each start and width. It has one row, so a pitch only says that the tensor moves on."""
    streams = [
        Stream(gm, int(not single), not single) for gm, single in zip(tensors, flat.single, strict=True)
    ]
    outputs, inputs = streams[: flat.outputs], streams[flat.outputs :]
    tiles = [
        Tile(flat.program, outputs, inputs, at, [at * x.pitch for x in inputs], width, 1)
        for at, width in runs
    ]
    dtypes = [y.gm.dtype for y in outputs]
    buffers = [(x.gm.dtype, flat.capacity if x.pitch else 1) for x in inputs]
    elementwise_kernel(
        Tiling(tiles.__iter__, flat.capacity, flat.slots, dtypes, buffers, flat.program.temporaries)
    )


class _Keeper:
    """Holds what tiles share, for as long as they do."""

    def __init__(self, shared: Shared, temporaries: list[LocalTensor]) -> None:
        self._queues = [nth_queue(at, npu.VECIN, *each, 1) for at, each in enumerate(shared.inputs)]
        pitch = npu.float32.align(shared.width or 1)
        room = npu.local(npu.float32, pitch * max(shared.kept, 1))
        self._results = [room[number * pitch :] for number in range(shared.kept)]
        self._broadcast = [as_broadcast(result, False, shared.width > 0) for result in self._results]
        self._temporaries = temporaries
        self._held: Tile | None = None

    def results_of(self, tile: Tile) -> list[LocalTensor]:
        if tile is not self._held:
            sources = copy_in(tile, self._queues)
            tile.program((*self._results, *sources, *self._temporaries), tile.width, 1)
            for queue, source in zip(self._queues, sources, strict=True):
                queue.free_tensor(source)
            self._held = tile
        return self._broadcast


def copy_in(tile: Tile, queues: list[Queue]) -> list[LocalTensor]:
    """What is broadcast comes in once: one row for all rows, and one block for a whole row."""
    sources = []
    for queue, stream, start in zip(queues, tile.inputs, tile.input_starts, strict=True):
        source = queue.alloc_tensor()
        width = tile.width if stream.varies_in_row else 1
        npu.data_copy_pad(source, stream.gm[start:], width, tile.rows if stream.pitch else 1)
        queue.enque(source)
        source = queue.deque()
        sources.append(as_broadcast(source, stream.pitch != 0, stream.varies_in_row))
    return sources


def copy_out(tile: Tile, queues: list[Queue], results: list[LocalTensor]) -> None:
    for queue, stream, result in zip(queues, tile.outputs, results, strict=True):
        queue.enque(result)
        result = queue.deque()
        npu.data_copy_pad(stream.gm[tile.output_start :], result, tile.width, tile.rows)
        queue.free_tensor(result)
