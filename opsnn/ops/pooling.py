"""Max and average pooling, with sliding or adaptive windows, in one to three dimensions."""

from collections.abc import Sequence

from opsnn import pooling
from opsnn.checks import require, require_dtype
from opsnn.context import Context
from opsnn.dtypes import FLOATS, NUMBERS
from opsnn.pooling import Axis
from opsnn.registry import register
from opsnn.tensor import Tensor
from opsnn.windows import Padding, Sizes, Sweep, each_axis, sweeps_of

OutputSize = int | list[int | None]


def pooled_dims(x: Tensor, axes: int) -> range:
    require(x.ndim - axes in (1, 2), f"x must have {axes + 1} or {axes + 2} dimensions, and is {x}")
    require(all(x.shape[-axes - 1 :]), f"only the batch of x may be empty, and x is {x}")
    return range(x.ndim - axes, x.ndim)


def pool_sweeps(
    extents: Sequence[int],
    kernel: Sizes,
    stride: Sizes | None,
    padding: Padding,
    dilation: Sizes,
    ceil_mode: bool,
) -> list[Sweep]:
    sweeps = sweeps_of(
        extents, kernel, kernel if stride in (None, []) else stride or 0, padding, dilation, ceil_mode
    )
    for sweep, pad in zip(sweeps, each_axis("padding", padding, len(sweeps)), strict=True):
        most = sweep.taps // 2 if isinstance(pad, int) else sweep.span(1, sweep.taps) - 1
        require(
            max(sweep.before, sweep.after) <= most, f"padding {padding} is too wide for kernel_size {kernel}"
        )
    return sweeps


def sliding_axes(dims: range, sweeps: list[Sweep]) -> dict[int, Axis]:
    return dict(zip(dims, map(Axis.sliding, sweeps), strict=True))


def averaging_axes(
    dims: range, sweeps: list[Sweep], with_padding: bool, override: int | None
) -> dict[int, Axis]:
    require(override != 0, "divisor_override must not be 0")
    divisors = [override and 1] * (len(dims) - 1) + [override]
    return {
        dim: Axis.sliding(sweep, by, with_padding)
        for dim, sweep, by in zip(dims, sweeps, divisors, strict=True)
    }


def adaptive_axes(x: Tensor, axes: int, output_size: OutputSize) -> dict[int, Axis]:
    sizes = [output_size] * axes if isinstance(output_size, int) else output_size
    require(len(sizes) == axes, f"output_size must have {axes} entries, not {output_size}")
    require(
        all(size is None or size > 0 for size in sizes), f"output_size must be positive, not {output_size}"
    )
    pairs = zip(pooled_dims(x, axes), sizes, strict=True)
    return {dim: Axis.adaptive(x.shape[dim], size or x.shape[dim]) for dim, size in pairs}


def _largest(ctx: Context, x: Tensor, axes: dict[int, Axis], return_indices: bool) -> Sequence[Tensor]:
    require_dtype(x, "x", NUMBERS)
    return pooling.largest_with_places(ctx, x, axes) if return_indices else [pooling.largest(ctx, x, axes)]


def _define(axes: int) -> None:
    def max_pool(
        ctx: Context,
        x: Tensor,
        *,
        kernel_size: Sizes,
        stride: Sizes | None = None,
        padding: Padding = 0,
        dilation: Sizes = 1,
        ceil_mode: bool = False,
        return_indices: bool = False,
    ) -> Sequence[Tensor]:
        dims = pooled_dims(x, axes)
        sweeps = pool_sweeps(x.shape[-axes:], kernel_size, stride, padding, dilation, ceil_mode)
        return _largest(ctx, x, sliding_axes(dims, sweeps), return_indices)

    def avg_pool(
        ctx: Context,
        x: Tensor,
        *,
        kernel_size: Sizes,
        stride: Sizes | None = None,
        padding: Padding = 0,
        ceil_mode: bool = False,
        count_include_pad: bool = True,
        divisor_override: int | None = None,
    ) -> Tensor:
        require_dtype(x, "x", FLOATS)
        dims = pooled_dims(x, axes)
        sweeps = pool_sweeps(x.shape[-axes:], kernel_size, stride, padding, 1, ceil_mode)
        return pooling.average(ctx, x, averaging_axes(dims, sweeps, count_include_pad, divisor_override))

    def adaptive_max_pool(
        ctx: Context, x: Tensor, *, output_size: OutputSize, return_indices: bool = False
    ) -> Sequence[Tensor]:
        return _largest(ctx, x, adaptive_axes(x, axes, output_size), return_indices)

    def adaptive_avg_pool(ctx: Context, x: Tensor, *, output_size: OutputSize) -> Tensor:
        require_dtype(x, "x", FLOATS)
        return pooling.average(ctx, x, adaptive_axes(x, axes, output_size))

    for host in (max_pool, avg_pool, adaptive_max_pool, adaptive_avg_pool):
        register(f"{host.__name__}{axes}d", host, host, strided=True)


for _axes in (1, 2, 3):
    _define(_axes)
