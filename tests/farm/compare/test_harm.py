from itertools import pairwise

from farm.compare.harm import harm_rank
from farm.store.tables import Finding


def slowdown(name, old, new, cases):
    evidence = {"measure": "wall_us", "shapes": [{"old": old, "new": new}]}
    return Finding(id=name, kind="slower", cases=cases, evidence=evidence)


def test_one_wrong_case_comes_first_and_a_few_microseconds_last():
    found = [
        Finding(id="wrong", kind="wrong", cases=1),
        Finding(id="crash", kind="crash", cases=5),
        Finding(id="imprecise", kind="imprecise", cases=90),
        slowdown("twofold", 900, 1800, 1),
        slowdown("a fifth", 9000, 10_800, 2),
        slowdown("tiny, threefold", 5, 15, 9),
    ]
    assert all(harm_rank(worse) < harm_rank(milder) for worse, milder in pairwise(found))
