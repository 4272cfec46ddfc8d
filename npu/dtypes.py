"""Element types. Memory holds any of them; each unit computes on only a few."""

from typing import Any

import ml_dtypes
import numpy as np


class DType:
    """An element type. There is one object for each, so compare with `is`."""

    __slots__ = ("code", "is_float", "name", "numpy", "per_block", "size")

    def __init__(self, scalar_type: Any) -> None:
        self.numpy: np.dtype[Any] = np.dtype(scalar_type)
        self.name: str = self.numpy.name
        self.size: int = self.numpy.itemsize
        self.per_block: int = BLOCK // self.size
        self.is_float = "float" in self.name
        self.code = len(DTYPES)
        DTYPES.append(self)

    def align(self, count: int) -> int:
        """`count` elements, rounded up to whole 32-byte blocks."""
        return -(-count // self.per_block) * self.per_block

    def __repr__(self) -> str:
        return self.name


BLOCK = 32
DTYPES: list[DType] = []

float32 = DType(np.float32)
float16 = DType(np.float16)
bfloat16 = DType(ml_dtypes.bfloat16)
int8 = DType(np.int8)
int16 = DType(np.int16)
int32 = DType(np.int32)
int64 = DType(np.int64)
uint8 = DType(np.uint8)
uint16 = DType(np.uint16)
uint32 = DType(np.uint32)
uint64 = DType(np.uint64)
bool_ = DType(np.bool_)
float64 = DType(np.float64)

BY_NAME = {dtype.name: dtype for dtype in DTYPES}
BY_NUMPY = {dtype.numpy: dtype for dtype in DTYPES}
