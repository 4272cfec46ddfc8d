"""An array that carries its value and how far a sound implementation may be from it.

A reference is an operator's formula over this type, so its error bound follows from the formula.
Real values are float64. Integers are int64 or bool, and stay exact. An error of NaN means that sound
implementations may return anything there; it spreads through later steps as any NaN does.

The arrays are numpy's own (the plain route) or recorded ones (the compiled route), so this is the only
arithmetic of errors. An element's error must not depend on its neighbours, since large cases are judged in
tiles and small ones joined. A test of the whole array, by `upper_limit` or `lower_limit`, may only skip work:
an error of zero has to act as no error does.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from cases.dtypes import Array, is_float, limits
from cases.references.compiled.recorded import is_recorded, is_recording, recorded
from cases.references.plain import as_float64, lower_limit, may_hold_below, peak, rounded, select, upper_limit
from cases.references.precision import Precision

Axes = int | Sequence[int] | None
DIVISION_ULPS = 2.5
_NO_REACH = np.float64(0)


def plus(first: Any, second: Any) -> Any:
    """The sum of two errors, where None is no error."""
    return second if first is None else first if second is None else first + second


class Approx:
    """`value`, give or take `carried` from earlier steps and `ulps` of rounding in the last one."""

    __slots__ = ("_error", "_magnitude", "_peak", "_source", "carried", "dtype", "precision", "ulps", "value")
    __array_ufunc__ = None  # so that `array * approx` comes here

    def __init__(
        self, value: Any, precision: Precision, carried: Any = None, ulps: float = 0, dtype: str = ""
    ) -> None:
        self.value: Array = value
        self.precision = precision
        self.carried = carried  # None, or anything that broadcasts to the value
        self.ulps = ulps
        self.dtype = dtype  # of an input; empty for what is computed
        self._source: tuple[Array, Array] | None = None  # with the value that was made from it
        self._magnitude: Any = None
        self._error: Any = None

    @classmethod
    def of_input(cls, array: Array, dtype: str, precision: Precision) -> Approx:
        """An operator's input. It is exact, except that a subnormal may be read as zero."""
        given = recorded(array)
        if is_float(dtype):
            x = cls(as_float64(given), precision, dtype=dtype)
            tiny = precision.tiny
            if (
                limits(dtype).subnormal < tiny
                and lower_limit(x.magnitude) < tiny
                and may_hold_below(array, tiny)
            ):
                flushed = x.magnitude * (x.magnitude < tiny)
                x.carried = flushed if upper_limit(flushed) else None
        else:
            x = cls(given if dtype == "bool" else given.astype(np.int64), precision, dtype=dtype)
        if is_recording():
            if type(x.value) is np.ndarray:  # A formula that overwrites it must take the plain route.
                x.value = x.value.view()
                x.value.flags.writeable = False
            x._source = array, x.value
        return x

    @property
    def source(self) -> Array | None:
        """Of a large case's input: its array, in its own dtype."""
        return self._source[0] if self._source and self._source[1] is self.value else None

    def like(self, value: Any, carried: Any = None, ulps: float = 0) -> Approx:
        """Another array of this computation."""
        return Approx(recorded(value, copy=True), self.precision, recorded(carried, copy=True), ulps)

    def same_size(self, value: Any, carried: Any, ulps: float) -> Approx:
        """As `like`, for a value with this one's magnitudes, which then need not be found again."""
        x = Approx(value, self.precision, carried, ulps)
        if self._magnitude is not None:
            x._magnitude, x._peak = self._magnitude, self._peak
            x._error = self._error if carried is self.carried and ulps == self.ulps else None
        return x

    def lift(self, other: Operand) -> Approx:
        """A number or a plain array as part of this computation, where it is rounded like any constant."""
        if isinstance(other, Approx):
            return other
        value: Any = other if is_recorded(other) else np.asarray(other)
        if value.dtype.kind != "f":
            return self.like(value)
        if value.ndim:
            return self.like(value.astype(np.float64), ulps=0.5)
        return _constant(float(value).hex(), self.precision)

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
    def has_error(self) -> bool:
        """Which may turn out to be zero. Unlike `is_exact`, this never looks at the elements."""
        return self.carried is not None or bool(self.ulps)

    @property
    def is_exact(self) -> bool:
        if not self.ulps and is_recorded(self.carried) and not self.carried.any():
            self.carried = self._error = None
        return not self.has_error

    @property
    def magnitude(self) -> Array:
        """Absolute values, with 0 for NaN and Inf so that they never reach an error by accident."""
        if self._magnitude is None:
            size = np.abs(self.value)
            self._peak = upper_limit(size)
            self._magnitude = size if self._peak < math.inf else select(size < math.inf, size, 0.0)
        return self._magnitude  # type: ignore[no-any-return]

    @property
    def _is_known_finite(self) -> bool:
        return self.magnitude is not None and self._peak < math.inf

    @property
    def is_finite(self) -> bool:
        return bool(np.isfinite(self.value).all()) if is_recorded(self.value) else self._is_known_finite

    @property
    def rounding(self) -> Any:
        """The whole error, supposing that nothing overflowed; None if exact."""
        if not self.ulps:
            return self.carried
        return plus(self.magnitude * (self.ulps * self.precision.ulp) + self.precision.tiny, self.carried)

    @property
    def error(self) -> Any:
        """The whole error as a later step meets it; None if exact."""
        if self._error is None and self.has_error:
            self._error = self.rounding
            if self.ulps and not self._peak <= self.precision.largest:
                self._error = select(self.magnitude > self.precision.largest, np.nan, self._error)
        return self._error

    @property
    def reach(self) -> Any:
        """The error as anything that broadcasts to the value: just a zero if exact."""
        return self.error if self.has_error else _NO_REACH

    @property
    def errors(self) -> Array:
        """The error as an array of the value's shape."""
        error = self.reach
        return error if np.shape(error) == self.shape != () else np.broadcast_to(error, self.shape)

    def real(self) -> Approx:
        """As real numbers. An integer too long for the working precision is rounded."""
        if self.is_real:
            return self
        x = self.like(self.value.astype(np.float64), self.carried)
        if peak(unit := x.magnitude * self.precision.ulp) > 1:
            loss = select(x.magnitude > self.precision.largest, np.nan, unit / 2)
            x.carried = plus(x.carried, select(unit > 1, loss, 0.0))
        return x

    def stored(self, dtype: str) -> Approx:
        """Admit that an implementation may round this value to a float `dtype` before going on."""
        x, held = self.real(), limits(dtype)
        loss: Any = x.magnitude * (held.eps / 2) + held.subnormal if x.has_error else None
        if not x.ulps and upper_limit(exact := x.reach == 0):
            known = np.abs(rounded(x.value, dtype) - x.value)
            known = known if x._is_known_finite else select(np.isfinite(x.value), known, 0.0)
            loss = select(exact, known, loss) if x.has_error else known
        if x.precision.flushes_stored:
            loss = loss + select(x.magnitude - x.reach < held.tiny, x.magnitude, 0.0)
        if not x._peak <= held.high:
            loss = select(x.magnitude > held.high, np.nan, loss)
        kept = x.same_size(x.value, plus(x.error, loss if upper_limit(loss) else None), 0)
        kept.dtype = dtype
        return kept

    def give_or_take(self, error: Any) -> Approx:
        """Admit a further absolute error. Say why where you call this."""
        return self.same_size(self.value, plus(self.carried, recorded(error, copy=True)), self.ulps)

    def undefined(self, where: Any) -> Approx:
        """Admit any result where the plain mask `where` is set."""
        mask = where if is_recorded(where) else recorded(np.asarray(where), copy=True)
        return self.give_or_take(select(mask, np.nan, 0.0)) if upper_limit(mask) else self

    def moved(self, move: Callable[[Array], Array]) -> Approx:
        """Rearrange, select or repeat elements, or pad with zeros, by a function of plain arrays."""
        if self.source is not None:
            return Approx.of_input(move(self.source), self.dtype, self.precision)
        carried = self.carried
        if carried is not None:
            fits = np.shape(carried) == self.shape != ()
            carried = recorded(move(carried if fits else np.broadcast_to(carried, self.shape)))
        return Approx(recorded(move(self.value)), self.precision, carried, self.ulps, self.dtype)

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
        return self.same_size(-self.value, self.carried, self.ulps)

    def __abs__(self) -> Approx:
        return self.same_size(np.abs(self.value), self.carried, self.ulps)

    def __add__(self, other: Operand) -> Approx:
        a, b = self.paired(other)
        return self.like(a.value + b.value, plus(a.error, b.error), a.is_real)

    def __sub__(self, other: Operand) -> Approx:
        a, b = self.paired(other)
        return self.like(a.value - b.value, plus(a.error, b.error), a.is_real)

    def __mul__(self, other: Operand) -> Approx:
        a, b = self.paired(other)
        carried = a.error * plus(b.magnitude, b.error) if a.has_error else None
        if b.has_error:
            carried = plus(carried, b.error * a.magnitude)
        product = self.like(a.value * b.value, carried, a.is_real)
        for factor, unsure in ((a, b), (b, a)):
            if unsure.has_error and not factor._is_known_finite:  # Inf times what may be zero
                product = product.undefined(np.isinf(factor.value) & unsure.may_be_zero())
        return product

    def __truediv__(self, other: Operand) -> Approx:
        a, b = self.real(), self.lift(other).real()
        quotient = self.like(a.value / b.value, ulps=DIVISION_ULPS)
        if not (a.has_error or b.has_error):
            return quotient
        spread = plus(a.error, quotient.magnitude * b.error) if b.has_error else a.error
        size = b.magnitude if b._is_known_finite else np.abs(b.value)
        divisor = size - b.error if b.has_error else size
        if lower_limit(divisor) > 0:
            quotient.carried = spread / divisor
            return quotient
        quotient.carried = spread / select(divisor > 0, divisor, np.inf)
        # A zero divisor gives a sure Inf only if it is sure and the dividend is not zero.
        return quotient.undefined(b.may_be_zero() | ((divisor <= 0) & a.may_be_zero()))

    __radd__ = __add__
    __rmul__ = __mul__

    def __rsub__(self, other: Operand) -> Approx:
        return self.lift(other) - self

    def __rtruediv__(self, other: Operand) -> Approx:
        return self.lift(other) / self

    def may_be_zero(self) -> Array:
        """A mask, which may need broadcasting, of the inexact elements whose error reaches zero."""
        if not self.has_error:
            return np.zeros((), bool)
        return (np.abs(self.value) <= self.error) & (self.error > 0)  # type: ignore[no-any-return]

    def compare(self, test: Callable[[Any, Any], Any], other: Operand) -> Approx:
        """A truth value, with an error of 1 where rounding could turn it."""
        if isinstance(other, float) and is_float(self.dtype):
            other = _threshold(other, self.dtype, self.precision)
        a, b = self.paired(other)
        slack = plus(a.error, b.error)
        if slack is None or lower_limit((gap := np.abs(a.value - b.value)) - slack) > 0:
            return self.like(test(a.value, b.value))
        unsure = ((gap <= slack) & (slack > 0)) | np.isnan(slack)
        return self.like(test(a.value, b.value), unsure.astype(np.float64) if upper_limit(unsure) else None)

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


@lru_cache(maxsize=256)
def _constant(digits: str, precision: Precision) -> Approx:
    """Kept, with its magnitude and error. It is known by its hex digits, which tell 0 from -0."""
    number = float.fromhex(digits)
    short = (number * 256).is_integer() and abs(number) <= 8
    return Approx(np.asarray(number), precision, ulps=0 if short else 0.5)


@lru_cache(maxsize=256)
def _threshold(number: float, dtype: str, precision: Precision) -> Approx:
    """A number that is compared with an input, and may be rounded to its dtype first."""
    return Approx(np.asarray(number), precision).stored(dtype)


Operand = Approx | Array | float
