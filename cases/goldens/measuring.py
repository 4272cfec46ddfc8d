"""The error bound of a plain function, measured for each element from how its result moves.

The function is run again in the working precision with every step rounded up, and then down. That shows its
own roundings and cancellations, and the steps that they can cross. It is also run on inputs whose last bits
are changed. That shows how sensitive the result is, whichever formula an implementation uses.
"""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache, reduce

import numpy as np

from cases.dtypes import NUMPY, Array, limits
from cases.goldens.calling import Arguments, Function, arrays_of, dtype_of, has_floats, map_arrays
from cases.goldens.rounding_modes import DIRECTED, rounding
from cases.references.approx import Approx
from cases.references.plain import as_float64, peak, same
from cases.references.precision import DOUBLE, SINGLE, Precision

_OWN_ULPS = 6  # of the result: what a library's elementary function may lose
_INPUT_ULPS = 4  # by which each input is moved
_ROUNDING_MARGIN = 8  # a library's function may lose several ulps where the golden's loses one
_JUMP = 2.0**-10  # of a value: moving this far under a last-bit change suggests a discontinuity
_NUDGE = 2.0**-14  # of a last-bit change: it crosses only a discontinuity that lies at the input itself
_PATTERN_LENGTH = 65_537  # a prime, so that no row length repeats the pattern

Change = Callable[[float], Arguments]  # the arguments, moved by a relative step


def in_dtype(arguments: Arguments, dtype: str | None) -> Arguments:
    """Dense copies, which a golden may write to, with floats in `dtype`. None keeps their own."""

    def copy(array: Array) -> Array:
        if dtype is None or not has_floats(array):
            return array.copy()
        return as_float64(array) if dtype == "float64" else array.astype(dtype, order="C")

    return map_arrays(arguments, copy)


@cache
def _patterns() -> Array:
    """Factors from -1 to 1. The second row mirrors the first, so each element moves both ways."""
    raw = np.random.PCG64(0).random_raw((3, _PATTERN_LENGTH))
    rows = np.where(raw & 1, 1, -1) * (0.5 + (raw >> 11) * 2.0**-54)
    return np.stack([rows[0], -rows[0], rows[1], rows[2]])


def _largest(distances: Iterable[Sequence[Array]]) -> list[Array]:
    """For each output, the largest distance of each element in any run."""
    return list(reduce(lambda first, second: list(map(np.maximum, first, second)), distances))


