"""Scalar access to global memory through its cache, and kernels that synchronise by hand."""

import numpy as np
import pytest

import npu
from npu import Pipe, float32, int32
from tests.npu.bench import run_to_the_end

ZEROS = np.zeros(20_000, np.int32)


@pytest.mark.parametrize(("each", "kinds"), [(16, []), (8, ["stale-cache"])])
def test_cores_must_not_write_to_one_line(each, kinds):
    def kernel(y):
        for i in range(each):
            y.set_value(each * npu.get_block_idx() + i, 7)

    found, [y] = run_to_the_end(kernel, ZEROS, cores=2)
    assert (set(found), y.sum()) == (set(kinds), 14 * each)


@pytest.mark.parametrize("writer", [0, 1])
@pytest.mark.parametrize("meetings", [1, 2])
@pytest.mark.parametrize("flushes", [True, False])
def test_another_core_sees_a_write_only_once_it_is_flushed(writer, meetings, flushes):
    def kernel(y):
        if npu.get_block_idx() == writer:
            y.set_value(3, 7)
            if flushes:
                y.flush_cache()
        npu.sync_all()
        if npu.get_block_idx() != writer:
            assert y.get_value(3) == 7
        for _ in range(meetings - 1):
            npu.sync_all()

    assert bool(run_to_the_end(kernel, ZEROS, cores=2)[0]) != flushes


def store_sevens(y):
    tile = npu.local(int32, 8)
    npu.duplicate(tile, 7, 8)
    npu.pipe_barrier()
    npu.data_copy(y, tile, 8)
    npu.pipe_barrier()


@pytest.mark.parametrize(
    ("index", "flushes", "kinds"), [(0, True, []), (8, False, []), (0, False, ["stale-cache"])]
)
def test_a_line_that_was_read_keeps_its_old_values(index, flushes, kinds):
    def kernel(y):
        y.get_value(15)
        store_sevens(y)
        if flushes:
            y.flush_cache()
        y.get_value(index)

    assert run_to_the_end(kernel, ZEROS)[0] == kinds


def test_a_changed_line_overwrites_what_a_copy_stored_meanwhile():
    def kernel(y):
        y.set_value(15, 1)
        store_sevens(y)

    assert run_to_the_end(kernel, ZEROS)[0] == ["stale-cache"]


def test_a_copy_does_not_see_a_write_that_is_still_in_the_cache():
    def kernel(y):
        y.set_value(0, 1)
        npu.pipe_barrier()
        npu.data_copy(npu.local(int32, 8), y, 8)
        npu.pipe_barrier()

    assert run_to_the_end(kernel, ZEROS)[0] == ["stale-cache"]


def test_one_core_may_count_in_more_lines_than_its_cache_holds():
    places = np.random.default_rng(0).integers(0, ZEROS.size, 3000).tolist()

    def kernel(y):
        for at in places:
            y.set_value(at, y.get_value(at) + 1)

    kinds, [y] = run_to_the_end(kernel, ZEROS)
    assert not kinds
    np.testing.assert_array_equal(y, np.bincount(places, minlength=ZEROS.size))


STEPS = {
    "vector write": (Pipe.V, lambda tile, other: npu.duplicate(tile, 1, 8)),
    "vector read": (Pipe.V, lambda tile, other: npu.exp(other, tile, 8)),
    "scalar write": (Pipe.S, lambda tile, other: tile.set_value(0, 1)),
    "scalar read": (Pipe.S, lambda tile, other: tile.get_value(0)),
}


@pytest.mark.parametrize(
    ("first", "second", "kinds"),
    [
        ("vector write", "vector read", ["race-raw"]),
        ("vector write", "vector write", ["race-waw"]),
        ("vector read", "vector write", []),
        ("vector write", "scalar read", ["race-raw"]),
        ("vector read", "scalar write", ["race-war"]),
        ("scalar write", "vector read", ["race-raw"]),
        ("scalar read", "vector write", []),
        ("scalar write", "scalar read", []),
    ],
)
def test_without_auto_sync_the_kernel_orders_vector_and_scalar_work_itself(first, second, kinds):
    (source, earlier), (target, later) = STEPS[first], STEPS[second]

    def hazards(automatic, ordered):
        def kernel():
            npu.set_auto_sync(automatic)
            tile, other = npu.local(float32, 8), npu.local(float32, 8)
            npu.duplicate(tile, 0, 8)
            npu.pipe_barrier()
            earlier(tile, other)
            if ordered and source != target:
                npu.set_flag(source, target)
                npu.wait_flag(source, target)
            elif ordered and source == Pipe.V:
                npu.pipe_barrier(Pipe.V)
            later(tile, other)

        return run_to_the_end(kernel)[0]

    assert (hazards(False, False), hazards(False, True), hazards(True, False)) == (kinds, [], [])


@pytest.mark.parametrize(("reads", "kinds"), [(True, []), (False, ["race-raw"])])
def test_the_wait_that_the_compiler_adds_for_a_scalar_orders_what_follows(reads, kinds):
    def kernel(x):
        tile = npu.local(int32, 8)
        npu.data_copy(tile, x, 8)
        npu.adds(tile, tile, tile.get_value(0) if reads else 0, 8)

    assert run_to_the_end(kernel, ZEROS)[0] == kinds
