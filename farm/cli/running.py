"""`farm run`, `farm submit` and `farm cancel`."""

import sys
import time
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Option

from farm.cli import completion
from farm.cli.help import examples
from farm.cli.options import (
    CaseOptions,
    Device,
    Jobs,
    Lib,
    RunId,
    Threads,
    device_options,
    names_in,
    run_option,
    with_groups,
)
from farm.cli.output import ReportOptions, ending_on_broken_files, print_json
from farm.errors import StoreError, UsageError

if TYPE_CHECKING:
    from farm.store.database import Store
    from farm.store.tables import Run

app = typer.Typer()
POLL_SECONDS = 0.5
DATABASE_PATIENCE_SECONDS = 300


@dataclass
class LibraryOptions:
    lib: Lib = "opsnn"
    baseline: Annotated[
        str | None,
        Option(
            "--baseline",
            metavar="LIB",
            help="The version to compare with, or `last` for the last good one. Only new findings fail.",
            autocompletion=completion.libraries,
        ),
    ] = None
    label: Annotated[
        str | None, Option("--label", metavar="TEXT", help="A name for this version, such as v1.2.")
    ] = None
    name: Annotated[
        str | None,
        Option(
            "--name",
            metavar="TEXT",
            help="The library whose history this version joins. Default: its own name.",
        ),
    ] = None
    device: Device = None
    threads: Threads = 1
    timeout: Annotated[
        float | None,
        Option("--timeout", min=0.25, metavar="SECONDS", help="The time limit of a small case. Default: 20."),
    ] = None
    min_checked: Annotated[
        float | None,
        Option(
            "--min-checked", min=0, max=100, metavar="PERCENT", help="Exit 3 if a smaller share was checked."
        ),
    ] = None
    keep_going: Annotated[
        bool,
        Option("--keep-going", help="Run every case, even of a dtype whose first cases all crash or hang."),
    ] = False
    search: Annotated[
        float,
        Option(
            "--search",
            min=0,
            max=86_400,
            metavar="SECONDS",
            help="Also search this long for the largest errors.",
        ),
    ] = 0
    failures_of: Annotated[
        int | None, run_option("--failures-of", "Run the cases that failed in that run.")
    ] = None

    def submit(self, store: "Store", which: CaseOptions, **columns: Any) -> "Run":
        from farm.history.last_good import LAST, last_good_before
        from farm.libraries.naming import snapshot_of
        from farm.runs import planning
        from farm.store import versions
        from farm.store.run_options import RunOptions

        library = snapshot_of(self.lib, store.settings)
        selection = which.selection(library.specs)
        if self.failures_of is not None:
            selection = planning.with_failures_of(store, self.failures_of, selection)
        snapshots = [replace(library, label=self.label or library.label)]
        if self.baseline is not None and self.baseline != LAST:
            snapshots.append(snapshot_of(self.baseline, store.settings, newer=library))
        # The baseline first: where nothing else orders two versions, the one seen first is the older.
        *baselines, version = (
            versions.register(store, replace(one, library=self.name or one.library))
            for one in snapshots[::-1]
        )
        versions.mark_as_newest(store, version, library)
        baseline, notes = next(iter(baselines), None), []
        if self.baseline == LAST:
            baseline, why = last_good_before(store, version)
            notes.append(why)
        options = RunOptions(
            notes=notes,
            configure=device_options(self.device, self.threads),
            timeout=self.timeout,
            min_checked=self.min_checked,
            keep_going=self.keep_going or self.min_checked is not None,
            search_seconds=self.search,
        )
        return planning.submit(store, selection, version, baseline, options, **columns)


