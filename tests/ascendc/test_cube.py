"""The cube's API, against numpy: the ways in, the product, the ways out, and the classic faults."""

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view
from numpy.testing import assert_array_equal

import npu
from npu.dtypes import BY_NAME
from tests.ascendc.compiled import library, marked

RNG = np.random.default_rng(0)
FRACTALS, SQUARES, WINDOWS, REPEATED_WINDOWS, VECTOR = range(5)
ROWS, GROUPS, SPLIT_GROUPS, REGISTERS, ATOMIC, THROUGH_L1 = range(6)
F322F16, F322BF16, DEQF16, VDEQF16, QF322B8_PRE, VQF322B8_PRE, REQ8, VREQ8 = range(1, 9)
OPTIONS = ["way_a", "way_b", "a_transposed", "b_transposed", "bias", "twice", "unit_flag", "hf32"]
OPTIONS += ["mode", "scale", "relu", "outlet", "fault"]
FAULTS = [
    "no_flag",
    "no_barrier",
    "wrong_stride",
    "unwritten_sums",
    "padded_k",
    "past_l0a",
    "wrong_mode",
    "turn_kept",
]
SIGNED = 1 << 46


def whole_numbers(*shape):
    return RNG.integers(-5, 6, shape)


def multiply(kernel, a, b, biases=None, scales=None, **options):
    (m, k), n, (given, wanted) = a.shape, b.shape[1], kernel.split("_to_")
    factors = [a.T if options.get("a_transposed") else a, b.T if options.get("b_transposed") else b]
    if given == "int4":
        factors = [(x[:, ::2] & 15 | x[:, 1::2] << 4).astype(np.int8) for x in factors]
    else:
        factors = [x.astype(BY_NAME[given].numpy) for x in factors]
    bias_dtype = {"float16": np.float16, "int8": np.int32, "int4": np.int32}.get(given, np.float32)
    tables = [
        np.resize(0 if x is None else x, 128).astype(dtype)
        for x, dtype in ((biases, bias_dtype), (scales, np.uint64))
    ]
    options["bias"] = biases is not None
    packed = np.array([m, k, n, *(options.pop(name, 0) for name in OPTIONS)], np.int64).tobytes()
    assert not options
    with npu.Device() as device:
        output = device.empty(BY_NAME[wanted], m * n)
        inputs = [device.upload(np.ascontiguousarray(x)) for x in factors + tables]
        library("cube").launch(device, kernel, 1, [output, *inputs, packed])
        return device.download(output, m * n).reshape(m, n).astype(float)


@pytest.mark.parametrize(
    ("kernel", "way_a", "a_transposed", "way_b", "b_transposed"),
    [
        ("float16_to_float32", FRACTALS, False, FRACTALS, False),
        ("float16_to_float32", FRACTALS, True, FRACTALS, True),
        ("float16_to_float32", SQUARES, True, SQUARES, False),
        ("float16_to_float32", WINDOWS, False, WINDOWS, False),
        ("float16_to_float32", WINDOWS, True, REPEATED_WINDOWS, False),
        ("float32_to_float32", FRACTALS, False, FRACTALS, True),
        ("float32_to_float32", WINDOWS, True, WINDOWS, False),
        ("float32_to_float32", REPEATED_WINDOWS, False, WINDOWS, False),
        ("int8_to_int32", SQUARES, True, SQUARES, False),
        ("int8_to_int32", WINDOWS, False, FRACTALS, True),
        ("int4_to_int32", WINDOWS, False, SQUARES, False),
        ("int4_to_int32", FRACTALS, False, FRACTALS, True),
    ],
)
@pytest.mark.parametrize(("m", "k", "n"), [(21, 70, 56), (64, 128, 64)])
def test_each_way_into_the_cube(kernel, way_a, a_transposed, way_b, b_transposed, m, k, n):
    a, b = whole_numbers(m, k), whole_numbers(k, n)
    ways = {"way_a": way_a, "way_b": way_b, "a_transposed": a_transposed, "b_transposed": b_transposed}
    assert_array_equal(multiply(kernel, a, b, **ways), a @ b)


