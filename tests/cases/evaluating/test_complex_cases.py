import numpy as np
import pytest

import cases
import opsnn
from cases import Case, Tensor

COMPLEX_OPS = sorted(name for name, spec in cases.specs().items() if spec.complex)
Z = Tensor("complex64", (2,))
X, Y = np.array([1 + 2j, -3 + 0.5j], "complex64"), np.array([3 - 1j, 2j], "complex64")
PRODUCT = np.array([5 + 5j, -1 - 6j], "complex64")


def verdict(op, inputs, output, **attrs):
    case = Case(op, tuple(Tensor(x.dtype.name, x.shape) for x in inputs), attrs)
    return cases.expect(case, inputs).judge([output])


@pytest.mark.parametrize(
    ("output", "status"),
    [
        (PRODUCT, "pass"),
        (PRODUCT.conj(), "wrong"),
        (PRODUCT + np.complex64(1e-5j), "imprecise"),
        (PRODUCT.real, "wrong"),
        (PRODUCT.astype("complex128"), "wrong"),
        (PRODUCT.view("float32").reshape(2, 2), "wrong"),
    ],
)
def test_both_parts_and_the_dtype_are_judged(output, status):
    assert verdict("mul", [X, Y], output).status == status


def test_a_real_operand_and_a_written_number_have_no_imaginary_part():
    assert verdict("add", [X, np.array([1, 1])], X + 1).status == "pass"
    assert verdict("add", [X, np.array([1, 1])], X + np.complex64(1 + 1j)).failed
    mask = np.array([True, False])
    assert verdict("masked_fill", [X, mask], np.where(mask, 7, X), value=7.0).status == "pass"
    assert verdict("masked_fill", [X, mask], np.where(mask, 7 + 7j, X), value=7.0).failed


def test_an_infinite_part_may_reach_the_other_only_in_arithmetic():
    x = np.array([complex(np.inf, 1), 2j], "complex64")
    spread = np.array([complex(np.inf, np.nan), 2j], "complex64")
    assert verdict("add", [x, np.zeros(2, "complex64")], spread).status == "pass"
    assert verdict("reshape", [x], spread, shape=[2]).failed


@pytest.mark.parametrize(
    ("op", "inputs", "named"),
    [
        ("exp", (Z,), "exp of complex numbers"),
        ("maximum", (Tensor("float32", (2,)), Z), "maximum of complex numbers"),
        ("cat", ((Z, Tensor("float32", (2,))),), "complex and other dtypes"),
        ("add", (Tensor("float16", (2,)), Tensor("complex64", ())), "complex32"),
    ],
)
def test_what_has_no_complex_reference_is_unsupported(op, inputs, named):
    assert named in Case(op, inputs).inferred[1].message


def test_complex_cases_are_generated_only_on_request():
    assert {t.dtype for case in cases.Generation("mul", count=100).cases() for t in case.tensors}.isdisjoint(
        ("complex64", "complex128")
    )
    assert not cases.Generation("exp", dtypes=("complex64",)).possible


def statuses(op, dtype, run):
    """Of the library's outputs, and of those outputs with their last imaginary part changed."""
    right, spoiled = set(), set()
    for case in cases.Generation(
        op, count=12, dtypes=(dtype,), values=("ordinary",), max_elements=200
    ).cases():
        if not case.inferred[1]:
            inputs = cases.make_inputs(case)
            expectation, (output,) = cases.expect(case, inputs), run(op, inputs, case.attrs)
            right.add(expectation.judge([output]).status)
            if output.dtype.kind == "c" and output.size:
                output = output.copy()
                output.imag.flat[-1] += 1 + abs(output.imag.flat[-1])
                spoiled.add(expectation.judge([output]).failed)
    return right - {"skipped"}, spoiled


@pytest.mark.parametrize("op", [op for op in COMPLEX_OPS if op != "scatter_reduce"])
def test_opsnn_passes_and_a_wrong_imaginary_part_does_not(op):
    right, spoiled = statuses(op, "complex64", opsnn.run)
    assert right == {"pass"} and spoiled == (set() if cases.specs()[op].complex.gives_real else {True})


@pytest.mark.xdist_group("torch")
@pytest.mark.parametrize("op", [op for op in COMPLEX_OPS if not op.endswith("_nd")])
def test_the_reference_agrees_with_pytorch(op):
    pytest.importorskip("torch")
    from farm.adapters import pytorch

    right, spoiled = statuses(op, "complex128", pytorch.run)
    assert right == {"pass"} and False not in spoiled
