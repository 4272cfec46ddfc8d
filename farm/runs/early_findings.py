"""A run's findings before its failures are grouped: one for each operator and family of symptoms.

The grouping replaces them. A run that is cancelled before that keeps them.
"""

import time
from collections.abc import Iterable
from contextlib import suppress

from sqlmodel import Session, select

from cases import Case
from cases.judging.check_result import Check, CheckResult
from farm.chips import DEFAULT_CHIP
from farm.errors import StoreError
from farm.results.statuses import Change, Status
from farm.results.symptoms import family, finding_id
from farm.store import tasks
from farm.store.database import Store
from farm.store.tables import Finding, Run, Task

# A shard that has taken this long shows its first failure before it ends.
SLOW_SECONDS = 1.0
OVERDUE = CheckResult(
    Check.CALL, Status.TIMEOUT, "timeout", "no answer within the time limit, but a first call is given longer"
)
# In the evidence of one that a shard has shown before its end: that shard's id.
_UNCONFIRMED = "unconfirmed_by"

Failed = tuple[Case, CheckResult]


class EarlyFindings:
    """Of one shard."""

    def __init__(self, store: Store, task: Task) -> None:
        self._store, self._task, self._start = store, task, time.monotonic()
        self._first: Failed | None = None
        self._shown: Failed | None = None

    def note_overdue(self, case: Case) -> None:
        if not self._shown:
            self._show((case, OVERDUE))

    def note(self, case: Case, failure: CheckResult | None) -> None:
        """After each case, with its failure if that is fit to be shown."""
        self._first = self._first or (failure and (case, failure))
        if self._first is not self._shown and (self._shown or time.monotonic() - self._start > SLOW_SECONDS):
            self._show(self._first)

    def _show(self, failed: Failed | None) -> None:
        self._shown = failed

        def write(session: Session, run: Run) -> None:
            _write(session, run, self._task, [failed] if failed else [], confirmed=False)

        with suppress(StoreError):  # The shard's end writes it in any case.
            tasks.while_held(self._store, self._task, write)

    def write(self, session: Session, run: Run, failed: list[Failed]) -> None:
        """At the shard's end, once its failures have been run again."""
        if failed or self._shown or self._task.attempts > 1:
            _write(session, run, self._task, failed, confirmed=True)


def write_chip_into_example(finding: Finding, run: Run) -> None:
    """Then the example fails again when it is run as a suite."""
    chip = run.options.configure["chip"]
    if finding.example and isinstance(chip, str) and chip != DEFAULT_CHIP:
        finding.example = {"chip": chip} | finding.example


def _write(session: Session, run: Run, task: Task, failed: Iterable[Failed], *, confirmed: bool) -> None:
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
