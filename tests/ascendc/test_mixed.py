"""Kernels with cube cores: which cores they get, and how those wait for one another."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import npu
from ascendc.core_types import ANY_KEY, CUBE, MIXED, ONE_TO_ONE, VECTOR, Outline
from tests.ascendc.compiled import library, marked

FLAG, EVERY_CORE, VECTOR_CORES, EARLY_FLAG, NEVER_SET, NEVER_AWAITED = range(6)


def matrices(blocks):
    return np.random.default_rng(0).integers(-5, 6, (blocks, 16, 16)).astype(np.float16)


def run(entry, x, meeting=FLAG, compiler="g++", **options):
    with npu.Device() as device:
        output, between = device.empty(npu.float32, x.size), device.empty(npu.float32, x.size, "workspace")
        arguments = [output, device.upload(x), between, meeting]
        library("mixed", compiler).launch(device, entry, len(x), arguments, **options)
        result = device.download(output, x.size).reshape(x.shape)
    return result, (device.report()["cube_cores"], device.report()["vector_cores"])


@pytest.mark.parametrize("compiler", ["g++", "clang++"])
@pytest.mark.parametrize(
    ("entry", "key", "meeting", "ratio"),
    [
        ("undeclared", 0, FLAG, 2),
        ("undeclared", 0, EVERY_CORE, 2),
        ("by_key", 0, FLAG, 2),
        ("by_key", 11, FLAG, 1),
        ("qualified", 0, EVERY_CORE, 1),
        ("unguarded", 0, EVERY_CORE, 2),
    ],
)
def test_vector_cores_take_over_from_their_cube_core(entry, key, meeting, ratio, compiler):
    x = matrices(3)
    result, cores = run(entry, x, meeting, compiler, tiling_key=key)
    assert_array_equal(result, -(x @ x))
    assert cores == (3, 3 * ratio)


def test_an_undeclared_kernel_gets_only_the_cores_that_it_uses():
    x = matrices(2)
    (squared, cubes), (negated, vectors) = run("cube_alone", x), run("vector_alone", x.astype(np.float32))
    assert_array_equal([squared, negated], [x @ x, -x])
    assert (cubes, vectors) == ((2, 0), (0, 2))


def test_the_forms_that_published_libraries_use():
    x = matrices(1)
    assert_array_equal(run("undocumented", x, False)[0], x @ x)
    with pytest.raises(npu.HazardError, match="deadlock"):  # the TPipe's end waits for that flag
        run("undocumented", x, True)


def test_a_group_barrier_orders_vector_cores():
    x = matrices(3).astype(np.float32)
    assert_array_equal(run("in_groups", x, True)[0], [x[2], -x[1], -x[2]])
    with pytest.raises(npu.HazardError, match="race"):
        run("in_groups", x, False)


def test_results_outlive_a_flag_that_no_core_waited_for():
    x = matrices(2)
    with npu.Device(keep_going=True) as device:
        output, between = (device.empty(npu.float32, x.size) for _ in range(2))
        library("mixed").launch(device, "undeclared", 2, [output, device.upload(x), between, NEVER_AWAITED])
        assert_array_equal(device.download(output, x.size).reshape(x.shape), -(x @ x))
    assert [hazard["kind"] for hazard in device.report()["hazards"]] == ["unpaired-flag"]


def test_more_blocks_than_cube_cores_may_wait_only_within_a_block():
    x = matrices(30)
    assert_array_equal(run("undeclared", x)[0], -(x @ x))
    with pytest.raises(npu.HazardError, match="only 24 can run at a time"):
        run("undeclared", x, EVERY_CORE)


def test_host_code_launches_both_kinds_of_kernel():
    x = matrices(2)
    with npu.Device() as device:
        output, *others = (device.empty(npu.float32, x.size) for _ in range(3))
        library("mixed").call(device, "host_function", [output, device.upload(x), *others])
        assert_array_equal(device.download(output, x.size).reshape(x.shape), x @ x)


@pytest.mark.parametrize(
    ("meeting", "kind", "lines"),
    [
        (VECTOR_CORES, "race-war", ["product", "fetch"]),
        (EARLY_FLAG, "race-raw", ["product", "fetch"]),
        (NEVER_SET, "deadlock", ["wait"]),
        (NEVER_AWAITED, "unpaired-flag", ["extra set"]),
    ],
)
def test_a_wrong_meeting_is_caught_at_its_lines(meeting, kind, lines):
    with pytest.raises(npu.HazardError) as caught:
        run("undeclared", matrices(2), meeting)
    assert (caught.value.hazard.kind, set(caught.value.hazard.lines)) == (kind, marked("mixed", *lines))


TEMPLATE = """
ASCENDC_TPL_ARGS_DECL(Op, ASCENDC_TPL_UINT_DECL(SIZE, 4, 2, 1, 0, 3, 9), ASCENDC_TPL_BOOL_DECL(FUSED, 0, 1));
ASCENDC_TPL_SEL(
    ASCENDC_TPL_ARGS_SEL(ASCENDC_TPL_KERNEL_TYPE_SEL(1), ASCENDC_TPL_UINT_SEL(SIZE, 0, 1, 0, 2),
                         ASCENDC_TPL_BOOL_SEL(FUSED, 0)),
    ASCENDC_TPL_ARGS_SEL(ASCENDC_TPL_KERNEL_TYPE_SEL(0), ASCENDC_TPL_UINT_SEL(SIZE, 1, 3, 9),
                         ASCENDC_TPL_BOOL_SEL(FUSED, 0)),
    ASCENDC_TPL_ARGS_SEL(ASCENDC_TPL_UINT_SEL(SIZE, 1, 3), ASCENDC_TPL_BOOL_SEL(FUSED, 1),
                         ASCENDC_TPL_KERNEL_TYPE_SEL(6)),
    ASCENDC_TPL_ARGS_SEL(ASCENDC_TPL_UINT_SEL(SIZE, 1, 9), ASCENDC_TPL_BOOL_SEL(FUSED, 1)));
template <int SIZE, bool FUSED> __global__ void op(uint8_t* x)
{ KERNEL_TASK_TYPE_DEFAULT(KERNEL_TYPE_MIX_AIC_1_2); }
"""


@pytest.mark.parametrize(
    ("arguments", "cores"), [("1, 0", CUBE), ("9, 0", VECTOR), ("3, 1", ONE_TO_ONE), ("9, 1", MIXED)]
)
def test_a_template_tiling_key_selects_the_cores(arguments, cores):
    assert Outline(f"{TEMPLATE}ASCENDC_ENTRY(entry, op<{arguments}>)").declared == {"op": {ANY_KEY: cores}}
