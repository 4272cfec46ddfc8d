import json
from dataclasses import replace

import numpy as np
import pytest

import cases
from cases import Case, Generation, Tensor
from cases.cells.layouts import layout_class
from cases.conventions import Conventions


def generated(op, count=120, **conventions):
    found = list(Generation(op, 0, count, max_elements=600, conventions=Conventions(**conventions)).cases())
    assert len(found) == count
    return found


def status(case, compute):
    inputs = cases.make_inputs(case)
    return cases.expect(case, inputs).judge([np.asarray(compute(*inputs))]).status


def test_a_kernel_with_a_fixed_interface_gets_only_calls_that_it_takes():
    signatures = (("float16", "float32", None), ("bfloat16", "bfloat16", "bfloat16"))
    found = generated(
        "layer_norm", signatures=signatures, ranks=(2, 3), without=("views", "empty"), attrs={"eps": (0.25,)}
    )
    assert {tuple(x.dtype for x in case.tensors) for case in found} == {("float16", "float32"), signatures[1]}
    assert {case.tensors[0].ndim for case in found} == {2, 3}
    assert {case.attrs["eps"] for case in found} == {0.25}
    assert all(x.size and layout_class(x) == "dense" for case in found for x in case.tensors)
    assert any(case.before for case in found)


@pytest.mark.parametrize(
    ("word", "has"),
    [
        ("broadcasting", lambda x, y: x.shape != y.shape),
        ("mixed_dtypes", lambda x, y: x.dtype != y.dtype),
        ("mixed_kinds", lambda x, y: (x.dtype.kind in "iu") != (y.dtype.kind in "iu")),
        ("scalars", lambda x, y: not (x.ndim and y.ndim)),
        ("nonfinite", lambda x, y: not np.isfinite(x.astype(float)).all()),
        ("int8", lambda x, y: np.int8 in (x.dtype, y.dtype)),
    ],
)
def test_what_a_library_does_without_is_not_generated(word, has):
    assert any(has(*cases.make_inputs(case)) for case in generated("mul"))
    assert not any(has(*cases.make_inputs(case)) for case in generated("mul", without=(word,)))


def test_indices_are_not_data():
    assert {case.cell.dtype for case in generated("gather", without=("int64", "mixed_kinds"))} >= {"float32"}


def test_conventions_that_leave_no_call_leave_no_cases():
    assert not Generation("mm", conventions=Conventions(ranks=(3, 4))).possible


def test_a_declared_dtype_is_expected_and_its_values_are_still_judged():
    x = Tensor("int32", (2,), values=(2**31 - 1, 5))
    case = Case("sum", (x,), conventions=Conventions(returns={"int32": ("int32",)}))
    assert status(case, lambda x: x.sum(dtype=np.int32)) == "pass"
    assert status(case, lambda x: x.sum(dtype=np.int64)) == "wrong"
    assert status(case, lambda x: np.int32(2**31 - 1)) == "wrong"


def test_a_declared_dtype_cannot_turn_reals_into_integers():
    case = Case(
        "sigmoid", (Tensor("float32", (9,)),), conventions=Conventions(returns={"float32": ("int8",)})
    )
    assert status(case, lambda x: np.zeros(9, np.int8)) == "wrong"
    assert case.inferred[0][0].dtype == "float32"


def test_a_scalar_that_promotes_is_not_wrapped_first():
    case = Case("mul", (Tensor("int8", (3,), range=(1, 9)), Tensor("int32", (), values=(1000,))))
    assert status(case, np.multiply) == "wrong"
    assert status(replace(case, conventions=Conventions(promotes_scalars=True)), np.multiply) == "pass"


def test_a_remainder_that_passes_through_a_subnormal_is_left_open():
    x, y = Tensor("float32", (2,), values=(-1.95e-38, -7)), Tensor("float32", (2,), values=(1.34e-38, 4))
    assert status(Case("remainder", (x, y)), lambda x, y: np.float32([np.fmod(x[0], y[0]), 1])) == "pass"
    assert status(Case("remainder", (x, y)), np.fmod) == "wrong"


def test_tf32_allows_nothing_to_other_dtypes():
    def bound(dtype, precision):
        case = Case("mm", (Tensor(dtype, (4, 64)), Tensor(dtype, (64, 4))))
        case = replace(case, conventions=Conventions(precision=precision))
        return cases.expect(case, cases.make_inputs(case)).expected[0].bound.sum()

    assert bound("float16", "tf32") == bound("float16", None)
    assert bound("float32", "tf32") > 100 * bound("float32", None)


def test_a_case_keeps_its_conventions_in_a_suite():
    conventions = Conventions(
        ("views",), (1, 4), (("int8", None),), {"keepdim": (False,)}, {"int8": ("input",)}, True, "tf32", True
    )
    case = Case("sum", (Tensor("int8", (3,)),), conventions=conventions)
    [read] = cases.parse_suite(json.dumps({"cases": [case.to_json()]}).encode(), "one.json").cases
    assert read == Case.from_json(case.to_json()) == case
