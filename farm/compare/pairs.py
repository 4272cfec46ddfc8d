"""The cases that two versions share, row beside row, and what happened to each."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from farm.compare.result_sets import NO_CASES, CaseTable, ResultSet
from farm.compare.sameness import new_failures
from farm.results.statuses import FAILING, STOPPED_EARLY, Change, Status
from farm.store.failures import Failed
from farm.store.packed import partners
from farm.store.results import PART_CASES

Mask = NDArray[np.bool_]

# Simulated figures have no noise, so these limits say only what is worth a reader's time.
SLOWER = 1.01
# A version that was wrong may have been quick because it was wrong.
SLOWER_WHEN_FIXED = 1.10
MORE_MEMORY, MORE_MEMORY_BYTES = 1.05, 4096
_FAILED = (*FAILING, Status.WAIVED)


def slowdown_limit(fixed_cases: int) -> float:
    """The ratio of simulated times from which a case is slower, by how many of its operator's were fixed."""
    return SLOWER_WHEN_FIXED if fixed_cases else SLOWER


@dataclass(frozen=True)
class Pairs:
    """One part of one operator's cases. `new` and `old` are the paired rows, without replayed examples."""

    # Every case of each version, once.
    all_new: CaseTable
    all_old: CaseTable
    new: CaseTable
    old: CaseTable
    # The cases that have a failed check which the old version's failures do not account for.
    newly_failing: NDArray[np.int64]

    @cached_property
    def passing(self) -> Mask:
        return self.new.results.having(Status.PASS) & self.old.results.having(Status.PASS)

    @cached_property
    def changes(self) -> dict[Change, Mask]:
        now, before = self.new.results.having, self.old.results.having
        failing = now(*FAILING)
        is_new = np.zeros(len(self.new), bool)
        is_new[partners(self.new.origins["case"], self.newly_failing)[0]] = True
        return {
            Change.NEW: failing & is_new,
            Change.KNOWN: failing & ~is_new,
            Change.FIXED: now(Status.PASS) & before(*_FAILED),
            # To decline a call that used to crash, or to be wrong, takes nothing from its users.
            Change.LOST: now(Status.UNSUPPORTED) & before(Status.PASS, Status.IMPRECISE),
            Change.GAINED: now(Status.PASS) & before(Status.UNSUPPORTED),
        }

    def both(self, column: str) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """Old, then new."""
        return self.old.results.rows[column].astype(float), self.new.results.rows[column].astype(float)

    @cached_property
    def simulated(self) -> Mask:
        """Where both versions pass with a simulated time, perhaps from different simulators."""
        before, after = self.both("time_us")
        return self.passing & (before > 0) & (after > 0)

    @cached_property
    def comparable(self) -> Mask:
        same_simulator: Mask = self.old.origins["simulator"] == self.new.origins["simulator"]
        return self.passing & same_simulator

    @cached_property
    def time_ratios(self) -> NDArray[np.float64]:
        """New over old simulated time; NaN where it cannot be compared."""
        before, after = self.both("time_us")
        ratios = np.full(len(after), np.nan)
        np.divide(after, before, ratios, where=self.simulated & self.comparable)
        return ratios

    @property
    def needs_more_memory(self) -> Mask:
        before, after = self.both("peak_bytes")
        grew = (after >= before * MORE_MEMORY) & (after - before >= MORE_MEMORY_BYTES)
        return self.comparable & (before > 0) & grew


