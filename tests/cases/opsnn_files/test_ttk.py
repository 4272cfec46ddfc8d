import csv
import io
import math

import pytest

from cases import Rule, SuiteError, Tensor
from cases.opsnn_files import read_ttk
from cases.opsnn_files.ttk_cells import is_pair, spread
from cases.statuses import SkipReason

RELU = {
    "testcase_name": "first",
    "op_name": "relu",
    "input_shapes": "((2, 3),)",
    "input_dtypes": "('float16',)",
    "output_shapes": "((2, 3),)",
    "output_dtypes": "('float16',)",
    "attributes": "{}",
    "input_data_ranges": "((-1, 1),)",
    "precision_tolerances": "((0.004, 0.01),)",
    "absolute_precision": "0.5",
}
RMS_NORM = {
    "op_name": "rms_norm",
    "input_shapes": "((2, 3), (3,))",
    "output_shapes": "((2, 3), (2, 1))",
    "output_dtypes": "('float16', 'float32')",
}


def text_of(row, **dialect):
    out = io.StringIO()
    csv.writer(out, **dialect).writerows([row, row.values()])
    return out.getvalue()


def read(**cells):
    (case,) = read_ttk(text_of(RELU | cells), "ttk.csv")
    return case


def test_a_kernel_row():
    case = read()
    assert (case.op, case.name, case.source, case.skip_reason) == ("relu", "first", "ttk.csv", None)
    assert case.inputs == (Tensor("float16", (2, 3), range=(-1, 1)),)
    assert case.rule == Rule("close", {"rtol": 0.004, "ptol": 0.01, "atol": 0.5})


@pytest.mark.parametrize(
    "text",
    [
        text_of(RELU | {"absolute_precision": "0,5"}, delimiter=";"),
        text_of(RELU, delimiter="\t", lineterminator="\n"),
        text_of(RELU, quoting=csv.QUOTE_ALL, lineterminator="\r"),
        "Relu cases, March\n\n" + text_of(RELU) + ",,,\n\n",
        text_of({name.upper().replace("_", " "): cell for name, cell in RELU.items()}),
        text_of(RELU | {"op_name": "ReLU", "input_dtypes": "('FLOAT16')", "is_enabled": "TRUE"}),
        text_of(
            RELU | {"input_shapes": "[[2, 3]]", "output_shapes": "((2, 3))", "input_data_ranges": "(-1, 1)"}
        ),
        text_of(dict(reversed((RELU | {"remark": "two\nlines"}).items()))),
    ],
)
def test_files_as_people_save_them_give_the_same_case(text):
    assert read_ttk(text, "ttk.csv") == [read()]


def test_what_is_and_is_not_a_case_file():
    assert read_ttk(text_of(RELU).splitlines()[0], "ttk.csv") == []
    with pytest.raises(SuiteError, match="no TTK case file"):
        read_ttk("a,b\n1,2\n", "other.csv")


def test_a_disabled_row_is_skipped_even_if_its_operator_is_unknown():
    assert read(is_enabled="FALSE", op_name="frobnicate").skip_reason == SkipReason.skipped(
        "disabled in its file"
    )


def test_ranges():
    assert read(input_data_ranges="").inputs[0].range == (-2, 2)
    assert read(input_data_ranges="((None, 5),)").inputs[0].range == (-2, 5)
    assert read(input_data_ranges="((-1, 1, -inf, 7),)").inputs[0].include == (-math.inf, 7)
    assert math.isnan(read(input_data_ranges="((nan, nan),)").inputs[0].constant)


def test_items_for_a_tensor_list_may_be_single_nested_or_flattened():
    operands, a, b, c = [[(1,), (2,)], (3,)], (0, 1), (0, 2), (0, 3)
    assert spread((a,), operands, is_pair) == [a, a, a]
    assert spread((a, c), operands, is_pair) == [a, a, c]
    assert spread(((a, b), c), operands, is_pair) == spread((a, b, c), operands, is_pair) == [a, b, c]


def test_each_output_has_its_own_tolerance():
    case = read(**RMS_NORM, precision_tolerances="((0.1, 0), (0.2, 0))", absolute_precision="(1, 2)")
    rules = [case.rule.applied_to(case.op, at, "float16").options for at in (0, 1)]
    assert rules == [{"rtol": 0.1, "ptol": 0, "atol": 1}, {"rtol": 0.2, "ptol": 0, "atol": 2}]


def test_attributes_that_say_how_to_run():
    case = read(attributes="{'dynamic_shape': (-1, 3), '#enable_pad': 1}")
    assert (case.mode, case.attrs, case.skip_reason) == ("dynamic", {}, None)


def test_an_api_row_lists_outputs_among_its_inputs():
    row = {
        "testcase_name": "product",
        "api_name": "aclnnMatmul",
        "tensor_view_shapes": "((2, 3), (3, 4), (2, 4))",
        "tensor_dtypes": "('float32',)",
        "tensor_view_strides": "(None, (1, 3), None)",
        "tensor_view_offsets": "(0, 5, 0)",
        "output_tensor_indexes": "(2,)",
        "attributes": "{'cubeMathType': 3}",
    }
    (case,) = read_ttk(text_of(row), "ttk.csv")
    assert (case.precision, case.skip_reason) == ("hf32", None)
    assert case.inputs[1:] == (Tensor("float32", (3, 4), range=(-2, 2), strides=(1, 3), offset=5),)


