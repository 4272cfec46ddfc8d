"""Takes the failures that a waiver covers out of a run's, asking its witness where it has one."""

from collections.abc import Callable, Sequence

from cases import Case
from farm.checking.checks import check
from farm.errors import LoadError, UsageError
from farm.hosting import Hosts
from farm.results.case_result import CaseResult
from farm.results.statuses import change_of
from farm.store import versions
from farm.store.database import Store
from farm.store.results import Failed
from farm.store.tables import Run
from farm.triage.clustering import causes_of
from farm.triage.sampling import failing_cases
from farm.triage.waivers import Waiver

# A condition is only nearly right, so a cause with this share of its cases in scope is the waived one.
MOSTLY = 2 / 3


def _is_as_before(now: Failed, then: CaseResult, waiver: Waiver) -> bool:
    if change_of(then.status, now.status) == "new":
        return False
    # Other symptoms can change with the tiling, but a NaN or Inf that the fault never gave is another fault.
    seen = {then.worst.symptom, *(symptom for _, symptom in waiver.scope["symptoms"])}
    return now.symptom in seen or now.symptom not in ("nan", "overflow")


def _witnessed(store: Store, run: Run, waiver: Waiver, failed: list[Failed]) -> list[Failed] | None:
    """Those that the waiver's own version fails as badly. None if it cannot say."""
    if not waiver.scope.get("steady"):
        return None
    if versions.get(store, waiver.scope["version"]).digest == versions.get(store, run.version_id).digest:
        return failed
    try:
        with Hosts(store).new(waiver.scope["version"], run.options) as host:
            checked = check((case for _, case in failing_cases(store, failed)), [host])
            return [
                one
                for one, (_, [then]) in zip(failed, checked, strict=True)
                if _is_as_before(one, then, waiver)
            ]
    except (LoadError, UsageError):  # such as an installed package that has since been upgraded
        return None


def covered_by(
    waiver: Waiver,
    store: Store,
    run: Run,
    op: str,
    failed: list[Failed],
    passing: Callable[[], Sequence[Case]],
) -> list[Failed]:
    alike = [one for one in failed if waiver.is_for(op, one.status, one.symptom, one.dtype)]
    if not alike or waiver.when is None:
        return alike
    witnessed = _witnessed(store, run, waiver, alike)
    candidates = failing_cases(store, alike if witnessed is None else witnessed)
    covered = {one for one, case in candidates if waiver.covers(case, one.status, one.symptom)}
    if witnessed and 0 < len(covered) < len(witnessed):
        for cause in causes_of(store, witnessed, passing):
            if len(covered.intersection(cause.members)) >= MOSTLY * len(cause.members):
                covered.update(cause.members)
    return [one for one in alike if one in covered]
