"""`farm runs`, `farm report`, `farm compare`, `farm verdict` and `farm dashboard`."""

import os
from datetime import datetime
from typing import Annotated, Any

import typer
from typer import Argument, Option

from farm.cli import completion
from farm.cli.help import examples
from farm.cli.options import Address, Json, Port, RunId, with_groups
from farm.cli.output import ReportOptions, print_json, print_table
from farm.wording import short_run_name

app = typer.Typer()


@app.command(epilog=examples("farm runs --limit 10", "farm runs --json"))
def runs(
    json: Json = False,
    limit: Annotated[int, Option("--limit", metavar="N", min=1, max=10**6, help="How many.")] = 50,
) -> None:
    """List runs, newest first."""
    from farm.compare.assessment import assess_run
    from farm.results import statuses
    from farm.store.database import Store
    from farm.store.runs import newest

    store = Store.open()
    listed = newest(store, limit)
    entries: list[dict[str, Any]] = [
        {
            "run": run.id,
            "name": run.name,
            "state": run.state,
            "library": {"name": version.library, "version": version.title, "digest": version.digest},
            "created": datetime.fromtimestamp(run.created_at).astimezone().isoformat(timespec="seconds"),
            "cases": run.cases,
            "counts": run.counts,
        }
        for run, version in listed
    ]
    if json:
        print_json({"runs": entries})
    elif not entries:
        print("No runs yet. Try: farm run smoke")
    else:
        assessments = [assess_run(store, run) for run, _ in listed]
        print_table(
            ["run", "when", "library", "baseline", "suite", "result", "pass", "fail", "unchecked"],
            [
                [
                    str(one["run"]),
                    one["created"][5:16].replace("T", " "),
                    assessment.new.name,
                    assessment.old.title if assessment.old else "",
                    short_run_name(one["name"]),
                    assessment.outcome if one["state"] == statuses.RunState.DONE else one["state"],
                    one["counts"].get(statuses.Status.PASS, 0),
                    statuses.failed(one["counts"]),
                    statuses.unchecked(one["counts"]),
                ]
                for one, assessment in zip(entries, assessments, strict=True)
            ],
        )


@app.command(epilog=examples("farm report 12 --junit results.xml"))
@with_groups
def report(run: RunId, output: ReportOptions) -> None:
    """Show a stored run's report, and end with its exit status."""
    from farm.reports.document import report_of
    from farm.store.database import Store

    store = Store.open()
    output.emit(store, report_of(store, run))


@app.command(epilog=examples("farm compare 11 12", "farm compare v1.2 v1.3"))
@with_groups
def compare(
    old: Annotated[
        str,
        Argument(
            metavar="OLD",
            help="A run's id, or a version's label, commit or digest.",
            autocompletion=completion.runs,
        ),
    ],
    new: Annotated[str, Argument(metavar="NEW", help="The same.", autocompletion=completion.runs)],
    output: ReportOptions,
) -> None:
    """Show what is new, known and fixed between two runs or versions."""
    from farm.history.naming import baseline_named, results_named
    from farm.reports.comparing import report_between
    from farm.store.database import Store

    store = Store.open()
    output.emit(store, report_between(baseline_named(store, old), results_named(store, new)))


@app.command(epilog=examples("farm verdict", "farm verdict opsnn --against v1.2"))
@with_groups
def verdict(
    output: ReportOptions,
    name: Annotated[
        str | None, Argument(metavar="[NAME]", help="Default: the library that was tested last.")
    ] = None,
    against: Annotated[
        str | None,
        Option("--against", metavar="OLD", help="Default: the version's baseline, or the version before it."),
    ] = None,
) -> None:
    """Say whether a library's newest version can be released."""
    from farm.history.naming import baseline_named, history_named
    from farm.reports.comparing import report_between
    from farm.store.database import Store

    store = Store.open()
    history = history_named(store, name)
    new = history.newest
    old = history.baseline_of(new) if against is None else baseline_named(store, against)
    output.emit(store, report_between(old, new), as_release=True)


@app.command(epilog=examples("farm dashboard", "farm dashboard --port 9000"))
def dashboard(port: Port = 8501, address: Address = "127.0.0.1") -> None:
    """Serve only the dashboard."""
    from farm.cli.dashboard_server import command

    arguments = command(address, port)
    os.execv(arguments[0], arguments)
