"""Buffers that share the bytes of UB."""

import numpy as np
import pytest

import npu
from npu import float32
from tests.npu.bench import run_to_the_end

X = np.arange(16, dtype="f")


@pytest.mark.parametrize(("waits", "kinds"), [(True, []), (False, ["race-raw"])])
def test_a_buffer_at_an_address_sees_the_bytes_and_the_races_of_another(waits, kinds):
    def kernel(x, y):
        npu.local(float32, 8)
        npu.data_copy(npu.local(float32, 16), x, 16)
        if waits:
            npu.pipe_barrier()
        npu.data_copy(y, npu.local_at(64, float32, 8), 8)

    found, (_, y) = run_to_the_end(kernel, X, X[:8])
    assert (found, list(y)) == (kinds, list(X[8:]))


@pytest.mark.parametrize(("waits", "kinds"), [(True, []), (False, ["race-war"])])
def test_a_reset_frees_the_memory_and_orders_nothing(waits, kinds):
    def kernel(y):
        for turn in range(100):
            npu.reset_buffers()
            if turn % 2:
                npu.local(float32, 0)  # so the same bytes come under another number
            tile = npu.local(float32, 40_000)
            npu.duplicate(tile, turn, 8)
            npu.set_flag(npu.Pipe.V, npu.Pipe.MTE3)
            npu.wait_flag(npu.Pipe.V, npu.Pipe.MTE3)
            npu.data_copy(y[8 * turn :], tile, 8)
            if waits:
                npu.pipe_barrier()

    found, [y] = run_to_the_end(kernel, np.zeros(800, "f"))
    assert (found, list(y[::8])) == (kinds, list(range(100)))


def test_undefined_bytes_written_through_one_buffer_show_in_the_other():
    def kernel(y):
        tile, unwritten = npu.local(float32, 16), npu.local(float32, 8)
        npu.duplicate(tile, 1, 16)
        npu.copy(npu.local_at(32, float32, 8), unwritten, 8)
        npu.pipe_barrier()
        npu.data_copy(y, tile, 16)

    found, [y] = run_to_the_end(kernel, X)
    assert (found, list(np.isnan(y))) == (["unwritten-read"], [False] * 8 + [True] * 8)


def test_a_core_finds_nothing_of_the_core_before_it():
    def kernel(y):
        tile = npu.local_at(1024, float32, 8)
        if npu.get_block_idx():
            npu.data_copy(y, tile, 8)
        else:
            npu.duplicate(tile, 1, 8)

    assert run_to_the_end(kernel, X, cores=2)[0] == ["unwritten-read"]
