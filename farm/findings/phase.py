"""The tasks that follow a run's shards: one that groups the failures, then one for each finding."""

from collections.abc import Callable

from sqlmodel import Session, update

from farm.chips import DEFAULT_CHIP
from farm.findings.grouping import Grouping, group
from farm.findings.study import Study
from farm.hosting import Hosts, use_specs_of
from farm.statuses import FAILING
from farm.store import findings, results, runs, summaries
from farm.store.tables import Finding, Run, Task
from farm.store.tasks import Write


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


def study_finding(hosts: Hosts, run: Run, task: Task) -> Write:
    finding, _ = findings.latest(hosts.store, task.payload["finding"], run.id)
    host, *rest = hosts.of_run(run)
    other = rest[0] if finding.change in ("new", "fixed") else None
    if finding.change == "fixed":
        host, other = rest[0], host
    changed = Study(finding, host, other).result()

    def write(session: Session, _run: Run) -> None:
        session.exec(update(Finding).filter_by(run_id=run.id, id=finding.id).values(changed))

    return write


STEPS: dict[str, Callable[[Hosts, Run, Task], Write]] = {"group": group_failures, "study": study_finding}
