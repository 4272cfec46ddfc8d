"""Tiles whose lanes are independent lines of data, so that one instruction takes a step along all of them.

A tile is `[place][lane]`, in a working type. Lines that lie side by side in global memory come in as they
are; lines that are runs there are transposed in UB.
"""

import npu
from npu import DType, GlobalTensor, LocalTensor
from opsnn.elementwise import compile_formula, same
from opsnn.elementwise.conversions import working_type
from opsnn.queues import deliver, fetch

LANE_STEP = 8  # a block of the working types


def footprint(dtype: DType, places: int, lanes: int, transposed: bool) -> int:
    """Elements that a tile takes in any of the buffers that it passes through."""
    narrow = dtype if dtype.size < 4 else npu.float32
    return narrow.align(places) * npu.float32.align(lanes) if transposed else places * narrow.align(lanes)


class Port:
    """In a kernel: the queue, conversion and transposition between one tensor and its tiles."""

    def __init__(self, dtype: DType, capacity: int, slots: int, transposed: bool, *, outgoing: bool) -> None:
        working = working_type(dtype)
        self._queue = npu.TQue(npu.VECOUT if outgoing else npu.VECIN, dtype, capacity, slots)
        ends = ([working], [dtype]) if outgoing else ([dtype], [working])
        self._convert = None if dtype is working else compile_formula(same, *ends, operands=working)
        self._temporaries = self._convert.allocate(capacity) if self._convert else ()
        self._turned = npu.local(working, capacity) if transposed and self._convert else None
        self._transposed = transposed

    @staticmethod
    def bytes_each(dtype: DType, slots: int) -> int:
        """The most UB that a port takes for each element of its capacity."""
        return slots * dtype.size + (0 if dtype.size == 4 else 4 if dtype.is_float else 12)

    def load(self, tile: LocalTensor, gm: GlobalTensor, places: int, lanes: int) -> None:
        width, rows = (places, lanes) if self._transposed else (lanes, places)
        source = fetch(self._queue, gm, width, rows)
        if self._turned:
            self._move(self._turned, source, width, rows)
        if self._transposed:
            npu.transpose(tile, self._turned or source, width, rows)
        else:
            self._move(tile, source, width, rows)
        self._queue.free_tensor(source)

    def store(self, gm: GlobalTensor, tile: LocalTensor, places: int, lanes: int) -> None:
        width, rows = (places, lanes) if self._transposed else (lanes, places)
        result = self._queue.alloc_tensor()
        if self._transposed:
            npu.transpose(self._turned or result, tile, lanes, places)
        else:
            self._move(result, tile, width, rows)
        if self._turned:
            self._move(result, self._turned, width, rows)
        deliver(self._queue, gm, result, width, rows)

    def _move(self, dst: LocalTensor, src: LocalTensor, width: int, rows: int) -> None:
        if width % max(dst.dtype.per_block, src.dtype.per_block) == 0:
            width, rows = width * rows, 1
        if self._convert:
            self._convert((dst, src, *self._temporaries), width, rows)
        else:
            npu.copy(dst, src, width, rows)
