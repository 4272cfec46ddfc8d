"""The error bound of a plain function, measured for each element from how its result moves.

The function is run again in the working precision with every step rounded up, and then down. That shows its
own roundings and cancellations, and the steps that they can cross. It is also run on inputs whose last bits
are changed. That shows how sensitive the result is, whichever formula an implementation uses.
"""

import math
from collections.abc import Iterable, Iterator, Sequence
from functools import reduce

import numpy as np

from cases.dtypes import NUMPY, Array, limits
from cases.goldens.calling import (
    Arguments,
    Function,
    arrays_of,
    dtype_of,
    has_floats,
    in_dtype,
    map_arrays,
    map_floats,
)
from cases.goldens.changes import Change, changes_of
from cases.goldens.rounding_modes import DIRECTED, TO_NEAREST, rounded_call
from cases.references.approx import Approx
from cases.references.plain import as_float64, peak, same
from cases.references.precision import DOUBLE, SINGLE, Precision

_OWN_ULPS = 4  # of the result: what a library's elementary function may lose
_INPUT_ULPS = 4  # by which each input is moved
_ROUNDING_MARGIN = 12  # before a cancellation, a library may lose so many ulps where the golden loses one
_CANCELLED = 2.0**-50  # what may be left where float64 itself cancels to zero, as in 1 + erf(x)
_JUMP = 2.0**-10  # of a value: moving this far under a last-bit change suggests a discontinuity
_NUDGE = 2.0**-14  # of a last-bit change: it crosses only a discontinuity that lies at the input itself
_QUANTISED = ("int8", "uint8", "int16")


def _largest(runs: Iterable[Sequence[Array]]) -> list[Array]:
    """For each output, the largest distance of each element in any run."""
    return list(reduce(lambda first, second: list(map(np.maximum, first, second)), runs))


def _computed_in_float32(value: Array, rounded: Array) -> bool:
    """Many goldens narrow a float64 input. Then their own result is no better than float32."""
    return bool(peak(rounded) > 0 and same(value.astype(np.float32), value).all())


