"""Gathers, scatters and their kin. Indices are confined to the axes that they address."""

import math
from typing import Any

from cases.ops.gather import with_axis
from cases.opsnn_files.entry import Entry
from cases.opsnn_files.language import (
    Apis,
    MappedCall,
    call,
    choice,
    only,
    reshaped,
    transposed,
    unsupported,
    within,
)
from cases.opsnn_files.recipes import cast, element
from cases.tensor import Tensor

MOST_LISTED = 100_000
REDUCTIONS = {0: "none", 1: "add", 2: "mul"}


def into(index: Tensor, *extents: int) -> Tensor:
    return within(index, 0, min(extents, default=1) - 1)


def along(index: Tensor, x: Tensor, dim: int) -> Tensor:
    return into(index, (x.shape or (1,))[dim])


def vector(tensor: Tensor) -> Tensor:
    return reshaped(tensor, tensor.size)


def take_along(x: Tensor, dim: int, index: Tensor, batch_dims: int = 0, mode: int = 0) -> MappedCall:
    only("batch_dims", batch_dims, 0)
    return call("index_select", x, along(vector(index), x, dim), dim=dim)


def scatter(x: Tensor, dim: int, index: Tensor, src: Any, reduce: Any = 0) -> MappedCall:
    index, how = along(index, x, dim), choice("reduce", reduce, REDUCTIONS)
    if how != "none":
        src = src if isinstance(src, Tensor) else Tensor(x.dtype, index.shape, constant=cast(src, x.dtype))
        op, combining = ("scatter_add", None) if how == "add" else ("scatter_reduce", "prod")
        return call(op, x, index, src, dim=dim, reduce=combining)
    if isinstance(src, Tensor):
        return call("scatter", x, index, src, dim=dim)
    return call("scatter", x, index, dim=dim, value=element(src, x.dtype))


def scatter_reduce(
    x: Tensor, dim: int, index: Tensor, src: Tensor, reduce: Any, include_self: Any = True
) -> MappedCall:
    how = choice("reduce", reduce, {1: "sum", 2: "prod", 3: "amax", 4: "amin", 5: "mean"})
    inputs = x, along(index, x, dim), src
    return call("scatter_reduce", *inputs, dim=dim, reduce=how, include_self=bool(include_self))


def index_add(
    x: Tensor, dim: int, index: Tensor, source: Tensor, alpha: float = 1, mode: int = 0
) -> MappedCall:
    return call("index_add", x, along(index, x, dim), source, dim=dim, alpha=alpha + 0)


def index_fill(x: Tensor, dim: int, index: Any, value: float) -> MappedCall:
    if not isinstance(index, Tensor):
        index = Tensor("int64", (len(index),), values=tuple(index))
    return call("index_fill", x, along(index, x, dim), dim=dim, value=element(value, x.dtype))


def tf_scatter_add(x: Tensor, indices: Tensor, updates: Tensor, *, use_locking: bool = False) -> MappedCall:
    if updates.shape != indices.shape + x.shape[1:]:
        columns = (
            into(reshaped(indices, *indices.shape[:-1]), extent) for extent in x.shape[: indices.shape[-1]]
        )
        return call("index_put", x, tuple(columns), updates, accumulate=True)
    return index_add(x, 0, vector(indices), reshaped(updates, indices.size, *x.shape[1:]))


def repeat(x: Tensor, repeats: Any, dim: int | None = None) -> MappedCall:
    if isinstance(repeats, Tensor):
        return call("repeat_interleave", x, within(repeats, 0, 1000), dim=dim)
    return call("repeat_interleave", x, repeats=repeats, dim=dim)


def repeat_places(repeats: Tensor, output_size: int) -> MappedCall:
    if repeats.size > MOST_LISTED:
        unsupported(f"aclnnRepeatInterleaveTensor of more than {MOST_LISTED} counts")
    return repeat(Tensor(repeats.dtype, (repeats.size,), values=tuple(range(repeats.size))), repeats)


