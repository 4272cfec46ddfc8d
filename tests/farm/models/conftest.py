import shutil
from functools import partial
from pathlib import Path

import numpy as np
import onnx
import pytest

import opsnn
from benchmarks import models
from benchmarks.onnx_models import Net
from farm.settings import Settings


class SavedNet(Net):
    def __init__(self, folder):
        super().__init__()
        self.folder, self.rng = folder, np.random.default_rng(0)

    def w(self, *shape):
        return self.rng.uniform(-1, 1, shape).astype(np.float32)

    def save(self, shape, *also, opset=20, dtype=onnx.TensorProto.FLOAT, **options):
        self.folder.mkdir(exist_ok=True)
        onnx.save(self.model(shape, *also, opset=opset, dtype=dtype), self.folder / "m.onnx", **options)
        return self.folder / "m.onnx"


@pytest.fixture
def net(tmp_path):
    return SavedNet(tmp_path / "model")


@pytest.fixture
def faulty_opsnn(tmp_path):
    def copy(file, right, wrong):
        package = shutil.copytree(Path(opsnn.__file__).parent, tmp_path / "tree" / "opsnn")
        source = (package / file).read_text()
        assert right in source
        (package / file).write_text(source.replace(right, wrong))
        return package.parent

    return copy


@pytest.fixture(scope="session")
def library(tmp_path_factory):
    return partial(models.library, Settings(home=tmp_path_factory.mktemp("home")))
