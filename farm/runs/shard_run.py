"""Runs one shard on the library, and on its baseline if there is one."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, suppress
from dataclasses import replace
from itertools import chain

from sqlmodel import Session

from cases import Case
from cases.judging.check_result import Check, CheckResult
from cases.statuses import Status
from farm.checking.checks import check
from farm.checking.isolation import Isolation
from farm.errors import StoreError
from farm.host.calls import HostCall
from farm.host.host import Host, Manner, Runner
from farm.host.replies import HostReply
from farm.hosting import Hosts
from farm.results.case_result import CaseResult
from farm.runs import early_findings, poison
from farm.runs.blocking import Blocking
from farm.runs.earlier_shards import EarlierShards
from farm.runs.early_stop import DOUBT, EarlyStop
from farm.runs.recording import Recorder
from farm.store import results, tasks
from farm.store.database import Store
from farm.store.shards import Shard
from farm.store.tables import Run, Task

# A shard that has taken this long shows its first failure before it ends.
SLOW_SECONDS = 1.0
_OVERDUE = CheckResult(
    Check.CALL, Status.TIMEOUT, "timeout", "no answer within the time limit, but a first call is given longer"
)


class AbandonedError(Exception):
    """The run was cancelled, or the lease went to another worker."""


def run_shard(hosts: Hosts, task: Task, lost: Callable[[], bool]) -> tasks.Write:
    def go_on() -> None:
        if lost():
            raise AbandonedError

    attempt = _ShardRun(hosts.store, task, hosts.of_run(task.run), go_on, is_repeat=task.attempts > 1)
    if not attempt.run(may_stop=not task.run.options.keep_going):
        # What it stopped for did not come again, as when the calls were only slow.
        attempt = _ShardRun(hosts.store, task, attempt.hosts, go_on, is_repeat=True)
        attempt.run(may_stop=False)
    return attempt.write


def write_shard(session: Session, run: Run, task: Task, sides: Sequence[results.ShardResults]) -> None:
    results.write(session, run, task, sides[0])
    if run.baseline_id:
        results.write(session, session.get_one(Run, run.baseline_id), task, sides[1])


class _Spared:
    """The library under test, without the calls that it is spared. Its baseline still gets them all."""

    def __init__(self, runner: Runner, stop: EarlyStop) -> None:
        self._runner, self._stop = runner, stop

    def run(self, calls: Sequence[HostCall]) -> list[HostReply]:
        spared = [bool(call.case and self._stop.reason_to_skip(call.case)) for call in calls]
        replies = iter(self._runner.run([call for call, skip in zip(calls, spared, strict=True) if not skip]))
        return [HostReply(failure=Status.UNSUPPORTED) if skip else next(replies) for skip in spared]


class _ShardRun:
    def __init__(
        self, store: Store, task: Task, hosts: list[Host], go_on: Callable[[], None], *, is_repeat: bool
    ) -> None:
        self.hosts, self._is_repeat = hosts, is_repeat
        self._store, self._task, self._go_on = store, task, go_on
        self._shard, self._start = Shard.from_task(task), time.monotonic()
        self._recorders = [Recorder(self._shard) for _ in hosts]
        self._blocking = Blocking(store, task.run, task.op)
        self._stop = EarlyStop(EarlierShards(store, task, go_on))
        # By place, each case that fails on some side, with the failed checks of every side.
        self._failed: dict[int, tuple[Case, list[list[CheckResult]]]] = {}
        self._has_skipped = False
        # As an early finding: before the shard's end, and at its end.
        self._shown: CheckResult | None = None
        self._to_show: list[tuple[Case, CheckResult]] = []

    def run(self, *, may_stop: bool) -> bool:
        """False if it stopped early for a reason that did not hold."""
        runners = poison.without_suspects(self._task, self.hosts)
        canaries = list(map(Case.from_json, self._task.run.options.canaries))
        isolations = [Isolation(host, canaries) for host in self.hosts]
        with ExitStack() as stack:
            for host in self.hosts:
                stack.enter_context(host.calling(Manner.HURRY))
            if len(self.hosts) == 1:
                stack.enter_context(self.hosts[0].telling_of_overdue(self._show_overdue))
            self._run_cases(runners, isolations, may_stop=may_stop)
        for side, (isolation, runner) in enumerate(zip(isolations, runners, strict=True)):
            # A library that is left out for killing its worker must not be called now either.
            if runner in self.hosts and not (side == 0 and self._stop.is_unanswered):
                for place, (case, result) in isolation.corrections().items():
                    self._record(side, place, case, result)
        self._skip_unanswered()
        in_baseline = {
            (case.cell.dtype, one.status)
            for case, (_, *baseline) in self._failed.values()
            for one in chain(*baseline)
        }
        blocking = {at: found for at in self._failed if (found := self._blocking_at(at))}
        self._to_show = [(self._failed[at][0], found) for at, found in blocking.items()]
        return self._stop.confirm(blocking, in_baseline)

    def _run_cases(self, runners: list[Runner], isolations: list[Isolation], *, may_stop: bool) -> None:
        stop, place = self._stop, 0
        if may_stop and stop.expects_no_answer:
            self.hosts[0].limits.hung_operators.add(self._task.op)
        if len(runners) > 1:
            runners = [_Spared(runners[0], stop), *runners[1:]]
        checked = check(
            self._cases(), runners, sample_repeats=True, one_at_a_time=lambda: may_stop and stop.is_deciding
        )
        for case, sides in checked:
            if reason := stop.reason_to_skip(case):
                sides[0] = CaseResult.not_run(reason)
                self._has_skipped = True
            for side, result in enumerate(sides):
                isolations[side].note(
                    replace(case, skip_reason=reason) if reason and not side else case, result
                )
                self._record(side, place, case, result)
            if not reason:
                blocking = self._blocking_at(place)
                if may_stop:
                    stop.note(place, case, sides[0], blocking)
                self._show(case, sides[0], blocking)
            place += 1  # noqa: SIM113
            del sides, result  # A large case's tensors must go before the next one's are made.

    def _cases(self) -> Iterator[Case]:
        for case in self._shard.cases():
            self._go_on()
            if len(self.hosts) == 1 and (reason := self._stop.reason_to_skip(case)):
                self._has_skipped = True
                yield replace(case, skip_reason=reason)
            else:
                yield case

    def _record(self, side: int, place: int, case: Case, result: CaseResult) -> None:
        self._recorders[side].record(place, case, result)
        if result.worst.failed or place in self._failed:
            known, failures = self._failed.get(place) or (case, [[] for _ in self.hosts])
            failures[side] = result.failures
            self._failed[place] = known if side else case, failures

    def _skip_unanswered(self) -> None:
        """A call that missed only a short time limit is not blamed."""
        for place, (case, _) in list(self._failed.items()) if self._stop.is_unanswered else ():
            if reason := self._stop.reason_to_skip(case):
                self._record(0, place, case, CaseResult.not_run(reason))
                self._has_skipped = True

    def _blocking_at(self, place: int) -> CheckResult | None:
        if place not in self._failed:
            return None
        case, failures = self._failed[place]
        return self._blocking.failure(case, *failures)

    def _show_overdue(self, call: HostCall) -> None:
        if call.case and not self._shown and self._blocking.failure(call.case, [_OVERDUE]):
            self._write_unconfirmed(call.case, _OVERDUE)

    def _show(self, case: Case, result: CaseResult, blocking: CheckResult | None) -> None:
        is_worth_showing = blocking and not (self._shown or (result.reply and result.reply.hurried))
        if self._shown is _OVERDUE or (is_worth_showing and time.monotonic() - self._start > SLOW_SECONDS):
            self._write_unconfirmed(case, blocking)

    def _write_unconfirmed(self, case: Case, failure: CheckResult | None) -> None:
        self._shown, failed = failure, [(case, failure)] if failure else []
        with suppress(StoreError):  # The shard's end writes it in any case.
            tasks.while_held(
                self._store,
                self._task,
                lambda session, run: early_findings.write(session, run, self._task, failed, confirmed=False),
            )

    def write(self, session: Session, run: Run) -> None:
        task = self._task
        if self._has_skipped:
            self._recorders[0].add_doubt("(stopped early)", DOUBT)
        write_shard(session, run, task, [recorder.finish() for recorder in self._recorders])
        if streaks := self._stop.streaks:
            tasks.keep_streaks(session, task, streaks)
        if self._to_show or self._shown or self._is_repeat:
            early_findings.write(session, run, task, self._to_show, confirmed=True)
