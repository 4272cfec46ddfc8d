import numpy as np
from scipy.special import ndtr

from cases.references.normal import tabled_cdf


def test_the_table_is_far_finer_than_float32():
    x = np.random.default_rng(0).uniform(-14.5, 10, 200_000)
    assert np.abs(tabled_cdf(x) / ndtr(x) - 1).max() < 2e-9


@np.errstate(invalid="ignore")
def test_its_ends_are_exact():
    x = np.array([-np.inf, -3e38, -39, 0, 9, 3e38, np.inf, np.nan])
    assert np.array_equal(tabled_cdf(x), [0, 0, 0, 0.5, 1, 1, 1, np.nan], equal_nan=True)
