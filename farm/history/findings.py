"""A version's findings: which are new, known or fixed against another version."""

from typing import Any

import numpy as np
import pandas as pd
from sqlalchemy import select as select_columns
from sqlmodel import col

from cases import Case
from farm.history.case_tables import salt
from farm.history.comparison import Comparison, compare
from farm.history.sightings import FindingInVersion, apply_waivers, best_of, sightings_in
from farm.history.versions import VersionResults
from farm.results import statuses
from farm.results.statuses import STATUSES, change_of
from farm.store.shards import result_key
from farm.store.tables import Failure

# `uncompared`: the other version has none of its cases. `not retested`: this one has none of them.
STATES = ("new", "uncompared", "known", "not retested", "waived", "fixed")


def _without_repeats(sightings: list[FindingInVersion]) -> list[FindingInVersion]:
    """As a baseline, a version repeats its own run's failures, but grouped with no regard to what is new."""

    def outcome(seen: FindingInVersion) -> tuple[Any, ...]:
        part = seen.tested.outlines.by_run[seen.run.id].get(seen.finding.op, {})
        return seen.finding.op, seen.run.chip, part.get("first"), *part.get("counts", {}).items()

    own = {outcome(one) for one in sightings if one.run.serves_id is None and not one.is_relative}
    return [one for one in sightings if one.run.serves_id is None or outcome(one) not in own]


def of_version(new: VersionResults, old: VersionResults | None) -> list[FindingInVersion]:
    """The findings of `new`, and those of `old` that it lacks, the most pressing first."""
    sightings = _without_repeats(sightings_in([new]))
    # A suite's waiver speaks for that suite's run, and must not hide what another run found.
    apply_waivers(sightings)
    active = [one for one in sightings if not one.waiver]
    gone: list[FindingInVersion] = []
    if old is not None:
        comparison = compare(old, new)
        ids = {one.finding.id for one in sightings}
        earlier = best_of([one for one in _without_repeats(sightings_in([old])) if not one.is_relative])
        failures = _Failures([*active, *earlier.values()])
        for one in earlier.values():
            one.state = _state_of_earlier(one, failures, comparison)
        # The id of a fault that was mended says nothing about another with its symptom.
        unmended = {name for name, one in earlier.items() if one.state != "fixed"}
        for one in active:
            one.state = _state_now(one, old, one.finding.id in unmended, failures, comparison)
        gone = [one for name, one in earlier.items() if name not in ids and one.state != "known"]
        apply_waivers(gone)
    by_id: dict[str, FindingInVersion] = {}
    for state in reversed(STATES):
        by_id |= best_of([one for one in (*sightings, *gone) if one.state == state])
    return sorted(
        by_id.values(), key=lambda one: (STATES.index(one.state), -one.finding.cases, one.finding.id)
    )


class _Failures:
    """The failing cases behind some findings."""

    def __init__(self, sightings: list[FindingInVersion]) -> None:
        self.keys: dict[tuple[Any, ...], list[int]] = {}
        if not sightings:
            return
        names = ("run_id", "op", "status", "symptom", "key")
        query = select_columns(*(getattr(Failure, name) for name in names)).where(
            col(Failure.run_id).in_({one.run.id for one in sightings}),
            col(Failure.op).in_({one.finding.op for one in sightings}),
        )
        with sightings[0].tested.store.read() as session:
            for row in session.connection().execute(query):
                self.keys.setdefault(row[:4], []).append(row[4])

    def elsewhere(self, seen: FindingInVersion, others: "pd.Series[int]") -> set[tuple[str, str]]:
        """The pairs of a status among this finding's cases and the same case's in another version."""
        pairs = set()
        for status, symptom in seen.finding.symptoms:
            keys = np.array(self.keys.get((seen.run.id, seen.finding.op, status, symptom), []), np.int64)
            places = others.index.get_indexer(pd.Index(keys ^ salt(seen.run.chip)))
            pairs |= {(status, STATUSES[code]) for code in np.unique(others.to_numpy()[places[places >= 0]])}
        return pairs


def _state_now(
    seen: FindingInVersion, old: VersionResults, had_it: bool, failures: _Failures, comparison: Comparison
) -> str:
    if seen.run.baseline_id in old.done and seen.finding.change:
        return seen.finding.change
    if seen.is_relative:
        return "uncompared"
    changes = {change_of(before, now) for now, before in failures.elsewhere(seen, comparison.old_statuses)}
    # Case by case, as in a run: one case that used to pass makes it new, whatever else was known.
    return "new" if "new" in changes else "known" if changes or had_it else "uncompared"


def _state_of_earlier(seen: FindingInVersion, failures: _Failures, comparison: Comparison) -> str:
    """By its cases and its replayed example. `known`: they fail as they did."""
    now = {status for _, status in failures.elsewhere(seen, comparison.statuses)}
    if seen.finding.example:
        replayed = comparison.statuses.get(
            result_key(Case.from_json(seen.finding.example)) ^ salt(seen.run.chip)
        )
        now |= set() if replayed is None else {STATUSES[replayed]}
    if now <= set(statuses.UNCHECKED):
        return "not retested"
    return (
        "fixed" if now.isdisjoint(["waived", *(status for status, _ in seen.finding.symptoms)]) else "known"
    )
