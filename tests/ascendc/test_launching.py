"""Whole kernels: their arguments, their cores, and the classic traps with their lines."""

import struct

import numpy as np
import pytest
from scipy import special

import npu
from ascendc.abi import SYSTEM_WORKSPACE_BYTES
from ascendc.kernel_build import RUNTIME_FOLDER, include_flags
from ascendc.launching import KernelAssertionError, TensorList, Workspace
from ascendc.toolchain import MissingCompilerError, find_compiler
from tests.ascendc.compiled import KERNELS, library, marked

X = np.arange(64, dtype=np.float32)
MEETINGS = ["hardware", "flags", "software", "neighbours", "none"]


@pytest.fixture(params=["g++", "clang++"])
def kernels(request):
    return library("launches", request.param)


def run(kernels, entry, *more, blocks=1, count=64, **options):
    with npu.Device() as device:
        output = device.empty(npu.float32, count)
        kernels.launch(device, entry, blocks, [device.upload(X), output, *more], **options)
        return device.download(output, count)


@pytest.mark.parametrize(("blocks", "key"), [(1, 0), (8, 1), (100, 0)])
def test_a_pipelined_kernel_follows_its_tiling_on_any_number_of_blocks(kernels, blocks, key):
    x, y = np.random.default_rng(0).normal(size=(2, blocks * 256)).astype(np.float32)
    with npu.Device() as device:
        output = device.empty(npu.float32, x.size)
        arguments = [device.upload(x), device.upload(y), output, struct.pack("2I", 256, 64)]
        kernels.launch(device, "add", blocks, arguments, tiling_key=key)
        np.testing.assert_array_equal(device.download(output, x.size), x - y if key else x + y)


def test_a_launch_without_values_takes_the_same_time(kernels):
    cycles = []
    for values in (True, False):
        with npu.Device(values=values) as device:
            x = device.upload(X) if values else device.placeholder(npu.float32, 64)
            kernels.launch(device, "add", 2, [x, x, device.empty(npu.float32, 64), struct.pack("2I", 32, 16)])
        cycles.append(device.report()["cycles"])
    assert cycles[0] == cycles[1] > 0


def test_a_kernel_that_reads_values_cannot_be_timed_without_them(kernels):
    with pytest.raises(npu.NeedsValuesError), npu.Device(values=False) as device:
        kernels.launch(
            device,
            "through_pointers",
            1,
            [device.placeholder(npu.float32, 64), device.empty(npu.float32, 64)],
        )


def test_sound_kernels_give_their_values(kernels):
    padded = np.pad(X.reshape(8, 8)[:, :5], [(0, 0), (1, 2)], constant_values=-1)
    np.testing.assert_array_equal(run(kernels, "padded_rows"), padded.ravel())
    np.testing.assert_array_equal(run(kernels, "atomic_sum", blocks=5), 5 * X)
    np.testing.assert_array_equal(run(kernels, "to_nz"), X.reshape(4, 2, 8).swapaxes(0, 1).ravel())
    np.testing.assert_array_equal(run(kernels, "from_nz"), X.reshape(2, 2, 16).swapaxes(0, 1).ravel())
    np.testing.assert_array_equal(run(kernels, "in_turn", blocks=8), X.reshape(8, 8).cumsum(0).ravel())
    np.testing.assert_array_equal(run(kernels, "shared_pools"), X)
    np.testing.assert_array_equal(run(kernels, "through_pointers"), 2 * X)
    np.testing.assert_allclose(run(kernels, "missing_barrier"), np.sqrt(X))
    np.testing.assert_allclose(
        run(kernels, "hidden_synchronisation", auto_sync=False), special.expit(X).sum(), 1e-6
    )


@pytest.mark.parametrize("meeting", MEETINGS[:-1])
def test_cores_exchange_data_after_any_kind_of_meeting(kernels, meeting):
    arguments = Workspace(SYSTEM_WORKSPACE_BYTES + 256), MEETINGS.index(meeting), 8
    result = run(kernels, "rotate", *arguments, blocks=10 if meeting == "software" else 8)
    np.testing.assert_array_equal(result, np.roll(X, -8))


def test_cores_race_without_a_meeting(kernels):
    with pytest.raises(npu.HazardError) as caught:
        run(kernels, "rotate", Workspace(256), MEETINGS.index("none"), 8, blocks=8)
    assert (caught.value.hazard.kind, set(caught.value.hazard.lines)) == (
        "race-raw",
        marked("launches", "between_cores"),
    )


