"""The windows along one axis, and the runs of rows that a kernel combines to pool them."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from opsnn.windows import Sweep


class Run(NamedTuple):
    """One instruction: `count` rows of a source go into rows of a result. A step of 0 stays on one row."""

    target: int
    target_step: int
    source: int
    source_step: int
    rows: int
    weight: float


@dataclass(frozen=True)
class Axis:
    """Window i has `taps[i]` taps from `starts[i]`; those that lie outside the axis are left out."""

    extent: int
    starts: NDArray[Any]
    taps: NDArray[Any]
    dilation: int
    divisors: NDArray[Any]
    backward: bool = False  # the windows are the source, and the axis is the result

    @classmethod
    def sliding(cls, sweep: Sweep, divisor: int | None = 1, with_padding: bool = False) -> "Axis":
        """A `divisor` of None is the number of taps inside the axis, or inside it and its padding."""
        starts = np.arange(sweep.steps) * sweep.stride - sweep.before
        if divisor is not None:
            divisors = np.full(sweep.steps, divisor)
        elif with_padding:
            divisors = np.minimum(sweep.taps, sweep.extent + sweep.after - starts)
        else:
            divisors = np.minimum(starts + sweep.taps, sweep.extent) - np.maximum(starts, 0)
        return cls(sweep.extent, starts, np.full(sweep.steps, sweep.taps), sweep.dilation, divisors)

    @classmethod
    def adaptive(cls, extent: int, windows: int) -> "Axis":
        scaled = np.arange(windows) * extent
        starts = scaled // windows
        taps = -((scaled + extent) // -windows) - starts
        return cls(extent, starts, taps, 1, taps)

    @property
    def source_extent(self) -> int:
        return len(self.starts) if self.backward else self.extent

    @property
    def target_extent(self) -> int:
        return self.extent if self.backward else len(self.starts)

    @property
    def changes_nothing(self) -> bool:
        one_each = (
            len(self.starts) == self.extent and self.starts[0] == 0 and self.starts[-1] == self.extent - 1
        )
        return bool(one_each and self.taps.max() == 1 and self.divisors[0] == 1)

    @property
    def takes_all(self) -> bool:
        """Whether its one window is the whole axis."""
        return (
            len(self.starts) == 1
            and self.starts[0] == 0
            and self.taps[0] == self.extent
            and self.dilation == 1
        )

    def sources(self, targets: range) -> range:
        """The rows of the source that these rows of the result depend on."""
        if self.backward:
            longest = (int(self.taps[targets.start * len(self.starts) // self.extent])) * self.dilation + 2
            first, stop = self.starts.searchsorted((targets.start - longest, targets.stop)).tolist()
            return range(first, stop)
        last = targets.stop - 1
        stop = int(self.starts[last] + (self.taps[last] - 1) * self.dilation) + 1
        return range(max(int(self.starts[targets.start]), 0), min(stop, self.extent))

    def runs(self, targets: range, sources: range) -> tuple[Run, ...]:
        """Rows count from the start of each range."""
        if not self.backward:
            return tuple(self._runs(targets, sources))
        return tuple(Run(*run[2:4], *run[:2], *run[4:]) for run in self._runs(sources, targets))

    def _runs(self, windows: range, places: range) -> list[Run]:
        """Windows that are alike and evenly spaced go tap by tap, unless they are fewer than their taps."""
        part, gap = slice(windows.start, windows.stop), self.dilation
        starts, divisors = self.starts[part] - places.start, self.divisors[part]
        skipped = np.maximum(-(starts // gap), 0)
        taps = np.minimum(self.taps[part], -((starts - len(places)) // gap)) - skipped
        starts += skipped * gap
        steps = starts[1:] - starts[:-1]
        differs = (taps[1:] != taps[:-1]) | (divisors[1:] != divisors[:-1]) | (steps < 0)
        differs[1:] |= (steps[1:] != steps[:-1]) & ~differs[:-1]
        edges = [0, *(differs.nonzero()[0] + 1).tolist(), len(windows)]
        runs: list[Run] = []
        for first, stop in pairwise(edges):
            start, count, weight = starts.item(first), taps.item(first), 1 / divisors.item(first)
            step = steps.item(first) if stop - first > 1 else 0
            if count <= stop - first:
                runs += [Run(first, 1, start + tap * gap, step, stop - first, weight) for tap in range(count)]
            else:
                runs += [Run(first + i, 0, start + i * step, gap, count, weight) for i in range(stop - first)]
        return runs
