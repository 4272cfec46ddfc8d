"""The row kernel's paths, which generated cases reach only by chance or not at all."""

import numpy as np
import pytest

import cases
import opsnn
from cases.judging.expectation import expect

RNG = np.random.default_rng(3)


@pytest.fixture(autouse=True)
def default_settings():
    yield
    opsnn.configure({})


def run_dynamic(op, inputs, attrs):
    signature = [x if x is None else (x.dtype.name, [None] * x.ndim) for x in inputs]
    return opsnn.prepare(op, signature, attrs)(inputs)


@pytest.mark.parametrize(
    "options",
    [
        {"tiling": {"tile": 1}},
        {"tiling": {"tile": 200, "cores": 7, "slots": 1}},
        {"tiling": {"cores": 48, "slots": 3}, "chip": {"memory": {"ub": 32768}}},
    ],
)
@pytest.mark.parametrize("op", ["softmax", "argmax", "cumsum", "group_norm_silu", "batch_norm_backward"])
def test_any_tiling_gives_the_right_values(op, options):
    opsnn.configure(options)
    generation = cases.Generation(op, seed=11, count=24, dtypes=("float16", "float32"), max_elements=3000)
    for case in generation.cases():
        inputs = cases.make_inputs(case)
        outputs = (run_dynamic if case.mode == "dynamic" else opsnn.run)(op, inputs, case.attrs)
        verdict = expect(case, inputs).judge(outputs)
        assert verdict.status in ("pass", "skipped"), f"{case.describe()}: {verdict.message}"


@pytest.mark.parametrize(("shape", "dim"), [([512, 1024], 1), ([64, 128, 128], 1)])
def test_rows_that_fit_are_read_once(shape, dim):
    report = opsnn.profile("softmax", [("float16", shape)], {"dim": dim})
    assert report["bytes_read"] == report["bytes_written"] == 2 * np.prod(shape)


@pytest.mark.parametrize("width", [128, 129, 143, 257, 527, 1000, 4111])
def test_the_extreme_of_a_long_row_is_found_at_every_place(width):
    opsnn.configure({"tiling": {"cores": 1}})
    x = np.diag(np.arange(1, width + 1, dtype="f"))[-1000:]
    assert opsnn.run("amax", [x], {"dim": 1})[0].tolist() == x.max(1).tolist()


def test_a_weight_is_read_once_by_each_core():
    opsnn.configure({"tiling": {"cores": 4}})
    signature = [("float32", [256, 1024]), ("float32", [1024])]
    report = opsnn.profile("rms_norm", signature, {"normalized_shape": [1024]})
    assert report["bytes_read"] == 4 * (256 + 4) * 1024


def test_one_long_row_is_shared_between_cores():
    def cycles(cores):
        opsnn.configure({"tiling": {"cores": cores}})
        return opsnn.profile("sum", [("float32", [1 << 22])], {})["cycles"]

    assert cycles(1) > 8 * cycles(48)


@pytest.mark.parametrize("dtype", [np.int8, np.uint8, np.int16, np.int32, np.int64])
@pytest.mark.parametrize("length", [3, 32767, 32768, 70001])
def test_integer_sums_carry_into_the_high_word(dtype, length):
    bounds = np.iinfo(dtype)
    mixed = RNG.integers(bounds.min, bounds.max, length, dtype)
    x = np.stack([np.full(length, bounds.max, dtype), np.full(length, bounds.min, dtype), mixed])
    assert np.array_equal(opsnn.run("sum", [x], {"dim": 1})[0], x.sum(1, dtype=np.int64))


@pytest.mark.parametrize(("op", "expected"), [("amax", 2**32 + 2**31), ("amin", 2**32 + 1)])
def test_int64_extremes_order_the_low_words_without_a_sign(op, expected):
    x = 2**32 + np.array([5, 2**31, 1, 2**31 - 1])
    assert opsnn.run(op, [x], {})[0] == expected


def test_argmax_takes_the_first_of_a_tie_between_cores():
    x = np.zeros(200_000, np.float32)
    x[[150_000, 70_001]] = 1
    assert opsnn.run("argmax", [x], {})[0] == 70_001


def test_a_formula_of_per_row_inputs_alone_has_a_tiling():
    inputs = [np.ones((), np.float32), np.log(np.full((1, 2), 0.5, np.float32)), np.zeros(1, np.int64)]
    assert np.allclose(run_dynamic("cross_entropy_backward", inputs, {})[0], [[-0.5, 0.5]])


def test_the_loss_and_gradient_of_a_sure_class_keep_their_digits():
    inputs = [np.array([[-18, 0]], np.float32), np.ones(1, np.int32)]
    loss, gradient = opsnn.run("sparse_softmax_cross_entropy_with_logits", inputs, {})
    assert np.allclose(loss, np.exp(-18), rtol=1e-5, atol=0)
    assert np.allclose(gradient, [[np.exp(-18), -np.exp(-18)]], rtol=1e-5, atol=0)


def test_the_gradient_of_an_unlikely_class_is_rounded_once():
    x = RNG.integers(-3, 4, (4096, 18)).astype(np.float32)
    x[:, 0] = -6
    _, gradient = opsnn.run("sparse_softmax_cross_entropy_with_logits", [x, np.zeros(4096, np.int32)], {})
    powers = np.exp(x.astype(np.float64))
    assert np.allclose(gradient[:, 0], powers[:, 0] / powers.sum(1) - 1, rtol=0, atol=2.0**-24)


def test_a_log_probability_near_zero_keeps_its_digits():
    x = np.float32([[0, -18, -20], [-30, 5, 5]])
    [y] = opsnn.run("log_softmax", [x], {"dim": 1})
    np.testing.assert_allclose(y[:, :2], [[-1.7291133e-8, -18], [-35.693147, -0.6931472]], rtol=1e-6)


@pytest.mark.parametrize("order", [669, -669, 40])
@pytest.mark.parametrize("size", [1e-3, 300])
def test_a_norm_of_high_order_neither_underflows_nor_overflows(order, size):
    x = np.array([[size, -size, size], [0, 0, 0]], np.float16)
    (y,) = opsnn.run("vector_norm", [x], {"ord": order, "dim": 1})
    np.testing.assert_allclose(y, [size * 3 ** (1 / order), 0], rtol=1e-3)


def test_rows_that_fit_only_without_double_buffering_are_read_once():
    opsnn.configure({"tiling": {"cores": 2}})
    x, weight = RNG.normal(size=(5, 8192)).astype("f"), RNG.normal(size=8192).astype("f")
    (y,) = opsnn.run("rms_norm", [x, weight], {"normalized_shape": [8192]})
    np.testing.assert_allclose(y, x / np.sqrt((x * x).mean(1, keepdims=True)) * weight, rtol=1e-5)
    assert opsnn.last_report()["bytes_read"] == x.nbytes + 2 * weight.nbytes
