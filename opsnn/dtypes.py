"""Groups of dtypes, and PyTorch's rules for the dtype of a result."""

from functools import reduce
from typing import Literal

import numpy as np

from npu import DType, bfloat16, bool_, float16, float32, float64, int8, int16, int32, int64, uint8
from npu.dtypes import BY_NAME, BY_NUMPY
from opsnn.tensor import Tensor

# What PyTorch allows. The chip has no arithmetic for float64, which makes it unsupported.
FLOATS = (float16, bfloat16, float32, float64)
INTEGERS = (int8, uint8, int16, int32, int64)
NUMBERS = FLOATS + INTEGERS
EVERY = (*NUMBERS, bool_)
Real = Literal["float16", "bfloat16", "float32", "float64"]  # an attribute that names one of FLOATS
LARGEST_INT32 = 2**31 - 1


def named(name: str) -> DType:
    if name not in BY_NAME:
        raise NotImplementedError(f"the chip has no {name}")
    return BY_NAME[name]


def _category(dtype: DType) -> int:
    return 2 if dtype.is_float else int(dtype is not bool_)


def promote_types(a: DType, b: DType) -> DType:
    if a is b or _category(a) != _category(b):
        return max(a, b, key=_category)
    if a.is_float:
        return float32 if a.size == b.size else a if a.size > b.size else b
    return BY_NUMPY[np.promote_types(a.numpy, b.numpy)]


def promoted(*tensors: Tensor | None, **_: object) -> DType:
    """`torch.result_type`: 0-d tensors count only if they are of a higher category than the others."""
    if len(tensors) == 1 and tensors[0]:
        return tensors[0].dtype
    shaped = [tensor.dtype for tensor in tensors if tensor and tensor.shape]
    scalars = [tensor.dtype for tensor in tensors if tensor and not tensor.shape]
    if not (shaped and scalars):
        return reduce(promote_types, shaped or scalars)
    return max(reduce(promote_types, shaped), reduce(promote_types, scalars), key=_category)


def with_numbers(dtype: DType, *numbers: float | None) -> DType:
    """The dtype of a tensor combined with numbers, which count only if they are of a higher category."""
    if dtype.is_float:
        return dtype
    if any(isinstance(number, float) for number in numbers):
        return float32
    return int64 if dtype is bool_ and any(type(number) is int for number in numbers) else dtype


def floating(*tensors: Tensor | None, **_: object) -> DType:
    """The dtype of a real-valued function: integers give float32."""
    dtype = promoted(*tensors)
    return dtype if dtype.is_float else float32


def truth(*_tensors: Tensor | None, **_: object) -> DType:
    return bool_