def test_one_row_of_a_is_read_as_a_vector():
    a, b = whole_numbers(1, 300), whole_numbers(300, 40)
    assert_array_equal(multiply("float16_to_float32", a, b, way_a=VECTOR), a @ b)
    with pytest.raises(npu.HazardError, match="unwritten-read"):
        multiply("float16_to_float32", a, b, way_a=FRACTALS)


@pytest.mark.parametrize("kernel", ["float16_to_float32", "float32_to_float32", "int8_to_int32"])
@pytest.mark.parametrize("unit_flag", [False, True])
def test_a_bias_starts_the_sums_and_a_second_product_adds_to_them(kernel, unit_flag):
    a, b, biases = whole_numbers(21, 45), whole_numbers(45, 35), whole_numbers(35)
    got = multiply(kernel, a, b, biases, b_transposed=True, twice=True, unit_flag=unit_flag, relu=True)
    assert_array_equal(got, np.maximum(2 * a @ b + biases, 0))


def test_hf32_shortens_the_factors():
    a, b = np.full((16, 8), 1 + 2.0**-13), np.ones((8, 16))
    for hf32, expected in ((False, a @ b), (True, 8)):
        assert_array_equal(multiply("float32_to_float32", a, b, b_transposed=True, hf32=hf32), expected)


def packed_scale(scale, offset=0):
    return np.float32(scale).view(np.uint32).astype(np.int64) | (offset & 511) << 37 | SIGNED


@pytest.mark.parametrize("outlet", [ROWS, REGISTERS])
@pytest.mark.parametrize(
    ("kernel", "mode"),
    [
        ("int8_to_float16", DEQF16),
        ("int8_to_float16", VDEQF16),
        ("int8_to_int8", REQ8),
        ("int8_to_int8", VREQ8),
        ("float16_to_int8", QF322B8_PRE),
        ("float16_to_int8", VQF322B8_PRE),
    ],
)
def test_quantisation_keeps_ten_bits_of_each_scale(kernel, mode, outlet):
    a, b = whole_numbers(21, 45), whole_numbers(45, 35)
    is_vector = mode in (VDEQF16, VQF322B8_PRE, VREQ8)
    scales, offsets = (
        (RNG.uniform(0.5, 2, 35), whole_numbers(35)) if is_vector else (np.array([0.7]), np.array([-3]))
    )
    words = packed_scale(scales, offsets)
    got = multiply(kernel, a, b, scales=words, scale=words[0], mode=mode, outlet=outlet, b_transposed=True)
    scaled = (a @ b).astype(np.float32) * (np.float32(scales).view(np.uint32) >> 13 << 13).view(np.float32)
    to_bytes = kernel.endswith("int8")
    assert_array_equal(
        got, np.clip(np.rint(scaled) + offsets, -128, 127) if to_bytes else scaled.astype(np.float16)
    )


@pytest.mark.parametrize(
    ("kernel", "mode", "outlet", "columns"),
    [
        ("float16_to_float32", 0, GROUPS, 16),
        ("float16_to_float32", 0, SPLIT_GROUPS, 8),
        ("bfloat16_to_bfloat16", F322BF16, GROUPS, 16),
        ("float16_to_float16", F322F16, THROUGH_L1, 16),
        ("float16_to_int8", QF322B8_PRE, GROUPS, 32),
    ],
)
def test_results_in_groups_of_columns(kernel, mode, outlet, columns):
    a, b = whole_numbers(21, 5), whole_numbers(5, 48)
    got = multiply(kernel, a, b, mode=mode, outlet=outlet, scale=packed_scale(1))
    groups = [(a @ b)[:, start : start + columns].ravel() for start in range(0, 48, columns)]
    assert_array_equal(got.ravel(), np.concatenate(groups))


