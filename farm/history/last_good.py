"""What `--baseline last` stands for."""

from typing import NamedTuple

from farm.compare.assessment import assess, assess_run
from farm.compare.gate import Answer
from farm.compare.version_results import VersionResults
from farm.history.versions import History
from farm.results import statuses
from farm.store import versions
from farm.store.database import Store
from farm.store.tables import Version

LAST = "last"


class ChosenBaseline(NamedTuple):
    version: Version | None
    # For the run's report.
    note: str


def last_good_before(store: Store, version: Version) -> ChosenBaseline:
    """Never simply the version before, which would make last night's regression a known one."""
    order = [one.id for one in versions.history(store, version.library)]
    earlier_ids = set(order[: order.index(version.id)])
    history = History(store, version.library)
    earlier = [one for one in history.versions if one.id in earlier_ids]
    if good := next((one for one in reversed(earlier) if _has_good_verdict(history, one)), None):
        why = "the newest earlier version with a good verdict"
        return ChosenBaseline(good.version, f"The option --baseline last chose {good.title}, {why}.")
    if oldest := next((one for one in earlier if statuses.checked(one.counts)), None):
        why = "the oldest version, because no earlier one has a good verdict"
        return ChosenBaseline(oldest.version, f"The option --baseline last chose {oldest.title}, {why}.")
    return ChosenBaseline(
        None, f"This run has no baseline, because no earlier version of {version.library} has been tested."
    )


def _has_good_verdict(history: History, tested: VersionResults) -> bool:
    """With today's waivers, so that a fault is new again once its waiver has ended."""
    own = [run for run in tested.runs if run.serves_id is None]
    judged = VersionResults(tested.store, tested.version, own, tested.title)
    if not judged.done:
        return False
    old = history.baseline_of(tested)
    if judged.pruned or (old and old.pruned):
        assessments = [assess_run(tested.store, run) for run in judged.done.values()]
    else:
        # Without a baseline of its own it answers for every finding, also those of the version before.
        against = {old} if any(run.baseline_id for run in own) else {old, None}
        assessments = [assess(judged, one) for one in against]
    return all(one.verdict.answer == Answer.PASS for one in assessments)
