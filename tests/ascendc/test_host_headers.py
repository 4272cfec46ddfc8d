"""The headers for op_host/, through a host library that reports what it was given."""

import json
from pathlib import Path

import pytest

import npu
from ascendc.building import host
from ascendc.building.sources import Sources, write_files
from ascendc.host.library import HostCodeError, HostLibrary, HostTensor, attribute_words
from ascendc.host.tiling_layout import TilingLayout
from ascendc.project.definition import Definition
from ascendc.project.manifest import OperatorSources
from ascendc.toolchain import find_compiler

SOURCE = """
#include "register/op_def_registry.h"
using Count = uint16_t;
BEGIN_TILING_DATA_DEF(Inner)
TILING_DATA_FIELD_DEF_ARR(Count, 3, dims);
END_TILING_DATA_DEF;
BEGIN_TILING_DATA_DEF(Outer)
TILING_DATA_FIELD_DEF(uint8_t, cores);
TILING_DATA_FIELD_DEF_STRUCT(Inner, inner);
END_TILING_DATA_DEF;
REGISTER_TILING_DATA_CLASS(Probe_7, Outer)
struct Chip { uint32_t cores; };
void ForAnotherChip();

static ge::graphStatus Parse(gert::TilingParseContext* context) {
    context->GetCompiledInfo<Chip>()->cores = context->GetPlatformInfo()->GetCoreNum();
    return ge::GRAPH_SUCCESS;
}
static ge::graphStatus Tile(gert::TilingContext* context) {
    const std::string mode = context->GetAttrs()->GetStr(0);
    OP_CHECK_IF(mode == "refuse", OP_LOGE(context, "no %s", mode), return ge::GRAPH_FAILED);
    if (mode == "throw") throw std::runtime_error("thrown");
    if (mode == "other") ForAnotherChip();
    Outer tiling(context->GetRawTilingData()->GetData());
    context->GetRawTilingData()->SetDataSize(tiling.GetDataSize());
    tiling.set_cores(context->GetCompileInfo<Chip>()->cores);
    // The absent input is not counted among the tensors.
    const Count dims[] = {Count(context->GetOptionalInputShape(0) == nullptr),
                          Count(context->GetInputShape(0)->GetStorageShape().GetDim(1)),
                          Count(context->GetAttrs()->GetListInt(1)->GetData()[1])};
    tiling.inner.set_dims(dims);
    return context->SetTilingKey(7);
}
IMPL_OP_OPTILING(Probe).Tiling(Tile).TilingParse<Chip>(Parse);

struct Probe : ops::OpDef {
    explicit Probe(const char* name) : OpDef(name) {
        Input("mask").ParamType(ops::OPTIONAL).DataType({ge::DT_BOOL, ge::DT_BOOL});
        Input("x").DataType({ge::DT_FLOAT, ge::DT_INT8});
        Attr("mode").String("none");
        Attr("axes").ListInt({0, 9});
        ops::OpAICoreConfig config;
        config.Input("x").DataType({ge::DT_FLOAT16, ge::DT_BF16});
        AICore().AddConfig("ascend950").AddConfig("ascend910b", config);
    }
};
OP_ADD(Probe);

// Helpers whose names or parameters depart from the usual pattern must compile too.
void AskForScratch(const ge::Shape& shape, uint32_t& first, uint32_t& second) {
    optiling::LayerNormTiling norm;
    AscendC::GetLayerNormNDTillingInfo(shape, 1024, 4, false, norm);
    AscendC::GetSwishTmpSize(shape, 4, false, first, second);
    AscendC::GetPowerTmpBufferFactorSize(true, true, false, 4, first, second);
    AscendC::GetSelectMaxMinTmpSize(shape, shape, 4, shape, 1, false, first, second);
}
"""


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    folder = tmp_path_factory.mktemp("probe")
    (folder / "probe.cpp").write_text(SOURCE)
    own = OperatorSources("Probe", ["probe.cpp"], [], [], True, [], [])
    path = host.host_library(find_compiler(), Sources.on_disk(folder, "probe.cpp", []), own)
    return HostLibrary(path, "Probe")


def tile(library, mode, cores=48):
    library.use_chip(npu.load_chip({"vector_cores": cores}))
    attrs = attribute_words(Definition.of("Probe", json.loads(library.description)), [mode, [0, 9]])
    return library.tile([[], [HostTensor("float16", "ND", (2, 5))]], [], attrs)


def test_the_definition_is_that_of_the_910b(library):
    definition = Definition.of("Probe", json.loads(library.description))
    assert [one.dtypes for one in definition.variants] == [("bool", "float16"), ("bool", "bfloat16")]
    assert [one.default for one in definition.attrs] == ["none", [0, 9]]


@pytest.mark.parametrize("cores", [48, 5])
def test_tiling_sees_the_call_and_the_chip(library, cores):
    tiling = tile(library, "", cores)
    assert (tiling.key, tiling.data[0], tiling.data[8:14]) == (7, cores, bytes([1, 0, 5, 0, 9, 0]))


def test_the_kernel_gets_the_struct_of_its_tiling_key(library):
    layout = TilingLayout("Probe", json.loads(library.description))
    assert list(layout.declarations(7, {}, str)) == [
        "struct alignas(8) Inner { uint16_t dims[3]; };",
        "struct alignas(8) Outer { uint8_t cores; Inner inner; };",
        "using AscendcTilingData = Outer;",
    ]


@pytest.mark.parametrize(
    ("mode", "error", "message"),
    [
        ("refuse", NotImplementedError, r"refused the call: no refuse \(probe.cpp:21\)"),
        ("throw", HostCodeError, "thrown"),
        ("other", NotImplementedError, "none of its op_host/ files defines"),
    ],
)
def test_a_tiling_that_does_not_finish_says_why(library, mode, error, message):
    with pytest.raises(error, match=message):
        tile(library, mode)


@pytest.mark.parametrize("compiler", ["g++", "clang++"])
def test_our_host_code_has_no_warnings(compiler, tmp_path):
    runtime = sorted(Path(host.INCLUDE_FOLDER).with_name("runtime").glob("*.cpp"))
    write_files(
        host.generated_headers() | {"all.cpp": "".join(f'#include "{one}"\n' for one in runtime)}, tmp_path
    )
    strict = ["-Wall", "-Wextra", "-Werror", "-fsyntax-only", f"-I{tmp_path}"]
    assert find_compiler(compiler).run([*host.FLAGS, *strict, tmp_path / "all.cpp"]) == ""
