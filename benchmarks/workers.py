"""What distribution costs, on a real PostgreSQL (with fsync) and Redis. Linux only.

python -m benchmarks.workers overhead    # one Celery worker against one local process, on the same cases
python -m benchmarks.workers ceiling     # shards a second, when workers replay a real shard's results
"""

import argparse
import multiprocessing
import os
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

from benchmarks.measuring import cpu_seconds
from farm.libraries.naming import snapshot_of
from farm.runs import local, planning
from farm.runs.execution import Executor
from farm.runs.request import Selection
from farm.runs.shard_run import write_shard
from farm.settings import Settings
from farm.store import results, runs, tasks, versions
from farm.store.database import Store
from farm.store.tables import Run, Task
from farm.workers.server import serve
from farm.workers.status import farm_status
from farm.workers.worker import work
from tests.services import Postgres, Redis, running, wait_for

OPS = ["sigmoid", "add", "softmax", "sum"]


def spent_on(parts, action):
    """The wall seconds of an action, and the CPU seconds that each group of processes spent meanwhile."""

    def spent():
        return {name: sum(map(cpu_seconds, pids)) for name, pids in parts.items()}

    before, started = spent(), time.perf_counter()
    action()
    return time.perf_counter() - started, {name: cpu - before[name] for name, cpu in spent().items()}


@contextmanager
def distributed(home, workers, executor_for):
    """A store that is being served, and the processes behind it."""
    context = multiprocessing.get_context("fork")
    with running(Postgres, durable=True) as postgres, running(Redis) as redis:
        store = Store.open(Settings(home=home, database_url=postgres.new_database(), broker_url=redis.url))
        store.engine.dispose()
        dispatcher = context.Process(target=serve, args=(store, None))
        crew = [context.Process(target=work, args=(executor_for(store), [])) for _ in range(workers)]
        for process in (dispatcher, *crew):
            process.start()
        try:
            wait_for(lambda: len(farm_status(store).workers) == workers, "the workers")
            time.sleep(3)  # Celery connects after the first heartbeat.
            parts = {
                "workers": crew,
                "dispatcher": [dispatcher],
                "PostgreSQL": [postgres.process],
                "Redis": [redis.process],
            }
            yield store, {name: [one.pid for one in processes] for name, processes in parts.items()}
        finally:
            for process in (dispatcher, *crew):
                process.kill()
                process.join()


def submit(store, ops, cases, **columns):
    version = versions.register(store, snapshot_of("opsnn", store.settings))
    return planning.submit(store, Selection(ops=ops, cases=cases, max_elements=4096), version, **columns)


def wait_until(store, run, condition):
    wait_for(lambda: condition(runs.get(store, run.id)), f"run {run.id}", timeout=3600, interval=0.25)


def show(title, seconds, cpu, count, unit):
    shares = ", ".join(f"{name} {1000 * spent / count:.3g}" for name, spent in cpu.items())
    print(f"{title}: {count / seconds:,.0f} {unit}s a second; CPU ms a {unit}: {shares}")


def overhead(home, given):
    store = Store.open(Settings(home=home, database_url=None))
    local.work(store, submit(store, OPS, 32, local=True).id, jobs=1)  # Fills the caches on disk.
    run = submit(store, OPS, given.cases, local=True)
    alone = spent_on({"all": [os.getpid()]}, lambda: local.work(store, run.id, jobs=1))
    show("local", *alone, run.cases, "case")
    with distributed(home, 1, Executor) as (store, parts):
        run = submit(store, OPS, given.cases)
        served = spent_on(parts, lambda: wait_until(store, run, lambda now: now.finished_at))
    show("Celery", *served, run.cases, "case")
    by_cpu = sum(alone[1].values()) / sum(served[1].values())
    print(f"Celery against local: {by_cpu:.0%} by all services' CPU, {alone[0] / served[0]:.0%} by the clock")


def ceiling(home, given):
    source = Store.open(Settings(home=home, database_url=None))
    real = local.work(source, submit(source, OPS[:1], 4000, local=True).id, jobs=1)
    shard, stored = next(results.shards_of(source, real))

    class Replaying(Executor):
        def execute(self, task):
            sides = [results.ShardResults(stored, [], replayed=False)]
            return tasks.complete(
                self.store, task, lambda session, run: write_shard(session, run, task, sides)
            )

    with distributed(home, given.workers, Replaying) as (store, parts):
        version = versions.register(store, snapshot_of("opsnn", store.settings))
        run = Run(version_id=version.id, farm_version=real.farm_version, options=real.options)
        copies = [Task(kind="shard", op=shard.op, payload=shard.payload) for _ in range(given.shards)]
        runs.create(store, run, None, copies)
        spent = spent_on(parts, lambda: wait_until(store, run, lambda now: now.phase != "shards"))
        assert sum(runs.get(store, run.id).counts.values()) == given.shards * len(stored)
    show(f"{given.workers} workers, shards of {len(stored)} cases", *spent, given.shards, "shard")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    benchmarks = {"overhead": overhead, "ceiling": ceiling}
    parser.add_argument("benchmark", choices=benchmarks)
    parser.add_argument("--cases", type=int, default=10_000, help="overhead: for each operator")
    parser.add_argument("--shards", type=int, default=3000, help="ceiling")
    parser.add_argument("--workers", type=int, default=8, help="ceiling")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        benchmarks[arguments.benchmark](Path(folder), arguments)
