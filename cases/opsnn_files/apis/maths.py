"""CANN's element-wise, reducing and shaping operators whose arguments are not those of PyTorch."""

import math
from typing import Any

from cases.opsnn_files.entry import Entry
from cases.opsnn_files.language import (
    Apis,
    MappedCall,
    Mapping,
    call,
    choice,
    dtype_from,
    only,
    reshaped,
    unsupported,
)
from cases.opsnn_files.recipes import element, number_as_tensor
from cases.tensor import Number, Tensor

MOST_PARTS = 1000
_ROUNDINGS = {0: None, 1: "trunc", 2: "floor", "none": None, None: None}


def stated(name: str, operand: Any, entry: Entry) -> list[Any]:
    """The axes or sizes that a kernel takes as a tensor. Drawn ones would not be the author's."""
    if isinstance(operand, Tensor) and operand.size and operand.values is None and operand.constant is None:
        unsupported(f"{entry.api} without the values of {name}")
    return entry.numbers(operand)


def _beside(operand: Tensor | Number, x: Tensor) -> Tensor:
    return operand if isinstance(operand, Tensor) else number_as_tensor(operand, (x,))


def _natural(op: str) -> Mapping:
    def mapping(x: Tensor, *, base: float = -1, scale: float = 1, shift: float = 0) -> MappedCall:
        only("base", base, -1)
        only("scale", scale, 1)
        only("shift", shift, 0)
        return call(op, x)

    return mapping


def _reduction(op: str) -> Mapping:
    def mapping(
        x: Tensor,
        axes: Any,
        *,
        entry: Entry,
        keep_dims: bool = False,
        keepdim: bool = False,
        noop_with_empty_axes: bool = True,
    ) -> MappedCall:
        dims = stated("axes", axes, entry)
        if not dims:
            only("noop_with_empty_axes", noop_with_empty_axes, False)
        return call(op, x, dim=dims or None, keepdim=bool(keep_dims or keepdim))

    return mapping


def _position(op: str) -> Mapping:
    return lambda x, dimension, *, entry, dtype=None: call(
        op, x, dim=stated("dimension", dimension, entry)[0]
    )


def cast(x: Tensor, *, entry: Entry, dst_type: Any = None) -> MappedCall:
    listed = entry.outputs[0] if entry.outputs else None
    return call("cast", x, dtype=listed.dtype if listed else dtype_from(dst_type))


def cumsum(
    x: Tensor, axis: Any, *, entry: Entry, exclusive: bool = False, reverse: bool = False
) -> MappedCall:
    only("exclusive", exclusive, False)
    only("reverse", reverse, False)
    return call("cumsum", x, dim=stated("axis", axis, entry)[0])


def pad(x: Tensor, paddings: Any, *, entry: Entry) -> MappedCall:
    """The kernel's pairs start at the first axis, and PyTorch's at the last."""
    sides = stated("paddings", paddings, entry)
    return call("pad", x, pad=[side for at in range(len(sides) - 2, -1, -2) for side in sides[at : at + 2]])


def pad_v3(
    x: Tensor,
    paddings: Any,
    constant_values: Any = None,
    *,
    entry: Entry,
    mode: str = "constant",
    paddings_contiguous: bool = True,
) -> MappedCall:
    only("paddings_contiguous", paddings_contiguous, True)
    sides = pad(x, paddings, entry=entry).attrs["pad"]
    ours = choice("mode", mode, {"constant": "constant", "reflect": "reflect", "edge": "replicate"})
    if ours == "constant":
        return call(
            "pad", x, pad=sides, value=None if constant_values is None else entry.number(constant_values)
        )
    while len(sides) > 2 and sides[-2:] == [0, 0]:
        del sides[-2:]
    return call("pad", x, pad=sides, mode=ours)


def expanded(x: Tensor, size: list[int]) -> MappedCall:
    """-1 keeps an axis as it is."""
    own = (-1,) * (len(size) - x.ndim) + x.shape
    return call("broadcast_to", x, size=[kept if n == -1 else n for n, kept in zip(size, own, strict=True)])


