"""Which coverage cell each generated case aims at.

Every side of a cell follows its own sequence frac(start + i * step), with steps that are independent
irrationals. So every prefix holds each class, and each pair of classes, close to its share.
"""

from bisect import bisect
from collections.abc import Mapping
from itertools import accumulate

STEPS = {"shape": (5**0.5 - 1) / 2, "dtype": 2**0.5 - 1, "values": 3**0.5 - 1, "layout": (13**0.5 - 3) / 2}


class Wheel:
    """The classes of one side, each with a share of the circle."""

    def __init__(self, side: str, weights: Mapping[str, int], start: float) -> None:
        self.names = list(weights)
        whole = sum(weights.values())
        self._ends = [end / whole for end in accumulate(weights.values())]
        self._start, self._step = start, STEPS[side]

    def at(self, turn: int) -> str:
        return self.names[bisect(self._ends, (self._start + turn * self._step) % 1)]
