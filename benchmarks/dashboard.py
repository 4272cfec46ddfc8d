"""How soon each dashboard page is ready, over a short history and a long one, in a real browser.

python -m benchmarks.dashboard         # with 100 versions in the long one, which take minutes to make
python -m benchmarks.dashboard FOLDER  # only on SQLite, with a history that is kept there for the next time
"""

import os
import random
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple

from sqlmodel import SQLModel, insert, update

from benchmarks.made_up_history import fill
from benchmarks.measuring import Bench, Measure, cpu_seconds
from dashboard.preloading import PAUSE_SECONDS
from farm.compare.assessment import assess
from farm.history.versions import History
from farm.results.statuses import RunState
from farm.settings import Settings
from farm.store.database import Store
from farm.store.tables import Run
from tests.dashboard.browsing import PAGES, chromium, new_tab, serving, visit
from tests.services import Postgres, running

READY_SECONDS = 1
# Each figure is the least of so many visits, since other work on the machine only adds to it.
VISITS = 3
SHORT, LONG, LONGEST = (2, 10_000), (20, 100_000), (100, 100_000)  # versions, and cases in each


def copy(source: Store, target: Store) -> None:
    with source.engine.connect() as reader, target.engine.begin() as writer:
        for table in SQLModel.metadata.sorted_tables:
            for rows in reader.execute(table.select()).mappings().partitions(2000):
                writer.execute(insert(table), rows)
        writer.exec_driver_sql("ANALYZE")


def views_of(store: Store) -> list[str]:
    newest = History(store, "made-up").versions[-1]
    finding = assess(newest, None).findings[0].finding
    pages = ["", *(page.lower() for page in PAGES[1:])]
    of_one = [f"{page}?op={finding.op}" for page in ("coverage", "performance", "precision", "cases")]
    return [
        *pages,
        *of_one,
        f"?version={History(store, 'made-up').versions[-2].id}",  # not compared in advance
        "findings?state=ever",
        f"findings?id={finding.id}",
        f"runs?run={newest.runs[0].id}",
    ]


def watch(socket, marks: dict[str, float]) -> None:
    socket.on("framesent", lambda _: marks.setdefault("asked", time.perf_counter()))
    socket.on(
        "framereceived", lambda frame: b"page-end" in frame and marks.setdefault("end", time.perf_counter())
    )


def _age(store: Store) -> None:
    """Empties the server's caches: the time is part of each key."""
    with store.write() as session:
        session.exec(update(Run).values(finished_at=Run.finished_at + 1))


def _end_a_run(store: Store, server) -> None:
    """Empties the server's caches, and waits until it has preloaded."""
    _age(store)
    with store.write() as session:  # The server watches the number of runs that are done.
        oldest = session.get_one(Run, 1)
        oldest.state = RunState.CANCELLED if oldest.state == RunState.DONE else RunState.DONE
    time.sleep(PAUSE_SECONDS)
    before = -1.0
    while (now := cpu_seconds(server.pid)) - before > 0.02:
        before = now
        time.sleep(0.5)


class Visit(NamedTuple):
    """Seconds. Streamlit's own start in the browser is part of `drawn`. The Submit page shows it alone."""

    # From the browser's asking for the view, until its last element has arrived.
    ready: float
    # From entering the URL, until the last chart is drawn.
    drawn: float
    server_cpu: float
    # Of all the browser's processes and its driver, which use several cores.
    browser_cpu: float


def time_views(browser, store: Store, title: str):
    """Each view is opened on a server that has preloaded, and with nothing of the store cached."""
    with serving(store.settings.home, store.engine.url.render_as_string(False)) as (address, server):
        tab, marks = new_tab(browser, address), {}
        tab.on("websocket", lambda socket: watch(socket, marks))
        for page in ("/submit", "/"):  # These load the browser's scripts.
            visit(tab, page)

        def timed(view: str) -> Visit:
            tab.goto("about:blank")
            marks.clear()
            cpu, all_cpu, start = cpu_seconds(server.pid), cpu_seconds(os.getpid()), time.perf_counter()
            visit(tab, f"/{view}")
            drawn = time.perf_counter() - start
            cpu, all_cpu = cpu_seconds(server.pid) - cpu, cpu_seconds(os.getpid()) - all_cpu
            return Visit(marks["end"] - marks["asked"], drawn, cpu, all_cpu - cpu)

        def cold(view: str) -> Visit:
            _age(store)
            return timed(view)

        def least(visits: list[Visit]) -> Visit:
            return Visit(*map(min, zip(*visits, strict=True)))

        views, preloaded = views_of(store), []
        for _ in range(VISITS):
            _end_a_run(store, server)
            preloaded.append([timed(view) for view in views])
        empty = {view: least([cold(view) for _ in range(VISITS)]) for view in views}
        tab.close()
    for view, *visits in zip(views, *preloaded, strict=True):
        best = least(visits)
        yield Measure(f"page /{view} is drawn, {title}", best.drawn, READY_SECONDS, "s")
        yield Measure(f"page /{view}, the server's CPU time, {title}", best.server_cpu, None, "s")
        yield Measure(f"page /{view}, the browser's CPU time, {title}", best.browser_cpu, None, "s")
    for figure in Visit._fields:
        view = max(views, key=lambda view: getattr(empty[view], figure))
        name = f"with empty caches, the worst {figure.replace('_', ' ')} is of page /{view}, {title}"
        yield Measure(name, getattr(empty[view], figure), None, "s")


def measure(bench, histories=(SHORT, LONG)):
    with ExitStack() as stack:
        browser = stack.enter_context(chromium())
        for versions, cases in histories:
            store = Store.open(Settings(home=bench.new_folder(), database_url=None))
            fill(store, versions, cases, bench.seed)
            size = f"{versions} versions of {cases:,} cases"
            yield from time_views(browser, store, f"{size} on SQLite")
        url = stack.enter_context(running(Postgres)).new_database()
        on_postgres = Store.open(Settings(home=store.settings.home, database_url=url))
        copy(store, on_postgres)
        yield from time_views(browser, on_postgres, f"{size} on PostgreSQL")


def measure_kept(bench, folder: Path):
    store = Store.open(Settings(home=folder, database_url=None))
    if not History(store, "made-up").versions:
        fill(store, *LONGEST, bench.seed)
    with chromium() as browser:
        yield from time_views(browser, store, "on SQLite")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        bench = Bench(Path(scratch), random.randrange(1 << 30), Path())
        for figure in measure_kept(bench, Path(sys.argv[1])) if sys.argv[1:] else measure(bench, [LONGEST]):
            print(figure, flush=True)
        print(f"load average: {os.getloadavg()[1]:.1f}")
