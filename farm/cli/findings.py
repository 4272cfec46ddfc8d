"""`farm repro` and `farm bisect`: a finding's example, run again."""

import re
import sys
from pathlib import Path
from textwrap import shorten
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
    from farm.triage.bisection import Bisection, Trial
    from farm.triage.replaying import Replay
    from farm.triage.stored_finding import StoredFinding

app = typer.Typer()
MESSAGE_SHOWN = 50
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
    """Replay one finding. Exits 1 if the example fails, and 3 if that version cannot be run."""
    from cases import Case
    from farm.libraries.naming import snapshot_of
    from farm.reports.text import printable
    from farm.results.statuses import UNCHECKED
    from farm.store.database import Store
    from farm.triage.matching import evidence_of
    from farm.triage.replaying import Presence, Replayer
    from farm.triage.stored_finding import StoredFinding

    stored = StoredFinding.of(Store.open(), finding, run, against)
    snapshot = stored.bad if lib is None else snapshot_of(lib, stored.store.settings, newer=stored.bad)
    if pytest:
        _write_test(pytest, stored, snapshot)
    replayer = Replayer(stored.finding, stored.host_factory(stored.good) if stored.good else None)
    given = {"--lib": lib, "--run": run, "--against": against}
    again = ["repro", finding, "--debug", *(f"{name}={value}" for name, value in given.items() if value)]
    replay = _debug(stored, snapshot, again) if debug else replayer.replay(stored.host_factory(snapshot))
    result, title = replay.result, f"{snapshot.library} {snapshot.title}"
    fails = replay.presence is not Presence.ABSENT
    is_unchecked = not fails and result is not None and result.status in UNCHECKED
    evidence = evidence_of(result) if result and fails else {}
    if json:
        facts = {
            "finding": finding,
            "library": title,
            "reproduced": replay.presence is Presence.PRESENT,
            "message": replay.message,
            "status": result and result.status,
            "example": stored.finding.example,
        }
        print_json(facts | evidence)
    else:
        print(printable(f"{Case.from_json(stored.finding.example).describe()}\n{replay.message}"))
        for line in result.worst.lines if result else ():
            print(printable(f"  at {line}"))
        _print_values(evidence.get("values", {}))
        conclusions = {
            Presence.PRESENT: f"Reproduced on {title}.",
            Presence.ABSENT: f"Not checked on {title}." if is_unchecked else f"Not reproduced on {title}.",
            Presence.UNKNOWN: f"{title} fails in another way.",
        }
        print(printable(conclusions[replay.presence]))
    raise typer.Exit(1 if fails else 3 if is_unchecked else 0)


def _write_test(path: Path, stored: "StoredFinding", snapshot: "Snapshot") -> None:
    from farm.reports.standalone import source_of_test

    if path.exists():
        raise UsageError(f"{path} exists: name a new file")
    source = source_of_test(stored, snapshot)
    with writing(path) as file:
        file.write(source)
    print(f"Wrote {path}.", file=sys.stderr)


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


def _debug(stored: "StoredFinding", snapshot: "Snapshot", arguments: list[str]) -> "Replay":
    from farm.ascendc.debugging import gdb_command, in_process
    from farm.libraries.installing import in_folder, install, working_folder
    from farm.results.statuses import FindingKind
    from farm.triage.replaying import replay_failure

    if stored.finding.kind == FindingKind.SLOWER:
        raise UsageError("--debug replays failures; for a slowdown use `farm profile`")
    installation = install(snapshot, stored.store.settings)
    # An editor's breakpoints are set in the user's own files, not in the snapshot's copies.
    if folder := working_folder(snapshot):
        installation = in_folder(installation, snapshot, folder)
    if command := gdb_command(snapshot, installation, arguments):
        print(f"To stop where the kernel starts, and at each hazard:\n{command}", file=sys.stderr)
    return replay_failure(stored.finding, in_process(installation, stored.options.configure))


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
        Option(
            "--good", "--baseline", metavar="[PATH@]REF", help="Default: the baseline, or the first commit."
        ),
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
    """Find the commit or version that introduced a finding. Exits 3 if it cannot be found."""
    from farm.libraries.installing import install
    from farm.reports.text import printable
    from farm.store.database import Store
    from farm.triage import bisection, candidates, notes
    from farm.triage.stored_finding import StoredFinding

    stored = StoredFinding.of(Store.open(), finding, run, against)
    if versions:
        # A comma before an operator belongs to a requirement, as in numpy>=1.20,<2.
        names = [name.strip() for text in versions for name in re.split(r",(?!\s*[<>=!~])", text)]
        choices = candidates.named_versions(stored, list(filter(None, names)))
    else:
        # In another environment, its commits would not be the versions that the finding is about.
        install(stored.bad, stored.store.settings)
        choices = candidates.history_of(stored, good, bad)
    found = bisection.bisect(stored, choices, _print_trial)
    if found.first_bad and found.last_good and not found.fix and against is None:
        notes.record(stored.store, stored.finding, stored.run, {notes.Topic.SINCE: found.first_bad.name})
    if json:
        print_json({"finding": stored.finding.id} | _bisection_json(found))
    else:
        print(printable(_bisection_text(found)))
    raise typer.Exit(0 if found.first_bad and found.last_good else 3)


def _print_trial(trial: "Trial") -> None:
    from farm.reports.text import printable
    from farm.triage.replaying import Presence

    word = {Presence.PRESENT: "bad", Presence.ABSENT: "good", Presence.UNKNOWN: "skipped"}[
        trial.replay.presence
    ]
    why = trial.replay.message.partition("\n")[0]
    # The finding has told what is wrong with a bad version, but not why another was skipped.
    if trial.replay.presence is Presence.PRESENT:
        why = shorten(why, MESSAGE_SHOWN, placeholder=" ...")
    print(printable(f"{trial.version.title}: {word} ({why})"), file=sys.stderr)


def _bisection_json(found: "Bisection") -> dict[str, object]:
    return {
        "first_bad": found.first_bad and found.first_bad.name,
        "commit": (found.first_bad and found.first_bad.snapshot.commit) or None,
        "last_good": found.last_good and found.last_good.name,
        "fixed_by": found.fix and found.fix.name,
        "undecided": [one.name for one in found.undecided],
        "tried": [
            {"version": one.version.name, "bad": one.replay.presence.value, "reading": one.replay.message}
            for one in found.trials
        ],
    }


def _bisection_text(found: "Bisection") -> str:
    from farm.triage.replaying import Presence

    if found.first_bad and found.fix:
        text = f"Fixed by: {found.fix.title}\nLast bad: {found.first_bad.title}"
    elif found.first_bad and found.last_good:
        text = f"First bad: {found.first_bad.title}\nLast good: {found.last_good.title}"
    elif found.first_bad:
        text = f"It is already in {found.first_bad.title}, the oldest version that could be tried."
    elif any(one.replay.presence is Presence.ABSENT for one in found.trials):
        text = "None of the versions that could be tried has it."
    else:
        text = "None of these versions could be tried."
    if found.undecided:
        text += f"\nNot tested, and may be the cause: {', '.join(one.title for one in found.undecided)}"
    return text
