"""`farm profile` and `farm tune`: simulated time, its causes, and tiling that takes less of it."""

import sys
from json import dumps
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Option

from farm.cli.help import examples
from farm.cli.options import CaseOptions, Json, Lib, with_groups
from farm.cli.output import loading, print_json, require_writable, writing
from farm.errors import UsageError

if TYPE_CHECKING:
    from cases import Case
    from farm.host.host import Host
    from farm.profiling.measuring import Profile

app = typer.Typer()
COSTLIEST = 10
LONGEST_TRACE = 500_000  # instructions


@app.command(
    epilog=examples(
        "farm profile shapes.yaml", "farm profile shapes.yaml --trace trace.json --csv op_summary.csv"
    )
)
@with_groups
def profile(
    which: CaseOptions,
    lib: Lib = "opsnn",
    trace: Annotated[
        Path | None, Option("--trace", metavar="FILE", help="Write the slowest case's trace, for Perfetto.")
    ] = None,
    csv: Annotated[
        Path | None, Option("--csv", metavar="FILE", help="Write a row for each case, as msprof does.")
    ] = None,
    json: Json = False,
) -> None:
    """Show the simulated time of each case, and its bottleneck."""
    from farm import chips
    from farm.profiling import diagnosis, exports, measuring, terminal

    require_writable([trace, csv])
    todo, host = _cases_and_host(which, lib)
    with host:
        profiles = list(measuring.measure(todo, measuring.Configured(host)))
        timed = [index for index, one in enumerate(profiles) if one.time_us is not None]
        timed.sort(key=lambda index: profiles[index].time_us or 0, reverse=True)
        if trace and timed:
            _write_trace([profiles[index] for index in timed], host, trace)
    if csv:
        with writing(csv) as file:
            exports.write_msprof_csv(profiles, file)
    known = {name: chips.read_chip(name) for name in {case.chip or which.chip for case in todo}}
    rows = [
        _row(one) | one.report.to_json() | diagnosis.figures(one.report, known[one.case.chip or which.chip])
        for one in profiles
    ]
    total = sum(one.time_us or 0 for one in profiles)
    document = {"chip": which.chip, "total_time_us": total, "costliest": timed[:COSTLIEST], "cases": rows}
    (print_json if json else terminal.show_profile)(document)
    raise typer.Exit(_exit_status(rows))


def _write_trace(ranked: list["Profile"], host: "Host", path: Path) -> None:
    from farm.profiling import exports, measuring
    from farm.reports.text import printable

    short = [one.case for one in ranked if one.report.count("instructions") <= LONGEST_TRACE]
    if not short:
        raise UsageError(f"--trace takes a case of at most {LONGEST_TRACE:,} instructions: add a smaller one")
    [traced] = measuring.measure(short[:1], measuring.Configured(host, {"trace": True}))
    if traced.report.trace is None:
        raise UsageError("--trace: the library's report has no trace")
    with writing(path) as file:
        file.write(dumps(exports.perfetto(traced)))
    print(printable(f"Wrote the trace of {traced.case.describe()} to {path}."), file=sys.stderr)


@app.command(epilog=examples("farm tune shapes.yaml --lib ."))
@with_groups
def tune(which: CaseOptions, lib: Lib = "opsnn", json: Json = False) -> None:
    """Search tile size, buffer depth and core count for each case. Exits 1 if a tiling breaks a kernel."""
    from rich.progress import track

    from farm import chips
    from farm.profiling import terminal, tuning
    from farm.reports.text import console

    todo, host = _cases_and_host(which, lib)
    status, rows = console(stderr=True), []
    with host:
        for case in track(todo, "tuning", console=status, transient=True, disable=not status.is_terminal):
            tuned = tuning.tune(case, host, chips.read_chip(case.chip or which.chip))
            found = {
                name: getattr(tuned, name)
                for name in ("time_us", "gain", "tiling", "check", "tried", "rejected")
            }
            rows.append(_row(tuned.own) | {"default_time_us": tuned.own.time_us} | found)
    (print_json if json else terminal.show_tuning)({"chip": which.chip, "cases": rows})
    raise typer.Exit(_exit_status(rows))


def _cases_and_host(which: CaseOptions, lib: str) -> tuple[list["Case"], "Host"]:
    from farm.libraries.naming import snapshot_of
    from farm.profiling import measuring
    from farm.runs import selecting
    from farm.settings import load_settings

    if not (which.suites or which.op):
        raise UsageError("name a suite, or operators with --op")
    with loading():
        library = snapshot_of(lib, load_settings())
    selection = which.whole_selection(library.specs)
    if not (found := selecting.every_case(selection)):
        print(f"farm: {selecting.why_no_case(selection)}", file=sys.stderr)
    with loading():
        return found, measuring.timing_host(library, which.chip)


def _row(one: "Profile") -> dict[str, Any]:
    named = {"op": one.case.op, "name": one.case.name, "case": one.case.describe()}
    return named | {
        "time_us": None,
        "cycles": one.report.cycles,
        "status": one.status or None,
        "reason": one.reason or None,
    }


def _exit_status(rows: list[dict[str, Any]]) -> int:
    from farm.results.statuses import UNCHECKED

    if any(row.get("rejected") or row["status"] not in (None, *UNCHECKED) for row in rows):
        return 1
    return 0 if any(row["time_us"] is not None for row in rows) else 3
