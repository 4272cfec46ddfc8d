"""Rules for products of matrices, and for attention."""

from string import ascii_letters

from cases.onnx.reading.site import Site, Value, only_if, rule


@rule("Gemm")
def gemm(n: Site, a: Value, b: Value, c: Value | None = None) -> Value:
    alpha, beta = n.attr("alpha"), n.attr("beta")
    a = n.permute(a, [1, 0]) if n.attr("transA") else a
    if n.attr("transB") and alpha == beta == 1 and (c is None or c.shape == b.shape[:1]):
        return n.call("linear", a, b, c)
    b = n.permute(b, [1, 0]) if n.attr("transB") else b
    if c:
        return n.call("addmm", c, a, b, alpha=alpha, beta=beta)
    y = n.call("matmul", a, b)
    return n.times(y, alpha)


@rule("Einsum")
def einsum(n: Site, *operands: Value) -> Value:
    """Ours wants every axis named, and the result spelt out."""
    given, arrow, result = n.attr("equation").replace(" ", "").partition("->")
    sides = given.split(",")
    unnamed = [x.ndim - len(side.replace("...", "")) for x, side in zip(operands, sides, strict=True)]
    spare = "".join(letter for letter in ascii_letters if letter not in given)[: max(unnamed)]
    if not arrow:
        result = "..." + "".join(sorted(one for one in given if one.isalpha() and given.count(one) == 1))
    sides = [
        side.replace("...", spare[len(spare) - count :]) for side, count in zip(sides, unnamed, strict=True)
    ]
    return n.call("einsum", list(operands), equation=f"{','.join(sides)}->{result.replace('...', spare)}")


def _in_heads(n: Site, x: Value, heads: int) -> Value:
    """As [batch, head, position, width]. A tensor of three axes has its heads side by side in the last."""
    return x if x.ndim == 4 else n.permute(n.reshape(x, [*x.shape[:2], heads, -1]), [0, 2, 1, 3])


def _heads_like(n: Site, y: Value, given: Value) -> Value:
    return y if given.ndim == 4 else n.reshape(n.permute(y, [0, 2, 1, 3]), [*given.shape[:2], -1])


@rule("Attention")
def attention(
    n: Site, query: Value, key: Value, value: Value, mask: Value | None = None, *cache: Value | None
) -> Value:
    only_if(not any(cache), "Attention with a cache")
    q = _in_heads(n, query, n.attr("q_num_heads"))
    k, v = (_in_heads(n, x, n.attr("kv_num_heads")) for x in (key, value))
    only_if(mask is None or mask.shape[-1] == k.shape[2], "Attention with a mask shorter than the keys")
    attrs = {"is_causal": bool(n.attr("is_causal")), "scale": n.attr("scale")}
    # ONNX's tests allow float16 one rounding, where a fused kernel may also round its weights.
    wide = [x and (n.cast(x, "float32") if x.dtype == "float16" else x) for x in (q, k, v, mask)]
    y = n.call("scaled_dot_product_attention", *wide, enable_gqa=q.shape[1] != k.shape[1], **attrs)
    return _heads_like(n, n.cast(y, query.dtype), query)


@rule("RotaryEmbedding")
def rotary_embedding(n: Site, given: Value, cos: Value, sin: Value, positions: Value | None = None) -> Value:
    x = _in_heads(n, given, n.attr("num_heads"))
    width, interleaved = n.attr("rotary_embedding_dim") or x.shape[-1], n.attr("interleaved")
    tables = [n.call("index", table, [positions]) if positions else table for table in (cos, sin)]
    cos, sin = (n.reshape(table, [table.shape[0], 1, *table.shape[1:]]) for table in tables)
    spans = [(0, width, 2), (1, width, 2)] if interleaved else [(0, width // 2, 1), (width // 2, width, 1)]
    a, b = (n.call("slice", x, dim=3, start=start, end=end, step=step) for start, end, step in spans)
    real = n.call("sub", n.call("mul", a, cos), n.call("mul", b, sin))
    imaginary = n.call("add", n.call("mul", a, sin), n.call("mul", b, cos))
    y = n.reshape(n.call("stack", [real, imaginary], dim=4 if interleaved else 3), [*x.shape[:3], width])
    if width < x.shape[-1]:
        y = n.call("cat", [y, n.call("slice", x, dim=3, start=width)], dim=3)
    return _heads_like(n, y, given)
