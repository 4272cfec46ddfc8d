"""The instructions of Ascend C's high-level functions, made from opsnn's formulas.

The runtime describes a call, gets its rows from here, and runs them under the kernel's own line.
"""

import ctypes
from functools import cache, lru_cache

import numpy as np

from ascendc.abi import Cell, FunctionCall
from ascendc.functions.tiles import Function, Operand, Spare
from npu import LocalTensor, log
from npu.dtypes import DTYPES
from npu.isa import BITS_OPERAND, SCALAR_OPERAND


def record(call: bytes) -> tuple[int, int]:
    """The address and the size of the rows for a `FunctionCall`. They last until the next call."""
    rows = _rows(call)
    return ctypes.addressof(rows), len(rows)


@lru_cache(maxsize=4096)
def _rows(packed: bytes) -> ctypes.Array[ctypes.c_char]:
    call = FunctionCall.from_buffer_copy(packed)
    operands = map(_operand, call.operands[: call.operand_count])
    try:
        _functions()[call.name.decode()](Spare(call.spare), *operands, *call.sizes[: call.size_count])
    finally:
        rows = log.take()
    return ctypes.create_string_buffer(rows, len(rows))


@cache
def _functions() -> dict[str, Function]:
    """Imported late: they load much of opsnn, and most kernels use none."""
    from ascendc.functions import elementwise, norms, quantisation, reductions, selecting, shapes, softmax

    families = (elementwise, norms, quantisation, reductions, selecting, shapes, softmax)
    return {name: function for family in families for name, function in family.FUNCTIONS.items()}


def _operand(cell: Cell) -> Operand | None:
    dtype = DTYPES[cell.dtype]
    if cell.buffer == SCALAR_OPERAND:
        return None
    if cell.buffer == BITS_OPERAND:
        number = np.array([cell.offset]).view(dtype.numpy)[0]
        return float(number) if dtype.is_float else int(number)
    return LocalTensor(cell.buffer, dtype, cell.offset)