class Measurement:
    """One call of a golden. `width` is the float dtype that it is run in; None is the inputs' own."""

    def __init__(
        self, function: Function, arguments: Arguments, precision: Precision, width: str | None = "float64"
    ) -> None:
        self._function, self._precision, self._width = function, precision, width
        self.results = function(in_dtype(arguments, width))
        self._values = [as_float64(result) for result in self.results]
        self._given = arguments
        self._arguments = in_dtype(arguments, "float64")
        self._floats = [array for array in arrays_of(self._arguments) if array.size and has_floats(array)]

    def _run(self, arguments: Arguments, mode: int = 0, width: str | None = None) -> list[Array]:
        """A run that fails, or gives other shapes, measures nothing."""
        copies = in_dtype(arguments, self._width and (width or self._width))
        if self._width is None:
            own = iter(arrays_of(self._given))
            copies = map_arrays(copies, lambda array: array.astype(next(own).dtype))
        try:
            with rounding(mode):
                results = self._function(copies)
        except Exception:
            return self._values
        alike = [result.shape for result in results] == [value.shape for value in self._values]
        return [result.astype(np.float64, copy=False) for result in results] if alike else self._values

    def _distances(self, results: Sequence[Array], origins: Sequence[Array], at_nan: float) -> list[Array]:
        """Values too large for the working precision count as equal: all of them become Inf."""
        distances, most = [], self._precision.largest
        for result, origin in zip(results, origins, strict=True):
            distance = np.abs(result - origin)
            if not peak(distance) < most * self._precision.ulp:
                first, second = result.clip(-most, most), origin.clip(-most, most)
                distance = np.where(same(first, second), 0.0, np.abs(first - second))
                distance = np.where(np.isnan(distance), at_nan, distance)
            distances.append(distance)
        return distances

    def _terms(self) -> int:
        """About how many input elements make up one result, from how many results one element reaches."""
        outputs = sum(value.size for value in self._values)
        if not self._floats or not outputs:
            return 1
        largest = max(self._floats, key=lambda array: array.size)
        if largest.size == 1:
            return 1
        reached = 1
        # A running sum reaches furthest from an end, and a window from the middle.
        for place in (0, tuple(n // 2 for n in largest.shape)):
            marked = largest.copy()
            marked[place if place else (0,) * largest.ndim] = math.nan
            results = self._run(map_arrays(self._arguments, lambda x: marked if x is largest else x))  # noqa: B023
            for result, value in zip(results, self._values, strict=True):
                changed = value.size - np.count_nonzero(same(result, value))
                reached = max(reached, -(-int(changed) * largest.size // max(value.size, 1)))
        return max(reached, largest.size // outputs)

    def _directed_roundings(self) -> list[Array]:
        width = "float64" if self._precision is DOUBLE else "float32"
        runs = [self._run(self._arguments, mode, width) for mode in DIRECTED]
        pairs = [(runs[0], self._values), (runs[-1], self._values), (runs[0], runs[-1])]
        return _largest(self._distances(*pair, math.nan) for pair in pairs)

    def _own_roundings(self, directed: Sequence[Array], growth: float) -> list[Array]:
        """Some functions, such as numpy's float32 sine, are far off unless rounding is to nearest.

        So directed roundings count only as far as ordinary ones, or those of the largest input, go.
        """
        sizes = [np.abs(array) for array in self._floats]
        scale = max([1.0, *(float(size.max(initial=0, where=size < math.inf)) for size in sizes)])
        plausible: Sequence[Array | float] = [scale * growth * self._precision.ulp] * len(directed)
        if self._precision is not DOUBLE and not max(map(peak, directed)) <= plausible[0]:
            nearest = self._distances(self._run(self._arguments, width="float32"), self._values, math.nan)
            plausible = list(map(np.add, plausible, nearest))
        return [_ROUNDING_MARGIN * np.minimum(*pair) for pair in zip(directed, plausible, strict=True)]

    def _scaled(self, position: int, sign: int) -> Change:
        def change(step: float) -> Arguments:
            [moved] = map_arrays(
                [self._arguments[position]],
                lambda x: np.asarray(x * (1 + sign * step)) if has_floats(x) else x,
            )
            return [*self._arguments[:position], moved, *self._arguments[position + 1 :]]

        return change

    def _scattered(self, pattern: Array) -> Change:
        def change(step: float) -> Arguments:
            start = 0

            def moved(x: Array) -> Array:
                nonlocal start
                if not has_floats(x):
                    return x
                start, first = start + x.size, start % pattern.size
                factors = pattern[first : first + x.size]
                if factors.size < x.size:
                    factors = np.resize(np.roll(pattern, -first), x.size)
                return np.asarray(x + x * (factors * step).reshape(x.shape) if step else x)

            return map_arrays(self._arguments, moved)

        return change

    def _changes(self, terms: int) -> Iterator[list[Change]]:
        """Groups of changes. The largest effect within each group counts, and the groups' effects add up."""
        if terms > 1:
            yield [self._scattered(pattern) for pattern in _patterns()]
            return
        for position, item in enumerate(self._arguments):
            if any(map(has_floats, arrays_of([item]))):
                yield [self._scaled(position, sign) for sign in (1, -1)]

    def _effect(self, change: Change, step: float, directed: Sequence[Array]) -> list[Array]:
        """A discontinuity at the exact input does not count: floor(3.0) is 3, and equal inputs are equal.

        It does where a rounding crosses it, and for narrow integers, whose ties are in a scaled value.
        """
        results = self._run(change(step))
        distances = self._distances(results, self._values, 0.0)
        jumps = [
            (distance > _JUMP * np.abs(value))
            & (4 * rounded < distance)
            & (dtype_of(result) not in _QUANTISED)
            for distance, value, rounded, result in zip(
                distances, self._values, directed, self.results, strict=True
            )
        ]
        if not any(jump.any() for jump in jumps):
            return distances
        nudged = self._run(change(max(step * _NUDGE, limits("float64").eps * 2)))
        return list(
            map(np.where, jumps, map(np.minimum, distances, self._distances(results, nudged, 0.0)), distances)
        )

    def _read_differently(self, common: str | None) -> Iterator[Arguments]:
        """The inputs as an implementation may first read them: promoted, or with subnormals flushed."""
        tiny = self._precision.tiny
        if any(0 < np.abs(array).min(initial=1, where=np.abs(array) > 0) < tiny for array in self._floats):
            yield map_arrays(
                self._arguments, lambda x: np.asarray(x * ~(np.abs(x) < tiny)) if has_floats(x) else x
            )
        if common and any(dtype_of(x) != common for x in arrays_of(self._given) if has_floats(x)):
            yield map_arrays(self._arguments, lambda x: x.astype(NUMPY[common]) if has_floats(x) else x)

    def approximations(self, common: str | None = None) -> list[Approx]:
        """Each result with its measured error. Inputs may be rounded to the float dtype `common` first."""
        if not self._floats and not any(map(has_floats, self.results)):
            return [Approx(result, self._precision) for result in self.results]
        directed = self._directed_roundings()
        if self._precision is DOUBLE and any(map(_computed_in_float32, self._values, directed)):
            self._precision = SINGLE
        precision, terms = self._precision, self._terms()
        # A sum's roundings grow as the root of its length; in a running sum of like terms, as its length.
        growth = 1 + (math.sqrt(terms) - 1) * 2 * precision.accumulator / precision.ulp
        step = _INPUT_ULPS * (growth * precision.ulp + precision.factor * (terms > 1))
        ulps = _OWN_ULPS + terms / 2 * precision.accumulator / precision.ulp
        errors = self._own_roundings(directed, growth)
        for changes in self._changes(terms):
            effects = _largest(self._effect(change, step, directed) for change in changes)
            errors = list(map(np.add, errors, effects))
        for arguments in self._read_differently(common):
            errors = list(map(np.add, errors, self._distances(self._run(arguments), self._values, math.nan)))
        return [
            self._approximation(*output, ulps)
            for output in zip(self.results, self._values, errors, strict=True)
        ]

    def _approximation(self, result: Array, value: Array, error: Array, ulps: float) -> Approx:
        if not has_floats(result):
            steps = np.floor(error)
            return Approx(result, self._precision, steps if steps.any() else None)
        x = Approx(value, self._precision, error, ulps)
        if result.itemsize < 4:  # the golden has already rounded it, perhaps the other way
            x.carried = (
                error + x.magnitude * (limits(dtype_of(result)).eps / 2) + limits(dtype_of(result)).subnormal
            )
        return x


_QUANTISED = ("int8", "uint8", "int16")


def _computed_in_float32(value: Array, rounded: Array) -> bool:
    """Many goldens narrow a float64 input. Then their own result is no better than float32."""
    return bool(peak(rounded) > 0 and same(value.astype(np.float32), value).all())