class OperatorPairing:
    """Pairs one operator's cases, a part at a time, and marks the failures of both versions as it goes.

    A new version's failure is marked NEW, and keeps only its new checks, or KNOWN. An old version's is marked
    FIXED if its case passes now, and else KNOWN. One whose case has no partner stays unmarked.
    """

    def __init__(
        self, op: str, sides: "_Sides", failed: Sequence[Failed], old_failed: Sequence[Failed]
    ) -> None:
        self.op, self._sides = op, sides
        self.failures, self.old_failures = list(failed), list(old_failed)
        self._cases = sides.cases_of(sides.new, failed)
        self._old_cases = sides.cases_of(sides.old, old_failed)
        self._earlier: dict[int, list[Failed]] = {}
        for case, one in zip(self._old_cases.tolist(), old_failed, strict=True):
            self._earlier.setdefault(case, []).append(one)

    def pair(self, new: CaseTable, old: CaseTable) -> Pairs:
        new, old = new.one_per_case(self._sides.old.simulators), old.one_per_case(self._sides.new.simulators)
        if (spared := old.results.noted(STOPPED_EARLY)).any():  # It probably fails these too.
            old = old[~spared]
        newly_failing = self._mark_failures(new, old)
        own, theirs = partners(new.origins["case"], old.origins["case"])
        counted = ~new.origins["replayed"][own]
        return Pairs(new, old, new[own[counted]], old[theirs[counted]], newly_failing)

    def _mark_failures(self, new: CaseTable, old: CaseTable) -> NDArray[np.int64]:
        newly_failing = []
        for at in partners(self._cases, old.origins["case"])[0].tolist():
            case, failed = int(self._cases[at]), self.failures[at]
            self.failures[at] = marked = _marked(failed, self._earlier.get(case, ()))
            if marked.change == Change.NEW:
                newly_failing.append(case)
        places, rows = partners(self._old_cases, new.origins["case"])
        for at, passes in zip(places.tolist(), new.results.having(Status.PASS)[rows].tolist(), strict=True):
            self.old_failures[at] = self.old_failures[at]._replace(
                change=Change.FIXED if passes else Change.KNOWN
            )
        return np.array(newly_failing, np.int64)


def _marked(failed: Failed, earlier: Iterable[Failed]) -> Failed:
    before = tuple(check for one in earlier for check in one.checks)
    if new := new_failures(failed.checks, before):
        return failed.narrowed_to(new)._replace(change=Change.NEW, baseline_checks=before)
    return failed._replace(change=Change.KNOWN, baseline_checks=before)


class _Sides:
    def __init__(self, old: ResultSet, new: ResultSet) -> None:
        self.old, self.new = old, new
        # Two single runs may be compared across chips.
        self.by_chip = max(len(old.chips), len(new.chips)) > 1

    def cases_of(self, side: ResultSet, failed: Sequence[Failed]) -> NDArray[np.int64]:
        return np.array([side.case_of(one.key, one.run_id, by_chip=self.by_chip) for one in failed], np.int64)

    def tables(self, ops: Sequence[str], places: Sequence[int] | None = None) -> list[dict[str, CaseTable]]:
        return [side.tables(ops, places, by_chip=self.by_chip) for side in (self.new, self.old)]

    def share_their_shards(self, op: str) -> bool:
        """Whether they are a run and its own baseline, which can be read side by side in parts."""
        new, old = (side.runs_by_op.get(op, ()) for side in (self.new, self.old))
        return len(new) == len(old) == 1 and new[0].baseline_id == old[0].id


def _in_batches(sizes: Mapping[Any, int]) -> Iterator[list[Any]]:
    """The keys in order, so many at a time that their cases fit in memory, or one alone."""
    batch: list[Any] = []
    total = 0
    for key, size in sorted(sizes.items()):
        if batch and total + size > PART_CASES:
            yield batch
            batch, total = [], 0
        batch.append(key)
        total += size
    if batch:
        yield batch


def pair_operators(old: ResultSet, new: ResultSet) -> Iterator[tuple[OperatorPairing, Iterator[Pairs]]]:
    """Each operator of either version. Its failures are marked once all of its parts have been taken."""
    sides = _Sides(old, new)
    shards: dict[str, dict[int, int]] = {op: {} for op in (*new.runs_by_op, *old.runs_by_op)}
    for shard in (*new.shards(), *old.shards()):
        shards[shard.op][shard.place] = shard.cases
    for ops in _in_batches({op: sum(sizes.values()) for op, sizes in shards.items()}):
        failed, old_failed = new.failures(ops), old.failures(ops)
        in_parts = len(ops) == 1 and sides.share_their_shards(ops[0])
        whole = [] if in_parts else [sides.tables(ops)]
        for op in ops:
            pairing = OperatorPairing(op, sides, failed[op], old_failed[op])
            parts = whole or (sides.tables(ops, places) for places in _in_batches(shards[op]))
            yield pairing, (pairing.pair(*(side.get(op, NO_CASES) for side in part)) for part in parts)
