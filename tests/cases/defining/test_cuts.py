import numpy as np
import pytest

import cases
from cases.references import reference

CUT = [name for name, spec in cases.specs().items() if spec.cut]


@pytest.mark.parametrize("op", [*CUT, "add", "where"])
def test_pieces_give_the_reference_of_the_whole(op, monkeypatch):
    monkeypatch.setattr(reference, "PIECE", 40)
    monkeypatch.setattr(reference, "CHUNK", 40)
    for case in cases.Generation(op, count=60, max_elements=400).cases():
        inputs, both = cases.make_inputs(case), []
        for largest_whole in (400, 0):
            monkeypatch.setattr(reference, "LARGEST_WHOLE", largest_whole)
            both.append(cases.expect(case, inputs))
        whole, pieces = both
        assert len(whole.targets) == len(pieces.targets) > 0, case.describe()
        for wanted, got in zip(whole.targets, pieces.targets, strict=True):
            assert got.shape == wanted.shape
            with np.errstate(all="ignore"):
                assert wanted.worst_share(got.value) <= 1, case.describe()
            # A piece may be all whole numbers, and then it is held to more.
            assert wanted.bound is None or not (got.bound > 1.1 * wanted.bound).any(), case.describe()
