"""Long batches of small matrices, on the vector cores: a fractal each would leave the cube idle.

Each lane takes one pair of matrices, and sums in float32 or int32.
"""

import math

import npu
from npu import DType, LocalTensor
from opsnn.context import Context
from opsnn.cube.sizing import accumulator_of
from opsnn.lanes import LANE_STEP, Port, footprint
from opsnn.rearrange import contiguous
from opsnn.tensor import Tensor
from opsnn.tiling import ceil_div, round_up, share

_FEWEST_TRIPS = 4
_MOST_STEPS_BESIDE_RUNS = 90
_STEPS_FOR_A_TRIP = 12  # vector instructions that cost as much as one pair's trip through the cube


def _most_lanes(ctx: Context, dtype: DType, m: int, k: int, n: int) -> int:
    kinds = ((dtype, m * k), (dtype, k * n), (accumulator_of(dtype), m * n), (dtype, m * n))
    a, b, *results = (
        (Port.bytes_each(kind, ctx.slots) + 4) * footprint(kind, places, LANE_STEP, True)
        for kind, places in kinds
    )
    return ctx.chip.ub // (a + b + max(results) + 4 * LANE_STEP * max(m, n)) * LANE_STEP


def suits_lanes(ctx: Context, dtype: DType, pairs: int, m: int, k: int, n: int, *, in_runs: bool) -> bool:
    """`in_runs`: the cube could fetch many pairs at once, which makes a trip far cheaper."""
    trips = 1 if dtype.is_float else dtype.size**2  # the cube takes a wide integer a byte at a time
    if pairs * trips < _FEWEST_TRIPS or (in_runs and min(m, n) * k > _MOST_STEPS_BESIDE_RUNS):
        return False
    return min(m, n) * k <= _STEPS_FOR_A_TRIP * trips * min(pairs, _most_lanes(ctx, dtype, m, k, n))


def multiply_in_lanes(ctx: Context, a: Tensor, b: Tensor, dtype: DType) -> Tensor:
    """The products of matrices `[..., m, k]` and `[..., k, n]` of one batch shape."""
    ctx.require_arithmetic(a.dtype, dtype)
    *batch, m, k = a.shape
    pairs, n = math.prod(batch), b.shape[-1]
    y = ctx.empty(dtype, (*batch, m, n))
    cores = ctx.cores(ceil_div(pairs, LANE_STEP), pairs * m * n * k // 4)
    lanes = min(_most_lanes(ctx, a.dtype, m, k, n), round_up(ceil_div(pairs, cores), LANE_STEP))
    cores = min(cores, ceil_div(pairs, lanes))
    ctx.launch(_kernel, cores, y, contiguous(ctx, a), contiguous(ctx, b), (m, k, n), pairs, lanes, ctx.slots)
    return y


def _kernel(
    y: Tensor, a: Tensor, b: Tensor, shape: tuple[int, int, int], pairs: int, most: int, slots: int
) -> None:
    m, k, n = shape
    ports, tiles = [], []
    for tensor, places in ((a, m * k), (b, k * n), (y, m * n)):
        capacity = footprint(tensor.dtype, places, most, True)
        ports.append(Port(tensor.dtype, capacity, slots, True, outgoing=tensor is y))
        tiles.append(npu.local(accumulator_of(a.dtype), capacity))
    left, right, sums = tiles
    spare = npu.local(sums.dtype, max(m, n) * most)
    for turn in share(ceil_div(pairs, most)):
        first, lanes = turn * most, min(most, pairs - turn * most)
        ports[0].load(left, a.gm[first * m * k :], m * k, lanes)
        ports[1].load(right, b.gm[first * k * n :], k * n, lanes)
        _sum_products(sums, left, right, spare, shape, lanes)
        ports[2].store(y.gm[first * m * n :], sums, m * n, lanes)


@npu.routine
def _sum_products(
    c: LocalTensor,
    a: LocalTensor,
    b: LocalTensor,
    spare: LocalTensor,
    shape: tuple[int, int, int],
    lanes: int,
) -> None:
    """Each instruction covers a row of C or a column, whichever is longer."""
    (m, k, n), pitch = shape, c.dtype.align(lanes)
    for line in range(min(m, n)):
        dst = c[line * n * pitch :] if m <= n else c[line * pitch :].strided(n * pitch)
        for inner in range(k):
            if m <= n:
                left, right = a[(line * k + inner) * pitch :].strided(0), b[inner * n * pitch :]
            else:
                left = a[inner * pitch :].strided(k * pitch)
                right = b[(inner * n + line) * pitch :].strided(0)
            if not inner:
                npu.mul(dst, left, right, lanes, max(m, n))
            elif c.dtype.is_float:
                npu.mul_add_dst(dst, left, right, lanes, max(m, n))
            else:
                npu.mul(spare, left, right, lanes, max(m, n))
                npu.add(dst, dst, spare, lanes, max(m, n))
