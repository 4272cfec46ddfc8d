"""An array that carries its value and how far a sound implementation may be from it.

A reference is an operator's formula over this type, so its error bound follows from the formula.
Real values are float64. Integers are int64 or bool, and stay exact. An error of NaN means that sound
implementations may return anything there; it spreads through later steps as any NaN does.

An element's error must not depend on its neighbours, since large cases are cut and small ones joined.
A test of the whole array may only skip work: an error of zero has to act as no error does.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from cases.dtypes import Array, is_float, limits, rounded
from cases.references.precision import Precision

Axes = int | Sequence[int] | None
DIVISION_ULPS = 2.5


def peak(array: Any) -> float:
    """The largest element, NaN if there is one, 0 if empty. Quicker than `max` on small arrays."""
    return array.item(array.argmax()) if array.size else 0.0


def plus(first: Any, second: Any) -> Any:
    """The sum of two errors, where None is no error."""
    return second if first is None else first if second is None else first + second


class Approx:
    """`value`, give or take `carried` from earlier steps and `ulps` of rounding in the last one."""

    __slots__ = ("_error", "_magnitude", "_peak", "carried", "dtype", "precision", "ulps", "value")
    __array_ufunc__ = None  # so that `array * approx` comes here

    def __init__(
        self, value: Any, precision: Precision, carried: Any = None, ulps: float = 0, dtype: str = ""
    ) -> None:
        self.value: Array = value
        self.precision = precision
        self.carried = carried  # None, or anything that broadcasts to the value
        self.ulps = ulps
        self.dtype = dtype  # of an input; empty for what is computed
        self._magnitude: Any = None
        self._error: Any = None

    @classmethod
    def of_input(cls, array: Array, dtype: str, precision: Precision) -> Approx:
        """An operator's input. It is exact, except that a subnormal may be read as zero."""
        if not is_float(dtype):
            return cls(array if dtype == "bool" else array.astype(np.int64), precision, dtype=dtype)
        x = cls(array.astype(np.float64, order="C"), precision, dtype=dtype)
        if array.size and limits(dtype).subnormal < precision.tiny:
            size = x.magnitude
            if size.item(size.argmin()) < precision.tiny:
                flushed = size * (size < precision.tiny)
                x.carried = flushed if peak(flushed) else None
        return x

    def like(self, value: Any, carried: Any = None, ulps: float = 0) -> Approx:
        """Another array of this computation."""
        return Approx(value, self.precision, carried, ulps)

    def lift(self, other: Operand) -> Approx:
        """A number or a plain array as part of this computation, where it is rounded like any constant."""
        if isinstance(other, Approx):
            return other
        value = np.asarray(other)
        if value.dtype.kind != "f":
            return self.like(value)
        value = value.astype(np.float64)
        short = value.ndim == 0 and (float(value) * 256).is_integer() and abs(float(value)) <= 8
        return self.like(value, ulps=0 if short else 0.5)

    @property
    def shape(self) -> tuple[int, ...]:
        return self.value.shape

    @property
    def ndim(self) -> int:
        return self.value.ndim

    @property
    def size(self) -> int:
        return self.value.size

    @property
    def is_real(self) -> bool:
        return self.value.dtype.kind == "f"

    @property
    def is_exact(self) -> bool:
        return self.carried is None and not self.ulps

    @property
    def magnitude(self) -> Array:
        """Absolute values, with 0 for NaN and Inf so that they never reach an error by accident."""
        if self._magnitude is None:
            size = np.abs(self.value)
            self._peak = peak(size)
            self._magnitude = size if self._peak < math.inf else np.where(size < math.inf, size, 0.0)
        return self._magnitude  # type: ignore[no-any-return]

    @property
    def is_finite(self) -> bool:
        return self.magnitude is not None and self._peak < math.inf

    @property
    def rounding(self) -> Any:
        """The whole error, supposing that nothing overflowed; None if exact."""
        if not self.ulps:
            return self.carried
        error = self.magnitude * (self.ulps * self.precision.ulp)
        error += self.precision.tiny
        if self.carried is not None:
            error += self.carried
        return error

    @property
    def error(self) -> Any:
        """The whole error as a later step meets it; None if exact."""
        if self._error is None and not self.is_exact:
            self._error = self.rounding
            if self.ulps and not self._peak <= self.precision.largest:
                self._error = np.where(self.magnitude > self.precision.largest, np.nan, self._error)
        return self._error

    @property
    def errors(self) -> Array:
        """The error as an array of the value's shape."""
        error = 0.0 if self.is_exact else self.error
        return error if np.shape(error) == self.shape != () else np.broadcast_to(error, self.shape)  # type: ignore[return-value]

    def real(self) -> Approx:
        """As real numbers. An integer too long for the working precision is rounded."""
        if self.is_real:
            return self
        x = self.like(self.value.astype(np.float64), self.carried)
        if peak(unit := x.magnitude * self.precision.ulp) > 1:
            x.carried = plus(x.carried, np.where(unit > 1, unit / 2, 0.0))
        return x

    def stored(self, dtype: str) -> Approx:
        """Admit that an implementation may round this value to a float `dtype` before going on."""
        x = self.real()
        loss: Any = 0.0
        if not x.ulps:
            loss = np.where(np.isfinite(x.value), np.abs(rounded(x.value, dtype) - x.value), 0.0)
        if not x.is_exact:
            loss = np.where(
                x.error == 0, loss, x.magnitude * (limits(dtype).eps / 2) + limits(dtype).subnormal
            )
        loss = np.where(x.magnitude > limits(dtype).high, np.nan, loss)
        return Approx(x.value, x.precision, plus(x.error, loss if peak(loss) else None), dtype=dtype)

    def give_or_take(self, error: Any) -> Approx:
        """Admit a further absolute error. Say why where you call this."""
        return self.like(self.value, plus(self.carried, error), self.ulps)

    def undefined(self, where: Any) -> Approx:
        """Admit any result where the plain mask `where` is set."""
        return self.give_or_take(np.where(where, np.nan, 0.0)) if np.any(where) else self

    def moved(self, move: Callable[[Array], Array]) -> Approx:
        """Rearrange, select or repeat elements, or pad with zeros, by a function of plain arrays."""
        carried = self.carried
        if carried is not None:
            whole = np.shape(carried) == self.shape
            carried = move(np.asarray(carried) if whole else np.broadcast_to(carried, self.shape))
        return Approx(move(self.value), self.precision, carried, self.ulps, self.dtype)

    def __getitem__(self, index: Any) -> Approx:
        return self.moved(lambda array: array[index])

    def reshape(self, shape: Sequence[int]) -> Approx:
        return self.moved(lambda array: array.reshape(shape))

    def transpose(self, axes: Sequence[int]) -> Approx:
        return self.moved(lambda array: array.transpose(axes))

    def broadcast_to(self, shape: Sequence[int]) -> Approx:
        return self.moved(lambda array: np.broadcast_to(array, shape))

    def paired(self, other: Operand) -> tuple[Approx, Approx]:
        """Both operands as reals if either is one, else both as int64."""
        other = self.lift(other)
        if self.is_real or other.is_real:
            return self.real(), other.real()
        first, second = (x.like(x.value.astype(np.int64, copy=False), x.carried) for x in (self, other))
        return first, second

    def __neg__(self) -> Approx:
        return self.like(-self.value, self.carried, self.ulps)

    def __abs__(self) -> Approx:
        return self.like(np.abs(self.value), self.carried, self.ulps)

    def __add__(self, other: Operand) -> Approx:
        a, b = self.paired(other)
        return self.like(a.value + b.value, plus(a.error, b.error), a.is_real)

    def __sub__(self, other: Operand) -> Approx:
        a, b = self.paired(other)
        return self.like(a.value - b.value, plus(a.error, b.error), a.is_real)

    def __mul__(self, other: Operand) -> Approx:
        a, b = self.paired(other)
        carried = None if a.is_exact else a.error * plus(b.magnitude, b.error)
        if not b.is_exact:
            carried = plus(carried, b.error * a.magnitude)
        product = self.like(a.value * b.value, carried, a.is_real)
        for factor, unsure in ((a, b), (b, a)):
            if not unsure.is_exact and not factor.is_finite:  # Inf times what may be zero
                product = product.undefined(np.isinf(factor.value) & unsure.may_be_zero())
        return product

    def __truediv__(self, other: Operand) -> Approx:
        a, b = self.real(), self.lift(other).real()
        quotient = self.like(a.value / b.value, ulps=DIVISION_ULPS)
        if a.is_exact and b.is_exact:
            return quotient
        spread = a.error if b.is_exact else plus(a.error, quotient.magnitude * b.error)
        least = np.abs(b.value) if b.is_exact else np.abs(b.value) - b.error
        quotient.carried = spread / np.where(least > 0, least, np.inf)
        if peak(
            least <= 0
        ):  # a zero divisor gives a sure Inf only if it is sure and the dividend is not zero
            return quotient.undefined(b.may_be_zero() | ((least <= 0) & a.may_be_zero()))
        return quotient

    __radd__ = __add__
    __rmul__ = __mul__

    def __rsub__(self, other: Operand) -> Approx:
        return self.lift(other) - self

    def __rtruediv__(self, other: Operand) -> Approx:
        return self.lift(other) / self

    def may_be_zero(self) -> Array:
        """A plain mask of the inexact elements whose error reaches zero."""
        return (np.abs(self.value) <= self.errors) & (self.errors > 0)

    def compare(self, test: Callable[[Any, Any], Any], other: Operand) -> Approx:
        """A truth value, with an error of 1 where rounding could turn it."""
        if isinstance(other, float) and is_float(self.dtype):
            other = self.like(np.asarray(other)).stored(self.dtype)
        a, b = self.paired(other)
        slack = plus(a.error, b.error)
        if slack is None:
            return self.like(test(a.value, b.value))
        unsure = ((np.abs(a.value - b.value) <= slack) & (slack > 0)) | np.isnan(slack)
        return self.like(test(a.value, b.value), unsure.astype(np.float64) if unsure.any() else None)

    def __lt__(self, other: Approx | float) -> Approx:
        return self.compare(np.less, other)

    def __le__(self, other: Approx | float) -> Approx:
        return self.compare(np.less_equal, other)

    def __gt__(self, other: Approx | float) -> Approx:
        return self.compare(np.greater, other)

    def __ge__(self, other: Approx | float) -> Approx:
        return self.compare(np.greater_equal, other)

    def __and__(self, other: Approx) -> Approx:
        return self.like(self.value & other.value, plus(self.carried, other.carried))

    def __or__(self, other: Approx) -> Approx:
        return self.like(self.value | other.value, plus(self.carried, other.carried))

    def __invert__(self) -> Approx:
        return self.like(~self.value, self.carried)


Operand = Approx | Array | float
