"""What is particular to the specs of pooling and of products."""

import numpy as np
import pytest

import cases
from cases import Case, Tensor
from cases.ops.pooling import pool_slides


def verdict(case, *outputs):
    return cases.expect(case, cases.make_inputs(case)).judge(list(outputs)).status


def would_start_in_the_padding(slide):
    """Whether rounding up, with no further rule, gives one window more than there is."""
    travel = slide.before + slide.extent + slide.after - slide.reach
    return slide.ceil_mode and slide.before == slide.after > 0 and -(-travel // slide.stride) == slide.windows


def test_max_pool2d_often_meets_the_window_that_ceil_mode_must_not_add():
    drawn = cases.Generation("max_pool2d", seed=0, count=200, dtypes=("float32",)).cases()
    slides = [pool_slides(case.inputs[0].shape, 2, **case.attrs) for case in drawn]
    assert sum(any(map(would_start_in_the_padding, each)) for each in slides) >= 8


def test_an_index_must_name_a_maximum_of_its_own_window():
    x = Tensor("float32", (1, 4), values=(5, 5, 1, 5))
    case = Case("max_pool1d", (x,), {"kernel_size": 2, "return_indices": True})
    maxima = np.full((1, 2), 5, "f")
    statuses = [
        verdict(case, maxima, np.array([places])) for places in ([0, 3], [1, 3], [0, 2], [0, 1], [0, 7])
    ]
    assert statuses[:2] == ["pass"] * 2
    assert "pass" not in statuses[2:]


def test_indices_are_judged_in_a_long_column():
    """numpy's unravel_index, once used here, is wrong past element 8192 of such an array."""
    case = Case(
        "max_pool2d",
        (Tensor("float32", (3000, 3, 1), constant=1),),
        {"kernel_size": 1, "return_indices": True},
    )
    assert verdict(case, np.ones((3000, 3, 1), "f"), np.tile(np.arange(3)[:, None], (3000, 1, 1))) == "pass"


def test_a_beta_of_zero_hides_a_nan():
    one = Tensor("float32", (1, 1), constant=1)
    case = Case("addmm", (Tensor("float32", (1, 1), constant=np.nan), one, one), {"beta": 0})
    assert verdict(case, np.ones((1, 1), "f")) == "pass"
    assert verdict(case, np.full((1, 1), np.nan, "f")) == "wrong"


@pytest.mark.parametrize("op", ["convolution_backward", "conv_transpose2d"])
def test_a_gradient_of_a_convolution_is_the_same_in_pieces(op, monkeypatch):
    def values(case):
        return [np.asarray(one.value) for one in cases.expect(case, cases.make_inputs(case)).expected]

    drawn = cases.Generation(op, 3, 40, ("float32",), max_elements=600).cases()
    ordinary = [case for case in drawn if case.cell.values in ("ordinary", "exact")]
    whole = list(map(values, ordinary))
    monkeypatch.setattr("cases.ops.convolution_gradients._MOST_UNFOLDED", 7)
    assert sum(map(len, whole)) > 10
    for case, expected in zip(ordinary, whole, strict=True):
        for got, right in zip(values(case), expected, strict=True):
            np.testing.assert_allclose(got, right, rtol=1e-9, atol=1e-9)
