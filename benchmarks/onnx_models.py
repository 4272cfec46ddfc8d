"""The models that benchmarks and tests run: real ones from the Hugging Face hub, and small written ones.

    python -m benchmarks.onnx_models FOLDER

That needs timm, and onnxscript for PyTorch's newer exporter.
"""

import sys
import warnings
from pathlib import Path

import numpy as np
import onnx
from onnx import helper, numpy_helper


def minilm(folder, file="model.onnx"):
    from huggingface_hub import hf_hub_download

    return Path(hf_hub_download("Xenova/all-MiniLM-L6-v2", f"onnx/{file}", local_dir=folder))


def resnet18(folder, dynamo=False):
    """With a symbolic batch. The older exporter keeps the batch norms; the newer writes external weights."""
    import timm
    import torch

    model, path = timm.create_model("resnet18.a1_in1k", pretrained=True).eval(), folder / "resnet18.onnx"
    if dynamo:
        path, options = (
            path.with_stem("resnet18-dynamo"),
            {"dynamic_shapes": [{0: "batch"}], "verbose": False},
        )
    else:
        options = {"dynamic_axes": {"x": {0: "batch"}}, "do_constant_folding": False}
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            model, (torch.zeros(2, 3, 224, 224),), path, input_names=["x"], dynamo=dynamo, **options
        )
    return path


class Net:
    """Writes a small ONNX model. A node's name is also that of its output; an array is a weight."""

    def __init__(self):
        self.nodes, self.weights = [], []

    def __call__(self, kind, *inputs, name="", **attrs):
        names = []
        for one in inputs:
            if not isinstance(one, str):
                array = np.float32(one) if isinstance(one, float) else one
                self.weights.append(numpy_helper.from_array(np.asarray(array), f"w{len(self.weights)}"))
            names.append(one if isinstance(one, str) else self.weights[-1].name)
        name = name or f"{kind}{len(self.nodes)}"
        self.nodes.append(helper.make_node(kind, names, [name], name, **attrs))
        return name

    def model(self, shape, *also, opset=20, dtype=onnx.TensorProto.FLOAT):
        """Its input is `x`. Its outputs are the last node's and `also`. The domain `acme` is nobody's."""
        x = helper.make_tensor_value_info("x", dtype, shape)
        outputs = [helper.make_empty_tensor_value_info(name) for name in (self.nodes[-1].name, *also)]
        body = helper.make_graph(self.nodes, "net", [x], outputs, self.weights)
        opsets = [
            helper.make_opsetid("", opset),
            helper.make_opsetid("com.microsoft", 1),
            helper.make_opsetid("acme", 1),
        ]
        return helper.make_model(body, opset_imports=opsets, ir_version=10)


if __name__ == "__main__":
    target = Path(sys.argv[1])
    print(
        minilm(target),
        minilm(target, "model_quantized.onnx"),
        resnet18(target),
        resnet18(target, True),
        sep="\n",
    )
