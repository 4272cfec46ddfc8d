"""How far modelled times are from measured ones."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np

from benchmarks.fidelity.rows import Row

CLEARLY_LONGER = 1.1
HEADING = f"{'':36}{'rows':>5}{'median':>8}{'90th':>7}{'model/chip':>12}{'pairs in order':>20}"


class Timed(NamedTuple):
    row: Row
    group: str
    time_us: float


def pairs_in_order(timed: Sequence[Timed]) -> list[bool]:
    """For each two rows of an operator whose measured times clearly differ: whether the model agrees."""
    ranked = sorted(timed, key=lambda one: one.row.time_us)
    return [
        short.time_us < long.time_us
        for short, long in combinations(ranked, 2)
        if short.row.operator == long.row.operator and long.row.time_us >= CLEARLY_LONGER * short.row.time_us
    ]


def summary(name: str, timed: Sequence[Timed]) -> str:
    ratios = np.array([one.time_us / one.row.time_us for one in timed])
    median, high = np.percentile(abs(ratios - 1), [50, 90])
    pairs = pairs_in_order(timed)
    ordered = f"{sum(pairs)} of {len(pairs)}, {np.mean(pairs):6.1%}" if pairs else ""
    return f"{name:36}{len(timed):5}{median:8.1%}{high:7.0%}{np.median(ratios):12.2f}{ordered:>20}"


def show_errors(timed: Sequence[Timed]) -> None:
    groups = defaultdict[str, dict[str, list[Timed]]](lambda: defaultdict(list))
    for one in timed:
        groups[one.group][one.row.operator].append(one)
    print(HEADING)
    for group, operators in groups.items():
        print(summary(group, [one for rows in operators.values() for one in rows]))
        for operator, rows in operators.items():
            print(summary(f"  {operator}", rows))
