"""A Celery worker with one slot: it claims the task that a message names and executes it."""

import logging
import threading
import time
from collections.abc import Iterable

from celery import signals

from farm.errors import LoadError, StoreError
from farm.runs.execution import Executor
from farm.secrets import redact, withheld_notice
from farm.store import tasks, workers
from farm.store.tables import Task, Worker
from farm.workers.broker import EXECUTE, Broker, BrokerError, celery_app, queue_name
from farm.workers.heartbeat import present

LONGEST_REST = 8.0

log = logging.getLogger(__name__)


class Slot:
    def __init__(self, executor: Executor, member: Worker) -> None:
        self.executor = executor
        self.store = executor.store
        self.member = member
        self.stopping = threading.Event()
        self._rest = 0.0

    def take(self, task_id: int) -> None:
        """Safe to call with any id, any number of times."""
        try:
            task = tasks.claim(self.store, self.member.name, task_id=task_id, accepts=self.member.can_take)
            if task:
                self._execute(task)
        except Exception as error:
            self._recover(error, task_id)

    def _execute(self, task: Task) -> None:
        about = {
            "run": task.run_id,
            "task": task.id,
            "kind": task.kind,
            "op": task.op,
            "attempt": task.attempts,
        }
        log.info("task started", extra=about)
        started = time.monotonic()
        written = self.executor.execute(task)
        about["seconds"] = round(time.monotonic() - started, 3)
        log.info("task done" if written else "task dropped", extra=about)
        self._rest = 0.0

    def _recover(self, error: Exception, task_id: int) -> None:
        expected = isinstance(error, LoadError | StoreError)
        problem = redact(str(error) if expected else f"{type(error).__name__}: {error}")
        log.error("task failed", extra={"task": task_id, "error": problem}, exc_info=not expected)
        while not self._released(problem, passing=isinstance(error, StoreError)):
            if self.stopping.wait(1):
                return
        # A broken machine fails fast. Resting lets the sound ones have the task.
        self._rest = min(LONGEST_REST, 2 * self._rest or 0.5)
        self.stopping.wait(self._rest)

    def _released(self, problem: str, *, passing: bool) -> bool:
        try:
            tasks.release(self.store, self.member.name, problem, passing=passing)
        except StoreError:
            return False
        return True


def work(executor: Executor, tags: Iterable[str]) -> None:
    """Takes tasks until SIGTERM or SIGINT, and then finishes the one in hand."""
    store = executor.store
    app = celery_app(store.settings.broker_url)
    member = workers.this_process("worker", tags)
    slot = Slot(executor, member)
    queue, broker = queue_name(member.farm_version, member.tags), Broker(store.settings.broker_url)

    def check_the_broker() -> None:
        """Celery retries for ever, which from outside would look like an idle worker."""
        try:
            broker.waiting(queue)
            member.problem = ""
        except BrokerError as error:
            if not member.problem:
                log.warning("cannot take tasks", extra={"error": error})
            member.problem = str(error)

    if notice := withheld_notice():
        log.info("variables withheld", extra={"notice": notice})
    app.task(slot.take, name=EXECUTE, shared=False)
    # Having a receiver stops Celery from setting up logs of its own.
    signals.setup_logging.connect(lambda **_: None, weak=False)
    signals.worker_shutting_down.connect(lambda **_: slot.stopping.set(), weak=False)
    # A restarted container may have its old name. Then its old lease need not be waited out.
    tasks.expire(store, member.name)
    with executor, present(store, member, check_the_broker):
        app.Worker(
            hostname=member.name,
            queues=[queue],
            pool_cls="solo",
            concurrency=1,
            quiet=True,
            without_gossip=True,
            without_heartbeat=True,
            without_mingle=True,
        ).start()
