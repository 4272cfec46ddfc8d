"""The tasks of a run that are not shards. After those, one groups the failures and makes the rest."""

from collections.abc import Callable
from functools import partial
from itertools import groupby
from statistics import geometric_mean

from sqlmodel import Session, select, update

from cases import Case
from farm.chips import DEFAULT_CHIP
from farm.hosting import Hosts, use_specs_of
from farm.results.statuses import FAILING
from farm.runs.search import search_operator
from farm.store import findings, results, runs, summaries
from farm.store.tables import Finding, Run, Task
from farm.store.tasks import Write
from farm.triage import wall_clock
from farm.triage.causes import by_rank, family
from farm.triage.grouping import Grouping, group
from farm.triage.sampling import passing_cases
from farm.triage.study import Study
from farm.triage.waivers import Waivers

OPERATORS_PER_TIMING = 25


def group_failures(hosts: Hosts, run: Run, _task: Task) -> Write:
    store = hosts.store
    use_specs_of(run)
    baseline = runs.get(store, run.baseline_id) if run.baseline_id else None
    grouped = group(store, run, baseline)
    groupings = {run.id: grouped}
    if baseline:
        groupings[baseline.id] = group(store, baseline, None)
    summed = [
        row for run_id, one in groupings.items() for row in summaries.summarise(store, run_id, one.waived)
    ]
    studies = [
        Task(
            kind="study",
            op=finding.op,
            payload={"finding": finding.id, "failures": grouped.failures[finding.id]},
        )
        for finding in grouped.findings
        if finding.kind in FAILING and not finding.waiver
    ]

    untimed = grouped.unsimulated
    starts = range(0, len(untimed), OPERATORS_PER_TIMING)
    studies += [
        Task(kind="timing", payload={"ops": untimed[at : at + OPERATORS_PER_TIMING], "tasks": len(starts)})
        for at in starts
    ]

    def write(session: Session, _run: Run) -> None:
        for run_id, grouping in groupings.items():
            _write_grouping(session, session.get_one(Run, run_id), grouping)
        summaries.write(session, summed)
        runs.add_tasks(session, run.id, studies)

    return write


def _write_grouping(session: Session, run: Run, grouping: Grouping) -> None:
    run.comparison = grouping.comparison
    chip = run.options.configure["chip"]
    for finding in grouping.findings:
        # With its chip written in, an example fails again when it is run as a suite.
        if finding.example and isinstance(chip, str) and chip != DEFAULT_CHIP:
            finding.example = {"chip": chip} | finding.example
        session.add(finding)
    for op, keys in grouping.waived.items():
        results.mark_waived(session, run, op, keys)


def study_finding(hosts: Hosts, run: Run, task: Task) -> Write:
    store = hosts.store
    of_op = findings.of_run(store, run.id, task.op)
    [finding] = [one for one in of_op if one.id == task.payload["finding"]]
    host, *rest = hosts.of_run(run)
    failed_in, other = run, rest[0] if finding.change == "new" else None
    if finding.change == "fixed":
        failed_in, host, other = runs.get(store, run.baseline_id or 0), rest[0], host
    failing = [Case.from_json(row.case) for row in results.failures(store, task.payload["failures"])]
    of_version = (one for one in of_op if (one.change == "fixed") == (finding.change == "fixed"))
    siblings = [one for one in of_version if one is not finding]
    changed = Study(finding, siblings, host, other).result(failing, passing_cases(store, failed_in, task.op))

    def write(session: Session, _run: Run) -> None:
        session.exec(update(Finding).filter_by(run_id=run.id, id=finding.id).values(changed))
        _join_twins(session, session.get_one(Finding, (run.id, finding.id)))

    return write


def _is_twin(one: Finding, other: Finding) -> bool:
    """Both prove to be flaky, or to have the same condition. Only a studied finding has evidence."""
    if family(*one.symptoms[0]) != family(*other.symptoms[0]):
        return False
    if "flaky" in (one.kind, other.kind):
        return one.kind == other.kind
    return bool(one.condition and one.evidence and other.evidence) and one.condition == other.condition


def _join_twins(session: Session, studied: Finding) -> None:
    beside = select(Finding).filter_by(run_id=studied.run_id, op=studied.op, change=studied.change)
    twins = [one for one in session.exec(beside) if _is_twin(one, studied)]
    by_name = {(one.symptoms[0][0], one.symptoms[0][1]): one for one in twins}
    if len(by_name) > 1:
        kept, *others = (
            by_name[name] for name in by_rank({name: one.cases for name, one in by_name.items()})
        )
        for other in others:
            kept.cases += other.cases
            kept.symptoms = [*kept.symptoms, *(one for one in other.symptoms if one not in kept.symptoms)]
            session.delete(other)


def time_operators(hosts: Hosts, run: Run, task: Task) -> Write:
    store, options = hosts.store, run.options
    use_specs_of(run)
    baseline = runs.get(store, run.baseline_id or 0)
    todo = [
        case for op in task.payload["ops"] for case in wall_clock.cases_to_time(store, run, baseline.id, op)
    ]
    old, new = (partial(hosts.new, one.version_id, options) for one in (baseline, run))
    timings = wall_clock.time_cases(todo, old, new, len(todo) * task.payload["tasks"])
    by_op = {op: list(ones) for op, ones in groupby(timings, key=lambda one: one.case.op)}
    waivers = Waivers.of(store, run)

    def write(session: Session, run: Run) -> None:
        ratios = {op: geometric_mean(one.ratio for one in ones) for op, ones in by_op.items()}
        run.comparison = run.comparison | {"wall_ratio": run.comparison.get("wall_ratio", {}) | ratios}
        for op, ones in by_op.items():
            if finding := wall_clock.finding_of(run, op, ones):
                slower = [one.case for one in ones if one.slower]
                finding.waiver = waivers.for_change(finding, slower, run, baseline)
                session.add(finding)
        needed = [one.entry for one in waivers.all if one.used]
        stale = [
            one
            for one in run.comparison["stale_waivers"]
            if not any(one.items() >= entry.items() for entry in needed)
        ]
        run.comparison = run.comparison | {"stale_waivers": stale}

    return write


STEPS: dict[str, Callable[[Hosts, Run, Task], Write]] = {
    "search": search_operator,
    "group": group_failures,
    "study": study_finding,
    "timing": time_operators,
}
