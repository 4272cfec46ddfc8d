import numpy as np
import pytest
from numpy.testing import assert_array_equal

import npu
from npu import float16, float32, uint16, uint32
from tests.npu.bench import in_ub


def scores_and_places(pairs, dtype):
    return pairs.view(dtype.numpy)[:: 8 // dtype.size], pairs[1::2]


@pytest.mark.parametrize("dtype", [float16, float32], ids=str)
def test_runs_of_32_merge_into_a_stable_descending_order(dtype):
    x = np.random.default_rng(0).integers(-20, 20, 256).astype(dtype.numpy)
    x[[7, 100]] = np.inf, -np.inf
    step = 8 // dtype.size

    def body(result, scores, places):
        runs, halves = npu.local(dtype, 256 * step), npu.local(dtype, 256 * step)
        npu.sort32(runs, scores, places, 8)
        npu.merge_sort(halves, [(runs[32 * step * i :], 32) for i in range(4)], 2)
        npu.merge_sort(result.view(dtype), [(halves, 128), (halves[128 * step :], 128)])

    scores, places = scores_and_places(in_ub(body, [x, np.arange(256, dtype="u4")], (uint32, (512,))), dtype)
    assert_array_equal(places, np.argsort(-x, kind="stable"))
    assert_array_equal(scores, x[places])


def test_a_merge_can_stop_when_a_list_runs_out():
    first, second = (np.float32([[score, 0] for score in scores]).ravel() for scores in ([9, 5, 1], [8, 6]))

    def body(result, taken, a, b):
        npu.merge_sort(result, [(a, 3), (b, 2)], taken=taken)

    result, taken = in_ub(body, [first, second], (float32, (6,)), (uint16, (4,)))
    assert (list(result[::2]), list(taken)) == ([9, 8, 6], [1, 2, 0, 0])


@pytest.mark.parametrize("pads", [True, False])
def test_a_short_run_needs_its_scores_padded_and_not_its_indices(pads):
    def body(result, x):
        scores, places, pairs = npu.local(float32, 32), npu.local(npu.int32, 32), npu.local(float32, 64)
        npu.duplicate(scores, -np.inf, 32 * pads)
        npu.copy(scores, x, 3)
        npu.arange(places, 0, 3)
        npu.sort32(pairs, scores, places)
        npu.copy(result.view(float32), pairs, 6)

    if pads:
        assert list(in_ub(body, [np.float32([1, 3, 2])], (uint32, (6,)))[1::2]) == [1, 2, 0]
    else:
        with pytest.raises(npu.HazardError, match="sort32 reads from bytes 12 to 128"):
            in_ub(body, [np.float32([1, 3, 2])], (uint32, (6,)))
