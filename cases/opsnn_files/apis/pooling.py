"""Pooling and its gradients."""

from typing import Any

from cases.ops.pooling_gradients import any_indices
from cases.opsnn_files.apis.convolution import paired, spatial
from cases.opsnn_files.entry import Entry
from cases.opsnn_files.language import Apis, MappedCall, Mapping, call, channels_first, only
from cases.tensor import Tensor

Ints = list[int]


def window(axes: int, kernel_size: Ints, stride: Ints, padding: Ints, ceil_mode: Any) -> dict[str, Any]:
    return {
        "kernel_size": kernel_size,
        "stride": stride or kernel_size,
        "padding": paired(padding, axes),
        "ceil_mode": bool(ceil_mode),
    }


def max_pool(axes: int, *, indices: bool) -> Mapping:
    return lambda x, kernel_size, stride, padding, dilation, ceil_mode: call(
        f"max_pool{axes}d",
        x,
        **window(axes, kernel_size, stride, padding, ceil_mode),
        dilation=dilation,
        return_indices=indices or None,
    )


def avg_pool(axes: int) -> Mapping:
    return lambda x, kernel_size, stride, padding, ceil_mode, count_include_pad, divisor_override: call(
        f"avg_pool{axes}d",
        x,
        **window(axes, kernel_size, stride, padding, ceil_mode),
        count_include_pad=bool(count_include_pad),
        divisor_override=divisor_override or None,
    )


def gradient_of(forward: MappedCall, grad: Tensor, *rest: Tensor, suffix: str = "_backward") -> MappedCall:
    """aten's gradients have no defaults."""
    defaults = {"divisor_override": None} if forward.op.startswith("avg") else {}
    return MappedCall(forward.op + suffix, (grad, *forward.inputs, *rest), defaults | forward.attrs)


def avg_pool_backward(axes: int) -> Mapping:
    return lambda grad, x, kernel_size, stride, padding, ceil_mode, count_include_pad, divisor_override: (
        gradient_of(
            avg_pool(axes)(x, kernel_size, stride, padding, ceil_mode, count_include_pad, divisor_override),
            grad,
        )
    )


def places(grad: Tensor, x: Tensor, axes: int) -> Tensor:
    """The files' own indices have any shape and dtype, since their scripts replace them. So do we."""
    return any_indices(grad.shape, x.shape[-axes:])


def max_pool_backward(axes: int) -> Mapping:
    return lambda grad, x, indices, kernel_size, stride, padding, dilation, ceil_mode: gradient_of(
        max_pool(axes, indices=False)(x, kernel_size, stride, padding, dilation, ceil_mode),
        grad,
        places(grad, x, axes),
        suffix="_with_indices_backward",
    )


def adaptive_max_pool_backward(axes: int) -> Mapping:
    return lambda grad, x, indices, output_size=None: call(
        f"adaptive_max_pool{axes}d_backward", grad, x, places(grad, x, axes)
    )


