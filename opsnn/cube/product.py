"""Matrix products with an epilogue. Sums are kept in float32, or in int32 for integers.

Static shapes get blocks made for them, read transposed and sliced factors in place, and join a batch that
shares its right factor into one tall matrix. The general path copies such factors first, and uses one size.
"""

import math

import numpy as np

import npu
from npu import DType
from opsnn.checks import broadcast
from opsnn.context import Context
from opsnn.cube.batches import Stack, most_in_a_run, multiply_in_runs
from opsnn.cube.blocks import Block, Work, block_shape, run_blocks
from opsnn.cube.epilogue import NOTHING, Epilogue
from opsnn.cube.factors import as_matrix
from opsnn.cube.pipeline import Pipeline
from opsnn.cube.sizing import Buffers, accumulator_of, require_cube
from opsnn.cube.small_products import multiply_in_lanes, suits_lanes
from opsnn.elementwise import Value, map_elements, run_job
from opsnn.elementwise.formulas import from_bytes
from opsnn.rearrange import constant, contiguous
from opsnn.rowwise import reduce_rows, total
from opsnn.tensor import Shape, Tensor, collapse
from opsnn.tiling import ceil_div, offset_of

LONGEST_INTEGER_SUM = 2**17 - 1  # more int8 products than this could saturate the cube's int32
_SHORTEST_PART = 4096  # of k, that repays the launch which adds the parts
_FULL_BLOCK = 128
_TOP_BITS = 0x8080808080808080 - 2**64  # of each byte of an int64


def require_short_sum(dtype: DType, k: int) -> None:
    if not dtype.is_float and k > LONGEST_INTEGER_SUM:
        raise NotImplementedError(f"integer sums of more than {LONGEST_INTEGER_SUM} products")