def coordinates(x: Tensor, indices: Tensor) -> Tensor:
    return into(indices, *x.shape[: indices.shape[-1]])


def at_offsets(
    x: Tensor, indices: Tensor, updates: Tensor, axis: int = 0, *, reduce: str = "update"
) -> MappedCall:
    only("reduce", reduce, "update", "none")
    return call(
        "scatter_at_offsets", x, into(indices, x.shape[axis] - updates.shape[axis] + 1), updates, dim=axis
    )


def _planes(tensor: Tensor, spatial: int) -> Tensor:
    return reshaped(tensor, math.prod(tensor.shape[:-spatial]), math.prod(tensor.shape[-spatial:]))


def max_unpool(x: Tensor, indices: Tensor, output_size: list[int], *_: Any) -> MappedCall:
    source = _planes(x, len(output_size))
    zeros = Tensor(x.dtype, (source.shape[0], math.prod(output_size)), constant=0)
    return scatter(zeros, 1, _planes(indices, len(output_size)), source)


def max_unpool_backward(
    grad: Tensor, x: Tensor, indices: Tensor, output_size: list[int], *_: Any
) -> MappedCall:
    grad, indices = _planes(grad, len(output_size)), _planes(indices, len(output_size))
    return call("gather", grad, along(indices, grad, 1), dim=1)


def leading(x: Tensor, indices: tuple[Tensor, ...]) -> tuple[Tensor, ...]:
    return tuple(within(index, -extent, extent - 1) for index, extent in zip(indices, x.shape, strict=False))


def inplace_index_add(
    x: Tensor, indices: Tensor, updates: Tensor, alpha: Any = None, *, axis: int, entry: Entry
) -> MappedCall:
    return index_add(x, axis, indices, updates, 1 if alpha is None else entry.number(alpha))


def scatter_list(
    tensors: tuple[Tensor, ...], starts: Tensor, updates: Tensor, mask: Tensor | None, reduce: str, axis: int
) -> MappedCall:
    """The files give the mask the dtype of the data, and the API takes uint8."""
    only("reduce", reduce, "update")
    if starts.ndim == 2:  # a start and a length for each tensor
        if starts.constant == 0:  # nothing is written
            updates = reshaped(updates, *with_axis(updates.shape, axis % updates.ndim, 0))
        only("a length", starts.constant, updates.shape[axis])
        starts = reshaped(starts, len(tensors))
    room = (len(tensors), *tensors[0].shape)[axis] - updates.shape[axis]
    mask = mask and Tensor("uint8", mask.shape, (0, 1))
    return call("scatter_list", tensors, into(starts, room + 1), updates, mask, dim=axis)


def advance_step(*arguments: Any) -> MappedCall:
    """The entries after the queries are padding, of which the kernel rewrites one for each of its cores."""
    _, sampled, _, seq_lens, _, block_tables, _, queries, block_size = arguments
    return call("advance_step", sampled, reshaped(seq_lens, queries), block_tables, block_size=block_size)


def advance_speculative_step(*arguments: Any) -> MappedCall:
    _, sampled, positions, _, _, block_tables, guessed, accepted, _, _, block_size = arguments
    inputs = sampled, positions, block_tables, guessed, accepted
    return call("advance_speculative_step", *inputs, block_size=block_size)


def sparse_product(
    indices: Tensor,
    values: Tensor,
    x1_shape: Tensor,
    dense: Tensor,
    *,
    entry: Entry,
    adjoint_a: bool = False,
    adjoint_b: bool = False,
) -> MappedCall:
    shape = [int(extent) for extent in entry.numbers(x1_shape)]
    inputs = into(indices, *shape), values, transposed(dense, adjoint_b)
    return call("sparse_dense_matmul", *inputs, shape=shape, transposed=adjoint_a)


