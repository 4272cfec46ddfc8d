"""Which coverage cell each generated case aims at.

Shape classes follow the golden-ratio sequence, which gives every stretch of cases its share of each.
For the first cases, the other sides are chosen to pair classes that have not yet met, within their
shares. Later ones are sampled, so that a shard far into a run need not replay those choices.
Some static cases are set aside for the operator's goals. They take no part in that.
"""

from bisect import bisect, bisect_left
from collections.abc import Mapping, Sequence
from itertools import accumulate
from random import Random
from typing import NamedTuple

from cases.cells.cell import MODES, Cell

SEQUENCE_BLOCK = 8  # no dynamic sequence straddles a multiple of this
PAIRED_BLOCKS = 48
# The goals come within the first cases of every round, at places that are static whatever the modes.
ROUND = 304
CASES_FOR_ALL_GOALS = 192
GOAL_PLACES = [at for at in range(CASES_FOR_ALL_GOALS) if at % SEQUENCE_BLOCK in (4, 5, 6)]
SPARE_GOAL_PLACES = range(7, GOAL_PLACES[-1], SEQUENCE_BLOCK)  # for an operator with many goals
# With these no static case is left to the schedule, which only an element-wise operator can bear.
LAST_GOAL_PLACES = range(0, GOAL_PLACES[-1], SEQUENCE_BLOCK)
GIANT_ROW_PLACE = ROUND - 4  # it is dear, so only deep runs have it
_GOLDEN = (5**0.5 - 1) / 2

# The calls of one block, as runs of (mode, length).
_BLOCKS = {
    ("static",): [("static", 1)] * SEQUENCE_BLOCK,
    ("dynamic",): [("dynamic", 3), ("dynamic", 2), ("dynamic", 3)],
    MODES: [("static", 1), ("dynamic", 3), *[("static", 1)] * 4],
}


class PlannedCalls(NamedTuple):
    """One static case, or one dynamic sequence."""

    start: int
    cell: Cell  # of its first call
    later: Sequence[str]  # the shape classes of its other calls


class WeightedClasses:
    """The classes of one side of a cell, each with its share of the cases."""

    def __init__(self, weights: Mapping[str, int]) -> None:
        whole = sum(weights.values())
        self.names = list(weights)
        self.shares = {name: weight / whole for name, weight in weights.items()}
        self._ends = [end / whole for end in accumulate(weights.values())]

    def at(self, fraction: float) -> str:
        return self.names[bisect(self._ends, fraction)]


class Schedule:
    def __init__(
        self,
        seed: int,
        modes: tuple[str, ...],
        shapes: WeightedClasses,
        dtypes: WeightedClasses,
        values: Mapping[str, WeightedClasses],
        layouts: WeightedClasses,
        set_aside: Sequence[int],
    ) -> None:
        self._set_aside = set_aside  # places in a round, in order
        self._seed, self._runs = seed, _BLOCKS[modes]
        self._shapes, self._dtypes, self._values, self._layouts = shapes, dtypes, values, layouts
        rng = Random(seed)
        self._start = rng.random()
        # How many cases each class is owed, and which classes it has met. No two sides share a name.
        self._owed = {
            name: rng.random() for wheel in (dtypes, *values.values(), layouts) for name in wheel.names
        }
        self._met: dict[str, set[str]] = {name: set() for name in (*self._owed, *shapes.names, *modes)}
        self._paired: list[list[PlannedCalls]] = []

    def shape(self, index: int) -> str:
        rounds, place = divmod(index, ROUND)
        turn = index - rounds * len(self._set_aside) - bisect_left(self._set_aside, place)
        return self._shapes.at((self._start + turn * _GOLDEN) % 1)

    def _pair(self, wheel: WeightedClasses, beside: list[str]) -> str:
        """The class that is owed most, counting each pair that it would newly make as a case owed."""
        best, most, others = "", -1e9, set(beside)
        for name, share in wheel.shares.items():
            owed = self._owed[name] = self._owed[name] + share
            if (claim := owed + len(others - self._met[name])) > most:
                best, most = name, claim
        self._owed[best] -= 1
        self._met[best] |= others
        return best

    def _plan(self, block: int) -> list[PlannedCalls]:
        rng = Random(self._seed + 1 + block)
        runs, start = [], block * SEQUENCE_BLOCK
        for mode, length in self._runs:
            shapes = [self.shape(index) for index in range(start, start + length)]
            chosen, sampled = [mode, *shapes], block >= PAIRED_BLOCKS or start % ROUND in self._set_aside
            for side in range(3):
                wheel = self._values[chosen[-1]] if side == 1 else self._layouts if side else self._dtypes
                chosen.append(wheel.at(rng.random()) if sampled else self._pair(wheel, chosen))
            dtype, values, layout = chosen[-3:]
            runs.append(PlannedCalls(start, Cell(dtype, shapes[0], values, layout, mode), shapes[1:]))
            start += length
        return runs

    def block(self, block: int) -> list[PlannedCalls]:
        if block >= PAIRED_BLOCKS:
            return self._plan(block)
        while len(self._paired) <= block:
            self._paired.append(self._plan(len(self._paired)))
        return self._paired[block]
