"""APIs whose arguments come in another order than ours, or need repair."""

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
