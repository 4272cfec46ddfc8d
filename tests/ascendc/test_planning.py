"""Whether inputs of different shapes reach a tiling as they are."""

import json

import numpy as np
import pytest

import npu
from ascendc.building.host import host_library
from ascendc.building.sources import Sources
from ascendc.host.library import HostLibrary
from ascendc.host.planning import Planner
from ascendc.project.definition import Definition
from ascendc.project.manifest import OperatorSources
from ascendc.toolchain import find_compiler

SOURCE = """
static ge::graphStatus Tile(gert::TilingContext* context) {
    for (int input = 0; input < INPUTS_READ; ++input) {
        context->GetRawTilingData()->Append(context->GetInputShape(input)->GetStorageShape().GetShapeSize());
    }
    return ge::GRAPH_SUCCESS;
}
struct Add : ops::OpDef {
    explicit Add(const char* name) : OpDef(name) {
        for (const char* input : {"x", "y"}) Input(input).DataType({ge::DT_FLOAT});
        Output("z").DataType({ge::DT_FLOAT});
        AICore().SetTiling(Tile);
    }
};
OP_ADD(Add);
"""


@pytest.mark.parametrize(("inputs_read", "sizes"), [(1, [6, 6]), (2, [6, 3])])
def test_only_a_tiling_that_looks_at_each_shape_gets_them_unbroadcast(tmp_path, inputs_read, sizes):
    (tmp_path / "add.cpp").write_text(SOURCE)
    own = OperatorSources("Add", ["add.cpp"], [], [], True, [f"INPUTS_READ={inputs_read}"], [])
    host = HostLibrary(host_library(find_compiler(), Sources.on_disk(tmp_path, "add.cpp", []), own), "Add")
    arrays = [np.ones((2, 3), np.float32), np.arange(3, dtype=np.float32)]
    call = {
        "variant": 0,
        "inputs": [{"tensors": [("float32", one.shape)], "source": at} for at, one in enumerate(arrays)],
        "outputs": [{"tensors": [("float32", (2, 3))]}],
        "attrs": [],
        "broadcast_to": (2, 3),
    }
    plan = Planner(host, Definition.of("Add", json.loads(host.description))).plan(
        call, arrays, npu.load_chip()
    )
    assert [members[0].size for members in plan.arrays] == sizes
    assert list(np.frombuffer(plan.tiling.data, np.int64)) == sizes[:inputs_read]
