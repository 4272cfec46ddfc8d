"""One expected output, and the distance of an actual one from it."""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from cases.dtypes import COMPLEX_OF, NUMPY, Array, is_float, limits
from cases.references.approx import Approx
from cases.references.compiled.recorded import Recording, recorded, recording, stretches_of, whole
from cases.references.plain import as_float64, lower_limit, patched, peak, rounded, same, select, upper_limit
from cases.references.precision import SINGLE
from cases.target import AnyOf

# A function may scale its argument down, round it as a subnormal, and scale the result up by so much.
# The usual rational form of tanh does so by about 200.
_UNDERFLOW_GROWTH = 256


def _underflow_error(x: Approx, dtype: str) -> float:
    """What the last step may lose among subnormals. If those are the output's own, flushing is no error."""
    tiny = x.precision.tiny
    if tiny != limits(dtype).tiny:
        return tiny if x.ulps else 0.0
    if x.ulps <= 1:
        return x.ulps * x.precision.ulp * tiny
    # Among float64's subnormals the reference's own functions are not reliable: scipy's erfc gives 0 early.
    return tiny if dtype == "float64" else x.ulps * x.precision.ulp * tiny * _UNDERFLOW_GROWTH


def _carried_without_flushing(x: Approx, dtype: str) -> Any:
    """A subnormal that only passes through is itself or zero. Its error would admit all that lies between."""
    tiny = x.precision.tiny
    if tiny != limits(dtype).tiny or lower_limit(x.magnitude) >= tiny:
        return x.carried
    return select((x.carried == x.magnitude) & (x.magnitude < tiny), 0.0, x.carried)


class ExpectedOutput(NamedTuple):
    """A large one's arrays may be recorded. They are then worked out from the inputs at each use."""

    dtype: str
    shape: tuple[int, ...]
    value: Array  # flat; float64, or of the dtype itself for integers
    bound: Array | None  # flat; NaN admits anything; None admits only the value
    accepts: Callable[[Array], Array] | None = None
    flushes_subnormals: bool = False  # as the library declares
    nan_is_inf: bool = False  # where either is expected, both are right
    is_complex: bool = False  # `dtype` is then that of the two parts, which make the last axis of `shape`

    @classmethod
    def of(cls, result: Approx | AnyOf, dtype: str) -> "ExpectedOutput":
        if isinstance(result, AnyOf):
            return cls.of(result.example, dtype)._replace(accepts=result.accepts)
        if not is_float(dtype):
            value = np.ravel(result.value).astype(NUMPY[dtype])
            return cls(dtype, result.shape, value, None if result.is_exact else result.errors.ravel())
        x, out = result.real(), limits(dtype)
        half_ulp = out.eps / (2 + out.eps) * (1 + 1e-12)
        bound = x.magnitude * (x.ulps * x.precision.ulp + half_ulp)
        bound = bound + (max(out.subnormal * 0.500001, 5e-324) + _underflow_error(x, dtype))
        if x.carried is not None:
            bound = bound + _carried_without_flushing(x, dtype)
        return cls(dtype, x.shape, x.value.ravel(), bound.ravel())

    @property
    def form(self) -> tuple[str, tuple[int, ...]]:
        """The dtype and the shape that a library must return."""
        return (COMPLEX_OF[self.dtype], self.shape[:-1]) if self.is_complex else (self.dtype, self.shape)

    @property
    def flush_limit(self) -> float:
        """A result below this may be zero. Float16's subnormals are normal numbers in float32."""
        tiny = limits(self.dtype).tiny
        return tiny if self.flushes_subnormals else min(tiny, SINGLE.tiny)

    def recorded(self) -> "ExpectedOutput":
        """So that a large one is judged a tile at a time, also if it was computed plainly."""
        value = recorded(self.value)
        return self if value is self.value else self._replace(value=value, bound=recorded(self.bound))

    def parts(self, places: Sequence[slice]) -> Iterator["ExpectedOutput"]:
        """Flat stretches, with plain arrays. An output that `accepts` has only one.

        A failure is found from these, so they come from numpy's own functions, as on the plain route.
        """
        arrays = [x for x in (self.value, self.bound) if x is not None]
        for value, *bound in stretches_of(arrays, places, quick=False):
            shape = self.shape if value.size == self.value.size else value.shape
            yield self._replace(shape=shape, value=value, bound=bound[0] if bound else None)

    def whole(self) -> "ExpectedOutput":
        return next(self.parts([slice(0, self.value.size)]))

    def error_ratios(self, actual: Array) -> Array:
        """Each error of a flat output divided by its bound. Never NaN."""
        if self.accepts:
            with recording(Recording.OFF):
                right = np.asarray(self.accepts(whole(actual).reshape(self.shape)))
            return select(recorded(right.ravel()), 0.0, math.inf)
        if self.bound is None:
            return select(actual == self.value, 0.0, math.inf)
        got = as_float64(actual)
        distance = np.abs(got - self.value)
        if not is_float(self.dtype):
            return select(
                (actual == self.value) | np.isnan(self.bound), 0.0, np.maximum(distance, 1) / self.bound
            )
        ratios: Array = distance / self.bound
        if upper_limit(ratios) <= 1:
            return ratios
        ratios = select(same(got, self.value), 0.0, ratios)  # which leaves few elements to look into
        return patched(ratios, ~(ratios <= 1), self._beyond, ratios, got, self.value, self.bound)

    def _beyond(self, ratios: Array, got: Array, value: Array, bound: Array) -> Array:
        return select(self.always_right(got, value, bound), 0.0, np.fmin(ratios, math.inf))

    def always_right(self, got: Array, value: Array, bound: Array) -> Array:
        """What is right at any distance: the same NaN or Inf, an expected overflow, a flushed subnormal."""
        out = limits(self.dtype)
        settled = same(got, value) | np.isnan(bound)
        if self.nan_is_inf:
            settled = settled | (np.isnan(got) & np.isinf(value)) | (np.isinf(got) & np.isnan(value))
        overflowed = np.isinf(got) & (value * np.sign(got) + bound > out.high * (1 + out.eps / 2))
        return settled | overflowed | ((got == 0) & (np.abs(value) - bound < self.flush_limit))  # type: ignore[no-any-return]

    def roundings(self) -> list[Array]:
        """The value in the dtype. A narrow one has two, which differ at a tie that float32 may break."""
        if NUMPY[self.dtype].itemsize >= 4:
            return [rounded(self.value, self.dtype)]
        return [rounded(self.value * (1 + slack), self.dtype) for slack in (-(2.0**-22), 2.0**-22)]

    def worst_error_ratio(self, actual: Array) -> float:
        return peak(self.error_ratios(actual))

    def near(self, actual: Array, fraction_of_scale: float) -> Array:
        """A mask of the elements within a few bounds, and a fraction of the output's scale, of the value."""
        if self.bound is None:
            return np.zeros(actual.shape, bool)
        size = np.abs(self.value.astype(np.float64))
        distance = np.abs(actual.astype(np.float64) - self.value)
        if not is_float(self.dtype):
            return distance <= (self.dtype != "bool")
        finite = size[np.isfinite(size)]
        typical = np.quantile(finite, 0.75, method="lower") if finite.size else 0.0
        allowed = 8 * self.bound + fraction_of_scale * np.maximum(size, typical)
        return (distance <= allowed) & (distance < math.inf)  # type: ignore[no-any-return]
