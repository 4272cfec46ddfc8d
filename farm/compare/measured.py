"""A ratio of two noisy times, with how sure it is."""

import math
from typing import NamedTuple, Self

# A smaller change of a noisy time is never reported.
NOTICEABLE = 1.05


class MeasuredRatio(NamedTuple):
    """New over old, with its 95% interval. The ends are NaN where an earlier farm stored no interval."""

    ratio: float
    low: float = math.nan
    high: float = math.nan

    @classmethod
    def from_log(cls, level: float, margin: float) -> Self:
        return cls(math.exp(level), math.exp(level - margin), math.exp(level + margin))

    @property
    def margin(self) -> float:
        """Half of the interval, as a logarithm."""
        return math.log(self.high / self.low) / 2

    @property
    def direction(self) -> int:
        """1 if it is clearly slower, -1 if it is clearly faster, and else 0."""
        slower, faster = (
            self.low > 1 and self.ratio >= NOTICEABLE,
            self.high < 1 and self.ratio <= 1 / NOTICEABLE,
        )
        return int(slower) - int(faster)

    @property
    def interval_text(self) -> str:
        return "no interval" if math.isnan(self.low) else f"{self.low - 1:+.0%} to {self.high - 1:+.0%}"
