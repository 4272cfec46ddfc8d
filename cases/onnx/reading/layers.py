"""Rules for products, convolutions, pooling and normalisations."""

import math
from typing import Any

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
    return y if alpha == 1 else n.call("mul", y, n.constant(alpha, y.dtype))


@rule("MatMulInteger")
def integer_product(n: Site, a: Value, b: Value, *zeros: Value | None) -> Value:
    only_if(not any(zero and n.known(zero).any() for zero in zeros), "MatMulInteger with a zero point")
    rows = n.reshape(a, [math.prod(a.shape[:-1]), a.shape[-1]])
    return n.reshape(n.call("int_mm", rows, b), [*a.shape[:-1], b.shape[-1]])


def _window(n: Site, x: Value, kernel: list[int]) -> dict[str, Any]:
    axes, mode = x.ndim - 2, n.attr("auto_pad")
    only_if(1 <= axes <= 3, f"{n.kind} over {axes} axes")
    stride, dilation = n.attr("strides") or [1] * axes, n.attr("dilations") or [1] * axes
    pads = n.attr("pads") or [0] * 2 * axes
    sides = [[pads[axis], pads[axes + axis]] for axis in range(axes)]
    if mode.startswith("SAME"):
        for axis, extent in enumerate(x.shape[2:]):
            reach = (-(-extent // stride[axis]) - 1) * stride[axis] + (kernel[axis] - 1) * dilation[axis] + 1
            total = max(reach - extent, 0)
            sides[axis] = sorted([total // 2, total - total // 2], reverse=mode == "SAME_LOWER")
    even = all(before == after for before, after in sides)
    return {"stride": stride, "padding": [side[0] for side in sides] if even else sides, "dilation": dilation}


@rule("Conv", "ConvTranspose")
def convolution(n: Site, x: Value, weight: Value, bias: Value | None = None) -> Value:
    window = _window(n, x, n.attr("kernel_shape") or list(weight.shape[2:])) | {"groups": n.attr("group")}
    if n.kind == "Conv":
        return n.call(f"conv{x.ndim - 2}d", x, weight, bias, **window)
    only_if(not n.attr("auto_pad").startswith("SAME"), "ConvTranspose with automatic padding")
    extra = n.attr("output_padding", 0)
    return n.call(f"conv_transpose{x.ndim - 2}d", x, weight, bias, output_padding=extra, **window)


@rule("MaxPool", "AveragePool")
def pool(n: Site, x: Value) -> Value:
    kernel = n.attr("kernel_shape")
    window = _window(n, x, kernel)
    window.update(kernel_size=kernel, ceil_mode=bool(n.attr("ceil_mode")))
    if n.kind == "MaxPool":
        return n.call(f"max_pool{x.ndim - 2}d", x, **window)
    only_if(set(window.pop("dilation")) == {1}, "AveragePool with dilation")
    return n.call(f"avg_pool{x.ndim - 2}d", x, count_include_pad=bool(n.attr("count_include_pad")), **window)


@rule("GlobalAveragePool", "GlobalMaxPool")
def global_pool(n: Site, x: Value) -> Value:
    return n.call("amax" if "Max" in n.kind else "mean", x, dim=list(range(2, x.ndim)), keepdim=True)


@rule("BatchNormalization")
def batch_norm(n: Site, x: Value, weight: Value, bias: Value, mean: Value, variance: Value) -> Value:
    n.attr("momentum")  # it matters only in training
    return n.call("batch_norm", x, mean, variance, weight, bias, eps=n.attr("epsilon"))


@rule("InstanceNormalization")
def instance_norm(n: Site, x: Value, weight: Value, bias: Value) -> Value:
    return n.call("instance_norm", x, None, None, weight, bias, eps=n.attr("epsilon"))


@rule("GroupNormalization")
def group_norm(n: Site, x: Value, weight: Value, bias: Value) -> Value:
    return n.call("group_norm", x, weight, bias, num_groups=n.attr("num_groups"), eps=n.attr("epsilon"))


@rule("LayerNormalization", "RMSNormalization")
def row_norm(n: Site, x: Value, *parameters: Value | None) -> list[Value]:
    row = x.shape[n.attr("axis") :]
    op = "rms_norm" if n.kind[0] == "R" else "layer_norm" if n.wanted == 1 else "layer_norm_with_rstd"
    whole = [
        p if p is None or p.shape == row else n.call("broadcast_to", p, size=list(row)) for p in parameters
    ]
    return n.calls(op, x, *whole, normalized_shape=list(row), eps=n.attr("epsilon"))


@rule("Resize")
def resize(
    n: Site, x: Value, roi: Value | None = None, scales: Value | None = None, sizes: Value | None = None
) -> Value:
    axes = [axis % x.ndim for axis in n.attr("axes") or range(x.ndim)]
    factors = [x.shape[axis] * f for axis, f in zip(axes, n.listed(scales) or (), strict=False)]
    wanted = dict(zip(axes, n.listed(sizes) or factors, strict=False))
    shape = [wanted.get(axis, extent) for axis, extent in enumerate(x.shape)]
    only_if(all(extent == int(extent) for extent in shape), "Resize by a scale that gives no whole size")
    only_if(3 <= x.ndim <= 5 and tuple(shape[:2]) == x.shape[:2], "Resize of the batch or the channels")
    mode, grid, rounding = n.attr("mode"), n.attr("coordinate_transformation_mode"), n.attr("nearest_mode")
    size = [int(extent) for extent in shape[2:]]
    if grid == "pytorch_half_pixel" and min(size) > 1:
        grid = "half_pixel"
    if mode == "linear" and grid in ("half_pixel", "align_corners"):
        name = ("linear", "bilinear", "trilinear")[x.ndim - 3]
        return n.call("interpolate", x, size=size, mode=name, align_corners=grid == "align_corners")
    multiple = all(new % old == 0 for new, old in zip(size, x.shape[2:], strict=True))
    repeats = multiple and grid == "half_pixel" and rounding.startswith("round")
    only_if(
        mode == "nearest" and (repeats or (grid, rounding) == ("asymmetric", "floor")), "this kind of Resize"
    )
    return n.call("interpolate", x, size=size)
