"""The report of a stored version or run, against another."""

from collections.abc import Sequence

from farm.compare.assessment import assess
from farm.compare.findings import FindingInVersion, State
from farm.compare.version_results import VersionResults
from farm.hosting import use_specs_of
from farm.reports.document import FindingEntry, Report, assemble, finding_entries
from farm.store import findings


def report_between(old: VersionResults | None, new: VersionResults) -> Report:
    assessment = assess(new, old)
    listed = [one for one in assessment.findings if one.state != State.NOT_RETESTED]
    return assemble(assessment, entries_of(listed, old, new))


def entries_of(
    found: Sequence[FindingInVersion], old: VersionResults | None, new: VersionResults
) -> list[FindingEntry]:
    for one in found:
        if one.regression:
            use_specs_of(one.run)
            one.regression.describe()
    return finding_entries(found, lambda one: _repro(one, old, new))


def _repro(one: FindingInVersion, old: VersionResults | None, new: VersionResults) -> str:
    name, command = one.finding.id, f"farm repro {one.finding.id}"
    if old and one.is_derived:
        sides = (
            (one.run, old.latest_with(one.finding.op))
            if one.tested is new
            else (new.latest_with(one.finding.op), one.run)
        )
        return f"{command} --run {sides[0].id} --against {sides[1].id}"
    is_latest = findings.latest(new.store, name)[1].id == one.run.id
    return command if is_latest else f"{command} --run {one.run.id}"
