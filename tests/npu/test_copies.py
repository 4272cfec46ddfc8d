import numpy as np
import pytest
from numpy.testing import assert_array_equal

import npu
from npu import Atomic, Pipe, float32, int32
from tests.npu.bench import launch

X = np.arange(120, dtype="f").reshape(10, 12)


def through_ub(load, count, *inputs):
    def kernel(*tensors):
        tile = npu.local(float32, count)
        load(tile, *tensors[:-1])
        npu.pipe_barrier()
        npu.data_copy_pad(tensors[-1], tile, count)

    return launch(kernel, inputs, [(float32, (count,))])[0][0]


def test_padding():
    got = through_ub(lambda t, x: npu.data_copy_pad(t, x[1:].strided(12), 3, 2, left=2, pad=-1), 16, X)
    assert got.tolist() == [-1, -1, 1, 2, 3, -1, -1, -1, -1, -1, 13, 14, 15, -1, -1, -1]
    assert through_ub(lambda t, x: npu.data_copy_pad(t, x[5:], 2), 8, X).tolist() == [5, 6] + [5] * 6


def test_a_view_is_read_from_its_own_storage():
    view = X[::-2, 2:10]
    assert_array_equal(
        through_ub(lambda t, x: npu.data_copy(t, x.strided(-24), 8, 5), 40, view), view.ravel()
    )


def test_a_loop_of_copies():
    got = through_ub(lambda t, x: npu.data_copy_pad(t, x.strided(12), 8, 2, loop=(3, 16, 36)), 48, X)
    assert_array_equal(got, X[[0, 1, 3, 4, 6, 7], :8].ravel())


def test_rows_by_index():
    def load(tile, x, rows):
        index = npu.local(int32, 3)
        npu.data_copy_pad(index, rows, 3)
        npu.data_copy_indexed(tile, x.strided(12), index, 8, 3)

    assert_array_equal(through_ub(load, 24, X, np.int32([7, 0, 7])), X[[7, 0, 7], :8].ravel())


@pytest.mark.parametrize(
    ("mode", "expected"), [(Atomic.ADD, 1 + 2 + 3 + 4), (Atomic.MAX, 4), (Atomic.MIN, 0)]
)
def test_atomics_after_a_meeting_of_all_cores(mode, expected):
    def kernel(y):
        tile, core = npu.local(float32, 8), npu.get_block_idx()
        npu.duplicate(tile, core, 5)
        npu.set_flag(Pipe.V, Pipe.MTE3)
        npu.wait_flag(Pipe.V, Pipe.MTE3)
        if core == 4:
            npu.data_copy_pad(y, tile, 5)
        npu.sync_all()
        if core != 4:
            npu.set_atomic(mode)
            npu.data_copy_pad(y, tile, 5)
            npu.set_atomic(Atomic.NONE)

    assert launch(kernel, [], [(float32, (5,))], cores=5)[0][0].tolist() == [expected] * 5


def test_time_without_values_is_the_same():
    def kernel(x, y):
        tile = npu.local(float32, 120)
        npu.data_copy(tile, x, 120)
        npu.pipe_barrier()
        npu.data_copy(y, tile, 120)

    with npu.Device(values=False) as device:
        device.launch(kernel, 1, device.placeholder(float32, 120), device.empty(float32, 120))
    assert device.report() == launch(kernel, [X], [(float32, (120,))])[1]
