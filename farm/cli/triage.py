"""`farm findings` and `farm note`."""

from collections.abc import Collection
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Argument, Option

from farm.cli import completion
from farm.cli.help import examples
from farm.cli.options import FindingId, Json, OfRun, names_in, run_option
from farm.cli.output import print_json, print_table
from farm.errors import UsageError

if TYPE_CHECKING:
    from farm.compare.findings import FindingInVersion
    from farm.compare.version_results import VersionResults
    from farm.store.database import Store

    # A version, what it is compared with, and its findings.
    Listing = tuple[VersionResults, VersionResults | None, list[FindingInVersion]]

app = typer.Typer()
SUMMARY_SHOWN = 90


def _among(option: str, given: list[str] | None, known: Collection[str]) -> list[str]:
    import cases

    names = [name.lower().replace("-", " ") for name in names_in(option, given) or ()]
    for name in set(names).difference(known):
        raise UsageError(cases.unknown(option.lstrip("-"), name, [one.replace(" ", "-") for one in known]))
    return names


@app.command(
    "findings",
    epilog=examples(
        "farm findings",
        "farm findings --state new --owner nobody",
        "farm findings opsnn --all --op softmax --json",
    ),
)
def list_findings(
    name: Annotated[str | None, Argument(metavar="[NAME]", help="A library. Default: each one.")] = None,
    op: Annotated[
        list[str] | None,
        Option(
            "--op", metavar="A,B", help="Operators, families or globs.", autocompletion=completion.operators
        ),
    ] = None,
    kind: Annotated[
        list[str] | None, Option("--kind", metavar="A,B", help="Such as wrong, crash or slower.")
    ] = None,
    state: Annotated[
        list[str] | None, Option("--state", metavar="A,B", help="Such as new, known, fixed or waived.")
    ] = None,
    owner: Annotated[str, Option("--owner", metavar="NAME", help="A name, or nobody.")] = "",
    search: Annotated[
        str, Option("--search", metavar="WORDS", help="Search the id, the description and the notes.")
    ] = "",
    run: Annotated[int | None, run_option("--run", "List the findings of this run.")] = None,
    every: Annotated[
        bool, Option("--all", help="List the findings of all versions, each as last seen.")
    ] = False,
    json: Json = False,
) -> None:
    """List the newest version's findings, the worst first."""
    from cases.statuses import FINDING_KINDS
    from farm.compare.findings import State
    from farm.history.finding_lists import FindingFilter
    from farm.reports.comparing import entries_of
    from farm.store.database import Store

    if run is not None and (name or every):
        raise UsageError("--run names one library and version already: give it without NAME and --all")
    kinds, states = _among("--kind", kind, FINDING_KINDS), _among("--state", state, list(State))
    wanted = FindingFilter(names_in("--op", op) or (), kinds, states, owner.strip(), search)
    entries: list[dict[str, Any]] = []
    total = 0
    for new, old, found in _listings(Store.open(), name, run, every=every):
        total += len(found)
        shown = wanted.select(found)
        entries += [
            {"library": one.tested.version.library, "version": one.tested.title, "state": one.state, **entry}
            for one, entry in zip(shown, entries_of(shown, old, new), strict=True)
        ]
    if json:
        print_json({"findings": entries})
    elif entries:
        _print_findings(entries, every=every)
    else:
        print("No finding matches." if total else "No findings.")


def _listings(store: "Store", library: str | None, run_id: int | None, *, every: bool) -> "list[Listing]":
    from farm.compare.assessment import assess, assess_run
    from farm.history import finding_history
    from farm.history.naming import history_named
    from farm.history.versions import libraries
    from farm.store import runs

    if run_id is not None:
        assessments = [assess_run(store, runs.get(store, run_id))]
    else:
        histories = [history_named(store, one) for one in ([library] if library else libraries(store))]
        if every:
            return [(one.newest, None, finding_history.of_library(one)) for one in histories]
        assessments = [assess(one.newest, one.baseline_of(one.newest)) for one in histories]
    return [(one.new, one.old, one.findings) for one in assessments]


def _print_findings(entries: list[dict[str, Any]], *, every: bool) -> None:
    from farm.wording import clipped

    # A finding that was fixed long ago would read as "new", which it was when it was last seen.
    state, version = ([], "last seen in") if every else (["state"], "version")
    shown = [
        one
        | {version: f"{one['library']} {one['version']}", "summary": clipped(one["summary"], SUMMARY_SHOWN)}
        for one in entries
    ]
    columns = ["id", *state, "kind", "cases", version, "owner", "ticket", "summary"]
    columns = [name for name in columns if any(name in one for one in shown)]
    print_table(columns, [[one.get(name, "") for name in columns] for one in shown])


@app.command(epilog=examples("farm note softmax-3fa9c1 --ticket https://example.org/issues/42 --owner Mei"))
def note(
    finding: FindingId,
    ticket: Annotated[
        str | None, Option("--ticket", metavar="URL", help="Where it is tracked. An empty text removes it.")
    ] = None,
    owner: Annotated[
        str | None, Option("--owner", metavar="NAME", help="Who works on it. An empty text removes it.")
    ] = None,
    run: OfRun = None,
) -> None:
    """Record a finding's owner and ticket. Unlike a waiver, this changes no verdict."""
    from farm.reports.text import printable
    from farm.store import findings
    from farm.store.database import Store
    from farm.triage import notes
    from farm.triage.notes import Topic

    given = {
        topic: text for topic, text in {Topic.OWNER: owner, Topic.TICKET: ticket}.items() if text is not None
    }
    if not given:
        raise UsageError("there is nothing to record: give --owner NAME, --ticket URL, or both")
    store = Store.open()
    notes.record(store, *findings.latest(store, finding, run), given)
    said = (f"{topic} {text}" if text.strip() else f"no {topic}" for topic, text in given.items())
    print(printable(f"{finding} now has {' and '.join(said)}"))
