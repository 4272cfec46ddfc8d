"""Findings as single runs saw them."""

import shlex

from sqlmodel import col, select

from farm.compare.findings import FindingInVersion
from farm.compare.version_results import VersionResults
from farm.results.statuses import Change
from farm.store.tables import Finding


def commands_for(one: FindingInVersion) -> list[str]:
    which = f"{shlex.quote(one.finding.id)} --run {one.run.id}"
    commands = [f"farm repro {which}"]
    commands += [] if one.is_relative else [f"farm repro {which} --pytest test_finding.py"]
    return [*commands, f"farm bisect {which}"]


def sightings_in(tested: list[VersionResults], finding_id: str | None = None) -> list[FindingInVersion]:
    """Each version's findings in each of its runs."""
    owners = {run: one for one in tested for run in one.done}
    if not owners:
        return []
    query = select(Finding).where(
        col(Finding.run_id).in_(owners), col(Finding.change).is_distinct_from(Change.FIXED)
    )
    query = query.filter_by(id=finding_id) if finding_id else query
    with tested[0].store.read() as session:
        return [
            FindingInVersion.as_stored(finding, owners[finding.run_id]) for finding in session.exec(query)
        ]


def best_of(sightings: list[FindingInVersion]) -> dict[str, FindingInVersion]:
    """By id. A baseline's findings are not shrunk, so those of a version's own runs come first."""
    ranked = sorted(sightings, key=lambda one: (one.run.serves_id is None, one.finding.cases, one.run.id))
    return {one.finding.id: one for one in ranked}
