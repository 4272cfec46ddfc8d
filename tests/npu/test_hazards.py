"""Each sanitizer fires on its fault, and names the lines marked `# here`."""

import inspect
import pickle

import numpy as np
import pytest

import npu
from npu import Atomic, Pipe, bfloat16, float16, float32, int32
from tests.npu.bench import launch

FAULTS = []
X = np.arange(100, dtype="f")


def fault(kind, words="", **options):
    def add(kernel):
        FAULTS.append(pytest.param(kernel, kind, words, options, id=kernel.__name__))
        return kernel

    return add


def filled(dtype=float32, count=128, position=npu.VECCALC):
    tile = npu.local(dtype, count, position)
    npu.duplicate(tile, 1, count)
    npu.pipe_barrier()
    return tile


def store(y, tile, count=100):
    npu.pipe_barrier()
    npu.data_copy_pad(y, tile, count)


def hazard_of(kernel, **options):
    with pytest.raises(npu.HazardError) as raised:
        launch(kernel, [X], [(float32, (100,))], **options)
    return raised.value.hazard


@fault("out-of-bounds", "bytes 0 to 416 of output (400 bytes in GM)")
def copy_rounded_up(x, y):
    npu.data_copy(y, filled(), 104)  # here


@fault("out-of-bounds", "bytes 0 to 544 of input")
def read_far_past_the_end(x, y):
    npu.data_copy(npu.local(float32, 136), x, 136)  # here


@fault(
    "out-of-bounds", "past the end of input (400 bytes in GM), and that reaches bytes 384 to 400 of output"
)
def result_from_past_the_end(x, y):
    tile = npu.local(float32, 104)
    npu.data_copy(tile, x[4:], 104)  # here
    store(y, tile)


@fault("out-of-bounds", "bytes -4 to")
def before_the_start(x, y):
    npu.data_copy_pad(y[-1:], filled(), 100)  # here


@fault("out-of-bounds", "512 bytes in UB")
def past_a_local_buffer(x, y):
    npu.duplicate(filled().strided(64), 0, 8, 3)  # here


@fault("out-of-bounds")
def gather_by_a_wild_index(x, y):
    index = filled(int32)
    index.set_value(5, 10**9)
    npu.gather(filled(), filled(), index, 8)  # here


@fault("misaligned", "byte 4 of")
def off_a_block(x, y):
    npu.exp(filled(), filled()[1:], 8)  # here


@fault("misaligned", "byte 1 of")
def gather_from_inside_an_element(x, y):
    npu.gather(filled(), filled(), filled(int32), 8, by=npu.Indexing.BYTES)  # here


@fault("misaligned", "byte 40 of")
def rows_off_a_block(x, y):
    npu.data_copy_pad(filled().strided(10), x, 10, 2)  # here


@fault("unwritten-read", "bytes 384 to 400")
def tail_dropped_on_the_way_in(x, y):
    tile = npu.local(float32, 100)
    npu.data_copy(tile, x, 100)
    npu.pipe_barrier()
    npu.exp(tile, tile, 100)  # here
    npu.adds(tile, tile, 1, 100)
    store(y, tile)


@fault("unwritten-read", "bytes 4 to 32")
def gather_from_a_gap(x, y):
    sparse = npu.local(float32, 8)
    sparse.set_value(0, 1)
    tile = filled()
    npu.gather(tile, sparse, filled(int32), 8)  # here
    store(y, tile)


@fault("unwritten-read")
def slot_taken_again(x, y):
    queue = npu.TQue(npu.VECOUT, float32, 8, 1)
    tile = queue.alloc_tensor()
    npu.duplicate(tile, 0, 8)
    queue.free_tensor(tile)
    result = filled()
    npu.exp(result, queue.alloc_tensor(), 8)  # here
    store(y, result)


@fault("unwritten-read", "reaches get_value")
def undefined_scalar(x, y):
    tile = filled()
    npu.add(tile, tile, npu.local(float32, 8), 8)  # here
    tile.get_value(3)  # here


@fault("unwritten-read", "reaches gather")
def undefined_address(x, y):
    index = filled(int32)
    npu.muls(index, npu.local(int32, 8), 0, 8)  # here
    npu.gather(filled(), filled(), index, 8)  # here


