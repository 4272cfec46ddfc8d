"""int64 on a chip that computes in int32: a value is a low and a high word, and carries pass between them."""

from collections.abc import Collection, Sequence
from functools import lru_cache
from typing import Any, NoReturn

from npu import DType, bool_, int32, int64
from opsnn.elementwise.program import Formula
from opsnn.elementwise.value import Operand, Value, constant, where

SIGN = -(2**31)  # adding it gives low words, which have no sign, the order of signed ones
_HALF = 0xFFFF


def _refuse(*_: object) -> NoReturn:
    raise NotImplementedError("the chip cannot compute this on int64, which it has only as pairs of int32")


def _shifted_in_zeros(word: Value, bits: int) -> Value:
    return word >> bits & (1 << 32 - bits) - 1


def _high_product(a: Value, b: Value) -> Value:
    """Of two words without sign."""
    (a0, a1), (b0, b1) = ((word & _HALF, _shifted_in_zeros(word, 16)) for word in (a, b))
    first = a1 * b0 + _shifted_in_zeros(a0 * b0, 16)
    second = a0 * b1 + (first & _HALF)
    return a1 * b1 + _shifted_in_zeros(first, 16) + _shifted_in_zeros(second, 16)


class Wide(Value):
    """It is the result of no one instruction, so whatever is not defined here is unsupported."""

    __slots__ = ("high", "low")

    def __init__(self, low: Value, high: Value) -> None:
        super().__init__(int64, _refuse)
        self.low, self.high = low, high

    @classmethod
    def of(cls, x: Operand) -> "Wide":
        if isinstance(x, Wide):
            return x
        if isinstance(x, Value):
            word = _refuse() if x.is_float else x.to(int32)
            return cls(word, word >> 31)
        if not -(2**63) <= x < 2**63 or x % 1:
            _refuse()
        return cls(*[constant((word - SIGN) % 2**32 + SIGN, int32) for word in (int(x), int(x) >> 32)])

    @property
    def sources(self) -> NoReturn:
        _refuse()

    def to(self, dtype: DType) -> Value:
        return self if dtype is int64 else (self.low | self.high) != 0 if dtype is bool_ else _refuse()

    def alike(self, x: Operand) -> "Wide":
        return Wide.of(x if isinstance(x, Value) else int(x))

    def chosen(self, condition: Value, otherwise: Operand) -> "Wide":
        b, mask = Wide.of(otherwise), condition.to(bool_)
        return Wide(where(mask, self.low, b.low), where(mask, self.high, b.high))

    def __add__(self, other: Operand) -> "Wide":
        b = Wide.of(other)
        low = self.low + b.low
        minus_carry = (self.low & b.low | (self.low | b.low) & ~low) >> 31
        return Wide(low, self.high + b.high - minus_carry)

    def __mul__(self, other: Operand) -> "Wide":
        b = Wide.of(other)
        return Wide(self.low * b.low, self.high * b.low + self.low * b.high + _high_product(self.low, b.low))

    def __neg__(self) -> "Wide":
        return Wide(-self.low, where(self.low == 0, -self.high, ~self.high))

    def __sub__(self, other: Operand) -> "Wide":
        return self + -Wide.of(other)

    def __abs__(self) -> "Wide":
        return (-self).chosen(self.high < 0, self)

    def __eq__(self, other: Operand) -> Value:  # type: ignore[override]
        b = Wide.of(other)
        return (self.low == b.low) & (self.high == b.high)

    def __ne__(self, other: Operand) -> Value:  # type: ignore[override]
        return ~(self == other)

    def __lt__(self, other: Operand) -> Value:
        b = Wide.of(other)
        return (self.high < b.high) | (self.high == b.high) & (self.low + SIGN < b.low + SIGN)

    def __gt__(self, other: Operand) -> Value:
        return Wide.of(other) < self

    def __le__(self, other: Operand) -> Value:
        return ~(self > other)

    def __ge__(self, other: Operand) -> Value:
        return ~(self < other)

    def __and__(self, other: Value | int) -> "Wide":
        b = Wide.of(other)
        return Wide(self.low & b.low, self.high & b.high)

    def __or__(self, other: Value | int) -> "Wide":
        b = Wide.of(other)
        return Wide(self.low | b.low, self.high | b.high)

    __radd__, __rmul__, __rand__, __ror__ = __add__, __mul__, __and__, __or__

    def __rsub__(self, other: Operand) -> "Wide":
        return -self + other

    def __invert__(self) -> "Wide":
        return Wide(~self.low, ~self.high)

    def __lshift__(self, bits: int) -> "Wide":
        if bits >= 32:
            return Wide(constant(0, int32), self.low << bits - 32)
        return (
            Wide(self.low << bits, self.high << bits | _shifted_in_zeros(self.low, 32 - bits))
            if bits
            else self
        )

    def __rshift__(self, bits: int) -> "Wide":
        if bits >= 32:
            return Wide(self.high >> bits - 32, self.high >> 31)
        return (
            Wide(_shifted_in_zeros(self.low, bits) | self.high << 32 - bits, self.high >> bits)
            if bits
            else self
        )

    def relu(self) -> "Wide":
        return self.chosen(self.high >= 0, 0)


@lru_cache(maxsize=1024)
def on_words(formula: Formula, inputs: Collection[bool], outputs: Sequence[DType], promotes: bool) -> Formula:
    """The formula with two words in place of each int64. `inputs` says which are; `promotes` makes all so."""

    def by_words(*words: Any, **attrs: Any) -> list[Operand]:
        rest, given = iter(words), []
        for is_wide in inputs:
            x = Wide(next(rest), next(rest)) if is_wide else next(rest)
            given.append(Wide.of(x) if promotes and x is not None and not x.is_float else x)
        computed = formula(*given, **attrs)
        results: list[Operand] = []
        for y, dtype in zip(
            computed if isinstance(computed, list | tuple) else [computed], outputs, strict=True
        ):
            if dtype is int64:
                y = Wide.of(y)
                results += [y.high, y.low]  # the other way round, every low word would wait for the high ones
            else:
                results.append(y)
        return results

    return by_words
