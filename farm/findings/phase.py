"""The tasks of a run that are not shards. After those, one groups the failures and makes the rest."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import groupby
from statistics import geometric_mean

from sqlmodel import Session, update

from cases import Case
from farm.chips import DEFAULT_CHIP
from farm.findings import wall_clock
from farm.findings.grouping import Grouping, group
from farm.findings.sampling import spread
from farm.findings.search import search_operator
from farm.findings.study import Study
from farm.findings.waivers import Waivers
from farm.hosting import Hosts, use_specs_of
from farm.request import RunOptions
from farm.statuses import FAILING
from farm.store import findings, results, runs, summaries
from farm.store.database import Store
from farm.store.tables import Finding, Run, Task
from farm.store.tasks import Write

OPERATORS_PER_TIMING = 25


def group_failures(hosts: Hosts, run: Run, _task: Task) -> Write:
    store = hosts.store
    use_specs_of(run)
    baseline = runs.get(store, run.baseline_id) if run.baseline_id else None
    groupings = {run.id: group(store, run, baseline)}
    if baseline:
        groupings[baseline.id] = group(store, baseline, None)
    summed = [
        row for run_id, one in groupings.items() for row in summaries.summarise(store, run_id, one.waived)
    ]
    studies = [
        Task(kind="study", op=finding.op, payload={"finding": finding.id})
        for finding in groupings[run.id].findings
        if finding.kind in FAILING and not finding.waiver
    ]

    untimed = groupings[run.id].unsimulated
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
    chip = run.options["configure"]["chip"]
    for finding in grouping.findings:
        # With its chip written in, an example fails again when it is run as a suite.
        if finding.example and isinstance(chip, str) and chip != DEFAULT_CHIP:
            finding.example = {"chip": chip} | finding.example
        session.add(finding)
    for op, keys in grouping.waived.items():
        results.mark_waived(session, run, op, keys)


def _sequences_of(store: Store, run_id: int, finding: Finding) -> Iterator[Case]:
    """Failures like the finding's that are later calls of a dynamic sequence, smallest first."""
    failed = results.failed_of(store, run_id, finding.op)
    alike = [one.id for one in failed if [one.status, one.symptom] in finding.symptoms]
    for row in results.failures(store, spread(alike)):
        if "before" in row.case:
            yield Case.from_json(row.case)


def study_finding(hosts: Hosts, run: Run, task: Task) -> Write:
    finding, _ = findings.latest(hosts.store, task.payload["finding"], run.id)
    host, *rest = hosts.of_run(run)
    other = rest[0] if finding.change in ("new", "fixed") else None
    if finding.change == "fixed":
        host, other = rest[0], host
    failed_in = run.baseline_id if run.baseline_id and finding.change == "fixed" else run.id
    changed = Study(finding, host, other).result(_sequences_of(hosts.store, failed_in, finding))

    def write(session: Session, _run: Run) -> None:
        session.exec(update(Finding).filter_by(run_id=run.id, id=finding.id).values(changed))

    return write


def time_operators(hosts: Hosts, run: Run, task: Task) -> Write:
    store, options = hosts.store, RunOptions(**run.options)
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
                finding.waiver = waivers.covering(op, finding.id, finding.kind)
                session.add(finding)
        needed = [waivers.entries[index] for index in waivers.used]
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
