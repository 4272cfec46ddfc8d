"""The vector side of flash attention: a softmax whose rows arrive a block at a time."""

import math
from typing import NamedTuple

import npu
from npu import Compare, DType, GlobalTensor, LocalTensor, float32
from opsnn.elementwise import Program, Value, compile_formula, where
from opsnn.queues import deliver, fetch
from opsnn.rowwise.steps import halve_lines
from opsnn.tensor import Tensor

AHEAD = 2  # steps that are weighed before the products of an earlier one are added
SLOTS = AHEAD + 1
LOWEST = -3.4028234663852886e38  # the running maximum starts finite, so that a hidden row weighs 0, not NaN


class Masking(NamedTuple):
    scale: float
    is_causal: bool
    mask: Tensor | None  # with all the scores' dimensions, and rows that are runs

    def program(self) -> Program:
        return compile_formula(
            masked, [float32, self.mask.dtype if self.mask else None], [float32], {"scale": self.scale}
        )


def masked(scores: Value, mask: Value | None, *, scale: float) -> Value:
    if mask is None:
        return scores * scale
    return scores * scale + mask if mask.is_float else where(mask, scores * scale, -math.inf)


def bytes_per_row(dtype: DType, masking: Masking, keys: int, columns: int, slots: int) -> int:
    """Of UB, in `OnlineSoftmax`."""
    mask = masking.mask.dtype.size if masking.mask else 0
    per_key = slots * (4 + dtype.size) + 4 + mask + 4 * masking.program().temporaries
    return keys * per_key + columns * (8 + dtype.size) + 4 * npu.BLOCK


class Running(NamedTuple):
    """For each row, after a step."""

    maximum: LocalTensor
    total: LocalTensor
    decay: LocalTensor  # by which the step's new maximum shrinks all that came before


class OnlineSoftmax:
    """In a kernel: for each step `weigh` its scores, then `add` its products; after the last, `finish`."""

    def __init__(
        self, dtype: DType, masking: Masking, rows: int, keys: int, columns: int, slots: int
    ) -> None:
        self._scores = npu.TQue(npu.VECIN, float32, rows * keys, slots)
        self._weights = npu.TQue(npu.VECOUT, dtype, rows * keys, slots)
        self._masks = npu.TQue(npu.VECIN, masking.mask.dtype, rows * keys, 1) if masking.mask else None
        self._products = npu.TQue(npu.VECIN, float32, rows * columns, 1)
        self._results = npu.TQue(npu.VECOUT, dtype, rows * columns, 1)
        self._work, self._sums = npu.local(float32, rows * keys), npu.local(float32, rows * columns)
        self._running = [Running(*[npu.local(float32, rows) for _ in Running._fields]) for _ in range(SLOTS)]
        self._line, self._spread = npu.local(float32, max(rows, keys)), npu.local(float32, 8 * rows)
        self._is_causal, self._program = masking.is_causal, masking.program()
        self._temporaries = self._program.allocate(rows * keys)

    def weigh(
        self,
        dst: GlobalTensor,
        scores: GlobalTensor,
        mask: GlobalTensor | None,
        turn: int,
        queries: range,
        key: int,
        keys: int,
    ) -> None:
        rows, work = len(queries), self._work
        before, after = self._running[(turn - 1) % SLOTS], self._running[turn % SLOTS]
        sources = [(self._scores, scores), *([(self._masks, mask)] if self._masks and mask else [])]
        tiles = [fetch(queue, gm, keys, rows) for queue, gm in sources]
        self._program((work, *tiles, *self._temporaries), keys, rows)
        if self._is_causal and key + keys - 1 > queries.start:
            _hide_later_keys(
                work, tiles[0].view(npu.uint8), self._line, self._spread, queries.start - key, keys, rows
            )
        _largest(self._line, work, tiles[0], keys, rows)
        for (queue, _), tile in zip(sources, tiles, strict=True):
            queue.free_tensor(tile)
        _exponentiate(work, before if key else None, after, self._line, self._spread, keys, rows)
        _send(self._weights, dst, work, keys, rows)

    def add(self, products: GlobalTensor, turn: int, rows: int, columns: int, *, is_first: bool) -> None:
        tile = fetch(self._products, products, columns, rows)
        if is_first:
            npu.copy(self._sums, tile, columns, rows)
        else:
            npu.brcb(self._spread, self._running[turn % SLOTS].decay, rows)
            npu.fused_mul_add(self._sums, self._spread.per_row(), tile, columns, rows)
        self._products.free_tensor(tile)

    def finish(self, dst: GlobalTensor, turn: int, rows: int, columns: int) -> None:
        npu.maxs(
            self._line, self._running[turn % SLOTS].total, 1, rows
        )  # only a hidden row's total is below 1
        npu.brcb(self._spread, self._line, rows)
        npu.div(self._sums, self._sums, self._spread.per_row(), columns, rows)
        _send(self._results, dst, self._sums, columns, rows)


def _send(queue: npu.TQue, gm: GlobalTensor, values: LocalTensor, width: int, rows: int) -> None:
    tile = queue.alloc_tensor()
    (npu.copy if tile.dtype is float32 else npu.cast)(tile, values, width, rows)
    deliver(queue, gm, tile, width, rows)


@npu.routine
def _hide_later_keys(
    scores: LocalTensor,
    seen: LocalTensor,
    line: LocalTensor,
    spread: LocalTensor,
    diagonal: int,
    keys: int,
    rows: int,
) -> None:
    npu.arange(line, diagonal, rows)
    npu.brcb(spread, line, rows)
    npu.arange(line, 0, keys)
    npu.compare(seen, line.strided(0), spread.per_row(), Compare.LE, keys, rows)
    npu.select(scores, seen, scores, -math.inf, keys, rows)


@npu.routine
def _largest(dst: LocalTensor, scores: LocalTensor, scratch: LocalTensor, keys: int, rows: int) -> None:
    npu.reduce_max(dst, *halve_lines(npu.maximum, scratch, scores, keys, rows), rows)


@npu.routine
def _exponentiate(
    scores: LocalTensor,
    before: Running | None,
    after: Running,
    line: LocalTensor,
    spread: LocalTensor,
    keys: int,
    rows: int,
) -> None:
    """`line` comes with the largest score of each row."""
    if before:
        npu.maximum(after.maximum, before.maximum, line, rows)
    else:
        npu.maxs(after.maximum, line, LOWEST, rows)
    npu.brcb(spread, after.maximum, rows)
    npu.sub(scores, scores, spread.per_row(), keys, rows)
    npu.exp(scores, scores, keys, rows)
    npu.reduce_sum(after.total, scores, keys, rows)
    if before:
        npu.sub(after.decay, before.maximum, after.maximum, rows)
        npu.exp(after.decay, after.decay, rows)
        npu.mul_add_dst(after.total, before.total, after.decay, rows)
