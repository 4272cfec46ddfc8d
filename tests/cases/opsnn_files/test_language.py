import numpy as np
import pytest

from cases import Case, Tensor, make_inputs
from cases.errors import NotCoveredError
from cases.opsnn_files.binding import Api
from cases.opsnn_files.entry import Entry
from cases.opsnn_files.language import call, channels_first, choice, transposed, within


def array_of(tensor):
    return make_inputs(Case("relu", (tensor,)))[0]


def test_views_keep_the_listed_memory_order():
    listed = Tensor("float32", (2, 3, 4, 5))
    assert array_of(transposed(listed)).swapaxes(-1, -2).flags.c_contiguous
    image = array_of(channels_first(listed, "NHWC"))
    assert image.shape == (2, 5, 3, 4) and np.moveaxis(image, 1, -1).flags.c_contiguous
    assert channels_first(listed, "NCHW") == listed


@pytest.mark.parametrize(
    ("given", "kept"),
    [({"range": (2, 50)}, {2, 3, 4}), ({"range": (-9, -1)}, set(range(5))), ({"constant": 3}, {3})],
)
def test_within_keeps_what_is_legal_of_the_files_values(given, kept):
    assert set(array_of(within(Tensor("int32", (200,), **given), 0, 4)).tolist()) == kept


def test_choice_takes_codes_and_words():
    words = ("none", "mean", "sum")
    assert [choice("reduction", code, words) for code in (2, "Mean")] == ["sum", "mean"]
    with pytest.raises(NotCoveredError, match="reduction=-1"):
        choice("reduction", -1, words)


def test_a_kernels_attribute_gives_the_values_of_the_input_of_that_name():
    api = Api(lambda x, axis, entry, *, batch_dims=0: call("op", x, dim=entry.number(axis), batch=batch_dims))
    operands = [Tensor("float32", (4, 4)), Tensor("int32", (1,), range=(-2, 2))]
    entry = Entry("kernel", "case", operands, {"axis": 7, "batchDims": 1}, is_kernel=True)
    assert api.call(entry).attrs == {"dim": 7, "batch": 1}


def test_an_apis_tensors_fill_the_parameters_that_its_attributes_leave():
    x, index = Tensor("float32", (4,)), Tensor("int32", (2,))
    api = Api(lambda x, dim, index: call("op", x, index, dim=dim))
    assert api.call(Entry("api", "case", [x, index], {"dim": 0})) == call("op", x, index, dim=0)
