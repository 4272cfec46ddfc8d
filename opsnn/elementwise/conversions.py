"""Between the dtypes of tensors and the three that formulas compute in, by the casts that the chip has."""

from typing import Final, Literal

import npu
from npu import DType, RoundMode, bool_, float16, float32, int8, int16, int32, int64, uint8
from opsnn.elementwise.value import Saturated, Value, cast_with, constant

INDEX: Final = "index"  # in place of a dtype: as int32, which an int64 saturates to and does not wrap into
Wanted = DType | Literal["index"]


def working_type(dtype: DType) -> DType:
    return float32 if dtype.is_float else bool_ if dtype is bool_ else int32


def stored_as(dtype: DType) -> DType:
    """A tensor of truth values holds a byte for each."""
    return uint8 if dtype is bool_ else dtype


def _cast(x: Value, *route: DType) -> Value:
    for dtype in route:
        if dtype is not x.dtype:
            x = Value(dtype, cast_with, x, RoundMode.RINT)
    return x


def wrapped(x: Value, dtype: DType) -> Value:
    """An int32 result as a narrower integer type would hold it."""
    if dtype in (int8, int16):
        spare_bits = 32 - 8 * dtype.size
        return x << spare_bits >> spare_bits
    return x & 255 if dtype is uint8 else x


def _saturating_cast(dst: npu.LocalTensor, src: npu.LocalTensor, width: int, repeats: int) -> None:
    npu.set_saturation(True)
    npu.cast(dst, src, width, repeats)
    npu.set_saturation(False)


def widen(stored: Value, wanted: Wanted) -> Value:
    """A tile as it was copied in, in the working type of `wanted`. Integers wrap into that dtype."""
    if not isinstance(wanted, DType):
        return Value(int32, _saturating_cast, stored) if stored.dtype is int64 else widen(stored, int32)
    x = _to_working_type(stored, wanted)
    return x if stored.dtype is wanted or stored.dtype.size < wanted.size else wrapped(x, wanted)


def _to_working_type(stored: Value, wanted: DType) -> Value:
    source, target = stored.dtype, working_type(wanted)
    if source.is_float:
        return _cast(stored, float32).to(target)
    if source is int64 and wanted is int64:
        raise NotImplementedError("the chip has no int64 arithmetic")
    if source is int32:
        return stored.to(target)
    if source.size > 1 and source not in (int16, int64):
        raise NotImplementedError(f"the chip cannot convert {source}")
    if source is int64 and target is int32:
        return _cast(stored, int32)
    real = _cast(stored, float16, float32) if source.size == 1 else _cast(stored, float32)
    return real.to(target)


def narrow(x: Value | float, dtype: DType) -> Value:
    """A result as it is to be copied out. Integers wrap, as they do in PyTorch."""
    if not isinstance(x, Value):
        x = constant(x, working_type(dtype))
    if dtype.is_float:
        return _cast(x.to(float32), dtype)
    if dtype is bool_:
        return _cast(Value(float16, npu.select, x.to(bool_), constant(1, float16), 0), uint8)
    if dtype is int64 and x.is_float:
        return Value(int64, cast_with, x, RoundMode.TRUNC)
    if isinstance(x, Saturated) and x.target is dtype and dtype.size == 1:
        # Rounding to odd keeps what the second rounding needs to know.
        return _cast(Value(float16, cast_with, x.real, RoundMode.ODD), dtype)
    x = x.to(int32)
    if dtype in (int8, uint8):
        return _cast(wrapped(x, dtype), float16, dtype)
    if dtype not in (int16, int32, int64):
        raise NotImplementedError(f"the chip cannot convert to {dtype}")
    return _cast(x, dtype)
