"""Shows how far a run is, on standard error."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn

from farm.reports.text import console
from farm.results import statuses
from farm.store.tables import Run

# Where there is no terminal, such as in a CI log.
LINE_SECONDS = 15.0


def _doing(run: Run) -> str:
    if run.state == statuses.RunState.QUEUED and not run.local:
        return "waiting for a worker"
    if run.phase != "shards":
        return "grouping and shrinking failures"
    if not run.counts:
        return "loading (a first run compiles, up to a minute)"
    failed = statuses.failed(run.counts)
    return f"checking, {failed:,} failed" if failed else "checking"


@contextmanager
def progress() -> Iterator[Callable[[Run], None]]:
    out = console(stderr=True)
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
            done = sum(run.counts.values())
            bar.update(
                row, description=f"run {run.id}: {_doing(run)}", completed=done, total=run.cases, refresh=True
            )
            if bar.disable and time.monotonic() - last_line > LINE_SECONDS:
                last_line = time.monotonic()
                out.print(f"run {run.id}: {done:,} of {run.cases:,} cases; {_doing(run)}", soft_wrap=True)

        yield watch
