"""`farm mutate` and `farm demo`, which both seed faults into copies of opsnn."""

import socket
import sys
from dataclasses import replace
from typing import Annotated

import typer
from typer import Option

from farm.cli.help import examples
from farm.cli.options import CaseOptions, Jobs, Json, Lib, Port, with_groups
from farm.cli.output import print_json, print_table

app = typer.Typer()


@app.command(epilog=examples("farm mutate --op softmax,sum --cases 300 --mutants 100"))
@with_groups
def mutate(
    which: CaseOptions,
    lib: Lib = "opsnn",
    mutants: Annotated[
        int, Option("--mutants", metavar="N", min=1, help="How many faults to seed, one at a time.")
    ] = 40,
    live_cases: Annotated[
        int,
        Option(
            "--live-cases",
            metavar="N",
            min=0,
            help="Extra cases, to check if an undetected fault is harmless.",
        ),
    ] = 2000,
    jobs: Jobs = None,
    json: Json = False,
) -> None:
    """Measure a suite by the faults in opsnn that it catches. Exits 1 if a seeded fault survives."""
    from farm.libraries.naming import snapshot_of
    from farm.mutation import campaign
    from farm.reports.text import printable
    from farm.runs import local
    from farm.settings import load_settings

    settings, selection = load_settings(), which.whole_selection()
    # A removed argument check shows only on a call that should be refused.
    selection = replace(selection, invalid=selection.invalid or not selection.suites)
    print("Running the cases on the unchanged library, to see what they reach.", file=sys.stderr)
    done = []
    for trial in campaign.trials(
        snapshot_of(lib, settings),
        selection,
        settings,
        count=mutants,
        live_cases=live_cases,
        jobs=jobs or local.cores(),
    ):
        done.append(trial)
        mutant = trial.mutant
        print(f"{len(done)}: {trial.result}: {mutant.fault} at {mutant.path}:{mutant.line}", file=sys.stderr)
    found = campaign.summary(done)
    if json:
        print_json(found)
    else:
        columns = ["mutants", "live", "caught", "by_time"]
        rows = [[name, *(score[one] for one in columns)] for name, score in found["categories"].items()]
        print_table(["category", *columns], rows)
        for one in found["survivors"]:
            print(
                printable(
                    "\nSurvived: {fault} at {at}\n  was: {was}\n  now: {now}\n  differs on: {case}".format(
                        **one
                    )
                )
            )
        share = f" ({found['share']:.1%})" if found["live"] else ""
        print(f"\nCaught {found['caught']} of {found['live']} live mutants{share}.")
    raise typer.Exit(1 if found["survivors"] else 0 if found["live"] else 3)


@app.command(epilog=examples("farm demo", "farm demo --json"))
def demo(
    port: Port = 8501,
    jobs: Jobs = None,
    json: Annotated[bool, Option("--json", help="Print the runs' ids, and start no dashboard.")] = False,
) -> None:
    """Test five versions with seeded faults, then serve the dashboard."""
    from farm.cli.progress import progress
    from farm.cli.reporting import dashboard
    from farm.compare.gate import Answer
    from farm.mutation.demo import submit_each
    from farm.reports import document
    from farm.runs import local
    from farm.store.database import Store

    store, ids = Store.open(), []
    for story, run in submit_each(store):
        with progress(store) as watch:
            local.work(store, run.id, jobs or local.cores(), watch)
        report = document.report_of(store, run.id)
        print(
            f"Run {run.id}, {report['library']['version']} ({story}). {report['verdict']['summary']}",
            file=sys.stderr,
        )
        if report["verdict"]["exit_status"] == Answer.UNKNOWN:
            raise typer.Exit(3)
        ids.append(run.id)
    if json:
        print_json({"runs": ids})
        return
    with socket.socket() as probe:
        if probe.connect_ex(("127.0.0.1", port)):
            dashboard(port)
    # Under compose the dashboard is up already.
    print(f"Port {port} is in use. If the dashboard is what serves it, open http://127.0.0.1:{port}")
