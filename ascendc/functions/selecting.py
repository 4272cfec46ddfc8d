"""Choosing elements: by a mask of bytes, for dropout, and the k largest of each row."""

import npu
from ascendc.functions.shapes import unpad
from ascendc.functions.tiles import Function, Operand, Spare, apply
from npu import LocalTensor, float32, int32
from opsnn.elementwise import Value, where
from opsnn.elementwise.formulas import times


def _by_bytes(mask: Value, if_zero: Value, otherwise: Value) -> Value:
    return where(mask == 0, if_zero, otherwise)


def _select(
    spare: Spare,
    dst: LocalTensor,
    mask: LocalTensor,
    a: Operand,
    b: Operand,
    rows: int,
    width: int,
    mask_width: int,
) -> None:
    signed = {1: npu.int8, 2: npu.int16, 4: int32}[mask.dtype.size]
    apply(
        spare,
        _by_bytes,
        [dst],
        [mask.view(signed).strided(mask_width), a, b],
        *_merged(width, rows, mask_width),
    )


def _merged(width: int, rows: int, mask_width: float) -> tuple[int, int]:
    """A mask with no padding is one long row, so its rows need not be whole blocks."""
    return (width * rows, 1) if mask_width == width else (width, rows)


def _kept(mask: Value, x: Value, scale: Value) -> Value:
    return where(mask == 0, 0.0, x * scale)


def _dropout(
    spare: Spare,
    dst: LocalTensor,
    mask: LocalTensor,
    src: LocalTensor,
    share: float,
    rows: int,
    width: int,
    mask_width: int,
    has_bits: int,
) -> None:
    if has_bits:
        npu.select(dst, mask.strided(mask_width), src, 0, *_merged(width, rows, 8 * mask_width))
        apply(spare, times, [dst], [dst, 1 / share], width, rows)
    else:
        apply(
            spare, _kept, [dst], [mask.strided(mask_width), src, 1 / share], *_merged(width, rows, mask_width)
        )


def _top_k(
    spare: Spare,
    values: LocalTensor,
    indices: LocalTensor,
    src: LocalTensor,
    labels: LocalTensor | None,
    rows: int,
    pitch: int,
    width: int,
    k: int,
    is_largest: int,
    is_small: int,
) -> None:
    """Each row's results start on a block. In the mode for short rows they follow one another."""
    sign = 1.0 if is_largest else -1.0
    keys, ordered, order = (spare.take(dtype, width, rows) for dtype in (float32, float32, int32))
    apply(spare, times, [keys], [src.strided(pitch), sign], width, rows)
    npu.sort(ordered, order, keys, width, rows)
    order = order.strided(int32.align(width))
    found_values, found_indices = (spare.take(y.dtype, k, rows) if is_small else y for y in (values, indices))
    npu.gather(found_values, src.strided(pitch), order, k, rows)
    if labels:
        npu.gather(found_indices, labels.strided(pitch if is_small else 0), order, k, rows)
    else:
        npu.copy(found_indices, order, k, rows)
    if is_small:
        unpad(spare, values, found_values, rows, values.dtype.align(k), k)
        unpad(spare, indices, found_indices, rows, int32.align(k), k)


FUNCTIONS: dict[str, Function] = {"SelectWithBytesMask": _select, "DropOut": _dropout, "TopK": _top_k}
