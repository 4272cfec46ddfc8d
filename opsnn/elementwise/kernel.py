"""The element-wise kernel: each core copies its tiles in, runs a program on them, and copies them out."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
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


@dataclass(eq=False, slots=True)
class Flat:
    """A program over tensors that are each one run of `total` elements, or else a single element."""

    program: Program
    outputs: list[GlobalTensor]
    inputs: list[GlobalTensor]
    single: list[bool]  # for each input
    total: int
    size: int  # of a tile
    capacity: int
    slots: int
    split: Callable[[int], range]


def flat_kernel(flat: Flat) -> None:
    """Counted from its first element, most cores have the same tiles."""
    size, tensors = flat.size, flat.outputs + flat.inputs
    mine = flat.split(ceil_div(flat.total, size))
    if first := mine.start * size:
        for at, is_single in enumerate([False] * len(flat.outputs) + flat.single):
            tensors[at] = tensors[at] if is_single else tensors[at][first:]
    _run_flat(flat, min(flat.total, mine[-1] * size + size) - first, mine.step * size, *tensors)


@npu.relocatable
def _run_flat(flat: Flat, end: int, step: int, *tensors: GlobalTensor) -> None:
    outputs, dtypes, inputs, buffers, tiles = [], [], [], [], []
    for gm in tensors[: len(flat.outputs)]:
        outputs.append(Stream(gm, flat.total, True))
        dtypes.append(gm.dtype)
    for gm, is_single in zip(tensors[len(outputs) :], flat.single, strict=True):
        inputs.append(Stream(gm, 0, False) if is_single else Stream(gm, flat.total, True))
        buffers.append((gm.dtype, 1 if is_single else flat.capacity))
    for at in range(0, end, step):
        starts = [0 if is_single else at for is_single in flat.single]
        tiles.append(Tile(flat.program, outputs, inputs, at, starts, min(flat.size, end - at), 1))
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