@app.command(
    epilog=examples(
        "farm run smoke",
        "farm run --lib my_adapter.py --op relu",
        "farm run --lib . --baseline .@main --op softmax --cases 500",
        "farm run ops-nn/activation --max-elements 1000000 --csv results.csv",
    )
)
@with_groups
def run(
    which: CaseOptions,
    library_options: LibraryOptions,
    output: ReportOptions,
    jobs: Jobs = None,
    resume: Annotated[int | None, run_option("--resume", "Finish an interrupted run.")] = None,
) -> None:
    """Test a library on this machine."""
    from farm.cli.progress import progress
    from farm.reports.document import report_of
    from farm.results.statuses import RunState
    from farm.runs import local, webhook
    from farm.secrets import withheld_notice
    from farm.settings import load_settings
    from farm.store import runs
    from farm.store.database import Store

    if resume is not None and (which, library_options) != (CaseOptions(), LibraryOptions()):
        raise UsageError("a resumed run keeps its own library, cases and options: give --resume without them")
    with webhook.notifying_of_errors(load_settings(), library_options.lib):
        store = Store.open()
        created = (
            library_options.submit(store, which, local=True) if resume is None else runs.reopen(store, resume)
        )
        if notice := withheld_notice():
            print(notice, file=sys.stderr)
        jobs = jobs or max(1, local.cores() // created.options.configure.get("threads", 1))
        with progress(store) as watch:
            ended = local.work(store, created.id, jobs, watch)
    webhook.notify(store, ended.id)
    if ended.state == RunState.CANCELLED:
        print(f"To finish it later: farm run --resume {ended.id}", file=sys.stderr)
    with ending_on_broken_files(created.options.broken_files):
        output.emit(store, report_of(store, created.id))


@app.command(epilog=examples("farm submit nightly --lib .@main", "farm submit smoke --priority 10 --wait"))
@with_groups
def submit(
    which: CaseOptions,
    library_options: LibraryOptions,
    output: ReportOptions,
    wait: Annotated[bool, Option("--wait", help="Follow the run, and end as `farm run` does.")] = False,
    priority: Annotated[
        int,
        Option("--priority", metavar="N", min=-1000, max=1000, help="Runs with a higher priority go first."),
    ] = 0,
    tag: Annotated[
        list[str] | None, Option("--tag", metavar="A,B", help="Use only workers with these tags.")
    ] = None,
) -> None:
    """Queue a run for the workers and print its id."""
    from farm.reports.document import report_of
    from farm.results.statuses import OPEN_STATES
    from farm.runs import webhook
    from farm.settings import load_settings
    from farm.store.database import Store
    from farm.workers.status import why_waiting

    if not wait and any(output.files()):
        raise UsageError("report files need --wait, or `farm report RUN` when the run has ended")
    with webhook.notifying_of_errors(load_settings(), library_options.lib):
        store = Store.open()
        created = library_options.submit(store, which, priority=priority, tags=names_in("--tag", tag) or [])
    if wait:
        print(f"Queued run {created.id}.", file=sys.stderr)
        try:
            _follow(store, created.id)
        except KeyboardInterrupt:
            print(f"The run goes on. To stop it: farm cancel {created.id}", file=sys.stderr)
    with ending_on_broken_files(created.options.broken_files):
        if wait or created.state not in OPEN_STATES:
            webhook.notify(store, created.id)
            output.emit(store, report_of(store, created.id))
        if why := why_waiting(store, created):
            print(f"Run {created.id} waits: {why}", file=sys.stderr)
        if output.json:
            print_json(report_of(store, created.id))
        else:
            print(created.id)


def _follow(store: "Store", run_id: int) -> None:
    from farm.cli.progress import progress
    from farm.results.statuses import OPEN_STATES
    from farm.store import runs
    from farm.workers.status import why_waiting

    heard, told = time.monotonic(), None
    with progress(store) as watch:
        while True:
            try:
                current, heard = runs.get(store, run_id), time.monotonic()
                if current.state not in OPEN_STATES:
                    return
                watch(current)
                if (why := why_waiting(store, current)) != told and (told := why):
                    print(f"Run {run_id} waits: {why}", file=sys.stderr)
            except StoreError:
                # A restart of the database does not end the run, so it does not end the wait.
                if time.monotonic() - heard > DATABASE_PATIENCE_SECONDS:
                    raise
            time.sleep(POLL_SECONDS)


@app.command(epilog=examples("farm cancel 12"))
def cancel(run: RunId) -> None:
    """Stop a run. What it has checked is kept."""
    from farm.store import runs
    from farm.store.database import Store

    store = Store.open()
    stopped = runs.cancel(store, run)
    print(
        f"Cancelled run {run}." if stopped else f"Run {run} had already ended: {runs.get(store, run).state}."
    )
