"""DumpTensor: a tensor's present values, on standard error. An undefined element shows as `--`."""

import ctypes
import sys
from typing import Any

import numpy as np
from numpy.typing import NDArray

import npu
from ascendc.abi import Cell
from npu import cores
from npu.dtypes import DTYPES
from npu.isa import LOCAL_BUFFERS


def dump(device: npu.Device, cell: Cell, label: int, count: int, row_length: int) -> None:
    if not device.values:
        return
    values = _contents(device, cell)[:count]
    local = "L1 or L0" if cores.running().core.is_cube else "UB"
    position = local if cell.buffer < LOCAL_BUFFERS else "GM"
    words = ["--" if value is np.ma.masked else str(value) for value in values]
    step = row_length or len(words) or 1
    rows = [f"[{', '.join(words[start : start + step])}]" for start in range(0, len(words), step)]
    title = f"DumpTensor: desc={label}, data_type={values.dtype}, position={position}, dump_size={len(words)}"
    print(title, *rows, sep="\n", file=sys.stderr)


def _contents(device: npu.Device, cell: Cell) -> NDArray[Any]:
    """From the cell's place to the end of its buffer."""
    dtype = DTYPES[cell.dtype]
    if cell.buffer < LOCAL_BUFFERS:
        return cores.running().machine.peek(cell.buffer, cell.offset, dtype)
    address, size = device.extent(npu.GlobalTensor(cell.buffer, dtype))
    count = (size - cell.offset) // dtype.size if 0 <= cell.offset <= size else 0
    return np.frombuffer(ctypes.string_at(address + cell.offset, count * dtype.size), dtype.numpy)
