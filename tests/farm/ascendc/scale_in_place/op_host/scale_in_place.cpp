#include "../op_kernel/scale_in_place_tiling.h"
#include "register/op_def_registry.h"

static ge::graphStatus Tile(gert::TilingContext* context) {
    auto* tiling = context->GetTilingData<ScaleTiling>();
    tiling->count = context->GetInputShape(0)->GetStorageShape().GetShapeSize();
    tiling->factor = *context->GetAttrs()->GetFloat(0);
    const size_t terms = context->GetIrInputInstanceInfo(1)->GetInstanceNum();
    ASCENDC_TPL_SEL_PARAM(context, context->GetInputDesc(0)->GetDataType(), terms);
    return context->SetBlockDim(1);
}

IMPL_OP_OPTILING(ScaleInPlace).Tiling(Tile);

namespace ops {
struct ScaleInPlace : OpDef {
    explicit ScaleInPlace(const char* name) : OpDef(name) {
        Input("total").DataTypeList({ge::DT_FLOAT, ge::DT_FLOAT16});
        Input("terms").ParamType(DYNAMIC).Follow("total");
        Output("total").Follow("total");
        Attr("factor").AttrType(OPTIONAL).Float(2);
        AICore().AddConfig("ascend910b");
    }
};
OP_ADD(ScaleInPlace);
}  // namespace ops
