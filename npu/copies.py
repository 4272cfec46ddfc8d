"""Copies between global memory and a core's UB or L1.

Each moves `width` elements from each of `rows` rows. Rows lie `width` apart in global memory, and that
rounded up to a block in local memory, unless the tensor is `strided`.
"""

from npu.isa import Op
from npu.log import issue, pack_cell
from npu.tensor import GlobalTensor, LocalTensor

Tensor = GlobalTensor | LocalTensor
_COPY, _COPY_PAD = Op.COPY, Op.COPY_PAD
_ONCE = pack_cell(1, 0, 0, 0, 0)


def data_copy(dst: Tensor, src: Tensor, width: int, rows: int = 1) -> None:
    """Copy whole blocks. As on the chip, a row's tail short of 32 bytes is silently left out."""
    issue(_COPY, dst.cell + src.cell + _ONCE, width, rows)


def data_copy_pad(
    dst: Tensor,
    src: Tensor,
    width: int,
    rows: int = 1,
    *,
    pad: float | None = None,
    left: int = 0,
    right: int = 0,
    loop: tuple[int, int, int] | None = None,
) -> None:
    """Copy rows of any length.

    Into local memory, a row gets `left` and `right` elements of padding (32 bytes each at most) and is
    filled out to a block: with `pad`, or else with its first element. `loop=(n, dst_step, src_step)` is
    the scalar loop that issues this copy n times, each so many elements further on.
    """
    extra = _ONCE
    if loop or left or right:
        times, dst_step, src_step = loop or (1, 0, 0)
        extra = pack_cell(times, dst_step * dst.dtype.size, src_step * src.dtype.size, left, right)
    issue(_COPY_PAD, dst.cell + src.cell + extra, width, rows, pad is not None, pad or 0.0)


def data_copy_indexed(dst: Tensor, src: Tensor, index: LocalTensor, width: int, rows: int) -> None:
    """The scalar loop that copies local row r from or to row index[r] (int32) of the global tensor.

    Each turn costs a `get_value` and a `data_copy_pad`. Of stores to one row, the last wins.
    """
    issue(Op.COPY_INDEXED, dst.cell + src.cell + index.cell, width, rows)
