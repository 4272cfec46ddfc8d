"""ONNX's own node tests, and two real models with their real weights."""

import pytest

from benchmarks import onnx_models
from benchmarks.models import against_onnxruntime
from benchmarks.onnx_nodes import node_results


def test_onnx_node_tests_pass_for_what_is_imported(library):
    results = node_results(library())
    assert {name: why for name, (status, why) in results.items() if status == "failed"} == {}
    assert sum(status == "passed" for status, _ in results.values()) > 700


@pytest.mark.parametrize(("name", "needs"), [("minilm", "huggingface_hub"), ("resnet18", "timm")])
def test_a_real_model_matches_onnxruntime_and_no_node_is_blamed(name, needs, library, farm, tmp_path):
    pytest.importorskip(needs)
    try:
        path = getattr(onnx_models, name)(tmp_path)
    except OSError as error:
        pytest.skip(f"the model cannot be fetched: {error}")
    for dtype, least in {"float32": 0.9999, "float16": 0.999}.items():
        *_, cosine = against_onnxruntime(path, dtype, library())
        assert cosine >= least
    report = farm("locate --json --dtype float16", path).json
    assert report["cause"] == "noise" and {one["status"] for one in report["layers"]} == {"pass"}
