"""Signals between a cube core and its vector cores."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import numpy as np
import pytest

import npu
from npu import Pipe, float32
from tests.npu.bench import run_to_the_end


def hazards(signalled_by=Pipe.MTE3, sets=1, waits=1, groups=2):
    """Vector cores store to global memory, and their cube core then loads what they stored."""

    def vector(shared):
        tile = npu.local(float32, 8)
        npu.duplicate(tile, 1, 8)
        npu.pipe_barrier()
        npu.data_copy(shared[8 * npu.get_block_idx() :], tile, 8)
        for _ in range(sets):
            npu.cross_core_set_flag(0, signalled_by)

    def cube(shared):
        for _ in range(waits):
            npu.cross_core_wait_flag(0)
        npu.data_copy(npu.local(float32, 16, npu.A1), shared[16 * npu.get_block_idx() :], 16)

    with suppress(npu.HazardError), npu.Device() as device:
        device.launch_mixed(cube, vector, groups, device.empty(float32, 16 * groups))
    return [hazard["kind"] for hazard in device.report()["hazards"]]


@pytest.mark.parametrize(
    ("options", "kinds"),
    [
        ({}, []),
        ({"sets": 100, "waits": 100, "groups": 24}, []),
        ({"signalled_by": Pipe.V}, ["race-raw"]),
        ({"sets": 0, "waits": 0}, ["race-raw"]),
        ({"sets": 2}, ["unpaired-flag"]),
        ({"waits": 2}, ["deadlock"]),
        ({"sets": 17}, ["deadlock"]),
    ],
)
def test_a_handover(options, kinds):
    assert hazards(**options) == kinds


@pytest.mark.parametrize(("signalled_by", "kinds"), [(Pipe.MTE3, []), (Pipe.V, ["race-raw"])])
def test_a_cube_core_passes_on_what_it_has_heard(signalled_by, kinds):
    def vector(shared):
        tile, stores = npu.local(float32, 8), npu.get_block_idx() == 0
        if stores:
            npu.duplicate(tile, 1, 8)
            npu.pipe_barrier()
            npu.data_copy(shared, tile, 8)
        npu.cross_core_set_flag(0, signalled_by)
        npu.cross_core_wait_flag(1)
        if not stores:
            npu.data_copy(tile, shared, 8)

    def cube(_shared):
        npu.cross_core_wait_flag(0)
        npu.cross_core_set_flag(1, Pipe.FIX)

    with suppress(npu.HazardError), npu.Device() as device:
        device.launch_mixed(cube, vector, 1, device.empty(float32, 8))
    assert [hazard["kind"] for hazard in device.report()["hazards"]] == kinds


def test_a_launch_whose_cores_wait_is_unharmed_by_one_that_failed_or_ran_in_another_thread():
    met = []

    def meet(failing):
        for _ in range(2):
            npu.sync_all()
            if npu.get_block_idx() == failing:
                raise ZeroDivisionError
        met.append(npu.get_block_idx())

    def launch_of(failing=None):
        met.clear()
        with npu.Device() as device:
            device.launch(meet, 4, failing)
        return sorted(met)

    for failing in range(4):
        assert launch_of() == [0, 1, 2, 3]
        with pytest.raises(ZeroDivisionError):
            launch_of(failing)
    assert launch_of() == [0, 1, 2, 3]
    with ThreadPoolExecutor(1) as other:
        assert other.submit(launch_of).result() == [0, 1, 2, 3]


@pytest.mark.parametrize(
    ("mode", "neighbour", "kinds"),
    [
        (npu.CrossCore.SAME_KIND, 2, []),
        (npu.CrossCore.VECTOR_PAIR, 1, []),
        (npu.CrossCore.VECTOR_PAIR, 2, ["race"]),
    ],
)
def test_flags_among_vector_cores_order_only_those_that_they_join(mode, neighbour, kinds):
    def kernel(shared):
        tile, core = npu.local(float32, 8), npu.get_block_idx()
        for turn in range(20):
            npu.pipe_barrier()
            npu.data_copy(tile, shared[8 * (4 * turn + (core ^ neighbour)) :], 8)
            npu.pipe_barrier()
            npu.data_copy(shared[8 * (4 * turn + 4 + core) :], tile, 8)
            npu.cross_core_set_flag(3, Pipe.MTE3, mode)
            npu.cross_core_wait_flag(3)

    found, _ = run_to_the_end(kernel, np.zeros(8 * 84, "f"), cores=4)
    assert list({kind[:4] for kind in found}) == kinds
