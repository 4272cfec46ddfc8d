"""The Matmul class. Inputs are small whole numbers, so every result is exact."""

import inspect
import re
import sys
from enum import IntEnum

import numpy as np
import pytest
from ml_dtypes import bfloat16

import npu
from ascendc.kernel_build import INCLUDE_FOLDER
from npu.dtypes import BY_NUMPY
from tests.ascendc.compiled import library, marked

Way = IntEnum("Way", "WHOLE BLOCKS SEQUENTIAL PARTIAL_SUMS ATOMIC TAIL A_IN_L1 OWN_SUMS HF32", start=0)
Route = IntEnum(
    "Route",
    "SYNC_BLOCKS ASYNC_BLOCKS ALL_TO_UB PLACED_IN_UB FROM_UB FROM_L1 SYNC_ALL ASYNC_ALL ASYNC_TO_GM TO_BOTH",
    start=0,
)
NO_WAIT, NO_WAIT_FLAG = 1, 2
FIELDS = re.findall(r"\bX\((\w+)\)", (INCLUDE_FOLDER / "kernel_tiling/kernel_tiling.h").read_text())
TYPES = {
    "cube_half": (np.float16, np.float32, np.float32),
    "cube_float": (np.float32, np.float32, np.float32),
    "cube_bfloat": (bfloat16, np.float32, bfloat16),
    "cube_int8": (np.int8, np.int32, np.int32),
}


def numbers(dtype, *shape):
    return np.random.default_rng(shape).integers(-3, 4, shape).astype(dtype)


def product(a, b):
    return a.astype(np.float64) @ b.astype(np.float64)


def tiling(m, n, k, base=(32, 64, 32), **fields):
    given = {"M": m, "N": n, "Ka": k, "Kb": k, "singleCoreM": m, "singleCoreN": n, "singleCoreK": k}
    given |= dict(zip(("baseM", "baseN", "baseK"), base, strict=True)) | {"stepKa": 2, "stepKb": 1} | fields
    return np.array([given.get(name, 0) for name in FIELDS], np.int32).tobytes()


def run(entry, inputs, result, rest, blocks=1, between=()):
    """`result` is what the output holds at the start. Other inputs than arrays are passed as they are."""
    with npu.Device() as device:
        given = [device.upload(np.ascontiguousarray(x)) if isinstance(x, np.ndarray) else x for x in inputs]
        given += [device.empty(BY_NUMPY[x.dtype], x.size) for x in between]
        output = device.initialised(result)
        library("matmul").launch(device, entry, blocks, [*given, output, *rest])
        values = device.download(output, result.size).reshape(result.shape)
        device.raise_hazards()
        return values, device.report()


def on_cube(entry, a, b, result, tiled, way=Way.WHOLE, transposes=(0, 0), bias=None, scales=None, scale=0):
    job = tiled + np.array([way, *transposes], np.int32).tobytes()
    return run(entry, [a, b, bias, scales, scale], result, [job])[0]


def as_nz(matrix, lanes):
    rows, columns = matrix.shape
    padded = np.pad(matrix, [(0, -rows % 16), (0, -columns % lanes)])
    return padded.reshape(len(padded), -1, lanes).swapaxes(0, 1)


@pytest.mark.parametrize("entry", TYPES)
@pytest.mark.parametrize("transposes", [(0, 0), (0, 1), (1, 0), (1, 1)])
def test_products_of_each_type_with_tails_and_a_bias(entry, transposes):
    dtype, sums, out = TYPES[entry]
    for (m, n, k), order in (((70, 139, 101), 0), ((1, 1, 1), 0), ((65, 70, 33), 1)):
        a, b, bias = numbers(dtype, m, k), numbers(dtype, k, n), numbers(sums, n)
        left, right = (x.T if flag else x for x, flag in zip((a, b), transposes, strict=True))
        tiled = tiling(m, n, k, isBias=1, iterateOrder=order)
        got = on_cube(entry, left, right, np.zeros((m, n), out), tiled, Way.BLOCKS, transposes, bias)
        assert np.array_equal(got, (product(a, b) + bias).astype(out))


@pytest.mark.parametrize(
    ("shape", "base"),
    [((300, 520, 1200), (128, 256, 64)), ((700, 40, 400), (256, 48, 128)), ((20, 30, 9000), (32, 32, 512))],
)
def test_factors_that_stay_in_l1_and_those_that_stream_through_it(shape, base):
    m, n, k = shape
    a, b = numbers(np.float16, m, k), numbers(np.float16, k, n)
    for order in (0, 1):
        got = on_cube(
            "cube_half", a, b, np.zeros((m, n), np.float32), tiling(*shape, base, iterateOrder=order)
        )
        assert np.array_equal(got, product(a, b))


def test_a_factor_that_fits_in_l1_is_fetched_once():
    a, b = numbers(np.float16, 128, 256), numbers(np.float16, 256, 512)
    job = tiling(128, 512, 256) + bytes(12)
    report = run("cube_half", [a, b, None, None, 0], np.zeros((128, 512), np.float32), [job])[1]
    assert report["bytes_read"] == a.nbytes + b.nbytes


