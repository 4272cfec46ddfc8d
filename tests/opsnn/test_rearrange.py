import numpy as np
import pytest
from numpy.testing import assert_array_equal

import npu
from opsnn.context import Context
from opsnn.rearrange import clone, copy_views
from opsnn.tiling import Overrides


def random_view(rng):
    shape = rng.choice([1, 2, 3, 7, 16, 33], rng.integers(0, 5))
    x = rng.integers(0, 127, shape).astype(rng.choice(["int8", "float16", "int32", "int64"]))
    x = x[(*[slice(None, None, rng.choice([1, 1, 1, 2, -1, -3])) for _ in shape], ...)]
    if rng.random() < 0.3:
        x = np.broadcast_to(x, (5, *x.shape))
    return x.transpose(rng.permutation(x.ndim)) if rng.random() < 0.6 else x


@pytest.mark.parametrize("tile", [0, 640])
def test_any_view_is_copied_exactly(tile):
    rng = np.random.default_rng(tile)
    for _ in range(300):
        x = random_view(rng)
        with npu.Device() as device:
            ctx = Context(device, Overrides(tile=tile), dynamic=False)
            assert_array_equal(ctx.read(clone(ctx, ctx.upload(x, "x"))), x)


def test_views_interleave_into_one_output_in_one_launch():
    a, b = np.arange(6000, dtype="f").reshape(60, 100), -np.arange(6000, dtype="f").reshape(100, 60).T
    with npu.Device() as device:
        ctx = Context(device, Overrides(), dynamic=False)
        y = ctx.empty(npu.float32, (120, 100))
        copy_views(ctx, [(y.narrow(0, i, 60, 2), ctx.upload(x, "x")) for i, x in enumerate((a, b))])
        assert_array_equal(ctx.read(y), np.stack([a, b], 1).reshape(120, 100))
    assert device.report()["launches"] == 1
