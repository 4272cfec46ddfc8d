"""What sound kernels do with undefined bytes and freed slots, and what a launch gives after a hazard."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import npu
import opsnn
from npu import MASKED, Compare, float16, float32, int32, uint8, uint16
from opsnn import registry
from tests.npu.bench import in_ub, launch, run_to_the_end

X = np.arange(-4, 5, dtype="f")


def test_padding_may_pass_through_any_instructions():
    def kernel(x, y):
        tile, narrow, bits = npu.local(float32, 64), npu.local(float16, 64), npu.local(uint8, 64)
        npu.data_copy(tile, x, 16)  # seven elements past the end
        npu.pipe_barrier()
        npu.compare(bits, tile, 0, Compare.GT, 64)
        npu.compare(bits[32:], tile, 4, Compare.LE, 64)
        npu.bitwise_and(bits.view(uint16), bits.view(uint16), bits[32:].view(uint16), 16)
        npu.bitwise_not(bits[32:].view(uint16), bits.view(uint16), 16)
        npu.copy(bits, bits[32:], 32)
        npu.cast(narrow, tile, 64)
        npu.select(narrow, bits, narrow, 7, 64)
        npu.cast(tile, narrow, 64)
        npu.pipe_barrier()
        npu.data_copy_pad(y, tile, 9)

    [y], report = launch(kernel, [X], [(float32, (9,))])
    assert_array_equal(y, np.where(X > 0, 7, X))
    [remark] = report["remarks"]
    assert "test_undefined.py" in remark
    assert "bytes 0 to 64 of input (36 bytes in GM)" in remark


def test_a_mask_or_a_select_can_clear_undefined_lanes():
    def body(y, z, x):
        keep, bits = npu.local(int32, 16), npu.local(uint8, 32)
        npu.duplicate(keep, 0, 16)
        npu.duplicate(keep, -1, 8)
        wide = npu.local(float32, 16)
        npu.copy(wide, x, 8)
        npu.bitwise_and(y.view(int32), wide.view(int32), keep, 16)
        bits.view(uint16).set_value(0, 0xFF)
        npu.select(z, bits, wide, 0, 16)

    for result in in_ub(body, [X], (float32, (16,)), (float32, (16,))):
        assert_array_equal(result, [*X[:8], *[0] * 8])


def test_the_low_bytes_of_an_integer_sum_do_not_depend_on_the_high_ones():
    def adding(written):
        def body(y):
            masks = npu.local(int32, 8)
            masks.view(uint8).set_value(written, 3)
            npu.add(masks, masks, masks, 1)
            npu.duplicate(y, 0, 8)
            y.set_value(0, masks.view(uint8).get_value(written))

        return in_ub(body, [], (int32, (8,)))

    assert adding(0)[0] == 6
    with pytest.raises(npu.HazardError, match="unwritten-read"):
        adding(1)


def test_undefined_bytes_may_be_stored_and_then_overwritten():
    def kernel(y):
        tile = npu.local(float32, 8)
        npu.duplicate(tile, 1, 5)
        for start in (0, 5):
            npu.pipe_barrier()
            npu.data_copy_pad(y[start:], tile, 8 if start == 0 else 5)

    assert_array_equal(launch(kernel, [], [(float32, (10,))])[0][0], np.ones(10))


def test_the_read_is_still_named_after_a_trip_through_a_workspace():
    def fill(workspace):
        tile = npu.local(float32, 8)
        npu.exp(tile, tile, 8)
        npu.pipe_barrier()
        npu.data_copy(workspace, tile, 8)

    def move(workspace, y):
        tile = npu.local(float32, 8)
        npu.data_copy(tile, workspace, 8)
        npu.pipe_barrier()
        npu.data_copy(y, tile, 8)

    with npu.Device(keep_going=True) as device:
        workspace, y = device.empty(float32, 8, "workspace"), device.empty(float32, 8)
        device.launch(fill, 1, workspace)
        device.launch(move, 1, workspace, y)
        assert np.isnan(device.download(y, 8)).all()
    [hazard] = device.report()["hazards"]
    assert hazard["message"].startswith("exp reads from bytes 0 to 32")
    assert hazard["lines"] == [f"tests/npu/test_undefined.py:{fill.__code__.co_firstlineno + 2}"]


@pytest.mark.parametrize("count", [64, 200, 1024])
def test_a_cast_may_widen_in_place_from_the_upper_half(count):
    x = np.arange(count, dtype=np.float16)

    def body(y, x):
        tile = npu.local(float32, float16.align(count))
        upper = tile.view(float16)[float16.align(count) :]
        npu.copy(upper, x, count)
        npu.cast(tile, upper, count)
        npu.copy(y, tile, count)

    assert_array_equal(in_ub(body, [x], (float32, (count,))), x)


def test_a_freed_slot_may_be_used_until_it_is_filled_again():
    def kernel(x, y):
        queue = npu.TQue(npu.VECIN, float32, 9)
        tile = queue.alloc_tensor()
        npu.data_copy_pad(tile, x, 9)
        for _ in range(2):  # as often as it likes
            queue.enque(tile)
            tile = queue.deque()
        queue.free_tensor(tile)
        npu.absolute(tile, tile, 9)
        npu.pipe_barrier()
        npu.data_copy_pad(y, tile, 9)

    [y], report = launch(kernel, [X], [(float32, (9,))])
    assert_array_equal(y, abs(X))
    assert [remark.split()[0] for remark in report["remarks"]] == ["use-after-free"] * 2


def test_repeats_may_add_up_in_their_second_source():
    def body(y, x):
        npu.duplicate(y, 0, 64)
        npu.add(y.strided(0), x, y.strided(0), MASKED, 3)

    x = np.arange(192, dtype="f").reshape(3, 64)
    assert_array_equal(in_ub(body, [x], (float32, (64,))), x.sum(0))


def test_a_row_may_be_copied_onto_itself_and_the_rows_after_it():
    def body(y, x):
        npu.copy(y, x, 9)
        npu.copy(y, y.strided(0), 9, 3)

    assert_array_equal(in_ub(body, [X], (float32, (3, 9))), [X] * 3)


def test_a_flag_that_is_set_twice_is_one_hazard_and_ends_both_waits():
    def kernel():
        for step in (npu.set_flag, npu.set_flag, npu.wait_flag, npu.wait_flag):
            step(npu.Pipe.MTE2, npu.Pipe.V)

    assert run_to_the_end(kernel)[0] == ["unpaired-flag"]


def test_a_launch_goes_on_and_reports_each_hazard_once():
    def kernel(x, y):
        tile = npu.local(float32, 16)
        for _ in range(3):
            npu.data_copy_pad(tile, x, 9)
            npu.muls(tile, tile, 2, 9)
            npu.pipe_barrier()
        npu.data_copy(y, tile, 16)
        npu.set_saturation(True)

    kinds, (_, y) = run_to_the_end(kernel, X, X)
    assert kinds == ["race-raw", "out-of-bounds", "mode-left-on"]
    assert_array_equal(y, 2 * X)


def test_a_write_past_a_local_buffer_reaches_its_neighbour():
    def kernel(y):
        first, second = npu.local(float32, 8), npu.local(float32, 8)
        npu.duplicate(second, 1, 8)
        npu.duplicate(first, 2, 12)
        npu.pipe_barrier()
        npu.data_copy(y, second, 8)

    kinds, [y] = run_to_the_end(kernel, np.zeros(8, "f"))
    assert (kinds, list(y)) == (["out-of-bounds"], [2] * 4 + [1] * 4)


@pytest.mark.parametrize("stops", [False, True])
def test_opsnn_raises_a_hazard_with_the_outputs_if_there_are_any(stops, monkeypatch):
    def kernel(y, x):
        tile = npu.local(float32, 16)
        npu.data_copy_pad(tile, x, 9)
        npu.data_copy_pad(y, tile[stops:], 9)
        npu.data_copy_pad(y, tile, 9)

    def racy(ctx, inputs, attrs):
        y = ctx.empty(float32, [9])
        ctx.launch(kernel, 1, y.gm, inputs[0].gm)
        return [y]

    racy.input_name = str
    monkeypatch.setattr(registry, "find", lambda _: racy)
    with pytest.raises(npu.HazardError) as raised:
        opsnn.run("racy", [X], {})
    kinds = [hazard["kind"] for hazard in opsnn.last_report()["hazards"]]
    assert kinds == (["misaligned"] if stops else ["race-raw", "race-raw", "race-waw"])
    assert_array_equal(raised.value.outputs, None if stops else [X])
