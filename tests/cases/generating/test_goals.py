"""What is particular to an operator is met on every seed, and not by luck."""

import math
from itertools import product

import numpy as np
import pytest

import cases
from cases import Approx, Generation, elementwise
from cases.conventions import Conventions, Feature
from cases.defining.registry import IN_USE
from cases.generating.features import features_of
from cases.generating.schedule import GIANT_ROW_PLACE

pytestmark = pytest.mark.parametrize("seed", range(2))


def generated(op, seed, **settings):
    return list(Generation(op, seed, 200, **settings).cases())


def test_each_input_alone_holds_nan_and_each_infinity_in_each_dtype(seed):
    met = set()
    for case in generated("layer_norm", seed, max_elements=600):
        special = {
            at: {repr(value) for value in x.astype(float).ravel().tolist() if not math.isfinite(value)}
            for at, x in enumerate(cases.make_inputs(case))
            if x is not None and not np.isfinite(x).all()
        }
        if len(special) == 1:
            met |= {(case.cell.dtype, at, value) for at, values in special.items() for value in values}
    assert met == set(product(cases.specs()["layer_norm"].dtypes, range(3), ("nan", "inf", "-inf")))


def test_every_dtype_has_a_long_axis_and_strided_indices(seed):
    made, dtypes = generated("index_select", seed), set(cases.specs()["index_select"].dtypes)
    assert {c.cell.dtype for c in made if any(n > 65_535 for x in c.tensors for n in x.shape)} == dtypes
    assert {c.cell.dtype for c in made if c.tensors[1].strides and c.tensors[1].size > 1} == dtypes


def test_high_ranks_operands_that_all_broadcast_and_ones_that_differ_in_their_last_bits(seed):
    made = generated("eq", seed, max_elements=5000)
    assert {6, 7, 8} <= {case.tensors[0].ndim for case in made}
    assert sum(case.elements > max(x.size for x in case.tensors) for case in made) >= 3
    pairs = [cases.make_inputs(case) for case in made if case.cell.dtype == "int64"]
    assert any(((x != y) & (x.astype(float) == y.astype(float))).any() for x, y in pairs)


def test_thousands_of_float16_values_are_added_at_one_place(seed):
    made = [
        case for case in generated("index_put", seed, max_elements=70_000) if case.attrs.get("accumulate")
    ]
    results = [
        cases.expect(c, cases.make_inputs(c))
        for c in made
        if c.cell[::2] == ("float16", "ordinary", "static")
    ]
    stalled = [
        one.judge([np.minimum(one.expected[0].value, 2048).astype("float16").reshape(one.expected[0].shape)])
        for one in results
    ]
    assert any(verdict.failed for verdict in stalled)


def test_targets_hold_the_ignored_class(seed):
    targets = [cases.make_inputs(case)[1] for case in generated("cross_entropy", seed, max_elements=600)]
    assert sum((target == -100).any() and (target >= 0).any() for target in targets) > 10


@pytest.mark.parametrize("op", ["relu", "matmul", "conv2d", "scaled_dot_product_attention"])
def test_one_case_has_millions_of_elements_unless_there_is_a_limit(seed, op):
    assert sum(case.elements > 2**22 for case in generated(op, seed)) == 1
    assert max(case.elements for case in generated(op, seed, max_elements=2**22)) <= 2**22


def test_goals_keep_to_the_librarys_conventions(seed):
    conventions = Conventions(without=(Feature.NONFINITE, Feature.VIEWS, Feature.BROADCASTING), ranks=(1, 4))
    for case in generated("add", seed, conventions=conventions, max_elements=5000):
        assert case.inferred[1] is None
        assert all(np.isfinite(x).all() and x.flags.c_contiguous for x in cases.make_inputs(case))


