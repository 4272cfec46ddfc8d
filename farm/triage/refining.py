"""Refines a finding's condition by running more cases.

A few failing cases share many traits by luck. Variants of them, and fresh cases that meet all of the
condition or all but one clause, show which traits the fault needs.
"""

import math
import time
import timeit
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import islice
from random import Random

import cases
from cases import Case, Condition, Generation
from cases.generating.variants import variant

# Tries are counted out beforehand, or a busy machine would give another condition. The deadline is for hangs.
SECONDS, DEADLINE_SECONDS = 4.0, 8.0
ROUNDS = 3
VARIANTS_A_ROUND = 100
FRESH_A_ROUND = 30
FRESH_DRAWN = 150
# The fraction of failing cases that may miss a clause, since a variant may run into another fault.
OUTLIERS = 0.02
# No run is likely to have it, so these cases are new.
_SEED = 2**31 - 1
_LEAST_ELEMENTS = 1000  # elements that any generator can work within


class ConditionRefiner:
    """`has_fault` runs a case, and returns None if that shows nothing."""

    def __init__(
        self, failing: Sequence[Case], passing: Sequence[Case], has_fault: Callable[[Case], bool | None]
    ) -> None:
        self.failing, self.passing, self.has_fault = list(failing), list(passing), has_fault
        self.known = [*failing, *passing]
        self.tried, self.rng = set(self.known), Random(0)
        smallest = min(case.elements for case in failing)
        self.max_elements = min(max(case.elements for case in self.known), max(10_000, 4 * smallest))
        self.dtypes = tuple(sorted({case.cell.dtype for case in self.known}))

    def _variants(self) -> Iterator[Case | None]:
        for _ in range(VARIANTS_A_ROUND):
            # Later finds are further from the first cases, and so have shed more of their lucky traits.
            start = self.rng.choice(
                [case for case in self.failing if case.elements <= self.max_elements][-30:]
            )
            yield variant(start, self.rng.choice(self.known), self.rng)

    def _fresh(self, turn: int, condition: Condition) -> Iterator[Case]:
        like = self.failing[0]
        modes = tuple({case.mode for case in self.known})
        most = max(self.max_elements, _LEAST_ELEMENTS)
        generation = Generation(
            like.op, _SEED, 0, self.dtypes, modes, most, like.rule, conventions=like.conventions
        )
        drawn = generation.cases(turn * FRESH_DRAWN, (turn + 1) * FRESH_DRAWN)
        near = (case for case in drawn if not case.before and condition.misses(case) <= 1)
        for case in islice(near, FRESH_A_ROUND):
            yield replace(case, chip=like.chip, precision=like.precision)

    def _try(self, case: Case | None) -> None:
        if (
            case
            and case not in self.tried
            and case.elements <= self.max_elements
            and case.cell.dtype in self.dtypes
        ):
            self.tried.add(case)
            if (verdict := self.has_fault(case)) is not None:
                (self.failing if verdict else self.passing).append(case)

    def _affordable_tries(self) -> int:
        """By the library's shortest call, rounded up so far that noise does not change it."""
        fitting = sorted(
            (one for one in self.known if one.elements <= self.max_elements), key=lambda one: one.elements
        )
        usual = self.failing[0], fitting[len(fitting) // 2]
        duration = max(min(timeit.repeat(partial(self.has_fault, one), number=1, repeat=3)) for one in usual)
        return int(SECONDS * 1000 / 4.0 ** math.ceil(math.log(duration * 1000, 4)))

    def refine(self, first: Condition) -> Condition:
        deadline, found = time.monotonic() + DEADLINE_SECONDS, first
        most_tried = len(self.tried) + self._affordable_tries()
        for turn in range(ROUNDS):
            for source in (self._variants(), self._fresh(turn, found)):
                for case in source:
                    if len(self.tried) >= most_tried or time.monotonic() > deadline:
                        return cases.condition(self.failing, self.passing, OUTLIERS)
                    self._try(case)
            found = cases.condition(self.failing, self.passing, OUTLIERS)
        return found