@pytest.mark.parametrize(
    ("cells", "named"),
    [
        ({"op_name": "frobnicate"}, "operator frobnicate"),
        ({"input_dtypes": "('hifloat8',)"}, "dtype hifloat8"),
        ({"attributes": "{'slope': 1}"}, "attribute 'slope'"),
        ({"input_formats": "('FRACTAL_NZ',)"}, "format FRACTAL_NZ"),
        ({"output_shapes": "((2, 3), (2,))"}, "output 2 of relu"),
        ({"output_shapes": "((2, 4),)"}, "output 1 of relu listed with a shape"),
        ({"manual_input_binaries": "('x.bin',)"}, "binary files"),
    ],
)
def test_what_the_farm_lacks_is_unsupported_by_name(cells, named):
    case = read(**cells)
    assert case.skip_reason.status == "unsupported" and named in case.skip_reason.message
    assert case.elements >= 6


@pytest.mark.parametrize(
    ("column", "cell"),
    [
        ("attributes", "{'a': print('evaluated')}"),
        ("attributes", "(1, 2)"),
        ("input_shapes", "((2 * 3,),)"),
        ("input_shapes", "((2, -1),)"),
        ("input_shapes", "(" * 500 + ")" * 500),
        ("input_shapes", "-" * 20_000 + "1"),
        ("input_data_ranges", "((float(open(0)), 1),)"),
        ("input_dtypes", "(16,)"),
        ("input_data_ranges", "((1,),)"),
        ("precision_tolerances", "((-1, 0),)"),
        ("is_enabled", "maybe"),
    ],
    ids=lambda value: value[:20],
)
def test_a_bad_cell_is_refused_with_its_line_and_column(column, cell, capsys):
    with pytest.raises(SuiteError, match=f"^ttk.csv:2: column '{column}': .{{1,200}}$"):
        read(**{column: cell})
    assert not capsys.readouterr().out


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        (text_of(RELU).replace("tolerances", "tolerance"), ":1: .*did you mean 'precision_tolerances'"),
        (text_of(RELU).replace("attributes", "op_name"), ":1: .*appears twice"),
        (text_of(RELU).replace('"', ""), ":2: the row has .* cells"),
        (text_of(RELU)[:-12], ":2: the row is not valid CSV"),
        ("testcase_name,input_shapes\n", ":1: .*neither 'op_name' nor 'api_name'"),
    ],
)
def test_a_broken_table_is_refused(text, problem):
    with pytest.raises(SuiteError, match=problem):
        read_ttk(text, "ttk.csv")


@pytest.mark.parametrize("cells", [{"absolute_precision": "inf"}, {"precision_tolerances": "((inf, 0),)"}])
def test_a_tolerance_that_would_pass_anything_is_refused(cells):
    with pytest.raises(SuiteError, match="not a finite number"):
        read(**cells)


@pytest.mark.parametrize(
    "cells",
    [
        {"output_shapes": "ELEWISE"},
        {"output_shapes": "('ELEWISE',)"},
        {"output_shapes": "ELEWISE(0)"},
        {"output_shapes": ""},
        {"output_shapes": "((-1, 3),)"},
        {"input_dtypes": "float16", "output_dtypes": "(fp16,)"},
        {"input_data_ranges": "((float('-1'), 1),)"},
    ],
    ids=str,
)
def test_other_spellings_give_the_same_case(cells):
    assert read(**cells) == read()


@pytest.mark.parametrize("end", ["float('-inf')", '-float("inf")', "-np.inf", "-math.inf"])
def test_an_infinity_may_be_written_as_in_python(end):
    assert read(input_data_ranges=f"(({end}, 1),)").inputs[0].range == (-65504, 1)


@pytest.mark.parametrize("nothing", ["", "()", "None"])
def test_an_operator_may_have_no_inputs(nothing):
    case = read(op_name="eye", input_shapes=nothing, input_dtypes=nothing, input_data_ranges=nothing)
    assert (case.inputs, case.skip_reason.message) == ((), "operator eye")


def test_a_kernel_takes_its_axes_from_the_attribute_of_that_name():
    row = {"op_name": "reduce_max", "input_shapes": "((2, 3), (1,))", "output_shapes": "REDUCE(1)"}
    row["input_dtypes"] = "('float16', 'int32')"
    case = read(**row, attributes="{'axes': [1], 'keep_dims': True}")
    assert (case.op, case.attrs, case.skip_reason) == ("amax", {"dim": [1], "keepdim": True}, None)
    assert "without the values of axes" in read(**row).skip_reason.message


def test_a_kernel_binds_by_name_unless_a_default_may_differ():
    assert read(op_name="rint").op == "round"
    assert read(op_name="hard_shrink", attributes="{'lambd': 2.0}").attrs == {"lambd": 2.0}
    assert "without lambd" in read(op_name="hard_shrink").skip_reason.message


def test_an_api_writes_its_last_tensor_and_draws_its_scalars():
    row = {"api_name": "aclnnSub", "tensor_view_shapes": "((2,), (2,), (2,))", "tensor_dtypes": "float32"}
    row |= {"testcase_name": "a", "scalar_dtypes": "('int32',)", "scalar_data_ranges": "((3, 3),)"}
    (case,) = read_ttk(text_of(row), "ttk.csv")
    assert (case.op, len(case.inputs), case.attrs, case.skip_reason) == ("sub", 2, {"alpha": 3}, None)
