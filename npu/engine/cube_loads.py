"""Loading the cube's operands: from global memory to L1, and from there to L0A and L0B.

Each load first counts all that it writes as defined, and then passes on what was not.
"""

from npu.dtypes import BLOCK
from npu.engine.access import require, touch
from npu.engine.alu import transpose_fractal
from npu.engine.elements import fill_block, item_size
from npu.engine.fractals import empty_stage, fractals_of, lay_out, place_of, put, put_transposed, stage, take
from npu.engine.jit import clear, i64, inlined, linked, move
from npu.engine.notes import refuse, require_types
from npu.engine.state import SOURCE, WRITE, Operand, Row, State, Unfolding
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
from npu.engine.undefined import carry
from npu.isa import FRACTAL, FRACTAL_BYTES, LOCAL_BUFFERS, Fault, Memory, Op, Pipe

_BAND = 8  # rows


@inlined
def _occupy_mte2(s: State, src: Operand, length: int, pitch: int, rows: int) -> None:
    costs = costs_at(s.costs)
    cycles = costs.copy_startup + transfer_cycles(s, src, length, pitch, rows, costs.l1_read_rate, 0)
    occupy(s, Pipe.MTE2, 1, cycles, costs.read_latency)


@linked
def _occupy_mte1(s: State, size: int) -> None:
    costs = costs_at(s.costs)
    rate = costs.l0b_rate if buffer_of(s, operand(s, 0)).memory == Memory.L0B else costs.l0a_rate
    occupy(s, Pipe.MTE1, 1, costs.cube_startup + size / rate, 0.0)


@linked
def _require_l0(s: State, x: Operand, pitch: int) -> None:
    require(s, x, Memory.L0B if buffer_of(s, x).memory == Memory.L0B else Memory.L0A, FRACTAL_BYTES, pitch)


@linked
def _scatter_blocks(dst: int, group_pitch: int, src: int, pitch: int, groups: int, rows: int) -> None:
    """In bands of rows: pitches are often powers of two, and then few places fit in the host's cache."""
    for first in range(0, rows, _BAND):
        for group in range(groups):
            for r in range(first, min(rows, first + _BAND)):
                move(dst + group * group_pitch + r * BLOCK, src + r * pitch + group * BLOCK, BLOCK)


@linked
def run_nd2nz(s: State, row: Row) -> None:
    dst, src = operand(s, 0), operand(s, 1)
    length, row_pitch = row.width * item_size(src.dtype), dst.block_stride * BLOCK
    pitch, group_pitch = pitch_of(src, length), pitch_of(dst, round_up(row.rows, FRACTAL) * BLOCK)
    require_types(s, dst.dtype == src.dtype)
    require(s, src, Memory.GM, 1, 0)
    require(s, dst, Memory.L1, BLOCK, group_pitch)
    _occupy_mte2(s, src, length, pitch, row.rows)
    touch(s, src, 0, length, pitch, row.rows, SOURCE)
    if row_pitch == BLOCK:
        touch(s, dst, 0, row.rows * BLOCK, group_pitch, ceil_div(length, BLOCK), WRITE)
    for group in range(0 if row_pitch == BLOCK or s.fault else ceil_div(length, BLOCK)):
        touch(s, dst, group * group_pitch, BLOCK, row_pitch, row.rows, WRITE)
    moved = 0  # groups
    if executes(s) and not s.undefined and row_pitch == BLOCK and group_pitch >= row.rows * BLOCK:
        moved = length // BLOCK
        _scatter_blocks(address_of(s, dst), group_pitch, address_of(s, src), pitch, moved, row.rows)
    for r in range(row.rows if executes(s) and moved * BLOCK < length else 0):
        target, source = address_of(s, dst) + r * row_pitch, address_of(s, src) + r * pitch
        inside = max(0, min(length, buffer_of(s, src).size - src.offset - r * pitch))
        whole, tail = inside // BLOCK, inside % BLOCK
        for group in range(moved, whole):
            move(target + group * group_pitch, source + group * BLOCK, BLOCK)
        if whole * BLOCK < length:
            clear(target + whole * group_pitch, BLOCK)
            move(target + whole * group_pitch, source + whole * BLOCK, tail)
        for done in range(0, length if s.undefined else 0, BLOCK):
            to = r * row_pitch + done // BLOCK * group_pitch
            carry(s, dst, to, src, r * pitch + done, min(BLOCK, length - done), 1)


