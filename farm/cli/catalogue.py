"""`farm ops` and `farm check`: what can be tested, and what a suite would test."""

from collections import Counter
from typing import Annotated, Any

import typer
from typer import Argument, Option

from farm.cli.options import CaseOptions, Json, Specs, read_specs, with_groups
from farm.cli.output import print_json, print_table
from farm.errors import UsageError

app = typer.Typer()
ROWS_SHOWN = 40


@app.command(epilog="Example: farm ops norm 'foreach_*'")
def ops(
    names: Annotated[list[str] | None, Argument(help="Operators, families or globs. Default: all.")] = None,
    spec: Specs = None,
    json: Json = False,
) -> None:
    """List the operators that the farm has references for."""
    import cases

    read_specs(spec)
    specs = [cases.specs()[name] for name in (cases.select_ops(names) if names else cases.operators())]
    specs.sort(key=lambda one: (one.family, one.name))
    if json:
        fields = ("name", "family", "dtypes", "summary")
        print_json({"operators": [{name: getattr(one, name) for name in fields} for one in specs]})
    else:
        print_table(["operator", "family", "summary"], [[one.name, one.family, one.summary] for one in specs])


@app.command(
    epilog="Examples:\n\n\b\nfarm check my-suite.yaml\nfarm check ops-nn --max-elements 100000 --json"
)
@with_groups
def check(
    which: CaseOptions,
    each: Annotated[bool, Option("--list", help="Show every case, generated ones too.")] = False,
    json: Json = False,
) -> None:
    """Read suites and list their cases without running them."""
    from farm import planning
    from farm.reports.text import printable

    if not (which.suites or which.op):
        raise UsageError("name a suite, as in: farm check smoke")
    selection = which.selection()
    generations, listed = planning.generations(selection), planning.listed(selection)
    by_op: dict[str, Counter[str]] = {}
    for generation in generations:
        by_op.setdefault(generation.op, Counter())["runnable"] += generation.count
    for case in listed:
        by_op.setdefault(case.op, Counter())[case.excuse[0] if case.excuse else "runnable"] += 1
    counts = sum(by_op.values(), Counter())
    reasons = Counter(case.excuse for case in listed if case.excuse).most_common()
    shown = [*(case for one in generations if each for case in one.cases(0, one.count)), *listed]
    if json:
        print_json(
            {
                "total": counts.total(),
                "counts": counts,
                "operators": by_op,
                "missing": [{"status": status, "reason": why, "cases": n} for (status, why), n in reasons],
                "generated": [generation.to_json() for generation in generations],
                "cases": [case.to_json() for case in shown],
            }
        )
        return
    if each or len(shown) <= ROWS_SHOWN:
        for case in shown:
            parts = [case.name, case.describe(), case.excuse and "- {}: {}".format(*case.excuse)]
            print(printable(" ".join(filter(None, parts))))
    columns = [status for status in ("runnable", "unsupported", "skipped") if counts[status]]
    largest = sorted(by_op, key=lambda op: -by_op[op].total())
    _print_most(["operator", *columns], [[op, *(by_op[op][one] or "" for one in columns)] for op in largest])
    _print_most(["cases", "status", "why"], [[count, *excuse] for excuse, count in reasons])
    print(
        f"\n{counts.total():,} cases" + "".join(f", {counts[status]:,} {status}" for status in columns) + "."
    )


def _print_most(columns: list[str], rows: list[list[Any]]) -> None:
    if rows:
        print()
        print_table(columns, rows[:ROWS_SHOWN])
    if len(rows) > ROWS_SHOWN:
        print(f"and {len(rows) - ROWS_SHOWN} more: see --json")
