"""The report for a person at a terminal."""

import re
from collections import Counter

from rich.console import Console
from rich.padding import Padding
from rich.text import Text

from cases import Case
from farm.compare.gate import Answer
from farm.reports.document import (
    FindingEntry,
    LibraryEntry,
    Report,
    UncheckedEntry,
    caveats,
    label_of,
    remarks,
)
from farm.reports.text import printable, table
from farm.results import statuses
from farm.results.statuses import Change
from farm.wording import COMMIT_SHOWN, several, short_commit, short_run_name, some_names

OPERATORS_SHOWN = 30
FINDINGS_SHOWN = 25
REASONS_SHOWN = 10
OTHER_CHECKS_SHOWN = 4
_STYLE = {Answer.PASS: "bold green", Answer.FAIL: "bold red", Answer.UNKNOWN: "bold yellow"}
_CHANGE_STYLE: dict[str | None, str] = {Change.FIXED: "green", Change.KNOWN: "yellow"}


def title_of(library: LibraryEntry) -> str:
    which = library.get("commit", "")[:COMMIT_SHOWN] or library["digest"][:8]
    title = f"{library['name']} {library['version']}"
    return title if library["version"].startswith(which) else f"{title} ({which})"


def show(report: Report, out: Console, *, as_release: bool = False) -> None:
    against = f" against {title_of(report['baseline'])}" if report["baseline"] else ""
    name = short_run_name(report["name"])
    out.print(
        printable(f"Run {report['run']}: {name} on {title_of(report['library'])}{against}"),
        style="bold",
    )
    _show_operators(report, out)
    _show_unchecked(report, out)
    for finding in report["findings"][:FINDINGS_SHOWN]:
        show_finding(finding, out)
    lines = [*remarks(report), *caveats(report)]
    if (hidden := len(report["findings"]) - FINDINGS_SHOWN) > 0:
        lines.insert(0, f"{hidden} more findings: farm findings --run {report['run']}")
    verdict = report["verdict"]
    if 0 < len(verdict["blocking"]) < len(report["findings"]):  # The others have pushed them off the screen.
        lines.append(f"To fix or waive: {some_names(verdict['blocking'], 10)}.")
    if lines:
        out.print(printable("\n" + "\n".join(lines)))
    last_line = verdict["headline"] if as_release else verdict["summary"]
    out.print(printable(f"\n{last_line}"), style=_STYLE[Answer(verdict["exit_status"])])


def _show_operators(report: Report, out: Console) -> None:
    operators, present = report["operators"], list(report["counts"])
    if not operators:
        return
    rows = [[op, *(operators[op].get(status, "") for status in present)] for op in _worth_a_row(operators)]
    if len(operators) > 1:
        rows.append([f"all {len(operators)}", *report["counts"].values()])
    out.print("", table(["operator", *present], rows))


def _worth_a_row(operators: dict[str, statuses.Counts]) -> list[str]:
    """All of them if they fit, else those that were checked, else those that failed most."""
    for shown in (list(operators), [op for op, counts in operators.items() if statuses.checked(counts)]):
        if len(shown) <= OPERATORS_SHOWN:
            return shown
    failed = Counter({op: statuses.failed(counts) for op, counts in operators.items()})
    return [op for op, count in failed.most_common(OPERATORS_SHOWN) if count]


def _reasons(unchecked: list[UncheckedEntry]) -> Counter[tuple[str, str]]:
    """Cases by status and reason. Reasons that differ only in their own operator's name are one."""
    alike: dict[tuple[str, ...], list[UncheckedEntry]] = {}
    for one in unchecked:
        around_the_name = re.split(rf"\b{re.escape(one['op'])}\b", one["reason"])
        alike.setdefault((one["status"], *around_the_name), []).append(one)
    reasons: Counter[tuple[str, str]] = Counter()
    for first, *others in alike.values():
        more = sum(one["reason"] != first["reason"] for one in others)
        said = first["reason"] + f" (and {several(more, 'more operator')})" * bool(more)
        reasons[first["status"], said] += sum(one["cases"] for one in (first, *others))
    return reasons


def _show_unchecked(report: Report, out: Console) -> None:
    if reasons := _reasons(report["unchecked"]):
        rows = [[count, status, reason] for (status, reason), count in reasons.most_common(REASONS_SHOWN)]
        if len(reasons) > REASONS_SHOWN:
            rest = reasons.total() - sum(count for _, count in reasons.most_common(REASONS_SHOWN))
            rows.append([rest, "", f"{len(reasons) - REASONS_SHOWN} other reasons: see --json or --csv"])
        out.print("", table(["cases", "not checked", "why"], rows))


def finding_details(finding: FindingEntry) -> list[tuple[str, str]]:
    example = Case.from_json(finding["example"]).describe() if finding["example"] else ""
    details = [
        *(("also", message) for message in finding.get("also", ())[:OTHER_CHECKS_SHOWN]),
        ("likely cause", finding.get("likely_cause", "")),
        ("in the baseline", finding.get("in_baseline", "")),
        ("example", example),
        ("at", ", ".join(finding["lines"])),
        ("since", short_commit(finding.get("since", ""))),
        ("owner", finding.get("owner", "")),
        ("ticket", finding.get("ticket", "")),
        ("replay", finding["repro"]),
    ]
    return [(label, text) for label, text in details if text]


def show_finding(finding: FindingEntry, out: Console) -> None:
    kind = label_of(finding)
    style = "yellow" if "tolerated" in finding else _CHANGE_STYLE.get(finding["change"], "red")
    cases = several(finding["cases"], "case")
    out.print(Text.assemble("\n", (printable(finding["id"]), "bold"), "  ", (kind, style), f", {cases}"))
    details = finding_details(finding)
    if finding["change"] == Change.FIXED:  # All that is left to do is to close its ticket.
        details = [(label, text) for label, text in details if label in ("owner", "ticket")]
    for line in [finding["summary"], *(f"{label}: {text}" for label, text in details)]:
        out.print(Padding(Text(printable(line)), (0, 0, 0, 2), expand=False))
