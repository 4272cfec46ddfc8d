"""Rules for products of matrices."""

from string import ascii_letters

from cases.onnx.reading.site import Site, Value, rule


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
