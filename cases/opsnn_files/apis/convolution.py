"""Convolutions and their gradients."""

from typing import Any

from cases.opsnn_files.entry import Entry
from cases.opsnn_files.language import Apis, MappedCall, call, channels_first, only, optional, permuted
from cases.tensor import Tensor


def paired(pads: list[int], axes: int) -> list[Any]:
    """Padding that may give both sides of each axis in turn."""
    return [pads[at : at + 2] for at in range(0, len(pads), 2)] if len(pads) == 2 * axes else pads


def spatial(values: list[int], axes: int, layout: str) -> list[int]:
    """A kernel's attribute that may have an entry for the batch and the channels too."""
    if len(values) != axes + 2:
        return values
    return values[1:-1] if layout.upper().endswith("C") else values[2:]


def convolution(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    stride: list[int],
    padding: list[int],
    dilation: list[int],
    transposed: bool = False,
    output_padding: Any = 0,
    groups: int = 1,
) -> MappedCall:
    axes, inputs = weight.ndim - 2, (x, weight, optional(bias))
    window = {"stride": stride, "padding": paired(padding, axes), "dilation": dilation, "groups": groups}
    if transposed:
        return call(f"conv_transpose{axes}d", *inputs, **window, output_padding=output_padding)
    return call(f"conv{axes}d", *inputs, **window)


def depthwise(
    x: Tensor,
    weight: Tensor,
    kernel_size: list[int],
    bias: Tensor | None,
    stride: list[int],
    padding: list[int],
    dilation: list[int],
) -> MappedCall:
    only("a kernel_size other than the weight's", tuple(kernel_size), weight.shape[2:])
    return convolution(x, weight, bias, stride, padding, dilation, groups=x.shape[1])


def convolution_kernel(
    entry: Entry,
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    scale: Tensor | None = None,
    offset: Tensor | None = None,
    offset_w: Tensor | None = None,
    *,
    strides: list[int],
    pads: Any = (0,),
    dilations: Any = (1,),
    groups: int = 1,
    data_format: str | None = None,
    offset_x: int = 0,
    pad_mode: str = "SPECIFIC",
) -> MappedCall:
    """conv2d_v2 has only offset_w after its bias."""
    for name, tensor in (("scale", scale), ("offset", offset), ("offset_w", offset_w)):
        only(name, tensor, None)
    only("offset_x", offset_x, 0)
    only("pad_mode", pad_mode, "SPECIFIC", "VALID")
    layout, axes = data_format or entry.layout, x.ndim - 2
    if layout.endswith("C"):  # the filters then have their taps first
        x, weight = channels_first(x, layout), permuted(weight, -1, -2, *range(axes))
    steps, gaps = (spatial(list(values), axes, layout) for values in (strides, dilations))
    return convolution(
        x, weight, bias, steps, [0] if pad_mode == "VALID" else list(pads), gaps, groups=groups
    )


def convolution_backward(
    grad: Tensor,
    x: Tensor,
    weight: Tensor,
    bias_sizes: list[int] | None,
    stride: list[int],
    padding: list[int],
    dilation: list[int],
    transposed: bool,
    output_padding: list[int],
    groups: int,
    output_mask: list[bool],
) -> MappedCall:
    window = {"stride": stride, "padding": padding, "dilation": dilation, "output_padding": output_padding}
    attrs = {"transposed": bool(transposed), "groups": groups, "output_mask": list(map(bool, output_mask))}
    return MappedCall(
        "convolution_backward", (grad, x, weight), {"bias_sizes": bias_sizes, **window, **attrs}
    )


def conv_tbc_backward(grad: Tensor, x: Tensor, weight: Tensor, bias: Tensor, pad: int) -> MappedCall:
    views = permuted(grad, 1, 2, 0), permuted(x, 1, 2, 0), permuted(weight, 2, 1, 0)
    return convolution_backward(*views, list(bias.shape), [1], [pad], [1], False, [0], 1, [True] * 3)


def quant_convolution(
    x: Tensor, weight: Tensor, bias: Tensor, scale: Tensor, _offset: Tensor, *rest: Any
) -> MappedCall:
    """The offset and the rounding belong to an int8 result, which no file asks for."""
    stride, padding, dilation, transposed, _, groups = rest[:6]
    only("transposed", transposed, False)
    window = convolution(x, weight, None, stride, padding, dilation, groups=groups).attrs
    dtype = "bfloat16" if bias.dtype == "bfloat16" else "float16"
    return call("quant_convolution", x, weight, scale, bias, **window, output_dtype=dtype)


def deformable(
    x: Tensor, weight: Tensor, offset: Tensor, bias: Tensor | None, _kernel: list[int], *rest: Any
) -> MappedCall:
    stride, padding, dilation, groups, deformable_groups, modulated = rest
    only("modulated", modulated, True)
    window = convolution(x, weight, None, stride[2:], padding, dilation[2:], groups=groups).attrs
    return call(
        "deformable_conv2d", x, offset, weight, optional(bias), **window, offset_groups=deformable_groups
    )


APIS: Apis = {
    "aclnnQuantConvolution": quant_convolution,
    "aclnnDeformableConv2d": deformable,
    "aclnnConvolution torch.ops.aten.convolution": convolution,
    "aclnnConvDepthwise2d": depthwise,
    "conv2dv2 conv2d_v2 conv3dv2 conv3d_v2": convolution_kernel,
    "aclnnConvolutionBackward": convolution_backward,
    "aclnnConvTbc": lambda x, weight, bias, pad: call("conv_tbc", x, weight, bias, pad=pad),
    "aclnnConvTbcBackward": conv_tbc_backward,
}
