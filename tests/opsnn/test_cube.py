"""The paths of the cube's kernels that generated cases seldom reach, and its fused forms."""

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view
from numpy.testing import assert_allclose, assert_array_equal

import cases
import npu
import opsnn
from cases import Case, Tensor
from opsnn.adapter import download, session
from opsnn.cube import Epilogue, convolve, multiply
from opsnn.ops import convolution_gradients
from opsnn.ops.convolution import conv_sweeps

RNG = np.random.default_rng(0)
SMALL_CHIP = {"memory": {"ub": 49152, "l1": 49152, "l0a": 8192, "l0b": 8192, "l0c": 16384}}
SLIDING = ["conv2d", "conv3d", "max_pool2d", "avg_pool2d_backward", "adaptive_avg_pool2d"]


@pytest.fixture(autouse=True)
def default_settings():
    yield
    opsnn.configure({})


def whole_numbers(*shape):
    return RNG.integers(-3, 4, shape).astype(np.float16)


def status_of(case):
    arrays = cases.make_inputs(case)
    expectation = cases.expect(case, arrays)
    try:
        return expectation.judge(opsnn.prepare(case.op, case.signature(), case.attrs)(arrays)).status
    except NotImplementedError:
        return "unsupported"


def plus_relu(sums, other):
    return (sums + other).relu()


def test_a_product_and_its_formula_are_one_launch():
    a, b, bias, other = (
        whole_numbers(300, 40),
        whole_numbers(40, 70),
        whole_numbers(70),
        whole_numbers(300, 1),
    )
    opsnn.configure({"tiling": {"tile": 1024, "cores": 2}})  # so that each core reuses its handover slots
    with session() as ctx:
        left, right, row, column = (ctx.upload(x, "x") for x in (a, b, bias, other))
        y = download(
            ctx, multiply(ctx, left, right, npu.float32, Epilogue(row, formula=plus_relu, operands=[column]))
        )
    assert_array_equal(y, np.maximum(a.astype("f") @ b + bias + other, 0))
    assert opsnn.last_report()["launches"] == 1


@pytest.mark.parametrize("kernel", [(3, 3), (1, 1), (8, 8)])
def test_a_convolution_reads_joined_images_and_adds_a_residual(kernel):
    parts = [whole_numbers(2, 5, 9, 8), whole_numbers(2, 19, 9, 8)]
    weight, bias = whole_numbers(20, 24, *kernel), whole_numbers(20)
    windows = sliding_window_view(np.concatenate(parts, 1).astype("f"), kernel, (2, 3))
    plain = np.einsum("ncyxij,fcij->nfyx", windows, weight.astype("f")) + bias[:, None, None]
    residual = whole_numbers(*plain.shape)
    with session() as ctx:
        *images, filters, row, other = (ctx.upload(x, "x") for x in (*parts, weight, bias, residual))
        epilogue = Epilogue(row, formula=plus_relu, operands=[other])
        sweeps = conv_sweeps((9, 8), filters, 1, 0, 1)
        y = download(ctx, convolve(ctx, images, filters, sweeps, 1, npu.float32, epilogue))
    assert_array_equal(y, np.maximum(plain + residual, 0))


