"""Reductions of a matrix along one axis, and running sums."""

from collections.abc import Callable
from functools import partial

import npu
from ascendc.functions.rows import Role, row_function
from ascendc.functions.tiles import Function, Spare, convert
from npu import LocalTensor, float32
from opsnn.elementwise import Value
from opsnn.rowwise import largest, mean, smallest, total

Combine = Callable[..., None]


def fold_rows(
    spare: Spare,
    combine: Combine,
    dst: LocalTensor,
    terms: LocalTensor,
    width: int,
    rows: int,
    factor: float = 1,
) -> None:
    """Combine the float32 rows of `terms`, half against half, which overwrites them."""
    pitch = float32.align(width)
    while rows > 1:
        pairs, rows = rows // 2, (rows + 1) // 2
        combine(terms, terms, terms[rows * pitch :], width, pairs)
    if factor != 1:
        npu.muls(terms, terms, factor, width)
    convert(spare, dst, terms, width)


def _of_rows(reduction: Callable[[Value], Value]) -> Function:
    return row_function(lambda x: reduction(x.to(float32)), [Role.PACKED], [Role.MATRIX])


def _reduce(
    combine: Combine,
    of_rows: Function | None,
    spare: Spare,
    dst: LocalTensor,
    src: LocalTensor,
    rows: int,
    width: int,
    along_rows: int,
    averages: bool = False,
) -> None:
    if along_rows and of_rows:
        of_rows(spare, dst, src, rows, src.dtype.align(width), width)
        return
    terms = spare.take(float32, width, rows)
    convert(spare, terms, src, width, rows)
    if along_rows:
        terms, rows, width = transposed(spare, terms, width, rows), width, rows
    fold_rows(spare, combine, dst, terms, width, rows, 1 / rows if averages and rows else 1)


def transposed(spare: Spare, x: LocalTensor, width: int, rows: int) -> LocalTensor:
    result = spare.take(float32, rows, width)
    npu.transpose(result, x, width, rows)
    return result


def _cumsum(
    spare: Spare,
    dst: LocalTensor,
    last_row: LocalTensor | None,
    src: LocalTensor,
    rows: int,
    width: int,
    along_rows: int,
) -> None:
    sums = spare.take(float32, width, rows)
    convert(spare, sums, src, width, rows)
    if along_rows:
        columns = transposed(spare, sums, width, rows)
        _add_down(columns, rows, width)
        npu.transpose(sums, columns, rows, width)
    else:
        _add_down(sums, width, rows)
    convert(spare, dst, sums, width, rows)
    if last_row:
        convert(spare, last_row, sums[(rows - 1) * float32.align(width) :], width)


def _add_down(x: LocalTensor, width: int, rows: int) -> None:
    pitch = float32.align(width)
    for start in range(pitch, rows * pitch, pitch):
        npu.add(x[start:], x[start:], x[start - pitch :], width)


_largest = partial(_reduce, npu.maximum, _of_rows(largest))
_smallest = partial(_reduce, npu.minimum, _of_rows(smallest))
FUNCTIONS: dict[str, Function] = {
    "CumSum": _cumsum,
    "Mean": _of_rows(mean),
    "Sum": _of_rows(total),
    # The elements of All and Any are 0 or 1.
    "ReduceAll": _smallest,
    "ReduceAny": _largest,
    "ReduceMax": _largest,
    "ReduceMean": partial(_reduce, npu.add, _of_rows(mean), averages=True),
    "ReduceMin": _smallest,
    "ReduceProd": partial(_reduce, npu.mul, None),
    "ReduceSum": partial(_reduce, npu.add, _of_rows(total)),
}
