import math
from itertools import product

import cases
from cases import Generation


def made(op, count, **settings):
    return list(Generation(op, count=count, style="cann", **settings).cases())


def test_every_dtype_rank_and_word_with_the_standards_extents_and_values():
    calls, spec = made("gelu", 120), cases.specs()["gelu"]
    met = {(c.cell.dtype, c.tensors[0].ndim, c.attrs.get("approximate", "none")) for c in calls}
    assert met == set(product(spec.dtypes, range(1, 9), ("none", "tanh")))
    tensors = [case.tensors[0] for case in calls]
    assert all(n & (n - 1) == 0 or n & (n + 1) == 0 for tensor in tensors for n in tensor.shape)
    assert (
        40
        < sum(tensor.range == (-5, 5) for tensor in tensors)
        == 120 - sum(bool(t.normal) for t in tensors)
        < 80
    )


def test_each_dtype_has_the_special_cases():
    for dtype in ("float16", "float32"):
        tensors = [case.tensors[0] for case in made("relu", 10, dtypes=(dtype,))]
        assert {0, 1, 2**20} <= {tensor.size for tensor in tensors}
        assert (math.inf, -math.inf) in {tensor.include for tensor in tensors}


def test_every_operator_has_legal_cases_within_a_limit():
    for op in cases.operators():
        calls = list(Generation(op, style="cann", max_elements=3000).cases(2, 9))
        assert all(case.inferred[1] is None and case.elements <= 3000 for case in calls), op


def test_the_bundled_suite_has_the_standards_rule():
    [entry] = cases.load_suite("cann").generate
    assert (entry.rule.name, entry.filters) == ("mixed", {"style": "cann"})
