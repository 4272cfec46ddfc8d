"""Two versions, operator by operator, on the cases that both have."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from farm.compare.pairs import (
    SLOWER,
    SLOWER_WHEN_FIXED,
    Mask,
    OperatorPairing,
    Pairs,
    pair_operators,
    slowdown_limit,
)
from farm.compare.result_sets import CaseTable, ResultSet
from farm.results.statuses import OUT_OF_MEMORY, STATUSES, UNCHECKED, Change, Status
from farm.store.packed import PIPES, partners
from farm.store.stored_cases import SAMPLE

# Of the mean error ratio of cases that still pass: so many times as large, and larger by this much.
ERROR_GROWTH, ERROR_GROWTH_AT_LEAST = 1.5, 0.05
CASES_SHOWN = 20


class Growth(NamedTuple):
    key: int
    old: float
    new: float


class Affected:
    """The cases that changed in one way, with a sample of them and of those that did not."""

    def __init__(self, column: str | None = None) -> None:
        self.column, self.count = column, 0
        self.keys: list[int] = []
        self.unaffected_keys: list[int] = []
        # Those whose `column` grew most, and the old and new busy cycles of each pipe over all of them.
        self.worst: list[Growth] = []
        self.pipes = {pipe: np.zeros(2) for pipe in PIPES}

    def add(self, pairs: Pairs, affected: Mask, among: Mask) -> None:
        keys = pairs.new.results.rows["key"]
        self.unaffected_keys += keys[among & ~affected][: SAMPLE - len(self.unaffected_keys)].tolist()
        if not affected.any():
            return
        self.count += int(affected.sum())
        self.keys += keys[affected][: SAMPLE - len(self.keys)].tolist()
        if self.column:
            figures = map(Growth, *(one[affected].tolist() for one in (keys, *pairs.both(self.column))))
            self.worst = sorted([*self.worst, *figures], key=lambda one: -one.new / one.old)[:CASES_SHOWN]
            for pipe, sums in self.pipes.items():
                sums += [np.nansum(side[affected]) for side in pairs.both(pipe)]

    @property
    def worst_ratio(self) -> float:
        return self.worst[0].new / self.worst[0].old


class _GeometricMean:
    def __init__(self) -> None:
        self._count, self._log_sum = 0, 0.0

    def add(self, ratios: NDArray[np.float64]) -> None:
        self._count += len(ratios)
        self._log_sum += float(np.log(ratios).sum())

    @property
    def value(self) -> float | None:
        return math.exp(self._log_sum / self._count) if self._count else None


class OperatorComparison:
    """Counts are of cases. Replayed examples are in none of them, but their failures are compared."""

    def __init__(self, pairing: OperatorPairing, parts: Iterator[Pairs]) -> None:
        self.op = pairing.op
        self.paired = self.unpaired = self.old_unpaired = self.passing = self.faster = 0
        self.changes: Counter[Change] = Counter()
        self.lost, self.why_lost = Affected(), ""
        self.larger = Affected("peak_bytes")
        # The new version ran out of memory on a huge case that the old one passed.
        self.out_of_memory = False
        # Both versions have simulated times of a case, but from different simulators.
        self.times_incomparable = False
        self.worst_time_ratio: float | None = None
        # The status of each replayed example, by its key.
        self.replayed: dict[int, Status] = {}
        self._slower = {limit: Affected("time_us") for limit in (SLOWER, SLOWER_WHEN_FIXED)}
        self._time = _GeometricMean()
        # By dtype: the number of passing cases, and the sums of their old and their new error ratios.
        self._errors: dict[str, NDArray[np.float64]] = defaultdict(lambda: np.zeros(3))
        self._dtypes_run: set[str] = set()
        self._dtypes_checked_before: set[str] = set()
        for pairs in parts:
            self._add_cases(pairs)
            self._add_times(pairs)
            self._add_errors(pairs)
        self.failures, self.old_failures = pairing.failures, pairing.old_failures

    def _add_cases(self, pairs: Pairs) -> None:
        new, old = pairs.all_new, pairs.all_old
        self.paired += len(pairs.new)
        self.unpaired += _without_partner(new, old)
        self.old_unpaired += _without_partner(old, new)
        self.passing += int(pairs.passing.sum())
        self.changes.update({change: int(mask.sum()) for change, mask in pairs.changes.items()})
        lost = pairs.changes[Change.LOST]
        self.lost.add(pairs, lost, pairs.passing)
        self.why_lost = self.why_lost or next(iter(pairs.new.results[lost].text("note")), "")
        had_room = pairs.old.results.having(Status.PASS, Status.IMPRECISE)
        self.out_of_memory |= bool((pairs.new.results.noted(OUT_OF_MEMORY) & had_room).any())
        replayed = new.results.rows[new.origins["replayed"]]
        self.replayed |= {int(row["key"]): STATUSES[row["status"]] for row in replayed}
        self._dtypes_run.update(new.results.words_in("dtype", ~new.results.having(Status.SKIPPED)))
        checked = ~old.results.having(*UNCHECKED) & ~old.origins["replayed"]
        self._dtypes_checked_before.update(old.results.words_in("dtype", checked))

    def _add_times(self, pairs: Pairs) -> None:
        ratios = pairs.time_ratios
        timed = ~np.isnan(ratios)
        self.times_incomparable |= bool((pairs.simulated & ~timed).any())
        self.larger.add(pairs, pairs.needs_more_memory, pairs.passing)
        if timed.any():
            self._time.add(ratios[timed])
            self.worst_time_ratio = max(self.worst_time_ratio or 0, float(ratios[timed].max()))
            self.faster += int((ratios <= 1 / SLOWER).sum())
            for limit, slower in self._slower.items():
                slower.add(pairs, ratios >= limit, timed)

    def _add_errors(self, pairs: Pairs) -> None:
        before, after = pairs.both("error_ratio")
        measured = pairs.passing & np.isfinite(before + after)
        results = pairs.new.results
        dtypes = results.rows["dtype"][measured]
        sums = np.array(
            [np.bincount(dtypes, weights) for weights in (None, before[measured], after[measured])]
        )
        for word in sums[0].nonzero()[0].tolist():
            self._errors[results.words[word]] += sums[:, word]

    @property
    def slower(self) -> Affected:
        return self._slower[slowdown_limit(self.changes[Change.FIXED])]

    @property
    def time_ratio(self) -> float | None:
        """The geometric mean of new over old simulated time."""
        return self._time.value

    @property
    def needs_the_clock(self) -> bool:
        """Whether only wall-clock time could show a slowdown."""
        return bool(self.passing) and self.time_ratio is None and not self.times_incomparable

    @property
    def dtypes_not_run(self) -> set[str]:
        """Those that were checked in the old version, and not even tried in the new one."""
        return self._dtypes_checked_before - self._dtypes_run

    @property
    def errors_grew(self) -> dict[str, tuple[float, float]]:
        """By dtype, the old and the new mean error ratio, where it rose although the cases still pass."""
        means = {
            dtype: (float(old / n), float(new / n)) for dtype, (n, old, new) in sorted(self._errors.items())
        }
        return {
            dtype: (old, new)
            for dtype, (old, new) in means.items()
            if new > old * ERROR_GROWTH and new - old > ERROR_GROWTH_AT_LEAST
        }


def _without_partner(own: CaseTable, other: CaseTable) -> int:
    counted = own.origins["case"][~own.origins["replayed"]]
    return len(counted) - len(partners(counted, other.origins["case"])[0])


def compare(old: ResultSet, new: ResultSet) -> Iterator[OperatorComparison]:
    """Every operator that either version has, by name."""
    return (OperatorComparison(pairing, parts) for pairing, parts in pair_operators(old, new))
