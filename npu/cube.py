"""The cube's path: global memory, L1, L0A and L0B, the cube, L0C, and out through fixpipe.

C0 is the number of elements in 32 bytes. A matrix in L1 is NZ: groups of C0 columns, each holding all
the rows. A tensor's pitch there is the distance between groups, by default `rows` rounded up to 16,
times C0. An NC1HWC0 image is such a matrix with a row for each pixel, and FRACTAL_Z weights are one with
a row for each output channel. In L0, A is ZZ, B is ZN and C is NZ, with m and n rounded up to 16, and k
rounded up to C0.
"""

from typing import NamedTuple

from npu.dtypes import uint64
from npu.isa import BITS_OPERAND, FRACTAL, Op
from npu.log import issue, pack_cell, pack_outlet, pack_unfolding
from npu.tensor import GlobalTensor, LocalTensor

_ANY_CHANNELS = 1 << 30


class Window(NamedTuple):
    """How a convolution's window slides over the image in L1. Pairs are (down, across)."""

    image: tuple[int, int]
    kernel: tuple[int, int]
    stride: tuple[int, int]
    dilation: tuple[int, int]
    padding: tuple[int, int]  # above and to the left; whatever else lies outside the image is padding too
    output_width: int


def data_copy_nd2nz(dst: LocalTensor, src: GlobalTensor, rows: int, columns: int) -> None:
    """Copy a row-major matrix into L1 as NZ. Its last group of columns is filled out with zeros."""
    issue(Op.ND2NZ, dst.cell + src.cell, columns, rows)


def load_data(dst: LocalTensor, src: LocalTensor, rows: int, columns: int, transpose: bool = False) -> None:
    """Load `rows` x `columns` of an NZ matrix, or their transpose, as A (m x k) or B (k x n)."""
    issue(Op.LOAD_DATA, dst.cell + src.cell, columns, rows, transpose)


def load_im2col(
    dst: LocalTensor, src: LocalTensor, window: Window, m: int, k: int, m_start: int = 0, k_start: int = 0
) -> None:
    """Load part of a [C1, H, W, C0] image's im2col matrix as A (`Load3D`), with zeros for padding.

    Rows are output pixels; columns run over (C1, kernel row, kernel column, C0), so `k` and `k_start`
    are multiples of C0. Planes lie H * W * C0 apart unless `src` is strided.
    """
    image, kernel, stride, dilation, padding, output_width = window
    unfolding = pack_unfolding(
        *image,
        *kernel,
        *stride,
        *dilation,
        *padding,
        output_width,
        m_start,
        k_start,
        _ANY_CHANNELS,
        0,
        0,
        0,
        0,
        0,
        0,
    )
    issue(Op.IM2COL, dst.cell + src.cell + unfolding, k, m)


def load_bias(dst: LocalTensor, src: LocalTensor, n: int) -> None:
    """Load the bias table from L1: float32 from float32 or float16, or int32 from int32."""
    issue(Op.LOAD_TABLE, dst.cell + src.cell, n, 1)


def mmad(
    c: LocalTensor,
    a: LocalTensor,
    b: LocalTensor,
    m: int,
    k: int,
    n: int,
    *,
    accumulate: bool = False,
    bias: LocalTensor | None = None,
    hf32: bool = False,
) -> None:
    """C = A x B, plus the old C if `accumulate`, or else a row of `bias`. C is float32, or int32 for int8.

    Small products into one C (under ten 16 x 16 fractals) need `pipe_barrier(Pipe.M)` between them.
    """
    cells = c.cell + a.cell + b.cell + pack_cell(k, hf32, 0, 0, 0) + (bias.cell if bias else b"")
    issue(Op.MMAD, cells, n, m, accumulate)


def fixpipe(
    dst: GlobalTensor,
    src: LocalTensor,
    m: int,
    n: int,
    *,
    relu: bool = False,
    scale: LocalTensor | float = 1.0,
    packed_scale: int | None = None,
    nz: bool = False,
    loop: tuple[int, int, int] = (1, 0, 0),
) -> None:
    """Store m x n of C, scaled and converted to dst's type. A tensor `scale` is n values in L1.

    They are float32, or uint64 as the chip packs a scale with an offset. `packed_scale` is one such word.

    dst is row-major; with `nz` it is groups of 16 columns, m * 16 apart unless it is strided.
    For a part of a taller C, stride `src` by C's own groups. `loop` is as for `data_copy_pad`.
    """
    times, dst_step, src_step = loop
    options = pack_outlet(times, dst_step * dst.dtype.size, src_step * src.dtype.size, relu, nz * FRACTAL, 0)
    cells = dst.cell + src.cell + options
    if packed_scale is not None:
        word = pack_cell(BITS_OPERAND, uint64.code, packed_scale % (1 << 63), 0, 0)
        issue(Op.FIXPIPE, cells + word, n, m, 0, 1.0)
    elif isinstance(scale, LocalTensor):
        issue(Op.FIXPIPE, cells + scale.cell, n, m, 0, 1.0)
    else:
        issue(Op.FIXPIPE, cells, n, m, 0, scale)
