"""Tensors as kernels see them: a place in a buffer and an element type, never the values."""

from collections.abc import Callable
from functools import lru_cache
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from npu import cores
from npu.dtypes import DType
from npu.isa import DENSE, Op
from npu.log import issue, pack_cell


class _Tensor:
    """`t[n:]` starts n elements later. A tensor has no length: each instruction says how much it takes."""

    __slots__ = ("block_stride", "buffer", "cell", "dtype", "offset", "pitch")
    _make: ClassVar[Callable[..., Self]]

    def __init__(
        self, buffer: int, dtype: DType, offset: int = 0, pitch: int = DENSE, block_stride: int = 1
    ) -> None:
        self.buffer = buffer
        self.dtype = dtype
        self.offset = offset  # in bytes, as is the pitch
        self.pitch = pitch
        self.block_stride = block_stride
        self.cell = pack_cell(buffer, dtype.code, offset, pitch, block_stride)

    def __getitem__(self, start: slice) -> Self:
        if type(start) is not slice or start.stop is not None or start.step is not None:
            raise IndexError("a tensor takes only t[start:]: instructions have the count, strided() the step")
        if not start.start:
            return self
        dtype = self.dtype
        return self._make(
            self.buffer, dtype, self.offset + start.start * dtype.size, self.pitch, self.block_stride
        )

    def strided(self, pitch: int, block_stride: int = 1) -> Self:
        """Rows that start `pitch` elements apart; within a row, blocks `block_stride` blocks apart."""
        return self._make(self.buffer, self.dtype, self.offset, pitch * self.dtype.size, block_stride)

    def view(self, dtype: DType) -> Self:
        """The same bytes as another element type (`ReinterpretCast`)."""
        return self._make(self.buffer, dtype, self.offset, self.pitch, self.block_stride)

    def get_value(self, index: int = 0) -> Any:
        """Read one element on the scalar pipe, which waits for it."""
        issue(Op.GET_VALUE, self[index:].cell, 1, 1)
        return cores.running().fetch(self.dtype, 1).item()

    def get_values(self, count: int) -> list[Any]:
        """A scalar loop of `get_value` over the first `count` elements."""
        issue(Op.GET_VALUE, self.cell, count, 1)
        return list(cores.running().fetch(self.dtype, count).tolist())

    def set_value(self, index: int, value: float) -> None:
        """Write one element on the scalar pipe."""
        bits = int.from_bytes(np.array(value, self.dtype.numpy).tobytes(), "little", signed=True)
        issue(Op.SET_VALUE, self[index:].cell, 1, 1, bits)


class GlobalTensor(_Tensor):
    """A place in global memory, which all cores share."""

    __slots__ = ()

    def __eq__(self, other: object) -> bool:
        return type(other) is GlobalTensor and self.cell == other.cell

    def __hash__(self) -> int:
        return hash(self.cell)

    def strided(self, pitch: int, block_stride: int = 1) -> Self:
        """Rows that start `pitch` elements apart. Global memory has no block stride."""
        return self._make(self.buffer, self.dtype, self.offset, pitch * self.dtype.size, self.block_stride)

    def marked(self, mark: int) -> "GlobalTensor":
        """The same place, with a number that its cell and those of its views carry: see `routines`."""
        return GlobalTensor(self.buffer, self.dtype, self.offset, self.pitch, mark)

    def flush_cache(self) -> None:
        """Write back and drop the scalar pipe's cache line for this place (`DataCacheCleanAndInvalid`)."""
        issue(Op.FLUSH_CACHE, self.cell, 1, 1)

    def __repr__(self) -> str:
        return f"GlobalTensor({self.dtype}, buffer {self.buffer}, byte {self.offset})"


class LocalTensor(_Tensor):
    """A place in one core's own memory. Equal places are one object, so they key a `routine` cheaply."""

    __slots__ = ()

    def per_row(self) -> "LocalTensor":
        """Block r stands for the whole of row r: how to read what `brcb` wrote."""
        return self.strided(self.dtype.per_block, 0)

    def peek(self) -> NDArray[Any]:
        """For a debugger: the rest of the buffer as it is now, with undefined elements masked."""
        return cores.running().machine.peek(self.buffer, self.offset, self.dtype)

    def __repr__(self) -> str:
        values = f", {self.peek()}" if cores.can_peek() else ""
        return f"LocalTensor({self.dtype}, buffer {self.buffer}, byte {self.offset}{values})"


local_tensor = lru_cache(maxsize=1 << 14)(LocalTensor)
GlobalTensor._make, LocalTensor._make = GlobalTensor, staticmethod(local_tensor)