class Measurement:
    """One call of a golden. `width` is the float dtype that it is run in; None is the inputs' own."""

    def __init__(
        self,
        function: Function,
        arguments: Arguments,
        precision: Precision,
        width: str | None,
        *,
        pointwise: bool = False,
    ) -> None:
        self._function, self._precision, self._width, self._pointwise = function, precision, width, pointwise
        self.results = function(in_dtype(arguments, width))
        self._values = [as_float64(result) for result in self.results]
        self._dtypes = [dtype_of(array) for array in arrays_of(arguments) if has_floats(array)]
        self._arguments = in_dtype(arguments, "float64")
        self._floats = [array for array in arrays_of(self._arguments) if array.size and has_floats(array)]
        self._sizes = [np.abs(array) for array in self._floats]

    def _copies(self, arguments: Arguments, width: str | None) -> Arguments:
        """A golden may write to its inputs. Arrays that were made for this one run need no copy."""
        if self._width is None:
            dtypes = iter(self._dtypes)
            return map_floats(in_dtype(arguments, None), lambda x: x.astype(NUMPY[next(dtypes)]))
        width, kept = width or self._width, set(map(id, arrays_of(self._arguments)))
        return map_arrays(
            arguments, lambda x: x.astype(width if has_floats(x) else x.dtype, copy=id(x) in kept)
        )

    def _run(self, arguments: Arguments, mode: int = TO_NEAREST, width: str | None = None) -> list[Array]:
        """A run that fails, or gives other shapes, measures nothing."""
        copies = self._copies(arguments, width)
        try:
            results = rounded_call(self._function, copies, mode)
        except Exception:
            return self._values
        alike = [result.shape for result in results] == [value.shape for value in self._values]
        return [result.astype(np.float64, copy=False) for result in results] if alike else self._values

    def _distances(self, results: Sequence[Array], origins: Sequence[Array], at_nan: float) -> list[Array]:
        """Values too large for the working precision count as equal: all of them become Inf."""
        distances, most = [], self._precision.largest
        for result, origin in zip(results, origins, strict=True):
            distance = np.asarray(np.abs(result - origin))
            if not peak(distance) < most * self._precision.ulp:
                odd = ~(distance < most * self._precision.ulp)
                first, second = result[odd].clip(-most, most), origin[odd].clip(-most, most)
                apart = np.where(same(first, second), 0.0, np.abs(first - second))
                distance[odd] = np.where(np.isnan(apart), at_nan, apart)
            distances.append(distance)
        return distances

    def _terms(self) -> int:
        """About how many input elements make up one result, from how many results one element reaches."""
        outputs = sum(value.size for value in self._values)
        largest = max(self._floats, key=lambda array: array.size, default=None)
        if self._pointwise or largest is None or largest.size == 1 or not outputs:
            return 1
        terms = largest.size // outputs
        # A running sum reaches furthest from an end, and a window from the middle.
        for place in ((0,) * largest.ndim, tuple(n // 2 for n in largest.shape)):
            kept, largest[place] = largest[place], math.nan
            results = self._run(self._arguments)
            largest[place] = kept
            for result, value in zip(results, self._values, strict=True):
                reached = value.size - int(np.count_nonzero(same(result, value)))
                terms = max(terms, math.ceil(reached * largest.size / max(value.size, 1)))
        return max(terms, 1)

    def _directed_roundings(self) -> list[Array]:
        width = "float64" if self._precision is DOUBLE else "float32"
        up, down = (self._run(self._arguments, mode, width) for mode in DIRECTED)
        pairs = (up, self._values), (down, self._values), (up, down)
        return _largest(self._distances(*pair, math.nan) for pair in pairs)

    def _own_roundings(self, directed: Sequence[Array], growth: float) -> list[Array]:
        """Some functions, such as numpy's float32 sine, are far off unless rounding is to nearest.

        So directed roundings count only as far as the ordinary one goes, and an ulp of the inputs or of 1.
        """
        sizes = [
            size if peak(size) < math.inf else np.where(size < math.inf, size, 0.0) for size in self._sizes
        ]
        scale: Array = np.ones(())
        for size in sizes:
            scale = np.maximum(scale, size if self._pointwise else peak(size))
        plausible = [scale * (growth * self._precision.ulp)] * len(directed)
        if not all((one <= plausible[0]).all() for one in directed):
            plausible = [plausible[0] + np.abs(value) * self._precision.ulp for value in self._values]
            if self._precision is not DOUBLE:
                nearest = self._run(self._arguments, width="float32")
                plausible = list(map(np.add, plausible, self._distances(nearest, self._values, math.nan)))
        errors = []
        for result, value, rounded, most in zip(self.results, self._values, directed, plausible, strict=True):
            last_step = np.fmin(np.abs(value), self._precision.largest) * self._precision.ulp
            earlier_steps = np.maximum(np.where(most < rounded, most, rounded) - last_step, 0)
            errors.append(_ROUNDING_MARGIN * earlier_steps if has_floats(result) else rounded)
        return errors

    def _effect(self, change: Change, step: float, jumps_above: Sequence[Array]) -> list[Array]:
        """A discontinuity at the exact input does not count: floor(3.0) is 3, and equal inputs are equal."""
        results = self._run(change(step))
        distances = self._distances(results, self._values, 0.0)
        jumps = list(map(np.greater, distances, jumps_above))
        if not any(jump.any() for jump in jumps):
            return distances
        nudged = self._run(change(max(step * _NUDGE, DOUBLE.ulp)))
        beyond = map(np.minimum, distances, self._distances(results, nudged, 0.0))
        return list(map(np.where, jumps, beyond, distances))

    def _least_jump(self, result: Array, value: Array, rounded: Array, step: float) -> Array:
        """How far an element must move before a discontinuity at the exact input is suspected.

        One still counts where a rounding crosses it, and in a scaled value on its way to an int8.
        """
        if dtype_of(result) in _QUANTISED:
            return np.array(math.inf)
        size = np.abs(value)
        least: Array = np.maximum(size * _JUMP, 4 * rounded)
        if self._pointwise or not has_floats(result) or not math.isfinite(largest := peak(size)):
            return least
        return least + 16 * step * largest  # a sum that cancels moves as far as its neighbours do

    def _sensitivity(self, terms: int, step: float, directed: Sequence[Array]) -> list[Array]:
        outputs = zip(self.results, self._values, directed, strict=True)
        jumps_above = [self._least_jump(*output, step) for output in outputs]
        totals = [np.zeros(()) for _ in self._values]
        for group in changes_of(self._arguments, terms):
            totals = list(
                map(np.add, totals, _largest(self._effect(one, step, jumps_above) for one in group))
            )
        return totals

    def _read_differently(self, common: str | None) -> Iterator[Arguments]:
        """The inputs as an implementation may first read them: with subnormals flushed, or promoted."""
        tiny = self._precision.tiny
        if any(((size < tiny) & (size > 0)).any() for size in self._sizes):
            yield map_floats(self._arguments, lambda x: x * ~(np.abs(x) < tiny))
        if common and set(self._dtypes) != {common}:
            yield map_floats(self._arguments, lambda x: x.astype(NUMPY[common]))

    def approximations(self, common: str | None = None) -> list[Approx]:
        """Each result with its measured error. Inputs may be rounded to the float dtype `common` first."""
        if not self._floats and not any(map(has_floats, self.results)):
            return [Approx(result, self._precision) for result in self.results]
        directed = self._directed_roundings()
        if self._precision is DOUBLE and any(map(_computed_in_float32, self._values, directed)):
            self._precision = SINGLE
        precision, terms = self._precision, self._terms()
        # A sum's roundings grow as the root of its length; in a running sum of like terms, as its length.
        growth = 1 + (terms > 1) * math.sqrt(terms) * 2 * precision.accumulator / precision.ulp
        ulps = _OWN_ULPS + (terms - 1) / 2 * precision.accumulator / precision.ulp
        step = _INPUT_ULPS * (growth * precision.ulp + precision.factor * (terms > 1))
        errors = _largest([self._own_roundings(directed, growth), self._sensitivity(terms, step, directed)])
        if terms > 1 and precision.tiny < 2.0**-100:  # each term may be flushed to zero
            errors = [error + terms * precision.tiny for error in errors]
        for arguments in self._read_differently(common):
            errors = list(map(np.add, errors, self._distances(self._run(arguments), self._values, math.nan)))
        outputs = zip(self.results, self._values, errors, strict=True)
        return [self._approximation(*output, ulps) for output in outputs]

    def _approximation(self, result: Array, value: Array, error: Array, ulps: float) -> Approx:
        if not has_floats(result):
            steps = np.floor(error)
            return Approx(result, self._precision, steps if steps.any() else None)
        x = Approx(value, self._precision, error + (value == 0) * _CANCELLED, ulps)
        if result.itemsize >= 4:
            return x
        held = limits(dtype_of(result))  # the golden has already rounded it, perhaps the other way
        return x.give_or_take(x.magnitude * (held.eps / 2) + held.subnormal)
