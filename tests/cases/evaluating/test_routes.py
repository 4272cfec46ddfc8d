"""The compiled route gives the values, bounds and verdicts of the plain one."""

import tracemalloc
from contextlib import contextmanager
from dataclasses import replace

import numpy as np
import pytest

import cases
from cases import Approx, Case, Tensor, elementwise, maths
from cases.cells.values import classes_for
from cases.defining import cuts
from cases.defining.registry import IN_USE
from cases.evaluating import reference
from cases.judging import rules
from cases.references import tiles
from cases.references.compiled import loops
from cases.references.compiled.recorded import is_recorded, recording
from cases.references.deferred import piecewise

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")
POINTWISE = [op for op, spec in cases.specs().items() if spec.pointwise]


@contextmanager
def tiles_of(size, *, compiled=False):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(tiles, "CHUNK", size)
        patch.setattr(loops, "WORTH_COMPILING", 0 if compiled else loops.WORTH_COMPILING)
        yield


@pytest.fixture
def no_falling_back(monkeypatch):
    def only_compiled(evaluate, mode, _plainly, arrays):
        with recording(mode):
            return evaluate(arrays)

    monkeypatch.setattr(reference, "_compiled", only_compiled)


def ideal(expectation):
    return [one.value.astype(one.dtype).reshape(one.shape) for one in expectation.expected]


def as_computed(expected):
    bound = None if expected.bound is None else np.asarray(expected.bound)
    return expected._replace(value=np.asarray(expected.value), bound=bound)


