"""`farm ops` and `farm check`: what can be tested, and what a suite would test."""

import sys
from collections import Counter
from itertools import groupby
from json import dumps
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Argument, Option

from farm.cli import completion
from farm.cli.help import examples
from farm.cli.options import CaseOptions, Json, Specs, names_in, read_specs, with_groups
from farm.cli.output import ending_on_broken_files, print_json, print_table
from farm.errors import UsageError

if TYPE_CHECKING:
    from cases import Spec
    from farm.runs.request import Selection

app = typer.Typer()
ROWS_SHOWN = 40


@app.command(epilog=examples("farm ops", "farm ops softmax", "farm ops norm 'foreach_*'"))
def ops(
    names: Annotated[
        list[str] | None,
        Argument(
            metavar="NAME",
            help="Operators, families or globs, to show with their inputs, attributes and dtypes.",
            autocompletion=completion.operators,
        ),
    ] = None,
    spec: Specs = None,
    json: Json = False,
) -> None:
    """List the operators that the farm has references for."""
    import cases

    read_specs(spec)
    names = names_in("NAME", names)
    specs = [cases.specs()[name] for name in (cases.select_ops(names) if names else cases.operators())]
    specs.sort(key=lambda one: (one.family, one.name))
    if json:
        print_json({"operators": [_described(one) for one in specs]})
    elif names:
        print("\n\n".join(_in_words(_described(one)) for one in specs))
    else:
        _print_all(specs)
        print("\n`farm ops NAME` shows an operator's inputs, attributes and dtypes.")


def _print_all(specs: list["Spec"]) -> None:
    """In a pipe a line for each, to search. A terminal would wrap those over some thirty screens."""
    if sys.stdout.isatty():
        families = groupby(specs, key=lambda one: one.family)
        rows = [[family, ", ".join(one.name for one in members)] for family, members in families]
        print_table(["family", "operators"], rows)
    else:
        print_table(["operator", "family", "summary"], [[one.name, one.family, one.summary] for one in specs])


def _described(spec: "Spec") -> dict[str, Any]:
    """`[]` marks a list of tensors, and `?` an input that may be left off."""
    return {name: getattr(spec, name) for name in ("name", "family", "dtypes", "summary")} | {
        "inputs": [one.name + "[]" * one.is_list + "?" * (not one.required) for one in spec.inputs],
        "attrs": [
            name if one.required else f"{name}={dumps(one.default)}" for name, one in spec.attrs.items()
        ],
    }


def _in_words(described: dict[str, Any]) -> str:
    lists = [
        f"  {key}: {', '.join(described[key])}" for key in ("inputs", "attrs", "dtypes") if described[key]
    ]
    return "\n".join(["{name} ({family}): {summary}".format(**described), *lists])


@app.command(epilog=examples("farm check my-suite.yaml", "farm check ops-nn --max-elements 100000 --json"))
@with_groups
def check(
    which: CaseOptions,
    each: Annotated[bool, Option("--list", help="Show every case, generated ones too.")] = False,
    json: Json = False,
) -> None:
    """Read suites and list their cases without running them."""
    if not (which.suites or which.op):
        raise UsageError("name a suite, as in: farm check smoke")
    selection = which.selection()
    with ending_on_broken_files(selection.broken_files):
        _show_cases(selection, each=each, json=json)


def _show_cases(selection: "Selection", *, each: bool, json: bool) -> None:
    from cases.statuses import UNCHECKED
    from farm.reports.text import printable
    from farm.runs import selecting
    from farm.wording import several

    generations, listed = selecting.generations(selection), selecting.listed(selection)
    by_op: dict[str, Counter[str]] = {}
    for generation in generations:
        by_op.setdefault(generation.op, Counter())["runnable"] += generation.count
    for case in listed:
        by_op.setdefault(case.op, Counter())[case.skip_reason.status if case.skip_reason else "runnable"] += 1
    counts = sum(by_op.values(), Counter())
    reasons = Counter(case.skip_reason for case in listed if case.skip_reason).most_common()
    shown = [*(case for one in generations if each for case in one.cases(0, one.count)), *listed]
    if json:
        print_json(
            {
                "total": counts.total(),
                "counts": counts,
                "operators": by_op,
                "missing": [{"status": why.status, "reason": why.message, "cases": n} for why, n in reasons],
                "passed_over": [
                    {"file": one.file, "reason": one.problem}
                    for suite in selection.suites
                    for one in suite.passed_over
                ],
                "broken_files": selection.broken_files,
                "generated": [generation.to_json() for generation in generations],
                "cases": [case.to_json() for case in shown],
            }
        )
        return
    for note in selection.passed_over_notes():
        print(printable(f"{note}."))
    if not counts:
        print(f"0 cases: {selecting.why_no_case(selection)}.")
        return
    if each or len(shown) <= ROWS_SHOWN:
        for case in shown:
            why = case.skip_reason
            parts = [case.name, case.describe(), f"- {why.status}: {why.message}" if why else ""]
            print(printable(" ".join(filter(None, parts))))
    columns = [status for status in ("runnable", *UNCHECKED) if counts[status]]
    largest = sorted(by_op, key=lambda op: -by_op[op].total())
    _print_most(["operator", *columns], [[op, *(by_op[op][one] or "" for one in columns)] for op in largest])
    _print_most(["cases", "status", "why"], [[count, why.status, why.message] for why, count in reasons])
    tally = [
        several(counts.total(), "case"),
        *(f"{counts[status]:,} {status}" for status in columns),
    ]
    print(f"\n{', '.join(tally)}.")


def _print_most(columns: list[str], rows: list[list[Any]]) -> None:
    if rows:
        print()
        print_table(columns, rows[:ROWS_SHOWN])
    if len(rows) > ROWS_SHOWN:
        print(f"and {len(rows) - ROWS_SHOWN} more: see --json")
