"""Stops testing an operator's dtype whose first cases all fail alike, in a run that those failures will fail.

Every decision goes by the order of the cases and the shards, never by which of them happened to end first.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field

from cases import Case
from cases.judging.check_result import CheckResult
from cases.statuses import UNCHECKED, SkipReason, Status
from farm.results.case_result import CaseResult
from farm.results.statuses import STOPPED_EARLY
from farm.results.symptoms import family
from farm.runs.earlier_shards import EarlierShards

# So many first cases must fail alike. A hang takes far longer to see than a crash.
FIRST_CASES = {Status.CRASH: 8, Status.TIMEOUT: 3}
# In a library that is broken throughout, any failure counts.
FIRST_CASES_IF_BROKEN = 3
# How many short waits an operator gets for its first answer, when enough others have hung.
SHORT_TRIES = 2
DOUBT = "the run stopped early where the first cases all failed alike; --keep-going checks every case"
UNANSWERED = SkipReason.skipped(f"{STOPPED_EARLY}: no quick answer, after other cases of the run had hung")

_LOST = {Status.CRASH: "crashed", Status.TIMEOUT: "gave no answer"}


@dataclass
class _Streak:
    """A dtype's first checked cases, by their places in the shard. `kind` is None once one was different."""

    status: Status
    kind: tuple[str, ...] | None
    places: list[int] = field(default_factory=list)


def _kind(failure: CheckResult | None) -> tuple[str, ...] | None:
    if failure is None or failure.status == Status.IMPRECISE:
        return None
    return family(failure.status, failure.symptom) if failure.status in _LOST else (failure.status,)


class EarlyStop:
    """For one shard. It is told, in order, the result of each case that it has no reason to skip."""

    def __init__(self, earlier: EarlierShards) -> None:
        self._earlier = earlier
        self._streaks: dict[str, _Streak] = {}
        self.stopped: dict[str, SkipReason] = {}
        self._hangs, self._has_answered = 0, False
        # Nothing of the shard counts, not even the calls that were tried.
        self.is_unanswered = False
        # The next result may decide something, so later cases should not be run yet.
        self.is_deciding = True

    def expects_no_answer(self) -> bool:
        return self._earlier.have_hung_enough(wait=False)

    @property
    def has_stopped_as_broken(self) -> bool:
        return bool(self.stopped) and self._earlier.are_broken_throughout

    @property
    def has_stopped_for_hangs(self) -> bool:
        return self.is_unanswered or any(
            self._streaks[dtype].status == Status.TIMEOUT for dtype in self.stopped
        )

    def reason_to_skip(self, case: Case) -> SkipReason | None:
        if case.skip_reason or not (self.stopped or self.is_unanswered):
            return None
        return UNANSWERED if self.is_unanswered else self.stopped.get(case.cell.dtype)

    def note(self, place: int, case: Case, result: CaseResult, blocking: CheckResult | None) -> None:
        """`blocking` is the failure, if any, that will fail the run."""
        if result.reply is None:
            return
        self._note_hang(result)
        self.is_deciding = result.reply.lost and blocking is not None
        if result.status in UNCHECKED or not (result.worst.failed or case.elements):
            return
        dtype, kind = case.cell.dtype, _kind(blocking)
        streak = self._streaks.get(dtype) or self._streaks.setdefault(dtype, _Streak(result.status, kind))
        if len(streak.places) < max(FIRST_CASES.values()):
            streak.kind = streak.kind if streak.kind == kind else None
            streak.places.append(place)
            if streak.kind and self._is_enough(streak) and self._earlier.began_alike(dtype, streak.status):
                self.stopped[dtype] = _reason(dtype, streak)
        self.is_deciding |= bool(streak.kind) and self._earlier.are_broken_throughout

    def _note_hang(self, result: CaseResult) -> None:
        self._has_answered |= result.status != Status.TIMEOUT
        self._hangs += not self._has_answered
        if self._hangs == SHORT_TRIES and not self._has_answered:
            self.is_unanswered = self._earlier.have_hung_enough(wait=True)

    def _is_enough(self, streak: _Streak) -> bool:
        if len(streak.places) == FIRST_CASES.get(streak.status):
            return True
        return len(streak.places) == FIRST_CASES_IF_BROKEN and self._earlier.are_broken_throughout

    def confirm(self, blocking: Mapping[int, CheckResult], in_baseline: set[tuple[str, Status]]) -> bool:
        """After the reruns: whether every reason to stop still holds.

        `blocking` is by place. `in_baseline` has the dtype and status of each of the baseline's failures: a
        flaky fault that both versions have may hit only one of them for a while.
        """
        for dtype, streak in self._streaks.items():
            is_steady = all(_kind(blocking.get(place)) == streak.kind for place in streak.places)
            if not is_steady or (dtype, streak.status) in in_baseline:
                streak.kind = None
        return self.is_unanswered or all(self._streaks[dtype].kind for dtype in self.stopped)

    @property
    def streaks(self) -> dict[str, str]:
        """As a Task keeps them."""
        found = {dtype: str(one.status) if one.kind else "" for dtype, one in self._streaks.items()}
        return found if any(found.values()) and not self.is_unanswered else {}


def _reason(dtype: str, streak: _Streak) -> SkipReason:
    how = _LOST.get(streak.status) or f"ended as {streak.status}"
    return SkipReason.skipped(f"{STOPPED_EARLY}: the first {len(streak.places)} cases in {dtype} all {how}")
