import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

import opsnn
from farm.host.in_process import InProcess
from farm.libraries.installing import install
from farm.libraries.naming import snapshot_of
from farm.settings import Settings


class Net:
    """Writes a small ONNX model. A node's name is also that of its output; an array is a weight."""

    def __init__(self, folder):
        self.folder, self.nodes, self.weights, self.rng = folder, [], [], np.random.default_rng(0)

    def w(self, *shape):
        return self.rng.uniform(-1, 1, shape).astype(np.float32)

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

    def save(self, shape, *also, opset=20, dtype=onnx.TensorProto.FLOAT, **options):
        x = helper.make_tensor_value_info("x", dtype, shape)
        outputs = [helper.make_empty_tensor_value_info(name) for name in (self.nodes[-1].name, *also)]
        body = helper.make_graph(self.nodes, "net", [x], outputs, self.weights)
        opsets = [helper.make_opsetid("", opset), helper.make_opsetid("acme", 1)]
        self.folder.mkdir(exist_ok=True)
        onnx.save(
            helper.make_model(body, opset_imports=opsets, ir_version=10), self.folder / "m.onnx", **options
        )
        return self.folder / "m.onnx"


@pytest.fixture
def net(tmp_path):
    return Net(tmp_path / "model")


@pytest.fixture
def spoilt_opsnn(tmp_path):
    def copy(file, right, wrong):
        package = shutil.copytree(Path(opsnn.__file__).parent, tmp_path / "tree" / "opsnn")
        source = (package / file).read_text()
        assert right in source
        (package / file).write_text(source.replace(right, wrong))
        return package.parent

    return copy


@pytest.fixture(scope="session")
def library(tmp_path_factory):
    """The installed opsnn, in this process."""
    settings = Settings(home=tmp_path_factory.mktemp("home"))
    installed = replace(install(snapshot_of("opsnn", settings), settings), folder=None)
    return lambda **options: InProcess(installed, options)
