"""Two versions, operator by operator, on the cases that both have."""

from dataclasses import dataclass, field
from functools import lru_cache

import numpy as np
import pandas as pd

from farm.history.case_tables import all_results, having, one_per_case, side_by_side
from farm.history.outlines import Outlines
from farm.history.versions import VersionResults
from farm.results.statuses import UNCHECKED, Counts, failed
from farm.triage.changes import SLOWER, error_grew

_TALLIED = ["new", "known", "fixed", "lost", "gained", "slower", "faster", "larger"]


def direction(ratio: float | None) -> int:
    """1 for a time that is slower by enough to report, -1 for one that is as much faster, else 0."""
    return 0 if ratio is None else int(ratio >= SLOWER) - int(ratio <= 1 / SLOWER)


@dataclass
class OperatorChange:
    op: str
    old_counts: Counts
    counts: Counts
    # Numbers of cases. `shared` are those that both versions have, and the rest are among them.
    shared: int = 0
    new: int = 0
    known: int = 0
    fixed: int = 0
    lost: int = 0
    gained: int = 0
    slower: int = 0
    faster: int = 0
    larger: int = 0
    # New over old: the geometric mean and the worst case of simulated time, and the mean of wall-clock time.
    ratio: float | None = None
    worst_ratio: float | None = None
    wall_ratio: float | None = None
    # By dtype, the old and the new mean error of cases that still pass, as a share of the bound.
    errors_grew: dict[str, tuple[float, float]] = field(default_factory=dict)

    @property
    def regressed(self) -> bool:
        return bool(self.new or self.lost or self.slower or self.larger or self.errors_grew)

    @property
    def badness(self) -> tuple[float, ...]:
        slowdown = (self.ratio or 0) if self.slower else 0
        return (
            *(self.new, self.lost, slowdown, self.larger, len(self.errors_grew)),
            *(failed(self.counts), self.fixed, self.gained, self.faster),
        )


@dataclass
class Comparison:
    # Worst first.
    operators: list[OperatorChange]
    # Cases that both versions checked.
    checked_by_both: int
    # Both have simulated times of the same cases, but from different simulators.
    times_incomparable: bool
    # Status codes by case, under the keys of `on_chip`. The old ones are as before any waiver.
    old_statuses: "pd.Series[int]"
    statuses: "pd.Series[int]"

    @property
    def slowdowns(self) -> list[OperatorChange]:
        """The operators with a case that is slower or needs more memory, the most slowed first."""
        slow = (one for one in self.operators if one.slower or one.larger)
        return sorted(slow, key=lambda one: -(one.ratio or 0))

    def total(self, name: str) -> int:
        return sum(getattr(one, name) for one in self.operators)


def compare(old: VersionResults, new: VersionResults) -> Comparison:
    return _compare(_Pair(old.outlines, new.outlines, old, new))


@dataclass(frozen=True)
class _Pair:
    """Equal while neither version gains or loses results."""

    old_outlines: Outlines
    new_outlines: Outlines
    old: VersionResults = field(compare=False)
    new: VersionResults = field(compare=False)


@lru_cache(maxsize=8)
def _compare(pair: _Pair) -> Comparison:
    old, new = all_results(pair.old), all_results(pair.new)
    pairs = side_by_side(old, new)
    pairs = pairs[~pairs["replayed"]]
    before, now = pair.old_outlines.by_op, pair.new_outlines.by_op
    changes = {op: OperatorChange(op, before.get(op, {}), now.get(op, {})) for op in sorted({*before, *now})}
    for op, tally in _tallies(pairs).to_dict("index").items():
        for name, value in tally.items():
            setattr(changes[str(op)], str(name), None if pd.isna(value) else value)
    for op, dtype, old_share, share in _grown_errors(pairs).itertuples(index=False):
        changes[op].errors_grew[dtype] = old_share, share
    unchecked = having(pairs["status"], *UNCHECKED) | having(pairs["old_status"], *UNCHECKED)
    both_timed = all((side["time_us"] > 0).any() for side in (old, new)) and pairs["passing"].any()
    old_cases, new_cases = (one_per_case(side).set_index("on_chip") for side in (old, new))
    return Comparison(
        sorted(changes.values(), key=lambda one: one.badness, reverse=True),
        int((~unchecked).sum()),
        bool(both_timed and pairs["ratio"].isna().all()),
        old_cases["unwaived"],
        new_cases["status"],
    )


def _tallies(pairs: pd.DataFrame) -> pd.DataFrame:
    wall = (pairs["wall_us"] / pairs["old_wall_us"]).where(pairs["passing"] & (pairs["wall_us"] > 0))
    logs = pairs[["op", "ratio", *_TALLIED]].assign(log=np.log(pairs["ratio"]), wall_log=np.log(wall))
    by_op = logs.groupby("op", observed=True)
    return (
        by_op[_TALLIED]
        .sum()
        .assign(
            shared=by_op.size(),
            ratio=np.exp(by_op["log"].mean()),
            worst_ratio=by_op["ratio"].max(),
            wall_ratio=np.exp(by_op["wall_log"].mean()),
        )
    )


def _grown_errors(pairs: pd.DataFrame) -> pd.DataFrame:
    measured = pairs["passing"] & np.isfinite(pairs["share"] + pairs["old_share"])
    shares = pairs.loc[measured, ["op", "dtype", "old_share", "share"]]
    means: pd.DataFrame = shares.groupby(["op", "dtype"], observed=True).mean()
    grown: pd.DataFrame = means[error_grew(means["old_share"], means["share"])]
    return grown.reset_index()
