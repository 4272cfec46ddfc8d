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
