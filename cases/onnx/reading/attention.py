"""Rules for attention and rotary embeddings: ONNX's own, and onnxruntime's."""

from collections.abc import Sequence
from itertools import accumulate, pairwise

import numpy as np

from cases.onnx.reading.site import Site, Value, contrib_rule, only_if, rule

Cache = Sequence[Value | None]  # of keys, and of values


def _in_heads(n: Site, x: Value, heads: int) -> Value:
    """As [batch, head, position, width]. A tensor of three axes has its heads side by side in the last."""
    return x if x.ndim == 4 else n.permute(n.reshape(x, [*x.shape[:2], heads, -1]), [0, 2, 1, 3])


def _heads_like(n: Site, y: Value, given: Value) -> Value:
    return y if given.ndim == 4 else n.reshape(n.permute(y, [0, 2, 1, 3]), [*given.shape[:2], -1])


def _after(n: Site, past: Value | None, x: Value) -> Value:
    return n.call("cat", [past, x], dim=2) if past and past.shape[2] else x


def _parts(n: Site, x: Value, widths: Sequence[int]) -> list[Value]:
    return [n.call("slice", x, dim=-1, start=a, end=b) for a, b in pairwise(accumulate(widths, initial=0))]


def _with_causal_mask(n: Site, mask: Value | None, queries: int, keys: int, past: int) -> Value:
    visible = n.constant(np.tri(queries, keys, past), "bool")
    if mask is None:
        return visible
    if mask.dtype == "bool":
        return n.call("logical_and", visible, mask)
    return n.call("where", visible, mask, n.constant(-np.inf, mask.dtype))


def _attend(n: Site, q: Value, k: Value, v: Value, mask: Value | None, *, causal_after: int | None) -> Value:
    """`causal_after` is the number of keys that come before the first query, if the attention is causal."""
    if causal_after is not None and (mask or causal_after):
        mask, causal_after = _with_causal_mask(n, mask, q.shape[2], k.shape[2], causal_after), None
    attrs = {"is_causal": causal_after is not None, "scale": n.attr("scale") or None}
    # ONNX's tests allow float16 one rounding, where a fused kernel may also round its weights.
    wide = [x and (n.cast(x, "float32") if x.dtype == "float16" else x) for x in (q, k, v, mask)]
    y = n.call("scaled_dot_product_attention", *wide, enable_gqa=q.shape[1] != k.shape[1], **attrs)
    return n.cast(y, q.dtype)


def _cached(n: Site, cache: Cache, k: Value, v: Value) -> tuple[Value, Value, int]:
    """All keys and values, and how many of them are past ones."""
    past_key, past_value, *_ = *cache, None, None
    return _after(n, past_key, k), _after(n, past_value, v), past_key.shape[2] if past_key else 0


@rule("Attention")
def attention(
    n: Site, query: Value, key: Value, value: Value, mask: Value | None = None, *cache: Value | None
) -> list[Value]:
    only_if(not any(cache[2:]), "Attention with the lengths of padded keys")
    q = _in_heads(n, query, n.attr("q_num_heads"))
    k, v, past = _cached(n, cache, *(_in_heads(n, x, n.attr("kv_num_heads")) for x in (key, value)))
    only_if(mask is None or mask.shape[-1] == k.shape[2], "Attention with a mask shorter than the keys")
    y = _attend(n, q, k, v, mask, causal_after=past if n.attr("is_causal") else None)
    return [_heads_like(n, y, query), k, v]


def _padding_and_bias(n: Site, k: Value, padding: Value | None, bias: Value | None) -> Value | None:
    """onnxruntime's mask holds each sequence's length, or a 0 for each key to leave out."""
    filtered = n.attr("mask_filter_value", -10000.0)
    if padding is None:
        return bias
    batch, keys = k.shape[0], k.shape[2]
    if padding.shape == (batch,):
        kept = n.call("lt", n.constant(range(keys), padding.dtype), n.reshape(padding, [batch, 1]))
    else:
        only_if(padding.ndim in (2, 3), f"{n.kind} with this form of mask")
        kept = n.call("gt", padding, n.constant(0, padding.dtype))
    kept = n.reshape(kept, [batch, 1, -1, keys])
    added = n.call("where", kept, n.constant(0, k.dtype), n.constant(filtered, k.dtype))
    return n.call("add", added, bias) if bias else added


def _attend_padded(
    n: Site, parts: Sequence[Value], padding: Value | None, bias: Value | None, cache: Cache
) -> list[Value]:
    q, *new = (_in_heads(n, x, n.attr("num_heads")) for x in parts)
    k, v, past = _cached(n, cache, *new)
    mask = _padding_and_bias(n, k, padding, bias)
    y = _attend(n, q, k, v, mask, causal_after=past if n.attr("unidirectional") else None)
    return [_heads_like(n, y, parts[0]), k, v]


