"""How soon each dashboard page is ready, over a short history and a long one, in a real browser.

python -m benchmarks.dashboard     # with 100 versions in the long one, which take minutes to make
"""

import random
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

from sqlmodel import SQLModel, insert, update

from benchmarks.made_up_history import fill
from benchmarks.measuring import Bench, Measure, cpu_seconds
from dashboard.preloading import PAUSE_SECONDS
from farm.compare.assessment import assess
from farm.history.versions import History
from farm.settings import Settings
from farm.store.database import Store
from farm.store.tables import Run
from tests.dashboard.browsing import PAGES, chromium, new_tab, serving, visit
from tests.services import Postgres, running

READY_SECONDS = 1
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


def _wait_until_idle(server) -> None:
    """The server reads the newest results by itself, soon after it starts or a run ends."""
    time.sleep(PAUSE_SECONDS)
    before = -1.0
    while (now := cpu_seconds(server.pid)) - before > 0.02:
        before = now
        time.sleep(0.5)


def time_views(bench, browser, store: Store, title: str):
    """A view is ready when its last element has arrived, counted from the browser's asking for it.

    It is drawn when its last chart is, counted from entering the URL: that includes Streamlit's own start in
    the browser, which the Submit page shows alone. Each view is opened once as a first visitor finds it, and
    once with nothing of the store cached.
    """
    with serving(store.settings.home, store.engine.url.render_as_string(False)) as (address, server):
        tab, marks = new_tab(browser, address), {}
        tab.on("websocket", lambda socket: watch(socket, marks))
        for page in ("/submit", "/"):  # These load the browser's scripts.
            visit(tab, page)

        def timed(view: str) -> tuple[float, float]:
            tab.goto("about:blank")
            marks.clear()
            cpu, start = cpu_seconds(server.pid), time.perf_counter()
            visit(tab, f"/{view}")
            drawn = time.perf_counter() - start
            return cpu_seconds(server.pid) - cpu if bench.by_cpu else marks["end"] - marks["asked"], drawn

        views = views_of(store)
        _wait_until_idle(server)
        for view in views:
            yield Measure(f"page /{view} is drawn, {title}", timed(view)[1], READY_SECONDS, "s")
        cold = {}
        for view in views:
            _age(store)
            cold[view] = timed(view)
        tab.close()
    for at, state in enumerate(("ready", "drawn")):
        view = max(cold, key=lambda view: cold[view][at])
        yield Measure(f"with empty caches, page /{view} is {state} last, {title}", cold[view][at], None, "s")


def measure(bench, histories=(SHORT, LONG)):
    with ExitStack() as stack:
        browser = stack.enter_context(chromium())
        for versions, cases in histories:
            store = Store.open(Settings(home=bench.new_folder(), database_url=None))
            fill(store, versions, cases, bench.seed)
            size = f"{versions} versions of {cases:,} cases"
            yield from time_views(bench, browser, store, f"{size} on SQLite")
        url = stack.enter_context(running(Postgres)).new_database()
        on_postgres = Store.open(Settings(home=store.settings.home, database_url=url))
        copy(store, on_postgres)
        yield from time_views(bench, browser, on_postgres, f"{size} on PostgreSQL")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        for figure in measure(Bench(Path(folder), random.randrange(1 << 30), Path()), [LONGEST]):
            print(figure, flush=True)