def multiply(ctx: Context, a: Tensor, b: Tensor, dtype: DType, epilogue: Epilogue = NOTHING) -> Tensor:
    """`epilogue(a @ b)` as `dtype`, for matrices `[..., m, k]` and `[..., k, n]` whose batches broadcast."""
    require_cube(ctx, a.dtype if a.dtype.is_float else npu.int8)
    if a.dtype is npu.float64:
        raise NotImplementedError(f"the chip has no {a.dtype} arithmetic")
    (m, k), n = a.shape[-2:], b.shape[-1]
    batch, sums = broadcast(a.shape[:-2], b.shape[:-2]), accumulator_of(a.dtype)
    shape = (*batch, m, n)
    if 0 in shape:
        return ctx.empty(dtype, shape)
    if k == 0:
        return epilogue.apply(ctx, constant(ctx, 0, sums).expand(*shape), dtype)
    shares_b = math.prod(b.shape[:-2]) == 1 and a.is_contiguous and not (ctx.dynamic or epilogue.operands)
    if shares_b and batch:
        matrix = b.as_strided((k, n), b.strides[-2:])
        return multiply(ctx, a.reshape(a.size // k, k), matrix, dtype, epilogue).reshape(*shape)
    stacked = a.is_contiguous and b.is_contiguous and a.shape[:-2] == b.shape[:-2]
    in_runs = stacked and epilogue == NOTHING and a.dtype.is_float and not ctx.dynamic
    if a.dtype is not npu.int64 and suits_lanes(ctx, a.dtype, math.prod(batch), m, k, n, in_runs=in_runs):
        is_final = epilogue == NOTHING and dtype in (a.dtype, sums)
        y = multiply_in_lanes(
            ctx, a.expand(*batch, m, k), b.expand(*batch, k, n), dtype if is_final else sums
        )
        return y if is_final else epilogue.apply(ctx, y, dtype)
    require_short_sum(a.dtype, k)
    if a.dtype in (npu.int16, npu.int32, npu.int64):
        return epilogue.apply(ctx, _multiply_by_digits(ctx, a, b), dtype)
    if a.dtype is npu.uint8:  # the low byte of a sum of products is the same, signed or not
        a, b = (Tensor(x.gm.view(npu.int8), x.shape, x.strides) for x in (a, b))
    return _multiply_on_cube(ctx, a, b.movedim(-1, -2), shape, dtype, epilogue)


def _multiply_on_cube(
    ctx: Context, a: Tensor, b: Tensor, shape: Shape, dtype: DType, epilogue: Epilogue
) -> Tensor:
    """Both factors have k last. A result too small to occupy the cores is summed in parts of k."""
    (*batch, m, n), k = shape, a.shape[-1]
    (a, left), (b, right) = as_matrix(ctx, a), as_matrix(ctx, b)
    strides = [x.expand(*batch, *x.shape[-2:]).strides[:-2] for x in (a, b)]
    (planes, (a_steps, b_steps)), count = collapse(batch, strides), math.prod(batch)
    parts = 1
    if a.dtype.is_float and not ctx.dynamic and k >= 2 * _SHORTEST_PART:
        spare_cores = ctx.chip.cube_cores // (count * ceil_div(m, _FULL_BLOCK) * ceil_div(n, _FULL_BLOCK))
        parts = max(min(spare_cores, k // _SHORTEST_PART), 1)
    depth = ceil_div(k, parts)
    rows, columns, cores = block_shape(ctx, parts * count, m, depth, n)
    buffers = Buffers.fitting(ctx, a.dtype, rows, depth, columns)
    stacks = Stack(left, m, k), Stack(right, n, k)
    is_stacked = [a_steps, b_steps] == [[stack.step] for stack in stacks] and not ctx.dynamic
    is_plain = epilogue == NOTHING and NOTHING.suits_fixpipe(accumulator_of(a.dtype), dtype)
    is_one_step = m <= rows and n <= columns and k <= buffers.step
    if is_stacked and is_plain and is_one_step and (run := most_in_a_run(ctx, buffers, count, cores)) > 1:
        y = ctx.empty(dtype, shape)
        multiply_in_runs(ctx, y, *stacks, buffers, run, cores)
        return y
    blocks = [
        Block(plane, row, min(rows, m - row), column, min(columns, n - column))
        for plane in range(parts * count)
        for row in range(0, m, rows)
        for column in range(0, n, columns)
    ]

    def add_products(pipeline: Pipeline, block: Block) -> None:
        start = block.plane // count * depth
        a_origin = offset_of(block.plane, planes, a_steps) + left.line(block.row)
        b_origin = offset_of(block.plane, planes, b_steps) + right.line(block.column)
        pipeline.add_matrices(left, a_origin, right, b_origin, range(start, min(start + depth, k)))

    work = Work(lambda: blocks, buffers, cores, add_products)
    y = ctx.empty(dtype, shape) if parts == 1 else ctx.empty(npu.float32, (parts, *shape), "a workspace")
    run_blocks(ctx, work, y, epilogue if parts == 1 else NOTHING)
    if parts == 1:
        return y
    if epilogue == NOTHING:
        return reduce_rows(ctx, total, [y], [0], dtype)
    return epilogue.apply(ctx, reduce_rows(ctx, total, [y], [0], npu.float32), dtype)


def _digit(x: Value, to_top: Value) -> Value:
    """One digit of x in base 256, between -128 and 127. The factor moves it to the top byte."""
    return ((x + 0x80808080) * to_top >> 24) + 128


def _with_digits_as_bytes(x: Value) -> Value:
    """An int64 whose bytes are the digits of x, between -128 and 127."""
    return (x + _TOP_BITS) ^ _TOP_BITS


def _digits(ctx: Context, x: Tensor, axes: int) -> Tensor:
    """Along a new first axis, which so many others follow."""
    count = x.dtype.size
    if x.dtype is npu.int64:
        joined = map_elements(ctx, _with_digits_as_bytes, [x], npu.int64).gm.view(npu.int8)
        return contiguous(ctx, Tensor(joined, (*[1] * (axes - x.ndim), *x.shape, count)).movedim(-1, 0))
    to_top = ctx.table(np.array([1 << 24 - 8 * place for place in range(count)], np.int32))
    return map_elements(ctx, _digit, [x, Tensor(to_top, (count, *[1] * axes))], npu.int8)


def _multiply_by_digits(ctx: Context, a: Tensor, b: Tensor) -> Tensor:
    """Wide integers, by long multiplication in int8. The sums are right modulo the factors' range."""
    count, rank, dtype = a.dtype.size, max(a.ndim, b.ndim), npu.int64 if a.dtype is npu.int64 else npu.int32
    table = multiply(ctx, _digits(ctx, a, rank + 1), _digits(ctx, b, rank), npu.int32)
    pairs = [(i, j) for i in range(count) for j in range(count - i)]
    products = [table.narrow(0, i, 1).narrow(1, j, 1) for i, j in pairs]
    (sums,) = run_job(ctx, from_bytes, products, [dtype], {"places": tuple(map(sum, pairs))}, dtype)
    return sums.reshape(*table.shape[2:])