@fault("unwritten-read", "of output")
def atomic_add_to_nothing(x, y):
    npu.set_atomic(Atomic.ADD)
    npu.data_copy_pad(y, filled(), 100)  # here
    npu.set_atomic(Atomic.NONE)


@fault("unwritten-output", "bytes 384 to 400 of output")
def tail_dropped_on_the_way_out(x, y):
    npu.data_copy(y, filled(), 100)


@fault("input-overwritten")
def store_to_an_input(x, y):
    npu.data_copy_pad(x, filled(), 100)  # here


@fault("race-war")
def freed_too_soon(x, y):
    queue = npu.TQue(npu.VECIN, float32, 8, 1)
    tile = queue.alloc_tensor()
    queue.free_tensor(tile)
    npu.exp(filled(), tile, 8)  # here
    npu.data_copy(queue.alloc_tensor(), x, 8)  # here


@fault("buffer-overflow", "more than 8 buffers of one position")
def nine_slots_at_once(x, y):
    for queue in [npu.TQue(npu.VECIN, float32, 8, 1) for _ in range(9)]:
        queue.alloc_tensor()  # here


@fault("buffer-overflow", "would end at byte 196640")
def placed_past_the_memory(x, y):
    npu.local_at(196576, float32, 16)  # here


@fault("field-overflow", "more than 255 repeats")
def too_many_repeats(x, y):
    npu.duplicate(npu.local(float32, 64 * 256), 0, npu.MASKED, 256)  # here


@fault("buffer-overflow", "262144 bytes of UB")
def tiles_too_large(x, y):
    npu.TQue(npu.VECIN, float32, 32768)  # here


@fault("buffer-overflow", "at most 64")
def too_many_buffers(x, y):
    npu.TQue(npu.VECIN, float32, 8, 65)  # here


@fault("race-raw", "vector pipe reads bytes 0 to 400")
def missing_deque(x, y):
    queue = npu.TQue(npu.VECIN, float32, 100)
    tile = queue.alloc_tensor()
    npu.data_copy_pad(tile, x, 100)  # here
    queue.enque(tile)
    npu.exp(npu.local(float32, 100), tile, 100)  # here


@fault("race-war")
def overwritten_while_it_leaves(x, y):
    tile = filled()
    npu.data_copy_pad(y, tile, 100)  # here
    npu.duplicate(tile, 2, 100)  # here


@fault("race-waw", "mte2 pipe may still write")
def two_copies_to_one_place(x, y):
    tile = npu.local(float32, 16)
    npu.data_copy(tile, x, 16)  # here
    npu.data_copy(tile[8:], x, 8)  # here


@fault("race-waw", "core 1's mte3 pipe writes bytes 196 to 200", cores=2)
def cores_overlap(x, y):
    npu.data_copy_pad(y[49 * npu.get_block_idx() :], filled(), 50)  # here


@fault("race-raw", how="launch_cube")
def small_products_with_no_barrier(x, y):
    staged, a, b = (npu.local(float32, 256, at) for at in (npu.A1, npu.A2, npu.B2))
    c = npu.local(float32, 256, npu.CO1)
    npu.data_copy_nd2nz(staged, x, 8, 8)
    npu.pipe_barrier()
    npu.load_data(a, staged, 8, 8)
    npu.load_data(b, staged, 8, 8)
    npu.pipe_barrier()
    npu.mmad(c, a, b, 8, 8, 8)  # here
    npu.mmad(c, a, b, 8, 8, 8, accumulate=True)  # here


@fault("operand-overlap")
def shifted_in_place(x, y):
    tile = filled()
    npu.exp(tile[8:], tile, 16)  # here


@fault("operand-overlap")
def widened_in_place(x, y):
    tile = filled()
    npu.cast(tile, tile.view(float16), 128)  # here


@fault("unpaired-flag")
def set_twice(x, y):
    npu.set_flag(Pipe.V, Pipe.MTE3)  # here
    npu.set_flag(Pipe.V, Pipe.MTE3)  # here


@fault("unpaired-flag")
def set_and_left(x, y):
    npu.set_flag(Pipe.V, Pipe.MTE3)  # here