@contrib_rule("Attention")
def projecting_attention(
    n: Site,
    x: Value,
    weights: Value,
    bias: Value | None = None,
    padding: Value | None = None,
    past: Value | None = None,
    score_bias: Value | None = None,
) -> list[Value]:
    """Its past and its present are the keys and the values stacked."""
    joined = n.call("matmul", x, weights)
    joined = n.call("add", joined, bias) if bias else joined
    parts = _parts(n, joined, n.attr("qkv_hidden_sizes") or [weights.shape[1] // 3] * 3)
    halves = [n.call("slice", past, dim=0, start=at, end=at + 1) for at in (0, 1)] if past else []
    y, k, v = _attend_padded(n, parts, padding, score_bias, [n.reshape(one, one.shape[1:]) for one in halves])
    return [y, n.call("stack", [k, v], dim=0)] if n.wanted > 1 else [y]


@contrib_rule("MultiHeadAttention")
def multi_head_attention(
    n: Site,
    query: Value,
    key: Value | None = None,
    value: Value | None = None,
    bias: Value | None = None,
    padding: Value | None = None,
    score_bias: Value | None = None,
    *cache: Value | None,
) -> list[Value]:
    parts = [x for x in (query, key, value) if x]
    only_if(len(parts) == 3 and not any(cache[2:]), "MultiHeadAttention with packed inputs or a shared cache")
    if bias:
        only_if(all(x.ndim == 3 for x in parts), "MultiHeadAttention with a bias for keys that are in heads")
        biases = _parts(n, bias, [x.shape[-1] for x in parts])
        parts = [n.call("add", *pair) for pair in zip(parts, biases, strict=True)]
    return _attend_padded(n, parts, padding, score_bias, cache)


@contrib_rule("GroupQueryAttention")
def group_query_attention(
    n: Site,
    query: Value,
    key: Value | None,
    value: Value | None,
    past_key: Value | None,
    past_value: Value | None,
    last_positions: Value,
    total_length: Value,
    *tables: Value | None,
) -> list[Value]:
    heads = n.attr("num_heads"), n.attr("kv_num_heads"), n.attr("kv_num_heads")
    width = query.shape[-1] // sum(heads)
    parts = [query, key, value] if key and value else _parts(n, query, [count * width for count in heads])
    q, k, v = (_in_heads(n, *pair) for pair in zip(parts, heads, strict=True))
    past = past_key.shape[2] if past_key else 0
    total = past + q.shape[2]
    is_full = (n.known(last_positions) == total - 1).all() and n.known(total_length).item() == total
    only_if(is_full, "GroupQueryAttention with padded sequences, or with room in its cache")
    only_if(
        n.attr("local_window_size", -1) == -1 and not n.attr("softcap"), "a window or a cap on the scores"
    )
    only_if(
        not (any(tables[2:]) or n.attr("smooth_softmax", 0) == 1), "GroupQueryAttention with further terms"
    )
    interleaved = n.attr("rotary_interleaved")
    if n.attr("do_rotary"):
        positions = n.constant([range(past, total)], "int64")
        cos, sin = (n.call("index", table, [positions]) for table in tables[:2])
        q, k = (_rotated(n, x, cos, sin, interleaved) for x in (q, k))
    k, v, _ = _cached(n, (past_key, past_value), k, v)
    return [_heads_like(n, _attend(n, q, k, v, None, causal_after=past), query), k, v]


def _rotated(n: Site, x: Value, cos: Value, sin: Value, interleaved: object) -> Value:
    """`x` is in heads, and the tables have a row for each of its positions."""
    width = 2 * cos.shape[-1]
    cos, sin = (n.reshape(table, [table.shape[0], 1, *table.shape[1:]]) for table in (cos, sin))
    spans = [(0, width, 2), (1, width, 2)] if interleaved else [(0, width // 2, 1), (width // 2, width, 1)]
    a, b = (n.call("slice", x, dim=3, start=start, end=end, step=step) for start, end, step in spans)
    real = n.call("sub", n.call("mul", a, cos), n.call("mul", b, sin))
    imaginary = n.call("add", n.call("mul", a, sin), n.call("mul", b, cos))
    y = n.reshape(n.call("stack", [real, imaginary], dim=4 if interleaved else 3), [*x.shape[:3], width])
    return n.call("cat", [y, n.call("slice", x, dim=3, start=width)], dim=3) if width < x.shape[-1] else y


@rule("RotaryEmbedding")
def rotary_embedding(n: Site, given: Value, cos: Value, sin: Value, positions: Value | None = None) -> Value:
    x = _in_heads(n, given, n.attr("num_heads") or given.shape[-1] // (2 * cos.shape[-1]))
    width = n.attr("rotary_embedding_dim") or x.shape[-1]
    only_if(width == 2 * cos.shape[-1], "RotaryEmbedding with tables of another width")
    cos, sin = (n.call("index", table, [positions]) if positions else table for table in (cos, sin))
    return _heads_like(n, _rotated(n, x, cos, sin, n.attr("interleaved")), given)


@contrib_rule("RotaryEmbedding")
def rotary_embedding_at(n: Site, given: Value, positions: Value, cos: Value, sin: Value) -> Value:
    if positions.ndim < 2:  # only the first is given
        positions = n.constant([n.listed(positions)[0] + np.arange(given.shape[-2])], "int64")
    return rotary_embedding(n, given, cos, sin, positions)
