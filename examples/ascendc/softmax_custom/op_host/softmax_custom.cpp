// Softmax along the last axis: its definition, its shape inference and its tiling.
#include <algorithm>

#include "register/op_def_registry.h"
#include "softmax_custom_tiling.h"
#include "tiling/platform/platform_ascendc.h"

namespace optiling {

constexpr uint32_t TILE_LENGTH = 6144;
constexpr uint32_t LANES = 64;                // float32 elements in one repeat of a vector instruction
constexpr uint32_t LONGEST_SHORT_ROW = 1984;  // a stride between repeats is at most 255 blocks

static uint32_t CeilDiv(uint32_t value, uint32_t divisor) { return (value + divisor - 1) / divisor; }

static ge::graphStatus TilingFunc(gert::TilingContext* context) {
    const gert::Shape& shape = context->GetInputShape(0)->GetStorageShape();
    const int64_t last = shape.GetDimNum() - 1;
    const int64_t dim = *context->GetAttrs()->GetInt(0);
    if (dim != -1 && dim != last) return ge::GRAPH_FAILED;

    const uint32_t columns = shape.GetDim(last);
    const uint32_t rows = shape.GetShapeSize() / columns;
    const uint32_t cores = platform_ascendc::PlatformAscendC(context->GetPlatformInfo()).GetCoreNumAiv();
    const uint32_t rowsPerTile =
        columns > LONGEST_SHORT_ROW ? 0 : TILE_LENGTH / (CeilDiv(columns, LANES) * LANES);
    const uint32_t rowsPerCore = std::max(CeilDiv(rows, cores), rowsPerTile);
    context->SetBlockDim(CeilDiv(rows, rowsPerCore));

    SoftmaxCustomTilingData tiling;
    tiling.set_rows(rows);
    tiling.set_columns(columns);
    tiling.set_rowsPerCore(rowsPerCore);
    tiling.set_tileLength(TILE_LENGTH);
    tiling.set_rowsPerTile(rowsPerTile);
    tiling.SaveToBuffer(context->GetRawTilingData()->GetData(), context->GetRawTilingData()->GetCapacity());
    context->GetRawTilingData()->SetDataSize(tiling.GetDataSize());
    context->GetWorkspaceSizes(1)[0] = 0;
    return ge::GRAPH_SUCCESS;
}

}  // namespace optiling

namespace ops {

static ge::graphStatus InferShape(gert::InferShapeContext* context) {
    *context->GetOutputShape(0) = *context->GetInputShape(0);
    return ge::GRAPH_SUCCESS;
}

class SoftmaxCustom : public OpDef {
public:
    explicit SoftmaxCustom(const char* name) : OpDef(name) {
        Input("x").ParamType(REQUIRED).DataType({ge::DT_FLOAT16, ge::DT_FLOAT}).FormatList({ge::FORMAT_ND});
        Output("y").ParamType(REQUIRED).DataType({ge::DT_FLOAT16, ge::DT_FLOAT}).FormatList({ge::FORMAT_ND});
        Attr("dim").AttrType(OPTIONAL).Int(-1);
        SetInferShape(InferShape);
        AICore().SetTiling(optiling::TilingFunc).AddConfig("ascend910b");
    }
};

OP_ADD(SoftmaxCustom);

}  // namespace ops
