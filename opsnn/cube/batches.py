"""Batches of matrices that are one block each. A core fetches a run of them as one tall matrix."""

from typing import NamedTuple

import npu
from npu import FRACTAL, GlobalTensor
from opsnn.context import Context
from opsnn.cube.factors import Matrix, Spaced, Staged
from opsnn.cube.pipeline import Pipeline
from opsnn.cube.sizing import Buffers, l1_slot
from opsnn.tensor import Tensor
from opsnn.tiling import ceil_div, in_turn, round_up


class Stack(NamedTuple):
    """Matrices of `lines` x `k` that follow one another in global memory."""

    matrix: Matrix
    lines: int
    k: int

    @property
    def step(self) -> int:
        """From one matrix to the next."""
        return self._rows * self.matrix.pitch

    @property
    def _rows(self) -> int:
        return self.lines if self.matrix.k_inner else self.k

    def stage(self, tile: npu.LocalTensor, first: int, count: int) -> Spaced:
        matrix, per_block = self.matrix, tile.dtype.per_block
        lines, k = (count * self.lines, self.k) if matrix.k_inner else (self.lines, count * self.k)
        matrix.stage(tile, first * self.step, lines, 0, k)
        tall = tile.strided(round_up(count * self._rows, FRACTAL) * per_block)
        return Spaced(Staged(tall, matrix.k_inner), self._rows * per_block)


def most_in_a_run(ctx: Context, one: Buffers, count: int, cores: int) -> int:
    """As many as L1 and half of L0C hold, while each core has two runs to overlap."""
    in_l1 = l1_slot(ctx) // ((one.left + one.right) * one.dtype.size)
    return min(in_l1, ctx.chip.l0c // (8 * one.area), ceil_div(count, 2 * cores))


def multiply_in_runs(ctx: Context, y: Tensor, a: Stack, b: Stack, one: Buffers, run: int, cores: int) -> None:
    count = y.size // (a.lines * b.lines)
    buffers = one._replace(left=run * one.left, right=run * one.right, products=run)
    cores = min(cores, ceil_div(count, run))
    ctx.device.launch_cube(_kernel, cores, y.gm, a, b, buffers, count)


def _kernel(y: GlobalTensor, a: Stack, b: Stack, buffers: Buffers, count: int) -> None:
    pipeline, run, size = Pipeline(buffers), buffers.products, a.lines * b.lines
    for turn in in_turn(ceil_div(count, run)):
        first, pairs = turn * run, min(run, count - turn * run)
        pipeline.begin(a.lines, b.lines)
        lefts = a.stage(pipeline.lefts.alloc_tensor(), first, pairs)
        rights = b.stage(pipeline.rights.alloc_tensor(), first, pairs)
        pipeline.multiply_pairs(lefts, rights, a.k, pairs)
        pipeline.store(y[first * size :])
    pipeline.close()