@fault("queue-misuse", "enqueued and not dequeued")
def enqueued_twice(x, y):
    queue = npu.TQue(npu.VECIN, float32, 8)
    tile = queue.alloc_tensor()
    queue.enque(tile)
    queue.enque(tile)  # here


@fault("deadlock")
def wait_with_no_set(x, y):
    npu.wait_flag(Pipe.V, Pipe.MTE3)  # here


@fault("deadlock", "no slot")
def never_freed(x, y):
    queue = npu.TQue(npu.VECIN, float32, 8)
    for _ in range(3):
        queue.alloc_tensor()  # here


@fault("deadlock", "2 of 3 cores", cores=3)
def a_core_misses_the_meeting(x, y):
    if npu.get_block_idx() != 1:
        npu.sync_all()  # here


@fault("unsupported-dtype", "no add for bfloat16")
def bfloat16_arithmetic(x, y):
    tile = filled(bfloat16)
    npu.add(tile, tile, tile, 8)  # here


@fault("unsupported-dtype", "no cast for int8, float32")
def float32_straight_to_int8(x, y):
    npu.cast(filled(npu.int8), filled(), 8)  # here


@fault("unsupported-dtype", chip=npu.load_chip("310p3"))
def bfloat16_on_a_chip_without_it(x, y):
    npu.cast(filled(bfloat16), filled(), 8)  # here


@fault("illegal-instruction", "in GM")
def arithmetic_on_global_memory(x, y):
    npu.exp(filled(), x, 8)  # here


@fault("illegal-instruction")
def negative_count(x, y):
    npu.duplicate(filled(), 0, -8)  # here


@fault("mode-left-on")
def atomics_left_on(x, y):
    npu.set_atomic(Atomic.ADD)


@pytest.mark.parametrize(("kernel", "kind", "words", "options"), FAULTS)
def test_the_hazard_is_named_with_its_lines(kernel, kind, words, options):
    source, first = inspect.getsourcelines(kernel)
    marked = {f"tests/npu/test_hazards.py:{first + i}" for i, line in enumerate(source) if "# here" in line}
    hazard = hazard_of(kernel, **options)
    assert (hazard.kind, set(hazard.lines)) == (kind, marked)
    assert words in hazard.message


def test_a_hazard_is_in_the_report_and_leaves_nothing_for_the_next_device():
    with pytest.raises(npu.HazardError) as raised, npu.Device() as device:
        device.launch(set_and_left, 1, None, None)
    assert [hazard["kind"] for hazard in device.report()["hazards"]] == ["unpaired-flag"]
    assert str(pickle.loads(pickle.dumps(raised.value))) == str(raised.value)
    assert hazard_of(wait_with_no_set).kind == "deadlock"


def test_a_hazard_comes_before_the_exception_that_follows_it():
    def kernel(x, y):
        copy_rounded_up(x, y)
        raise IndexError

    assert hazard_of(kernel).kind == "out-of-bounds"


def test_interleaved_columns_of_two_cores_do_not_race():
    def kernel(y):
        npu.data_copy_pad(y[5 * npu.get_block_idx() :].strided(10), filled(), 5, 10)

    assert launch(kernel, [], [(float32, (100,))], cores=2)[0][0].sum() == 100


def test_a_tensor_is_useless_once_its_device_is_closed():
    with npu.Device() as earlier:
        stale = earlier.upload(X)
        earlier.launch(lambda: None, 1)
    with pytest.raises(RuntimeError, match="`with` block"):
        earlier.launch(lambda: None, 1)
    with pytest.raises(npu.HazardError, match="an earlier Device"), npu.Device() as device:
        device.launch(stale.get_value, 1)


def test_a_device_inside_another_is_refused_whatever_its_chip():
    with npu.Device(), pytest.raises(RuntimeError, match="open already"), npu.Device(npu.load_chip("310p3")):
        pass


@pytest.mark.parametrize("index", [3, slice(0, 8), slice(8, None, 2)])
def test_a_tensor_is_indexed_only_by_where_it_starts(index):
    with npu.Device() as device, pytest.raises(IndexError, match="only t"):
        device.empty(npu.float32, 64)[index]
