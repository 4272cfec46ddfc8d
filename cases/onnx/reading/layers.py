"""Rules for convolutions, pooling and normalisations."""

from typing import Any

from cases.onnx.reading.site import Site, Value, only_if, rule


def window_of(n: Site, x: Value, kernel: list[int]) -> dict[str, Any]:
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
    window = window_of(n, x, n.attr("kernel_shape") or list(weight.shape[2:])) | {"groups": n.attr("group")}
    if n.kind == "Conv":
        return n.call(f"conv{x.ndim - 2}d", x, weight, bias, **window)
    op, mode = f"conv_transpose{x.ndim - 2}d", n.attr("auto_pad")
    extra, wanted = n.attr("output_padding", 0), n.attr("output_shape")
    if mode.startswith("SAME") and not wanted:
        wanted = [extent * stride for extent, stride in zip(x.shape[2:], window["stride"], strict=True)]
    if not wanted and isinstance(window["padding"][0], int):
        return n.call(op, x, weight, bias, output_padding=extra, **window)
    y = n.call(op, x, weight, bias, output_padding=extra, **(window | {"padding": 0}))
    for axis in range(2, x.ndim):
        if wanted:
            surplus = y.shape[axis] - wanted[axis - x.ndim]
            only_if(surplus >= 0, "ConvTranspose to a shape larger than its windows reach")
            before = surplus // 2 if mode == "SAME_UPPER" else surplus - surplus // 2
            after = surplus - before
        else:
            before, after = window["padding"][axis - 2]
        y = n.call("slice", y, dim=axis, start=before, end=y.shape[axis] - after)
    return y


@rule("MaxPool", "AveragePool")
def pool(n: Site, x: Value) -> Value:
    kernel = n.attr("kernel_shape")
    window = window_of(n, x, kernel)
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
    groups, channels = n.attr("num_groups"), x.shape[1]
    if n.opset < 21:  # the parameters were by group
        columns = (n.reshape(one, [groups, 1]) for one in (weight, bias))
        spread = (n.call("broadcast_to", one, size=[groups, channels // groups]) for one in columns)
        weight, bias = (n.reshape(one, [channels]) for one in spread)
    return n.call("group_norm", x, weight, bias, num_groups=groups, eps=n.attr("epsilon"))


@rule("LayerNormalization", "RMSNormalization")
def row_norm(n: Site, x: Value, *parameters: Value | None) -> list[Value]:
    row = x.shape[n.attr("axis") :]
    op = "rms_norm" if n.kind[0] == "R" else "layer_norm" if n.wanted == 1 else "layer_norm_with_rstd"
    whole = [
        p if p is None or p.shape == row else n.call("broadcast_to", p, size=list(row)) for p in parameters
    ]
    return n.calls(op, x, *whole, normalized_shape=list(row), eps=n.attr("epsilon"))


@rule("LpNormalization")
def unit_length(n: Site, x: Value) -> Value:
    length = n.call("vector_norm", x, ord=n.attr("p"), dim=[n.attr("axis")], keepdim=True)
    return n.call("div", x, n.one_for_zero(length))