def kernel_window(
    x: Tensor, axes: int, layout: str, ksize: Ints, strides: Ints, mode: str, pads: Any, ceil_mode: Any
) -> dict[str, Any]:
    """TensorFlow's way: `x` has its channels first, and the padding may follow from a `mode`."""
    kernel, steps = (spatial(list(values), axes, layout) for values in (ksize, strides))
    kernel, steps = (values * (axes // len(values)) for values in (kernel, steps))
    only("padding", mode.upper(), "CALCULATED", "VALID", "SAME")
    if mode.upper() == "CALCULATED":
        return window(axes, kernel, steps, list(pads), ceil_mode)
    sizes = zip(x.shape[-axes:], kernel, steps, strict=True)
    totals = [max(taps - 1 - (n - 1) % step, 0) * (mode.upper() == "SAME") for n, taps, step in sizes]
    return window(
        axes, kernel, steps, [side for total in totals for side in (total // 2, total - total // 2)], False
    )


def max_pool_kernel(
    x: Tensor,
    ksize: Ints,
    strides: Ints,
    pads: Any = (0,),
    ceil_mode: Any = False,
    *,
    padding_mode: str = "CALCULATED",
    padding: str | None = None,
    dilation: Any = (1,),
    data_format: str = "NCHW",
    global_pooling: bool = False,
) -> MappedCall:
    x, axes = channels_first(x, data_format), x.ndim - 2
    if global_pooling:
        return call(f"max_pool{axes}d", x, kernel_size=list(x.shape[2:]))
    attrs = kernel_window(x, axes, data_format, ksize, strides, padding or padding_mode, pads, ceil_mode)
    return call(f"max_pool{axes}d", x, **attrs, dilation=spatial(list(dilation), axes, data_format))


def max_pool_with_argmax_kernel(
    x: Tensor,
    *,
    ksize: Ints,
    strides: Ints,
    pads: Ints,
    dtype: int = 3,  # of the indices, which the row lists too
    dilation: Any = (1,),
    ceil_mode: bool = False,
    data_format: str = "NCHW",
) -> MappedCall:
    return max_pool(2, indices=True)(
        channels_first(x, data_format), ksize, strides, pads, list(dilation), ceil_mode
    )


def avg_pool3d_kernel(
    x: Tensor,
    *,
    ksize: Ints,
    strides: Ints,
    pads: Any = (0,),
    ceil_mode: bool = False,
    count_include_pad: bool = True,
    divisor_override: int = 0,
    data_format: str = "NDHWC",
    padding: str = "valid",  # not in the kernel's definition
) -> MappedCall:
    only("padding", padding.lower(), "valid")
    kernel, steps = spatial(ksize, 3, data_format), spatial(strides, 3, data_format)
    settings = list(pads), ceil_mode, count_include_pad, divisor_override
    return avg_pool(3)(channels_first(x, data_format), kernel, steps, *settings)


def avg_pool_kernel(
    x: Tensor, *, ksize: Ints, strides: Ints, padding: str, data_format: str = "NHWC"
) -> MappedCall:
    x = channels_first(x, data_format)
    attrs = kernel_window(x, 2, data_format, ksize, strides, padding, (0,), False)
    return call("avg_pool2d", x, **attrs, count_include_pad=False)


def adaptive_avg_pool2d_grad(grad: Tensor, *, orig_input_shape: Ints) -> MappedCall:
    return call("adaptive_avg_pool2d_backward", grad, Tensor(grad.dtype, tuple(orig_input_shape)))


def adaptive_avg_pool3d(
    entry: Entry, x: Tensor, output_size: Ints, *, data_format: str | None = None
) -> MappedCall:
    layout = data_format or ("NDHWC" if entry.is_kernel else "NCDHW")
    return call("adaptive_avg_pool3d", channels_first(x, layout), output_size=output_size)


def max_pool_api(
    x: Tensor, kernel_size: Ints, stride: Ints, auto_pad: int, padding: Ints, dilation: Ints, ceil_mode: int
) -> MappedCall:
    only("auto_pad", auto_pad, 0)
    return max_pool(2, indices=False)(x, kernel_size, stride, padding, dilation, ceil_mode)


APIS: Apis = {
    "aclnnMaxPool": max_pool_api,
    "aclnnMaxPool2dWithIndices": max_pool(2, indices=True),
    "aclnnMaxPool2dWithMask": max_pool(2, indices=False),  # its mask is the device's own, and has no golden
    "aclnnMaxPool3dWithArgmax": max_pool(3, indices=True),
    "aclnnMaxPoolV3 max_pool_v3 max_pool3_d": max_pool_kernel,
    "max_pool_with_argmax_v3": max_pool_with_argmax_kernel,
    "aclnnMaxPool2dWithIndicesBackward aclnnMaxPool2dWithMaskBackward": max_pool_backward(2),
    "aclnnMaxPool3dWithArgmaxBackward": max_pool_backward(3),
    "aclnnAvgPool2d": avg_pool(2),
    "aclnnAvgPool3d": avg_pool(3),
    "avg_pool": avg_pool_kernel,
    "avg_pool3_d": avg_pool3d_kernel,
    "aclnnAvgPool2dBackward": avg_pool_backward(2),
    "aclnnAvgPool3dBackward": avg_pool_backward(3),
    "aclnnAdaptiveAvgPool2d adaptive_avg_pool2d": lambda x, output_size: call(
        "adaptive_avg_pool2d", x, output_size=output_size
    ),
    "aclnnAdaptiveAvgPool3d adaptive_avg_pool3d": adaptive_avg_pool3d,
    "aclnnAdaptiveAvgPool2dBackward": lambda grad, x: call("adaptive_avg_pool2d_backward", grad, x),
    "aclnnAdaptiveAvgPool3dBackward": lambda grad, x: call("adaptive_avg_pool3d_backward", grad, x),
    "adaptive_avg_pool2d_grad": adaptive_avg_pool2d_grad,
    "adaptive_avg_pool3d_grad": lambda grad, x, *, data_format="NDHWC": call(
        "adaptive_avg_pool3d_backward", channels_first(grad, data_format), channels_first(x, data_format)
    ),
    "aclnnAdaptiveMaxPool2d": lambda x, output_size: call(
        "adaptive_max_pool2d", x, output_size=output_size, return_indices=True
    ),
    "aclnnAdaptiveMaxPool3d": lambda x, output_size: call(
        "adaptive_max_pool3d", x, output_size=output_size, return_indices=True
    ),
    "aclnnAdaptiveMaxPool2dBackward": adaptive_max_pool_backward(2),
    "aclnnAdaptiveMaxPool3dBackward": adaptive_max_pool_backward(3),
}
