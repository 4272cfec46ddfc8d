"""The JSON report, from which every other form is made, and the exit status that follows from it."""

import json
from collections.abc import Sequence
from typing import Any

import cases
from farm.results import statuses
from farm.store import findings, results, runs, versions
from farm.store.database import Store
from farm.store.tables import Finding, Run
from farm.wording import several

FORMAT = 1
_CHANGE_ORDER = ("new", None, "known", "fixed")

Report = dict[str, Any]


def _library(store: Store, run: Run) -> dict[str, Any]:
    version = versions.get(store, run.version_id)
    known = {name: version.recipe[name] for name in ("commit", "origin") if version.recipe[name]}
    return {"name": version.library, "version": version.title, "digest": version.digest} | known


def finding_entry(finding: Finding) -> dict[str, Any]:
    entry = finding.model_dump(
        include={"id", "op", "kind", "change", "cases", "condition", "lines", "example"}
    )
    entry |= {
        "summary": finding.summary,
        "symptom": finding.symptoms[0][1],
        "repro": f"farm repro {finding.id}",
    }
    optional = {
        "likely_cause": cases.LIKELY_CAUSES.get(finding.symptoms[0][1]),
        "waiver": finding.waiver,
        "since": finding.evidence.get("since"),
        "shapes": finding.evidence.get("shapes"),
    }
    return entry | {name: value for name, value in optional.items() if value}


def _unchecked(store: Store, run: Run) -> list[dict[str, Any]]:
    reasons = results.unchecked_reasons(store, run.id)
    return [
        {"op": op, "status": status, "reason": reason, "cases": count}
        for (op, status, reason), count in reasons.most_common()
    ]


def report_of(store: Store, run_id: int) -> Report:
    run = runs.get(store, run_id)
    baseline = runs.get(store, run.baseline_id) if run.baseline_id else None
    return assemble(store, run, baseline, findings.of_run(store, run.id), run.comparison)


def assemble(
    store: Store, run: Run, baseline: Run | None, found: Sequence[Finding], comparison: dict[str, Any]
) -> Report:
    by_op = results.counts_by_op(store, run.id)
    replayed = results.counts_by_op(store, run.id, replayed=True)
    found = sorted(found, key=lambda one: (_CHANGE_ORDER.index(one.change), -one.cases, one.id))
    comparison = dict(comparison)
    stale = comparison.pop("stale_waivers", [])
    return {
        "format": FORMAT,
        "run": run.id,
        "name": run.name,
        "state": run.state,
        "error": run.error or None,
        "library": _library(store, run),
        "baseline": baseline and _library(store, baseline),
        "chip": run.chip,
        "fingerprint": run.fingerprint,
        "seconds": run.finished_at and round(run.finished_at - (run.started_at or run.created_at), 3),
        "cases": run.cases,
        "min_checked": run.options.min_checked,
        "counts": statuses.in_order(statuses.added(by_op.values())),
        "operators": by_op,
        "replayed": statuses.in_order(statuses.added(replayed.values())),
        "findings": [finding_entry(one) for one in found if not one.waiver],
        "waived": [finding_entry(one) for one in found if one.waiver],
        "stale_waivers": stale,
        "unchecked": _unchecked(store, run),
        "comparison": comparison or None,
        "notes": run.options.notes,
    }


def to_fix(report: Report) -> list[dict[str, Any]]:
    """The findings that fail the run: with a baseline, only the new ones."""
    return [one for one in report["findings"] if one["change"] == "new" or not report["baseline"]]


def _unmet(report: Report) -> list[str]:
    """Faults seen only on cases without a partner, which may be new or known."""
    known = {(one["op"], one["symptom"]) for one in report["findings"] if one["change"] == "known"}
    uncompared = (one for one in report["findings"] if one["change"] is None)
    return [one["id"] for one in uncompared if (one["op"], one["symptom"]) not in known]


def shortfall(report: Report) -> str | None:
    """Why the run cannot vouch for the library, whatever it found."""
    counts, least = report["counts"], report["min_checked"]
    if report["state"] != "done":
        return str(report["error"] or f"the run is {report['state']}")
    if not statuses.checked(counts):
        return "no case was checked"
    if report["comparison"] and not report["comparison"]["paired"]:
        return (
            "the two runs have no case in common: give both one suite and seed, or use `farm run --baseline`"
        )
    if report["baseline"] and not to_fix(report) and (unmet := _unmet(report)):
        return f"the old run has none of the cases of {unmet[0]}: compare with `farm run --baseline`"
    share = 100 * statuses.checked(counts) / sum(counts.values())
    if least is not None and share < least:
        return f"{share:.4g}% of the cases were checked, and --min-checked asks for {least:g}%"
    return None


def exit_status(report: Report) -> int:
    return 3 if shortfall(report) else 1 if to_fix(report) else 0


def verdict(report: Report) -> str:
    """The outcome in one sentence."""
    counts = report["counts"]
    tally = f"{counts.get('pass', 0):,} of {several(statuses.checked(counts), 'checked case')} passed"
    if unchecked := statuses.unchecked(counts):
        tally += f"; {unchecked:,} not checked"
    if why := shortfall(report):
        return f"No verdict: {why.rstrip('.')}."
    noun = "new finding" if report["baseline"] else "finding"
    return f"{several(len(to_fix(report)), noun) if to_fix(report) else f'No {noun}s'}: {tally}."


def remarks(report: Report) -> list[str]:
    """What a reader should know that is not a finding."""
    lines = list(report["notes"])
    if replayed := report["replayed"]:
        lines.append(f"Replayed {several(sum(replayed.values()), 'example')} of earlier findings.")
    if comparison := report["comparison"]:
        if comparison["unpaired"] or comparison["baseline_unpaired"]:
            lines.append(
                f"Compared {several(comparison['paired'], 'case')}; {comparison['unpaired']:,} of the "
                f"new run and {comparison['baseline_unpaired']:,} of the old had no partner."
            )
        if not comparison["times_comparable"]:
            lines.append("Times were not compared: the simulator or chip differs. Use `farm run --baseline`.")
        lines += [
            f"{op}: {several(count, 'case')} newly supported." for op, count in comparison["gained"].items()
        ]
        lines += [
            f"{one['op']}, {one['dtype']}: still passes, but its error grew from {one['old']:.0%} "
            f"to {one['new']:.0%} of the bound."
            for one in comparison["errors_grew"]
        ]
    lines += [
        f"Waived {one['id']} ({several(one['cases'], 'case')}): {one['waiver']}" for one in report["waived"]
    ]
    return lines + [_about_stale(one, report) for one in report["stale_waivers"]]


def _about_stale(waiver: dict[str, Any], report: Report) -> str:
    said = f"Waiver for {waiver.get('finding') or waiver.get('op')} ({waiver['reason']}): {waiver['why']}."
    found = [one for one in report["findings"] if one["id"] == waiver.get("finding")]
    if found and waiver["why"] != "expired" and "when" not in waiver:
        when = json.dumps(found[0]["condition"] or "always")
        said += f" If this is the fault that it was meant for, add when: {when}"
    return said
