"""Convolution as a product on the cube, with an epilogue. Sums are kept in float32, or int32 for int8.

Images lie in global memory with their channels last, or as NC1HWC0. A patch reaches L1 as NC1HWC0 and the
filters as FRACTAL_Z, and the windows are unfolded on the way to L0A. Static shapes get blocks made for
them, and 1 x 1 filters become a plain product. The general path has one size of block.
"""

import math
from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import npu
from npu import FRACTAL, DType, GlobalTensor, LocalTensor
from opsnn.context import Context
from opsnn.cube.blocks import Block, Work, block_shape, run_blocks
from opsnn.cube.depthwise import convolve_depthwise, suits_depthwise
from opsnn.cube.epilogue import NOTHING, Epilogue
from opsnn.cube.factors import Staged, Unfolded
from opsnn.cube.patches import Cut, Patch
from opsnn.cube.pipeline import Pipeline
from opsnn.cube.product import multiply
from opsnn.cube.sizing import Buffers, l1_slot, require_cube
from opsnn.rearrange import contiguous
from opsnn.tensor import Tensor
from opsnn.tiling import ceil_div, round_up
from opsnn.windows import Sweep

_MOST_TAPS = 4095
_MOST_GROUPS = 32_767  # on the cube, where each has blocks of its own
_FEW_PIXELS = 32  # fewer than these in a block leave the cube mostly idle
_FEWEST_PLANES = 4  # of C0 channels each: a pixel's share of a copy should fill a burst


