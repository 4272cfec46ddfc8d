"""Bags of embeddings, the gradient of an embedding, and jagged and sparse tensors."""

from typing import Literal

import numpy as np

from cases.defining.draw import Call, Draw
from cases.defining.registry import operator
from cases.dtypes import FLOATS
from cases.errors import require
from cases.ops.gather import in_range, require_indices
from cases.ops.scatter import added
from cases.references import maths, sums
from cases.references.approx import Approx
from cases.shapes import Output, same_dtype
from cases.tensor import Tensor


def draw_boundaries(d: Draw, count: int, end: int) -> tuple[int, ...]:
    """`count` offsets that rise from 0 to at most `end`."""
    return (0, *sorted(d.integer(0, end) for _ in range(count - 1)))


def draw_embedding_bag(d: Draw) -> Call:
    weight = d.tensor([max(n, 1) for n in d.shape(2, 2)])
    rows, width = weight.shape
    bags = d.integer(1, max(1, min(12, d.most // width)))
    index = d.indices(
        (d.size(max(1, min(300, d.most // (width * bags)))),), rows, d.choice(("int64", "int32"))
    )
    offsets = Tensor(index.dtype, (bags,), values=draw_boundaries(d, bags, index.size))
    mode = d.choice(("sum", "mean", "max"))
    factors = d.optional(d.plain(index.shape)) if mode == "sum" else None
    return d.call(index, weight, offsets, factors, mode=mode, padding_idx=d.choice((None, 0)))


def embedding_bag_output(
    index: Tensor,
    weight: Tensor,
    offsets: Tensor,
    per_sample_weights: Tensor | None,
    *,
    mode: str,
    padding_idx: int | None,
) -> Output:
    require_indices(index)
    require_indices(offsets)
    require(
        (index.ndim, weight.ndim, offsets.ndim) == (1, 2, 1),
        "index and offsets must be vectors, and weight a matrix",
    )
    require(
        padding_idx is None or -weight.shape[0] <= padding_idx < weight.shape[0],
        "padding_idx is out of range",
    )
    if per_sample_weights:
        require(
            mode == "sum" and per_sample_weights.shape == index.shape,
            "per_sample_weights needs the mode sum, and the shape of index",
        )
    return Output(same_dtype(weight, per_sample_weights), (offsets.size, weight.shape[1]))


@operator(
    "indexing",
    outputs=embedding_bag_output,
    draw=draw_embedding_bag,
    data=1,
    work=lambda index, weight, offsets, *_, **__: index.size * offsets.size * weight.shape[1],
)
def embedding_bag(
    index: Approx,
    weight: Approx,
    offsets: Approx,
    per_sample_weights: Approx | None = None,
    *,
    mode: Literal["sum", "mean", "max"] = "mean",
    padding_idx: int | None = None,
) -> Approx:
    """The sum, mean or maximum of the rows that each run of index picks; zero for an empty run"""
    rows, ends = in_range(index, weight.shape[0]), np.append(offsets.value[1:], index.size)
    require(
        not offsets.value[:1].any() and (offsets.value <= ends).all(),
        "offsets must rise from 0, within index",
    )
    places = offsets.value[:, None] + np.arange((ends - offsets.value).max(initial=0))
    inside = places < ends[:, None]
    places = places * inside
    used = inside & (rows[places] != (-1 if padding_idx is None else padding_idx % weight.shape[0]))
    picked = weight[rows[places]]
    if per_sample_weights is not None:
        picked = (picked * per_sample_weights[places][..., None]).stored(weight.dtype)
    counts, is_used = used.sum(1, keepdims=True), weight.like(used[..., None])
    if mode == "max":
        return maths.where(
            weight.like(counts > 0), sums.largest(maths.where(is_used, picked, -np.inf), 1), 0.0
        )
    total = sums.total(maths.where(is_used, picked, 0.0), 1)
    return total if mode == "sum" else total.stored(weight.dtype) / np.maximum(counts, 1)


def draw_dense_backward(d: Draw) -> Call:
    grad = d.tensor(d.shape(min_rank=1))
    rows = d.size(min(200, d.most // max(grad.shape[-1], 1)))
    indices = d.indices(grad.shape[:-1], rows, d.choice(("int64", "int32")))
    return d.call(grad, indices, num_weights=rows, padding_idx=d.choice((-1, 0)))


def dense_backward_output(grad: Tensor, indices: Tensor, *, num_weights: int, **_: int) -> Output:
    require_indices(indices)
    require(grad.ndim and grad.shape[:-1] == indices.shape, "grad must have a row for each index")
    require(num_weights >= 0, "num_weights must not be negative")
    return Output(grad.dtype, (num_weights, grad.shape[-1]))


@operator("indexing", outputs=dense_backward_output, draw=draw_dense_backward)
def embedding_dense_backward(
    grad: Approx, indices: Approx, *, num_weights: int, padding_idx: int, scale_grad_by_freq: bool
) -> Approx:
    """The gradient of embedding: each row of grad added to the row that its index gives"""
    rows, width = in_range(indices, num_weights).reshape(-1), grad.shape[-1]
    kept = np.flatnonzero(rows != padding_idx)
    source = grad.reshape((rows.size, width))[kept]
    if scale_grad_by_freq:
        share = grad.like(1 / np.bincount(rows)[rows[kept], None]).stored(grad.dtype)
        source = (source * share).stored(grad.dtype)
    zeros = Approx(np.zeros((num_weights, width)), grad.precision, dtype=grad.dtype)
    return added(zeros, rows[kept, None] * width + np.arange(width), source)


def draw_jagged_permute(d: Draw) -> Call:
    count, size = d.size(min(d.most - 1, 500)), d.size(d.most)
    boundaries = Tensor(d.dtype, (count + 1,), values=(*draw_boundaries(d, count, size), size))
    permute = d.indices((count,), count, d.dtype, distinct=True)
    return d.call(permute, d.plain((count + 1,), within=(0, 2**30)), boundaries, output_size=size)


def jagged_permute_output(
    permute: Tensor, input_offsets: Tensor, output_offsets: Tensor, *, output_size: int
) -> Output:
    fits = permute.ndim == 1 and input_offsets.shape == output_offsets.shape == (permute.size + 1,)
    require(fits, "permute must be a vector, and the offsets one longer")
    require(output_size >= 0, "output_size must not be negative")
    return Output(same_dtype(permute, input_offsets, output_offsets), (output_size,))


@operator("indexing", dtypes=("int32",), outputs=jagged_permute_output, draw=draw_jagged_permute)
def expand_into_jagged_permute(
    permute: Approx, input_offsets: Approx, output_offsets: Approx, *, output_size: int
) -> Approx:
    """The places of the elements of a jagged tensor's runs, once those runs are permuted"""
    boundaries = output_offsets.value
    lengths = np.diff(boundaries)
    require(
        (boundaries[0], boundaries[-1]) == (0, output_size) and (lengths >= 0).all(),
        "output_offsets must rise from 0 to output_size",
    )
    shifts = input_offsets.value[in_range(permute, permute.size)] - boundaries[:-1]
    return permute.like(np.repeat(shifts, lengths) + np.arange(output_size))


def draw_sparse_matmul(d: Draw) -> Call:
    dense = d.tensor([max(n, 1) for n in d.shape(2, 2)])
    (inner, width), transposed = dense.shape, d.chance(0.3)
    height, count = d.size(d.most // width), d.size(d.most // max(width, 2))
    indices = d.indices((count, 2), min(height, inner), d.choice(("int64", "int32")))
    shape = [inner, height] if transposed else [height, inner]
    return d.call(indices, d.plain((count,)), dense, shape=shape, transposed=transposed)


def sparse_matmul_output(
    indices: Tensor, values: Tensor, dense: Tensor, *, shape: list[int], transposed: bool
) -> Output:
    require_indices(indices)
    require(
        values.ndim == 1 and indices.shape == (values.size, 2), "indices must have two for each of the values"
    )
    height, inner = shape[:: -1 if transposed else 1]
    require(
        dense.ndim == 2 and dense.shape[0] == inner and height >= 0, "the two matrices must fit each other"
    )
    return Output(same_dtype(values, dense), (height, dense.shape[1]))


@operator(
    "matmul",
    dtypes=(*FLOATS, "int32"),
    data=2,
    outputs=sparse_matmul_output,
    draw=draw_sparse_matmul,
    work=lambda _, values, dense, **__: values.size * dense.shape[1],
)
def sparse_dense_matmul(
    indices: Approx, values: Approx, dense: Approx, *, shape: list[int], transposed: bool = False
) -> Approx:
    """A matrix of this shape, given by the row, column and value of each entry, times a dense one"""
    order = -1 if transposed else 1
    rows, columns = [in_range(indices[:, at], extent) for at, extent in enumerate(shape)][::order]
    products, width = dense[columns] * values[:, None], dense.shape[1]
    zeros = Approx(
        np.zeros((shape[::order][0], width), products.value.dtype), dense.precision, dtype=dense.dtype
    )
    return added(
        zeros,
        rows[:, None] * width + np.arange(width),
        products.stored(dense.dtype) if dense.is_real else products,
    )
