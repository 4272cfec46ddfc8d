import json

import pytest

import cases
from farm.history import case_lists, coverage, precision, runs
from farm.results import statuses
from farm.runs.request import Selection
from tests.farm.history import toy

pytestmark = pytest.mark.xdist_group("query-coverage")


@pytest.fixture(scope="module")
def tested(tmp_path_factory):
    store = toy.open_store(tmp_path_factory.mktemp("farm"))
    toy.run(
        store, toy.register(store, "1", tail={"relu": ["float16"]}), dtypes=["float16", "float32", "bfloat16"]
    )
    return toy.versions_of(store)[0]


def test_the_four_states_of_a_cell(tested):
    row = coverage.Coverage(tested).squares["relu"]
    assert [row[dtype].state for dtype in ("float32", "float16", "bfloat16", "float64")] == [
        "passing",
        "failing",
        "unsupported",
        "never tested",
    ]
    assert coverage.pairs_checked(tested)[0] == 2 * len(toy.OPS)


def test_every_class_leads_to_just_its_cases(tested):
    square, table = coverage.Coverage(tested).squares["relu"]["float16"], case_lists.table_of(tested, "relu")
    for side in ("shape", "values", "layout", "mode"):
        for name, counts in square.classes(side).items():
            rows = case_lists.filtered(table, {"dtype": "float16", side: name})
            listed = case_lists.described(tested, "relu", rows)
            assert len(listed) == sum(counts.values())
            assert sum(one.status == "wrong" for one in listed) == statuses.failed(counts)
            assert all(getattr(one.case.cell, side) == name for one in listed)


def test_the_histogram_holds_every_checked_case(tested):
    errors = precision.errors_of([tested])[tested]["relu"]["float16"]
    counts = coverage.Coverage(tested).squares["relu"]["float16"].counts
    assert (errors.histogram[0], errors.beyond, errors.worst) == (counts["pass"], counts["wrong"], 0)
    assert 0 < precision.errors_of([tested])[tested]["sigmoid"]["float16"].worst <= 1


def test_the_suite_for_the_gaps_fills_them(store):
    version = toy.register(store, "1")
    toy.run(store, version, ops=["sigmoid"], dtypes=["float16"], cases=8)

    def gaps():
        return coverage.Coverage(toy.versions_of(store)[0]).gaps(["sigmoid"])

    assert {bool(gap.classes) for gap in gaps()} == {True, False}
    suite = cases.parse_suite(json.dumps(coverage.suite_for(gaps())).encode(), "gaps.json")
    assert toy.work(store, runs.submit(store, Selection([suite]), version, None).id).state == "done"
    assert gaps() == []


def test_the_gaps_in_an_operators_own_features_are_named_and_their_suite_fills_them(store):
    version = toy.register(store, "1")
    listed = {"op": "mul", "inputs": [{"dtype": "float32", "shape": [2], "values": [1, "nan"]}] * 2}
    listed["inputs"][1] = {"dtype": "float32", "shape": [2], "strides": [2]}

    def found_after(suite, **options):
        selection = Selection([cases.parse_suite(json.dumps(suite).encode(), "suite.json")], **options)
        assert toy.work(store, runs.submit(store, selection, version, None).id).state == "done"
        return coverage.Coverage(toy.versions_of(store)[0])

    found = found_after({"cases": [listed]})
    assert found.squares["mul"]["float32"].features == {"x: NaN": True, "y: sliced": True}
    [gap] = found.feature_gaps(["mul", "relu"])
    assert {"y: NaN", "x: sliced", "the call: rank 8", "the call: all inputs broadcast"} <= set(gap.features)
    assert "x: NaN" not in gap.features
    assert found_after(coverage.suite_for([], [gap])).feature_gaps(["mul"]) == []
