"""A shard: cases of one operator, small enough to redo when a worker is lost."""

import hashlib
import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from itertools import groupby
from typing import Any

import cases
from cases import Case, Generation, Rule
from farm.store.tables import Task, TaskKind

# Costs are in elements. Any case costs about as much as this many do, and a shard takes under a second.
CASE_OVERHEAD = 8_000
SHARD_COST = 16_000_000
_USUAL_TENSORS = 2.5


@dataclass(frozen=True)
class Shard:
    """Either the range `start:stop` of a generation, or listed cases with their places in the suites."""

    op: str
    cost: float
    generation: Generation | None = None
    start: int = 0
    stop: int = 0
    listed: tuple[tuple[int, Case], ...] = ()
    replayed: bool = False

    def __len__(self) -> int:
        return self.stop - self.start if self.generation else len(self.listed)

    def cases(self) -> Iterator[Case]:
        if self.generation:
            return self.generation.cases(self.start, self.stop)
        return (case for _, case in self.listed)

    def case(self, index: int) -> Case:
        if self.generation:
            return next(self.generation.cases(self.start + index, self.start + index + 1))
        return self.listed[index][1]

    def to_task(self) -> Task:
        payload: dict[str, Any] = {"replayed": self.replayed}
        if self.generation:
            payload |= {"generation": self.generation.to_json(), "start": self.start, "stop": self.stop}
        else:
            payload["listed"] = [[place, case.to_json()] for place, case in self.listed]
        return Task(kind=TaskKind.SHARD, op=self.op, cost=self.cost, payload=payload)

    @classmethod
    def from_task(cls, task: Task) -> "Shard":
        given = dict(task.payload)
        if "generation" in given:
            given["generation"] = Generation.from_json(given["generation"])
        else:
            given["listed"] = tuple((place, Case.from_json(case)) for place, case in given["listed"])
        return cls(task.op, task.cost, **given)


def cost_of(case: Case) -> float:
    return CASE_OVERHEAD / 10 if case.skip_reason else CASE_OVERHEAD + case.cost * (1 + len(case.before))


def generated_shards(generation: Generation) -> Iterator[Shard]:
    each = CASE_OVERHEAD + _USUAL_TENSORS * generation.sampler.mean_elements
    pieces = -(-generation.count * each // SHARD_COST)
    blocks = -(-generation.count // (max(1, pieces) * cases.SEQUENCE_BLOCK))
    step = int(max(1, blocks)) * cases.SEQUENCE_BLOCK
    for start in range(0, generation.count, step):
        stop = min(start + step, generation.count)
        yield Shard(generation.op, each * (stop - start), generation, start, stop)


def listed_shards(listed: Iterable[Case], *, replayed: bool = False) -> Iterator[Shard]:
    by_op = sorted(enumerate(listed), key=lambda placed: placed[1].op)
    for op, members in groupby(by_op, key=lambda placed: placed[1].op):
        taken: list[tuple[int, Case]] = []
        cost = 0.0
        for placed in members:
            if taken and cost + cost_of(placed[1]) > SHARD_COST:
                yield Shard(op, cost, listed=tuple(taken), replayed=replayed)
                taken, cost = [], 0.0
            taken.append(placed)
            cost += cost_of(placed[1])
        yield Shard(op, cost, listed=tuple(taken), replayed=replayed)


def result_key(case: Case) -> int:
    """Two results can be compared only if both the case and its rule are the same."""
    return case.key if case.rule is None else case.key ^ _rule_key(case.rule)


@lru_cache(maxsize=256)
def _rule_key(rule: Rule) -> int:
    if rule == Rule():
        return 0
    text = json.dumps(rule.to_json(), sort_keys=True)
    return int.from_bytes(hashlib.blake2b(text.encode(), digest_size=8).digest()) >> 1
