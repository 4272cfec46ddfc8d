"""Each operator's time through a library's history, chained from ratios on shared cases."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from enum import StrEnum
from functools import cached_property, lru_cache
from itertools import groupby, pairwise
from typing import NamedTuple

from farm.compare.measured import MeasuredRatio
from farm.compare.outlines import Outlines
from farm.compare.summary import ComparisonSummary
from farm.compare.version_results import VersionResults
from farm.history.change_points import exact_changes
from farm.store.neighbours import SIMULATED

CASE_STEP = math.log(1.02)


class Clock(StrEnum):
    SIMULATED = "simulated"
    # Only from runs that timed a version side by side with its baseline.
    WALL = "wall-clock"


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
    # Logarithms: its own step from that version, and half of the interval of that step and of `level`.
    step: float = 0
    step_margin: float = 0
    margin: float = 0

    @property
    def own(self) -> MeasuredRatio:
        return MeasuredRatio.from_log(self.step, self.step_margin)

    @property
    def measured(self) -> MeasuredRatio:
        return MeasuredRatio.from_log(self.level, self.margin)

    @property
    def ratio(self) -> float:
        return math.exp(self.level)


class ChangePoint(NamedTuple):
    op: str
    clock: Clock
    kind: str
    start: VersionResults
    end: VersionResults
    ratio: float
    # Of a wall-clock time.
    measured: MeasuredRatio | None = None


@dataclass
class Trend:
    op: str
    clock: Clock
    points: list[Point] = field(default_factory=list)

    @cached_property
    def changes(self) -> list[ChangePoint]:
        in_order = sorted(self.points, key=lambda one: one.stretch)
        stretches = [list(points) for _, points in groupby(in_order, lambda one: one.stretch)]
        find = self._exact_changes if self.clock == Clock.SIMULATED else self._measured_changes
        return [change for points in stretches for change in find(points)]

    def _exact_changes(self, points: list[Point]) -> Iterator[ChangePoint]:
        found = [
            ChangePoint(
                self.op, self.clock, one.kind, points[one.start].tested, points[one.end].tested, one.ratio
            )
            for one in exact_changes([point.level for point in points])
        ]
        yield from found
        # Most cases are small, so the mean hardly feels a fault that only large tensors meet.
        stepped = {one.end for one in found if one.kind == "step" and one.ratio > 1}
        for one in points:
            if one.worst >= CASE_STEP and one.against and one.tested not in stepped:
                yield ChangePoint(
                    self.op, self.clock, "worst case", one.against, one.tested, math.exp(one.worst)
                )

    def _measured_changes(self, points: list[Point]) -> Iterator[ChangePoint]:
        for before, point in pairwise(points):
            if point.against is before.tested:
                step = point.own
            elif point.own.direction != before.own.direction:
                margin = math.hypot(point.step_margin, before.step_margin)
                step = MeasuredRatio.from_log(point.level - before.level, margin)
            else:  # Each was timed against a third version, on cases of its own. So their sizes may differ.
                continue
            if step.direction:
                yield ChangePoint(self.op, self.clock, "step", before.tested, point.tested, step.ratio, step)

    @property
    def latest(self) -> list[Point]:
        """The stretch that the last point is in."""
        return [one for one in self.points if one.stretch == self.points[-1].stretch]

    @property
    def creep(self) -> ChangePoint | None:
        return next((one for one in reversed(self.changes) if one.kind == "creep"), None)


class _Step(NamedTuple):
    """From an earlier version to a later one. The largest is the nearest, and then has the most cases."""

    earlier: int
    cases: int
    # Logarithms of the later time over the earlier.
    mean: float
    worst: float = 0
    margin: float = 0


# By operator, and by the later version's place.
_Steps = dict[str, dict[int, _Step]]


def _simulated_steps(versions: list[VersionResults], places: dict[int, int], op: str | None) -> _Steps:
    by_op: _Steps = {}
    for place, tested in enumerate(versions):
        for ops in tested.outlines.by_run.values():
            for name in ops if op is None else ops.keys() & {op}:
                for other_run, clock, cases, mean, lowest, highest in ops[name]["links"]:
                    other = places.get(other_run, place)
                    if other != place and clock == SIMULATED:
                        step = (
                            _Step(other, cases, mean, highest)
                            if other < place
                            else _Step(place, cases, -mean, -lowest)
                        )
                        steps, later = by_op.setdefault(name, {}), max(place, other)
                        steps[later] = max(step, steps.get(later, step))
    return by_op


def _measured_steps(versions: list[VersionResults], places: dict[int, int], op: str | None) -> _Steps:
    """Of several measurements of the same two versions, the latest holds."""
    by_op: _Steps = {}
    for place, tested in enumerate(versions):
        for run in tested.done.values():
            other = places.get(run.baseline_id or 0, place)
            times = ComparisonSummary.from_json(run.comparison).wall_times if other != place else {}
            for name in times if op is None else times.keys() & {op}:
                mean = math.log(times[name].ratio) * (1 if other < place else -1)
                step = _Step(min(place, other), 0, mean, margin=times[name].margin)
                steps, later = by_op.setdefault(name, {}), max(place, other)
                if step.earlier >= steps.get(later, step).earlier:
                    steps[later] = step
    return by_op


def _chained(versions: list[VersionResults], steps: dict[int, _Step]) -> list[Point]:
    points: dict[int, Point] = {}
    for later, (earlier, cases, mean, worst, margin) in sorted(steps.items()):
        base = points.get(earlier) or points.setdefault(earlier, Point(versions[earlier], 0, earlier))
        points[later] = Point(
            versions[later],
            base.level + mean,
            base.stretch,
            base.tested,
            cases,
            worst,
            mean,
            margin,
            math.hypot(base.margin, margin),
        )
    return [points[place] for place in sorted(points)]


def trends_of(versions: list[VersionResults], op: str | None = None) -> dict[str, Trend]:
    """An operator that has simulated times is never shown by the wall clock."""
    places = {run: place for place, one in enumerate(versions) for run in one.done}
    trends: dict[str, Trend] = {}
    for clock, find in ((Clock.SIMULATED, _simulated_steps), (Clock.WALL, _measured_steps)):
        for name, steps in sorted(find(versions, places, op).items()):
            if name not in trends:
                trends[name] = Trend(name, clock, _chained(versions, steps))
    return trends


@dataclass(frozen=True)
class _Span:
    """Equal while no version gains or loses results, or gets another title."""

    key: tuple[tuple[Outlines, str], ...]
    versions: list[VersionResults] = field(compare=False)


@lru_cache(maxsize=2)
def _trends_over(span: _Span) -> dict[str, Trend]:
    return trends_of(span.versions)


def all_trends(versions: list[VersionResults]) -> dict[str, Trend]:
    """As `trends_of`, but kept. The versions in its points may be earlier readings of these."""
    return _trends_over(_Span(tuple((one.outlines, one.title) for one in versions), versions))


def creeps(versions: list[VersionResults]) -> list[ChangePoint]:
    """Of every operator that has one, the largest first."""
    found = [trend.creep for trend in all_trends(versions).values() if trend.creep]
    return sorted(found, key=lambda one: -one.ratio)
