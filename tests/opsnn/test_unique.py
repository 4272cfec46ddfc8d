import numpy as np
import pytest

import opsnn


@pytest.mark.parametrize("width", [3, 70], ids=["by columns", "by pairs"])
@pytest.mark.parametrize("dtype", [np.float16, np.int32, np.int64])
def test_slices_that_repeat_or_differ_only_at_their_end(width, dtype):
    x = np.ones((9, width), dtype)
    x[:, -1] = [3, -2, 3, 7, -2, -2, 0, 3, 1]
    x[3, 0] = -5
    got = opsnn.run("unique", [x], {"dim": 0, "return_inverse": True, "return_counts": True})
    assert got[0][:, -1].tolist() == [7, -2, 0, 1, 3]
    assert got[1].tolist() == [4, 1, 4, 0, 1, 1, 2, 4, 3]
    assert got[2].tolist() == [1, 3, 1, 1, 3]


def test_wide_integers_that_float32_cannot_tell_apart():
    x = np.array([2**53 + 1, -(2**40), 2**53, 2**53 + 1, 2**31, -1], np.int64)
    assert opsnn.run("unique", [x], {})[0].tolist() == [-(2**40), -1, 2**31, 2**53, 2**53 + 1]


@pytest.mark.parametrize("descending", [False, True])
@pytest.mark.parametrize(("tile", "width"), [(0, 23_000), (64, 65), (64, 1100)])
def test_rows_that_do_not_fit_in_ub_are_sorted_stably(tile, width, descending):
    x = np.random.default_rng(0).choice([np.nan, np.inf, -np.inf, 0.0, -0.0, *range(-20, 20)], (2, width))
    keys = np.nan_to_num(x, nan=999, posinf=99, neginf=-99)
    opsnn.configure({"tiling": {"tile": tile}})
    try:
        _, places = opsnn.run("sort", [x.astype("f")], {"descending": descending, "stable": True})
    finally:
        opsnn.configure({})
    assert np.array_equal(places, np.argsort(-keys if descending else keys, kind="stable"))
