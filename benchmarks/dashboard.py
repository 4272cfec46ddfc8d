"""How soon each dashboard page is ready over a long history, on SQLite and on PostgreSQL.

python -m benchmarks.dashboard [--versions 100] [--cases 100000] [--keep FOLDER]

The cases are the generator's own. Their results are made up, and then stored, grouped and summarised
by the farm's code. Each page is opened in Chromium first with nothing of the store cached.
"""

import argparse
import tempfile
import time
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

import numpy as np
from sqlmodel import SQLModel, insert, select, update

from cases import Generation
from farm.findings.phase import group_failures
from farm.hosting import Hosts
from farm.libraries.snapshot import Snapshot
from farm.queries import coverage
from farm.queries.findings import of_version
from farm.queries.history import History
from farm.request import RunOptions
from farm.settings import Settings
from farm.shards import generated_shards, result_key
from farm.statuses import CODE
from farm.store import results, runs, versions
from farm.store.database import Store
from farm.store.packed import PIPES, Results
from farm.store.tables import Run, Task
from tests.dashboard.browsing import PAGES, chromium, new_tab, serving, visit
from tests.services import Postgres, running

FAULTS_AT_A_TIME = 12
FAULT_LIFE = 6


class MadeUpLibrary:
    """Each version has a few faults that come and go, one slowdown, and times that creep."""

    def __init__(self, total_cases: int) -> None:
        self.ops = list(coverage.operators())
        self.rng = np.random.default_rng(0)
        self.slowness = dict.fromkeys(self.ops, 1.0)
        each = -(-total_cases // len(self.ops))
        self.shards = [shard for op in self.ops for shard in generated_shards(Generation(op, count=each))]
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
            stored.rows["status"][hit], stored.rows["share"][hit] = CODE["wrong"], 900
            failures = [
                {
                    "key": result_key(case),
                    "status": "wrong",
                    "symptom": "tail",
                    "dtype": "float16",
                    "lines": [],
                }
                | {"elements": case.elements, "message": "the tail is wrong", "case": case.to_json()}
                for case in (own[at] for at in np.flatnonzero(hit))
            ]
            yield results.ShardResults(stored, failures, False)


def fill(store: Store, count: int, total_cases: int) -> None:
    library = MadeUpLibrary(total_cases)
    tasks, total = [shard.to_task() for shard in library.shards], sum(map(len, library.shards))
    options = vars(RunOptions(configure={"chip": "910b2"}))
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


def copy(source: Store, target: Store) -> None:
    with source.engine.connect() as reader, target.engine.begin() as writer:
        for table in SQLModel.metadata.sorted_tables:
            for rows in reader.execute(table.select()).mappings().partitions(2000):
                writer.execute(insert(table), rows)
        writer.exec_driver_sql("ANALYZE")


def views_of(store: Store) -> list[str]:
    newest = History(store, "made-up").versions[-1]
    finding = of_version(newest, None)[0].finding
    pages = ["", *(page.lower() for page in PAGES[1:])]
    of_one = [f"{page}?op={finding.op}" for page in ("coverage", "performance", "precision", "cases")]
    return [
        *pages,
        *of_one,
        "findings?state=ever",
        f"findings?id={finding.id}",
        f"runs?run={newest.runs[0].id}",
    ]


def cpu_seconds(pid: int) -> float:
    """Linux only."""
    return sum(map(int, Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:13])) / 100


def time_views(browser, store: Store, views: list[str]) -> None:
    """`ready` is from the browser's asking for the page to the arrival of the page's last element.

    `drawn` is from entering the URL to the last chart, so it includes the start of Streamlit's scripts.
    """
    columns = f"{'server CPU':>12}{'drawn':>8}"
    print(f"{store.engine.name:36}{'cold: ready':>12}{columns}{'again: ready':>16}{columns}")
    with serving(store.settings.home, store.engine.url.render_as_string(False)) as (address, server):
        tab, marks = new_tab(browser, address), {}
        tab.on("websocket", lambda socket: watch(socket, marks))
        # Loads the browser's scripts and connects to the database, but reads no results.
        visit(tab, "/submit")
        for view in views:
            with store.write() as session:  # The time is part of every cache's key.
                session.exec(update(Run).values(finished_at=Run.finished_at + 1))
            line = f"/{view:35}"
            for width in (12, 16):
                tab.goto("about:blank")
                marks.clear()
                cpu, start = cpu_seconds(server.pid), time.perf_counter()
                visit(tab, f"/{view}")
                drawn, used = time.perf_counter() - start, cpu_seconds(server.pid) - cpu
                line += f"{marks['end'] - marks['asked']:{width}.2f}{used:12.2f}{drawn:8.2f}"
            print(line, flush=True)


def watch(socket, marks: dict[str, float]) -> None:
    socket.on("framesent", lambda _: marks.setdefault("asked", time.perf_counter()))
    socket.on(
        "framereceived", lambda frame: b"page-end" in frame and marks.setdefault("end", time.perf_counter())
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--versions", type=int, default=100)
    parser.add_argument("--cases", type=int, default=100_000, help="in each version")
    parser.add_argument("--keep", type=Path, help="a folder for the SQLite store, which is filled only once")
    given = parser.parse_args()
    with ExitStack() as stack:
        home = given.keep or Path(stack.enter_context(tempfile.TemporaryDirectory()))
        store = Store.open(Settings(home=home, database_url=None))
        if not runs.newest(store, 1):
            fill(store, given.versions, given.cases)
        history = History(store, "made-up").versions
        size, operators = history[-1].runs[0].cases, len(history[-1].outlines.by_op)
        print(f"{len(history)} versions of {size:,} cases of {operators} operators. In seconds:")
        browser, views = stack.enter_context(chromium()), views_of(store)
        time_views(browser, store, views)
        url = stack.enter_context(running(Postgres)).new_database()
        on_postgres = Store.open(Settings(home=home, database_url=url))
        copy(store, on_postgres)
        time_views(browser, on_postgres, views)


if __name__ == "__main__":
    main()
