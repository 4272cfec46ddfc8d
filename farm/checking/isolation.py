"""Gives each case of a shard the result that it would have alone, and blames the call that corrupts others.

A process for each case would be too slow, so a shard's cases share one. What follows keeps that sound:

1. Canaries run after the cases, and the process's memory is measured.
2. The cases that failed run again: a few alone, and the rest together in the opposite order.
3. If anything then differs, an investigation judges each failure alone, and looks for the calls at fault.
"""

from collections.abc import Sequence
from weakref import WeakKeyDictionary

from cases import Case
from cases.statuses import Status
from farm.checking import leaks
from farm.checking.canaries import CANARIES_OF_A_SHARD, can_be_canary, spread
from farm.checking.checks import CAUTIOUS_CASES, check
from farm.checking.clean_runs import each_in_clean_process, in_clean_process
from farm.checking.investigation import investigate
from farm.checking.later_calls import check_case
from farm.checking.shard_log import Corrections, ShardLog, marked_unsteady
from farm.host.host import Host, Manner
from farm.results.case_result import CaseResult

# Failures that are run alone, to see whether the others can be trusted.
FAILURES_SAMPLED, HANGS_SAMPLED = 3, 4

# The keys of the canaries that a host's library fails or declines by itself.
_useless_canaries: WeakKeyDictionary[Host, set[int]] = WeakKeyDictionary()


class Isolation:
    """For one shard on one host. Made before the shard runs, told each result, and then asked to correct."""

    def __init__(self, host: Host, canaries: Sequence[Case]) -> None:
        self._host, self._log = host, ShardLog()
        self._useless = _useless_canaries.setdefault(host, set())
        self._canaries = [case for case in canaries if case.key not in self._useless]
        self._first_batch_bytes = 0
        # Where a restart is slow, a process that the last shard left sound is used again.
        if host.restarts_quickly:
            host.restart()
        host.limits.hung_operators.clear()

    def note(self, case: Case, result: CaseResult) -> None:
        if len(self._log.cases) == 1:  # The first case may be a batch of its own.
            # Much of what the first batch allocates is for good, and says nothing of the other cases.
            self._first_batch_bytes = self._host.grown_bytes()
        self._log.add(case, result)

    def corrections(self, *, sample_only: bool = False) -> Corrections:
        """With `sample_only`, a few failures that come again vouch for the others."""
        log, corrections = self._log, Corrections()
        own = list(log.answered().values())
        if own:
            self._run_canaries()
        may_leak = self._may_leak(own)
        if may_leak or log.failures:
            confirmed = None if may_leak else self._confirm_failures(sample_only=sample_only)
            corrections = investigate(log, self._host) if confirmed is None else confirmed
            if any(one.unsteady for _, result in corrections.values() for one in result.checks):
                corrections = self._lucky_passes() | corrections
            self._host.restart()
        for place, case in enumerate(log.cases):
            if case.checks_later_calls and not case.skip_reason:
                corrections[place] = case, check_case(case, self._host)
        for place in [place for place in corrections if not log.is_own(place)]:
            canary, result = corrections.pop(place)
            if result.worst.failed:
                self._useless.add(canary.key)
        return corrections

    def _run_canaries(self) -> None:
        passed = self._log.at(spread(self._log.passed, 4 * CANARIES_OF_A_SHARD))
        own = spread(list(filter(can_be_canary, passed)), CANARIES_OF_A_SHARD)
        # The shard's own come last, so that harm done by another operator's canary is noticed too.
        with self._host.calling(Manner.HURRY):
            for case, [result] in check([*self._canaries, *own], [self._host]):
                reply = result.reply
                if reply and (reply.failure == Status.UNSUPPORTED or (reply.lost and reply.first_in_process)):
                    self._useless.add(case.key)
                else:
                    self._log.add(case, result, is_canary=True)

    def _may_leak(self, answered: list[Case]) -> bool:
        if self._host.grown_bytes(negligible=leaks.SUSPICIOUS_BYTES) > leaks.SUSPICIOUS_BYTES:
            return leaks.grows_again(answered, self._host)
        is_suspect = self._first_batch_bytes > leaks.SUSPICIOUS_BYTES
        return is_suspect and leaks.grows_again(answered[: 1 + CAUTIOUS_CASES], self._host)

    def _confirm_failures(self, *, sample_only: bool) -> Corrections | None:
        """None unless the failures come again, when other calls precede them or none."""
        log, confirmed = self._log, Corrections()
        for group in self._groups_to_rerun(sample_only=sample_only):
            for place, rerun in zip(group, in_clean_process(log.at(group), self._host), strict=True):
                if rerun.status != log.failures[place].status:
                    return None
                confirmed[place] = log.cases[place], log.marked_if_unsteady(place, rerun)
        return confirmed

    def _lucky_passes(self) -> Corrections:
        """A library that gives garbage may have passed cases because the garbage happened to be right."""
        log = self._log
        passed = list(filter(log.is_own, log.passed))
        reruns = zip(passed, each_in_clean_process(log.at(passed), self._host), strict=True)
        return {at: (log.cases[at], marked_unsteady(rerun)) for at, rerun in reruns if rerun.worst.failed}

    def _groups_to_rerun(self, *, sample_only: bool) -> list[list[int]]:
        """Each gets a process. A hang costs a whole time limit, so only a sample of those is waited for."""
        log, doubtful = self._log, self._log.doubtful_failures()
        hangs = [place for place in doubtful if log.failures[place].status == Status.TIMEOUT]
        others = [place for place in doubtful if log.failures[place].status != Status.TIMEOUT]
        sampled = spread(others, FAILURES_SAMPLED if self._host.restarts_quickly else 1)
        rest = [place for place in reversed(others) if not (sample_only or place in sampled)]
        return [[place] for place in (*sampled, *self._hangs_to_wait_for(hangs))] + ([rest] if rest else [])

    def _hangs_to_wait_for(self, hangs: list[int]) -> list[int]:
        log = self._log
        # A call that was only slow is likely to be among the largest.
        hangs = sorted(hangs, key=lambda place: (log.cases[place].cost, log.cases[place].key))
        single_calls = [place for place in hangs if not log.cases[place].before]
        timeouts = [place for place, result in log.failures.items() if result.status == Status.TIMEOUT]
        waited_for = {log.cases[place].cell.dtype for place in timeouts if place not in hangs}
        # A dtype that has had only short waits may only be slow.
        others = [place for place in single_calls if log.cases[place].cell.dtype not in waited_for]
        other = others[-1:] if waited_for else []
        # An operator that has never answered is unlikely to, and each call of a sequence costs a whole limit.
        if len(single_calls) >= HANGS_SAMPLED and not log.answered():
            return other or spread(single_calls, HANGS_SAMPLED)[1::2]
        return list(dict.fromkeys([*spread(hangs, HANGS_SAMPLED), *other]))
