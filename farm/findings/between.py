"""The findings between two stored runs. They are worked out when asked for, and never stored."""

from farm.errors import UsageError
from farm.findings.grouping import Grouping, group
from farm.running.hosting import use_specs_of
from farm.store import findings, runs
from farm.store.database import Store
from farm.store.tables import Finding, Run


def findings_between(store: Store, old: Run, new: Run) -> tuple[Grouping, set[str]]:
    """The findings, and the ids of those that one of the runs has stored as well."""
    old, new = map(runs.require_cases, (old, new))
    if old.state != "done":
        raise UsageError(f"run {old.id} is {old.state}, so it cannot be a baseline")
    use_specs_of(new)
    grouping = group(store, new, old)
    studied = {run.id: {one.id: one for one in findings.of_run(store, run.id)} for run in (old, new)}
    stored = set()
    for finding in grouping.findings:
        twin = studied[old.id if finding.change == "fixed" else new.id].get(finding.id)
        if twin and _same_cases(finding, twin):
            stored.add(finding.id)
            for name in ("kind", "condition", "example", "message", "lines", "evidence"):
                setattr(finding, name, getattr(twin, name))
    return grouping, stored


def _same_cases(finding: Finding, studied: Finding) -> bool:
    """A shrunk example stands for a finding only if it was made from the very same cases."""
    return studied.cases == finding.cases and studied.symptoms == finding.symptoms
