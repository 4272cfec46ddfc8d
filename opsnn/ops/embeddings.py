"""Bags of embeddings, the gradient of an embedding, and jagged and sparse tensors."""

import math
from typing import Literal

from npu import float32, int32, int64
from opsnn.checks import require, require_dtype
from opsnn.context import Context
from opsnn.dtypes import FLOATS
from opsnn.elementwise import Value, map_elements, maximum, plus, run_job, same, scaled, times, where
from opsnn.elementwise.conversions import INDEX
from opsnn.indexing import add_rows, gather_rows, locate
from opsnn.indexing import offsets as grid
from opsnn.ops.counting import repeat_interleave
from opsnn.ops.gathers import take
from opsnn.rearrange import constant, joined
from opsnn.registry import operator
from opsnn.rowwise import largest, map_rows, reduce_rows, smallest, total
from opsnn.tensor import Tensor


def _minus(a: Value, b: Value) -> Value:
    return a - b


def _length_range(start: Value, end: Value) -> list[Value]:
    return [smallest(end - start), largest(end - start)]


def _place_in_bag(start: Value, end: Value, step: Value) -> list[Value]:
    inside = start + step < end
    return [where(inside, start + step, 0), inside.to(int32)]


def _pooled(
    row: Value, inside: Value, picked: Value, factor: Value | None, *, mode: str, padding: int
) -> Value:
    used = (inside != 0) & (row != padding)
    count = total(used.to(float32))
    if mode == "max":
        return where(count > 0, largest(where(used, picked, -math.inf)), 0.0)
    added = total(where(used, scaled(picked, factor), 0.0))
    return added if mode == "sum" else added / maximum(count, 1.0)


@operator()
def embedding_bag(
    ctx: Context,
    index: Tensor,
    weight: Tensor,
    offsets: Tensor,
    per_sample_weights: Tensor | None = None,
    *,
    mode: Literal["sum", "mean", "max"] = "mean",
    padding_idx: int | None = None,
) -> Tensor:
    """Every bag is padded to the longest, which makes the bags rows of one reduction."""
    require_dtype(weight, "weight", FLOATS)
    require_dtype(offsets, "offsets", [int32, int64])
    require(
        (index.ndim, weight.ndim, offsets.ndim) == (1, 2, 1),
        "index and offsets must be vectors, and weight a matrix",
    )
    (height, width), bags = weight.shape, offsets.size
    require(
        padding_idx is None or -height <= padding_idx < height, f"padding_idx must name a row of {weight}"
    )
    if per_sample_weights:
        require_dtype(per_sample_weights, "per_sample_weights", [weight.dtype])
        require(
            mode == "sum" and per_sample_weights.shape == index.shape,
            "per_sample_weights needs the mode sum, and the shape of index",
        )
    rows = locate(ctx, index, height)
    if not bags * width * index.size:
        return constant(ctx, 0, weight.dtype).expand(bags, width)
    [firsts] = run_job(ctx, same, [offsets], [int32], operands=INDEX)
    boundaries = joined(ctx, [firsts, constant(ctx, index.size, int32).reshape(1)], 0)
    starts, ends = (boundaries.narrow(0, first, bags).reshape(bags, 1, 1) for first in (0, 1))
    shortest, longest = (
        ctx.read(each).item() for each in map_rows(ctx, _length_range, [starts, ends], [0], (), [int32] * 2)
    )
    require(shortest >= 0 and ctx.read(firsts.narrow(0, 0, 1)) == 0, "offsets must rise from 0, within index")
    places, inside = run_job(ctx, _place_in_bag, [starts, ends, grid(ctx, [longest], [1], 1)], [int32] * 2)
    rows = take(ctx, rows, places)
    picked = gather_rows(ctx, weight, rows, (bags, longest, width))
    inputs = [rows, inside, picked, per_sample_weights and take(ctx, per_sample_weights, places)]
    padding = -1 if padding_idx is None else padding_idx % height
    return reduce_rows(ctx, _pooled, inputs, [1], weight.dtype, mode=mode, padding=padding)


def _contribution(grad: Value, row: Value, count: Value | None, *, padding: int) -> Value:
    return where(row == padding, 0.0, grad if count is None else grad / count)


@operator()
def embedding_dense_backward(
    ctx: Context,
    grad: Tensor,
    indices: Tensor,
    *,
    num_weights: int,
    padding_idx: int,
    scale_grad_by_freq: bool,
) -> Tensor:
    require_dtype(grad, "grad", FLOATS)
    require(
        grad.ndim and grad.shape[:-1] == indices.shape,
        f"grad must have a row for each of the indices {indices}",
    )
    require(num_weights >= 0, "num_weights must not be negative")
    rows, counts = locate(ctx, indices, num_weights, name="indices").reshape(*indices.shape, 1), None
    if scale_grad_by_freq:
        ones = constant(ctx, 1, float32).expand(rows.size)
        counts = take(ctx, add_rows(ctx, constant(ctx, 0, float32).expand(num_weights), rows, ones), rows)
    source = map_elements(ctx, _contribution, [grad, rows, counts], float32, padding=padding_idx)
    return add_rows(ctx, constant(ctx, 0, grad.dtype).expand(num_weights, grad.shape[-1]), rows, source)


@operator()
def expand_into_jagged_permute(
    ctx: Context, permute: Tensor, input_offsets: Tensor, output_offsets: Tensor, *, output_size: int
) -> Tensor:
    count = permute.size
    for name, tensor in {
        "permute": permute,
        "input_offsets": input_offsets,
        "output_offsets": output_offsets,
    }.items():
        require_dtype(tensor, name, [int32])
        require(
            tensor.shape == (count + (tensor is not permute),),
            f"permute must be a vector, and the offsets one longer, not {tensor}",
        )
    starts, ends = (output_offsets.narrow(0, first, count) for first in (0, 1))
    shifts = map_elements(
        ctx, _minus, [take(ctx, input_offsets, locate(ctx, permute, count, name="permute")), starts], int32
    )
    spread = repeat_interleave(ctx, shifts, map_elements(ctx, _minus, [ends, starts], int32))
    require(spread.size == output_size, "output_offsets must rise from 0 to output_size")
    return map_elements(ctx, plus, [spread, grid(ctx, [output_size], [1])], int32)


@operator()
def sparse_dense_matmul(
    ctx: Context,
    indices: Tensor,
    values: Tensor,
    dense: Tensor,
    *,
    shape: list[int],
    transposed: bool = False,
) -> Tensor:
    require_dtype(values, "values", [dense.dtype])
    require(
        values.ndim == 1 and indices.shape == (values.size, 2), f"indices must have two for each of {values}"
    )
    order = -1 if transposed else 1
    height, inner = shape[::order]
    require(
        dense.ndim == 2 and dense.shape[0] == inner and height >= 0, f"shape {shape} does not fit {dense}"
    )
    rows, columns = [locate(ctx, indices.narrow(1, at, 1), extent) for at, extent in enumerate(shape)][
        ::order
    ]
    factors = [
        gather_rows(ctx, dense, columns, (values.size, dense.shape[1])),
        values.reshape(values.size, 1),
    ]
    products = map_elements(ctx, times, factors, float32 if dense.dtype.is_float else dense.dtype)
    return add_rows(ctx, constant(ctx, 0, dense.dtype).expand(height, dense.shape[1]), rows, products)
