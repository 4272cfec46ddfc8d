"""Which of an operator's cases are timed side by side with the baseline."""

from collections.abc import Iterable, Mapping
from itertools import zip_longest
from typing import NamedTuple

import numpy as np

from cases import Case
from farm.results.statuses import FindingKind, Status
from farm.results.symptoms import finding_id
from farm.store import findings, results
from farm.store.database import Store
from farm.store.shards import result_key
from farm.store.stored_cases import cases_with, spread
from farm.store.tables import Run

# A smaller growth of a case's time is never reported.
SLOWER_US = 5.0
CASES_OF_EACH_SORT = 3
# What one call of each regular case may take together, and one call of each suspect.
BUDGET_US = 30_000
LARGEST_CASE = 2_000_000
# The regular cases are among an operator's first so many, and have at most so many elements of work.
CANDIDATES, REGULAR_COST = 200, 500_000


class TimedCases(NamedTuple):
    # Chosen by size, and not by a noisy time, so that each night's total is over the same cases.
    regular: list[Case]
    # Those that an earlier run found slower, and those that took long or looked slower in this one.
    suspects: list[Case]

    @property
    def every(self) -> list[Case]:
        return list(dict.fromkeys([*self.regular, *self.suspects]))


def slowdown_id(op: str) -> str:
    return finding_id(op, FindingKind.SLOWER, "wall_us")


def cases_to_time(store: Store, run: Run, baseline_id: int, op: str) -> TimedCases:
    new, old = results.of_op(store, run.id, op).paired_with(results.of_op(store, baseline_id, op))
    both = new.having(Status.PASS) & old.having(Status.PASS) & (old.rows["wall_us"] > 0)
    keys, after, before = new.rows["key"][both], new.rows["wall_us"][both], old.rows["wall_us"][both]
    quicker = np.minimum(before, after)
    times = dict(zip(keys.tolist(), quicker.tolist(), strict=True))

    def small_cases(wanted: Iterable[int]) -> dict[int, Case]:
        found = cases_with(store, run, op, list(wanted), CANDIDATES)
        return {key: case for key, case in found.items() if case.elements <= LARGEST_CASE}

    def quick(limit: float) -> np.ndarray:
        return np.flatnonzero(quicker <= max(limit, quicker.min(initial=np.inf)))

    candidates = small_cases(keys[quick(BUDGET_US)].tolist())
    regular = [candidates[key] for key in _within_budget(_by_size(candidates), times)]

    places = quick(BUDGET_US / 3)
    by_growth = places[np.argsort(-((after - before - SLOWER_US) / before)[places])]
    by_time = places[np.argsort(-quicker[places])]
    noticed = _in_turn(keys[by_growth[:CASES_OF_EACH_SORT]].tolist(), keys[by_time[:2]].tolist())
    suspects = small_cases([*_found_slower_before(store, op, times), *_within_budget(noticed, times)])
    return TimedCases(regular, list(suspects.values()))


def _by_size(candidates: Mapping[int, Case]) -> list[int]:
    """The largest that are cheap to time, and a spread of the rest."""
    order = sorted(candidates, key=lambda key: (-candidates[key].cost, key))
    order = [key for key in order if candidates[key].cost <= REGULAR_COST] or order[-1:]
    return _in_turn(order[:CASES_OF_EACH_SORT], spread(order[CASES_OF_EACH_SORT:], CASES_OF_EACH_SORT))


def _found_slower_before(store: Store, op: str, times: Mapping[int, float]) -> list[int]:
    """If one night missed such a case, `--baseline last` would accept the slowdown for good."""
    newest_first = sorted(findings.with_id(store, slowdown_id(op)), key=lambda one: -one.run_id)
    keys = dict.fromkeys(result_key(Case.from_json(one.example)) for one in newest_first)
    return [key for key in keys if key in times][:CASES_OF_EACH_SORT]


def _in_turn(*sorts: Iterable[int]) -> list[int]:
    return list(dict.fromkeys(key for row in zip_longest(*sorts) for key in row if key is not None))


def _within_budget(keys: list[int], times: Mapping[int, float]) -> list[int]:
    """The first of them, up to the one that uses up the budget."""
    spent = np.cumsum([times[key] for key in keys])
    return keys[: int(np.searchsorted(spent, BUDGET_US)) + 1]
