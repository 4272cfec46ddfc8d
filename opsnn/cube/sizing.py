"""What a chip's cube takes, and how large a pipeline's buffers can be on it."""

from typing import NamedTuple

import npu
from npu import FRACTAL, DType
from opsnn.context import Context
from opsnn.tiling import round_up


def accumulator_of(dtype: DType) -> DType:
    return npu.float32 if dtype.is_float else npu.int32


def grain_of(dtype: DType) -> int:
    """Whole fractals, whichever way a matrix lies."""
    return max(FRACTAL, dtype.per_block)


def require_cube(ctx: Context, dtype: DType) -> None:
    if dtype not in ctx.chip.cube_dtypes:
        raise NotImplementedError(f"the cube of the {ctx.chip.name} cannot multiply {dtype}")


def vector_cores_per_cube(ctx: Context) -> int:
    return max(ctx.chip.vector_cores // ctx.chip.cube_cores, 1)


def l1_slot(ctx: Context) -> int:
    """Bytes of L1 for one tile of each factor, with room left for biases and scales."""
    return (ctx.chip.l1 - 8 * ctx.chip.bt) // ctx.slots


class Buffers(NamedTuple):
    """The sizes of a pipeline's buffers, in elements."""

    dtype: DType
    m: int  # the largest block of C
    n: int
    step: int  # how much of k goes into L0 at a time
    left: int  # a slot of L1, for each factor
    right: int
    slots: int
    sums_slots: int
    products: int = 1  # blocks of C in a slot of L0C

    @classmethod
    def fitting(cls, ctx: Context, dtype: DType, m: int, k: int, n: int) -> "Buffers":
        """For blocks of m x n. L1 takes a quarter of k at a time, so that loading hides behind the cube."""
        chip, grain = ctx.chip, grain_of(dtype)
        m, n, k = round_up(m, FRACTAL), round_up(n, FRACTAL), round_up(k, grain)
        rows, columns = round_up(m, grain), round_up(n, grain)
        in_l1 = l1_slot(ctx) // (rows + columns)
        line_bytes = min(k * dtype.size, chip.l0a // (2 * m), chip.l0b // (2 * n), in_l1)
        step = line_bytes // dtype.size // grain * grain
        if not step or 4 * m * n > chip.l0c:
            raise NotImplementedError(f"the cube's memories on the {chip.name} are too small for this kernel")
        depth = max(min(in_l1 // dtype.size, k // 4) // step, 1) * step
        return cls(
            dtype, m, n, step, rows * depth, columns * depth, ctx.slots, min(chip.l0c // (4 * m * n), 2)
        )

    @property
    def area(self) -> int:
        return self.m * self.n

    @property
    def depth(self) -> int:
        """How much of k a slot of L1 holds."""
        return self.right // round_up(self.n, grain_of(self.dtype))
