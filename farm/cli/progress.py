"""Shows how far a run is, on standard error."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn

from farm.reports.text import console, printable
from farm.results import statuses
from farm.store import findings, tasks
from farm.store.database import Store
from farm.store.tables import Run
from farm.wording import several

# Where there is no terminal, such as in a CI log.
LINE_SECONDS = 15.0
# How often the findings are looked at. A run that ends sooner has them only in its report.
LOOK_SECONDS = 2.0
FINDINGS_NAMED = 10


class _Findings:
    def __init__(self, store: Store, out: Console) -> None:
        self._store, self._out = store, out
        self._looked = time.monotonic()
        self._named: set[str] = set()
        self.count = self.studied = self.to_study = 0

    def look(self, run: Run) -> None:
        if time.monotonic() - self._looked < LOOK_SECONDS:
            return
        self._looked = time.monotonic()
        if run.phase != "shards":
            self.studied, self.to_study = tasks.studies_done(self._store, run.id)
            return
        self.count = len(findings.ids(self._store, run.id))
        if self.count and len(self._named) < FINDINGS_NAMED:
            new = [one for one in findings.of_run(self._store, run.id) if one.id not in self._named]
            for one in new[: FINDINGS_NAMED - len(self._named)]:
                self._named.add(one.id)
                self._out.print(
                    printable(f"run {run.id}: found {one.id}  {one.kind}: {one.summary}"), soft_wrap=True
                )


def _doing(run: Run, found: _Findings) -> str:
    if run.state == statuses.RunState.QUEUED and not run.local:
        return "waiting for a worker"
    if run.phase != "shards":
        if found.studied < found.to_study:
            return f"shrinking finding {found.studied + 1:,} of {found.to_study:,}"
        return "comparing times" if run.comparison and run.baseline_id else "grouping failures"
    if not (run.counts or found.count):
        return "loading, and checking the first cases (a first run also compiles, up to a minute)"
    failed = statuses.failed(run.counts)
    said = f"checking, {failed:,} failed" if failed else "checking"
    return f"{said}, {several(found.count, 'finding')} so far" if found.count else said


@contextmanager
def progress(store: Store) -> Iterator[Callable[[Run], None]]:
    out = console(stderr=True)
    found = _Findings(store, out)
    columns = (
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        MofNCompleteColumn(),
        TimeRemainingColumn(),
    )
    last_line = time.monotonic() - LINE_SECONDS + 5
    # No thread refreshes it and no stream is redirected, because the caller forks.
    with Progress(
        *columns,
        console=out,
        transient=True,
        auto_refresh=False,
        redirect_stdout=False,
        redirect_stderr=False,
        disable=not out.is_terminal,
    ) as bar:
        row = bar.add_task("")

        def watch(run: Run) -> None:
            nonlocal last_line
            found.look(run)
            done, doing = sum(run.counts.values()), _doing(run, found)
            bar.update(
                row, description=f"run {run.id}: {doing}", completed=done, total=run.cases, refresh=True
            )
            if bar.disable and time.monotonic() - last_line > LINE_SECONDS:
                last_line = time.monotonic()
                out.print(f"run {run.id}: {done:,} of {run.cases:,} cases; {doing}", soft_wrap=True)

        yield watch
