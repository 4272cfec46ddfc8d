"""Carries out one task. Local processes and Celery workers both come through here."""

import math
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import Any, Self

from sqlmodel import Session

from cases import Case
from farm.checking.checks import Outcome, check
from farm.errors import LoadError, StoreError
from farm.host.process_setup import wait_for_a_free_core
from farm.hosting import Hosts
from farm.runs import poison, triage_tasks
from farm.secrets import redact
from farm.statuses import FAILING, UNCHECKED
from farm.store import results, runs, tasks
from farm.store.database import Store
from farm.store.packed import PIPES, Results
from farm.store.shards import Shard, result_key
from farm.store.tables import Run, Task

RENEWALS_PER_LEASE = 8
MAX_NOTE = 200
_NOT_REPORTED = (math.nan,) * (1 + len(PIPES))


class _AbandonedError(Exception):
    """The run was cancelled, or the lease went to another worker."""


class Executor:
    def __init__(self, store: Store) -> None:
        self.store = store
        self.hosts = Hosts(store)
        wait_for_a_free_core()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.hosts.stop()

    def execute(self, task: Task) -> bool:
        """Whether this call wrote the task's results. An exception is the farm's or the machine's fault."""
        run = task.run
        if write := poison.instead_of_running(task, run):
            return tasks.complete(self.store, task, write)
        try:
            with self._leased(task) as lost:
                if task.kind == "shard":
                    write = self._run_shard(run, task, lost.is_set)
                else:
                    write = triage_tasks.STEPS[task.kind](self.hosts, run, task)
        except _AbandonedError:
            return False
        except LoadError as error:
            if not run.local:
                raise  # It may load on another machine.
            runs.fail(self.store, run.id, redact(str(error)))
            return False
        except BaseException:
            self.hosts.stop()  # They may be in the middle of a batch.
            raise
        return tasks.complete(self.store, task, write)

    @contextmanager
    def _leased(self, task: Task) -> Iterator[threading.Event]:
        over, lost = threading.Event(), threading.Event()

        def keep() -> None:
            while not over.wait(self.store.settings.lease_seconds / RENEWALS_PER_LEASE):
                with suppress(StoreError):  # The database may be back before the lease ends.
                    if not tasks.renew(self.store, task):
                        lost.set()

        threading.Thread(target=keep, daemon=True).start()
        try:
            yield lost
        finally:
            over.set()

    def _run_shard(self, run: Run, task: Task, lost: Callable[[], bool]) -> tasks.Write:
        shard, hosts = Shard.from_task(task), self.hosts.of_run(run)
        rows: list[list[Any]] = [[] for _ in hosts]
        failures: list[list[dict[str, Any]]] = [[] for _ in hosts]
        for case, outcomes in check(_until(lost, shard.cases()), poison.without_suspects(task, hosts)):
            key = result_key(case)
            for side, outcome in enumerate(outcomes):
                rows[side].append(_row(key, case, outcome))
                if outcome.status in FAILING:
                    failures[side].append(_failure(key, case, outcome))
            del outcomes, outcome  # A large case's tensors must go before the next one's are made.
        for host in hosts:
            host.wait_until_loaded()  # A library that does not load fails the run, even if never called.
        return write_shard(
            task,
            [
                results.ShardResults(Results.from_rows(rows[side]), failures[side], shard.replayed)
                for side in range(len(hosts))
            ],
        )


def write_shard(task: Task, sides: list[results.ShardResults]) -> tasks.Write:
    def write(session: Session, run: Run) -> None:
        results.write(session, run, task, sides[0])
        if run.baseline_id:
            results.write(session, session.get_one(Run, run.baseline_id), task, sides[1])

    return write


def _until(lost: Callable[[], bool], todo: Iterable[Case]) -> Iterator[Case]:
    for case in todo:
        if lost():
            raise _AbandonedError
        yield case


def _number(value: object) -> float:
    return value if isinstance(value, int | float) else math.nan


def _row(key: int, case: Case, outcome: Outcome) -> tuple[Any, ...]:
    note = redact(outcome.message[:MAX_NOTE]) if outcome.status in UNCHECKED else ""
    answer, report = outcome.answer, outcome.report
    answered = answer is not None and answer.outputs is not None
    wall_us = answer.seconds * 1e6 if answer and answered else math.nan
    if not (answered and report.model_fields_set):
        return key, outcome.status, (*case.cell, note), (outcome.share, math.nan, wall_us, *_NOT_REPORTED)
    measures = (
        outcome.share,
        _number(report.time_us),
        wall_us,
        _number(report.peak_bytes),
        *[report.pipes.get(pipe, 0) for pipe in PIPES],
    )
    return key, outcome.status, (*case.cell, note), measures


def _failure(key: int, case: Case, outcome: Outcome) -> dict[str, Any]:
    return {
        "key": key,
        "status": outcome.status,
        "symptom": redact(outcome.symptom),
        "dtype": case.cell.dtype,
        "elements": case.elements,
        "message": redact(outcome.message),
        "lines": list(outcome.lines),
        "case": case.to_json(),
    }
