"""A long history in a store. The cases are the generator's own.

Their results are made up, and then stored, grouped and summarised by the farm's code.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from sqlmodel import select, update

from cases import Generation
from cases.judging.check_result import Check, CheckResult
from farm.history import coverage
from farm.hosting import Hosts
from farm.libraries.snapshot import Snapshot
from farm.results.statuses import CODE, Status
from farm.runs.triage_tasks import group_failures
from farm.store import results, runs, versions
from farm.store.database import Store
from farm.store.packed import PIPES, Results
from farm.store.run_options import RunOptions
from farm.store.shards import generated_shards, result_key
from farm.store.tables import Run, Task

FAULTS_AT_A_TIME = 12
FAULT_LIFE = 6
TAIL = CheckResult(Check.VALUES, Status.WRONG, "tail", "the tail is wrong", 0, ways=("zeros",), occurrences=3)


class MadeUpLibrary:
    """Each version has a few faults that come and go, one slowdown, and times that creep."""

    def __init__(self, total_cases: int, seed: int, ops: list[str]) -> None:
        self.ops = ops
        self.rng = np.random.default_rng(seed)
        self.slowness = dict.fromkeys(self.ops, 1.0)
        each = -(-total_cases // len(self.ops))
        self.shards = [
            shard for op in self.ops for shard in generated_shards(Generation(op, seed=seed, count=each))
        ]
        self.cases = [list(shard.cases()) for shard in self.shards]
        self.sound = [Results.from_rows(map(self._row, own)) for own in self.cases]

    def _row(self, case):
        if case.cell.dtype == "float64":
            return result_key(case), "unsupported", (*case.cell, "no float64"), [np.nan] * (4 + len(PIPES))
        cycles = 3000 + case.cost / 50 * self.rng.uniform(1, 1.3)
        pipes = (cycles * self.rng.uniform(0, 0.6, len(PIPES))).round()
        measures = [self.rng.beta(4, 4), cycles / 1800, self.rng.uniform(100, 900), case.elements * 8, *pipes]
        return result_key(case), "pass", (*case.cell, ""), measures

    def results_of(self, number: int):
        self.slowness[self.rng.choice(self.ops)] *= self.rng.choice([0.9, 1.05, 1.2])
        self.slowness[self.ops[0]] *= 1.002
        first = number * FAULTS_AT_A_TIME // FAULT_LIFE
        faulty = {self.ops[at * 7 % len(self.ops)] for at in range(first, first + FAULTS_AT_A_TIME)}
        for shard, own, sound in zip(self.shards, self.cases, self.sound, strict=True):
            stored = replace(sound, rows=sound.rows.copy())
            stored.rows["time_us"] *= self.slowness[shard.op]
            stored.rows["vector"] *= self.slowness[shard.op]
            hit = (
                (stored.text("dtype") == "float16")
                & (stored.text("shape") == "ragged")
                & (shard.op in faulty)
            )
            stored.rows["status"][hit], stored.rows["error_ratio"][hit] = CODE["wrong"], 900
            failures = [
                {
                    "key": result_key(case),
                    "status": "wrong",
                    "symptom": "tail",
                    "dtype": "float16",
                    "lines": [],
                    "checks": [TAIL.to_json()],
                }
                | {"elements": case.elements, "message": "the tail is wrong", "case": case.to_json()}
                for case in (own[at] for at in np.flatnonzero(hit))
            ]
            yield results.ShardResults(stored, failures, False)


def fill(store: Store, count: int, total_cases: int, seed: int, ops: Sequence[str] = ()) -> None:
    library = MadeUpLibrary(total_cases, seed, list(ops or coverage.operators()))
    tasks, total = [shard.to_task() for shard in library.shards], sum(map(len, library.shards))
    options = RunOptions(configure={"chip": "910b2"})
    for number in range(count):
        snapshot = Snapshot("made-up", f"1.{number}", "made_up", {"made_up.py": str(number).encode()})
        run = Run(name="nightly", version_id=versions.register(store, snapshot).id, chip="910b2")
        run.options, run.cases = options, total
        runs.create(store, run, None, tasks)
        with store.write() as session:
            session.add(run)
            stored = session.exec(select(Task).filter_by(run_id=run.id).order_by(Task.id)).all()
            for task, shard in zip(stored, library.results_of(number), strict=True):
                results.write(session, run, task, shard)
        write = group_failures(Hosts(store), run, tasks[0])
        with store.write() as session:
            write(session, run)
            session.exec(update(Task).filter_by(run_id=run.id).values(state="done"))
            runs.set_state(session, run.id, "done", only_from=["queued"])
