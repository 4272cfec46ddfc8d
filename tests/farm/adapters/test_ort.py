import numpy as np
import onnx
import pytest

from cases.onnx import model_for
from farm.host.wire import flattened
from tests.cases.onnx.test_export import MAPPED
from tests.farm.adapters.agreement import above, empty, in_dtype, not_finite, outcomes

pytest.importorskip("onnxruntime")
from farm.adapters import ort

# onnxruntime's own faults, which docs/faults-found.md describes.
FAULTS = [
    ("amax amin argmax argmin log_softmax cross_entropy *max_pool?d interpolate", not_finite),
    ("group_norm", above(100)),
    ("prod", in_dtype("int64")),
    ("sum", above(2**53)),
    ("hardshrink softshrink sin cos", in_dtype("float64")),
    ("int_mm pad einsum", empty),
    ("interpolate", lambda case, _: "nearest" in case.attrs.get("mode", "nearest") and "size" in case.attrs),
]


def prepared(op, signature, attrs):
    model = model_for(op, signature, attrs)
    loaded = ort.load_onnx(model.content)

    def call(inputs):
        model.require_exact_for(flattened(inputs))
        return loaded(dict(zip(model.inputs, flattened(inputs), strict=True)))

    return call


@pytest.mark.parametrize("op", MAPPED)
def test_the_mapping_computes_our_operator(op):
    counts, failures = outcomes(op, lambda case, xs: prepared(op, case.signature(), case.attrs)(xs), FAULTS)
    assert not failures
    assert counts["pass"]


def test_one_dynamic_session_serves_many_shapes_and_turns_down_undefined_ones():
    mean = prepared("mean", [("float32", (None,))], {})
    assert [mean([np.arange(n, dtype=np.float32)])[0] for n in (3, 5)] == [1, 2]
    with pytest.raises(NotImplementedError, match="empty"):
        mean([np.zeros(0, np.float32)])


def test_onnxs_own_meaning_of_an_absent_bound_is_not_a_finding():
    with pytest.raises(NotImplementedError, match="absent bound"):
        prepared("clamp", [("float32", (1,))], {"min": 0.0})([np.array([np.inf], np.float32)])


def test_a_missing_kernel_is_unsupported():
    with pytest.raises(NotImplementedError, match="no Sigmoid kernel"):
        prepared("sigmoid", [("bfloat16", (2,))], {})


@pytest.mark.parametrize("newer", ["opset", "ir_version"])
def test_a_model_too_new_for_this_version_is_unsupported(newer):
    model = onnx.load_from_string(model_for("relu", [("float32", (2,))], {}).content)
    setattr(*((model.opset_import[0], "version") if newer == "opset" else (model, "ir_version")), 99)
    with pytest.raises(NotImplementedError):
        ort.load_onnx(model.SerializeToString())


def test_a_device_without_a_provider_does_not_load():
    with pytest.raises(ValueError, match="abacus"):
        ort.configure({"device": "abacus"})