def test_a_users_operator_gets_goals_and_other_values_of_an_attribute(seed):
    token = IN_USE.set(dict(cases.specs()))
    try:

        @elementwise("activation")
        def shifted(x: Approx, y: Approx, *, eps: float = 1e-8) -> Approx:
            return x + y + eps

        made = generated("shifted", seed)
    finally:
        IN_USE.reset(token)
    assert {case.attrs.get("eps", 1e-8) for case in made} == {1e-8, 5e-9, 0.1}
    assert any(math.inf in y.include and not x.include for x, y in (case.tensors for case in made))


def own_features(made, **sides):
    chosen = (case for case in made if all(getattr(case.cell, side) == name for side, name in sides.items()))
    return {name for case in chosen for name in features_of(case)}


def test_every_dtype_has_a_high_rank_an_empty_tensor_and_views_in_every_input(seed):
    made = generated("where", seed, max_elements=5000)
    for dtype in cases.specs()["where"].dtypes:
        met = own_features(made, dtype=dtype)
        assert met & {f"the call: rank {rank}" for rank in (6, 7, 8)}
        assert {"condition: sliced", "x: sliced", "y: sliced"} <= met
        assert any(case.cell[:2] == (dtype, "empty") for case in made)
    layouts = product(("condition", "x", "y"), ("transposed", "expanded", "offset"))
    assert {f"{name}: {layout}" for name, layout in layouts} <= own_features(made)


def test_running_statistics_hold_nan_where_they_are_read(seed):
    made = [
        case for case in generated("batch_norm", seed, max_elements=600) if not case.attrs.get("training")
    ]
    for dtype in cases.specs()["batch_norm"].dtypes:
        assert {"running_mean: NaN", "running_var: NaN"} <= own_features(made, dtype=dtype)


def test_only_an_input_without_a_confining_range_gets_very_large_values(seed):
    largest = np.zeros(3)
    for case in generated("binary_cross_entropy", seed, max_elements=600):
        for at, x in enumerate(cases.make_inputs(case)):
            if x is not None:
                largest[at] = x.astype(float).max(initial=largest[at], where=np.isfinite(x))
    assert largest[:2].max() <= 1 and largest[2] > 10_000


def test_a_resize_gets_a_row_too_long_for_float32(seed):
    [case] = Generation("interpolate", seed).cases(GIANT_ROW_PLACE, GIANT_ROW_PLACE + 1)
    assert case.tensors[0].shape[-1] > 2**22 and case.attrs["mode"] == "linear"


def test_softmax_has_a_dtype_only_for_a_library_that_takes_one(seed):
    assert not any("dtype" in case.attrs for case in generated("softmax", seed))
    assert any("dtype" in case.attrs for case in generated("softmax", seed, extra_attrs=True))


def test_dim_names_each_place_in_each_dtype_and_each_place_is_long(seed):
    met, long = set(), set()
    for case in generated("softmax", seed):
        shape, dim = case.tensors[0].shape, case.attrs.get("dim", -1)
        if len(shape) > 1 and 0 not in shape and shape[dim] > 1:
            place = {0: "first", len(shape) - 1: "last"}.get(dim % len(shape), "middle")
            met.add((case.cell.dtype, place))
            if 65_535 < shape[dim] < math.prod(shape):
                long.add(place)
    assert long == {"first", "middle", "last"}
    assert met == set(product(cases.specs()["softmax"].dtypes, long))


def test_every_dtype_has_an_operand_of_one_element(seed):
    made = generated("mul", seed, max_elements=5000)
    met = {case.cell.dtype for case in made if case.tensors[1].size == 1 < case.elements}
    assert met == set(cases.specs()["mul"].dtypes)


def test_a_later_call_keeps_to_the_operators_own_size_limit(seed):
    later = [case for case in generated("quantized_adamw", seed) if case.before]
    assert max(case.elements for case in later) < 65_536


def test_a_default_run_gives_every_core_a_second_tile(seed):
    static = [case for case in generated("relu", seed)[:100] if case.mode == "static"]
    assert max(case.elements for case in static if case.cell.dtype == "float32") > 48 * 192 * 1024 // 16
