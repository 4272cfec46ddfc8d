"""Which of a library's versions have each finding."""

from dataclasses import dataclass

from sqlmodel import col, select

from farm.compare.findings import FindingInVersion
from farm.compare.harm import harm_rank
from farm.compare.version_results import VersionResults
from farm.compare.waivers import apply_waivers
from farm.history.sightings import best_of, sightings_in
from farm.history.versions import History
from farm.results.statuses import Change, RunState, Status
from farm.store.tables import Finding, Run, Version


def of_library(history: History) -> list[FindingInVersion]:
    """Every finding that the library has had, as its newest version that has it saw it, newest first."""
    query = select(Finding.id, Run.version_id).join(Run).join(Version).distinct()
    query = query.where(Version.library == history.library, Run.state == RunState.DONE)
    places = {one.id: place for place, one in enumerate(history.versions)}
    last: dict[str, int] = {}
    with history.store.read() as session:
        for finding_id, version in session.exec(
            query.where(col(Finding.change).is_distinct_from(Change.FIXED))
        ):
            last[finding_id] = max(last.get(finding_id, 0), places.get(version, 0))
    sightings = sightings_in([history.versions[place] for place in set(last.values())])
    found = best_of([one for one in sightings if last.get(one.finding.id) == places[one.tested.id]]).values()
    apply_waivers(found, None)
    return sorted(found, key=lambda one: (-places[one.tested.id], *harm_rank(one.finding), one.finding.id))


@dataclass
class Life:
    """One finding through a library's history."""

    shown: FindingInVersion
    # For each version, its failing cases: 0 if the operator works without it, None if that is not known.
    cases: dict[VersionResults, int | None]
    # Where the unbroken stretch of versions that ends with the shown one begins.
    since: VersionResults


def life_of(history: History, finding_id: str, tested: VersionResults) -> Life | None:
    """Shown as `tested` has it, or else as the newest version that has it."""
    sightings: dict[VersionResults, list[FindingInVersion]] = {}
    for one in sightings_in(history.versions, finding_id):
        sightings.setdefault(one.tested, []).append(one)
    if not sightings:
        return None
    tested = tested if tested in sightings else max(sightings, key=history.versions.index)
    shown = best_of(sightings[tested])[finding_id]
    apply_waivers([shown], None)
    cases: dict[VersionResults, int | None] = {}
    for version in history.around(tested):
        # Where no case passes, as in a version that does not compile, another fault may hide this one.
        works = version.outlines.by_op.get(shown.finding.op, {}).get(Status.PASS)
        cases[version] = max(
            (one.finding.cases for one in sightings.get(version, [])), default=0 if works else None
        )
    since = tested
    for version in reversed(history.up_to(tested)):
        if cases.get(version, 0) == 0:
            break
        since = version if cases[version] else since
    return Life(shown, cases, since)
