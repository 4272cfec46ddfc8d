"""Instructions that are repeated without Python must be those that Python would have issued."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import npu
from npu import float32

X = np.arange(256, dtype=np.float32)


def launch(kernel, cores=4):
    with npu.Device() as device:
        y = device.initialised(np.zeros_like(X))
        device.launch(kernel, cores, y, device.upload(X))
        return device.download(y, len(X)).copy()


def move(queue, dst, src, count):
    tile = queue.alloc_tensor()
    npu.data_copy_pad(tile, src, count)
    queue.enque(tile)
    tile = queue.deque()
    npu.data_copy_pad(dst, tile, count)
    queue.free_tensor(tile)


def test_each_argument_moves_on_its_own_and_takes_its_views_along():
    calls = []

    @npu.relocatable
    def join(dst, first, second):
        calls.append(npu.get_block_idx())
        queue = npu.TQue(npu.VECPASS, float32, 32)
        move(queue, dst, first.strided(5), 32)
        move(queue, dst[32:], second.view(float32)[1:], 32)

    def kernel(y, x):
        core = npu.get_block_idx()
        join(y[64 * core :], x[10 * core :], x[100 - core :])

    expected = [[X[10 * core :][:32], X[101 - core :][:32]] for core in range(4)]
    assert_array_equal(launch(kernel), np.ravel(expected))
    assert calls == [0]


def test_queues_and_buffers_go_on_from_where_a_repeated_call_leaves_them():
    slots = []

    @npu.relocatable
    def step(queue, dst, src):
        npu.local(float32, 8)
        move(queue, dst, src, 16)

    def kernel(y, x):
        queue, start = npu.TQue(npu.VECPASS, float32, 16, slots=3), 64 * npu.get_block_idx()
        for at in range(start, start + 64, 16):
            step(queue, y[at:], x[at:])
        slots.append((queue.alloc_tensor().buffer, npu.local(float32, 8).buffer))

    assert_array_equal(launch(kernel), X)
    assert slots == [(1, 7)] * 4


def test_one_relocatable_function_may_call_another():
    inner = npu.relocatable(move)

    @npu.relocatable
    def outer(dst, src):
        queue = npu.TQue(npu.VECPASS, float32, 16, slots=1)
        for at in range(0, 64, 16):
            inner(queue, dst[at:], src[at:], 16)

    assert_array_equal(launch(lambda *tensors: outer(*[t[64 * npu.get_block_idx() :] for t in tensors])), X)


@pytest.mark.parametrize(("last", "kind"), [(190, "race-waw"), (200, "out-of-bounds")])
def test_a_hazard_that_only_a_repetition_has_is_found_at_its_line(last, kind):
    @npu.relocatable
    def copy(dst, src):
        move(npu.TQue(npu.VECPASS, float32, 64), dst, src, 64)

    with pytest.raises(
        npu.HazardError, match=rf"{kind} at .*test_routines.py:{move.__code__.co_firstlineno + 5}"
    ):
        launch(lambda y, x: copy(y[(0, 64, 128, last)[npu.get_block_idx()] :], x))


@pytest.mark.parametrize(
    ("lanes", "runs"),
    [
        (lambda n: n, 2),
        (lambda n: n // 2, 4),
        (lambda n: 8 if n == 16 else n, 4),
        (lambda n: len(range(n)), 4),
    ],
)
def test_a_template_is_shared_only_by_widths_that_it_does_not_look_at(lanes, runs):
    calls = []

    @npu.template
    def negate(width, repeats, tile):
        npu.muls(tile, tile, -1, lanes(width), repeats)
        calls.append(width)

    def kernel(y, x, width):
        tile = npu.local(float32, len(X))
        npu.data_copy_pad(tile, x, len(X))
        npu.pipe_barrier()
        negate(width, 1, tile)
        npu.pipe_barrier()
        npu.data_copy_pad(y, tile, len(X))

    for width in (6, 40, 16, 100):
        y = launch(lambda y, x, width=width: kernel(y, x, width), cores=1)
        assert_array_equal(y, np.where(lanes(width) > X, -X, X))
    assert len(calls) == runs


def test_a_template_allocates_after_what_the_core_has_already():
    @npu.template
    def copy(width, _rows, dst, src):
        move(npu.TQue(npu.VECPASS, float32, len(X)), dst, src, width)

    def kernel(y, x, earlier):
        for _ in range(earlier):
            npu.local(float32, 8)
        copy(len(X), 1, y, x)
        assert npu.local(float32, 8).buffer == earlier + 2

    for earlier in (0, 0, 0, 3, 0):
        assert_array_equal(launch(lambda y, x, earlier=earlier: kernel(y, x, earlier), cores=1), X)


def test_a_template_may_use_its_width_as_a_value():
    fill = npu.template(lambda width, _rows, tile: npu.duplicate(tile, width, len(X)))

    def kernel(y, _x):
        tile = npu.local(float32, len(X))
        for width in (3, 4, 5):
            fill(width, 1, tile)
        npu.pipe_barrier()
        npu.data_copy_pad(y, tile, len(X))

    assert set(launch(kernel, cores=1)) == {5}
