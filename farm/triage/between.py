"""The findings between two stored runs. They are worked out when asked for, and never stored."""

from collections.abc import Iterable

from farm.errors import UsageError
from farm.hosting import use_specs_of
from farm.store import findings, runs
from farm.store.database import Store
from farm.store.tables import Finding, Run
from farm.triage.grouping import Grouping, group


def findings_between(store: Store, old: Run, new: Run) -> tuple[Grouping, set[str]]:
    """The findings, and the ids of those that `farm repro` finds by the id alone."""
    old, new = map(runs.require_cases, (old, new))
    if old.state != "done":
        raise UsageError(f"run {old.id} is {old.state}, so it cannot be a baseline")
    use_specs_of(new)
    grouping = group(store, new, old)
    stored: set[str] = set()
    for run in (old, new):
        own = [one for one in grouping.findings if (one.change == "fixed") == (run is old)]
        studied = _by_outline(one for one in findings.of_run(store, run.id) if one.change != "fixed")
        for outline, finding in _by_outline(own).items():
            if twin := studied.get(outline):
                for name in ("kind", "condition", "example", "message", "lines", "evidence"):
                    setattr(finding, name, getattr(twin, name))
                if twin.id == finding.id and findings.latest(store, twin.id)[1].id == run.id:
                    stored.add(finding.id)
    return grouping, stored


def _by_outline(found: Iterable[Finding]) -> dict[object, Finding]:
    """A shrunk example stands for a finding only if it was made from the very same cases.

    Ids cannot tell, since they depend on what else has the symptom. Findings that look alike are left out.
    """
    alike: dict[object, list[Finding]] = {}
    for one in found:
        alike.setdefault((one.op, one.cases, *map(tuple, one.symptoms)), []).append(one)
    return {outline: ones[0] for outline, ones in alike.items() if len(ones) == 1}
