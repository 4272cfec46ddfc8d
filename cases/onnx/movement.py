"""The ONNX forms of operators that only move or resample data."""

from cases.defining.windows import per_axis
from cases.onnx.builder import Builder, Value, common_dtype, inexpressible
from cases.onnx.forms import form

_FAR = 2**63 - 1  # ONNX's way to say "to the end"
_PAD_MODES = {"constant": "constant", "reflect": "reflect", "replicate": "edge", "circular": "wrap"}


@form()
def reshape(b: Builder, x: Value, *, shape: list[int]) -> Value:
    if -1 in shape:
        b.exact_unless("empty", "a reshape with -1")
    return b.node("Reshape", x, b.constant(shape), allowzero=int(0 in shape))


@form()
def flatten(b: Builder, x: Value, *, start_dim: int, end_dim: int) -> Value:
    b.exact_unless("empty", "a reshape with -1")
    rank = max(x.ndim, 1)
    before = b.node("Shape", x, gives="int64", end=start_dim % rank)
    after = b.node("Shape", x, gives="int64", start=end_dim % rank + 1)
    return b.node("Reshape", x, b.node("Concat", before, b.constant([-1]), after, axis=0))


@form()
def unsqueeze(b: Builder, x: Value, *, dim: int) -> Value:
    return b.unsqueezed(x, dim)


@form()
def squeeze(b: Builder, x: Value, *, dim: int | None) -> Value:
    if dim is not None and (not x.ndim or x.shape[dim] != 1):
        inexpressible("squeezing an axis that may be longer than 1")
    return b.node("Squeeze", x) if dim is None else b.squeezed(x, dim)


@form()
def permute(b: Builder, x: Value, *, dims: list[int]) -> Value:
    return b.node("Transpose", x, perm=[dim % x.ndim for dim in dims] or None)


@form()
def transpose(b: Builder, x: Value, *, dim0: int, dim1: int) -> Value:
    dims = list(range(x.ndim))
    if dims:
        dims[dim0], dims[dim1] = dims[dim1], dims[dim0]
    return permute(b, x, dims=dims)


@form()
def broadcast_to(b: Builder, x: Value, *, size: list[int]) -> Value:
    return b.node("Expand", x, b.constant(size))


@form()
def slice_(b: Builder, x: Value, *, dim: int, start: int | None, end: int | None, step: int) -> Value:
    numbers = start or 0, _FAR if end is None else end, dim, step
    return b.node("Slice", x, *[b.constant([number]) for number in numbers])


@form()
def flip(b: Builder, x: Value, *, dims: list[int]) -> Value:
    if not (x.ndim and dims):
        return x
    starts, ends, steps = (b.constant([number] * len(dims)) for number in (-1, -_FAR, -1))
    return b.node("Slice", x, starts, ends, b.constant(dims), steps)


@form()
def tile(b: Builder, x: Value, *, dims: list[int]) -> Value:
    copies = [1] * (x.ndim - len(dims)) + dims
    return b.node("Tile", b.unsqueezed(x, *range(len(dims) - x.ndim)), b.constant(copies))


@form()
def cat(b: Builder, tensors: list[Value], *, dim: int) -> Value:
    if len({x.ndim for x in tensors}) > 1:
        inexpressible("cat with an empty vector among tensors of another rank")
    dtype = common_dtype(*tensors)
    return b.node("Concat", *[b.cast(x, dtype) for x in tensors], axis=dim)


@form()
def stack(b: Builder, tensors: list[Value], *, dim: int) -> Value:
    return cat(b, [b.unsqueezed(x, dim) for x in tensors], dim=dim)


@form()
def pad(b: Builder, x: Value, *, pad: list[int], mode: str, value: float | None) -> Value:
    if not x.ndim:
        inexpressible("pad of a 0-d tensor")
    untouched = [0] * (x.ndim - len(pad) // 2)
    sides = b.constant([*untouched, *pad[::2][::-1], *untouched, *pad[1::2][::-1]])
    return b.node("Pad", x, sides, b.constant(value, x.dtype) if value else None, mode=_PAD_MODES[mode])


@form()
def interpolate(
    b: Builder,
    x: Value,
    *,
    size: int | list[int] | None,
    scale_factor: float | list[float] | None,
    mode: str,
    align_corners: bool | None,
) -> Value:
    b.exact_unless("empty", "Resize")
    axes = list(range(2, x.ndim))
    if mode == "nearest":
        attrs = {"coordinate_transformation_mode": "asymmetric", "nearest_mode": "floor"}
    elif mode == "nearest-exact":
        attrs = {"coordinate_transformation_mode": "half_pixel", "nearest_mode": "round_prefer_ceil"}
    else:
        corners = "align_corners" if align_corners else "half_pixel"
        attrs = {"coordinate_transformation_mode": corners, "mode": "linear"}
    if size is not None:
        leading = b.node("Shape", x, gives="int64", end=2)
        sizes = b.node("Concat", leading, b.constant(per_axis("size", size, len(axes))), axis=0)
        return b.node("Resize", x, None, None, sizes, gives=x.dtype, **attrs)
    factors = per_axis("scale_factor", scale_factor, len(axes))
    if any(factor != int(factor) for factor in factors):
        inexpressible("a fractional scale_factor, which it rounds to float32 and applies in its own way")
    return b.node("Resize", x, None, b.constant([1, 1, *factors], "float32"), gives=x.dtype, **attrs)
