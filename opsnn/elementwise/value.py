"""Values in a formula. Each operation on them stands for the vector instructions that compute it."""

import math
from collections.abc import Callable
from typing import Any, NoReturn, TypeAlias

import npu
from npu import Compare, DType, RoundMode, bool_, float32, int32, int64

Operand: TypeAlias = "Value | float"
Instruction = Callable[..., None]


class Value:
    """A tile of float32, of int32, or of truth values, which are one bit each.

    It is the result of `instruction(result, *arguments, width, repeats)`. Mixed operands are promoted.
    """

    __slots__ = ("arguments", "dtype", "instruction")

    def __init__(self, dtype: DType, instruction: Instruction, *arguments: Any) -> None:
        self.dtype = dtype
        self.instruction = instruction
        self.arguments = arguments

    @property
    def is_float(self) -> bool:
        return self.dtype.is_float

    @property
    def sources(self) -> "list[Value]":
        return [argument for argument in self.arguments if isinstance(argument, Value)]

    def to(self, dtype: DType) -> "Value":
        """As float32, int32 (towards zero) or truth values (not zero)."""
        if dtype is self.dtype:
            return self
        if dtype is bool_:
            return self != 0
        if self.dtype is bool_:
            return Value(dtype, npu.select, self, constant(1, dtype), 0)
        return Value(dtype, cast_with, self, RoundMode.TRUNC if dtype is int32 else RoundMode.RINT)

    def alike(self, x: Operand) -> "Value":
        """Another value, or a number, in this one's type."""
        return x.to(self.dtype) if isinstance(x, Value) else constant(x, self.dtype)

    def chosen(self, condition: "Value", otherwise: Operand) -> "Value":
        """This where the condition holds, and else an operand of its type."""
        return Value(self.dtype, npu.select, condition.to(bool_), self, otherwise)

    def bits(self) -> "Value":
        """A float32's bits as int32, or the reverse."""
        return Value(int32 if self.is_float else float32, _reinterpret, self)

    def sign_bit(self) -> "Value":
        """Whether a float32 has it set, as -0 has."""
        return Value(int32, _spread_sign, self) == -1

    def __add__(self, other: Operand) -> "Value":
        return _binary(npu.add, npu.adds, self, other)

    def __mul__(self, other: Operand) -> "Value":
        return _binary(npu.mul, npu.muls, self, other)

    __radd__, __rmul__ = __add__, __mul__

    def __neg__(self) -> "Value":
        return self * -1

    def __sub__(self, other: Operand) -> "Value":
        return _binary(npu.sub, None, self, other) if isinstance(other, Value) else self + -other

    def __rsub__(self, other: float) -> "Value":
        return -self + other

    def __truediv__(self, other: Operand) -> "Value":
        return _binary(npu.div, None, self.to(float32), other)

    def __rtruediv__(self, other: float) -> "Value":
        return Value(float32, fill_block, other) / self

    def __abs__(self) -> "Value":
        return Value(float32, npu.absolute, self) if self.is_float else maximum(self, -self)

    def __eq__(self, other: Operand) -> "Value":  # type: ignore[override]
        return _compare(Compare.EQ, self, other)

    def __ne__(self, other: Operand) -> "Value":  # type: ignore[override]
        return _compare(Compare.NE, self, other)

    def __lt__(self, other: Operand) -> "Value":
        return _compare(Compare.LT, self, other)

    def __le__(self, other: Operand) -> "Value":
        return _compare(Compare.LE, self, other)

    def __gt__(self, other: Operand) -> "Value":
        return _compare(Compare.GT, self, other)

    def __ge__(self, other: Operand) -> "Value":
        return _compare(Compare.GE, self, other)

    def __and__(self, other: "Value | int") -> "Value":
        return _bitwise(npu.bitwise_and, self, other)

    def __or__(self, other: "Value | int") -> "Value":
        return _bitwise(npu.bitwise_or, self, other)

    def __xor__(self, other: "Value | int") -> "Value":
        return (self | other) & ~(self & other)

    def __invert__(self) -> "Value":
        if self.dtype is bool_:
            return Value(bool_, _on_masks, npu.bitwise_not, self)
        return Value(int32, npu.bitwise_not, self)

    def __lshift__(self, bits: int) -> "Value":
        return Value(int32, npu.shift_left, self, bits)

    def __rshift__(self, bits: int) -> "Value":
        return Value(int32, npu.shift_right, self, bits)

    def __bool__(self) -> NoReturn:
        raise TypeError("a formula cannot branch on a value: use where(), and & | ~ for conditions")

    def exp(self) -> "Value":
        return Value(float32, npu.exp, self.to(float32))

    def log(self) -> "Value":
        return Value(float32, npu.ln, self.to(float32))

    def sqrt(self) -> "Value":
        return Value(float32, npu.sqrt, self.to(float32))

    def relu(self) -> "Value":
        return Value(self.dtype, npu.relu, self)

    def round(self, mode: RoundMode = RoundMode.RINT) -> "Value":
        """To a whole number, still as float32."""
        return Value(float32, cast_with, self, mode) if self.is_float else self


