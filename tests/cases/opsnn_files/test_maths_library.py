"""Cases as the authors of a library of mathematical operators write them."""

import json

import pytest

from cases import load_suite
from cases.opsnn_files.recipes import has_imaginary_part
from cases.suites import loading
from tests.cases.opsnn_files.test_atk import attr, called, read, tensor
from tests.cases.opsnn_files.test_ttk import read as read_row

X, WHOLE = tensor(), tensor(dtype="int32")
ORDER = attr(1, name="dim"), attr(0, name="descending"), attr(1, name="stable")


def ints(*numbers):
    return [attr(number, kind="attrs") for number in numbers]


@pytest.mark.parametrize(
    ("case", "op", "attrs"),
    [
        (read("Sort", X, *ORDER), "sort", {"dim": 1, "descending": False, "stable": True}),
        (called("torch.sort", X, ORDER[0], api="Sort"), "sort", {"dim": 1}),
        (called("torch.max", X, X), "maximum", {}),
        (called("torch.cat", X, X, attr(1, name="dim")), "cat", {"dim": 1}),
        (called("torch.add", WHOLE, WHOLE, attr(2.0, "fp32", "alpha", "scalar")), "add", {"alpha": 2}),
        (called("torch.round", X, attr(0, name="decimals")), "round", {}),
        (called("torch.div", X, X, attr("None", "string", "rounding_mode")), "div", {}),
        (called("torch.cumsum", X, attr(0, name=""), attr("ACL_FLOAT16", "int", "")), "cumsum", {"dim": 0}),
        (read("Cast", X, attr("torch.int8", "torch.dtype", "dtype")), "cast", {"dtype": "int8"}),
        (read("Tril", attr(1, name="diagonal"), tensor_input=X), "tril", {"diagonal": 1}),
        (read("XLogYScalarOther", X, attr(2.0, "fp32", "other", "scalar")), "xlogy", {}),
        (read("SplitTensor", X, attr(2), attr(1)), "split_with_sizes", {"split_sizes": [2, 1], "dim": 1}),
        (read("InplaceOne", X), "full_like", {"fill_value": 1}),
        (read("Adds", tensor(dtype="complex64"), attr(2.5, "fp32", "other", "scalar")), "add", {}),
        (read("Expand", X, ints(4, -1, 3)), "broadcast_to", {"size": [4, 2, 3]}),
        (read("Flatten", tensor(shape=[2, 3, 4]), attr(2)), "reshape", {"shape": [6, 4]}),
        (
            called("torch.nn.functional.pad", X, ints(1, 2), api="CircularPad1d"),
            "pad",
            {"pad": [1, 2], "mode": "circular"},
        ),
    ],
)
def test_a_case_binds_to_what_its_author_meant(case, op, attrs):
    assert (case.skip_reason, case.op, case.attrs) == (None, op, attrs)


@pytest.mark.parametrize(
    ("api", "cells"),
    [
        ("aclnnRemainderScalarTensor", {"attributes": "{'self': 2.0}"}),
        ("aclnnPowScalarTensor", {"scalar_dtypes": "('float32',)", "scalar_data_ranges": "((2, 2),)"}),
    ],
)
def test_a_number_that_is_the_first_operand_stays_the_first(api, cells):
    shapes = {"tensor_view_shapes": "((3,), (3,))", "tensor_dtypes": "('float32',)"}
    first, second = read_row(op_name="", api_name=api, **shapes, **cells).inputs
    assert (first.constant, second.shape) == (2, (3,))


def test_a_condition_of_one_axis_selects_rows():
    row = {"input_shapes": "((3,), (3, 3), (3, 3))", "output_shapes": "((3, 3),)"}
    case = read_row(op_name="Select", input_dtypes="('bool', 'float16', 'float16')", **row)
    assert (case.skip_reason, case.op, case.inputs[0].shape) == (None, "where", (3, 1))


@pytest.mark.parametrize(
    ("case", "named"),
    [
        (read("Flip", X, attr([0, 1], "list", "dims")), "of dtype list"),
        (read("Cast", X, attr(1, "fp32", "dtype")), "dtype=1.0"),
        (read("CumsumV2", X, attr(0), attr(True, "bool"), attr(False, "bool")), "exclusive=True"),
        (read("Abs", tensor(["-1-1j", "1+1j"], "complex64")), "imaginary part"),
        (read_row(op_name="muls", attributes="{'value': 1+2j}"), "imaginary part"),
        (read("Arange", inputs=None), "operator aclnnArange"),
    ],
)
def test_what_we_cannot_express_costs_one_case_and_not_its_file(case, named):
    assert named in case.skip_reason.message


def test_an_equation_is_not_taken_for_an_imaginary_number():
    assert not has_imaginary_part("{'equation': '...j,jk->...k'}") and has_imaginary_part("(-1.j, 2)")


def test_a_fault_of_a_reader_costs_one_file_and_not_the_folder(tmp_path, monkeypatch):
    for name in ("good.json", "odd.json"):
        (tmp_path / name).write_text(json.dumps([{"aclnn_name": "Abs", "inputs": [X]}]))
    content_of = loading.content_of
    monkeypatch.setattr(loading, "content_of", lambda path: content_of(path) if "good" in path.name else None)
    suite = load_suite(tmp_path)
    assert len(suite.cases) == 1 and ["odd.json" in str(one) for one in suite.broken] == [True]
