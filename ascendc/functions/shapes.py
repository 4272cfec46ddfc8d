"""Broadcasting, padding and transposing. Rows that are not whole blocks are gathered element by element."""

import npu
from ascendc.functions.tiles import PIECE, Function, Spare, apply
from npu import LocalTensor, RoundMode, float32, int32
from opsnn.elementwise import Formula, Value, between, where


def _gather(
    spare: Spare, dst: LocalTensor, src: LocalTensor, count: int, source_of: Formula, *sizes: int
) -> None:
    """dst[i] = src[source_of(i, *sizes)]."""
    spare = spare.copy()
    places, indices = spare.take(float32, PIECE), spare.take(int32, PIECE)
    for start in range(0, count, PIECE):
        length = min(PIECE, count - start)
        npu.arange(places, start, length)
        apply(spare, source_of, [indices], [places, *map(float, sizes)], length)
        npu.gather(dst[start:], src, indices, length)


def _row_and_column(place: Value, width: Value) -> tuple[Value, Value]:
    """Exact in float32 for all that UB holds."""
    row = ((place + 0.5) / width).round(RoundMode.FLOOR)
    return row, place - row * width


def _strided(place: Value, width: Value, row_step: Value, column_step: Value) -> Value:
    row, column = _row_and_column(place, width)
    return row * row_step + column * column_step


def gather_strided(
    spare: Spare, dst: LocalTensor, src: LocalTensor, rows: int, width: int, row_step: int, column_step: int
) -> None:
    """Rows that follow one another with no padding, from elements that lie these steps apart."""
    _gather(spare, dst, src, rows * width, _strided, width, row_step, column_step)


def _broadcast(
    spare: Spare, dst: LocalTensor, src: LocalTensor, rows: int, width: int, given_rows: int, given_width: int
) -> None:
    is_aligned = rows == 1 or dst.dtype.align(width) == width
    if (rows, width) == (given_rows, given_width):
        npu.copy(dst, src, rows * width)
    elif is_aligned and given_width == width:
        npu.copy(dst, src.strided(0), width, rows)
    elif is_aligned and given_rows == rows and dst.dtype.size in (2, 4):
        npu.copy(dst, spare.spread(src, rows), width, rows)
    else:
        gather_strided(spare, dst, src, rows, width, given_width * (given_rows > 1), given_width > 1)


def _before_padding(place: Value, padded: Value, pitch: Value, width: Value, left: Value) -> Value:
    row, column = _row_and_column(place, padded)
    return row * pitch + between(column - left, 0, width - 1)


def _filled(x: Value, column: Value, filler: Value, width: Value) -> Value:
    return where((column >= 0) & (column < width), x, filler)


def _pad(
    spare: Spare,
    dst: LocalTensor,
    src: LocalTensor,
    filler: float,
    rows: int,
    pitch: int,
    width: int,
    left: int,
) -> None:
    padded = dst.dtype.align(pitch)
    shifted, columns = spare.take(dst.dtype, padded, rows), spare.take(float32, padded)
    _gather(spare, shifted, src, rows * padded, _before_padding, padded, pitch, width, left)
    npu.arange(columns, -left, padded)
    apply(spare, _filled, [dst], [shifted, columns.strided(0), filler, float(width)], padded, rows)


def unpad(spare: Spare, dst: LocalTensor, src: LocalTensor, rows: int, pitch: int, width: int) -> None:
    gather_strided(spare, dst, src, rows, width, pitch, 1)


def _before_transposing(place: Value, rows: Value, width: Value) -> Value:
    matrix, inside = _row_and_column(place, rows * width)
    column, row = _row_and_column(inside, rows)
    return (matrix * rows + row) * width + column


def _transpose(
    spare: Spare, dst: LocalTensor, src: LocalTensor, matrices: int, rows: int, width: int
) -> None:
    _gather(spare, dst, src, matrices * rows * width, _before_transposing, rows, width)


FUNCTIONS: dict[str, Function] = {
    "Broadcast": _broadcast,
    "Pad": _pad,
    "UnPad": unpad,
    "Transpose": _transpose,
}
