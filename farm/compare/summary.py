"""What a comparison says beside its findings. A run stores it, and the JSON report prints it."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from typing import TYPE_CHECKING, Any, Self, TypedDict

from farm.compare.measured import MeasuredRatio
from farm.compare.sameness import is_measured
from farm.results.statuses import Change

if TYPE_CHECKING:
    from farm.compare.comparison import OperatorComparison


class GrownError(TypedDict):
    op: str
    dtype: str
    # Mean error ratios.
    old: float
    new: float


@dataclass
class ComparisonSummary:
    # Numbers of cases.
    paired: int = 0
    unpaired: int = 0
    baseline_unpaired: int = 0
    # Failures that could be compared only by status and symptom.
    compared_by_symptom: int = 0
    times_comparable: bool = True
    errors_grew: list[GrownError] = field(default_factory=list)
    # By operator: newly supported cases, and new over old simulated and wall-clock time.
    gained: dict[str, int] = field(default_factory=dict)
    time_ratio: dict[str, float] = field(default_factory=dict)
    wall_ratio: dict[str, float] = field(default_factory=dict)
    # The 95% interval of each wall-clock ratio. Runs that were stored before schema 0003 have none.
    wall_interval: dict[str, list[float]] = field(default_factory=dict)
    # Operators that pass on both versions and have no simulated time.
    unsimulated: list[str] = field(default_factory=list)
    # Operators that were not run in every dtype that the baseline had checked.
    not_run: list[str] = field(default_factory=list)
    # Operators that ran out of memory on a case that the baseline passed.
    out_of_memory: list[str] = field(default_factory=list)

    def add(self, one: "OperatorComparison") -> None:
        self.paired += one.paired
        self.unpaired += one.unpaired
        self.baseline_unpaired += one.old_unpaired
        self.compared_by_symptom += sum(
            not (is_measured(failed.checks[0]) and is_measured(failed.baseline_checks[0]))
            for failed in one.failures
            if failed.change == Change.KNOWN
        )
        self.times_comparable &= not one.times_incomparable
        self.errors_grew += [
            GrownError(op=one.op, dtype=dtype, old=old, new=new)
            for dtype, (old, new) in one.errors_grew.items()
        ]
        if gained := one.changes[Change.GAINED]:
            self.gained[one.op] = gained
        if one.time_ratio:
            self.time_ratio[one.op] = one.time_ratio
        if one.needs_the_clock:
            self.unsimulated.append(one.op)
        if one.dtypes_not_run:
            self.not_run.append(one.op)
        if one.out_of_memory:
            self.out_of_memory.append(one.op)

    @property
    def wall_times(self) -> dict[str, MeasuredRatio]:
        return {
            op: MeasuredRatio(ratio, *self.wall_interval.get(op, ())) for op, ratio in self.wall_ratio.items()
        }

    def add_wall_times(self, times: Mapping[str, MeasuredRatio]) -> None:
        merged = self.wall_times | dict(times)
        self.wall_ratio = {op: one.ratio for op, one in merged.items()}
        self.wall_interval = {
            op: [one.low, one.high] for op, one in merged.items() if not math.isnan(one.low)
        }

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> Self:
        return cls(**{one.name: data[one.name] for one in fields(cls) if one.name in data})
