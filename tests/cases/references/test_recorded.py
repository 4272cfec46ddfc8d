"""Recorded steps and compiled loops give what numpy gives, however a user writes a formula."""

import numpy as np
import pytest
from scipy import special

from cases import Approx, maths
from cases.dtypes import NUMPY
from cases.references import tiles
from cases.references.compiled import functions, lanes, loops
from cases.references.compiled.recorded import (
    Recording,
    folded,
    is_recorded,
    quickly,
    recorded,
    recording,
    stretches_of,
)
from cases.references.precision import SINGLE

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")
ODD = [
    0.0,
    -0.0,
    np.nan,
    np.inf,
    -np.inf,
    1.0,
    -1.0,
    0.5,
    -2.5,
    5e-324,
    -1e-310,
    1.7e308,
    709.7,
    710.2,
    -745.0,
]


@pytest.fixture(autouse=True)
def always_compiled(monkeypatch):
    monkeypatch.setattr(tiles, "CHUNK", 11)
    monkeypatch.setattr(loops, "WORTH_COMPILING", 0)
    with recording(Recording.ON):
        yield


def any_values(dtype, seed, count=600):
    rng = np.random.default_rng(seed)
    if dtype == "bool":
        return rng.random(count) < 0.5
    bits = rng.integers(0, 256, count * NUMPY[dtype].itemsize, np.uint8).view(NUMPY[dtype])
    ends = [np.iinfo(dtype).min, np.iinfo(dtype).max, 0, 1] if "int" in dtype else ODD
    return np.where(
        rng.random(count) < 0.5, bits, rng.choice(np.array(ends, object), count).astype(NUMPY[dtype])
    )


UFUNCS = [f for f in {**lanes._INSTRUCTIONS, **lanes._COMPOSED} if isinstance(f, np.ufunc)]


@pytest.mark.parametrize("ufunc", UFUNCS, ids=lambda ufunc: ufunc.__name__)
def test_each_instruction_gives_what_numpy_gives(ufunc):
    dtypes = [
        d for d in ("float64", "int64", "int8", "uint64", "bool") if lanes.has_instruction(ufunc, NUMPY[d])
    ]
    assert dtypes
    for dtype in dtypes:
        operands = [any_values(dtype, seed) for seed in range(ufunc.nin)]
        got = ufunc(*map(recorded, operands))
        assert is_recorded(got)
        np.testing.assert_array_equal(np.asarray(got), ufunc(*operands), strict=True)


@pytest.mark.parametrize("source", NUMPY)
def test_each_conversion_gives_what_numpy_gives(source):
    values = any_values(source, 0)
    for target in ("float64", "float32", "float16", "int64", "int8", "uint16", "bool"):
        if lanes.can_convert(NUMPY[source], NUMPY[target]):
            got = np.asarray(recorded(values).astype(target))
            np.testing.assert_array_equal(got, values.astype(target), strict=True)


def test_float16_is_rounded_once_at_and_beside_every_tie(monkeypatch):
    monkeypatch.setattr(tiles, "CHUNK", 1000)
    halves = np.arange(0x7C00, dtype=np.uint16).view(np.float16).astype(float)
    ties = (halves + np.append(halves[1:], 65536)) / 2
    values = np.concatenate([halves, ties, np.nextafter(ties, 0), np.nextafter(ties, 1e9), -ties])
    assert np.asarray(recorded(values).astype(np.float16)).tobytes() == values.astype(np.float16).tobytes()


@pytest.mark.parametrize("name", functions.FUNCTIONS)
def test_a_quick_function_is_far_more_precise_than_float32(name, monkeypatch):
    monkeypatch.setattr(tiles, "CHUNK", 1000)
    rng = np.random.default_rng(1)
    near = rng.normal(0, 1, 6000) * 10 ** rng.uniform(-17, 3, 6000)
    x = np.concatenate(
        [any_values("float64", 0, 6000), near, 1 + near, near - 1, rng.uniform(-760, 760, 6000)]
    )
    function = getattr(np, name, None) or getattr(special, name)
    operands = [x, rng.permutation(np.where(rng.random(x.size) < 0.5, x, x.round()))][: function.nin]
    got, expected = np.asarray(quickly(function, *map(recorded, operands))), function(*operands)
    np.testing.assert_allclose(got, expected, rtol=2.0**-40, atol=1e-290)
    assert (np.signbit(got) == np.signbit(expected))[expected == 0].all()


