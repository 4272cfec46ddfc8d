"""Each fault strikes a stack in mid-run, and returns when whatever it stopped has been started again.

One that robs a worker of its shard returns the seconds until another worker had that shard.
"""

import threading
import time
from contextlib import contextmanager

from farm.workers.broker import Broker
from farm.workers.dispatcher import Dispatcher
from farm.workers.status import farm_status
from tests.compose.stack import docker
from tests.farm.workers.farming import eventually, outcome, submit, tasks_of

SHARDS = 12


class Trial:
    """Keeps a run under way on a stack, and compares each with an undisturbed one."""

    def __init__(self, stack):
        self.stack, self.store, self.runs = stack, stack.store, []
        self.expected = outcome(self.store, submit(self.store, SHARDS))
        assert self.expected["state"] == ("done", ""), self.expected["state"]

    def shards(self, state):
        return tasks_of(self.store, kind="shard", state=state)

    def shard_under_way(self):
        """A shard that a worker holds, with more to come after it."""

        def found():
            if len(self.shards("pending")) < SHARDS // 3:
                self.runs.append(submit(self.store, SHARDS))
            return max(self.shards("leased"), key=lambda task: task.lease_until, default=None)

        return eventually(found, "a shard under way")

    def see_shards_done(self, count):
        wanted = eventually(lambda: [len(self.shards("done"))], "the database")[0] + count
        eventually(lambda: self.shard_under_way() and len(self.shards("done")) >= wanted, "shards to be done")

    def finish(self):
        """Waits for the runs to end by themselves. Returns them with their outcomes."""
        ended = {run.id: outcome(self.store, run) for run in self.runs}
        self.runs = []
        return ended


def _rob_a_worker(trial, stop, resume, then=None):
    while True:
        task = trial.shard_under_way()
        container = task.worker.rpartition("-")[0]  # A container's host name is its id.
        docker(*stop, container)
        stopped_at = time.monotonic()
        if tasks_of(trial.store, id=task.id, state="leased", worker=task.worker):
            break
        docker(*resume, container)  # It had just finished.
    if then:
        docker(*then[0], container)
    eventually(lambda: _has_moved_on(trial.store, task), "another worker to take the shard")
    seconds = time.monotonic() - stopped_at
    docker(*(then[1] if then else resume), container)
    return seconds if tasks_of(trial.store, id=task.id)[0].attempts > task.attempts else None


def _has_moved_on(store, task):
    return not tasks_of(store, id=task.id, state="leased", attempts=task.attempts)


def kill_a_worker(trial):
    return _rob_a_worker(trial, ["pause"], ["unpause"], then=(["kill"], ["start"]))


def freeze_a_worker_past_its_lease(trial):
    return _rob_a_worker(trial, ["pause"], ["unpause"])


def cut_a_worker_off(trial):
    network = trial.stack.network
    return _rob_a_worker(trial, ["network", "disconnect", network], ["network", "connect", network])


@contextmanager
def _killed(trial, service):
    [container] = trial.stack.containers(service)
    trial.shard_under_way()
    docker("kill", container)
    try:
        yield
    finally:
        docker("start", container)


def restart_redis_empty(trial):
    with _killed(trial, "redis"):
        time.sleep(1)


def restart_postgres(trial):
    with _killed(trial, "postgres"):
        time.sleep(1)


def kill_the_dispatcher(trial):
    with _killed(trial, "farm"):
        time.sleep(2)


def run_two_dispatchers(trial):
    second = trial.stack.compose("run", "--detach", "--no-deps", "farm", "farm", "serve", "--no-dashboard")
    try:
        eventually(lambda: second[:12] in str(farm_status(trial.store).dispatchers), "the second dispatcher")
        trial.see_shards_done(SHARDS // 2)
    finally:
        docker("rm", "--force", second)


class _EchoingBroker(Broker):
    def publish(self, queue, task_ids):
        super().publish(queue, [task_id for task_id in task_ids for _ in range(2)])


def deliver_every_message_twice(trial):
    over = threading.Event()
    dispatcher = Dispatcher(trial.store, _EchoingBroker(trial.store.settings.broker_url))
    thread = threading.Thread(target=dispatcher.run, args=[lambda: not over.is_set()])
    with _killed(trial, "farm"):
        thread.start()
        try:
            trial.see_shards_done(SHARDS // 2)
        finally:
            over.set()
            thread.join()


FAULTS = [
    kill_a_worker,
    freeze_a_worker_past_its_lease,
    cut_a_worker_off,
    restart_redis_empty,
    restart_postgres,
    kill_the_dispatcher,
    run_two_dispatchers,
    deliver_every_message_twice,
]
