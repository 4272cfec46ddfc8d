"""Each operator's time through a library's history, chained from ratios on shared cases."""

import math
from dataclasses import dataclass, field
from functools import cached_property
from itertools import groupby
from typing import NamedTuple

from farm.compare.version_results import VersionResults
from farm.history.change_points import exact_changes, noisy_changes

CLOCKS = {"time_us": "simulated", "wall_us": "wall-clock"}
CASE_STEP = math.log(1.02)


class Point(NamedTuple):
    tested: VersionResults
    # The logarithm of its time over that of the first version of its stretch.
    level: float
    # Versions are comparable within a stretch. A new one begins where no case or simulator is shared.
    stretch: int
    # The version that it was measured against, and on how many cases.
    against: VersionResults | None = None
    cases: int = 0
    # The logarithm of the ratio of the case that slowed most.
    worst: float = 0

    @property
    def ratio(self) -> float:
        return math.exp(self.level)


class ChangePoint(NamedTuple):
    op: str
    clock: str
    kind: str
    start: VersionResults
    end: VersionResults
    ratio: float


@dataclass
class Trend:
    op: str
    clock: str
    points: list[Point] = field(default_factory=list)

    @cached_property
    def changes(self) -> list[ChangePoint]:
        find = exact_changes if self.clock == "simulated" else noisy_changes
        found = []
        for _, members in groupby(sorted(self.points, key=lambda one: one.stretch), lambda one: one.stretch):
            points = list(members)
            found += [
                ChangePoint(
                    self.op, self.clock, one.kind, points[one.start].tested, points[one.end].tested, one.ratio
                )
                for one in find([point.level for point in points])
            ]
        if self.clock == "simulated":
            # Most cases are small, so the mean hardly feels a fault that only large tensors meet.
            stepped = {one.end for one in found if one.kind == "step" and one.ratio > 1}
            found += [
                ChangePoint(self.op, self.clock, "worst case", one.against, one.tested, math.exp(one.worst))
                for one in self.points
                if one.worst >= CASE_STEP and one.against and one.tested not in stepped
            ]
        return found

    @property
    def latest(self) -> list[Point]:
        """The stretch that the last point is in."""
        return [one for one in self.points if one.stretch == self.points[-1].stretch]

    @property
    def creep(self) -> ChangePoint | None:
        return next((one for one in reversed(self.changes) if one.kind == "creep"), None)


# By operator and the later version's place: the earlier's place, the cases, the mean and worst logs.
_Steps = dict[str, dict[int, tuple[int, int, float, float]]]


def _steps(versions: list[VersionResults], op: str | None) -> dict[str, _Steps]:
    """By clock, each version's best link: to the nearest earlier version, then on the most cases."""
    places = {run: place for place, one in enumerate(versions) for run in one.done}
    by_clock: dict[str, _Steps] = {clock: {} for clock in CLOCKS}
    for place, tested in enumerate(versions):
        for ops in tested.outlines.by_run.values():
            for name in ops if op is None else ops.keys() & {op}:
                for other_run, clock, cases, mean, lowest, highest in ops[name]["links"]:
                    other = places.get(other_run, place)
                    if other != place:
                        later = max(place, other)
                        step = (
                            (other, cases, mean, highest) if other < place else (place, cases, -mean, -lowest)
                        )
                        steps = by_clock[clock].setdefault(name, {})
                        steps[later] = max(step, steps.get(later, step))
    return by_clock


def trends_of(versions: list[VersionResults], op: str | None = None) -> dict[str, Trend]:
    """An operator that has simulated times is never shown by the wall clock."""
    trends: dict[str, Trend] = {}
    for clock, by_op in _steps(versions, op).items():
        for name in sorted(by_op.keys() - trends.keys()):
            points: dict[int, Point] = {}
            for later, (earlier, cases, mean, worst) in sorted(by_op[name].items()):
                base = points.get(earlier) or points.setdefault(earlier, Point(versions[earlier], 0, earlier))
                points[later] = Point(
                    versions[later], base.level + mean, base.stretch, base.tested, cases, worst
                )
            trends[name] = Trend(name, CLOCKS[clock], [points[place] for place in sorted(points)])
    return trends
