"""Keeps each queue in Redis topped up with the most urgent tasks that nobody holds.

Queues are kept short, so a run of higher priority waits behind only a few tasks. A task that is still free
after its message has left the queue is offered again: that one rule handles lost messages, an emptied Redis
and lapsed leases. Nothing here needs to survive, and several dispatchers may run at once.
"""

import logging
import time
from collections import defaultdict
from collections.abc import Callable

from farm.errors import StoreError
from farm.store import tasks, workers
from farm.store.database import Store
from farm.store.tables import Worker
from farm.workers.broker import Broker, BrokerError, queue_name
from farm.workers.heartbeat import present
from farm.workers.notifier import notifying

SHORTEST_PAUSE = 0.02
LONGEST_PAUSE = 0.25
ROSTER_SECONDS = 1.0
# The time that a worker has between taking a message and claiming its task.
CLAIM_SECONDS = 2.0

log = logging.getLogger(__name__)


class Dispatcher:
    def __init__(self, store: Store, broker: Broker) -> None:
        self.store = store
        self.broker = broker
        self._crews: dict[str, list[Worker]] = {}
        self._crews_read_at = -ROSTER_SECONDS
        # By queue and in the order of publishing: the tasks offered, with when each was last known to wait.
        self._offers: dict[str, dict[int, float]] = {}

    def run(self, go_on: Callable[[], bool]) -> None:
        member = workers.this_process("dispatcher")
        pause = LONGEST_PAUSE
        with present(self.store, member), notifying(self.store):
            while go_on():
                try:
                    published, problem = self.top_up(), ""
                except (StoreError, BrokerError) as error:
                    published, problem = 0, str(error)
                if problem != member.problem:
                    member.problem = problem
                    log.warning(
                        "cannot dispatch" if problem else "dispatching again", extra={"error": problem}
                    )
                pause = max(SHORTEST_PAUSE, pause / 2) if published else min(LONGEST_PAUSE, pause * 2)
                time.sleep(pause)

    def top_up(self) -> int:
        """One round over the queues. Returns how many messages it published."""
        if time.monotonic() - self._crews_read_at >= ROSTER_SECONDS:
            self._read_crews()
        if not self._crews:
            self.broker.waiting(queue_name("", ()))  # A broker that is down shows before a worker comes.
        return sum(self._top_up_queue(queue, crew) for queue, crew in self._crews.items())

    def _read_crews(self) -> None:
        crews = defaultdict(list)
        with self.store.read() as session:
            for worker in workers.alive(session, "worker"):
                crews[queue_name(worker.farm_version, worker.tags)].append(worker)
        self._crews, self._crews_read_at = crews, time.monotonic()
        self._offers = {queue: self._offers.get(queue, {}) for queue in crews}

    def _top_up_queue(self, queue: str, crew: list[Worker]) -> int:
        waiting = self.broker.waiting(queue)
        offers = self._offers[queue] = _standing(self._offers[queue], waiting)
        room = len(crew) + 1 - waiting
        if room <= 0:
            return 0
        # What waits in another crew's queue is offered here too: that crew may be busy for long.
        task_ids = tasks.ready(self.store, crew[0], room, besides=offers.keys())
        self.broker.publish(queue, task_ids)
        offers.update(dict.fromkeys(task_ids, time.monotonic()))
        return len(task_ids)


def _standing(offers: dict[int, float], waiting: int) -> dict[int, float]:
    """The offers not to repeat. A queue is first in, first out, so the newest are those still in it."""
    now = time.monotonic()
    first_waiting = len(offers) - waiting
    return {
        task_id: now if place >= first_waiting else seen
        for place, (task_id, seen) in enumerate(offers.items())
        if place >= first_waiting or now - seen < CLAIM_SECONDS
    }
