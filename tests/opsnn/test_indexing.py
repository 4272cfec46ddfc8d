import numpy as np
import pytest

import opsnn


def test_a_source_place_just_below_a_pixel_blends_with_that_pixel():
    """Its place is 1 - 2^-53, and one more than that rounds to 2."""
    x = np.array([[[1, 1, 3]]], np.float32)
    [y] = opsnn.run("interpolate", [x], {"size": [99937], "mode": "linear", "align_corners": True})
    assert y[0, 0, 49968] == 1


@pytest.mark.parametrize("place", [3, -1, 2**32 + 1, 1 - 2**32])
def test_an_index_out_of_range_is_refused_by_name(place):
    with pytest.raises(ValueError, match="index holds a value that is out of range"):
        opsnn.run("gather", [np.zeros((2, 3), np.float32), np.full((2, 1), place)], {"dim": 1})


def test_the_last_of_several_stores_to_one_place_wins_across_tiles():
    source = np.arange(50_000, dtype=np.float32)
    [y] = opsnn.run("scatter", [np.zeros(2, np.float32), np.arange(50_000) % 2, source], {"dim": 0})
    assert y.tolist() == [49_998, 49_999]


def test_a_target_beyond_int32_picks_no_class():
    scores, target = np.float32([[1, 2], [4, 8]]), np.int64([2**32 + 1, 1])
    assert opsnn.run("nll_loss", [scores, target], {"reduction": "none"})[0].tolist() == [0, -8]


def test_a_gather_down_long_columns_transposes_them():
    rng = np.random.default_rng(0)
    x, index = rng.normal(size=(3, 200, 130)).astype("f"), rng.integers(0, 200, (2, 90, 120))
    (y,) = opsnn.run("gather", [x, index], {"dim": 1})
    assert np.array_equal(y, np.take_along_axis(x[:2, :, :120], index, 1))
    assert opsnn.last_report()["copies"] < index.size // 4


def test_an_order_down_long_columns_takes_its_values_from_a_transposed_gather():
    x = np.random.default_rng(0).normal(size=(1774, 23)).astype("f")
    values, _ = opsnn.run("sort", [x], {"dim": 0})
    assert np.array_equal(values, np.sort(x, 0))


@pytest.mark.parametrize(("dim", "distinct"), [(2, (1, 30, 25)), (0, (40, 1, 1)), (1, (1, 1, 1))])
def test_a_large_broadcast_index_is_checked_and_followed(dim, distinct):
    rng = np.random.default_rng(0)
    x, index = rng.normal(size=(40, 30, 25)).astype(np.float32), rng.integers(0, 25, distinct)
    [y] = opsnn.run("gather", [x, np.broadcast_to(index, x.shape)], {"dim": dim})
    np.testing.assert_array_equal(y, np.take_along_axis(x, np.broadcast_to(index, x.shape), dim))
    index.flat[-1] = x.shape[dim]
    with pytest.raises(ValueError, match="out of range"):
        opsnn.run("gather", [x, np.broadcast_to(index, x.shape)], {"dim": dim})
