import json
from collections import Counter
from dataclasses import replace
from itertools import combinations

import pytest

import cases
from cases import SEQUENCE_BLOCK, Boundaries, Generation, Rule
from cases.cells.sizes import SHAPE_CLASSES
from cases.generating.schedule import ROUND
from tests.cases.sound import FORMULAS, in_torch


def keys(generation, *span):
    return [case.key for case in generation.cases(*span)]


def test_a_case_depends_only_on_its_index():
    generation = Generation("layer_norm", seed=9, count=420, invalid=True, rule=Rule("mixed"))
    whole = keys(generation)
    for start, stop in [(0, 1), (2, 3), (10, 37), (380, 420)]:
        fresh = Generation.from_json(json.loads(json.dumps(replace(generation, count=5).to_json())))
        assert keys(fresh, start, stop) == whole[start:stop]
    assert len(set(whole)) == len(whole)
    assert not set(whole) & set(keys(replace(generation, seed=10)))


def test_the_key_ignores_rule_and_labels_only():
    case = next(Generation("gelu").cases())
    assert replace(case, rule=Rule("cosine"), name="a", source="b").key == case.key
    assert replace(case, seed=case.seed + 1).key != case.key
    assert 0 <= case.key < 2**63


@pytest.mark.parametrize("modes", [("dynamic",), ("static", "dynamic")])
def test_sequences_change_shape_and_keep_within_a_block(modes):
    later = [(at, case) for at, case in enumerate(Generation("softmax", modes=modes).cases()) if case.before]
    assert all(len(case.before) <= at % SEQUENCE_BLOCK for at, case in later)
    assert sum(case.before[-1] != case.inputs for _, case in later) > 0.8 * len(later) > 10


@pytest.mark.parametrize("seed", range(4))
def test_every_prefix_is_balanced(seed):
    generation = Generation("silu", seed=seed, modes=("static",), count=600)
    cells = [c.cell for at, c in enumerate(generation.cases()) if at % ROUND not in generation.sampler.goals]
    for count in (20, 50, 130, 320):
        dtypes, shapes = Counter(c.dtype for c in cells[:count]), Counter(c.shape for c in cells[:count])
        assert abs(dtypes["float16"] - 0.3 * count) <= 3
        for name, weight in SHAPE_CLASSES.items():
            assert abs(shapes[name] - count * weight / sum(SHAPE_CLASSES.values())) <= 3


def test_the_first_cases_cover_the_cells_pairwise():
    def pairs(cells):
        return {pair for cell in cells for pair in combinations(cell, 2)}

    possible = cases.possible_cells("softmax")
    made = {case.cell for case in Generation("softmax", count=384).cases()}
    assert made <= set(possible)
    assert len(pairs(made)) > 0.88 * len(pairs(possible))


@pytest.mark.parametrize("op", FORMULAS)
def test_a_few_cases_are_large_and_the_mean_is_low(op):
    made = list(Generation(op, count=184).cases())
    assert max(case.elements for case in made) > 100_000
    assert any(max(tensor.shape, default=0) > 65_535 for case in made for tensor in case.tensors)
    assert sum(case.elements for case in made) / len(made) < 50_000


@pytest.mark.parametrize("op", ["add", "layer_norm", "matmul"])
def test_filters_hold(op):
    filters = {"shapes": ("ragged", "medium"), "values": ("special",), "layouts": ("transposed",)}
    for case in Generation(op, dtypes=("float16",), **filters).cases():
        assert {tensor.dtype for tensor in case.tensors} == {"float16"}
        assert case.cell.shape in filters["shapes"]
        assert case.cell[2:4] == ("special", "transposed")


@pytest.mark.parametrize("most", [1, 2, 17, 5000])
@pytest.mark.parametrize("op", ["add", "sum", "rms_norm", "matmul"])
def test_any_size_limit_holds(op, most):
    sizes = [case.elements for case in Generation(op, count=40, max_elements=most).cases()]
    assert len(sizes) == 40
    assert max(sizes) <= most


@pytest.mark.parametrize(
    "filters",
    [
        {"dtypes": ("int32",)},
        {"shapes": ("scalar",)},
        {"shapes": ("large",), "max_elements": 100},
        {"shapes": ("empty",), "layouts": ("sliced",)},
    ],
)
def test_filters_can_leave_nothing(filters):
    generation = Generation("layer_norm", **filters)
    assert not generation.possible
    assert keys(generation) == []


def test_shapes_aim_at_the_chips_boundaries():
    made = Generation("relu", count=2400, boundaries=Boundaries(vector_cores=37)).cases()
    extents = {n for case in made for n in case.tensors[0].shape}
    assert {15, 16, 17, 36, 37, 38} <= extents


@pytest.mark.parametrize("op", ["gelu", "add", "softmax", "sum", "amax", "layer_norm", "matmul"])
def test_pytorch_refuses_every_invalid_call(op):
    pytest.importorskip("torch")
    invalid = [c for c in Generation(op, count=200, invalid=True, max_elements=300).cases() if c.invalid]
    assert len(invalid) > 10
    for case in invalid:
        with pytest.raises((RuntimeError, IndexError)):
            in_torch(case, cases.make_inputs(case))


@pytest.mark.parametrize("op", ["relu", "sum", "layer_norm"])
def test_a_dynamic_sequence_leaves_an_axis_open_and_meets_another_shape(op):
    calls = list(Generation(op, count=48, modes=("dynamic",), max_elements=256).cases())
    assert all(None in case.signature()[0][1] for case in calls)
    for last in (case for case in calls if len(case.before) == 2):
        assert len({inputs[0].shape for inputs in (*last.before, last.inputs)}) > 1


def test_slices_of_longer_rows_come_both_ways_round():
    made = Generation("mm", count=200, layouts=("sliced",), modes=("static",)).cases()
    views = [t for case in made for t in case.tensors if t.strides and min(t.shape) > 1]
    assert sum(t.strides[1] == 1 and t.strides[0] > t.shape[1] for t in views) > 20
    assert sum(t.strides[0] == 1 and t.strides[1] > t.shape[0] for t in views) > 10


@pytest.mark.parametrize("seed", range(3))
def test_products_include_long_batches_of_small_matrices(seed):
    shapes = [[t.shape for t in case.tensors] for case in Generation("matmul", seed, 300).cases()]
    assert sum(len(a) == len(b) == 3 and a[0] == b[0] > 100 and min(*a, *b) > 1 for a, b in shapes) >= 5
