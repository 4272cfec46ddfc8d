"""Depthwise convolution, on the vector cores: with one channel in a group, the cube has nothing to sum.

Each lane takes a channel, and sums its taps in float32.
"""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import npu
from npu import DType, LocalTensor, float32
from opsnn.context import Context
from opsnn.cube.epilogue import Epilogue
from opsnn.cube.patches import Cut
from opsnn.lanes import Port
from opsnn.rearrange import contiguous
from opsnn.tensor import Tensor
from opsnn.tiling import ceil_div, round_up
from opsnn.windows import Sweep

_LANES = 64  # a repeat of float32
_FEWEST_GROUPS = 4
_MOST_FILTERS = 8  # for each channel


class Tiling(NamedTuple):
    cut: Cut
    lanes: int
    jobs: list[tuple[int, int, int, int]]  # first channel, image, first output pixel, pixels
    slots: int
    split: Callable[[int], range]


def suits_depthwise(weight: Tensor, groups: int) -> bool:
    few_filters = weight.shape[0] <= _MOST_FILTERS * groups
    return weight.dtype.is_float and weight.shape[1] == 1 and groups >= _FEWEST_GROUPS and few_filters


def convolve_depthwise(
    ctx: Context, x: Tensor, weight: Tensor, sweeps: Sequence[Sweep], dtype: DType, epilogue: Epilogue
) -> Tensor:
    """`x` is contiguous `[batch, pixel, channel]`, with one channel for each filter."""
    ctx.require_arithmetic(x.dtype, dtype)
    batch, channels, pixels = x.shape[0], weight.shape[0], math.prod(sweep.steps for sweep in sweeps)
    is_final = not (epilogue.scale or epilogue.formula)
    y = ctx.empty(dtype if is_final else float32, (batch, pixels, channels))
    lanes = min(round_up(channels, 16), _LANES)
    cores = ctx.cores(y.size, y.size * (weight.size // channels) // 8)
    # The bias takes a pixel's worth of UB.
    room = ctx.tile(Port.bytes_each(y.dtype, ctx.slots) + Port.bytes_each(x.dtype, 0) + 4) // lanes - 1
    rows = room if ctx.dynamic else ceil_div(batch * pixels * ceil_div(channels, lanes), cores)
    cut = Cut.fitting(sweeps, rows, room, lambda cut: cut.pixels + cut.taps + cut.rows)
    jobs = [(c, n, *block) for c in range(0, channels, lanes) for n in range(batch) for block in cut.blocks()]
    bias, taps = epilogue.bias and contiguous(ctx, epilogue.bias), contiguous(ctx, weight.movedim(0, -1))
    tiling = Tiling(cut, lanes, jobs, ctx.slots, ctx.split)
    ctx.launch(_kernel, min(cores, len(jobs)), y, x, taps, bias, is_final and epilogue.relu, tiling)
    return y if is_final else epilogue._replace(bias=None).apply(ctx, y, dtype)


def _kernel(y: Tensor, x: Tensor, weight: Tensor, bias: Tensor | None, relu: bool, tiling: Tiling) -> None:
    cut, most, jobs, slots, split = tiling
    channels = y.shape[-1]
    images, filters, results = (tensor.gm.strided(channels) for tensor in (x, weight, y))
    incoming = Port(x.dtype, max(cut.pixels, cut.taps) * most, slots, False, outgoing=False)
    outgoing = Port(y.dtype, cut.rows * most, slots, False, outgoing=True)
    biases = Port(bias.dtype, most, 1, False, outgoing=False) if bias else None
    pixels, taps, sums, start = (npu.local(float32, n * most) for n in (cut.pixels, cut.taps, cut.rows, 1))
    npu.duplicate(start, 0, most)
    held_channel = held_taps = None
    for job in split(len(jobs)):
        channel, number, row, rows = jobs[job]
        lanes = min(most, channels - channel)
        if bias and biases and held_channel != channel:
            biases.load(start, bias.gm[channel:], 1, lanes)
            held_channel = channel
        npu.copy(sums, start.strided(0), lanes, rows)
        for patch in cut.patches(row, rows):
            if held_taps != (channel, patch.tap):
                incoming.load(taps, filters[patch.tap * channels + channel :], patch.taps, lanes)
                held_taps = channel, patch.tap
            for here, there, length in patch.runs(cut.across.extent):
                source = images[(number * x.shape[1] + there) * channels + channel :]
                incoming.load(pixels[here * float32.align(lanes) :], source, length, lanes)
            _add_taps(sums, pixels, taps, patch.window, patch.skip, rows, lanes)
        if relu:
            npu.relu(sums, sums, lanes, rows)
        outgoing.store(results[(number * y.shape[1] + row) * channels + channel :], sums, rows, lanes)


@npu.routine
def _add_taps(
    sums: LocalTensor,
    pixels: LocalTensor,
    taps: LocalTensor,
    window: npu.Window,
    skip: int,
    rows: int,
    lanes: int,
) -> None:
    """One instruction for each tap of each output line. Taps that fall on padding are left out."""
    (height, width), (taps_down, taps_across), stride, dilation, (above, margin), columns = window
    pitch = float32.align(lanes)
    stepping, weights = pixels.strided(stride[1] * pitch), taps.strided(0)
    for line in range(ceil_div(skip + rows, columns)):
        origin = line * columns - skip
        for tap in range(taps_down * taps_across):
            y = line * stride[0] + tap // taps_across * dilation[0] - above
            x = tap % taps_across * dilation[1] - margin
            first = max(-origin, 0, ceil_div(-x, stride[1]))
            count = min(rows - origin, columns, ceil_div(width - x, stride[1])) - first
            if 0 <= y < height and count > 0:
                source = stepping[(y * width + x + first * stride[1]) * pitch :]
                npu.mul_add_dst(
                    sums[(origin + first) * pitch :], source, weights[tap * pitch :], lanes, count
                )
