"""The search for the largest error: sampling finds places to start, and Hypothesis climbs from the best."""

import heapq
import math
import time
from collections.abc import Callable
from dataclasses import replace
from itertools import count
from random import Random
from tempfile import TemporaryDirectory

import hypothesis
import numpy as np
from hypothesis import strategies as st
from hypothesis.configuration import set_hypothesis_home_dir

from cases.case import Case
from cases.cells.values import ANY_DTYPE_FILLS
from cases.dtypes import is_float
from cases.generating import simpler
from cases.generating.generation import Generation
from cases.generating.inputs import make_array
from cases.generating.variants import single, variant
from cases.tensor import Tensor

_SAMPLING = 0.3  # of the time
_STEPS = 32  # Hypothesis climbs by small steps of an integer, so each must be a real change
_ROUND = 24  # examples around one start; the second half of them climb
_STARTS = 8

Neighbours = st.SearchStrategy[Case | None]


class _StopError(BaseException):
    """Not an Exception, which Hypothesis would take for a failure to shrink."""


def _other_values(case: Case, rng: Random) -> Neighbours:
    """One input's values move to a narrower range about one of them, to close in on a weak spot."""
    free = [
        at
        for at, t in enumerate(case.tensors)
        if is_float(t.dtype) and t.size and t.fill not in ANY_DTYPE_FILLS
    ]
    if not free:
        return st.none()
    tensor = case.tensors[at := rng.choice(free)]
    with np.errstate(all="ignore"):
        values = np.sort(make_array(tensor, case.seed, at).astype(np.float64), axis=None)
    values = values[np.isfinite(values)]
    if not values.size:
        return st.none()
    low, high = tensor.range or (-math.inf, math.inf)
    marks = values[np.linspace(0, values.size - 1, _STEPS + 1).astype(int)].tolist()

    def narrowed(middle: int, width: int) -> Case:
        ends = marks[max(middle - 2**width, 0)], marks[min(middle + 2**width, _STEPS)]
        plain = Tensor(tensor.dtype, tensor.shape, (max(low, ends[0]), min(high, ends[1])))
        changed = replace(plain, strides=tensor.strides, offset=tensor.offset, format=tensor.format)
        return simpler.each_tensor(case, lambda place, old: changed if place == at else old)

    return st.builds(narrowed, st.integers(0, _STEPS), st.integers(0, 3))


def _other_extent(case: Case, rng: Random) -> Neighbours:
    extents = [n for tensor in case.tensors for n in tensor.shape if n]
    if not extents:
        return st.none()
    old = rng.choice([*extents, max(extents)])

    def resized(step: int) -> Case | None:
        new = old + step + round(old * (4 ** ((step / _STEPS) ** 3) - 1))
        options = simpler.with_extents(case, {old: new}, lambda *_: True) if new > 0 else ()
        return next((one for one in options if one.inferred[1] is None), None)

    return st.integers(-_STEPS, _STEPS).map(resized)


class _Search:
    def __init__(self, generation: Generation, score: Callable[[Case], float]) -> None:
        self.generation, self.score = generation, score
        self.scores: dict[Case, float] = {}
        self.sampled: list[Case] = []
        self.rng = Random(generation.seed)

    def _scored(self, case: Case | None) -> float:
        if case is None or case.elements > self.generation.sampler.most:
            return 0
        if case not in self.scores and self.generation.sampler.admits(case.cell):
            self.scores[case] = self.score(case)
        return self.scores.get(case, 0)

    def sample(self, deadline: float) -> None:
        """It begins where the run's own cases end."""
        for case in self.generation.cases(self.generation.count, 2**40):
            if not case.invalid:
                self.sampled.append(single(case))
                self._scored(self.sampled[-1])
            if self.scores and time.monotonic() > deadline:
                return

    def _other_traits(self, case: Case, rng: Random) -> Neighbours:
        def changed(choice: int) -> Case | None:
            picks = Random(salt + choice)
            return variant(case, picks.choice(self.sampled), picks)

        salt = rng.getrandbits(32)
        return st.integers(0, 2**16).map(changed)

    def _start(self) -> Case:
        """Mostly the best case so far; at times the best of another kind, which may lead higher."""
        best = {case.cell: case for case in sorted(self.scores, key=self.scores.__getitem__)}
        starts = heapq.nlargest(_STARTS, best.values(), key=self.scores.__getitem__)
        return starts[int(self.rng.random() ** 3 * len(starts))]

    def climb(self, turn: int, deadline: float) -> None:
        ways = [_other_values, _other_extent, _other_values, self._other_traits]
        # A narrowed range is of no value class that the generation asks for.
        ways = ways if self.generation.values is None else ways[1::2]
        neighbours = ways[turn % len(ways)](self._start(), self.rng)

        @hypothesis.seed(self.rng.getrandbits(32))
        @hypothesis.settings(
            max_examples=_ROUND,
            database=None,
            deadline=None,
            derandomize=False,
            phases=[hypothesis.Phase.generate, hypothesis.Phase.target],
            suppress_health_check=list(hypothesis.HealthCheck),
            verbosity=hypothesis.Verbosity.quiet,
        )
        @hypothesis.given(neighbours)
        def step(case: Case | None) -> None:
            if time.monotonic() > deadline:
                raise _StopError
            try:
                hypothesis.target(math.log1p(min(1e30, self._scored(case))))
            except Exception as error:
                raise _StopError(error) from None

        step()


def search(generation: Generation, score: Callable[[Case], float], seconds: float) -> dict[Case, float]:
    """Try single calls for that long. Returns the score of each."""
    start, searching = time.monotonic(), _Search(generation, score)
    searching.sample(start + _SAMPLING * seconds)
    # Hypothesis keeps caches in the working directory unless it is given another.
    with TemporaryDirectory() as home:
        set_hypothesis_home_dir(home)
        try:
            for turn in count() if searching.scores else ():
                searching.climb(turn, start + seconds)
        except _StopError as stop:
            if stop.args:
                raise stop.args[0] from None
        finally:
            set_hypothesis_home_dir(None)
    return searching.scores
