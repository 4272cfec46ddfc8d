from itertools import product

import numpy as np
import pytest

from cases import Case, Tensor, make_inputs
from cases.cells.layouts import LAYOUTS, layout_class, view
from cases.cells.values import classes_for
from cases.dtypes import EVERY, FLOAT8S, is_float, promote
from cases.references import tiles


def made(tensor, seed=0):
    return make_inputs(Case("relu", (tensor,), seed=seed))[0]


@pytest.mark.parametrize("dtype", [*EVERY, *FLOAT8S])
def test_every_value_class_fills_any_shape_the_same_way_twice(dtype):
    for fill, shape in product(classes_for(dtype), [(), (0, 3), (1,), (7, 5)]):
        array = made(Tensor(dtype, shape, fill=fill))
        assert (array.shape, array.dtype.name, array.flags.writeable) == (shape, dtype, True)
        assert array.tobytes() == made(Tensor(dtype, shape, fill=fill)).tobytes()
        assert fill == "special" or np.isfinite(array.astype(float)).all()


@pytest.mark.parametrize("dtype", EVERY)
def test_an_unbounded_range_is_that_of_the_dtype(dtype):
    array = made(Tensor(dtype, (500,), range=(-np.inf, np.inf))).astype(float)
    assert np.isfinite(array).all()
    assert array.max() >= (1e4 if is_float(dtype) else 1)


def test_a_range_confines_a_value_class_and_included_values_appear():
    array = made(Tensor("float32", (400,), fill="wide", range=(0, 1), include=(5, -np.inf)))
    assert sorted(array[(array < 0) | (array > 1)]) == [-np.inf, 5]


def test_inputs_and_seeds_differ():
    tensor = Tensor("float32", (9,))
    x, [y], absent = make_inputs(Case("any", (tensor, (tensor,), None)))
    assert absent is None
    assert not (x == y).any()
    assert not (x == made(tensor, seed=1)).any()


@pytest.mark.parametrize("layout", sorted(set(LAYOUTS) - {"dense"}))
def test_a_view_has_its_strides_and_the_values_of_the_dense_tensor(layout):
    for pick in range(1, 7):
        strides, offset = view(layout, (3, 1, 4, 5), lambda *_, pick=pick: pick)
        tensor = Tensor("float16", (3, 1, 4, 5), strides=strides, offset=offset)
        array = made(tensor)
        assert layout_class(tensor) == layout
        assert array.base.size == tensor.storage
        assert strides is None or array.strides == tuple(2 * stride for stride in strides)
        assert layout == "expanded" or (array == made(Tensor("float16", tensor.shape))).all()


def test_promotion_is_pytorchs():
    torch = pytest.importorskip("torch")
    for pair in product([Tensor(dtype, shape) for dtype in EVERY for shape in ((), (2,))], repeat=2):
        expected = torch.result_type(*(torch.zeros(t.shape, dtype=getattr(torch, t.dtype)) for t in pair))
        assert f"torch.{promote(pair)}" == str(expected)


@pytest.mark.parametrize("dtype", ["float16", "bfloat16", "float64", "int8", "int64", "uint64", "bool"])
def test_a_large_tensor_has_the_values_of_one_draw(dtype, monkeypatch):
    kinds = [{"fill": fill} for fill in classes_for(dtype)] + [{}, {"range": (0, 1e12)}, {"include": (0, 1)}]
    case = Case("cat", (tuple(Tensor(dtype, (7, 143), **kind) for kind in kinds),))
    at_once = [array.tobytes() for array in make_inputs(case)[0]]
    monkeypatch.setattr(tiles, "CHUNK", 50)
    assert [array.tobytes() for array in make_inputs(case)[0]] == at_once
