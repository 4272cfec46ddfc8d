"""APIs whose arguments come in another order than ours, or need repair."""

import numpy as np

from cases import Case, Tensor, expect, make_inputs
from tests.cases.opsnn_files.test_atk import attr, read, tensor
from tests.cases.opsnn_files.test_ttk import read as read_row


def test_the_decay_of_adam_comes_before_its_epsilon():
    ranges = tuple((at, at) for at in range(11))
    shapes = {"input_shapes": str(((2,),) * 11), "output_shapes": str(((2,),) * 3)}
    case = read_row(op_name="adam_apply_one_with_decay", input_data_ranges=str(ranges), **shapes)
    assert [one.constant for one in case.inputs[-2:]] == [10, 9]


def test_the_offsets_of_a_bag_are_put_in_order_from_zero():
    tensors = tensor(shape=[5, 3]), tensor([0, 99], "uint8", [20]), tensor([1, 99], "int16", [6])
    flag, factors = attr(False, "bool"), tensor(shape=[20])
    case = read("EmbeddingBag", *tensors, flag, attr(2), flag, factors, flag, attr(-6))
    index, _, offsets = case.inputs
    assert (index.dtype, index.range, case.attrs) == ("int32", (0, 4), {"mode": "max"})
    assert (
        offsets.values[0] == 0 and list(offsets.values) == sorted(offsets.values) and offsets.values[-1] <= 20
    )


def test_an_output_that_is_listed_and_not_written_is_not_checked():
    row = {"input_shapes": "((4,),)", "output_shapes": "((4,), (4,), (4,))"}
    row |= {"output_dtypes": "('float16', 'int64', 'int64')", "attributes": "{'return_counts': True}"}
    case = read_row(op_name="unique_consecutive", **row)
    assert (case.skip_reason, len(case.inferred[0])) == (None, 2)


def test_a_pad_kernel_lists_its_pairs_from_the_first_axis():
    row = {
        "input_shapes": "((2, 3), (2, 2))",
        "input_dtypes": "('float16', 'int32')",
        "output_shapes": "((3, 8),)",
    }
    case = read_row(op_name="pad", attributes="{'paddings': [[1, 0], [2, 3]]}", **row)
    assert (case.skip_reason, case.attrs) == (None, {"pad": [2, 3, 1, 0]})


def test_a_matrix_in_fractal_nz_binds_to_the_product_that_takes_it():
    row = {"input_shapes": "((3, 40), (3, 2, 16, 16))", "output_shapes": "((3, 20),)"}
    row |= {"input_formats": "('ND', 'FRACTAL_NZ')", "attributes": "{'transpose_x2': True}"}
    case = read_row(op_name="mat_mul_v3", **row)
    assert (case.skip_reason, case.op, case.attrs) == (None, "matmul_nz", {"columns": 20, "transposed": True})
    both = read_row(op_name="mat_mul_v3", **row | {"input_formats": "('FRACTAL_NZ', 'FRACTAL_NZ')"})
    assert both.skip_reason.message == "format FRACTAL_NZ"


def test_the_labels_of_ctc_keep_clear_of_the_blank_and_its_table_is_not_checked():
    row = {
        "input_shapes": "((5, 1, 9), (1, 2), (1,), (1,))",
        "input_dtypes": "('float16', 'int32', 'int32', 'int32')",
        "output_shapes": "((1,), (1, 5, 5))",
        "input_data_ranges": "((-5, 0), (0, 8), (5, 5), (2, 2))",
    }
    case = read_row(op_name="ctc_loss_v2", attributes="{'blank': 6}", **row)
    assert (case.skip_reason, case.inputs[1].range, case.attrs["target_lengths"]) == (None, (0, 5), [2])


def test_a_scatter_that_multiplies_is_a_product():
    index = tensor([0, 1], "int64", [2])
    case = read("ScatterValue", tensor(shape=[2]), attr(0), index, attr(3), attr(2))
    assert (case.op, case.attrs, case.inputs[2].constant) == (
        "scatter_reduce",
        {"dim": 0, "reduce": "prod"},
        3,
    )


def test_a_step_advances_the_queries_and_not_the_padding():
    shapes = [8], [4, 1], [8], [8], [8], [8, 1]
    tensors = [tensor(2 if len(shape) == 2 and shape[0] == 4 else 1, "int64", shape) for shape in shapes]
    case = read("AdvanceStep", *tensors, attr(8), attr(4), attr(4))
    expected = expect(case, make_inputs(case)).expected
    assert [one.value.tolist() for one in expected] == [[2] * 4, [1] * 4, [2] * 4, [5, 9, 13, 17]]


def test_a_speculative_step_goes_on_from_the_last_token_that_was_kept():
    given = [[7, 8], [9, -1]], [0, 1, 2, 3], [[10, 11, 12], [20, 21, 22]], [[5], [6]], [1, 0]
    arrays = [np.array(one) for one in given]
    inputs = tuple(Tensor("int64", array.shape) for array in arrays)
    expected = expect(Case("advance_speculative_step", inputs, {"block_size": 2}), arrays).expected
    tokens, positions, lengths, slots = (one.value.tolist() for one in expected)
    assert (tokens, positions, lengths, slots) == ([8, 5, 9, 6], [2, 3, 3, 4], [3, 4, 4, 5], [22, 23, 43, 44])
