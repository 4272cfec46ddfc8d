"""The cycle model against measurements, and the benchmark that compares them."""

import pytest

import opsnn
from benchmarks.fidelity.calls import calls_of
from benchmarks.fidelity.errors import Timed, pairs_in_order
from benchmarks.fidelity.rows import Row, read_rows


@pytest.fixture
def rows(shared):
    return read_rows(shared / "data" / "910b2-timings.csv")


def test_rows_become_valid_calls(rows):
    calls = [call for row in rows if (found := calls_of(row)) for call in found[1]]
    assert len(calls) > 150
    assert [call.describe() for call in calls if call.inferred[1] and call.tensors[0].dtype != "int64"] == []


def test_kernels_that_only_stream_are_close_to_the_chip(rows):
    """Any good kernel for these does the same, so a large error is the model's."""
    streaming = [row for row in rows if row.operator == "sigmoid"]
    assert streaming
    for row in streaming:
        [call] = calls_of(row)[1]
        modelled = opsnn.profile(call.op, call.signature(), call.attrs)["time_us"]
        assert modelled == pytest.approx(row.time_us, rel=0.3), row.name


def test_only_rows_of_one_operator_that_clearly_differ_are_paired():
    def timed(operator, measured, modelled):
        return Timed(Row(operator, 0, (), {}, measured, ()), "", modelled)

    found = pairs_in_order([timed("a", 20, 8), timed("a", 10, 9), timed("a", 10.5, 7), timed("b", 99, 1)])
    assert found == [False, True]