@pytest.mark.parametrize("groups", [1, 8])
def test_relu_follows_the_bias(groups):
    x, weight, bias = whole_numbers(1, 8, 6, 6), whole_numbers(8, 8 // groups, 3, 3), whole_numbers(8)
    (plain,) = opsnn.run("conv2d", [x, weight, bias], {"groups": groups})
    with session() as ctx:
        image, filters, row = (ctx.upload(array, "x") for array in (x, weight, bias))
        sweeps = conv_sweeps((6, 6), filters, 1, 0, 1)
        y = download(
            ctx, convolve(ctx, [image], filters, sweeps, groups, npu.float16, Epilogue(row, relu=True))
        )
    assert plain.min() < 0
    assert_array_equal(y, np.maximum(plain, 0))


@pytest.mark.parametrize("op", ["addmm", "quant_matmul", "scaled_dot_product_attention", *SLIDING])
@pytest.mark.parametrize(
    "options", [{"chip": SMALL_CHIP}, {"tiling": {"tile": 512, "slots": 1, "cores": 3}}], ids=str
)
def test_cases_pass_when_little_fits(op, options):
    opsnn.configure(options)
    statuses = [status_of(case) for case in cases.Generation(op, seed=3, count=32, max_elements=8000).cases()]
    assert set(statuses) <= {"pass", "unsupported", "skipped"}
    assert statuses.count("pass") >= 16


@pytest.mark.parametrize(
    ("op", "shapes", "attrs"),
    [
        ("linear", [(3, 20011), (5, 20011), (5,)], {}),  # k is split over the cores
        ("bmm", [(2, 3, 9000), (2, 9000, 4)], {}),
        ("conv2d", [(1, 2, 40, 150), (3, 2, 33, 70)], {"padding": [[9, 0], [2, 30]], "stride": [3, 7]}),
        ("conv2d", [(1, 5, 40, 150), (5, 1, 9, 70)], {"padding": 4, "stride": [3, 7], "groups": 5}),
        (
            "conv2d",
            [(1, 3, 2, 2), (4, 3, 1, 1), (4,)],
            {"padding": 600, "stride": 7},
        ),  # blocks of only padding
        ("conv2d", [(30000, 2, 1, 2), (3, 2, 3, 3)], {"padding": 1}),  # the batch becomes the lines
        ("conv3d", [(40, 4, 9, 3, 2), (4, 1, 2, 3, 3)], {"padding": [0, 1, 1], "groups": 4}),
    ],
)
def test_awkward_shapes_are_exact(op, shapes, attrs):
    assert status_of(Case(op, tuple(Tensor("float32", s, fill="exact") for s in shapes), attrs)) == "pass"


@pytest.mark.parametrize("dtype", [np.int16, np.int32])
def test_wide_integers_wrap_on_the_cube(dtype):
    info = np.iinfo(dtype)
    a, b = (RNG.integers(info.min, info.max, shape, dtype, endpoint=True) for shape in ((40, 90), (90, 50)))
    a[0, :2], b[:2, 0] = (info.min, info.max), (info.max, info.min)
    assert_array_equal(opsnn.run("matmul", [a, b], {})[0], a @ b)


def test_attention_follows_a_rising_maximum_and_gives_zeros_to_a_hidden_row():
    query, value = np.ones((3, 1), "f"), RNG.random((700, 4), "f")
    key, seen = np.linspace(-200, 200, 700, dtype="f")[:, None], np.ones((3, 700), bool)
    seen[1], seen[2, :600] = False, False
    (y,) = opsnn.run("scaled_dot_product_attention", [query, key, value, seen], {})
    weights = np.exp(key.T.astype(float) - 200)
    assert_allclose(y, weights @ value / weights.sum() * [[1], [0], [1]], rtol=1e-5)


def test_max_pooling_gives_the_first_of_equal_maxima():
    x = np.array([[[0, 0, 7], [7, 0, 0], [0, 7, 7]]], "f")
    _, places = opsnn.run("max_pool2d", [x], {"kernel_size": 2, "stride": 1, "return_indices": True})
    assert_array_equal(places, [[[3, 2], [3, 7]]])


def test_a_large_product_keeps_the_cube_busy():
    chip, size = npu.load_chip(), 4096
    report = opsnn.profile("matmul", [("float16", (size, size))] * 2, {})
    assert report["cycles"] < 1.25 * size**3 / npu.FRACTAL**3 / chip.cube_cores


@pytest.mark.parametrize("options", [{}, {"chip": SMALL_CHIP}, {"tiling": {"slots": 1, "cores": 2}}], ids=str)
@pytest.mark.parametrize("dtype", [np.float16, np.float32])
def test_a_long_batch_comes_in_as_runs_of_matrices(dtype, options):
    opsnn.configure(options)
    for m, k, n in ((16, 16, 16), (17, 15, 23), (31, 29, 14)):
        a, b = (whole_numbers(203, *shape).astype(dtype) for shape in ((m, k), (k, n)))
        for left, right in ((a, b), (a.mT.copy().mT, b.mT.copy().mT)):
            assert_array_equal(opsnn.run("matmul", [left, right], {})[0], a @ b)
            assert opsnn.last_report()["copies"] < 3 * 203 or "chip" in options


def test_a_fused_convolution_takes_a_first_part_with_no_channels():
    nothing, x = np.ones((1, 0, 4, 4), np.float32), np.ones((1, 3, 4, 4), np.float32)
    weight = np.ones((2, 3, 4, 4), np.float32)
    shapes = {"nothing": nothing.shape, "x": x.shape, "both": x.shape, "w": weight.shape, "y": (1, 2, 1, 1)}
    graph = {
        "inputs": ["nothing", "x"],
        "outputs": ["y"],
        "constants": {"w": weight},
        "types": {name: ("float32", shape) for name, shape in shapes.items()},
        "nodes": [
            {
                "name": "a",
                "op": "cat",
                "inputs": [["nothing", "x"]],
                "outputs": ["both"],
                "attrs": {"dim": 1},
            },
            {"name": "b", "op": "conv2d", "inputs": ["both", "w"], "outputs": ["y"], "attrs": {}},
        ],
    }
    [y] = opsnn.prepare_graph(graph, [graph["types"][name] for name in graph["inputs"]])([nothing, x])
    assert opsnn.last_report()["passes"]["concat_conv"]["applied"] == [["a", "b"]]
    assert y.ravel().tolist() == [48, 48]


@pytest.mark.parametrize(
    ("shape", "filters", "groups", "stride", "padding", "dtype"),
    [
        ((3, 5, 40, 41), (20, 3, 2), 1, [1, 1], [1, 2], "float16"),
        ((90, 34, 9, 8), (36, 3, 3), 2, [2, 1], [2, 0], "bfloat16"),
        ((2, 9, 5000), (3, 4), 1, [3], [5], "float32"),
        ((2, 3, 6, 13, 17), (4, 2, 1, 3), 1, [1, 1, 1], [1, 0, 1], "float16"),
    ],
)
@pytest.mark.parametrize("chip", [None, SMALL_CHIP])
def test_a_filter_gradient_sums_runs_of_pixels(shape, filters, groups, stride, padding, dtype, chip):
    count, *kernel = filters
    windows = zip(shape[2:], kernel, stride, padding, strict=True)
    steps = [(extent + 2 * pad - 2 * taps + 1) // step + 1 for extent, taps, step, pad in windows]
    shapes = (shape[0], count, *steps), shape, (count, shape[1] // groups, *kernel)
    attrs = {"stride": stride, "padding": padding, "dilation": [2] * len(kernel), "groups": groups}
    attrs |= {"transposed": False, "output_padding": [0] * len(kernel), "bias_sizes": None}
    inputs = tuple(Tensor(dtype, each, range=(-1, 1)) for each in shapes)
    opsnn.configure({"chip": chip})
    assert (
        status_of(Case("convolution_backward", inputs, attrs | {"output_mask": [False, True, False]}))
        == "pass"
    )


@pytest.mark.parametrize(("channels", "width"), [(67, 130), (100, 31), (20, 300)])
@pytest.mark.parametrize("chip", [None, SMALL_CHIP])
def test_a_depthwise_convolution_with_a_short_run_of_channels(channels, width, chip):
    shapes = (1, channels, 9, width), (channels, 1, 3, 5), (channels,)
    opsnn.configure({"chip": chip, "tiling": {"cores": 3}})
    inputs = tuple(Tensor("float16", shape) for shape in shapes)
    assert status_of(Case("conv2d", inputs, {"groups": channels, "padding": 2})) == "pass"


@pytest.mark.parametrize("ends", [[9, 2, 40], [-5, 999, 3]])
def test_a_group_list_out_of_order_stays_within_the_rows(ends):
    (y,) = opsnn.run("grouped_matmul", [whole_numbers(40, 8), whole_numbers(3, 8, 5), np.array(ends)], {})
    assert np.isfinite(y).all()


@pytest.mark.parametrize(
    "op", ["conv_transpose1d", "conv_transpose2d", "conv_transpose3d", "convolution_backward"]
)
def test_transposed_convolutions_pass_in_phases(op, monkeypatch):
    in_phases, used = convolution_gradients._spread_back_in_phases, []
    monkeypatch.setattr(convolution_gradients, "_FEWEST_PHASE_PRODUCTS", 0)
    monkeypatch.setattr(
        convolution_gradients, "_spread_back_in_phases", lambda *args: used.append(1) or in_phases(*args)
    )
    statuses = [status_of(case) for case in cases.Generation(op, seed=3, count=60, max_elements=2000).cases()]
    assert set(statuses) <= {"pass", "unsupported", "skipped"}
    assert len(used) >= 2


@pytest.mark.parametrize(
    ("options", "x_shape", "n", "lines"),
    [
        ({}, (5, 1111), 1001, [(1001,), (1001,)]),
        ({"tiling": {"cores": 2}}, (2, 3, 900), 1200, [(1, 1200)]),
        ({"tiling": {"cores": 3, "slots": 1}, "chip": "310p3"}, (1400,), 777, [(1,), (1,)]),
        ({"tiling": {"cores": 2}, "chip": SMALL_CHIP}, (16, 4100), 260, [(260,)]),
    ],
)
def test_large_int8_weights_are_widened_while_the_cube_multiplies(options, x_shape, n, lines):
    x, bias = whole_numbers(*x_shape), whole_numbers(n)
    weight = RNG.integers(-4, 5, (x_shape[-1], n + 3), np.int8)[:, 1:-2]
    scale, offset, *_ = *[whole_numbers(*shape) + np.float16(0.5) for shape in lines], None
    opsnn.configure(options)
    [y] = opsnn.run("weight_quant_matmul", [x, weight, scale, offset, bias], {})
    real = (weight.astype("f") + (0 if offset is None else offset)) * scale
    assert_array_equal(y, (x.astype("f") @ real + bias).astype(np.float16))
    assert opsnn.last_report()["launches"] == 1 + lines.count((1,))  # a single number is spread first
