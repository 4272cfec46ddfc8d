"""Carries out one task. Local processes and Celery workers both come through here."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Self

from farm.errors import LoadError, StoreError
from farm.host.process_setup import wait_for_a_free_core
from farm.hosting import Hosts
from farm.runs import poison, triage_tasks
from farm.runs.shard_run import AbandonedError, run_shard
from farm.secrets import redact
from farm.store import runs, tasks
from farm.store.database import Store
from farm.store.tables import Task, TaskKind

RENEWALS_PER_LEASE = 8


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
                    write = run_shard(self.hosts, task, lost.is_set)
                else:
                    write = triage_tasks.STEPS[task.kind](self.hosts, run, task)
        except AbandonedError:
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
