// IMPL_OP and its kin: how an operator registers its tiling and its shape inference.
#pragma once

#include <set>

#include "contexts.h"

#define NPU_FARM_JOIN_EXPANDED(first, second) first##second
#define NPU_FARM_JOIN(first, second) NPU_FARM_JOIN_EXPANDED(first, second)
#define NPU_FARM_UNIQUE_NAME NPU_FARM_JOIN(npu_farm_registered_, __COUNTER__)

// A chained setter for something that matters only to the real toolkit.
#define NPU_FARM_IGNORED(Class, Setter) \
    template <typename... Arguments>    \
    Class& Setter(Arguments&&...) {     \
        return *this;                   \
    }

namespace npu_farm {

struct Implementation {
    ge::graphStatus (*tiling)(gert::TilingContext*) = nullptr;
    ge::graphStatus (*parse)(gert::TilingParseContext*) = nullptr;
    ge::graphStatus (*infer_shape)(gert::InferShapeContext*) = nullptr;
    void* (*new_compile_info)() = nullptr;
    std::set<int32_t> reads_values_of;  // positions of inputs
};

Implementation& implementation_of(const std::string& op);

}  // namespace npu_farm

namespace gert {

enum TilingPlacement { TILING_ON_HOST, TILING_ON_AICPU };

class OpImplRegisterV2 {
public:
    using TilingKernelFunc = decltype(npu_farm::Implementation::tiling);
    using TilingParseFunc = decltype(npu_farm::Implementation::parse);
    using InferShapeKernelFunc = decltype(npu_farm::Implementation::infer_shape);
    using InferDataTypeKernelFunc = ge::graphStatus (*)(InferDataTypeContext*);

    explicit OpImplRegisterV2(const char* op) : registered_(&npu_farm::implementation_of(op)) {}
    OpImplRegisterV2& Tiling(TilingKernelFunc function, size_t /*max_size*/ = 0) {
        registered_->tiling = function;
        return *this;
    }
    template <typename CompileInfo>
    OpImplRegisterV2& TilingParse(TilingParseFunc function) {
        registered_->parse = function;
        registered_->new_compile_info = []() -> void* { return new CompileInfo(); };
        return *this;
    }
    OpImplRegisterV2& InferShape(InferShapeKernelFunc function) {
        registered_->infer_shape = function;
        return *this;
    }
    OpImplRegisterV2& InputsDataDependency(std::initializer_list<int32_t> inputs) {
        registered_->reads_values_of.insert(inputs);
        return *this;
    }
    OpImplRegisterV2& TilingInputsDataDependency(std::initializer_list<int32_t> inputs,
                                                 std::initializer_list<TilingPlacement> = {}) {
        return InputsDataDependency(inputs);
    }
    OpImplRegisterV2& OutputShapeDependOnCompute(std::initializer_list<int32_t>) { return *this; }
    NPU_FARM_IGNORED(OpImplRegisterV2, InferDataType)
    NPU_FARM_IGNORED(OpImplRegisterV2, InferShapeRange)
    NPU_FARM_IGNORED(OpImplRegisterV2, InferOutDataTypeSameWithFirstInput)
    NPU_FARM_IGNORED(OpImplRegisterV2, GenSimplifiedKey)
    NPU_FARM_IGNORED(OpImplRegisterV2, PrivateAttr)

private:
    npu_farm::Implementation* registered_;
};

using OpImplKernelRegistry = OpImplRegisterV2;

}  // namespace gert

#define IMPL_OP(op) \
    [[maybe_unused]] static gert::OpImplRegisterV2 NPU_FARM_UNIQUE_NAME = gert::OpImplRegisterV2(#op)
#define IMPL_OP_OPTILING(op) IMPL_OP(op)
#define IMPL_OP_INFERSHAPE(op) IMPL_OP(op)