APIS: Apis = {
    "sparse_tensor_dense_mat_mul": sparse_product,
    "aclnnIndexSelect aclnnGatherV2 aclnnGatherV3": take_along,
    "gather_v2": lambda x, indices, axis, entry, *, batch_dims=0, negative_index_support=False: take_along(
        x, entry.number(axis), indices, batch_dims
    ),
    "aclnnGather": lambda x, dim, index: call("gather", x, along(index, x, dim), dim=dim),
    "gather_elements gather_elements_v2": lambda x, index, *, dim=0: call(
        "gather", x, along(index, x, dim), dim=dim
    ),
    "aclnnGatherNd gather_nd": lambda x, indices, negative_index_support=False: call(
        "gather_nd", x, coordinates(x, indices)
    ),
    "aclnnEmbedding embedding": lambda weight, index: call("embedding", along(index, weight, 0), weight),
    "aclnnAdvanceStep": advance_step,
    "aclnnAdvanceStepV2": advance_speculative_step,
    "aclnnTake": lambda x, index: call("take", x, within(index, -x.size, x.size - 1)),
    "aclnnIndex": lambda x, indices: call("index", x, leading(x, indices)),
    "aclnnIndexPutImpl": lambda x, indices, values, accumulate, unsafe: call(
        "index_put", x, leading(x, indices), values, accumulate=bool(accumulate)
    ),
    "aclnnScatter aclnnScatterValue aclnnInplaceScatter aclnnInplaceScatterValue": scatter,
    "aclnnScatterReduce": scatter_reduce,
    "aclnnMaskedSelect masked_select": lambda x, mask: call("masked_select", x, mask),
    "aclnnScatterAdd": lambda x, dim, index, src: scatter(x, dim, index, src, "add"),
    "scatter_elements scatter_elements_v2": lambda x, index, src, *, axis=0, reduction="none": scatter(
        x, axis, index, src, reduction
    ),
    "aclnnScatterNdUpdate scatter_nd_update": lambda x, indices, updates, *, use_locking=False: call(
        "scatter_nd", x, coordinates(x, indices), updates
    ),
    "aclnnInplaceScatterUpdate scatter": at_offsets,
    "aclnnTfScatterAdd scatter_add": tf_scatter_add,
    "aclnnIndexAdd aclnnIndexAddV2": index_add,
    "inplace_index_add": inplace_index_add,
    "inplace_add": lambda x, indices, v: index_add(x, 0, indices, v),
    "inplace_sub": lambda x, indices, v: index_add(x, 0, indices, v, -1),
    "aclnnIndexFill aclnnIndexFillTensor aclnnInplaceIndexFillTensor": index_fill,
    "index_fill": lambda x, index, value, entry, *, dim: index_fill(x, dim, index, entry.number(value)),
    "aclnnIndexCopy aclnnInplaceIndexCopy": lambda x, dim, index, source: call(
        "index_copy", x, along(index, x, dim), source, dim=dim
    ),
    "aclnnRepeatInterleave aclnnRepeatInterleaveInt": lambda x, repeats, output_size: repeat(x, repeats),
    "aclnnRepeatInterleaveWithDim aclnnRepeatInterleaveIntWithDim": lambda x, repeats, dim, output_size: (
        repeat(x, repeats, dim)
    ),
    "aclnnRepeatInterleaveTensor": repeat_places,
    "repeat_interleave": lambda x, repeats, *, axis=1000: repeat(x, repeats, None if axis == 1000 else axis),
    "aclnnNonzero": lambda x: call("nonzero", x),
    "aclnnInplaceMaskedScatter masked_scatter": lambda x, mask, source: call(
        "masked_scatter", x, mask, source
    ),
    "aclnnScatterList": scatter_list,
    "aclnnNonzeroV2": lambda x: call("nonzero_transposed", x),
    "aclnnTopk": lambda x, k, dim, largest, sorted: call(
        "topk", x, k=k, dim=dim, largest=bool(largest), sorted=bool(sorted)
    ),
    "aclnnMaxUnpool2d aclnnMaxUnpool3d": max_unpool,
    "aclnnMaxUnpool2dBackward aclnnMaxUnpool3dBackward": max_unpool_backward,
}
