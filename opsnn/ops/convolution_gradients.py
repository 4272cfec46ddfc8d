"""Transposed convolutions and the gradients of convolutions, each as a convolution of rearranged operands."""

import math
from collections.abc import Sequence
from itertools import product

from npu import FRACTAL
from opsnn.checks import require, require_dtype
from opsnn.context import Context
from opsnn.cube import Epilogue, convolve
from opsnn.cube.epilogue import NOTHING
from opsnn.cube.filter_gradient import filter_gradient, suits_runs
from opsnn.ops.convolution import as_batch, check_bias, check_filters, conv_sweeps
from opsnn.rearrange import clone, constant, contiguous, copy_views
from opsnn.registry import operator
from opsnn.rowwise import reduce_rows, total
from opsnn.tensor import Tensor
from opsnn.tiling import ceil_div
from opsnn.windows import Sizes, Sweep, each_axis

_LONGEST_STRIDE = 63  # the cube multiplies the zeros between the elements too
_FEWEST_PHASE_PRODUCTS = 1 << 31  # in whole fractals; fewer do not repay the launches and copies of a phase


def _swap_within_groups(ctx: Context, x: Tensor, groups: int) -> Tensor:
    """`[groups * a, b, ...]` as `[groups * b, a, ...]`, with its channels last."""
    (outer, b, *rest), (down, *strides) = x.shape, x.strides
    a = outer // groups
    split = x.as_strided((groups, b, *rest, a), (down * a, *strides, down))
    return contiguous(ctx, split).reshape(groups * b, *rest, a).movedim(-1, 1)


def _suits_phases(y: Tensor, weight: Tensor, sweeps: Sequence[Sweep], groups: int) -> bool:
    """Whether there are several phases, each with outputs, taps and much to do."""
    phases = math.prod(sweep.stride for sweep in sweeps)
    channels = weight.shape[0] // groups // FRACTAL * (weight.shape[1] // FRACTAL) * FRACTAL**2 * groups
    products = y.shape[0] * channels * math.prod(sweep.extent * sweep.taps for sweep in sweeps)
    are_full = all(min(s.taps, s.extent) >= s.stride and math.gcd(s.stride, s.dilation) == 1 for s in sweeps)
    return phases > 1 and are_full and products >= phases * _FEWEST_PHASE_PRODUCTS


def _spread_back_in_phases(
    ctx: Context, y: Tensor, weight: Tensor, sweeps: Sequence[Sweep], groups: int, epilogue: Epilogue
) -> Tensor:
    """Outputs that lie a stride apart take the same few taps, so each such phase is a plain convolution."""
    y = contiguous(ctx, y.movedim(1, -1)).movedim(-1, 1)
    shape = y.shape[0], *[sweep.extent for sweep in sweeps], weight.shape[1] * groups
    x, parts = ctx.empty(y.dtype, shape).movedim(-1, 1), []
    for phase in product(*[range(sweep.stride) for sweep in sweeps]):
        outputs, filters, back = x, weight, []
        for axis, (start, sweep) in enumerate(zip(phase, sweeps, strict=True), 2):
            stride, gap = sweep.stride, sweep.dilation
            taps = [tap for tap in range(sweep.taps) if (start + sweep.before - tap * gap) % stride == 0]
            count, before = (
                ceil_div(sweep.extent - start, stride),
                (taps[-1] * gap - start - sweep.before) // stride,
            )
            outputs = outputs.narrow(axis, start, count, stride)
            filters = filters.narrow(axis, taps[-1], len(taps), -stride)
            back.append(Sweep(sweep.steps, count, len(taps), 1, gap, before))
        filters = _swap_within_groups(ctx, filters, groups)
        parts.append((outputs, convolve(ctx, [y], filters, back, groups, y.dtype, epilogue)))
    copy_views(ctx, parts)
    return x


def _spread_back(
    ctx: Context,
    y: Tensor,
    weight: Tensor,
    sweeps: Sequence[Sweep],
    groups: int,
    epilogue: Epilogue = NOTHING,
) -> Tensor:
    """The transpose of the convolution that makes `y`: mirrored filters over `y` with zeros put between."""
    if any(sweep.stride > _LONGEST_STRIDE for sweep in sweeps):
        raise NotImplementedError(f"a transposed convolution with a stride above {_LONGEST_STRIDE}")
    if _suits_phases(y, weight, sweeps, groups):
        return _spread_back_in_phases(ctx, y, weight, sweeps, groups, epilogue)
    extents = [sweep.span(sweep.steps, 1) for sweep in sweeps]
    if tuple(extents) != y.shape[2:]:
        spaced = holes = clone(
            ctx, constant(ctx, 0, y.dtype).expand(y.shape[0], *extents, y.shape[1])
        ).movedim(-1, 1)
        for axis, sweep in enumerate(sweeps, 2):
            holes = holes.narrow(axis, 0, sweep.steps, sweep.stride)
        copy_views(ctx, [(holes, y)])
        y = spaced
    for axis, sweep in enumerate(sweeps, 2):
        weight = weight.narrow(axis, sweep.taps - 1, sweep.taps, -1)
    back = [
        Sweep(
            extent, sweep.extent, sweep.taps, 1, sweep.dilation, sweep.span(1, sweep.taps) - 1 - sweep.before
        )
        for extent, sweep in zip(extents, sweeps, strict=True)
    ]
    return convolve(ctx, [y], _swap_within_groups(ctx, weight, groups), back, groups, y.dtype, epilogue)


