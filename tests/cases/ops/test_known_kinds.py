"""Generated cases alone meet the kinds of fault that released libraries have had."""

import numpy as np
import pytest

import cases
from tests.cases.faults import FAULTS
from tests.cases.sound import verdict_on


def _missing_bound_is_zero(missing):
    def shows(case):
        given = {"min": case.attrs.get("min"), "max": case.attrs.get("max")}
        if case.cell.dtype != "float16" or len(case.tensors) > 1 or given.pop(missing) is not None:
            return False
        x = cases.make_inputs(case)[0]
        return (x > 0).any() if missing == "max" else (x < 0).any()

    return shows


def _nan_only_in_the_second_operand(case):
    if {tensor.dtype for tensor in case.tensors} != {"float16"}:
        return False
    x, y = cases.make_inputs(case)
    return (np.isnan(y) & ~np.isnan(x)).any()


def _window_would_start_in_the_padding(case):
    def pair(name, default):
        return np.broadcast_to(case.attrs.get(name) or default, 2)

    if not case.attrs.get("ceil_mode") or np.ndim(case.attrs.get("padding")) > 1:
        return False
    kernel = pair("kernel_size", 1)
    room = case.inputs[0].shape[-2:] + 2 * pair("padding", 0) - pair("dilation", 1) * (kernel - 1) - 1
    return tuple(-(-room // pair("stride", kernel)) + 1) != case.inferred[0][0].shape[-2:]


def _fails(fault):
    _, dtype, run = FAULTS[fault]
    return lambda case: case.cell.dtype == dtype and verdict_on(case, run).status == "wrong"


KINDS = {
    "no upper bound": ("clamp", _missing_bound_is_zero("max")),
    "no lower bound": ("clamp", _missing_bound_is_zero("min")),
    "large mean": ("layer_norm", _fails("one-pass variance")),
    "NaN second": ("maximum", _nan_only_in_the_second_operand),
    "empty, negative dim": ("sum", _fails("empty with a negative dim")),
    "ceil_mode": ("max_pool2d", _window_would_start_in_the_padding),
}


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("kind", KINDS)
def test_generated_cases_meet(kind, seed):
    op, shows = KINDS[kind]
    assert any(map(shows, cases.Generation(op, seed=seed, count=2000).cases()))