def test_the_ways_of_writing_a_result():
    a, b = numbers(np.float16, 40, 70), numbers(np.float16, 70, 96)
    c, ones = product(a, b), np.ones((40, 96), np.float32)

    def result(way, base=(32, 64, 32), start=ones, **fields):
        return on_cube("cube_half", a, b, start, tiling(40, 96, 70, base, **fields), way)

    assert np.array_equal(result(Way.ATOMIC), 2 * c)
    assert np.array_equal(result(Way.A_IN_L1), c)
    assert np.array_equal(result(Way.OWN_SUMS, (48, 96, 32)), c)
    assert np.array_equal(result(Way.PARTIAL_SUMS, (48, 96, 32)), c)
    assert np.array_equal(result(Way.TAIL), np.vstack([product(a[:-3, :-5], b[:-5]), ones[:3]]))
    down_first = [c[:32, :64], c[32:, :64], c[:32, 64:], c[32:, 64:]]
    for order, blocks in enumerate((down_first, [down_first[at] for at in (0, 2, 1, 3)])):
        got = result(Way.SEQUENTIAL, start=np.ones((4, 32 * 64), np.float32), iterateOrder=order)
        assert all(np.array_equal(row[: x.size], x.ravel()) for row, x in zip(got, blocks, strict=True))


def test_partial_output_gives_each_step_of_k():
    a, b = numbers(np.float16, 16, 40), numbers(np.float16, 40, 16)
    got = run(
        "partial_output", [a, b], np.zeros((3, 16, 16), np.float32), [tiling(16, 16, 40, (16, 16, 16))]
    )[0]
    assert np.array_equal(got, [product(a[:, k : k + 16], b[k : k + 16]) for k in (0, 16, 32)])


def test_hf32_drops_the_last_bits_of_the_factors():
    a, one = np.float32([[1 + 2**-15]]), np.ones((1, 1), np.float32)
    for way, expected in ((Way.WHOLE, a), (Way.HF32, one)):
        assert on_cube("cube_float", a, one, 0 * one, tiling(1, 1, 1), way) == expected


def test_a_bias_needs_the_tilings_consent():
    a, b, bias = numbers(np.float16, 8, 8), numbers(np.float16, 8, 8), numbers(np.float32, 8)
    got = on_cube("cube_half", a, b, np.zeros((8, 8), np.float32), tiling(8, 8, 8), bias=bias)
    assert np.array_equal(got, product(a, b))


@pytest.mark.parametrize("transposes", [(0, 0), (1, 1)])
def test_matrices_in_nz(transposes):
    a, b = numbers(np.float16, 48, 80), numbers(np.float16, 80, 96)
    left, right = (as_nz(x.T if flag else x, 16) for x, flag in zip((a, b), transposes, strict=True))
    got = on_cube(
        "cube_half_nz",
        left,
        right,
        np.zeros((6, 48, 16), np.float32),
        tiling(48, 96, 80),
        transposes=transposes,
    )
    assert np.array_equal(got, as_nz(product(a, b), 16))
    a, b = numbers(np.int8, 20, 80), numbers(np.int8, 80, 96)
    left, right = (a.T, as_nz(b.T, 32)) if transposes[0] else (a, as_nz(b, 32))
    got = on_cube(
        "cube_int8_nz", left, right, np.zeros((20, 96), np.int32), tiling(20, 96, 80), transposes=transposes
    )
    assert np.array_equal(got, product(a, b))


def test_dequantisation_by_a_scalar_and_by_a_vector():
    a, b, result = numbers(np.int8, 20, 50), numbers(np.int8, 50, 70), np.zeros((20, 70), np.float16)
    scales = np.float32(2.0) ** numbers(np.float32, 70)
    words = scales.view(np.uint32).astype(np.uint64)
    got = on_cube("cube_dequantise", a, b, result, tiling(20, 70, 50), scales=words)
    assert np.array_equal(got, product(a, b) * scales)
    got = on_cube("cube_dequantise", a, b, result, tiling(20, 70, 50), scale=int(words[0]))
    assert np.array_equal(got, product(a, b) * scales[0])
    signed_twice = int(np.float32(2).view(np.uint32)) | 1 << 46
    got = on_cube("cube_requantise", a, b, result.astype(np.int8), tiling(20, 70, 50), scale=signed_twice)
    assert np.array_equal(got, np.clip(2 * product(a, b), -128, 127))
    with pytest.raises(npu.HazardError, match="needs SetQuantScalar or SetQuantVector"):
        on_cube("cube_dequantise", a, b, result, tiling(20, 70, 50))


def test_a_static_tiling_and_a_triangle_of_blocks():
    a, b = numbers(np.float16, 64, 48), numbers(np.float16, 48, 64)
    expected = product(a, b)
    expected[32:, :32] = 0
    assert np.array_equal(
        run("static_upper_triangle", [a, b], np.zeros((64, 64), np.float32), [])[0], expected
    )


