"""`farm repro` and `farm bisect`: a finding's example, run again."""

import re
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Option

from farm.cli import completion
from farm.cli.help import examples
from farm.cli.options import FindingId, Json, OfRun, run_option
from farm.cli.output import print_json, print_table, writing
from farm.errors import UsageError

if TYPE_CHECKING:
    from farm.libraries.snapshot import Snapshot
    from farm.triage.probe import Reading
    from farm.triage.subject import Subject

app = typer.Typer()
Against = Annotated[int | None, run_option("--against", "For a finding of `farm compare`: the older run.")]


@app.command(
    epilog=examples(
        "farm repro softmax-3fa9c1",
        "farm repro softmax-3fa9c1 --lib . --debug",
        "farm repro softmax-3fa9c1 --pytest test_tail.py",
    )
)
def repro(
    finding: FindingId,
    lib: Annotated[
        str | None,
        Option(
            "--lib",
            metavar="LIB",
            help="Default: the version that had it.",
            autocompletion=completion.libraries,
        ),
    ] = None,
    run: OfRun = None,
    against: Against = None,
    pytest: Annotated[
        Path | None, Option("--pytest", metavar="FILE", help="Write a standalone test.")
    ] = None,
    debug: Annotated[bool, Option("--debug", help="Run in this process, so that breakpoints stop.")] = False,
    json: Json = False,
) -> None:
    """Replay one finding. Exits 1 if the example fails."""
    from cases import Case
    from farm.libraries.naming import snapshot_of
    from farm.reports.text import printable
    from farm.results.statuses import UNCHECKED
    from farm.store.database import Store
    from farm.triage.probe import Probe
    from farm.triage.study import evidence_of
    from farm.triage.subject import Subject

    subject = Subject.of(Store.open(), finding, run, against)
    snapshot = subject.bad if lib is None else snapshot_of(lib, subject.store.settings)
    if pytest:
        from farm.reports.standalone import source_of_test

        if pytest.exists():
            raise UsageError(f"{pytest} exists: name a new file")
        source = source_of_test(subject, snapshot)
        with writing(pytest) as file:
            file.write(source)
        print(f"Wrote {pytest}.", file=sys.stderr)
    reference = subject.hosts_of(subject.good) if subject.good else None
    reading = (
        _debug(subject, snapshot)
        if debug
        else Probe(subject.finding, reference).read(subject.hosts_of(snapshot))
    )
    outcome, title = reading.outcome, f"{snapshot.library} {snapshot.title}"
    evidence = evidence_of(outcome) if outcome and reading.present is not False else {}
    if json:
        facts = {
            "finding": finding,
            "library": title,
            "reproduced": bool(reading.present),
            "message": reading.text,
        }
        print_json(
            facts | {"status": outcome and outcome.status, "example": subject.finding.example} | evidence
        )
    else:
        print(printable(f"{Case.from_json(subject.finding.example).describe()}\n{reading.text}"))
        for line in outcome.worst.lines if outcome else ():
            print(printable(f"  at {line}"))
        _print_values(evidence.get("values", {}))
        said = {True: "Reproduced on {}.", False: "Not reproduced on {}.", None: "{} fails in another way."}
        print(printable(said[reading.present].format(title)))
    unchecked = outcome is not None and outcome.status in UNCHECKED
    raise typer.Exit(1 if reading.present is not False else 3 if unchecked else 0)


def _print_values(values: dict[str, Any]) -> None:
    if worst := values.get("worst"):
        columns = {"expected": ".9g", "actual": ".9g", "bound": ".2g"}
        rows = [
            [
                row["index"],
                *(format(row[name], style * isinstance(row[name], float)) for name, style in columns.items()),
            ]
            for row in worst
        ]
        print_table(["index", *columns], rows)


def _debug(subject: "Subject", snapshot: "Snapshot") -> "Reading":
    from farm.host.in_process import InProcess
    from farm.libraries.installing import in_folder, install, working_folder
    from farm.triage.probe import replay

    if subject.finding.kind == "slower":
        raise UsageError("--debug replays failures; for a slowdown use `farm profile`")
    installation = install(snapshot, subject.store.settings)
    # An editor's breakpoints are set in the user's own files, not in the snapshot's copies.
    if folder := working_folder(snapshot):
        installation = in_folder(installation, snapshot, folder)
    return replay(subject.finding, InProcess(installation, subject.options.configure))


@app.command(
    epilog=examples(
        "farm bisect softmax-3fa9c1",
        "farm bisect softmax-3fa9c1 --good v1.0 --bad main",
        "farm bisect clamp-52e0aa --versions 1.17.3,1.18.1,1.19.2",
    )
)
def bisect(
    finding: FindingId,
    good: Annotated[
        str | None,
        Option("--good", "--baseline", metavar="[PATH@]REF", help="Default: the baseline, or the root."),
    ] = None,
    bad: Annotated[
        str | None, Option("--bad", "--lib", metavar="[PATH@]REF", help="Default: the version that had it.")
    ] = None,
    versions: Annotated[
        list[str] | None,
        Option("--versions", metavar="A,B", help="Libraries or release numbers, oldest first."),
    ] = None,
    run: OfRun = None,
    against: Against = None,
    json: Json = False,
) -> None:
    """Find the commit or version that brought a finding. Exits 3 if it cannot be told."""
    from farm.reports.text import printable
    from farm.store import findings
    from farm.store.database import Store
    from farm.triage import bisection
    from farm.triage.subject import Subject

    subject = Subject.of(Store.open(), finding, run, against)
    if versions:
        # A comma before an operator belongs to a requirement, as in numpy>=1.20,<2.
        names = [
            name.strip() for text in versions for name in re.split(r",(?!\s*[<>=!~])", text) if name.strip()
        ]
        line = bisection.named_versions(subject, names)
    else:
        line = bisection.history_of(subject, good, bad)
    found = bisection.bisect(subject, line, lambda step: print(printable(step), file=sys.stderr))

    def title(name: str) -> str:
        return next(one.title for one in line if one.name == name)

    if found["first_bad"] and found["last_good"]:
        if against is None:
            findings.note_origin(subject.store, subject.finding, found["first_bad"])
        said = f"First bad: {title(found['first_bad'])}\nLast good: {title(found['last_good'])}"
    elif found["first_bad"]:
        said = f"It is already in {title(found['first_bad'])}, the oldest version that could be tried."
    else:
        said = "None of these versions has it."
    if found["undecided"]:
        said += f"\nCould not be tried, and may be the cause: {', '.join(map(title, found['undecided']))}"
    if json:
        print_json(found)
    else:
        print(printable(said))
    raise typer.Exit(0 if found["first_bad"] and found["last_good"] else 3)
