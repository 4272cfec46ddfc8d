"""Loading the cube's operands. L1 holds real NZ; no instruction sees the order in L0, so it is row-major."""

from npu.dtypes import BLOCK
from npu.engine.access import require, touch
from npu.engine.elements import item_size, transpose
from npu.engine.jit import clear, linked, move
from npu.engine.notes import refuse, require_types
from npu.engine.state import READ, WRITE, Row, State
from npu.engine.tables import (
    address_of,
    buffer_of,
    ceil_div,
    cell,
    costs_at,
    executes,
    operand,
    pitch_of,
    round_up,
    unfolding_at,
)
from npu.engine.timing import occupy, transfer_cycles
from npu.isa import FRACTAL, Fault, Memory, Pipe

FRACTAL_BYTES = FRACTAL * BLOCK


@linked
def run_nd2nz(s: State, row: Row) -> None:
    dst, src, costs = operand(s, 0), operand(s, 1), costs_at(s.costs)
    length = row.width * item_size(src.dtype)
    pitch, group_pitch = pitch_of(src, length), pitch_of(dst, round_up(row.rows, FRACTAL) * BLOCK)
    require_types(s, dst.dtype == src.dtype)
    require(s, src, Memory.GM, 1, 0)
    require(s, dst, Memory.L1, BLOCK, group_pitch)
    cycles = costs.copy_startup + transfer_cycles(s, src, length, pitch, row.rows, costs.l1_read_rate, 0)
    occupy(s, Pipe.MTE2, 1, cycles, costs.read_latency)
    touch(s, src, 0, length, pitch, row.rows, READ)
    touch(s, dst, 0, row.rows * BLOCK, group_pitch, ceil_div(length, BLOCK), WRITE)
    whole, tail = length // BLOCK, length % BLOCK
    for r in range(row.rows if executes(s) else 0):
        target, source = address_of(s, dst) + r * BLOCK, address_of(s, src) + r * pitch
        for group in range(whole):
            move(target + group * group_pitch, source + group * BLOCK, BLOCK)
        if tail:
            clear(target + whole * group_pitch, BLOCK)
            move(target + whole * group_pitch, source + whole * BLOCK, tail)


@linked
def _begin_load(s: State, rows: int, columns: int) -> int:
    """Check and time the loading of a matrix into L0A or L0B, and clear its padding. Gives its pitch."""
    dst, costs = operand(s, 0), costs_at(s.costs)
    size, is_b = item_size(dst.dtype), buffer_of(s, dst).memory == Memory.L0B
    pitch = round_up(columns, FRACTAL) * size if is_b else round_up(columns * size, BLOCK)
    total = pitch * round_up(rows, BLOCK // size if is_b else FRACTAL)
    require_types(s, dst.dtype == operand(s, 1).dtype)
    require(s, dst, Memory.L0B if is_b else Memory.L0A, FRACTAL_BYTES, 0)
    occupy(s, Pipe.MTE1, 1, costs.cube_startup + total / (costs.l0b_rate if is_b else costs.l0a_rate), 0.0)
    touch(s, dst, 0, total, 0, 1, WRITE)
    if executes(s) and total != rows * columns * size:
        clear(address_of(s, dst), total)
    return pitch


@linked
def run_load_data(s: State, row: Row) -> None:
    dst, src, size, rows = operand(s, 0), operand(s, 1), item_size(operand(s, 1).dtype), row.rows
    length, group_pitch = row.width * size, pitch_of(src, round_up(rows, FRACTAL) * BLOCK)
    pitch = _begin_load(s, row.width, rows) if row.mode else _begin_load(s, rows, row.width)
    whole, tail = length // BLOCK, length % BLOCK
    require(s, src, Memory.L1, BLOCK, group_pitch)
    touch(s, src, 0, rows * BLOCK, group_pitch, whole, READ)
    touch(s, src, whole * group_pitch, tail, BLOCK, rows, READ)
    for group in range(ceil_div(length, BLOCK) if executes(s) else 0):
        target, source = address_of(s, dst), address_of(s, src) + group * group_pitch
        if row.mode:
            columns = (BLOCK if group < whole else tail) // size
            transpose(target + group * (BLOCK // size) * pitch, pitch, source, BLOCK, columns, rows, size)
        elif group < whole:
            for r in range(rows):
                move(target + r * pitch + group * BLOCK, source + r * BLOCK, BLOCK)
        else:
            for r in range(rows):
                move(target + r * pitch + group * BLOCK, source + r * BLOCK, tail)


@linked
def run_im2col(s: State, row: Row) -> None:
    dst, src, window = operand(s, 0), operand(s, 1), unfolding_at(cell(s, 2))
    height, width, columns = window.height, window.width, window.output_width
    lanes, taps = BLOCK // item_size(src.dtype), window.kernel_height * window.kernel_width
    plane_pitch = pitch_of(src, height * width * BLOCK)
    if (
        min(window.kernel_height, window.kernel_width, columns) < 1
        or min(height, width, window.m_start, window.k_start) < 0
        or (window.k_start | row.width) % lanes
    ):
        refuse(s, Fault.ILLEGAL_INSTRUCTION)
        return
    pitch = _begin_load(s, row.rows, row.width)
    first, groups = window.k_start // lanes, row.width // lanes
    planes = (first + groups - 1) // taps - first // taps + 1
    require(s, dst, Memory.L0A, FRACTAL_BYTES, 0)
    require(s, src, Memory.L1, BLOCK, plane_pitch)
    touch(s, src, first // taps * plane_pitch, height * width * BLOCK, plane_pitch, planes, READ)
    stride_down, stride_across = window.stride_down, window.stride_across
    for group in range(groups if executes(s) else 0):
        plane, tap = address_of(s, src) + (first + group) // taps * plane_pitch, (first + group) % taps
        down = tap // window.kernel_width * window.dilation_down - window.above
        across = tap % window.kernel_width * window.dilation_across - window.left
        target = address_of(s, dst) + group * BLOCK
        out_y, out_x = window.m_start // columns, window.m_start % columns
        for r in range(row.rows):
            y, x = out_y * stride_down + down, out_x * stride_across + across
            if 0 <= y < height and 0 <= x < width:
                move(target + r * pitch, plane + (y * width + x) * BLOCK, BLOCK)
            else:
                clear(target + r * pitch, BLOCK)
            out_y, out_x = (out_y + 1, 0) if out_x + 1 == columns else (out_y, out_x + 1)
