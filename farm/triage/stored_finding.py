"""A stored finding with the versions around it, ready to be run again."""

from dataclasses import dataclass
from functools import partial

from farm.compare.assessment import assess
from farm.compare.version_results import VersionResults
from farm.errors import UsageError
from farm.hosting import new_host, use_specs_of
from farm.libraries.snapshot import Snapshot
from farm.results.statuses import Change
from farm.store import findings, runs, versions
from farm.store.database import Store
from farm.store.run_options import RunOptions
from farm.store.tables import Finding, Run
from farm.triage.wall_clock import NewHost


@dataclass(frozen=True)
class StoredFinding:
    store: Store
    finding: Finding
    run: Run
    # The version that has the fault, and an earlier one that does not, if the run knew one.
    bad: Snapshot
    good: Snapshot | None

    @classmethod
    def of(
        cls, store: Store, finding_id: str, run_id: int | None = None, against: int | None = None
    ) -> "StoredFinding":
        """With `against`, the finding is one that comparing the two runs gives."""
        if against is None:
            finding, run = findings.latest(store, finding_id, run_id)
        else:
            finding, run = _compared(store, finding_id, run_id, against)
        baseline_id = against or run.baseline_id
        if not finding.example:
            raise UsageError(f"{finding_id} has no example to run")
        use_specs_of(run)

        def snapshot(of_run: int) -> Snapshot:
            return versions.snapshot_of(store, versions.get(store, runs.get(store, of_run).version_id))

        if baseline_id and finding.change == Change.FIXED:
            return cls(store, finding, run, snapshot(baseline_id), None)
        good = snapshot(baseline_id) if baseline_id and finding.change == Change.NEW else None
        return cls(store, finding, run, snapshot(run.id), good)

    @property
    def options(self) -> RunOptions:
        return self.run.options

    def host_factory(self, snapshot: Snapshot) -> NewHost:
        return partial(new_host, snapshot, self.options, self.store.settings, is_replay=snapshot is self.bad)


def _compared(store: Store, finding_id: str, run_id: int | None, against: int) -> tuple[Finding, Run]:
    if run_id is None:
        raise UsageError("--against needs --run, the newer of the two runs")
    run = runs.get(store, run_id)
    new, old = (
        VersionResults.of_run(store, runs.require_cases(one)) for one in (run, runs.get(store, against))
    )
    use_specs_of(run)
    for one in assess(new, old).findings:
        if one.finding.id == finding_id:
            return one.regression.describe() if one.regression else one.finding, run
    raise UsageError(f"no finding {finding_id!r} in `farm compare {against} {run_id}`")
