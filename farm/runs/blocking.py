"""Tells, while a shard runs, which failures will make its run fail."""

from collections.abc import Sequence
from functools import cached_property

from cases import Case
from cases.judging.check_result import CheckResult, worst_of
from farm.compare.sameness import new_failures
from farm.compare.waivers import Waiver, Waivers
from farm.store import runs, versions
from farm.store.database import Store
from farm.store.tables import Run


class Blocking:
    """It errs toward no: a failure that a waiver might cover is left for the grouping to decide."""

    def __init__(self, store: Store, run: Run, op: str) -> None:
        self._store, self._run, self._op = store, run, op

    @cached_property
    def _waivers(self) -> list[Waiver]:
        return Waivers(self._store, self._run).in_force(self._op)

    @cached_property
    def _is_against_itself(self) -> bool:
        if not self._run.baseline_id:
            return False
        return versions.have_same_content(
            self._store, self._run, runs.get(self._store, self._run.baseline_id)
        )

    def failure(
        self, case: Case, own: Sequence[CheckResult], baseline: Sequence[CheckResult] = ()
    ) -> CheckResult | None:
        """From the case's failed checks on each version: the worst that is neither known nor waived."""
        if not (new := new_failures(own, baseline)) or self._is_against_itself:
            return None
        dtype = case.cell.dtype
        if any(
            waiver.is_for(case.op, one.status, one.symptom, dtype) for waiver in self._waivers for one in new
        ):
            return None
        return worst_of(new)