def assert_routes_agree(case, *, compiled=False):
    inputs = cases.make_inputs(case)
    plain = cases.expect(case, inputs)
    assert not (plain.skip_reason and plain.skip_reason.reference_failed)
    with tiles_of(max(case.elements // (11, 29)[case.seed % 2], 2), compiled=compiled):
        large = cases.expect(case, inputs)
        verdict, outputs = large.judge(ideal(plain)), list(map(as_computed, large.expected))
    # The reference's own rounding decides whether the variance of a constant row is exactly zero.
    if case.cell.values != "constant_rows":
        assert (plain.skip_reason, plain.judge(ideal(plain)).status) == (large.skip_reason, verdict.status)
    for wanted, got in zip(plain.expected, outputs, strict=True):
        assert (got.shape, got.value.dtype) == (wanted.shape, wanted.value.dtype)
        assert wanted.worst_error_ratio(got.value) <= 1, case.describe()
        assert got.worst_error_ratio(wanted.value) <= 1, case.describe()
        expected, bound = (np.zeros(x.value.size) if x.bound is None else x.bound for x in (wanted, got))
        # Sums are taken in another order. A piece that is all whole numbers may be held to more.
        slack, judged = 1e-6 if case.op in POINTWISE else 0.1, np.isfinite(wanted.value)
        assert ((bound <= (1 + slack) * expected) | np.isnan(expected))[judged].all(), case.describe()
        if not cases.specs()[case.op].cut:
            assert ((bound >= (1 - slack) * expected) | np.isnan(bound))[judged].all(), case.describe()


def some_cases(op, count, **options):
    most = 6000 if op == "conv2d_nc1hwc0" else 900
    generated = cases.Generation(
        op, count=160, seed=9, max_elements=most, modes=("static",), **options
    ).cases()
    return [case for case in generated if case.elements > 60][:count]


@pytest.mark.usefixtures("no_falling_back")
@pytest.mark.parametrize("op", cases.specs())
def test_the_routes_agree_on_each_operator(op):
    chosen = some_cases(op, 12 if cases.specs()[op].cut else 4)
    assert chosen
    for case in chosen:
        assert_routes_agree(case)


@pytest.mark.usefixtures("no_falling_back")
@pytest.mark.parametrize("op", POINTWISE)
def test_compiled_loops_agree_on_each_value_class(op):
    [case] = some_cases(op, 1, dtypes=("float32",) if "float32" in cases.specs()[op].dtypes else None)
    for fill in classes_for(case.tensors[0].dtype):
        inputs = tuple(
            x and Tensor(x.dtype, x.shape, fill=fill if fill in classes_for(x.dtype) else None)
            for x in case.inputs
        )
        assert_routes_agree(replace(case, inputs=inputs), compiled=True)


def spoil_the_tail(x):
    x[-3:] = 0


def spoil_the_rows(x):
    x[:, 40:] = np.nan


def spoil_one(x):
    x[17, 5] += 1


def scale(x):
    x *= 1.5


@pytest.mark.parametrize("rule", ["default", "allclose:rtol=1e-4", "mixed", "mere_mare"])
@pytest.mark.parametrize("spoil", [spoil_the_tail, spoil_the_rows, spoil_one, scale])
def test_a_failure_is_described_alike_stretch_by_stretch(spoil, rule, monkeypatch):
    case = Case("silu", (Tensor("float32", (60, 50), range=(1, 4)),), rule=cases.parse_rule(rule))
    inputs = cases.make_inputs(case)
    plain = cases.expect(case, inputs)
    spoil((outputs := ideal(plain))[0])
    expected, picture = plain.judge(outputs), plain.explain(outputs)
    for name in ("_MOST_DESCRIBED", "_STRETCH"):
        monkeypatch.setattr(rules, name, 700)
    with tiles_of(64):
        large = cases.expect(case, inputs)
        got, drawn = large.judge(outputs), large.explain(outputs)
    assert expected.failed
    numbers = {name: pytest.approx(getattr(expected, name)) for name in ("error_ratio", "largest_error")}
    assert got == expected._replace(**numbers)
    assert (drawn["map"], drawn["failing"]) == (picture["map"], picture["failing"])
    assert [one["index"] for one in drawn["worst"][:1]] == [one["index"] for one in picture["worst"][:1]]


def test_the_last_bits_of_a_quick_function_fail_nothing():
    """These squares lie exactly between two float32s."""
    x = Tensor("float32", (800,), values=tuple(range(4097, 5697, 2)))
    case = Case("pow", (x,), {"exponent": 2}, rule=cases.parse_rule("binary"))
    inputs = cases.make_inputs(case)
    with tiles_of(16):
        assert cases.expect(case, inputs).judge([inputs[0] * inputs[0]]).status == "pass"


@piecewise
def overwriting(x: Approx) -> Approx:
    doubled = x.value * 2
    doubled.reshape(-1)[doubled.reshape(-1) < 0] = 0
    return x.like(doubled)


def overwriting_a_view(x: Approx) -> Approx:
    doubled = x.value * 2
    for at in range(len(doubled)):
        row = doubled[at : at + 1]
        row[row < 0] = 0
    return x.like(doubled)


def plain_formula(x: Approx) -> Approx:
    return maths.maximum(x * 2, 0)


@pytest.mark.parametrize("formula", [overwriting, overwriting_a_view, plain_formula])
def test_a_users_formula_is_compiled_unless_it_needs_plain_arrays(formula):
    token = IN_USE.set(dict(cases.specs()))
    try:
        elementwise("activation", name="own")(formula)
        case = Case("own", (Tensor("float32", (50, 7)),))
        [x] = cases.make_inputs(case)
        with tiles_of(16):
            expectation = cases.expect(case, [x])
            assert is_recorded(expectation.expected[0].value) == (formula is plain_formula)
            assert expectation.judge([np.maximum(x * 2, 0)]).status == "pass"
            assert expectation.judge([x * 2]).status == "wrong"
    finally:
        IN_USE.reset(token)


def overwriting_the_small_input(x: Approx, y: Approx) -> Approx:
    y.value[0] = 5
    return x + y[::-1]


def replacing_a_value(x: Approx, y: Approx) -> Approx:
    x.value = np.maximum(x.value, 0)
    return x[::-1] + y


@pytest.mark.parametrize("formula", [overwriting_the_small_input, replacing_a_value])
def test_an_input_that_a_formula_has_changed_is_moved_as_it_is_now(formula):
    own = replace(cases.specs()["hypot"], name="own", reference=formula, pointwise=False)
    token = IN_USE.set(dict(cases.specs()) | {"own": own})
    try:
        assert_routes_agree(Case("own", (Tensor("float32", (50, 7)), Tensor("float32", (7,)))))
    finally:
        IN_USE.reset(token)


@pytest.mark.parametrize(
    ("op", "cut"),
    [
        ("layer_norm", cuts.between_rows),
        ("gemma_rms_norm", cuts.between_rows_like(1)),
        ("matmul", cuts.of_product),
    ],
)
def test_a_users_cut_gives_the_same_outputs(op, cut, monkeypatch):
    monkeypatch.setitem(cases.specs(), op, replace(cases.specs()[op], cut=cut))
    for case in some_cases(op, 12):
        assert_routes_agree(case)


def test_a_cut_output_keeps_its_several_right_answers():
    case = Case("topk", (Tensor("float32", (40, 3), values=(1, 1, 0) * 40),), {"k": 1})
    places = np.zeros((40, 1), np.int64)
    with tiles_of(8):
        expectation = cases.expect(case, cases.make_inputs(case))
        for place, is_right in ((0, True), (1, True), (2, False)):
            places[33] = place
            assert (expectation.judge([np.ones((40, 1), np.float32), places]).status == "pass") == is_right


def halves(*shapes):
    return tuple(Tensor("float16", shape) for shape in shapes)


@pytest.mark.parametrize(
    "case",
    [
        Case("gelu", halves((2_000_000,))),
        Case("sum", halves((2_000_000,))),
        Case("softmax", halves((2_000_000,)), {"dim": 0}),
        Case("layer_norm", halves((2000, 1000), (1000,)), {"normalized_shape": [1000]}),
        Case("transpose", halves((1400, 1500)), {"dim0": 0, "dim1": 1}),
        Case("mse_loss", halves((2_000_000,), (2_000_000,))),
        Case("matmul", halves((700, 1900), (1900, 800))),
        Case("group_norm", halves((1, 32, 250, 250)), {"num_groups": 4}),
        Case("foreach_mul", (halves((2_000_000,), (5,)),), {"scalar": 0.1}),
    ],
    ids=lambda case: case.op,
)
def test_a_large_case_takes_at_most_four_times_its_tensors(case):
    outputs = ideal(cases.expect(case, cases.make_inputs(case)))
    elements = sum(x.size for x in (*case.tensors, *outputs))
    tracemalloc.start()
    try:
        assert cases.expect(case, cases.make_inputs(case)).judge(outputs).error_ratio <= 1
        assert tracemalloc.get_traced_memory()[1] <= 4 * 2 * elements
    finally:
        tracemalloc.stop()
