"""The quick functions give what numpy's own do."""

import numpy as np
import pytest

from cases.references import plain

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")
ODD = [0.0, -0.0, np.nan, np.inf, -np.inf, 1.0, -1.0]


def any_float32s(seed, count=20_000):
    rng = np.random.default_rng(seed)
    near, far = rng.normal(0, 30, count), rng.normal(0, 1, count) * 10 ** rng.uniform(-44, 37, count)
    return rng.permutation(np.concatenate([near, near.round(), far, ODD * 300]).astype(np.float32)).astype(
        float
    )


def test_select_keeps_every_bit_and_broadcasts():
    x, mask = any_float32s(0)[:6000].reshape(3, -1), any_float32s(1)[:6000].reshape(-1, 3).T > 0
    for sides in ((x, -x), (x[0], np.nan), (0.0, x[:, :1]), (1, 0), (mask, ~mask[0]), (np.stack([x, x]), 2)):
        ours, numpys = plain.select(mask, *sides), np.where(mask, *sides)
        assert (ours.dtype, ours.shape, ours.tobytes()) == (numpys.dtype, numpys.shape, numpys.tobytes())


def test_patched_computes_only_under_the_mask_in_any_layout():
    x = np.arange(6.0).reshape(2, 3).T
    assert plain.patched(x * 1, x > 3, np.add, x, 10.0).tolist() == [[0, 3], [1, 14], [2, 15]]


def test_widening_float16_is_numpys_in_row_major_order():
    halves = np.arange(2**16, dtype=np.uint16).view(np.float16).reshape(64, -1).T
    assert plain.as_float64(halves).flags.c_contiguous
    np.testing.assert_array_equal(plain.as_float64(halves), halves.astype(float))


def test_rounding_to_float16_is_numpys_at_and_beside_every_tie():
    halves = np.arange(0x7C00, dtype=np.uint16).view(np.float16).astype(float)
    ties = (halves + np.append(halves[1:], 65536)) / 2
    values = np.concatenate([halves, ties, np.nextafter(ties, 0), np.nextafter(ties, 1e9), [1e300, 1e-320]])
    values = np.concatenate([values, -values, any_float32s(0)])
    ours, numpys = plain.rounded(values, "float16"), values.astype(np.float16).astype(float)
    np.testing.assert_array_equal(ours, numpys)
    np.testing.assert_array_equal(np.signbit(ours), np.signbit(numpys))


@pytest.mark.parametrize(("floor", "numpys"), [(True, np.remainder), (False, np.fmod)])
def test_remainders_are_exact(floor, numpys):
    a, b = any_float32s(0), any_float32s(1)
    multiples = (b * np.random.default_rng(2).integers(2**20, 2**28, b.size)).astype(np.float32).astype(float)
    for dividend in (a, multiples):
        np.testing.assert_array_equal(
            plain.remainder(dividend, b, floor=floor, single=True), numpys(dividend, b)
        )