def test_more_blocks_than_cores_cannot_meet(kernels):
    with pytest.raises(npu.HazardError, match="49 blocks wait for one another"):
        run(kernels, "atomic_sum", blocks=49)


def test_a_list_gives_each_tensor_and_its_shape(kernels):
    with npu.Device() as device:
        members = [
            (device.upload(X[2:]), (2, 31)),
            (device.upload(X[3:]), (61,)),
            (device.upload(X[4:]), (3, 4, 5)),
        ]
        output = device.empty(npu.float32, 3)
        kernels.launch(device, "list_heads", 1, [TensorList(members), output])
        assert device.download(output, 3).tolist() == [2 * 31, 3 * 61, 4 * 5]


def test_a_host_function_launches_kernels(kernels):
    with npu.Device() as device:
        between, output = device.empty(npu.float32, 64), device.empty(npu.float32, 64)
        kernels.call(device, "host_function", [device.upload(X), between, output, 1.5])
        np.testing.assert_array_equal(device.download(output, 64), 3 * X)
    assert device.report()["launches"] == 2


def test_a_kernel_prints_and_asserts(kernels, capfd):
    with pytest.raises(
        KernelAssertionError, match=rf"{marked('launches', 'assertion').pop()}: .*GetBlockNum\(\) > 1"
    ):
        run(kernels, "prints")
    printed = capfd.readouterr().err.splitlines()
    assert (printed[0], *printed[2:]) == ("block 0 of 1 has 1.5!", "[6.0, 7.0, --, --]", "only 1")


def test_polling_for_another_core_is_unsupported_and_no_timeout(kernels):
    for entry in ("polls", "polls_by_copies"):
        with pytest.raises(NotImplementedError, match="poll for another core"):
            run(kernels, entry, blocks=2)
    assert run(kernels, "long_search", blocks=2, count=1) == 400 * 63


@pytest.mark.parametrize(
    ("trap", "kind"),
    [
        ("missing_flag", "race-raw"),
        ("missing_flag_before_function", "race-raw"),
        ("missing_barrier", "race-raw"),
        ("dropped_tail", "unwritten-output"),
        ("past_the_end", "out-of-bounds"),
        ("misaligned", "misaligned"),
        ("too_much_ub", "buffer-overflow"),
        ("never_freed", "deadlock"),
        ("too_many_rows", "field-overflow"),
        ("cast_without_rounding", "illegal-instruction"),
        ("pointer_past_the_end", "out-of-bounds"),
        ("pointer_races", "race-raw"),
        ("pointer_into_input", "input-overwritten"),
        ("null_pointer", "out-of-bounds"),
        ("division_by_zero", "illegal-instruction"),
    ],
)
def test_a_trap_is_caught_at_its_lines(kernels, trap, kind):
    with pytest.raises(npu.HazardError) as caught:
        run(kernels, trap, auto_sync=False)
    assert (caught.value.hazard.kind, set(caught.value.hazard.lines)) == (kind, marked("launches", trap))


def test_a_hazard_through_a_raw_address_names_ub_and_no_buffer(kernels):
    with pytest.raises(npu.HazardError, match=r"bytes 0 to 4 of UB \("):
        run(kernels, "pointer_races", auto_sync=False)


def test_a_wrong_number_of_arguments_is_refused(kernels):
    with pytest.raises(TypeError, match="4 parameters"):
        run(kernels, "add")


@pytest.mark.parametrize("compiler", ["g++", "clang++"])
def test_the_headers_and_the_runtime_have_no_warnings(compiler):
    flags = [*include_flags(), "-Wall", "-Wextra", "-fsyntax-only"]
    for group in (
        [KERNELS / "instructions.cpp", KERNELS / "functions.cpp"],
        sorted(RUNTIME_FOLDER.glob("*.cpp")),
    ):
        included = [flag for path in group[1:] for flag in ("-include", path)]
        warnings = find_compiler(compiler).run([*flags, *included, group[0]]).splitlines()
        assert [line for line in warnings if "warning:" in line and not line.startswith(str(KERNELS))] == []


def test_a_missing_compiler_says_how_to_get_one():
    with pytest.raises(MissingCompilerError, match=r"no-such-compiler was not found.*apt install g\+\+"):
        find_compiler("no-such-compiler")