def test_fixpipe_adds_atomically():
    a, b = whole_numbers(21, 45), whole_numbers(45, 35)
    assert_array_equal(multiply("float16_to_float32", a, b, outlet=ATOMIC), 2 * a @ b)


@pytest.mark.parametrize(("channels", "version"), [(16, 1), (16, 2), (16, 3), (4, 2), (24, 2)])
def test_a_convolutions_windows(channels, version):
    image = whole_numbers(7, 6, channels).astype(np.float16)
    planes = [image[..., start : start + 16] for start in range(0, channels, 16)]
    padded = [np.pad(plane, [(1, 1), (1, 1), (0, 0)], constant_values=1) for plane in planes]
    windows = [sliding_window_view(x, (3, 3), (0, 1))[::2, ..., ::2].transpose(0, 1, 3, 4, 2) for x in padded]
    expected = np.hstack([*(x.reshape(24, -1) for x in windows), np.zeros((24, -6 * channels % 16))])
    x = np.concatenate([*(plane.ravel() for plane in planes), np.zeros(16, np.float16)])
    with npu.Device() as device:
        output = device.empty(npu.float32, expected.size)
        inputs = [device.upload(x), device.upload(np.eye(16, dtype=np.float16))]
        library("cube").launch(device, "unfold", 1, [output, *inputs, channels, version])
        assert_array_equal(device.download(output, expected.size).reshape(24, -1), expected)


def test_a_sparse_product():
    a, kept = whole_numbers(16, 128), whole_numbers(32, 32, 2)
    places = np.sort(RNG.random((32, 32, 4)).argsort()[..., :2])
    columns = np.zeros((32, 32, 4), int)
    np.put_along_axis(columns, places, kept, -1)
    left, right, indices = (
        x.reshape(len(x), -1, 32).swapaxes(0, 1).ravel() for x in (a, kept, places - [0, 1])
    )
    right = np.append(right, (indices.reshape(-1, 4) << [0, 2, 4, 6]).sum(1))
    with npu.Device() as device:
        output = device.empty(npu.int32, 16 * 32)
        inputs = [device.upload(x.astype(np.int8)) for x in (left, right)]
        library("cube").launch(device, "sparse", 1, [output, *inputs])
        assert_array_equal(device.download(output, 16 * 32).reshape(16, 32), a @ columns.reshape(32, 128).T)


@pytest.mark.parametrize(
    ("fault", "kind", "lines"),
    [
        ("no_flag", "race-raw", ["load", "product"]),
        ("no_barrier", "race-raw", ["product", "second product"]),
        ("wrong_stride", "unwritten-read", ["load"]),
        ("unwritten_sums", "unwritten-read", ["product"]),
        ("padded_k", "unwritten-read", ["load"]),
        ("past_l0a", "out-of-bounds", ["load"]),
        ("wrong_mode", "unsupported-dtype", ["store"]),
        ("turn_kept", "deadlock", ["store"]),
    ],
)
def test_a_fault_is_caught_at_its_lines(fault, kind, lines):
    options = {
        "fault": FAULTS.index(fault) + 1,
        "twice": fault == "no_barrier",
        "unit_flag": fault == "turn_kept",
    }
    with pytest.raises(npu.HazardError) as caught:
        multiply("float16_to_float32", whole_numbers(21, 45), whole_numbers(45, 35), **options)
    assert (caught.value.hazard.kind, set(caught.value.hazard.lines)) == (kind, marked("cube", *lines))


def test_integer_zeros_cancel_undefined_padding_of_k():
    """A NaN in that padding would spoil a product of floats, so there it is a fault."""
    a, b = whole_numbers(21, 45), whole_numbers(45, 64)
    assert_array_equal(
        multiply("int8_to_int32", a, b, way_b=SQUARES, fault=FAULTS.index("padded_k") + 1), a @ b
    )
