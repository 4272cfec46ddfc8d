"""Tiles, cuts, tables and deferred steps give the outputs that the whole arrays give."""

import tracemalloc

import numpy as np
import pytest

import cases
from cases import Case, Tensor
from cases.references import tiles

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


def in_tiles_of(size, case, inputs):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(tiles, "CHUNK", size)
        return cases.expect(case, inputs)


@pytest.mark.parametrize("op", cases.specs())
def test_pieces_give_the_targets_of_the_whole(op):
    most = 6000 if op == "conv2d_nc1hwc0" else 900
    generated = cases.Generation(op, count=160, seed=9, max_elements=most, modes=("static",)).cases()
    chosen = [case for case in generated if case.elements > 60][: 28 if cases.specs()[op].cut else 5]
    assert chosen
    for case in chosen:
        inputs = cases.make_inputs(case)
        whole, pieces = (
            cases.expect(case, inputs),
            in_tiles_of(max(case.elements // (17, 45)[case.seed % 2], 2), case, inputs),
        )
        assert not (whole.skip_reason and whole.skip_reason.reference_failed)
        # The reference's own rounding decides whether the variance of a constant row is exactly zero.
        assert whole.skip_reason == pieces.skip_reason or case.cell.values == "constant_rows", case.describe()
        for wanted, got in zip(whole.expected, pieces.expected, strict=True):
            assert (got.shape, got.value.dtype) == (wanted.shape, wanted.value.dtype)
            assert wanted.worst_error_ratio(got.value) <= 1, case.describe()
            assert got.worst_error_ratio(wanted.value) <= 1, case.describe()
            expected, bound = (
                np.zeros(one.value.size) if one.bound is None else one.bound for one in (wanted, got)
            )
            looser = ~(bound <= 1.1 * expected) & ~np.isnan(expected)
            assert not (looser & np.isfinite(wanted.value)).any(), case.describe()
            # A piece that is all whole numbers may be held to more.
            if not cases.specs()[op].cut:
                assert not (bound < 0.9 * expected)[np.isfinite(bound * expected * wanted.value)].any(), (
                    case.describe()
                )


def test_a_cut_output_keeps_its_several_right_answers():
    rows = Tensor("float32", (40, 3), values=(1, 1, 0) * 40)
    case = Case("topk", (rows,), {"k": 1})
    expectation = in_tiles_of(8, case, cases.make_inputs(case))
    places = np.zeros((40, 1), np.int64)
    for place, is_right in ((0, True), (1, True), (2, False)):
        places[33] = place
        assert (expectation.judge([np.ones((40, 1), np.float32), places]).status == "pass") == is_right


def test_a_table_holds_only_the_values_that_occur():
    case = Case("floor_divide", (Tensor("int8", (), constant=100), Tensor("int8", (300,), range=(1, 9))))
    inputs = cases.make_inputs(case)
    assert in_tiles_of(8, case, inputs).judge([100 // inputs[1]]).status == "pass"


def halves(*shapes):
    return tuple(Tensor("float16", shape) for shape in shapes)


@pytest.mark.parametrize(
    "case",
    [
        Case("sum", halves((2_000_000,))),
        Case("softmax", halves((2_000_000,)), {"dim": 0}),
        Case("transpose", halves((1400, 1500)), {"dim0": 0, "dim1": 1}),
        Case("mse_loss", halves((2_000_000,), (2_000_000,))),
        Case("matmul", halves((700, 900), (900, 800))),
        Case("group_norm", halves((1, 32, 250, 250)), {"num_groups": 4}),
        Case("foreach_mul", (halves((2_000_000,), (5,)),), {"scalar": 0.1}),
    ],
    ids=lambda case: case.op,
)
def test_a_large_case_takes_at_most_six_times_its_tensors(case):
    elements = sum(x.size for x in case.tensors) + sum(np.prod(out.shape) for out in case.inferred[0])
    tracemalloc.start()
    try:
        assert cases.expect(case, cases.make_inputs(case)).expected
        assert tracemalloc.get_traced_memory()[1] <= 6 * 2 * elements
    finally:
        tracemalloc.stop()
