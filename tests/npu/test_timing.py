"""Effects that no rule of the cycle model states, and that must come out of it."""

from itertools import pairwise

import pytest

import npu
from npu import float16, float32


def stream(x, y, counts, tile, slots, steps):
    incoming, outgoing = npu.TQue(npu.VECIN, float32, tile, slots), npu.TQue(npu.VECOUT, float32, tile, slots)
    core = npu.get_block_idx()
    first = sum(counts[:core])
    for start in range(first, first + counts[core], tile):
        count = min(tile, first + counts[core] - start)
        source = incoming.alloc_tensor()
        npu.data_copy_pad(source, x[start:], count)
        incoming.enque(source)
        source, result = incoming.deque(), outgoing.alloc_tensor()
        for _ in range(steps):
            npu.exp(result, source, count)
        outgoing.enque(result)
        incoming.free_tensor(source)
        npu.data_copy_pad(y[start:], outgoing.deque(), count)
        outgoing.free_tensor(result)


def timed(counts, tile=4096, slots=2, steps=3, launches=1, chip=None, **options):
    with npu.Device(chip, values=False, **options) as device:
        x, y = device.placeholder(float32, sum(counts)), device.empty(float32, sum(counts))
        for _ in range(launches):
            device.launch(stream, len(counts), x, y, counts, tile, slots, steps)
    return device.report()


def work(*arguments, **options):
    report = timed(*arguments, **options)
    return report["cycles"] - report["launch_cycles"]


def test_double_buffering_helps():
    assert work([2**18], slots=2) < 0.65 * work([2**18], slots=1)


def test_an_uneven_split_has_a_long_tail():
    even, uneven = timed([2**16] * 4), timed([2**15] * 3 + [5 * 2**15])
    assert uneven["slowest_core_cycles"] > 2.2 * even["slowest_core_cycles"]
    assert uneven["mean_core_cycles"] == pytest.approx(even["mean_core_cycles"], rel=0.02)


def test_more_cores_help_a_large_tensor_and_hurt_a_small_one():
    assert work([2**16] * 16) < work([2**20]) / 10
    assert work([16] * 48) > work([16 * 48])


def test_cores_share_the_bandwidth():
    assert work([2**20] * 48, steps=1) > 2 * work([2**20], steps=1)


def test_a_second_launch_finds_a_small_tensor_in_l2_and_a_large_one_gone():
    small, large = [2**16] * 48, [2**23] * 48
    assert timed(small, launches=2)["memory_bytes"] == timed(small)["memory_bytes"]
    assert work(small, steps=1, launches=2) < 1.9 * work(small, steps=1)
    assert work(large, 12288, steps=1, launches=2) > 1.9 * work(large, 12288, steps=1)


def test_small_and_unaligned_copies_cost_more():
    assert work([2**16], tile=64) > 4 * work([2**16], tile=4096)
    assert timed([2**16], tile=63)["bus_bytes"] > 1.3 * timed([2**16], tile=64)["bus_bytes"]


def report_of(kernel, cores=1, timing=None, **options):
    with npu.Device(npu.load_chip({"timing": timing or {}}), values=False, **options) as device:
        device.launch(kernel, cores, device.placeholder(float32, 2**20))
    return device.report()


@pytest.mark.parametrize(
    ("block_stride", "turns"), [(1, 1), (2, 1), (4, 2), (8, 4), (16, 8), (17, 1), (32, 8)]
)
def test_blocks_in_one_group_of_banks_take_turns(block_stride, turns):
    def kernel(_):
        source, result = npu.local(float32, 4096), npu.local(float32, 4096)
        npu.relu(result, source.strided(8, block_stride), 64, 16)

    report = report_of(kernel)
    assert report["pipes"]["vector"] == npu.load_chip().timing["vector_startup"] + 16 * turns
    assert report["bank_conflict_cycles"] == 16 * (turns - 1)


def test_a_full_queue_holds_back_a_copy_that_is_issued_after_it():
    def kernel(x):
        busy, loaded = npu.local(float32, 8192), npu.local(float32, 32768)
        for _ in range(200):
            npu.exp(busy, busy, 8192)
        for _ in range(12):
            npu.data_copy_pad(loaded, x, 32768)
            npu.pipe_barrier(npu.Pipe.MTE2)

    deep, shallow = report_of(kernel), report_of(kernel, timing={"vector_queue": 4})
    assert shallow["full_queue_cycles"] > deep["full_queue_cycles"] > 100 * 256
    assert shallow["cycles"] - deep["cycles"] == pytest.approx(60 * (256 + 16), rel=0.05)


