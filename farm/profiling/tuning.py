"""Searches tile size, buffer depth and core count for the least simulated time."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from cases import Case
from cases.statuses import SkipReason, Status
from farm.checking import checks
from farm.host.host import Host
from farm.profiling.measuring import Configured, Profile, can_run, measure
from farm.results import statuses
from farm.results.case_result import CaseResult

Tiling = dict[str, int]
LEAST_GAIN = 0.005  # a smaller gain is not worth an override
WINNERS_CHECKED = 3


@dataclass
class Tuned:
    own: Profile
    tiling: Tiling = field(default_factory=dict)  # empty where the library's own choice stands
    time_us: float | None = None
    # The winner's status against the reference; `skipped` if the case is too large to check.
    check: str = ""
    tried: int = 0
    # Tilings that gave a hazard, an error or wrong values.
    rejected: list[dict[str, Any]] = field(default_factory=list)

    @property
    def gain(self) -> float | None:
        return 1 - self.time_us / self.own.time_us if self.time_us and self.own.time_us else None


def _choices(case: Case, chip: Mapping[str, Any]) -> dict[str, list[int]]:
    """0 is the library's own choice. Tiles stop where they hold the case, or would make it crawl."""
    most = max(chip["vector_cores"], chip["cube_cores"])
    cores = {1, 2, 4, *(math.ceil(most * share / 6) for share in range(1, 7))}
    largest, smallest = min(chip["memory"]["ub"] // 4, 2 * case.elements), max(256, case.elements // 20_000)
    tiles = [
        size for power in range(7, 22) for size in (2 << power, 3 << power) if smallest <= size <= largest
    ]
    return {"cores": [0, *sorted(n for n in cores if n <= most)], "slots": [0, 1, 3, 4], "tile": [0, *tiles]}


def tune(case: Case, host: Host, chip: Mapping[str, Any]) -> Tuned:
    [own] = measure([case], Configured(host))
    tuned = Tuned(own, time_us=own.time_us)
    if not own.time_us:
        return tuned
    times = _search(tuned, host, _choices(case, chip))
    tuned.tried = len(times)
    quicker = sorted(
        (key for key in times if times[key] < own.time_us * (1 - LEAST_GAIN)),
        key=lambda key: (times[key], len(key)),
    )
    for key in quicker[:WINNERS_CHECKED]:
        tiling, outcome = dict(key), CaseResult.not_run(SkipReason.skipped("too large to run"))
        if can_run(case):
            outcome = checks.check_one(case, Configured(host, {"tiling": tiling}))
        if outcome.status == Status.PASS or outcome.status in statuses.UNCHECKED:
            tuned.tiling, tuned.time_us, tuned.check = tiling, times[key], outcome.status
            break
        tuned.rejected.append({"tiling": tiling, "status": outcome.status, "reason": outcome.worst.message})
    return tuned


def _search(
    tuned: Tuned, host: Host, choices: dict[str, list[int]]
) -> dict[tuple[tuple[str, int], ...], float]:
    """Tries each setting's values with the others held, until no change of one helps."""
    times: dict[tuple[tuple[str, int], ...], float] = {(): tuned.own.time_us or math.inf}

    def time_of(tiling: Tiling) -> float:
        key = tuple((name, value) for name, value in tiling.items() if value)
        if key not in times:
            [profile] = measure([tuned.own.case], Configured(host, {"tiling": dict(key)}))
            times[key] = profile.time_us or math.inf
            if profile.status and profile.status not in statuses.UNCHECKED:
                tuned.rejected.append(
                    {"tiling": dict(key), "status": profile.status, "reason": profile.reason}
                )
        return times[key]

    best, before = dict.fromkeys(choices, 0), math.inf
    while time_of(best) < before:
        before = time_of(best)
        for name, values in choices.items():
            best = min((best | {name: value} for value in values), key=time_of)
    return times
