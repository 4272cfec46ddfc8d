"""Operators over runs of unequal length, and those that rank a row."""

from dataclasses import replace
from typing import Any

from cases.opsnn_files.entry import Entry
from cases.opsnn_files.language import Apis, MappedCall, call, choice, filled, only, reshaped, within
from cases.tensor import Tensor

_BAG_MODES = ("sum", "mean", "max")
_FLATTENED = 1000  # the kernel's axis for "all elements"


def embedding_bag(weight: Tensor, indices: Tensor, offsets: Tensor, *rest: Any, entry: Entry) -> MappedCall:
    """As the file's script does, this widens the indices, and puts the offsets in order from 0."""
    _scale_grad_by_freq, code, _sparse, per_sample_weights, _include_last_offset, padding_idx = rest
    mode = choice("mode", code, _BAG_MODES)
    indices = within(
        replace(indices, dtype="int64" if indices.dtype == "int64" else "int32"), 0, weight.shape[0] - 1
    )
    starts = sorted({0, *entry.numbers(within(offsets, 0, indices.size))})
    inputs = (
        indices,
        weight,
        filled(reshaped(indices, len(starts)), starts),
        per_sample_weights if mode == "sum" else None,
    )
    return call(
        "embedding_bag",
        *inputs,
        mode=mode,
        padding_idx=padding_idx if 0 <= padding_idx < weight.shape[0] else None,
    )


def embedding_dense_backward(
    grad: Tensor, indices: Tensor, num_weights: int, padding_idx: int, scale_grad_by_freq: bool
) -> MappedCall:
    """The file's script draws the indices anew, over all the weights."""
    inputs = grad, Tensor(indices.dtype, indices.shape, (0, num_weights - 1))
    attrs = {"padding_idx": padding_idx, "scale_grad_by_freq": scale_grad_by_freq}
    return call("embedding_dense_backward", *inputs, num_weights=num_weights, **attrs)


def jagged_permute(
    permute: Tensor, input_offsets: Tensor, output_offsets: Tensor, size: int, *, entry: Entry
) -> MappedCall:
    """The file's script makes a permutation, and boundaries that rise from 0 to the size."""
    order = Tensor(permute.dtype, permute.shape, (0, permute.size - 1), fill="distinct")
    inner = sorted(entry.numbers(Tensor("int32", (permute.size - 1,), (0, size))))
    inputs = order, input_offsets, filled(output_offsets, [0, *inner, size])
    return call("expand_into_jagged_permute", *inputs, output_size=size)


def unique_consecutive(
    x: Tensor, *, entry: Entry, return_idx: bool = False, return_counts: bool = False, axis: int = _FLATTENED
) -> MappedCall:
    """Rows list all three outputs, wanted or not, each as large as it could be."""
    only("axis", axis, _FLATTENED)
    listed = zip(entry.outputs, (True, return_idx, return_counts), strict=False)
    entry.outputs = [output and output._replace(shape=None) for output, wanted in listed if wanted]
    return call("unique_consecutive", x, return_inverse=return_idx, return_counts=return_counts)


def sample(
    logits: Tensor, k: Tensor, p: Tensor, q: Tensor | None, min_p: Tensor | None, eps: float, *options: Any
) -> MappedCall:
    """q is noise, which CANN deals out by rank and we by token. The filtered logits are always checked."""
    _needs_logits, _guess, most_k, input_is_logits, needs_sample_result = options
    attrs = {"eps": eps, "most_k": min(most_k, 1024), "input_is_logits": bool(input_is_logits)}
    return call("top_k_top_p_sample", logits, k, p, q, min_p, **attrs, return_survivors=needs_sample_result)


APIS: Apis = {
    "aclnnTopKTopPSampleV2": sample,
    "aclnnEmbeddingBag": embedding_bag,
    "aclnnEmbeddingDenseBackward": embedding_dense_backward,
    "aclnnExpandIntoJaggedPermute": jagged_permute,
    # A result in order is also right where any order would do.
    "aclnnUnique aclnnUnique2": lambda x, sorted, return_inverse, return_counts=False: call(
        "unique", x, return_inverse=return_inverse, return_counts=return_counts
    ),
    "aclnnUniqueDim": lambda x, sorted, return_inverse, dim: call(
        "unique", x, return_inverse=return_inverse, return_counts=True, dim=dim
    ),
    "aclnnKthvalue": lambda x, k, dim, keepdim: call("kthvalue", x, k=k, dim=dim, keepdim=keepdim),
    "unique_consecutive": unique_consecutive,
    "aclnnApplyTopKTopP": lambda logits, p, k: call(
        "apply_top_k_top_p", logits, p, k and within(k, 1, logits.shape[-1])
    ),
}
