"""Runs one shard on the library, and on its baseline if there is one."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import replace
from itertools import chain

from sqlmodel import Session

from cases import Case
from cases.judging.check_result import CheckResult
from cases.statuses import Status
from farm.checking.checks import check
from farm.checking.isolation import Isolation
from farm.host.calls import HostCall
from farm.host.host import Host, Manner, Runner
from farm.host.replies import HostReply
from farm.hosting import Hosts
from farm.results.case_result import CaseResult
from farm.runs import poison
from farm.runs.blocking import Blocking
from farm.runs.earlier_shards import EarlierShards
from farm.runs.early_findings import OVERDUE, EarlyFindings, Failed
from farm.runs.early_stop import DOUBT, UNANSWERED, EarlyStop
from farm.runs.recording import Recorder
from farm.store import results, tasks
from farm.store.database import Store
from farm.store.shards import Shard
from farm.store.tables import Run, Task


class AbandonedError(Exception):
    """The run was cancelled, or the lease went to another worker."""


def run_shard(hosts: Hosts, task: Task, lost: Callable[[], bool]) -> tasks.Write:
    def go_on() -> None:
        if lost():
            raise AbandonedError

    of_shard = hosts.store, task, hosts.of_run(task.run), EarlyFindings(hosts.store, task), go_on
    if not (attempt := _ShardRun(*of_shard)).run(may_stop=not task.run.options.keep_going):
        # What it stopped for did not come again, as when the calls were only slow.
        (attempt := _ShardRun(*of_shard)).run(may_stop=False)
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
        self, store: Store, task: Task, hosts: list[Host], findings: EarlyFindings, go_on: Callable[[], None]
    ) -> None:
        self._hosts, self._findings = hosts, findings
        self._store, self._task, self._go_on = store, task, go_on
        self._shard = Shard.from_task(task)
        self._recorders = [Recorder(self._shard) for _ in hosts]
        self._blocking = Blocking(store, task.run, task.op)
        self._stop = EarlyStop(EarlierShards(store, task, go_on))
        # By place, each case that fails on some side, with the failed checks of every side.
        self._failed: dict[int, tuple[Case, list[list[CheckResult]]]] = {}
        self._has_skipped = False
        self._to_show: list[Failed] = []
        # The dtypes in which the library has missed a whole time limit.
        self._hung_dtypes: set[str] = set()

    def run(self, *, may_stop: bool) -> bool:
        """False if it stopped early for a reason that did not hold."""
        runners = poison.without_suspects(self._task, self._hosts)
        canaries = list(map(Case.from_json, self._task.run.options.canaries))
        isolations = [Isolation(host, canaries) for host in self._hosts]
        with ExitStack() as stack:
            for host in self._hosts:
                stack.enter_context(host.calling(Manner.HURRY))
            if len(self._hosts) == 1:
                stack.enter_context(self._hosts[0].telling_of_overdue(self._show_overdue))
            self._run_cases(runners, isolations, may_stop=may_stop)
        for side, (isolation, runner) in enumerate(zip(isolations, runners, strict=True)):
            # A library that is left out for killing its worker must not be called now either.
            if runner in self._hosts and not (side == 0 and self._stop.is_unanswered):
                sample_only = side == 0 and self._stop.has_stopped_as_broken
                for place, (case, result) in isolation.corrections(sample_only=sample_only).items():
                    self._record(side, place, case, result)
        in_baseline = {
            (case.cell.dtype, one.status)
            for case, (_, *baseline) in self._failed.values()
            for one in chain(*baseline)
        }
        if not self._stop.confirm(
            {at: found for at, (_, found) in self._blocking_failures().items()}, in_baseline
        ):
            return False
        if self._stop.has_stopped_for_hangs:
            self._skip_short_timeouts()
        self._to_show = list(self._blocking_failures().values())
        return True

    def _run_cases(self, runners: list[Runner], isolations: list[Isolation], *, may_stop: bool) -> None:
        stop, place = self._stop, 0
        if may_stop and stop.expects_no_answer():
            self._hosts[0].limits.hung_operators.add(self._task.op)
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
                self._findings.note(case, None if sides[0].reply and sides[0].reply.hurried else blocking)
            place += 1  # noqa: SIM113
            del sides, result  # A large case's tensors must go before the next one's are made.

    def _cases(self) -> Iterator[Case]:
        for case in self._shard.cases():
            self._go_on()
            if len(self._hosts) == 1 and (reason := self._stop.reason_to_skip(case)):
                self._has_skipped = True
                yield replace(case, skip_reason=reason)
            else:
                yield case

    def _record(self, side: int, place: int, case: Case, result: CaseResult) -> None:
        self._recorders[side].record(place, case, result)
        if result.worst.failed or place in self._failed:
            known, failures = self._failed.get(place) or (case, [[] for _ in self._hosts])
            failures[side] = result.failures
            self._failed[place] = known if side else case, failures
            if not side and result.status == Status.TIMEOUT and not (result.reply and result.reply.hurried):
                self._hung_dtypes.add(case.cell.dtype)

    def _skip_short_timeouts(self) -> None:
        """A dtype that was never given a whole time limit may only be slow, and is not blamed."""
        for place, (case, (own, *_)) in list(self._failed.items()):
            is_unproven = self._stop.is_unanswered or case.cell.dtype not in self._hung_dtypes
            if is_unproven and any(one.status == Status.TIMEOUT for one in own):
                self._record(0, place, case, CaseResult.not_run(UNANSWERED))
                self._has_skipped = True

    def _blocking_at(self, place: int) -> CheckResult | None:
        if place not in self._failed:
            return None
        case, failures = self._failed[place]
        return self._blocking.failure(case, *failures)

    def _blocking_failures(self) -> dict[int, Failed]:
        return {
            at: (case, found) for at, (case, _) in self._failed.items() if (found := self._blocking_at(at))
        }

    def _show_overdue(self, call: HostCall) -> None:
        if call.case and self._blocking.failure(call.case, [OVERDUE]):
            self._findings.note_overdue(call.case)

    def write(self, session: Session, run: Run) -> None:
        task = self._task
        if self._has_skipped:
            self._recorders[0].add_doubt("(stopped early)", DOUBT)
        write_shard(session, run, task, [recorder.finish() for recorder in self._recorders])
        if streaks := self._stop.streaks:
            tasks.keep_streaks(session, task, streaks)
        self._findings.write(session, run, self._to_show)
