"""The search for the largest error: Hypothesis drives an operator's generator and climbs a score."""

import math
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from itertools import count
from tempfile import TemporaryDirectory

import hypothesis
from hypothesis import strategies as st
from hypothesis.configuration import set_hypothesis_home_dir
from hypothesis.errors import Unsatisfiable

from cases.case import Case, Cell, Tensor
from cases.draw import Aim, Draw
from cases.dtypes import is_float
from cases.generation import Generation
from cases.sampler import drawn_case
from cases.simpler import each_tensor

_STEPS = 256  # Hypothesis climbs by small steps of an integer, so each must be a real change
_ROUND = 400  # examples from one start; the second half of them climb
_MOST_ELEMENTS = 100_000  # unless the generation has a limit of its own


class _TimeIsUp(BaseException):
    """Not an Exception, which Hypothesis would take for a failure to shrink."""


def _zoomed(case: Case, centre: int, width: int) -> Case:
    """Move ordinary values to a part of their range, so that the search can close in on a weak spot."""

    def zoom(_: int, tensor: Tensor) -> Tensor:
        if not (tensor.range and is_float(tensor.dtype)) or tensor.fill:
            return tensor
        low, high = tensor.range
        middle, reach = low + (high - low) * centre / _STEPS, (high - low) / 2**width
        return replace(tensor, range=(max(low, middle - reach), min(high, middle + reach)))

    return each_tensor(case, zoom)


@st.composite
def drawn_cases(pick: st.DrawFn, generation: Generation) -> Case:
    """A Hypothesis strategy for the single calls that a generation allows."""
    sampler = generation.sampler
    dtype = pick(st.sampled_from(sampler.dtypes.names))
    sides = sampler.shapes.names, sampler.values[dtype].names, sampler.layouts.names, sampler.modes
    cell = sampler.settled(Cell(dtype, *(pick(st.sampled_from(side)) for side in sides)))
    aim = Aim(cell, sampler.partners, generation.max_elements or _MOST_ELEMENTS, generation.boundaries)
    step = st.integers(0, _STEPS - 1)
    seed, centre, width = pick(step), pick(step), pick(st.integers(0, 10))

    def uniform() -> float:
        return pick(step) / _STEPS

    case = drawn_case(Draw(sampler.spec, aim, uniform, uniform), seed, rule=generation.rule)
    if case is None or not sampler.admits(case.cell):
        hypothesis.reject()
    return _zoomed(case, centre, width) if width else case


def search(
    generation: Generation, score: Callable[[Case], float], seconds: float
) -> tuple[Case, float] | None:
    """Try cases for that long. Returns the one that scored highest, and its score."""
    deadline = math.inf
    scores: dict[Case, float] = {}
    errors: list[Exception] = []

    def climb(case: Case) -> None:
        nonlocal deadline
        if time.monotonic() > deadline:
            raise _TimeIsUp
        if not scores:  # Hypothesis takes a while to start, which a short search cannot spare
            deadline = time.monotonic() + seconds
        try:
            if case not in scores:
                scores[case] = score(case)
        except Exception as error:
            errors.append(error)
            raise _TimeIsUp from error
        hypothesis.target(math.log1p(min(1e30, scores[case])))

    settings = hypothesis.settings(
        max_examples=_ROUND,
        database=None,
        deadline=None,
        derandomize=False,
        phases=[hypothesis.Phase.generate, hypothesis.Phase.target],
        suppress_health_check=list(hypothesis.HealthCheck),
        verbosity=hypothesis.Verbosity.quiet,
    )
    # Hypothesis keeps caches in the working directory unless it is given another.
    with TemporaryDirectory() as home, suppress(_TimeIsUp, Unsatisfiable):
        set_hypothesis_home_dir(home)
        try:
            for start in count(generation.seed << 20) if generation.possible else ():
                hypothesis.seed(start)(settings(hypothesis.given(drawn_cases(generation))(climb)))()
        finally:
            set_hypothesis_home_dir(None)
    if errors:
        raise errors[0]
    return max(scores.items(), key=lambda pair: pair[1], default=None)
