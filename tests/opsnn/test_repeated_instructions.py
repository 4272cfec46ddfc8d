"""opsnn's kernels issue the same instructions, whether the simulator repeats them or Python runs again."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import opsnn
from npu import routines


class Forgetful(dict):
    def __setitem__(self, key, value):
        pass


@pytest.mark.parametrize("dynamic", [False, True])
@pytest.mark.parametrize(
    ("op", "shapes", "attrs"),
    [
        ("add", [(9001,), ()], {}),
        ("layer_norm", [(203, 50), (50,)], {"normalized_shape": [50]}),
        ("softmax", [(7, 30, 90)], {"dim": 1}),
        ("permute", [(11, 40, 50)], {"dims": [2, 0, 1]}),
        ("matmul", [(3, 70, 200), (3, 200, 90)], {}),
        ("conv2d", [(2, 40, 21, 19), (36, 20, 3, 2), (36,)], {"padding": 1, "groups": 2}),
    ],
)
def test_values_and_timeline_are_the_same(op, shapes, attrs, dynamic, monkeypatch):
    rng = np.random.default_rng(0)
    inputs = [np.asarray(rng.normal(size=shape), np.float16) for shape in shapes]
    opsnn.configure({"trace": True, "dynamic": dynamic, "tiling": {"tile": 512, "cores": 5}})
    try:
        [repeated], report = opsnn.run(op, inputs, attrs), opsnn.last_report()
        monkeypatch.setattr(routines, "recorded", Forgetful())
        assert_array_equal(opsnn.run(op, inputs, attrs)[0], repeated)
        assert opsnn.last_report() == report
    finally:
        opsnn.configure({})
