"""Between real numbers and scaled integers."""

import npu
from ascendc.functions.shapes import gather_strided
from ascendc.functions.tiles import Function, Operand, Spare, apply
from npu import LocalTensor, float16, float32
from opsnn.elementwise import Value, saturated
from opsnn.elementwise.conversions import narrow, widen
from opsnn.elementwise.formulas import times


def _as_half(x: Value) -> Value:
    return widen(narrow(x, float16), float32)


def _quantised(x: Value, scale: Value, offset: Value) -> Value:
    """Each step rounds to half, as documented."""
    return saturated(_as_half(_as_half(_as_half(x) * _as_half(scale)) + _as_half(offset)), npu.int8)


def _for_all_rows(x: Operand) -> Operand:
    return x.strided(0) if isinstance(x, LocalTensor) else x


def _quantise(
    spare: Spare, dst: LocalTensor, src: LocalTensor, scale: Operand, offset: Operand, count: int, width: int
) -> None:
    shape = (width, count // width) if width else (count, 1)
    apply(spare, _quantised, [dst], [src, _for_all_rows(scale), _for_all_rows(offset)], *shape)


def _dequantise(
    spare: Spare,
    dst: LocalTensor,
    src: LocalTensor,
    scale: Operand,
    rows: int,
    pitch: int,
    width: int,
    may_fold: int,
) -> None:
    if may_fold and rows == 1 and width and not (width % dst.dtype.per_block or pitch % width):
        rows, pitch = pitch // width, width
    if isinstance(scale, LocalTensor) and scale.dtype is npu.uint64:  # its lower half is a float
        packed, scale = scale.view(float32), spare.take(float32, width)
        gather_strided(spare, scale, packed, 1, width, 0, 2)
    apply(
        spare,
        times,
        [dst.strided(dst.dtype.align(pitch))],
        [src.strided(pitch), _for_all_rows(scale)],
        width,
        rows,
    )


def _restored(x: Value, offset: Value | None, scale: Value) -> Value:
    return (x if offset is None else x + offset) * scale


def _anti_quantise(
    spare: Spare,
    dst: LocalTensor,
    src: LocalTensor,
    offset: LocalTensor | None,
    scale: Operand,
    count: int,
    k: int,
    scales: int,
    is_transposed: int,
) -> None:
    """Each scale serves a group of neighbours along k."""
    if not isinstance(scale, LocalTensor):
        apply(spare, _restored, [dst], [src, offset, scale], count)
    elif is_transposed:
        parameters = [x and spare.spread(x, scales) for x in (offset, scale)]
        apply(spare, _restored, [dst], [src, *parameters], count // scales, scales)
    else:
        width = count // k
        rows = count // scales
        for first in range(0, scales, width):
            parameters = [x and x[first:].strided(0) for x in (offset, scale)]
            apply(spare, _restored, [dst[first * rows :]], [src[first * rows :], *parameters], width, rows)


FUNCTIONS: dict[str, Function] = {
    "AscendQuant": _quantise,
    "AscendDequant": _dequantise,
    "AscendAntiQuant": _anti_quantise,
}
