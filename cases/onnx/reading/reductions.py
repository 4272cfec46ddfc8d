"""Rules for operators that reduce, accumulate or rank along axes."""

from cases.onnx.pairs import REDUCTIONS
from cases.onnx.reading.site import Site, Value, rule

_REDUCING = {node: op for op, node in REDUCTIONS.items()}


@rule(*_REDUCING, "ReduceL1", "ReduceL2", "ReduceSumSquare", "ReduceLogSum")
def reduction(n: Site, x: Value, axes: Value | None = None) -> Value:
    dims, keepdim = n.listed(axes, "axes"), bool(n.attr("keepdims"))
    reduces = not (n.attr("noop_with_empty_axes") and not dims) and x.ndim
    over = {"dim": dims or list(range(x.ndim)), "keepdim": keepdim}
    if n.kind in ("ReduceL1", "ReduceL2"):
        return n.call("vector_norm", x, ord=int(n.kind[-1]), **over) if reduces else n.call("abs", x)
    y = n.call("mul", x, x) if n.kind == "ReduceSumSquare" else x
    if reduces and n.kind == "ReduceProd":  # ours takes one axis
        for axis in sorted((axis % x.ndim for axis in dims or range(x.ndim)), reverse=True):
            y = n.call("prod", y, dim=axis, keepdim=keepdim)
    elif reduces:
        y = n.call(_REDUCING.get(n.kind, "sum"), y, **over)
    return n.cast(n.call("log", y) if n.kind == "ReduceLogSum" else y, x.dtype)


@rule("ArgMax", "ArgMin")
def position(n: Site, x: Value) -> Value:
    axis, backwards = n.attr("axis"), n.attr("select_last_index")
    searched = n.call("flip", x, dims=[axis]) if backwards else x
    found = n.call(n.kind.lower(), searched, dim=axis, keepdim=bool(n.attr("keepdims")))
    if not backwards:
        return found
    return n.cast(n.call("sub", n.constant(x.shape[axis] - 1, "int32"), n.cast(found, "int32")), "int64")


@rule("CumSum")
def cumsum(n: Site, x: Value, axis: Value) -> Value:
    dim, backwards = n.listed(axis)[0] % x.ndim, n.attr("reverse")
    y = n.call("flip", x, dims=[dim]) if backwards else x
    if n.attr("exclusive"):
        y = n.call("pad", y, pad=[*[0, 0] * (x.ndim - 1 - dim), 1, -1])
    y = n.cast(n.call("cumsum", y, dim=dim), x.dtype)
    return n.call("flip", y, dims=[dim]) if backwards else y


@rule("TopK")
def topk(n: Site, x: Value, k: Value) -> list[Value]:
    n.attr("sorted")  # a sorted result serves for either
    return n.calls("topk", x, k=n.listed(k)[0], dim=n.attr("axis"), largest=bool(n.attr("largest")))
