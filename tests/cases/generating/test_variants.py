from random import Random

import pytest

import cases
from cases.generating.variants import variant


@pytest.mark.parametrize("op", ["softmax", "conv2d", "gather", "foreach_add", "layer_norm", "where"])
def test_variants_are_other_legal_calls_that_can_be_made(op):
    made, rng = list(cases.Generation(op, count=30, max_elements=200).cases()), Random(0)
    found = [(case, variant(case, rng.choice(made), rng)) for case in made * 3]
    changed = [(case, other) for case, other in found if other and other.elements < 5000]
    assert len(changed) > len(found) / 4
    for case, other in changed:
        assert other != case and other.inferred[1] is None and not other.before
        cases.make_inputs(other)
