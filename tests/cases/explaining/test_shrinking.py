import numpy as np
import pytest

import cases
from cases import Case, Generation, Tensor, shrink
from cases.explaining.shrinking import written_out
from tests.cases.faults import FAULTS
from tests.cases.sound import failures, verdict_on


def f16(*shape, **described):
    return Tensor("float16", shape, **described)


def shapes(case):
    return [tensor.shape for tensor in case.tensors]


def test_a_tail_fault_shrinks_to_one_block_and_one_element():
    def fails(case):
        row = case.inputs[0].shape[-1]
        return row > 16 and row % 16 > 0

    case = Case("softmax", (f16(5, 7, 1001, fill="wide", offset=3),), {"dim": -2}, mode="dynamic")
    assert shrink(case, fails).to_json() == {
        "op": "softmax",
        "inputs": [{"dtype": "float16", "shape": [17], "values": [1] * 17}],
        "attrs": {"dim": 0},
    }


def test_tied_extents_and_attributes_shrink_together():
    case = Case(
        "layer_norm", (f16(9, 30, 40), f16(30, 40), f16(30, 40)), {"normalized_shape": [30, 40], "eps": 0.1}
    )
    small = shrink(case, lambda c: len(c.inputs) > 2 and c.inputs[2] is not None and c.inputs[2].size > 4)
    assert (shapes(small), small.attrs, small.inputs[1]) == ([(5,), (5,)], {"normalized_shape": [5]}, None)


def test_a_threshold_is_found_exactly():
    small = shrink(Case("sum", (f16(3, 700_001),)), lambda case: case.elements > 65_535)
    assert 65_535 < small.elements < 65_540
    assert small.inputs[0].values is None


def test_the_guilty_value_is_cut_out():
    values = [0.5] * 1000
    values[617] = 42
    case = Case("relu", (f16(10, 100, values=tuple(values)),))
    assert shrink(case, lambda c: 42 in cases.make_inputs(c)[0]).inputs == (f16(1, values=(42,)),)


def test_a_needed_earlier_call_stays():
    def fails(case):
        return any(call[0].size > case.inputs[0].size for call in case.before)

    case = Case("relu", (f16(40),), mode="dynamic", before=((f16(7),), (f16(900),)))
    small = shrink(case, fails)
    assert [shapes(call) for call in (*small.earlier(), small)] == [[(2,)], [(1,)]]
    assert Case.from_json(small.to_json()).key == small.key


def test_an_invalid_call_stays_invalid_for_the_same_reason():
    small = shrink(Case("matmul", (f16(30, 41), f16(42, 50)), invalid=True), lambda _: True)
    assert "inner dimensions" in small.inferred[1].message
    assert small.elements == 2


def test_without_time_or_progress_it_fails_as_before():
    case = Case("relu", (f16(4000),), name="mine")
    assert shrink(case, lambda _: True, seconds=0) is case
    assert shrink(case, lambda _: False) is case


@pytest.mark.parametrize(
    "fault", ["one-pass variance", "NaN dropped", "strides ignored", "float16 accumulator"]
)
def test_a_shrunk_example_is_small_and_fails_again_from_a_suite(fault):
    op, dtype, run = FAULTS[fault]
    for case, _ in failures(op, run, 120, dtypes=(dtype,), max_elements=4096)[:3]:
        small = shrink(case, lambda c: verdict_on(c, run).status in ("wrong", "imprecise"))
        assert small.elements <= 64
        assert verdict_on(Case.from_json(small.to_json()), run).status in ("wrong", "imprecise")


def test_written_values_are_the_drawn_ones():
    for case in Generation("mul", count=60, max_elements=60, modes=("static",)).cases():
        written = written_out(case, 60)
        assert all(tensor.values is not None for tensor in written.tensors)
        for old, new in zip(cases.make_inputs(case), cases.make_inputs(written), strict=True):
            assert np.array_equal(old.astype(float), new.astype(float), equal_nan=True)