def split(x: Tensor, sizes: int | list[int], dim: int = 0) -> MappedCall:
    """One size is that of every part but the last."""
    if isinstance(sizes, int):
        if x.shape[dim] > sizes * MOST_PARTS:
            unsupported(f"a split into more than {MOST_PARTS} parts")
        sizes = [min(sizes, x.shape[dim] - start) for start in range(0, x.shape[dim], sizes)] or [0]
    return call("split_with_sizes", x, split_sizes=sizes, dim=dim)


def rounded(x: Tensor, decimals: int) -> MappedCall:
    only("decimals", decimals, 0)
    return call("round", x)


def full(x: Tensor, value: Number) -> MappedCall:
    return call("full_like", x, fill_value=element(value, x.dtype))


def _extreme_with_position(op: str) -> Mapping:
    return lambda x, *, dimension, keep_dims=False, indice_dtype=None: call(
        op, x, dim=dimension, keepdim=bool(keep_dims)
    ).giving(1, 0)


def _with_factor(op: str) -> Mapping:
    return lambda x, x1, x2, value, *, entry: call(op, x, x1, x2, value=entry.number(value))


def select(condition: Tensor, x1: Tensor, x2: Tensor) -> MappedCall:
    """A condition of one axis picks whole rows."""
    if condition.ndim < x1.ndim:
        condition = reshaped(condition, *condition.shape, *[1] * (x1.ndim - condition.ndim))
    return call("where", condition, x1, x2)


def _padding(mode: str) -> Mapping:
    return lambda x, padding: call("pad", x, pad=padding, mode=mode)


def _of_each_rank(api: str) -> str:
    return " ".join(f"{api}{rank}d" for rank in (1, 2, 3))


