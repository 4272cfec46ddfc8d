"""Scaled dot-product attention."""

import math

import numpy as np

from cases.defining.cuts import Cut, before_last
from cases.defining.draw import Call, Draw
from cases.defining.registry import operator
from cases.dtypes import Array
from cases.errors import NotCoveredError, require
from cases.ops.matmul import MOST_PRODUCTS, PRODUCTS_PER_ELEMENT
from cases.references import maths, sums
from cases.references.approx import Approx
from cases.references.tiles import piece_count, stretches
from cases.shapes import Output, broadcast, same_dtype
from cases.tensor import Tensor

_MOST_SCORES = 500_000
_WIDEST_HEAD = 600
_FEWEST_QUERIES = 16  # in a product that is worth its reading of all the keys


def draw_attention(d: Draw) -> Call:
    """The queries or the keys have the main shape. Their range keeps the softmax well conditioned."""
    *batch, length, width = d.shape(min_rank=2, max_rank=8)
    if width > _WIDEST_HEAD:
        length, width = width, length
    group = d.choice((1, 1, 1, 2, 4)) if batch else 1
    heads = [*batch[:-1], batch[-1] * group] if batch else []
    rows = max(math.prod(heads) * length, 1)
    scores = min(_MOST_SCORES, d.most, MOST_PRODUCTS // max(width, 1), 8 * rows * max(width, 8))
    queries, keys = d.shuffled([length, d.size(min(scores // rows, max(length, 300)))])
    value_width = d.choice((width, width, d.size(max(2 * width, 8))))
    query = d.tensor((*heads, queries, width), usual=(-2, 2), within=(-4, 4))
    key = d.tensor((*batch, keys, width), usual=(-2, 2), within=(-4, 4))
    value = d.tensor((*batch, keys, value_width), within=(-1000, 1000))
    shape = (*d.broadcastable(tuple(heads)), d.choice((queries, queries, 1)), keys)
    masks = d.plain(shape, "bool", (0, 1)), d.plain(shape, within=(-6, 2))
    hiding = Tensor(d.dtype, shape, range=(-1, 0), include=(-math.inf,) * 3)
    mask = d.choice((None, None, None, None, *masks, hiding))
    is_causal, scale = d.chance(0.5) and mask is None, d.choice((None, None, None, 0.125, 0.03, -0.1))
    return d.call(query, key, value, mask, is_causal=is_causal, scale=scale, enable_gqa=group > 1)


def attention_output(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attn_mask: Tensor | None,
    *,
    dropout_p: float,
    is_causal: bool,
    scale: float | None,
    enable_gqa: bool,
) -> Output:
    require(min(query.ndim, key.ndim, value.ndim) >= 2 + enable_gqa, "an input has too few dimensions")
    require(query.shape[-1] == key.shape[-1], "query and key must have the same last dimension")
    require(key.shape[-2] == value.shape[-2], "key and value must have the same length")
    batches = [x.shape[:-2] for x in (query, key, value)]
    if enable_gqa:
        heads = query.shape[-3]
        require(all(x[-1] and heads % x[-1] == 0 for x in batches[1:]), "key's heads must divide query's")
        batches = [(*batch[:-1], heads) for batch in batches]
    rows = (*broadcast(*batches), query.shape[-2])
    if attn_mask is not None:
        scores = (*broadcast(*batches[:2]), query.shape[-2], key.shape[-2])
        require(attn_mask.dtype in ("bool", "float32", query.dtype), "attn_mask must be bool or real")
        require(broadcast(attn_mask.shape, scores) == scores, "attn_mask must broadcast to the scores")
    if dropout_p or (is_causal and attn_mask) or not query.shape[-1]:
        raise NotCoveredError("attention with dropout, with two masks, or with heads of no width")
    return Output(same_dtype(query, key, value), (*rows, value.shape[-1]))


def attention_work(query: Tensor, key: Tensor, value: Tensor, *_: Tensor | None, **__: object) -> int:
    scores = math.prod(query.shape[:-1]) * key.shape[-2]
    return 4 * scores + scores * (key.shape[-1] + value.shape[-1]) // PRODUCTS_PER_ELEMENT


def _for_each_head(x: Approx, heads: int) -> Approx:
    return x.moved(lambda array: np.repeat(array, heads // array.shape[-3], axis=-3))


def _undefined_results(products: Array, mask: Approx | None, shares: Approx, value: Array) -> Array:
    """A kernel may skip a hidden key, or multiply its NaN or Inf by zero. A NaN that is seen must show."""
    hidden = np.False_ if mask is None else mask.value == -math.inf if mask.is_real else ~mask.value
    hidden = np.broadcast_to(hidden, products.shape)

    def meets(keys: Array, values: Array) -> Array:
        return keys.astype(np.float32) @ values.astype(np.float32) > 0

    weightless = hidden | (shares.value <= shares.errors)
    unsure = (hidden & ~np.isfinite(products)).any(-1, keepdims=True) | meets(weightless, ~np.isfinite(value))
    seen = (~hidden & np.isnan(products)).any(-1, keepdims=True) | meets(~hidden, np.isnan(value))
    return unsure & ~seen  # type: ignore[no-any-return]


def _attended(query: Approx, keys: Approx, value: Approx, mask: Approx | None, dtype: str) -> Approx:
    scores = products = sums.matmul(query, keys)
    if mask is not None:
        scores = scores + mask if mask.is_real else maths.where(mask, scores, -math.inf)
    largest = sums.largest(scores, -1, keepdims=True).value
    blind = largest == -math.inf
    weights = maths.exp(scores - scores.like(np.where(blind, 0.0, largest)))  # any shift cancels
    total = sums.total(weights, -1, keepdims=True) + scores.like(blind.astype(np.float64))
    # The weights may enter the second product in the inputs' dtype, before or after they are normalised.
    shares = (weights / total).stored(dtype)
    result = sums.matmul(shares, value)
    if products.is_finite and value.is_finite:
        return result
    return result.undefined(_undefined_results(products.value, mask, shares, value.value))


def attention_cut(query: Tensor, key: Tensor, value: Tensor, mask: Tensor | None, **_: object) -> Cut | None:
    """Between samples or heads, if the three inputs have the same."""
    alike = query.shape[:-2] == key.shape[:-2] == value.shape[:-2]
    return before_last(2)(query, key, value, mask) if alike else None


@operator(
    "attention",
    outputs=attention_output,
    draw=draw_attention,
    work=attention_work,
    cut=attention_cut,
)
def scaled_dot_product_attention(
    query: Approx,
    key: Approx,
    value: Approx,
    attn_mask: Approx | None = None,
    *,
    dropout_p: float = 0.0,
    is_causal: bool = False,
    scale: float | None = None,
    enable_gqa: bool = False,
) -> Approx:
    """softmax(query @ key.T * scale + attn_mask) @ value; zeros for a query that sees no key"""
    if enable_gqa:
        key, value = (_for_each_head(x, query.shape[-3]) for x in (key, value))
    factor = query.shape[-1] ** -0.5 if scale is None else float(scale)
    keys, parts = key.moved(lambda array: array.swapaxes(-1, -2)), []
    queries, count = query.shape[-2], key.shape[-2]
    # The scores may far outnumber the inputs' elements, so a few queries are taken at a time.
    for rows in stretches(
        queries, min(piece_count(math.prod(query.shape[:-1]) * count), queries // _FEWEST_QUERIES)
    ):
        mask = attn_mask
        if is_causal:
            mask = query.like(np.tri(rows.stop - rows.start, count, rows.start, bool))
        elif mask is not None and mask.shape[-2:-1] == (queries,):
            mask = mask[..., rows, :]
        parts.append(_attended(query[..., rows, :] * factor, keys, value, mask, query.dtype))
    return maths.concatenate(parts, -2) if len(parts) > 1 else parts[0]
