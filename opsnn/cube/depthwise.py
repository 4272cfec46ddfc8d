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
_GENERAL_ROWS = 64
_MANY_PIXELS = 24  # in a line, that repay the start of a second instruction
_FEWEST_GROUPS = 4
_MOST_FILTERS = 8  # for each channel


class Tiling(NamedTuple):
    cut: Cut
    lanes: int
    staged: int  # pixels that come in at a time
    jobs: list[tuple[range, int, int, int]]  # channels, image, first output pixel, pixels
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
    wanted = _GENERAL_ROWS if ctx.dynamic else ceil_div(batch * pixels * ceil_div(channels, lanes), cores)
    cut, staged = _cut(ctx, sweeps, wanted, lanes, x.dtype, y.dtype)
    # The first run of channels is the short one, so that it can read whole blocks.
    ends = range(channels % lanes or lanes, channels + 1, lanes)
    runs = [range(max(end - lanes, 0), end) for end in ends]
    jobs = [(run, n, *block) for run in runs for n in range(batch) for block in cut.blocks()]
    if len(runs[0]) % y.dtype.per_block:  # its stores are slow, so every core takes some
        jobs.sort(key=lambda job: job[1:])
    bias, taps = epilogue.bias and contiguous(ctx, epilogue.bias), contiguous(ctx, weight.movedim(0, -1))
    tiling = Tiling(cut, lanes, staged, jobs, ctx.slots, ctx.split)
    ctx.launch(_kernel, min(cores, len(jobs)), y, x, taps, bias, is_final and epilogue.relu, tiling)
    return y if is_final else epilogue._replace(bias=None).apply(ctx, y, dtype)


def _cut(ctx: Context, sweeps: Sequence[Sweep], rows: int, lanes: int, x: DType, y: DType) -> tuple[Cut, int]:
    """Blocks of about `rows` that come out even, and how many pixels of the input come in at a time."""
    room = 16 * ctx.tile(16) // lanes - 4 * ctx.slots - 8  # less the bias
    staged = max(room // (4 * ctx.slots * x.size), 1)
    room -= staged * ctx.slots * x.size

    def size(cut: Cut) -> int:
        return 4 * (cut.pixels + cut.taps) + (8 + ctx.slots * y.size) * cut.rows

    line = sweeps[-1].steps
    rows = round_up(rows, line) if rows > line else rows  # blocks of whole lines repeat their instructions
    cut = Cut.fitting(sweeps, rows, room, size)
    step = line if cut.rows >= line else ceil_div(cut.rows, 8)
    cut = cut._replace(rows=cut.rows // step * step)
    while (
        cut.rows + step <= min(rows, line * cut.down.steps)
        and size(cut._replace(rows=cut.rows + step)) <= room
    ):
        cut = cut._replace(rows=cut.rows + step)
    if cut.rows < line:
        cut = cut._replace(rows=ceil_div(line, ceil_div(line, cut.rows)))
    return cut, staged


def _kernel(y: Tensor, x: Tensor, weight: Tensor, bias: Tensor | None, relu: bool, tiling: Tiling) -> None:
    cut, most, staged, jobs, slots, split = tiling
    channels = y.shape[-1]
    images, filters, results = (tensor.gm.strided(channels) for tensor in (x, weight, y))
    incoming = Port(x.dtype, staged * most, slots, False, outgoing=False)
    outgoing = Port(y.dtype, cut.rows * most, slots, False, outgoing=True)
    biases = Port(bias.dtype, most, 1, False, outgoing=False) if bias else None
    pixels, taps, sums, start = (npu.local(float32, n * most) for n in (cut.pixels, cut.taps, cut.rows, 1))
    # Products of 16-bit factors are exact, and two instructions are quicker than the fused one.
    products = npu.local(float32, cut.rows * most) if x.dtype.size == 2 else None
    npu.duplicate(start, 0, most)
    held_channel = held_taps = None

    def load(tile: LocalTensor, source: npu.GlobalTensor, count: int, lanes: int) -> None:
        for at in range(0, count, staged):
            incoming.load(
                tile[at * float32.align(lanes) :], source[at * channels :], min(staged, count - at), lanes
            )

    for job in split(len(jobs)):
        run, number, row, rows = jobs[job]
        channel, lanes = run.start, min(x.dtype.align(len(run)), channels)
        if bias and biases and held_channel != channel:
            biases.load(start, bias.gm[channel:], 1, lanes)
            held_channel = channel
        npu.copy(sums, start.strided(0), lanes, rows)
        for patch in cut.patches(row, rows):
            if held_taps != (channel, patch.tap):
                load(taps, filters[patch.tap * channels + channel :], patch.taps, lanes)
                held_taps = channel, patch.tap
            for here, there, length in patch.runs(cut.across.extent):
                source = images[(number * x.shape[1] + there) * channels + channel :]
                load(pixels[here * float32.align(lanes) :], source, length, lanes)
            _add_taps(sums, pixels, taps, products, patch.window, patch.skip, rows, lanes)
        if relu:
            npu.relu(sums, sums, lanes, rows)
        dst = results[(number * y.shape[1] + row) * channels + channel :]
        outgoing.store(dst, sums.strided(float32.align(lanes)), rows, len(run))


@npu.routine
def _add_taps(
    sums: LocalTensor,
    pixels: LocalTensor,
    taps: LocalTensor,
    products: LocalTensor | None,
    window: npu.Window,
    skip: int,
    rows: int,
    lanes: int,
) -> None:
    """Each tap of each output line in turn. Taps that fall on padding are left out."""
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
                total = sums[(origin + first) * pitch :]
                if products and count >= _MANY_PIXELS:
                    npu.mul(products, source, weights[tap * pitch :], lanes, count)
                    npu.add(total, total, products, lanes, count)
                else:
                    npu.mul_add_dst(total, source, weights[tap * pitch :], lanes, count)