APIS: Apis = {
    "exp": _natural("exp"),
    "log": _natural("log"),
    "adds": lambda x, *, value: call("add", x, _beside(value, x)),
    "muls": lambda x, *, value: call("mul", x, _beside(value, x)),
    "axpy": lambda x1, x2, *, alpha: call("add", x1, x2, alpha=alpha),
    "axpy_v2": lambda x1, x2, alpha, *, entry: call("add", x1, x2, alpha=entry.number(alpha)),
    "addcmul": _with_factor("addcmul"),
    "addcdiv": _with_factor("addcdiv"),
    "truncate_div": lambda x1, x2: call("div", x1, x2, rounding_mode="trunc"),
    "select": select,
    "aclnnInplaceMaskedFillTensor masked_fill": lambda x, mask, value, *, entry: call(
        "masked_fill", x, mask, value=element(entry.number(value), x.dtype)
    ),
    "clip_by_value clip_by_value_v2": lambda x, low, high: call("clamp", x, low, high),
    "tanh_grad": lambda y, dy: call("tanh_backward", dy, y),
    "aclnnRsub aclnnRsubs": lambda x, other, alpha=1: call("sub", _beside(other, x), x, alpha=alpha),
    "aclnnDivMod aclnnDivMods aclnnInplaceDivMod aclnnInplaceDivMods": lambda x, other, mode=None: call(
        "div", x, _beside(other, x), rounding_mode=choice("mode", mode, _ROUNDINGS)
    ),
    "aclnnClampMin aclnnInplaceClampMin": lambda x, clip_value_min: call("clamp", x, min=clip_value_min),
    "aclnnClampMax aclnnInplaceClampMax": lambda x, clip_value_max: call("clamp", x, max=clip_value_max),
    "aclnnClampMinTensor aclnnInplaceClampMinTensor": lambda x, low: call("clamp", x, low),
    "aclnnClampMaxTensor aclnnInplaceClampMaxTensor": lambda x, high: call("clamp", x, None, high),
    "aclnnIsPosInf is_pos_inf": lambda x: call("eq", x, _beside(math.inf, x)),
    "aclnnIsNegInf is_neg_inf": lambda x: call("eq", x, _beside(-math.inf, x)),
    "cast": cast,
    # Reductions.
    "aclnnMax": lambda x: call("amax", x),
    "aclnnMin": lambda x: call("amin", x),
    "aclnnMaxV2": lambda x, dims, keep_dims, noop_with_empty_dims, *, entry: _reduction("amax")(
        x, dims, entry=entry, keep_dims=keep_dims, noop_with_empty_axes=noop_with_empty_dims
    ),
    "aclnnMeanV2": lambda x, dim, keep_dim, noop_with_empty_axes, *, entry: _reduction("mean")(
        x, dim, entry=entry, keep_dims=keep_dim, noop_with_empty_axes=noop_with_empty_axes
    ),
    "reduce_all": _reduction("all"),
    "reduce_any": _reduction("any"),
    "reduce_sum": _reduction("sum"),
    "reduce_mean": _reduction("mean"),
    "reduce_prod": _reduction("prod"),
    "reduce_max": _reduction("amax"),
    "reduce_min": _reduction("amin"),
    "reduce_log_sum_exp": _reduction("logsumexp"),
    "arg_max_v2": _position("argmax"),
    "arg_min": _position("argmin"),
    "arg_max_with_value": _extreme_with_position("max"),
    "arg_min_with_value": _extreme_with_position("min"),
    "cumsum": cumsum,
    "aclnnCumsumV2": lambda x, dim, exclusive, reverse, *, entry: cumsum(
        x, dim, entry=entry, exclusive=exclusive, reverse=reverse
    ),
    "sort": lambda x, *, axis=-1, descending=False, stable=False, y2_dtype=None: call(
        "sort", x, dim=axis, descending=descending, stable=stable
    ),
    "top_k_v2": lambda x, k, *, entry, sorted=True, dim=-1, largest=True, indices_dtype=None: call(
        "topk", x, k=stated("k", k, entry)[0], dim=dim, largest=largest, sorted=sorted
    ),
    "aclnnSort": lambda x, stable, dim, descending: call(
        "sort", x, dim=dim, descending=descending, stable=stable
    ),
    # Shapes.
    "transpose": lambda x, perm, *, entry: call("permute", x, dims=stated("perm", perm, entry)),
    "tile": lambda x, multiples, *, entry: call("tile", x, dims=stated("multiples", multiples, entry)),
    "aclnnRepeat": lambda x, repeats: call("tile", x, dims=repeats),
    "broadcast_to expand": lambda x, shape, *, entry: expanded(x, stated("shape", shape, entry)),
    "aclnnExpand": expanded,
    "aclnnFlatten": lambda x, axis: call(
        "reshape", x, shape=[math.prod(x.shape[:axis]), math.prod(x.shape[axis:])]
    ),
    "concat": lambda concat_dim, x, *, entry, n=None: call(
        "cat", x, dim=stated("concat_dim", concat_dim, entry)[0]
    ),
    "concat_v2": lambda x, concat_dim, *, entry, n=None: call(
        "cat", x, dim=stated("concat_dim", concat_dim, entry)[0]
    ),
    "reverse_v2": lambda x, axis, *, entry: call("flip", x, dims=stated("axis", axis, entry)),
    "concat_d": lambda x, *, concat_dim, n=None: call("cat", x, dim=concat_dim),
    "pack": lambda x, *, axis=0, n=None: call("stack", x, dim=axis),
    "aclnnSplitTensor aclnnSplitWithSize torch.split": split,
    "aclnnChunk torch.chunk": lambda x, chunks, dim=0: split(x, max(1, -(-x.shape[dim] // chunks)), dim),
    "split": lambda split_dim, x, *, entry, num_split: split(
        x, x.shape[dim := stated("split_dim", split_dim, entry)[0]] // num_split, dim
    ),
    "aclnnInplaceZero zeros_like torch.zeros_like": lambda x: full(x, 0),
    "aclnnInplaceOne ones_like torch.ones_like": lambda x: full(x, 1),
    "aclnnInplaceFillScalar aclnnInplaceFillTensor": lambda x, value, *, entry: full(x, entry.number(value)),
    "aclnnRoundDecimals aclnnInplaceRoundDecimals": rounded,
    "pad": pad,
    "pad_v3": pad_v3,
    "aclnnConstantPadNd": lambda x, pad, value: call("pad", x, pad=pad, value=value),
    _of_each_rank("aclnnReflectionPad"): _padding("reflect"),
    _of_each_rank("aclnnReplicationPad"): _padding("replicate"),
    _of_each_rank("aclnnCircularPad"): _padding("circular"),
}
