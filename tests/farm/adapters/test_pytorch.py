from fnmatch import fnmatchcase
from pathlib import Path

import numpy as np
import pytest

import cases
from cases.dtypes import INTEGERS, NUMPY
from tests.farm.adapters.agreement import above, empty, in_dtype, not_finite, outcomes

torch = pytest.importorskip("torch")
from farm.adapters import pytorch  # noqa: E402

pytestmark = pytest.mark.xdist_group("torch")  # it is slow to import

DTYPES = ("float32", "float64", *INTEGERS, "bool")
# In 16 bits PyTorch's CPU kernels for these round intermediates, so they say little about a formula.
ROUND_OFTEN = """
*loss* *_backward *entropy* kl_div conv* *avg_pool* *batch_norm* instance_norm *group_norm addbmm addmv
interpolate *softmax logsumexp prod *pow *rsqrt *erf div floor_divide logit softsign tanhshrink xlogy nansum
"""


def strided(case, inputs):
    return any(tensor.strides for tensor in case.tensors)


def expanded(case, inputs):
    return any(0 in (tensor.strides or ()) for tensor in case.tensors)


def rounds_beta(case, inputs):
    """With a product of no terms, PyTorch multiplies by a beta of 16 bits."""
    beta = case.attrs.get("beta", 1)
    return not inputs[1].shape[-1] and inputs[0].itemsize == 2 and float(inputs[0].dtype.type(beta)) != beta


# PyTorch's own faults, which docs/faults-found.md describes.
FAULTS = [
    ("add_relu gelu", not_finite),
    ("sinh cosh foreach_sinh foreach_cosh", above(88)),
    ("gelu", above(1e38)),
    ("addmm", rounds_beta),
    ("soft_margin_loss*", above(9)),
    ("softplus_backward fmod remainder", above(1e30)),
    ("hardsigmoid_backward binary_cross_entropy_backward", in_dtype("float64")),
    ("addmv batch_norm instance_norm multilabel_margin_loss fake_quantize_per_channel*", empty),
    ("conv_tbc ctc_loss int_mm max_pool?d adaptive_max_pool3d_backward", strided),
    ("median nanmedian", expanded),
    ("scaled_dot_product_attention", lambda case, _: (case.attrs.get("scale") or 0) < 0),
    ("scaled_dot_product_attention", lambda case, inputs: not_finite(case, inputs[:2])),
]


# PyTorch lacks these, has them only on a device, or means something else by the name.
NOT_COMPARED = Path(__file__).with_name("not_in_pytorch.txt").read_text().split()


@pytest.mark.parametrize("op", sorted(cases.operators()))
def test_the_reference_agrees_with_pytorch(op):
    def run(case, inputs):
        return pytorch.run(op, inputs, case.attrs)

    counts, failures = outcomes(op, run, FAULTS, dtypes=DTYPES)
    if not any(fnmatchcase(op, name) for name in ROUND_OFTEN.split()):
        failures += outcomes(op, run, FAULTS, dtypes=("float16", "bfloat16"))[1]
    assert not failures
    assert counts["pass"] == 0 if op in NOT_COMPARED else counts["pass"] >= 3


def test_a_bfloat16_view_crosses_both_ways():
    x = np.arange(-6, 6).astype(NUMPY["bfloat16"]).reshape(3, 4).T[::2]
    (y,) = pytorch.run("relu", [x], {})
    assert y.dtype == x.dtype and y.tolist() == [[0, 0, 2], [0, 0, 4]]


def test_running_statistics_are_left_unchanged():
    mean, variance = np.zeros(2, np.float32), np.ones(2, np.float32)
    pytorch.run("batch_norm", [np.full((3, 2), 5, np.float32), mean, variance], {"training": True})
    assert mean.tolist() == [0, 0] and variance.tolist() == [1, 1]


@pytest.mark.parametrize(("op", "dtype"), [("swiglu", "float32"), ("gelu", "int32")])
def test_what_pytorch_lacks_is_unsupported(op, dtype):
    with pytest.raises(NotImplementedError):
        pytorch.run(op, [np.zeros(2, dtype)], {})


def test_an_invalid_call_is_an_error():
    with pytest.raises(RuntimeError) as raised:
        pytorch.run("add", [np.zeros(2), np.zeros(3)], {})
    assert not isinstance(raised.value, NotImplementedError)


def test_an_unknown_device_does_not_load():
    with pytest.raises(RuntimeError, match="abacus"):
        pytorch.configure({"device": "abacus"})