def test_code_is_fetched_once_and_more_cores_wait_longer_for_it():
    def fetching(turns, cores):
        def kernel(_):
            values = npu.local(float32, 64)
            for _ in range(turns):
                npu.exp(values, values, 64)
                npu.ln(values, values, 64)

        return report_of(kernel, cores)["code_fetch_cycles"] / cores

    assert fetching(100, 4) == fetching(2, 4) > 0
    assert fetching(2, 8) == pytest.approx(2 * fetching(2, 4), rel=0.02)


def test_reading_a_result_stops_the_scalar_pipe_from_running_ahead():
    def timed_with(reads):
        def kernel():
            values = npu.local(float32, 4096)
            for _ in range(50):
                npu.duplicate(values, 1.0, 4096)
                if reads:
                    values.get_value()

        with npu.Device() as device:
            device.launch(kernel, 1)
        return device.report()

    assert timed_with(reads=False)["result_wait_cycles"] == 0
    assert timed_with(reads=True)["result_wait_cycles"] == timed_with(reads=True)["pipes"]["vector"]


def test_cores_that_copy_nothing_take_no_bandwidth():
    def cube_kernel(x):
        staged = npu.local(float16, 256 * 256, npu.A1)
        for _ in range(50):
            npu.data_copy_nd2nz(staged, x, 256, 256)
            npu.pipe_barrier()

    def cycles(launch):
        with npu.Device(values=False) as device:
            launch(device, device.placeholder(float16, 256 * 256))
        return device.report()["cycles"]

    alone = cycles(lambda device, x: device.launch_cube(cube_kernel, 24, x))
    assert cycles(lambda device, x: device.launch_mixed(cube_kernel, lambda _: None, 24, x)) == alone
    assert alone > 1.2 * cycles(lambda device, x: device.launch_cube(cube_kernel, 1, x))


def test_rows_that_start_anywhere_in_a_burst_take_one_more():
    def bus_bytes(pitch):
        return report_of(lambda x: npu.data_copy_pad(npu.local(float32, 6400), x.strided(pitch), 64, 100))[
            "bus_bytes"
        ]

    assert bus_bytes(1024) == 100 * 256
    assert 100 * 360 < bus_bytes(1023) <= 100 * 384


def test_a_synchronous_call_pays_for_each_launch():
    extra = timed([64], launches=3, synchronous=True)["cycles"] - timed([64], launches=3)["cycles"]
    assert extra == 3 * npu.load_chip().timing["host_call"]


def test_seventeen_channels_use_about_half_the_cube():
    def kernel(x, channels):
        staged, a, b = (npu.local(float16, 128 * 32, at) for at in (npu.A1, npu.A2, npu.B2))
        npu.data_copy_nd2nz(staged, x, 128, channels)
        npu.pipe_barrier()
        npu.load_data(a, staged, 128, channels)
        npu.load_data(b, staged, 128, channels, transpose=True)
        npu.pipe_barrier()
        npu.mmad(npu.local(float32, 128 * 128, npu.CO1), a, b, 128, channels, 128)

    reports = {}
    for channels in (17, 32):
        with npu.Device(values=False) as device:
            device.launch_cube(kernel, 1, device.placeholder(float16, 128 * channels), channels)
        reports[channels] = device.report()
    assert reports[17]["pipes"]["cube"] == reports[32]["pipes"]["cube"]
    assert reports[17]["useful_macs"] / reports[17]["issued_macs"] == pytest.approx(0.53, abs=0.005)


def test_a_trace_shows_pipes_that_overlap_and_never_double_book():
    report = timed([2**14] * 2, tile=32, trace=True)
    spans = {}
    for event in report["trace"]:
        spans.setdefault((event["core"], event["pipe"]), []).append((event["start"], event["cycles"]))
    assert len(report["trace"]) == report["instructions"] == 2 * 512 * 5
    for booked in spans.values():
        assert all(a + length <= b + 1e-6 for (a, length), (b, _) in pairwise(booked))
    assert sum(length for _, length in spans["vector 0", "vector"]) == pytest.approx(
        report["pipes"]["vector"], abs=1
    )


def test_a_kernel_that_reads_a_value_cannot_be_timed_without_one():
    with pytest.raises(npu.NeedsValuesError), npu.Device(values=False) as device:
        device.launch(lambda x: x.get_value(), 1, device.placeholder(float32, 1))
