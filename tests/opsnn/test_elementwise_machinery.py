import operator
import re
from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import npu
import opsnn
from npu.dtypes import BY_NUMPY
from opsnn import checks, context, registry, tensor, tiling
from opsnn.elementwise import Job, compile_formula, fma, run_jobs, saturated, where
from opsnn.rowwise import map_rows

RNG = np.random.default_rng(0)


def compute(formula, inputs, dtypes, dynamic=False, tile=0, cores=0):
    with npu.Device() as device:
        ctx = context.Context(device, tiling.Overrides(tile=tile, cores=cores), dynamic)
        job = Job(formula, [ctx.upload(x, "x") for x in inputs], [BY_NUMPY[np.dtype(t)] for t in dtypes])
        return [ctx.read(y) for y in run_jobs(ctx, [job])[0]]


def several(a, b, c):
    return [where(c, a, b), fma(a, b, a), (a < b) ^ c, a, 3]


@pytest.mark.parametrize(("dynamic", "tile"), [(False, 0), (False, 128), (True, 0)])
def test_inputs_of_three_dtypes_broadcast_into_five_outputs(dynamic, tile):
    for _ in range(80):
        shape = RNG.choice([1, 3, 17, 70, 150], RNG.integers(0, 4), p=[0.2, 0.3, 0.25, 0.2, 0.05])
        shapes = [[n if RNG.random() < 0.7 else 1 for n in shape][RNG.integers(0, 2) :] for _ in range(3)]
        a, b, c = (RNG.integers(-3, 4, s).astype(t) for s, t in zip(shapes, ["e", "b", "?"], strict=True))
        got = compute(several, [a, b, c], ["f", "e", "?", "h", "B"], dynamic, tile)
        expected = np.broadcast_arrays(np.where(c, a, b), a * b + a, (a < b) ^ c, a, 3)
        for ours, numpys in zip(got, expected, strict=True):
            assert_array_equal(ours, numpys)


def mostly_shared(a, b, c):
    return [where(b > 0, a, b * 3 + c), fma(a, b - c, c * c)]


@pytest.mark.parametrize("tile", [64, 512])
def test_tiles_share_what_follows_from_broadcast_inputs(tile):
    for _ in range(40):
        shape = RNG.choice([1, 3]), RNG.choice([5, 33]), RNG.choice([16, 70, 300])
        shapes = [shape, *[[n if RNG.random() < 0.5 else 1 for n in shape] for _ in range(2)]]
        a, b, c = (RNG.integers(-3, 4, s).astype(t) for s, t in zip(shapes, "efb", strict=True))
        chosen, summed = compute(mostly_shared, [a, b, c], ["f", "e"], tile=tile, cores=2)
        assert_array_equal(chosen, np.where(b > 0, a, b * 3 + c))
        assert_array_equal(summed, a * (b - c) + c * c)


def test_a_core_reads_a_broadcast_row_once():
    report = opsnn.profile("mul", [("float16", [4096, 2048]), ("float16", [2048])], {})
    assert report["bytes_read"] == 2 * 2048 * (4096 + report["vector_cores"])


@pytest.mark.parametrize("dtype", ["int8", "uint8"])
def test_a_saturated_byte_is_rounded_once(dtype):
    ties = np.arange(-300.5, 300, dtype="f")
    x = np.concatenate([ties, np.nextafter(ties, 999), np.nextafter(ties, -999), np.float32([1e9, -np.inf])])
    (y,) = compute(lambda x: saturated(x, BY_NUMPY[np.dtype(dtype)]), [x], [dtype])
    assert_array_equal(y, np.rint(x).clip(np.iinfo(dtype).min, np.iinfo(dtype).max))


@pytest.mark.parametrize("dtype", ["int8", "uint8", "int16", "int32"])
@pytest.mark.parametrize("name", ["add", "sub", "mul", "xor", "lt", "le", "gt", "ge", "eq", "ne"])
def test_integers_are_exact_and_wrap(name, dtype):
    a, b = RNG.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, (2, 500), dtype, endpoint=True)
    b[:100] = a[:100] + RNG.integers(-1, 2, 100).astype(dtype)
    expected = getattr(operator, name)(a, b)
    assert_array_equal(compute(getattr(operator, name), [a, b], [expected.dtype])[0], expected)


def test_a_long_chain_reuses_one_temporary():
    def chain(x):
        for _ in range(30):
            x = x * 2 + 1
        return x

    assert compile_formula(chain, [npu.float16], [npu.float16]).temporaries == 1


def test_a_formula_cannot_branch_on_values():
    with pytest.raises(TypeError, match="where"):
        compile_formula(lambda x: x if x > 0 else -x, [npu.float32], [npu.float32])


def test_the_manuals_row_sums_kernel_works():
    manual = (Path(__file__).parents[2] / "docs" / "kernels.md").read_text()
    names = {**vars(checks), **vars(tiling), "npu": npu, "Context": context.Context, "Tensor": tensor.Tensor}
    exec(re.search(r"@operator\(\)\n(def row_sums.*?)```", manual, re.S)[1], names)
    x = RNG.integers(0, 9, (3000, 77)).astype("f")
    with npu.Device() as device:
        ctx = context.Context(device, tiling.Overrides(), False)
        assert_array_equal(ctx.read(names["row_sums"](ctx, ctx.upload(x, "x"))), x.sum(1))


def test_operators_are_found_without_a_list():
    assert {"sigmoid", "add"} <= set(registry.names())


def neighbours(a, b, c, d, e, f, g, h, i, j):
    return [x + y for x, y in pairwise((a, b, c, d, e, f, g, h, i, j, a))]


@pytest.mark.parametrize("by_rows", [False, True])
def test_a_kernel_may_have_more_streams_than_a_position_has_buffers(by_rows):
    inputs = list(RNG.normal(size=(10, 400, 100)).astype("f"))
    with npu.Device() as device:
        ctx = context.Context(device, tiling.Overrides(tile=128), False)
        tensors, dtypes = [ctx.upload(x, "x") for x in inputs], [npu.float32] * 10
        if by_rows:
            results = map_rows(ctx, neighbours, tensors, [1], dtypes)
        else:
            [results] = run_jobs(ctx, [Job(neighbours, tensors, dtypes)])
        assert_array_equal([ctx.read(y) for y in results], neighbours(*inputs))
