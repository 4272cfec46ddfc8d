"""Wrong results that look right to a loose or a one-sided check."""

import math

import numpy as np
import pytest

import cases
from cases import Case, Tensor
from cases.dtypes import NUMPY


def verdict(case, *outputs):
    return cases.expect(case, cases.make_inputs(case)).judge([np.asarray(output) for output in outputs])


def listed(*values, shape=None):
    return Tensor("float32", shape or (len(values),), values=values)


def test_unsorted_topk_values_must_be_those_at_their_indices():
    case = Case("topk", (listed(5, 1, 9),), {"k": 2, "sorted": False})
    assert verdict(case, np.float32([5, 9]), [0, 2]).status == "pass"
    assert verdict(case, np.float32([9, 5]), [2, 0]).status == "pass"
    assert "do not belong" in verdict(case, np.float32([5, 9]), [2, 0]).message


@pytest.mark.parametrize(("length", "size", "shift"), [(1000, 2000, 1e-4), (1_200_000, 1_200_007, 0.25)])
def test_a_resize_may_not_miss_its_places(length, size, shift):
    case = Case(
        "interpolate", (Tensor("float32", (1, 1, length), (0, 1)),), {"size": [size], "mode": "linear"}
    )
    [x] = cases.make_inputs(case)
    places = (np.arange(size) + 0.5) * length / size - 0.5

    def resized(at):
        return np.interp(at, np.arange(length), x.ravel()).astype(np.float32).reshape(1, 1, -1)

    assert not verdict(case, resized(places)).failed
    assert verdict(case, resized(places + shift * (places > 0.9 * length))).failed


def test_a_resize_must_keep_a_nan_that_has_weight():
    case = Case(
        "interpolate",
        (listed(1, 1, 1, 1, 1, 1, math.nan, shape=(1, 1, 7)),),
        {"size": [14], "mode": "linear"},
    )
    assert verdict(case, np.float32([[[1] * 11 + [math.nan] * 3]])).status == "pass"
    assert verdict(case, np.ones((1, 1, 14), np.float32)).failed


def test_attention_may_skip_a_hidden_nan_but_not_one_that_it_sees():
    ones = listed(1, 1, shape=(2, 1))
    case = Case(
        "scaled_dot_product_attention", (ones, ones, listed(3, math.nan, shape=(2, 1))), {"is_causal": True}
    )
    assert not any(verdict(case, np.float32([[first], [math.nan]])).failed for first in (3, math.nan))
    assert verdict(case, np.float32([[3], [1.5]])).failed


def test_an_infinite_weight_of_a_norm_may_give_nan_but_no_number():
    case = Case("rms_norm", (listed(1, 1), listed(2, math.inf)), {"normalized_shape": [2], "eps": 0.0})
    statuses = [verdict(case, np.float32([2, last])).status for last in (math.inf, math.nan, 3e38)]
    assert statuses == ["pass", "pass", "wrong"]


def test_a_bfloat16_sum_of_repeated_indices_may_not_stop_growing():
    zeros, ones = Tensor("bfloat16", (1,), constant=0), Tensor("bfloat16", (16384,), constant=1)
    case = Case("index_put", (zeros, (Tensor("int64", (16384,), constant=0),), ones), {"accumulate": True})
    assert [verdict(case, np.array([n], NUMPY["bfloat16"])).failed for n in (16384, 256)] == [False, True]