def _weight_gradient(ctx: Context, x: Tensor, grad: Tensor, sweeps: Sequence[Sweep], groups: int) -> Tensor:
    """In general, the gradient is the filter that slides over x, with the batch in place of the channels."""
    if not ctx.dynamic and suits_runs(x, grad, sweeps, groups):
        return filter_gradient(ctx, x, grad, sweeps, groups)
    if not x.shape[0]:
        return constant(ctx, 0, x.dtype).expand(
            grad.shape[1], x.shape[1] // groups, *[s.taps for s in sweeps]
        )
    (batch, channels, *extents), (per_image, per_channel, *strides) = x.shape, x.strides
    each = channels // groups
    by_group = x.as_strided(
        (each, *extents, groups, batch), (per_channel, *strides, per_channel * each, per_image)
    )
    images = contiguous(ctx, by_group).reshape(each, *extents, groups * batch).movedim(-1, 1)
    swapped = [Sweep(s.extent, s.taps, s.steps, s.dilation, s.stride, s.before) for s in sweeps]
    return convolve(ctx, [images], grad.movedim(1, 0), swapped, groups, x.dtype).movedim(1, 0)


def _transposed_sweeps(
    x: Tensor, weight: Tensor, groups: int, stride: Sizes, padding: Sizes, extra: Sizes, dilation: Sizes
) -> list[Sweep]:
    """Those of the convolution that a transposed one undoes."""
    check_filters(x, weight.shape[1] * groups, weight, groups)
    require(x.shape[1] == weight.shape[0], f"the channels of x {x} do not fit weight {weight}")
    given = {"stride": stride, "padding": padding, "output_padding": extra, "dilation": dilation}
    columns = [each_axis(name, value, x.ndim - 2) for name, value in given.items()]
    sweeps = []
    for steps, taps, step, pad, more, gap in zip(x.shape[2:], weight.shape[2:], *columns, strict=True):
        require(
            min(step, gap) > 0 and pad >= 0, "stride and dilation must be positive, and padding 0 or more"
        )
        require(0 <= more < max(step, gap), f"output_padding must be below stride or dilation, not {extra}")
        sweep = Sweep(0, steps, taps, step, gap, pad)
        sweeps.append(sweep._replace(extent=sweep.span(steps, taps) + more - 2 * pad))
        require(sweeps[-1].extent > 0, f"padding {padding} leaves no output")
    return sweeps


def _define(axes: int) -> None:
    @operator(f"conv_transpose{axes}d", strided=True)
    def conv_transpose(
        ctx: Context,
        x: Tensor,
        weight: Tensor,
        bias: Tensor | None = None,
        *,
        stride: Sizes = 1,
        padding: Sizes = 0,
        output_padding: Sizes = 0,
        groups: int = 1,
        dilation: Sizes = 1,
    ) -> Tensor:
        batch = as_batch(x, weight, axes)
        sweeps = _transposed_sweeps(batch, weight, groups, stride, padding, output_padding, dilation)
        check_bias(bias, x, weight.shape[1] * groups)
        y = _spread_back(ctx, batch, weight, sweeps, groups, Epilogue(bias))
        return y.as_strided(y.shape[-x.ndim :], y.strides[-x.ndim :])


for _axes in (1, 2, 3):
    _define(_axes)


@operator(strided=True)
def convolution_backward(
    ctx: Context,
    grad: Tensor,
    x: Tensor,
    weight: Tensor,
    *,
    bias_sizes: list[int] | None,
    stride: list[int],
    padding: list[int],
    dilation: list[int],
    transposed: bool,
    output_padding: list[int],
    groups: int,
    output_mask: list[bool],
) -> list[Tensor]:
    """Those of the gradients of x, weight and bias that `output_mask` asks for."""
    require(3 <= x.ndim == weight.ndim <= 5, f"x {x} and weight {weight} must both have 3, 4 or 5 dimensions")
    require(len(output_mask) == 3, f"output_mask must have 3 entries, not {output_mask}")
    require_dtype(grad, "grad", [x.dtype])
    if transposed:
        sweeps = _transposed_sweeps(x, weight, groups, stride, padding, output_padding, dilation)
        shape = (x.shape[0], weight.shape[1] * groups, *[sweep.extent for sweep in sweeps])
    else:
        check_filters(x, x.shape[1], weight, groups)
        sweeps = conv_sweeps(x.shape[2:], weight, stride, padding, dilation)
        shape = (x.shape[0], weight.shape[0], *[sweep.steps for sweep in sweeps])
    require(grad.shape == shape, f"grad must have the output's shape {list(shape)}, and is {grad}")
    gradients = []
    if output_mask[0] and transposed:
        gradients.append(convolve(ctx, [grad], weight, sweeps, groups, x.dtype))
    elif output_mask[0]:
        gradients.append(_spread_back(ctx, grad, weight, sweeps, groups))
    if output_mask[1]:
        image, filters = (grad, x) if transposed else (x, grad)
        gradients.append(_weight_gradient(ctx, image, filters, sweeps, groups))
    if output_mask[2]:
        gradients.append(reduce_rows(ctx, total, [grad], [0, *range(2, grad.ndim)], grad.dtype))
    return gradients
