// y = leaky_relu(x @ weight.T + bias): its definition, its shape inference and its tiling.
#include "matmul_leaky_relu_tiling.h"
#include "register/op_def_registry.h"
#include "tiling/platform/platform_ascendc.h"

namespace optiling {

using namespace matmul_tiling;

constexpr int32_t UB_FOR_BLOCKS = 128 * 1024;

static ge::graphStatus TilingFunc(gert::TilingContext* context) {
    const gert::Shape& x = context->GetInputShape(0)->GetStorageShape();
    const int32_t m = x.GetDim(0), k = x.GetDim(1),
                  n = context->GetInputShape(1)->GetStorageShape().GetDim(0);
    const platform_ascendc::PlatformAscendC platform(context->GetPlatformInfo());

    MultiCoreMatmulTiling product(platform);
    product.SetDim(platform.GetCoreNumAiv());  // vector cores call the Matmul, so they share the work
    product.SetAType(TPosition::GM, CubeFormat::ND, matmul_tiling::DataType::DT_FLOAT16);
    product.SetBType(TPosition::GM, CubeFormat::ND, matmul_tiling::DataType::DT_FLOAT16, true);
    product.SetCType(TPosition::VECIN, CubeFormat::ND_ALIGN, matmul_tiling::DataType::DT_FLOAT);
    product.SetBiasType(TPosition::GM, CubeFormat::ND, matmul_tiling::DataType::DT_FLOAT);
    product.EnableBias(context->GetOptionalInputShape(2) != nullptr);
    product.SetShape(m, n, k);
    product.SetOrgShape(m, n, k);
    product.SetTraverse(MatrixTraverse::FIRSTM);
    product.SetBufferSpace(-1, -1, UB_FOR_BLOCKS);

    MatmulLeakyReluTilingData tiling;
    if (product.GetTiling(tiling.cube) == -1) return ge::GRAPH_FAILED;
    tiling.set_slope(*context->GetAttrs()->GetFloat(0));
    tiling.SaveToBuffer(context->GetRawTilingData()->GetData(), context->GetRawTilingData()->GetCapacity());
    context->GetRawTilingData()->SetDataSize(tiling.GetDataSize());
    context->SetBlockDim(platform.CalcTschBlockDim(tiling.cube.get_usedCoreNum(), platform.GetCoreNumAic(),
                                                   platform.GetCoreNumAiv()));
    context->GetWorkspaceSizes(1)[0] = platform.GetLibApiWorkSpaceSize();
    return ge::GRAPH_SUCCESS;
}

}  // namespace optiling

namespace ops {

static ge::graphStatus InferShape(gert::InferShapeContext* context) {
    *context->GetOutputShape(0) = {context->GetInputShape(0)->GetDim(0),
                                   context->GetInputShape(1)->GetDim(0)};
    return ge::GRAPH_SUCCESS;
}

class MatmulLeakyRelu : public OpDef {
public:
    explicit MatmulLeakyRelu(const char* name) : OpDef(name) {
        Input("x").ParamType(REQUIRED).DataType({ge::DT_FLOAT16}).Format({ge::FORMAT_ND});
        Input("weight").ParamType(REQUIRED).DataType({ge::DT_FLOAT16}).Format({ge::FORMAT_ND});
        Input("bias").ParamType(OPTIONAL).DataType({ge::DT_FLOAT}).Format({ge::FORMAT_ND});
        Output("y").ParamType(REQUIRED).DataType({ge::DT_FLOAT}).Format({ge::FORMAT_ND});
        Attr("negative_slope").AttrType(OPTIONAL).Float(0.01f);
        SetInferShape(InferShape);
        AICore().SetTiling(optiling::TilingFunc).AddConfig("ascend910b");
    }
};

OP_ADD(MatmulLeakyRelu);

}  // namespace ops