VIEWS = [
    lambda x: x.transpose(2, 0, 1).reshape(35, -1)[::-1, 1:],
    lambda x: np.broadcast_to(x[:, None, 2], (6, 4, 7)).ravel(),
    lambda x: np.flip(x.reshape(3, 70), 1) * x.reshape(70, 3).T[:1],
    lambda x: x[1, 2],
    lambda x: x[[0, 2]],
    lambda x: np.moveaxis(x, 0, -1)[..., :0],
]


@pytest.mark.parametrize("view", VIEWS)
def test_views_of_broadcast_steps_and_their_sums(view):
    rng = np.random.default_rng(0)
    a, b = rng.integers(9, size=(7, 5, 12)).T[::2], rng.integers(9, size=(6, 1, 7))
    got, expected = view(recorded(a) * 2 + b), view(a * 2 + b)
    for axes in ((0,), (-1,), tuple(range(expected.ndim))):
        np.testing.assert_array_equal(folded(np.add, [got], axes, False)[0], expected.sum(axes))
    np.testing.assert_array_equal(np.asarray(got), expected, strict=True)


def test_places_past_32_bits_are_read_rightly():
    rows, columns = np.arange(2**17)[:, None], np.arange(2**16)
    x = recorded(np.broadcast_to(rows, (2**17, 2**16))) * 2**16 + columns
    [[part]] = stretches_of([x], [slice(2**32 - 50, 2**32 + 50)])
    assert part.tolist() == list(range(2**32 - 50, 2**32 + 50))


def function_of_a_loop_variable(x):
    y = x
    for power in (1, 3, 5):
        y = y + maths.apply(lambda value: value**power, x)  # noqa: B023
    return y


def function_of_a_whole_array(x):
    weights = np.linspace(1, 2, x.shape[-1])
    return maths.apply(lambda value: value * weights, x)


def array_that_is_overwritten(x):
    y, weights, wide = x, np.ones(x.shape[-1], np.int64), np.ones(x.shape)
    for _ in range(3):
        y = (y + x * weights + x * x.like(weights) + x.like(wide)).give_or_take(wide)
        weights *= 2
        wide *= 3
    return y


def long_iteration(x):
    y = x
    for _ in range(300):
        y = y * 0.5 + x
    return y


def operands_by_name(x):
    return maths.where(x > 0, chosen=x, otherwise=x * 2)


@pytest.mark.parametrize(
    "formula",
    [
        function_of_a_loop_variable,
        function_of_a_whole_array,
        array_that_is_overwritten,
        long_iteration,
        operands_by_name,
    ],
)
def test_a_formula_gives_what_it_gives_at_once(formula, monkeypatch):
    monkeypatch.setattr(loops, "WORTH_COMPILING", 2**18)
    array = np.linspace(-2, 2, 3 * 37, dtype=np.float32).reshape(3, 37)
    got = formula(Approx.of_input(array, "float32", SINGLE))
    assert is_recorded(got.value)
    with recording(Recording.OFF):
        expected = formula(Approx.of_input(array, "float32", SINGLE))
    np.testing.assert_allclose(np.asarray(got.value), expected.value, rtol=1e-12)
    np.testing.assert_allclose(np.asarray(got.errors), expected.errors, rtol=1e-6)


@pytest.mark.parametrize(
    "use",
    [
        lambda x: x.sum((0, 2)),
        lambda x: np.prod(x % 2 + 1, 1, keepdims=True),
        lambda x: x.max(initial=99),
        lambda x: x.min(-1),
        lambda x: (x > 20).any(1),
        lambda x: (x >= 0).all(),
        lambda x: (x > 5).sum(dtype=np.int8),
        lambda x: x.argmax(1, keepdims=True),
        lambda x: x.argmin(0),
        lambda x: x.argmax(),
        lambda x: x[np.array([1, 1, 4]), :, 2],
        lambda x: x[x > 20],
        lambda x: np.take_along_axis(x, np.ones((6, 1, 7), int), 1),
        lambda x: np.take(x, [0, -1], axis=2),
        lambda x: np.cumsum(x, 1).tolist(),
    ],
)
def test_other_uses_of_a_recorded_array(use):
    rng = np.random.default_rng(0)
    a, b = rng.integers(9, size=(6, 5, 7)), rng.integers(9, size=(6, 1, 7))
    np.testing.assert_array_equal(np.asarray(use(recorded(a) * 2 + b)), use(a * 2 + b), strict=True)
