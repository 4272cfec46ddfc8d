"""A run's findings before its failures are grouped: one for each operator and family of symptoms.

The grouping replaces them. A run that is cancelled before that keeps them.
"""

from collections.abc import Iterable

from sqlmodel import Session, select

from cases import Case
from cases.judging.check_result import CheckResult
from farm.chips import DEFAULT_CHIP
from farm.results.statuses import Change
from farm.results.symptoms import family, finding_id
from farm.store.tables import Finding, Run, Task

# In the evidence of one that a shard has shown before its end: that shard's id.
_UNCONFIRMED = "unconfirmed_by"


def write_chip_into_example(finding: Finding, run: Run) -> None:
    """Then the example fails again when it is run as a suite."""
    chip = run.options.configure["chip"]
    if finding.example and isinstance(chip, str) and chip != DEFAULT_CHIP:
        finding.example = {"chip": chip} | finding.example


def write(
    session: Session, run: Run, task: Task, failed: Iterable[tuple[Case, CheckResult]], *, confirmed: bool
) -> None:
    """Replaces whatever this shard has shown before. The run must be locked."""
    known: dict[tuple[str, ...], Finding] = {}
    for one in session.exec(select(Finding).filter_by(run_id=run.id, op=task.op)).all():
        if one.evidence.get(_UNCONFIRMED) == task.id:
            session.delete(one)
        else:
            known[family(*one.symptoms[0])] = one
    session.flush()
    for case, check in sorted(failed, key=lambda pair: (not pair[0].elements, pair[0].elements)):
        finding = known.get(name := family(check.status, check.symptom))
        if finding is None:
            finding = known[name] = _finding(run, case, check)
            finding.evidence = {} if confirmed else {_UNCONFIRMED: task.id}
            session.add(finding)
        elif confirmed and finding.evidence:
            finding.sqlmodel_update(_finding(run, case, check).model_dump(exclude={"id"}))
        elif confirmed:
            finding.cases += 1


def _finding(run: Run, case: Case, check: CheckResult) -> Finding:
    finding = Finding(
        run_id=run.id,
        id=finding_id(case.op, check.status, check.symptom),
        op=case.op,
        kind=check.status,
        change=Change.NEW if run.baseline_id else None,
        cases=1,
        symptoms=[[check.status, check.symptom]],
        message=check.message,
        lines=list(check.lines),
        example=case.to_json(),
    )
    write_chip_into_example(finding, run)
    return finding
