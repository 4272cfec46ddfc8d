"""Rules for operators that only move data, or tell of shapes."""

import math
from itertools import accumulate

import numpy as np

from cases.dtypes import is_float
from cases.onnx.reading.site import MOST_ELEMENTS, Site, Value, only_if, rule

_PADDING_MODES = {"constant": "constant", "reflect": "reflect", "edge": "replicate", "wrap": "circular"}


@rule("Identity")
def identity(n: Site, x: Value) -> Value:
    return x


@rule("Dropout")
def dropout(n: Site, x: Value, ratio: Value | None = None, training: Value | None = None) -> list[Value]:
    only_if(not (training and n.known(training).any()), "Dropout in training")
    n.attr("ratio"), n.attr("seed")
    return [x, n.constant(np.ones(x.shape), "bool")] if n.wanted > 1 else [x]


@rule("Shape")
def shape_of(n: Site, x: Value) -> Value:
    return n.constant(x.shape[n.attr("start") : n.attr("end")], "int64")


@rule("Size")
def size_of(n: Site, x: Value) -> Value:
    return n.constant(math.prod(x.shape), "int64")


@rule("ConstantOfShape")
def filled(n: Site, shape: Value) -> Value:
    value = n.attr("value", np.zeros(1, np.float32))
    return n.call("broadcast_to", n.constant(value.item(), value.dtype.name), size=n.listed(shape))


@rule("Range")
def counting(n: Site, *limits: Value) -> Value:
    start, end, step = (n.known(one).item() for one in limits)
    only_if((end - start) / step <= MOST_ELEMENTS, "a Range so long")
    return n.constant(np.arange(start, end, step), limits[0].dtype)


@rule("Reshape")
def reshape(n: Site, x: Value, shape: Value) -> Value:
    copies = not n.attr("allowzero")
    sizes = [x.shape[axis] if size == 0 and copies else size for axis, size in enumerate(n.listed(shape))]
    return n.call("reshape", x, shape=sizes)


@rule("Flatten")
def flatten(n: Site, x: Value) -> Value:
    axis = n.attr("axis")
    return n.reshape(x, [math.prod(x.shape[:axis]), math.prod(x.shape[axis:])])


@rule("Squeeze")
def squeeze(n: Site, x: Value, axes: Value | None = None) -> Value:
    dropped = [axis % x.ndim for axis in n.listed(axes, "axes") or ()]
    return n.reshape(
        x, [size for at, size in enumerate(x.shape) if (at not in dropped if dropped else size != 1)]
    )


@rule("Unsqueeze")
def unsqueeze(n: Site, x: Value, axes: Value | None = None) -> Value:
    added, shape = n.listed(axes, "axes"), list(x.shape)
    for axis in sorted(axis % (x.ndim + len(added)) for axis in added):
        shape.insert(axis, 1)
    return n.reshape(x, shape)


@rule("Transpose")
def transpose(n: Site, x: Value) -> Value:
    return n.call("permute", x, dims=n.attr("perm") or list(range(x.ndim))[::-1])


@rule("Expand")
def expand(n: Site, x: Value, shape: Value) -> Value:
    return n.call("broadcast_to", x, size=list(np.broadcast_shapes(x.shape, n.listed(shape))))


@rule("Tile")
def tile(n: Site, x: Value, repeats: Value) -> Value:
    return n.call("tile", x, dims=n.listed(repeats))


@rule("Concat")
def concat(n: Site, *parts: Value) -> Value:
    return n.call("cat", list(parts), dim=n.attr("axis"))


@rule("Split")
def split(n: Site, x: Value, sizes: Value | None = None) -> list[Value]:
    axis, count = n.attr("axis"), n.attr("num_outputs") or len(n.layer.source.output)
    ends = list(accumulate(n.listed(sizes, "split") or [-(-x.shape[axis] // count)] * count))
    return [n.call("slice", x, dim=axis, start=a, end=b) for a, b in zip([0, *ends], ends, strict=False)]


@rule("Slice")
def slice_(
    n: Site, x: Value, starts: Value, ends: Value, axes: Value | None = None, steps: Value | None = None
) -> Value:
    firsts = n.listed(starts)
    dims, strides = n.listed(axes) or range(len(firsts)), n.listed(steps) or [1] * len(firsts)
    for axis, start, end, step in zip(dims, firsts, n.listed(ends), strides, strict=True):
        extent = x.shape[axis]
        start, end, _ = slice(max(start, -extent), end, step).indices(extent)
        if step < 0:
            x, start, end = n.call("flip", x, dims=[axis]), extent - 1 - start, extent - 1 - end
        x = n.call("slice", x, dim=axis, start=start, end=end, step=abs(step))
    return x


@rule("Pad")
def pad(n: Site, x: Value, pads: Value, value: Value | None = None, axes: Value | None = None) -> Value:
    widths, dims = n.listed(pads), n.listed(axes) or range(x.ndim)
    sides = {axis % x.ndim: widths[at :: len(dims)] for at, axis in enumerate(dims)}
    mode, last_first = (
        _PADDING_MODES[n.attr("mode")],
        [sides.get(axis, [0, 0]) for axis in range(x.ndim)][::-1],
    )
    while last_first and not any(last_first[-1]):
        last_first.pop()
    if not last_first:
        return x
    flat = [width for side in last_first for width in side]
    if mode == "constant":
        fill = (float if is_float(x.dtype) else int)((n.listed(value) or [0])[0])
        return n.call("pad", x, pad=flat, value=fill)
    kept = x.shape[: x.ndim - len(last_first)]  # ours wants one or two axes before the padded ones
    planes = x if len(kept) in (1, 2) else n.reshape(x, [math.prod(kept), *x.shape[len(kept) :]])
    y = n.call("pad", planes, pad=flat, mode=mode)
    return n.reshape(y, [*kept, *y.shape[-len(last_first) :]])


@rule("Trilu")
def triangle(n: Site, x: Value, k: Value | None = None) -> Value:
    keep = np.triu if n.attr("upper") else np.tril
    mask = keep(np.ones(x.shape[-2:], bool), (n.listed(k) or [0])[0])
    return n.call("where", n.constant(mask, "bool"), x, n.constant(0, x.dtype))


@rule("DepthToSpace")
def depth_to_space(n: Site, x: Value) -> Value:
    side, (batch, channels, height, width) = n.attr("blocksize"), x.shape
    depth, by_depth = channels // side**2, n.attr("mode") == "DCR"
    blocks = n.reshape(x, [batch, *([side, side, depth] if by_depth else [depth, side, side]), height, width])
    moved = n.permute(blocks, [0, 3, 4, 1, 5, 2] if by_depth else [0, 1, 4, 2, 5, 3])
    return n.reshape(moved, [batch, depth, height * side, width * side])


@rule("SpaceToDepth")
def space_to_depth(n: Site, x: Value) -> Value:
    side, (batch, channels, height, width) = n.attr("blocksize"), x.shape
    blocks = n.reshape(x, [batch, channels, height // side, side, width // side, side])
    moved = n.permute(blocks, [0, 1, 3, 5, 2, 4] if n.attr("mode") == "CRD" else [0, 3, 5, 1, 2, 4])
    return n.reshape(moved, [batch, -1, height // side, width // side])