@linked
def run_fill(s: State, row: Row) -> None:
    dst, size = operand(s, 0), item_size(operand(s, 0).dtype)
    length, costs = row.width * BLOCK, costs_at(s.costs)
    pitch = pitch_of(dst, length)
    if buffer_of(s, dst).memory == Memory.L1:
        require(s, dst, Memory.L1, BLOCK, pitch)
        occupy(s, Pipe.MTE2, 1, costs.copy_startup + length * row.rows / costs.l1_read_rate, 0.0)
    else:
        _require_l0(s, dst, pitch)
        _occupy_mte1(s, length * row.rows)
    touch(s, dst, 0, length, pitch, row.rows, WRITE)
    for r in range(row.rows if executes(s) else 0):
        for done in range(0, length, BLOCK):
            fill_block(address_of(s, dst) + r * pitch + done, size, operand(s, 1).offset)


@linked
def run_load_fractals(s: State, row: Row) -> None:
    dst, src, bits, step = operand(s, 0), operand(s, 1), row.mode, i64(cell(s, 2))[0]
    count = max(FRACTAL // bits, bits // FRACTAL) if bits else 1  # in a square
    length, is_far = count * FRACTAL_BYTES, src.buffer >= LOCAL_BUFFERS
    src_pitch, dst_pitch = pitch_of(src, length), pitch_of(dst, length)
    require_types(s, dst.dtype == src.dtype and bits in (0, 4, 8, 16, 32) and not (bits and is_far))
    require(s, src, Memory.GM if is_far else Memory.L1, 1 if is_far else BLOCK, 0)
    if is_far and buffer_of(s, dst).memory == Memory.L1:
        require(s, dst, Memory.L1, BLOCK, dst_pitch)
    else:
        _require_l0(s, dst, dst_pitch | step)
    if is_far:
        _occupy_mte2(s, src, length, src_pitch, row.rows)
    else:
        _occupy_mte1(s, length * row.rows)
    touch(s, src, 0, length, src_pitch, row.rows, SOURCE)
    for index in range(count):
        touch(s, dst, index * step, FRACTAL_BYTES, dst_pitch, row.rows, WRITE)
    square = fractals_of(s, 0)
    square.lines = max(FRACTAL, 8 * BLOCK // max(bits, 1))
    square.depth, square.line_step, square.depth_step = square.lines * bits // 8, step, step
    for r in range(row.rows if executes(s) else 0):
        for index in range(count):
            empty_stage(s)
            take(s, src, r * src_pitch + index * FRACTAL_BYTES, FRACTAL_BYTES, 0)
            if not bits:
                put(s, r * dst_pitch)
            elif bits == 32:  # the fractals of a square lie side by side, or else one below the other
                put_transposed(s, r * dst_pitch, index * FRACTAL // 2, 0, bits)
            else:
                put_transposed(s, r * dst_pitch, 0, index * FRACTAL * bits // 8, bits)


@inlined
def _group_pitch(src: Operand, rows: int) -> int:
    return pitch_of(src, round_up(rows, FRACTAL) * BLOCK)


@inlined
def _take_from_matrix(s: State, row: Row, first: int, byte: int) -> None:
    src, rows = operand(s, 1), min(FRACTAL, row.rows - first)
    at, length = byte // BLOCK * _group_pitch(src, row.rows) + first * BLOCK, row.width * item_size(src.dtype)
    if byte + BLOCK <= length:
        take(s, src, at, rows * BLOCK, 0)
    else:
        for r in range(rows):
            take(s, src, at + r * BLOCK, length - byte, r * BLOCK)


@inlined
def _spread(at: int, piece: int, step: int) -> int:
    """A load that repeats takes pieces of the im2col matrix, and joins them."""
    return at // piece * step + at % piece if piece else at


@linked
def _take_tap(s: State, row: Row, first: int, plane: int, tap: int, length: int, to: int) -> None:
    """One position of the kernel, for 16 windows. Each pixel of the plane has `length` bytes."""
    src, window = operand(s, 1), unfolding_at(cell(s, 2))
    height, width, columns = window.height, window.width, window.output_width
    down = tap // window.kernel_width * window.dilation_down - window.above
    across = tap % window.kernel_width * window.dilation_across - window.left
    start = window.m_start + _spread(first, window.m_piece, window.m_step)
    out_y, out_x, at = start // columns, start % columns, plane * pitch_of(src, height * width * BLOCK)
    for r in range(min(FRACTAL, row.rows - first)):
        y, x = out_y * window.stride_down + down, out_x * window.stride_across + across
        if 0 <= y < height and 0 <= x < width:
            if length == BLOCK:  # a constant length needs no call
                take(s, src, at + (y * width + x) * BLOCK, BLOCK, r * BLOCK)
            else:
                take(s, src, at + (y * width + x) * length, length, r * BLOCK + to)
        elif window.padding:
            fill_block(stage(s) - BLOCK, item_size(src.dtype), window.padding)
            move(stage(s) + r * BLOCK + to, stage(s) - BLOCK, length)
        out_y, out_x = (out_y + 1, 0) if out_x + 1 == columns else (out_y, out_x + 1)


@inlined
def _group_at(s: State, window: Unfolding, byte: int) -> int:
    """The block of a row of the im2col matrix that the load takes for this byte of its own."""
    lanes = BLOCK // item_size(operand(s, 1).dtype)
    return window.k_start // lanes + _spread(byte // BLOCK, window.k_piece, window.k_step)


@inlined
def _take_from_image(s: State, row: Row, first: int, byte: int) -> None:
    window = unfolding_at(cell(s, 2))
    group, taps = _group_at(s, window, byte), window.kernel_height * window.kernel_width
    planes, tail = window.channel_bytes // BLOCK, window.channel_bytes % BLOCK
    if group < planes * taps:
        _take_tap(s, row, first, group // taps, group % taps, BLOCK, 0)
    elif tail:  # the last plane has narrow pixels, and several taps share a block
        tap = (group - planes * taps) * (BLOCK // tail)
        for index in range(min(BLOCK // tail, taps - tap)):
            _take_tap(s, row, first, planes, tap + index, tail, index * tail)


@inlined
def _flips(s: State, row: Row) -> bool:
    """Whether the source's columns become lines. They do for B, unless it is to be transposed."""
    return (row.mode != 0) != (buffer_of(s, operand(s, 0)).memory == Memory.L0B)


@linked
def _begin_load(s: State, row: Row, rows: int) -> int:
    """Check and time the loading of a matrix that has room for so many rows. Gives its bytes in L0."""
    dst, size = operand(s, 0), item_size(operand(s, 1).dtype)
    require_types(s, dst.dtype == operand(s, 1).dtype and size <= 4)
    _require_l0(s, dst, 0)
    total = lay_out(s, 0, row.width, rows * size) if _flips(s, row) else lay_out(s, 0, rows, row.width * size)
    _occupy_mte1(s, total)
    return total


@inlined
def _load_whole_fractals(s: State, row: Row, rows: int, byte: int, flips: bool) -> None:
    """Those that are full and defined, and that stay fractals, need no stage."""
    src, dst, x = operand(s, 1), address_of(s, operand(s, 0)), fractals_of(s, 0)
    group = address_of(s, src) + byte // BLOCK * _group_pitch(src, row.rows)
    for first in range(0, rows, FRACTAL):
        if flips:
            transpose_fractal(2, dst + place_of(x, byte // 2, 2 * first), group + first * BLOCK)
        else:
            move(dst + place_of(x, first, byte), group + first * BLOCK, FRACTAL_BYTES)


@linked
def _finish_load(s: State, row: Row, total: int) -> None:
    """Fill all the fractals. What the matrix lacks is zeros."""
    touch(s, operand(s, 0), 0, total, 0, 1, WRITE)
    x, size, flips = fractals_of(s, 0), item_size(operand(s, 1).dtype), _flips(s, row)
    rows, length = (x.depth // size, x.lines * size) if flips else (x.lines, x.depth)
    is_direct = row.op == Op.LOAD_DATA and not s.undefined and (size == 2 or not flips)
    for byte in range(0, length if executes(s) else 0, BLOCK):
        direct = row.rows // FRACTAL * FRACTAL if is_direct and byte + BLOCK <= row.width * size else 0
        _load_whole_fractals(s, row, direct, byte, flips)
        for first in range(direct, rows, FRACTAL):
            empty_stage(s)
            if first < row.rows and byte < row.width * size:
                if row.op == Op.IM2COL:
                    _take_from_image(s, row, first, byte)
                else:
                    _take_from_matrix(s, row, first, byte)
            if flips:
                put_transposed(s, 0, byte // size, first * size, 8 * size)
            else:
                put(s, place_of(x, first, byte))


@linked
def run_load_data(s: State, row: Row) -> None:
    src, total = operand(s, 1), _begin_load(s, row, row.rows)
    length, group_pitch = row.width * item_size(src.dtype), _group_pitch(src, row.rows)
    require(s, src, Memory.L1, BLOCK, group_pitch)
    touch(s, src, 0, row.rows * BLOCK, group_pitch, length // BLOCK, SOURCE)
    touch(s, src, length // BLOCK * group_pitch, length % BLOCK, BLOCK, row.rows, SOURCE)
    _finish_load(s, row, total)


@inlined
def _pixels_read(window: Unfolding, rows: int) -> tuple[int, int]:
    """From the first pixel of a plane that the windows reach, to past the last."""
    height, width, columns = window.height, window.width, window.output_width
    first, last = window.m_start, window.m_start + _spread(rows - 1, window.m_piece, window.m_step)
    top = first // columns * window.stride_down - window.above
    left = first % columns * window.stride_across - window.left
    bottom = last // columns * window.stride_down - window.above
    right = last % columns * window.stride_across - window.left
    bottom += (window.kernel_height - 1) * window.dilation_down
    right += (window.kernel_width - 1) * window.dilation_across
    if not window.stride_down:
        left, right = 0, width
    start = 0 if top < 0 else top * width + min(max(left, 0), width)
    return start, min(height * width, bottom * width + min(max(right + 1, 0), width))


@inlined
def _is_sound(window: Unfolding, size: int) -> bool:
    steps = min(window.stride_down, window.stride_across, window.dilation_down, window.dilation_across)
    places = min(window.height, window.width, window.m_start, window.k_start, window.channel_bytes)
    tail = window.channel_bytes % BLOCK
    return (
        min(window.kernel_height, window.kernel_width, window.output_width) > 0
        and min(steps, places, window.m_piece, window.m_step, window.k_piece, window.k_step) >= 0
        and window.k_start * size % BLOCK == 0
        and tail & (tail - 1) == 0
    )


@linked
def run_im2col(s: State, row: Row) -> None:
    src, window, size = operand(s, 1), unfolding_at(cell(s, 2)), item_size(operand(s, 1).dtype)
    if not _is_sound(window, size):
        refuse(s, Fault.ILLEGAL_INSTRUCTION)
        return
    total = _begin_load(s, row, round_up(row.rows, FRACTAL) if row.mode else row.rows)
    plane_pitch = pitch_of(src, window.height * window.width * BLOCK)
    require(s, src, Memory.L1, BLOCK, plane_pitch)
    taps, (start, end) = window.kernel_height * window.kernel_width, _pixels_read(window, row.rows)
    first, last = _group_at(s, window, 0) // taps, _group_at(s, window, row.width * size - 1) // taps
    planes, tail = window.channel_bytes // BLOCK, window.channel_bytes % BLOCK
    count = min(last + 1, planes) - first
    touch(s, src, first * plane_pitch + start * BLOCK, (end - start) * BLOCK, plane_pitch, count, SOURCE)
    if last >= planes:
        touch(s, src, planes * plane_pitch + start * tail, (end - start) * tail, 0, 1, SOURCE)
    _finish_load(s, row, total)
