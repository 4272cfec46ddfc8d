"""The example of a fused product, from the command line: sound, and with faults seeded into it."""

import json
import shutil

import pytest

from tests.farm.ascendc.test_running import EXAMPLES, edit

EXAMPLE = EXAMPLES / "matmul_leaky_relu"
HOST, KERNEL = "op_host/matmul_leaky_relu.cpp", "op_kernel/matmul_leaky_relu.cpp"
SHAPES = [(33, 70, 50), (2100, 16, 2100)]  # one block with tails, and several blocks on each core


def test_the_example_passes_on_generated_cases(farm):
    ran = farm("run --cases 30 --max-elements 20000 --json --lib", EXAMPLE)
    assert ran.status == 0
    assert ran.json["counts"]["pass"] >= 25


@pytest.mark.parametrize(
    ("file", "old", "new", "kind", "words"),
    [
        (KERNEL, "product.SetTail(rows, columns);", "", "hazard", "out-of-bounds"),
        (KERNEL, "SetTensorB(weightGm, true)", "SetTensorB(weightGm)", "hazard", "out-of-bounds"),
        (KERNEL, "outQueue.EnQue(out);\n        out = outQueue.DeQue<float>();", "", "hazard", "race-raw"),
        (KERNEL, "(bias) + column)", "(bias))", "wrong", "elements are wrong"),
        (HOST, "MatrixTraverse::FIRSTM", "MatrixTraverse::FIRSTN", "hazard", "nothing has written"),
        (HOST, "platform.GetLibApiWorkSpaceSize()", "0", "hazard", "system's workspace"),
    ],
    ids=["tail", "transpose", "race", "bias", "order", "workspace"],
)
def test_a_seeded_fault_is_caught(farm, tmp_path, file, old, new, kind, words):
    project = shutil.copytree(EXAMPLE, tmp_path / "project")
    edit(project / file, old, new)
    listed = [
        {
            "op": "matmul_leaky_relu",
            "inputs": [{"dtype": "float16", "shape": s} for s in ([m, k], [n, k], [n])],
        }
        for m, k, n in SHAPES[: 1 + ("FIRSTN" in new)]
    ]
    (tmp_path / "suite.json").write_text(json.dumps({"cases": listed}))
    ran = farm("run", tmp_path / "suite.json", "--json --lib", project)
    assert ran.status == 1
    assert any(one["kind"] == kind and words in str(one) for one in ran.json["findings"])
