import numpy as np
import pytest

from farm.history.change_points import exact_changes
from farm.history.trends import trends_of
from farm.store import pruning
from tests.farm.history import toy


def changes(*times):
    return [(one.kind, one.start, one.end, round(one.ratio, 3)) for one in exact_changes(np.log(times))]


def test_steps_are_found_where_they_are():
    assert changes(1, 1, 1.02, 1.02, 0.51) == [("step", 1, 2, 1.02), ("step", 3, 4, 0.5)]
    assert changes(1, 1.009, 1, 1.009, 1) == []


def test_creep_is_found_from_where_it_began():
    creeping = [1.005**step for step in range(1, 7)]
    assert changes(1, 1, 1, *creeping, creeping[-1]) == [("creep", 2, 8, 1.03)]


def test_a_step_and_its_repair_neither_make_nor_hide_creep():
    assert changes(1, 1.008, 1.5, 1.008, 1.016, 1.024)[-1] == ("creep", 0, 5, 1.024)
    assert [kind for kind, *_ in changes(1, 1.008, 1.016, 1.024, 1)] == ["step"]


def test_a_trend_follows_shared_cases_whatever_the_suites_and_the_order_of_runs(store):
    slowness = {"1": 1, "2": 1.008, "3": 1.016, "4": 1.024, "5": 1.024 * 1.3}
    versions = {label: toy.register(store, label, slow={"mul": slow}) for label, slow in slowness.items()}
    first = toy.run(store, versions["1"], cases=16)
    toy.run(store, versions["4"], cases=64)
    toy.run(store, versions["2"], cases=32)
    toy.run(store, versions["3"], ops=["mul"], cases=24)
    toy.run(store, versions["5"], versions["4"], seed=9)
    pruning.prune(store, first.id)

    trends = trends_of(toy.versions_of(store))
    assert [point.ratio for point in trends["mul"].points] == pytest.approx(list(slowness.values()), 1e-5)
    assert [(one.kind, one.start.title, one.end.title) for one in trends["mul"].changes] == [
        ("step", "4", "5"),
        ("creep", "1", "4"),
    ]
    assert [(point.tested.title, point.ratio) for point in trends["relu"].points] == [(t, 1) for t in "1245"]


def test_a_line_breaks_where_no_case_is_shared(store):
    for label, seed, slow in [("1", 0, 1), ("2", 0, 1), ("3", 1, 5), ("4", 1, 5)]:
        toy.run(store, toy.register(store, label, slow={"mul": slow}), ops=["mul"], seed=seed, cases=16)
    trend = trends_of(toy.versions_of(store))["mul"]
    assert (trend.changes, trend.latest[0].tested.title) == ([], "3")


def test_a_slowdown_of_a_few_cases_is_a_change_point_in_the_later_version(store):
    toy.run(store, toy.register(store, "2", slow={"empty": 1.05}), ops=["relu"], cases=96)
    toy.run(store, toy.register(store, "1"), ops=["relu"], cases=96)
    [change] = trends_of(toy.versions_of(store))["relu"].changes
    assert (change.kind, change.end.title, round(change.ratio, 3)) == ("worst case", "2", 1.05)
