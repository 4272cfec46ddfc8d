"""Scaled dot-product attention."""

import math

import numpy as np

from npu import bool_, float32
from opsnn.checks import broadcast, require, require_dtype
from opsnn.context import Context
from opsnn.cube import multiply
from opsnn.cube.attention import attend
from opsnn.cube.online_softmax import LOWEST, Masking, masked
from opsnn.cube.sizing import require_cube
from opsnn.dtypes import FLOATS
from opsnn.elementwise import Value, maximum, where
from opsnn.rearrange import constant, contiguous
from opsnn.registry import operator
from opsnn.rowwise import largest, map_rows, total
from opsnn.tensor import Tensor

_FEW_SCORES = 1024  # a head with no more than these cannot fill the flash kernel's pipeline
_MANY_HEADS = 8


def _grouped(x: Tensor, groups: int) -> Tensor:
    """`[..., head, row, column]` as `[..., group, head of the group, row, column]`."""
    *outer, heads, rows, columns = x.shape
    groups, strides = min(groups, heads), x.strides
    split = (*strides[:-3], strides[-3] * (heads // groups), *strides[-3:])
    return x.as_strided((*outer, groups, heads // groups, rows, columns), split)


@operator(strided=True)
def scaled_dot_product_attention(
    ctx: Context,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attn_mask: Tensor | None = None,
    *,
    dropout_p: float = 0.0,
    is_causal: bool = False,
    scale: float | None = None,
    enable_gqa: bool = False,
) -> Tensor:
    require_dtype(query, "query", FLOATS)
    for name, x in (("query", query), ("key", key), ("value", value)):
        require_dtype(x, name, [query.dtype])
        require(x.ndim >= 2 + enable_gqa, f"{name} has too few dimensions: {x}")
    require(query.shape[-1] == key.shape[-1], f"query {query} and key {key} differ in their last dimension")
    require(key.shape[-2] == value.shape[-2], f"key {key} and value {value} differ in length")
    heads = [x.shape[:-2] for x in (query, key, value)]
    if enable_gqa:
        divides = all(each[-1] and heads[0][-1] % each[-1] == 0 for each in heads[1:])
        require(divides, f"the heads of key {key} and value {value} must divide those of query {query}")
        heads = [(*each[:-1], heads[0][-1]) for each in heads]
    rows, keys = (*broadcast(*heads), query.shape[-2]), key.shape[-2]
    if attn_mask:
        require_dtype(attn_mask, "attn_mask", [bool_, float32, query.dtype])
        scores = (*broadcast(*heads[:2]), rows[-1], keys)
        require(
            broadcast(attn_mask.shape, scores) == scores, f"attn_mask {attn_mask} must broadcast to {scores}"
        )
        attn_mask = attn_mask.expand(*attn_mask.shape[:-1], keys)
        in_runs = attn_mask if attn_mask.strides[-1] == 1 else contiguous(ctx, attn_mask)
        attn_mask = in_runs.expand(*rows, keys)
    if dropout_p or not query.shape[-1] or (enable_gqa and key.shape[-3] != value.shape[-3]):
        raise NotImplementedError("attention with dropout, heads of no width, or two sizes of group")
    require_cube(ctx, query.dtype)
    shape = (*rows, value.shape[-1])
    if 0 in shape or not keys:
        return constant(ctx, 0, query.dtype).expand(*shape)
    if enable_gqa:
        groups = key.shape[-3]
        query, key, value = (_grouped(x, groups) for x in (query, key, value))
        attn_mask = attn_mask and _grouped(attn_mask, groups)
        if query.is_contiguous and not (is_causal or attn_mask):  # a group's heads then read each key once
            query = query.reshape(*query.shape[:-3], 1, query.shape[-3] * query.shape[-2], query.shape[-1])
    masking = Masking(query.shape[-1] ** -0.5 if scale is None else scale, is_causal, attn_mask)
    if query.shape[-2] * keys <= _FEW_SCORES and math.prod(rows) >= _MANY_HEADS * query.shape[-2]:
        return _attend_to_few(ctx, query, key, value, masking).reshape(*shape)
    y = ctx.empty(
        query.dtype, (*broadcast(*[x.shape[:-2] for x in (query, key, value)]), query.shape[-2], shape[-1])
    )
    attend(ctx, y, query, key, value, masking)
    return y.reshape(*shape)


def _weights(products: Value, mask: Value | None, seen: Value | None, *, scale: float) -> Value:
    scores = masked(products, mask, scale=scale)
    scores = scores if seen is None else where(seen, scores, -math.inf)
    powers = (scores - maximum(largest(scores), LOWEST)).exp()
    return powers * (1 / maximum(total(powers), 1))


def _attend_to_few(ctx: Context, query: Tensor, key: Tensor, value: Tensor, masking: Masking) -> Tensor:
    """Many heads with few scores each, which are all kept."""
    shape = query.shape[-2], key.shape[-2]
    seen = ctx.lookup(np.tri(*shape, dtype=bool)) if masking.is_causal else None
    scores = multiply(ctx, query, key.movedim(-1, -2), float32)
    inputs = [scores, masking.mask, seen]
    (weights,) = map_rows(
        ctx, _weights, inputs, [max(x.ndim for x in inputs if x) - 1], [query.dtype], scale=masking.scale
    )
    return multiply(ctx, weights, value, query.dtype)
