import pytest

from farm.history import models
from farm.store import model_results
from tests.farm.history import toy


def test_missing_operators_are_ranked_by_what_they_would_give(store):
    version = toy.register(store, "1")
    model_results.record_coverage(store, version, "a", 100, {"Loop": 99}, [])
    model_results.record_acceptance(store, version, "a", {"Cosine": "1"}, "<p>a</p>")
    model_results.record_coverage(store, version, "a", 100, {"Loop": 1}, [])
    model_results.record_coverage(store, version, "b", 10, {"Resize": 4, "Scan": 1}, [])

    found = models.of_version(store, version.id)
    assert [(one.name, models.coverage_of(one)) for one in found] == [("b", 0.5), ("a", 0.99)]
    assert [(one.op, one.completes, one.gain) for one in models.most_wanted(found)] == [
        ("Loop", 1, pytest.approx(0.005)),
        ("Resize", 0, pytest.approx(0.2)),
        ("Scan", 0, pytest.approx(0.05)),
    ]
    assert models.report_of(store, found[1]) == "<p>a</p>"
