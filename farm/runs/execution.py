"""Carries out one task. Local processes and Celery workers both come through here."""

import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Self

from sqlmodel import Session

from cases import Case
from farm.checking.checks import check
from farm.checking.isolation import Isolation
from farm.errors import LoadError, StoreError
from farm.host.host import Manner
from farm.host.process_setup import wait_for_a_free_core
from farm.hosting import Hosts
from farm.runs import poison, triage_tasks
from farm.runs.recording import Recorder
from farm.secrets import redact
from farm.store import results, runs, tasks
from farm.store.database import Store
from farm.store.shards import Shard
from farm.store.tables import Run, Task, TaskKind

RENEWALS_PER_LEASE = 8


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
                if task.kind == TaskKind.SHARD:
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
        recorders = [Recorder(replayed=shard.replayed) for _ in hosts]
        runners, canaries = (
            poison.without_suspects(task, hosts),
            list(map(Case.from_json, run.options.canaries)),
        )
        isolations = [Isolation(host, canaries) for host in hosts]
        with ExitStack() as hurry:
            for host in hosts:
                hurry.enter_context(host.calling(Manner.HURRY))
            for case, sides in check(_until(lost, shard.cases()), runners, sample_repeats=True):
                for recorder, isolation, result in zip(recorders, isolations, sides, strict=True):
                    recorder.add(case, result)
                    isolation.note(case, result)
                del sides, result  # A large case's tensors must go before the next one's are made.
        for recorder, isolation, runner in zip(recorders, isolations, runners, strict=True):
            # A library that is left out for killing its worker must not be called now either.
            for place, corrected in isolation.corrections().items() if runner in hosts else ():
                recorder.correct(place, *corrected)
        return write_shard(task, [recorder.finish() for recorder in recorders])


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
