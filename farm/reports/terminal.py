"""The report for a person at a terminal."""

import re
from collections import Counter
from typing import Any

from rich.console import Console
from rich.padding import Padding
from rich.text import Text

from cases import Case
from farm import statuses
from farm.reports.document import Report, exit_status, remarks, verdict
from farm.reports.text import printable, table
from farm.wording import several

OPERATORS_SHOWN = 30
FINDINGS_SHOWN = 25
REASONS_SHOWN = 10
_STYLE = {0: "bold green", 1: "bold red", 3: "bold yellow"}


def title_of(library: dict[str, Any]) -> str:
    digest = library["digest"][:8]
    return f"{library['name']} {library['version']}" + (
        "" if library["version"] == digest else f" ({digest})"
    )


def show(report: Report, out: Console) -> None:
    against = f" against {title_of(report['baseline'])}" if report["baseline"] else ""
    out.print(
        printable(f"Run {report['run']}: {report['name']} on {title_of(report['library'])}{against}"),
        style="bold",
    )
    _show_operators(report, out)
    _show_unchecked(report, out)
    for finding in report["findings"][:FINDINGS_SHOWN]:
        show_finding(finding, out)
    lines = remarks(report)
    if (hidden := len(report["findings"]) - FINDINGS_SHOWN) > 0:
        lines.insert(0, f"{hidden} more findings: farm report {report['run']} --json")
    if lines:
        out.print(printable("\n" + "\n".join(lines)))
    out.print(printable(f"\n{verdict(report)}"), style=_STYLE[exit_status(report)])


def _show_operators(report: Report, out: Console) -> None:
    operators, present = report["operators"], list(report["counts"])
    if not operators:
        return
    shown = list(operators)
    if len(shown) > OPERATORS_SHOWN:
        shown = sorted(
            (op for op in shown if statuses.failed(operators[op])),
            key=lambda op: -statuses.failed(operators[op]),
        )
        shown = shown[:OPERATORS_SHOWN]
    rows = [[op, *(operators[op].get(status, "") for status in present)] for op in shown]
    if len(operators) > 1:
        rows.append([f"all {len(operators)}", *report["counts"].values()])
    out.print("", table(["operator", *present], rows))


def _show_unchecked(report: Report, out: Console) -> None:
    reasons: Counter[tuple[str, str]] = Counter()
    for one in report["unchecked"]:
        reasons[one["status"], one["reason"]] += one["cases"]
    if reasons:
        rows = [[count, status, reason] for (status, reason), count in reasons.most_common(REASONS_SHOWN)]
        if len(reasons) > REASONS_SHOWN:
            rest = reasons.total() - sum(count for _, count in reasons.most_common(REASONS_SHOWN))
            rows.append([rest, "", f"{len(reasons) - REASONS_SHOWN} other reasons: see --json or --csv"])
        out.print("", table(["cases", "not checked", "why"], rows))


def finding_details(finding: dict[str, Any]) -> list[tuple[str, str]]:
    example = Case.from_json(finding["example"]).describe() if finding["example"] else ""
    details = [
        ("likely cause", finding.get("likely_cause", "")),
        ("example", example),
        ("at", ", ".join(finding["lines"])),
        ("since", re.sub(r"^([0-9a-f]{12})[0-9a-f]{28}$", r"\1", finding.get("since", ""))),
        ("replay", finding["repro"]),
    ]
    return [(label, text) for label, text in details if text]


def show_finding(finding: dict[str, Any], out: Console) -> None:
    kind = " ".join(filter(None, [finding["change"], finding["kind"]]))
    style = {"fixed": "green", "known": "yellow"}.get(finding["change"], "red")
    cases = several(finding["cases"], "case")
    out.print(Text.assemble("\n", (printable(finding["id"]), "bold"), "  ", (kind, style), f", {cases}"))
    for line in [finding["summary"], *(f"{label}: {text}" for label, text in finding_details(finding))]:
        out.print(Padding(Text(printable(line)), (0, 0, 0, 2), expand=False))
