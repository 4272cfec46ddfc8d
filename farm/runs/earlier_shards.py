"""What a shard may know of the shards before it. The answers do not depend on how many run at once."""

import time
from collections.abc import Callable, Mapping
from functools import cached_property

from farm.results.statuses import Status
from farm.store import tasks
from farm.store.database import Store
from farm.store.tables import Task

# After so many operators that never answer, the others get only a short time for their first answer.
HUNG_OPERATORS = 3
# After so many operators that fail from the start, the library counts as broken throughout.
BROKEN_OPERATORS = 20
POLL_SECONDS = 0.05

Streaks = Mapping[str, str]


def _never_answered(streaks: Streaks) -> bool:
    return set(streaks.values()) == {Status.TIMEOUT}


def _mostly_failed(streaks: Streaks) -> bool:
    return 2 * sum(map(bool, streaks.values())) > len(streaks)


class EarlierShards:
    """An answer that depends on a shard which is still running waits for it, until `go_on` raises."""

    def __init__(self, store: Store, task: Task, go_on: Callable[[], None]) -> None:
        self._store, self._task, self._go_on = store, task, go_on

    def _until_known(self, answer: Callable[[], bool | None]) -> bool:
        while (known := answer()) is None:
            self._go_on()
            time.sleep(POLL_SECONDS)
        return known

    def _have_operators(
        self, count: int, such: Callable[[Streaks], bool], op: str | None = None, *, wait: bool = True
    ) -> bool:
        def answer() -> bool | None:
            earlier = tasks.shards_before(self._store, self._task, op)
            found = {op for op, streaks in earlier if streaks and such(streaks)}
            possible = found | {op for op, streaks in earlier if streaks is None}
            return None if wait and len(found) < count <= len(possible) else len(found) >= count

        return self._until_known(answer)

    def began_alike(self, dtype: str, status: Status) -> bool:
        """Whether the operator's first shard, if that is another, found the same of this dtype."""

        def answer() -> bool | None:
            earlier = tasks.first_shard_before(self._store, self._task)
            first = earlier[0][1] if earlier else {dtype: status}
            return None if first is None else bool(first) and first.get(dtype, status) == status

        return self._until_known(answer)

    @cached_property
    def are_broken_throughout(self) -> bool:
        return self._have_operators(BROKEN_OPERATORS, _mostly_failed)

    def have_hung_enough(self, *, wait: bool) -> bool:
        """This very operator has never answered, or several others of a wide run have not."""
        if not (wait or self._task.run.counts.get(Status.TIMEOUT)):
            return False
        return self._have_operators(1, _never_answered, self._task.op, wait=wait) or (
            self._have_operators(HUNG_OPERATORS, _never_answered, wait=wait)
            and tasks.operator_count(self._store, self._task.run_id) > BROKEN_OPERATORS
        )
