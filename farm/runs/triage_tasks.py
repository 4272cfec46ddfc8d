"""The tasks of a run that are not shards. After those, one groups the failures and makes the rest."""

import time
from collections.abc import Callable, Iterator
from dataclasses import asdict
from functools import partial
from itertools import groupby

from sqlmodel import Session, delete, select, update

from cases import Case
from farm.compare.harm import harm_rank
from farm.compare.summary import ComparisonSummary
from farm.compare.waivers import Waivers
from farm.hosting import Hosts, use_specs_of
from farm.project.declarations import Declarations
from farm.results.statuses import FAILING, Change, FindingKind
from farm.results.symptoms import by_rank, family
from farm.runs.early_findings import write_chip_into_example
from farm.runs.search import search_operator
from farm.store import failures, findings, results, runs, summaries, versions
from farm.store.database import Store
from farm.store.stored_cases import passing_cases, spread
from farm.store.tables import Failure, Finding, Run, Summary, Task, TaskKind
from farm.store.tasks import Write
from farm.triage import wall_clock
from farm.triage.claims import Claims, add_broken_claims
from farm.triage.grouping import Grouping, group
from farm.triage.study import Study
from farm.triage.timed_cases import cases_to_time

FAILURES_STUDIED = 150
# For all of a run's findings together. A new port may have hundreds.
STUDY_BUDGET_SECONDS = 100.0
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
    _add_broken_claims(hosts, run, baseline, groupings, summed)
    later = [*_studies(run, groupings[run.id]), *_timings(store, run, baseline, groupings[run.id])]
    ops = results.ops_of(store, run.id)

    def write(session: Session, _run: Run) -> None:
        for run_id, grouping in groupings.items():
            _write_grouping(session, session.get_one(Run, run_id), grouping, ops)
        summaries.write(session, summed)
        runs.add_tasks(session, run.id, later)

    return write


def _add_broken_claims(
    hosts: Hosts, run: Run, baseline: Run | None, groupings: dict[int, Grouping], summed: list[summaries.Row]
) -> None:
    declared = Declarations.model_validate(run.options.declarations)

    def claims_of(one: Run, side: int) -> Claims:
        own = (row for table, row in summed if table is Summary and row["run_id"] == one.id)
        counts = {(row["op"], row["dtype"]): row["counts"] for row in own}
        return Claims(declared, counts, lambda: hosts.of_run(run)[side])

    earlier = claims_of(baseline, 1) if baseline else None
    add_broken_claims(groupings[run.id], run, claims_of(run, 0), earlier)
    if baseline and earlier:
        add_broken_claims(groupings[baseline.id], baseline, earlier, None)


def _studies(run: Run, grouping: Grouping) -> Iterator[Task]:
    """The worst first, because the run's time for them may not be enough for all."""
    is_old = (Change.KNOWN, Change.FIXED)
    worst_first = sorted(grouping.findings, key=lambda one: (one.change in is_old, *harm_rank(one), one.id))
    for finding in worst_first if run.options.study else ():
        if finding.kind in FAILING and not finding.waiver:
            sample = spread(grouping.members[finding.id], FAILURES_STUDIED)
            yield Task(
                kind=TaskKind.STUDY, op=finding.op, payload={"finding": finding.id, "failures": sample}
            )


def _timings(store: Store, run: Run, baseline: Run | None, grouping: Grouping) -> Iterator[Task]:
    if baseline and grouping.comparison and not versions.have_same_content(store, run, baseline):
        ops = grouping.comparison.unsimulated
        starts = range(0, len(ops), OPERATORS_PER_TIMING)
        for at in starts:
            yield Task(
                kind=TaskKind.TIMING,
                payload={"ops": ops[at : at + OPERATORS_PER_TIMING], "tasks": len(starts)},
            )


def _write_grouping(session: Session, run: Run, grouping: Grouping, ops: list[str]) -> None:
    summary = asdict(grouping.comparison) if grouping.comparison else {}
    run.comparison = summary | {"stale_waivers": grouping.waivers.stale(ops)}
    session.exec(delete(Finding).filter_by(run_id=run.id))  # The early ones.
    for finding in grouping.findings:
        write_chip_into_example(finding, run)
        session.add(finding)
        if finding.change != Change.FIXED:
            failures.assign(session, finding.id, grouping.members.get(finding.id, ()))
    for op, keys in grouping.waived.items():
        results.mark_waived(session, run, op, keys)