def hazard_of(call):
    with pytest.raises(npu.HazardError) as raised:
        call()
    return raised.value.hazard.kind, set(raised.value.hazard.lines)


def test_faults_of_a_call_are_reported_at_the_kernels_line():
    a, result = numbers(np.float16, 40, 40), np.zeros((40, 40), np.float32)
    too_tall = hazard_of(lambda: on_cube("cube_half", a, a, result, tiling(48, 40, 40)))
    assert too_tall == ("out-of-bounds", marked("matmul", "whole"))
    too_large = hazard_of(lambda: on_cube("cube_half", a, a, result, tiling(256, 256, 40, (256, 256, 16))))
    assert too_large == ("buffer-overflow", marked("matmul", "whole"))
    transposed = hazard_of(lambda: run("cannot_transpose", [], a, []))
    assert transposed == ("illegal-instruction", marked("matmul", "transposes"))


def from_vector_cores(route, fault=0):
    a, b, result = (
        numbers(np.float16, 4 * 48, 40),
        numbers(np.float16, 40, 96),
        np.zeros((4 * 48, 96), np.float32),
    )
    tiled = tiling(4 * 48, 96, 40, (16, 32, 16), singleCoreM=48)
    return run("from_vector_cores", [a, b], result, [tiled, route, fault], 2, [result])[0], 2 * product(a, b)


@pytest.mark.parametrize("route", Route, ids=lambda route: route.name)
def test_vector_cores_get_their_products_from_the_cube_core(route):
    assert np.array_equal(*from_vector_cores(route))


@pytest.mark.parametrize(
    ("route", "fault", "kind", "lines"),
    [
        (Route.ASYNC_BLOCKS, NO_WAIT, "race-raw", ("fetches", "doubles")),
        (Route.ASYNC_ALL, NO_WAIT, "race-war", ("starts", "reads")),
        (Route.ASYNC_ALL, NO_WAIT_FLAG, "deadlock", ("waits",)),
    ],
)
def test_an_asynchronous_call_orders_nothing_by_itself(route, fault, kind, lines):
    assert hazard_of(lambda: from_vector_cores(route, fault)) == (kind, marked("matmul", *lines))


def batch_tiling(heads_a, heads_b, heads_c):
    shapes = {"A": (2, 20, 1, heads_a, 24), "B": (2, 40, 1, heads_b, 24), "C": (2, 20, 1, heads_c, 40)}
    axes = {"A": "B S N G D", "B": "B S N G D", "C": "B S1 N G S2"}
    layouts = {
        f"{name}LayoutInfo{axis}": size
        for name, shape in shapes.items()
        for axis, size in zip(axes[name].split(), shape, strict=True)
    }
    return tiling(20, 40, 24, (16, 32, 16), isBias=1, **layouts)


def test_batches_in_each_layout():
    a, b, bias = (
        numbers(np.float16, 2, 3, 20, 24),
        numbers(np.float16, 2, 3, 40, 24),
        numbers(np.float32, 2, 3, 1, 40),
    )
    c, zeros = product(a, b.mT) + bias, np.zeros((2, 3, 20, 40), np.float32)

    def result(layout, left, right, tiled, counts, start=zeros):
        return run(f"batches_{layout}", [left, right, bias], start, [tiled, *counts])[0]

    assert np.array_equal(result("normal", a, b, batch_tiling(1, 1, 1), (6, 6, 0)), c)
    shared = product(a, b[:, :1].mT) + bias
    assert np.array_equal(result("normal", a, b[:, 0], batch_tiling(1, 1, 1), (6, 2, 0)), shared)
    by_rows = [x.swapaxes(1, 2) for x in (a, b)]
    assert np.array_equal(result("bsngd", *by_rows, batch_tiling(3, 3, 3), (3, 3, 2)), c)
    summed = product(a, b.mT).sum(1) + bias[0, :2]
    assert np.array_equal(result("bsngd", *by_rows, batch_tiling(3, 3, 1), (3, 3, 2), zeros[:, 0]), summed)
    rows_first = [np.moveaxis(x, 2, 0) for x in (a, b, zeros, c)]
    assert np.array_equal(
        result("sbngd", *rows_first[:2], batch_tiling(3, 3, 3), (6, 6, 0), rows_first[2]), rows_first[3]
    )


def test_all_cores_of_the_chip_can_wait_at_once():
    a, b = numbers(np.float16, 48 * 16, 16), numbers(np.float16, 16, 32)
    result, tiled = np.zeros((48 * 16, 32), np.float32), tiling(48 * 16, 32, 16, (16, 32, 16), singleCoreM=16)
    limit = sys.getrecursionlimit()
    sys.setrecursionlimit(len(inspect.stack(0)) + 200)
    try:
        got = run("from_vector_cores", [a, b], result, [tiled, Route.SYNC_BLOCKS, 0], 24, [result])[0]
    finally:
        sys.setrecursionlimit(limit)
    assert np.array_equal(got, 2 * product(a, b))
