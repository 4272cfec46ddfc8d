"""The cube's formats, against the formulas for an element's place."""

import math

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from ascendc.host.formats import in_blocks, packed, unpacked
from ascendc.host.library import HostTensor

# Each gives the index of an element among the blocks, whose shape follows.
PLACES = {
    "FRACTAL_NZ": ((2, 21, 35), lambda b, m, n: (b, n // 16, m // 16, m % 16, n % 16), (2, 3, 2, 16, 16)),
    "NC1HWC0": ((2, 20, 3, 4), lambda n, c, h, w: (n, c // 16, h, w, c % 16), (2, 2, 3, 4, 16)),
    "NDC1HWC0": ((2, 20, 5, 3, 4), lambda n, c, d, h, w: (n, d, c // 16, h, w, c % 16), (2, 5, 2, 3, 4, 16)),
    "FRACTAL_Z": (
        (18, 20, 3, 4),
        lambda n, c, h, w: ((c // 16 * 3 + h) * 4 + w, n // 16, n % 16, c % 16),
        (24, 2, 16, 16),
    ),
    "FRACTAL_Z_3D": (
        (18, 20, 2, 3, 4),
        lambda n, c, d, h, w: (((d * 2 + c // 16) * 3 + h) * 4 + w, n // 16, n % 16, c % 16),
        (48, 2, 16, 16),
    ),
}


def check(layout, shape, place, blocked, groups=1):
    tensor = in_blocks(HostTensor("int16", layout, shape), groups)
    values, expected = np.arange(1, math.prod(shape) + 1, dtype=np.int16), np.zeros(blocked, np.int16)
    expected[place(*np.indices(shape))] = values.reshape(shape)
    assert_array_equal(packed(tensor, values, groups), expected)
    assert_array_equal(unpacked(tensor, expected.ravel(), groups), values)


@pytest.mark.parametrize("layout", PLACES)
def test_each_element_has_its_place_and_the_rest_is_zeros(layout):
    check(layout, *PLACES[layout])


def test_narrow_groups_of_filters_share_their_blocks():
    def place(n, c, _h, w):
        return n // 16 * 2 + w, 0, n % 16, n // 8 % 2 * 8 + c

    check("FRACTAL_Z", (24, 8, 1, 2), place, (4, 1, 16, 16), groups=3)


def test_a_tensor_of_another_rank_is_refused():
    with pytest.raises(NotImplementedError, match="3 dimensions cannot be given as NC1HWC0"):
        in_blocks(HostTensor("float16", "NC1HWC0", (2, 3, 4)), 1)