def study_finding(hosts: Hosts, run: Run, task: Task) -> Write:
    has_time = run.study_seconds <= STUDY_BUDGET_SECONDS
    if not (has_time or run.baseline_id):
        return _say_that_time_ran_out
    store, start = hosts.store, time.monotonic()
    of_op = findings.of_run(store, run.id, task.op)
    finding = next((one for one in of_op if one.id == task.payload["finding"]), None)
    if finding is None:  # It has been joined with another.
        return lambda _session, _run: None
    if not has_time and finding.change == Change.KNOWN:
        return _say_that_time_ran_out
    was_fixed = finding.change == Change.FIXED
    host, *rest = hosts.of_run(run)
    failed_in, other = run, rest[0] if finding.change == Change.NEW else None
    if was_fixed:
        failed_in, host, other = runs.get(store, run.baseline_id or 0), rest[0], host
    failing = [Case.from_json(row.case) for row in failures.rows(store, task.payload["failures"])]
    siblings = [one for one in of_op if one is not finding and (one.change == Change.FIXED) == was_fixed]
    study = Study(finding, siblings, host, other)
    if has_time:
        study.run(failing, passing_cases(store, failed_in, task.op))
    else:
        study.settle_change(failing)
    seconds = time.monotonic() - start

    def write(session: Session, run: Run) -> None:
        run.study_seconds += seconds
        if not has_time:
            _say_that_time_ran_out(session, run)
        if stored := session.get(Finding, (run.id, finding.id)):
            if was_fixed and finding.change != Change.FIXED:
                session.delete(stored)  # A flaky fault that is still there.
                return
            stored.sqlmodel_update(finding.model_dump(exclude={"cases", "symptoms"}))
            _join_twins(session, stored)

    return write


def _say_that_time_ran_out(_session: Session, run: Run) -> None:
    said = "There was no time to shrink every finding. To shrink the rest, run fewer operators with --op."
    run.remarks = run.remarks | {"shrinking": said}


def _is_twin(one: Finding, other: Finding) -> bool:
    """Both prove to be flaky, or to have the same condition. Only a studied finding has values or hazards."""
    if family(*one.symptoms[0]) != family(*other.symptoms[0]) or one.waiver or other.waiver:
        return False
    if FindingKind.FLAKY in (one.kind, other.kind):
        return one.kind == other.kind
    studied = all(each.evidence.keys() & {"values", "hazards"} for each in (one, other))
    return studied and bool(one.clauses) and one.clauses == other.clauses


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
            own = update(Failure).filter_by(run_id=other.run_id, op=other.op, finding=other.id)
            session.exec(own.values(finding=kept.id))
            session.delete(other)


def time_operators(hosts: Hosts, run: Run, task: Task) -> Write:
    store = hosts.store
    use_specs_of(run)
    baseline = runs.get(store, run.baseline_id or 0)
    chosen = {op: cases_to_time(store, run, baseline.id, op) for op in task.payload["ops"]}
    todo = [case for of_op in chosen.values() for case in of_op.every]
    old, new = (partial(hosts.new, one.version_id, run.options) for one in (baseline, run))
    timings = wall_clock.time_and_confirm(todo, old, new, len(todo) * task.payload["tasks"])
    by_op = {op: list(ones) for op, ones in groupby(timings, key=lambda one: one.case.op)}
    ratios = {op: wall_clock.total_ratio(ones, chosen[op].regular) for op, ones in by_op.items()}
    waivers = Waivers(store, run)

    def write(session: Session, run: Run) -> None:
        for op, ones in by_op.items():
            if finding := wall_clock.finding_of(run, op, ones):
                slower = [one.case for one in ones if one.slower]
                finding.waiver = waivers.for_regression(
                    finding, slower.copy, run.version_id, baseline.version_id
                )
                session.add(finding)
            elif doubt := wall_clock.unconfirmed(op, ones):
                run.remarks = run.remarks | {f"time of {op}": doubt}
        needed = [one.as_stale() for one in waivers.all if one.used]
        stale = [one for one in run.comparison["stale_waivers"] if one not in needed]
        summary = ComparisonSummary.from_json(run.comparison)
        summary.add_wall_times(ratios)
        run.comparison = asdict(summary) | {"stale_waivers": stale}

    return write


STEPS: dict[str, Callable[[Hosts, Run, Task], Write]] = {
    TaskKind.SEARCH: search_operator,
    TaskKind.GROUP: group_failures,
    TaskKind.STUDY: study_finding,
    TaskKind.TIMING: time_operators,
}
