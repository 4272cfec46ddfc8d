"""`farm serve`, `farm worker`, `farm status` and `farm prune`."""

from dataclasses import asdict
from datetime import timedelta
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Option

from farm.cli.help import examples
from farm.cli.options import Address, Json, Port, names_in
from farm.cli.output import print_json, print_table
from farm.wording import short_run_name

if TYPE_CHECKING:
    from farm.workers.status import FarmStatus

app = typer.Typer()


@app.command(epilog=examples("farm serve", "farm serve --no-dashboard"))
def serve(
    port: Port = 8501,
    address: Address = "127.0.0.1",
    dashboard: Annotated[bool, Option(help="Without it, only the dispatcher runs.")] = True,
) -> None:
    """Run the dispatcher and the dashboard. The dispatcher hands submitted runs to workers."""
    from farm.cli import dashboard_server
    from farm.settings import load_settings
    from farm.store.database import Store
    from farm.workers import server
    from farm.workers.logs import log_as_json

    log_as_json()
    settings = load_settings()
    if "dashboard_url" not in settings.model_fields_set:
        settings.dashboard_url = f"http://127.0.0.1:{port}"
    if not server.serve(Store.open(settings), dashboard_server.command(address, port) if dashboard else None):
        raise typer.Exit(3)


@app.command(epilog=examples("farm worker --tag card,910b2"))
def worker(
    tag: Annotated[
        list[str] | None,
        Option("--tag", metavar="A,B", help="Tags of this machine, which runs can require."),
    ] = None,
) -> None:
    """Run one Celery worker, on one core. On SIGTERM it finishes its shard and stops."""
    from farm.runs.execution import Executor
    from farm.store.database import Store
    from farm.workers.logs import log_as_json
    from farm.workers.worker import work

    log_as_json()
    work(Executor(Store.open()), names_in("--tag", tag) or [])


@app.command(epilog=examples("farm status", "farm status --json"))
def status(json: Json = False) -> None:
    """Show the workers, the queue and the time left."""
    from farm.store.database import Store
    from farm.workers.status import farm_status

    now = farm_status(Store.open())
    if json:
        print_json(asdict(now))
    else:
        _show_workers(now)
        _show_queue(now)


def _show_workers(now: "FarmStatus") -> None:
    from farm.reports.text import printable

    print(f"Dispatchers: {len(now.dispatchers)}. Workers: {len(now.workers)}.")
    if now.workers:
        rows = [
            [
                one.name,
                ", ".join(one.tags),
                one.farm_version,
                f"run {one.run}: {one.doing}" if one.run else "idle",
            ]
            for one in now.workers
        ]
        print_table(["worker", "tags", "version", "doing"], rows)
    for one in now.workers:
        if one.problem:
            print(printable(f"The worker {one.name} {one.problem}"))


def _show_queue(now: "FarmStatus") -> None:
    from farm.reports.text import printable

    if not now.queue:
        print("No run is queued.")
        return
    rows = [
        [
            str(one.run),
            short_run_name(one.name),
            one.state,
            one.priority,
            ", ".join(one.tags),
            f"{one.cases_done:,} of {one.cases:,}",
            "" if one.seconds_left is None else str(timedelta(seconds=round(one.seconds_left))),
        ]
        for one in now.queue
    ]
    print_table(["run", "suite", "state", "priority", "tags", "cases", "time left"], rows)
    for one in now.queue:
        if one.waiting_for:
            print(printable(f"Run {one.run} is waiting: {one.waiting_for}."))
        if one.retrying:
            print(printable(f"Run {one.run} is retrying a task: {one.retrying}"))


@app.command(epilog=examples("farm prune --older-than 30 --dry-run"))
def prune(
    older_than: Annotated[
        float,
        Option("--older-than", min=0, metavar="DAYS", help="Prune runs that ended longer ago than this."),
    ] = 90,
    keep: Annotated[
        int,
        Option("--keep", metavar="N", min=0, max=10**6, help="Keep this many of each library's newest runs."),
    ] = 10,
    dry_run: Annotated[bool, Option("--dry-run", help="Only list the runs.")] = False,
    json: Json = False,
) -> None:
    """Drop old runs' per-case results. Their reports, findings and trends stay."""
    from farm.store import pruning
    from farm.store.database import Store

    store = Store.open()
    run_ids = pruning.old_runs(store, older_than, keep)
    for run_id in () if dry_run else run_ids:
        pruning.prune(store, run_id)
    if json:
        print_json({"runs": run_ids, "dry_run": dry_run})
    elif run_ids:
        print(f"{'Would prune' if dry_run else 'Pruned'} runs: {', '.join(map(str, run_ids))}.")
    else:
        print(f"Nothing to prune with --older-than {older_than:g} (days) and --keep {keep} (runs).")