class Saturated(Value):
    """A real that is rounded and clamped for an integer type, which a cast to that type does by itself."""

    __slots__ = ("real", "target")

    def __init__(self, clamped: Value, real: Value, target: DType) -> None:
        super().__init__(clamped.dtype, clamped.instruction, *clamped.arguments)
        self.real, self.target = real, target


def _wide_among(*operands: Operand) -> list[Value]:
    """Those of int64, which are made of other values."""
    return [x for x in operands if isinstance(x, Value) and x.dtype is int64]


def constant(number: float, dtype: DType) -> Value:
    return constant(number, int32) != 0 if dtype is bool_ else Value(dtype, npu.duplicate, number)


def maximum(a: Value, b: Operand) -> Value:
    """The larger, or NaN if either is."""
    return where(a < b, b, a) if _wide_among(a, b) else _binary(npu.maximum, npu.maxs, a, b)


def minimum(a: Value, b: Operand) -> Value:
    return where(a > b, b, a) if _wide_among(a, b) else _binary(npu.minimum, npu.mins, a, b)


def where(condition: Value, a: Operand, b: Operand) -> Value:
    if wide := _wide_among(a, b):
        return wide[0].alike(a).chosen(condition, b)
    dtype = _common(a, b)
    return _tile(a, dtype).chosen(condition, b.to(dtype) if isinstance(b, Value) else b)


def fma(a: Value, b: Operand, c: Operand) -> Value:
    """a * b + c in float32, rounded once."""
    if isinstance(b, Value):
        return Value(float32, accumulate, _tile(c, float32), npu.mul_add_dst, a.to(float32), b.to(float32))
    return Value(float32, accumulate, _tile(c, float32), npu.axpy, a.to(float32), b)


def _common(*operands: Operand) -> DType:
    is_float = any(x.is_float if isinstance(x, Value) else isinstance(x, float) for x in operands)
    return float32 if is_float else int32


def _tile(x: Operand, dtype: DType) -> Value:
    return x.to(dtype) if isinstance(x, Value) else constant(_scalar(x, dtype), dtype)


def _scalar(number: float, dtype: DType) -> float:
    """Integers wrap to 32 bits here, since an instruction's scalar travels as a double."""
    return number if dtype.is_float else (int(number) + 2**31) % 2**32 - 2**31


def _binary(on_tiles: Instruction, with_scalar: Instruction | None, a: Value, b: Operand) -> Value:
    dtype = _common(a, b)
    if with_scalar and not isinstance(b, Value):
        return Value(dtype, with_scalar, a.to(dtype), _scalar(b, dtype))
    return Value(dtype, on_tiles, a.to(dtype), _tile(b, dtype))


def _bitwise(instruction: Instruction, a: Value, b: "Value | int") -> Value:
    if a.dtype is bool_ and isinstance(b, Value) and b.dtype is bool_:
        return Value(bool_, _on_masks, instruction, a, b)
    return Value(int32, instruction, a.to(int32), _tile(b, int32))


def _compare(mode: Compare, a: Value, b: Operand) -> Value:
    dtype = _common(a, b)
    if not (dtype.is_float or isinstance(b, Value) or -(2**31) <= b < 2**31):
        dtype, b = float32, math.copysign(math.inf, b)  # beyond every int32
    a, b = a.to(dtype), b.to(dtype) if isinstance(b, Value) else b
    if dtype.is_float or mode == Compare.EQ:
        return Value(bool_, npu.compare, a, b, mode)
    # Integers compare only for equality, so order comes from their maximum or minimum.
    if mode in (Compare.GE, Compare.LT):
        b = maximum(a, b)
    elif mode in (Compare.LE, Compare.GT):
        b = minimum(a, b)
    return a == b if mode in (Compare.GE, Compare.LE) else ~(a == b)


# Instructions in the argument order that a Value needs.


def cast_with(dst: npu.LocalTensor, src: npu.LocalTensor, mode: RoundMode, width: int, repeats: int) -> None:
    npu.cast(dst, src, width, repeats, mode)


def fill_block(dst: npu.LocalTensor, number: float, _width: int, _repeats: int) -> None:
    """A constant as one block, which a program reads for the whole tile."""
    npu.duplicate(dst.strided(dst.dtype.per_block), number, dst.dtype.per_block)


def accumulate(dst: npu.LocalTensor, start: npu.LocalTensor, instruction: Instruction, *rest: Any) -> None:
    """An instruction that adds to its destination, which first gets `start` unless it holds it already."""
    if dst.cell != start.cell:
        npu.copy(dst, start, *rest[-2:])
    instruction(dst, *rest)


def _reinterpret(dst: npu.LocalTensor, src: npu.LocalTensor, width: int, repeats: int) -> None:
    if dst.cell != src.view(dst.dtype).cell:
        npu.copy(dst, src.view(dst.dtype), width, repeats)


def _spread_sign(dst: npu.LocalTensor, src: npu.LocalTensor, width: int, repeats: int) -> None:
    npu.shift_right(dst, src.view(int32), 31, width, repeats)


def _on_masks(dst: npu.LocalTensor, instruction: Instruction, *rest: Any) -> None:
    *masks, width, repeats = rest
    instruction(dst, *masks, -(-width // 8), repeats)
