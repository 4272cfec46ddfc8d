"""One expected output, and the distance of an actual one from it."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from cases.dtypes import NUMPY, Array, is_float, limits
from cases.references.approx import Approx
from cases.references.plain import as_float64, least, peak, rounded, same, select
from cases.references.precision import SINGLE
from cases.references.tiles import CHUNK
from cases.target import AnyOf

_ILL_CONDITIONED = 0.25  # of a value, or of 1 if the value is smaller: a bound beyond this checks nothing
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
    if tiny != limits(dtype).tiny or least(x.magnitude) >= tiny:
        return x.carried
    return select(np.asarray((x.carried == x.magnitude) & (x.magnitude < tiny)), 0.0, x.carried)


class ExpectedOutput(NamedTuple):
    dtype: str
    shape: tuple[int, ...]
    value: Array  # flat; float64, or of the dtype itself for integers
    bound: Array | None  # flat; NaN admits anything; None admits only the value
    ill_conditioned: int = 0  # elements whose bound admits almost anything
    accepts: Callable[[Array], Array] | None = None
    flushes_subnormals: bool = False  # as the library declares
    nan_is_inf: bool = False  # where either is expected, both are right

    @classmethod
    def of(cls, result: Approx | AnyOf, dtype: str) -> "ExpectedOutput":
        if isinstance(result, AnyOf):
            return cls.of(result.example, dtype)._replace(accepts=result.accepts)
        if not is_float(dtype):
            value = np.ravel(result.value).astype(NUMPY[dtype])
            if result.is_exact:
                return cls(dtype, result.shape, value, None)
            bound = result.errors.ravel()
            return cls(dtype, result.shape, value, bound)._with_ill_conditioned_count()
        x, out = result.real(), limits(dtype)
        half_ulp = out.eps / (2 + out.eps) * (1 + 1e-12)
        bound = x.magnitude * (x.ulps * x.precision.ulp + half_ulp)
        bound += max(out.subnormal * 0.500001, 5e-324) + _underflow_error(x, dtype)
        if x.carried is not None:
            bound += _carried_without_flushing(x, dtype)
        expected = cls(dtype, x.shape, x.value.ravel(), bound.ravel())
        return expected if x.carried is None else expected._with_ill_conditioned_count()

    @property
    def flush_limit(self) -> float:
        """A result below this may be zero. Float16's subnormals are normal numbers in float32."""
        tiny = limits(self.dtype).tiny
        return tiny if self.flushes_subnormals else min(tiny, SINGLE.tiny)

    def _with_ill_conditioned_count(self) -> "ExpectedOutput":
        if peak(self.bound) <= _ILL_CONDITIONED:
            return self
        return self._replace(ill_conditioned=int(np.count_nonzero(self.ill_conditioned_elements())))

    def ill_conditioned_elements(self) -> Array:
        """A mask of the elements whose bound admits almost anything. An integer may be off by one."""
        assert self.bound is not None
        bound = self.bound if self.dtype == "bool" or is_float(self.dtype) else self.bound - 1
        return np.isnan(bound) | (bound > _ILL_CONDITIONED * np.maximum(np.abs(self.value), 1))

    def part(self, places: slice) -> "ExpectedOutput":
        value = self.value[places]
        bound = None if self.bound is None else self.bound[places]
        return self._replace(shape=value.shape, value=value, bound=bound, ill_conditioned=0, accepts=None)

    def taken(self, places: Array) -> "ExpectedOutput":
        """The elements at these flat places."""
        bound = None if self.bound is None else self.bound.take(places)
        expected = ExpectedOutput(self.dtype, places.shape, self.value.take(places), bound)
        return expected._with_ill_conditioned_count() if self.ill_conditioned else expected

    def error_ratios(self, actual: Array, part: slice | Array = slice(None)) -> Array:
        """Each error of a flat output, or of a `part` of it, divided by its bound. Never NaN."""
        if self.accepts:
            return np.where(np.ravel(self.accepts(actual.reshape(self.shape)))[part], 0.0, math.inf)
        value, actual = self.value[part], actual[part]
        if self.bound is None:
            return np.where(actual == value, 0.0, math.inf)
        bound, got = self.bound[part], as_float64(actual)
        ratios: Array = np.abs(got - value)
        if not is_float(self.dtype):
            return np.where((actual == value) | np.isnan(bound), 0.0, np.maximum(ratios, 1) / bound)
        ratios /= bound
        if not peak(ratios) <= 1:
            unusual = (~(ratios <= 1)).nonzero()[0]
            settled = self.always_right(got[unusual], value[unusual], bound[unusual])
            ratios[unusual] = np.where(settled, 0.0, np.fmin(ratios[unusual], math.inf))
        return ratios

    def always_right(self, got: Array, value: Array, bound: Array) -> Array:
        """What is right at any distance: the same NaN or Inf, an expected overflow, a flushed subnormal."""
        out = limits(self.dtype)
        settled = same(got, value) | np.isnan(bound)
        if self.nan_is_inf:
            settled |= ~(np.isfinite(got) | np.isfinite(value))
        overflowed = np.isinf(got) & (value * np.sign(got) + bound > out.high * (1 + out.eps / 2))
        return settled | overflowed | ((got == 0) & (np.abs(value) - bound < self.flush_limit))  # type: ignore[no-any-return]

    def roundings(self) -> list[Array]:
        """The value in the dtype. A narrow one has two, which differ at a tie that float32 may break."""
        if NUMPY[self.dtype].itemsize >= 4:
            return [rounded(self.value, self.dtype)]
        return [rounded(self.value * (1 + slack), self.dtype) for slack in (-(2.0**-22), 2.0**-22)]

    def worst_error_ratio(self, actual: Array) -> float:
        if self.accepts:
            return 0.0 if np.all(self.accepts(actual.reshape(self.shape))) else math.inf
        if self.bound is None:
            return 0.0 if np.array_equal(actual, self.value) else math.inf
        if actual.size <= CHUNK:
            return peak(self.error_ratios(actual))
        return max(
            peak(self.error_ratios(actual, slice(at, at + CHUNK))) for at in range(0, actual.size, CHUNK)
        )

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