class Image(NamedTuple):
    """A batch of images in global memory."""

    gm: GlobalTensor
    channels: int
    pixels: int
    blocked: bool  # NC1HWC0; or else the channels are last

    def place(self, number: int, pixel: int, channel: int) -> GlobalTensor:
        within = (
            channel * self.pixels + pixel * self.gm.dtype.per_block
            if self.blocked
            else pixel * self.channels + channel
        )
        return self.gm[number * self.pixels * self.channels + within :]

    def stage(self, tile: LocalTensor, patch: Patch, width: int, first: int, count: int) -> None:
        """Copy `count` channels of a patch into L1."""
        c0 = self.gm.dtype.per_block
        for here, there, length in patch.runs(width):
            planes, source = tile[here * c0 :].strided(patch.pixels * c0), self.place(0, there, first)
            if self.blocked:
                npu.data_copy(planes, source.strided(self.pixels * c0), length * c0, count // c0)
            else:
                npu.data_copy_nd2nz(planes, source.strided(self.channels), length, count)


def _channels_last(ctx: Context, x: Tensor) -> Tensor:
    """`[batch, channel, ...]` as `[batch, pixel, channel]`. What lies so already is not moved."""
    return contiguous(ctx, x.movedim(1, -1)).reshape(x.shape[0], math.prod(x.shape[2:]), x.shape[1])


def convolve(
    ctx: Context,
    parts: Sequence[Tensor],
    weight: Tensor,
    sweeps: Sequence[Sweep],
    groups: int,
    dtype: DType,
    epilogue: Epilogue = NOTHING,
) -> Tensor:
    """`epilogue(conv(x, weight))` as `dtype`, where x is the `parts` joined along their channels.

    Tensors have PyTorch's order of axes, the epilogue's operands too. The result is a view with its
    channels last, which the next convolution reads in place. A part with one axis more is NC1HWC0.
    """
    require_cube(ctx, weight.dtype)
    if any(sweep.taps > _MOST_TAPS for sweep in sweeps):
        raise NotImplementedError(f"a convolution with more than {_MOST_TAPS} taps along an axis")
    batch, filters = parts[0].shape[0], weight.shape[0]
    shape = (batch, filters, *[sweep.steps for sweep in sweeps])
    if 0 in shape:
        return ctx.empty(dtype, shape)
    operands = [x and x.expand(*shape) for x in epilogue.operands]
    if math.prod(shape[2:][-2:]) >= min(_FEW_PIXELS, math.prod(shape) // filters):
        y = _convolve(ctx, parts, weight, sweeps, groups, dtype, epilogue._replace(operands=operands))
        return y.reshape(batch, *shape[2:], filters).movedim(-1, 1)
    # Blocks lie within the last two axes, so the longest go there. The batch is an axis of one tap.
    every = [Sweep(batch, batch), *sweeps]
    order = sorted(range(len(every)), key=lambda axis: every[axis].steps)

    def as_one_image(x: Tensor) -> Tensor:
        x = x.movedim(1, 0).permute(0, *[1 + axis for axis in order])
        return x.expand(1, *x.shape)

    images = [as_one_image(x if x.ndim == weight.ndim else _unblocked(ctx, x)) for x in parts]
    taps = weight.expand(1, *weight.shape).permute(1, 2, *[axis + 2 if axis else 0 for axis in order])
    epilogue = epilogue._replace(operands=[x and as_one_image(x) for x in operands])
    y = _convolve(ctx, images, taps, [every[axis] for axis in order], groups, dtype, epilogue)
    y = y.reshape(*[every[axis].steps for axis in order], filters)
    return y.permute(order.index(0), y.ndim - 1, *map(order.index, range(1, len(every))))


def _unblocked(ctx: Context, x: Tensor) -> Tensor:
    joined = contiguous(ctx, x.movedim(1, -2))
    return joined.reshape(*joined.shape[:-2], x.shape[1] * x.shape[-1]).movedim(-1, 1)


def _convolve(
    ctx: Context,
    parts: Sequence[Tensor],
    weight: Tensor,
    sweeps: Sequence[Sweep],
    groups: int,
    dtype: DType,
    epilogue: Epilogue,
) -> Tensor:
    """Gives `[batch, pixel, filter]`."""
    batch, filters = parts[0].shape[0], weight.shape[0]
    epilogue = epilogue._replace(operands=[x and _as_pixels(ctx, x) for x in epilogue.operands])
    is_plain = len(parts) == 1 and parts[0].ndim == weight.ndim
    if is_plain and suits_depthwise(weight, groups):
        copies = parts[0].expand(filters // groups, *parts[0].shape).movedim(0, -1).movedim(1, -2)
        x = contiguous(ctx, copies).reshape(batch, copies.size // (batch * filters), filters)
        return convolve_depthwise(ctx, x, weight, sweeps, dtype, epilogue)
    if groups > _MOST_GROUPS:
        raise NotImplementedError(f"a convolution on the cube with more than {_MOST_GROUPS} groups")
    is_pointwise = all(sweep == Sweep(sweep.extent, sweep.extent) for sweep in sweeps)
    if is_plain and is_pointwise and groups == 1 and not ctx.dynamic:
        matrix = weight.as_strided(weight.shape[:2], weight.strides[:2]).permute(1, 0)
        return multiply(ctx, _channels_last(ctx, parts[0]), matrix, dtype, epilogue)
    y = ctx.empty(dtype, (batch, math.prod(sweep.steps for sweep in sweeps), filters))
    pixels = math.prod(sweep.extent for sweep in sweeps)
    images = [
        Image(_channels_last(ctx, x).gm, x.shape[1], pixels, False)
        if x.ndim == weight.ndim
        else Image(contiguous(ctx, x).gm, x.shape[1] * x.shape[-1], pixels, True)
        for x in parts
    ]
    run_blocks(ctx, _plan(ctx, y, images, _channels_last(ctx, weight), sweeps, groups), y, epilogue)
    return y


def _as_pixels(ctx: Context, x: Tensor) -> Tensor:
    """An operand of the epilogue, as something that broadcasts to `[batch, pixel, channel]`."""
    if x.strides[0] or any(x.strides[2:]):
        return _channels_last(ctx, x)
    return x.as_strided(x.shape[1:2], x.strides[1:2])


def _plan(
    ctx: Context, y: Tensor, images: Sequence[Image], weight: Tensor, sweeps: Sequence[Sweep], groups: int
) -> Work:
    """`weight` is `[filter, tap, channel]`."""
    (filters, taps, channels), dtype, c0 = weight.shape, weight.dtype, weight.dtype.per_block
    n, layers = filters // groups, math.prod(sweep.steps for sweep in sweeps[:-2])
    k = taps * dtype.align(channels)
    rows, columns, cores = block_shape(ctx, y.shape[0] * layers * groups, y.shape[1] // layers, k, n)

    def bytes_per_plane(cut: Cut) -> int:
        return (cut.pixels + cut.taps * columns) * npu.BLOCK

    cut = Cut.fitting(sweeps, rows, l1_slot(ctx), bytes_per_plane)
    planes = ceil_div(channels, c0)
    planes = min(planes, max(planes // 4, _FEWEST_PLANES), l1_slot(ctx) // bytes_per_plane(cut))
    depth = planes * c0
    buffers = Buffers.fitting(ctx, dtype, cut.rows, cut.taps * depth, columns)
    buffers = buffers._replace(left=cut.pixels * depth, right=cut.taps * columns * depth)
    # Runs of one group's channels: which image, the first channel there and in the filter, and how many.
    sizes = [channels] if groups > 1 else [image.channels for image in images]
    slices = [
        (number, first, sum(sizes[:number]) + first, min(depth, size - first))
        for number, size in enumerate(sizes)
        for first in range(0, size, depth)
    ]
    blocks = [
        Block(number, row, length, group * n + column, min(columns, n - column))
        for number in range(y.shape[0])
        for row, length in cut.blocks()
        for group in range(groups)
        for column in range(0, n, columns)
    ]
    filter_rows = weight.gm.strided(taps * channels)

    @cache
    def patches_of(row: int, rows: int) -> tuple[int, tuple[Patch, ...]]:
        """A block's first pixel, and its patches as counted from there: many blocks then have the same."""
        patches = cut.patches(row, rows)
        first = patches[0].pixel
        return first, tuple([Patch(pixel - first, window, skip, tap) for pixel, window, skip, tap in patches])

    @npu.relocatable
    def add_patches(
        pipeline: Pipeline,
        patches: tuple[Patch, ...],
        columns: int,
        filters: GlobalTensor,
        *origins: GlobalTensor,
    ) -> None:
        fractals = round_up(columns, FRACTAL) * c0
        sources = [Image(origin, *image[1:]) for origin, image in zip(origins, images, strict=True)]
        for patch in patches:
            for number, first, in_filter, count in slices:
                left, right = pipeline.lefts.alloc_tensor(), pipeline.rights.alloc_tensor()
                sources[number].stage(left, patch, cut.across.extent, first, count)
                by_plane = right.strided(patch.taps * fractals)
                for tap in range(patch.taps):
                    source = filters[(patch.tap + tap) * channels + in_filter :]
                    npu.data_copy_nd2nz(by_plane[tap * fractals :], source, columns, count)
                windows = Unfolded(left, patch.window, patch.skip)
                pipeline.add(windows, Staged(right, True), patch.taps * dtype.align(count))

    def add_products(pipeline: Pipeline, block: Block) -> None:
        pixel, patches = patches_of(block.row, block.rows)
        origins = [image.place(block.plane, pixel, block.column // n * channels) for image in images]
        add_patches(pipeline, patches, block.columns, filter_rows[block.column * taps * channels :], *origins)

    return Work(lambda: blocks, buffers, min(cores, len(blocks)), add_products)
