// What tiling functions and shape inference are given.
#pragma once

#include <cstring>

#include "attributes.h"
#include "platform.h"
#include "shapes.h"

namespace gert {

// Where the tensors of one parameter lie among all the tensors: none if it is absent, many for a list.
struct AnchorInstanceInfo {
    size_t start = 0, count = 0;
    size_t GetInstanceStart() const { return start; }
    size_t GetInstanceNum() const { return count; }
};

struct TilingData {
    void* data = nullptr;
    size_t capacity = 0, size = 0;
    void* GetData() const { return data; }
    size_t GetCapacity() const { return capacity; }
    size_t GetDataSize() const { return size; }
    void SetDataSize(size_t bytes) { size = bytes; }
    template <typename T>
    ge::graphStatus Append(const T* items, size_t count) {
        if (size + count * sizeof(T) > capacity) return ge::GRAPH_FAILED;
        std::memcpy(static_cast<char*>(data) + size, items, count * sizeof(T));
        size += count * sizeof(T);
        return ge::GRAPH_SUCCESS;
    }
    template <typename T>
    ge::graphStatus Append(const T& item) {
        return Append(&item, 1);
    }
};

}  // namespace gert

namespace npu_farm {

// The inputs, or the outputs, of a call.
struct Operands {
    std::vector<gert::Tensor> tensors;
    std::vector<gert::AnchorInstanceInfo> parameters;
    gert::Tensor* at(size_t index);
    gert::Tensor* of(size_t parameter, size_t member = 0);
    const gert::AnchorInstanceInfo* instances(size_t parameter) const;
};

struct Call {
    std::string op;
    Operands inputs, outputs;
    gert::RuntimeAttrs attrs;
    void* compile_info = nullptr;
    gert::TilingData tiling;
    std::vector<size_t> workspaces;
    uint64_t tiling_key = 0;
    uint32_t blocks = 0;
    bool clears_outputs = false;
};

inline gert::StorageShape* shapes_of(gert::Tensor* tensor) { return tensor ? &tensor->shape : nullptr; }
inline gert::Shape* shape_of(gert::Tensor* tensor) {
    return tensor ? &tensor->shape.MutableOriginShape() : nullptr;
}
inline ge::DataType dtype_of(gert::Tensor* tensor) { return tensor ? tensor->dtype : ge::DT_UNDEFINED; }

}  // namespace npu_farm

// The four ways to name an input: among all tensors, or by its required, optional or dynamic parameter.
#define NPU_FARM_INPUT_GETTERS(Result, What, convert)                                              \
    Result GetInput##What(size_t index) const { return convert(call_->inputs.at(index)); }         \
    Result GetRequiredInput##What(size_t index) const { return convert(call_->inputs.of(index)); } \
    Result GetOptionalInput##What(size_t index) const { return convert(call_->inputs.of(index)); } \
    Result GetDynamicInput##What(size_t index, size_t member) const {                              \
        return convert(call_->inputs.of(index, member));                                           \
    }

namespace gert {

class ComputeNodeInfo {
public:
    explicit ComputeNodeInfo(npu_farm::Call* call) : call_(call) {}
    const char* GetNodeType() const { return call_->op.c_str(); }
    const char* GetNodeName() const { return call_->op.c_str(); }
    const RuntimeAttrs* GetAttrs() const { return &call_->attrs; }
    size_t GetInputsNum() const { return call_->inputs.tensors.size(); }
    size_t GetOutputsNum() const { return call_->outputs.tensors.size(); }
    size_t GetIrInputsNum() const { return call_->inputs.parameters.size(); }
    size_t GetIrOutputsNum() const { return call_->outputs.parameters.size(); }
    const AnchorInstanceInfo* GetInputInstanceInfo(size_t index) const {
        return call_->inputs.instances(index);
    }
    const AnchorInstanceInfo* GetOutputInstanceInfo(size_t index) const {
        return call_->outputs.instances(index);
    }
    const CompileTimeTensorDesc* GetInputTdInfo(size_t index) const { return call_->inputs.at(index); }
    const CompileTimeTensorDesc* GetOutputTdInfo(size_t index) const { return call_->outputs.at(index); }

protected:
    npu_farm::Call* call_;
};

class ExtendedKernelContext : public ComputeNodeInfo {
public:
    using ComputeNodeInfo::ComputeNodeInfo;
    NPU_FARM_INPUT_GETTERS(const CompileTimeTensorDesc*, Desc, )
    NPU_FARM_INPUT_GETTERS(const Tensor*, Tensor, )
    const CompileTimeTensorDesc* GetOutputDesc(size_t index) const { return GetOutputTdInfo(index); }
    const ComputeNodeInfo* GetComputeNodeInfo() const { return this; }
    size_t GetComputeNodeInputNum() const { return GetInputsNum(); }
    size_t GetComputeNodeOutputNum() const { return GetOutputsNum(); }
    const AnchorInstanceInfo* GetIrInputInstanceInfo(size_t index) const {
        return GetInputInstanceInfo(index);
    }
    const AnchorInstanceInfo* GetIrOutputInstanceInfo(size_t index) const {
        return GetOutputInstanceInfo(index);
    }
};

class TilingParseContext : public ExtendedKernelContext {
public:
    using ExtendedKernelContext::ExtendedKernelContext;
    fe::PlatFormInfos* GetPlatformInfo() const { return &npu_farm::platform(); }
    const char* GetCompiledJson() const { return "{}"; }
    template <typename T>
    T* GetCompiledInfo() const {
        return static_cast<T*>(call_->compile_info);
    }
};

class TilingContext : public ExtendedKernelContext {
public:
    using ExtendedKernelContext::ExtendedKernelContext;
    NPU_FARM_INPUT_GETTERS(const StorageShape*, Shape, npu_farm::shapes_of)
    const StorageShape* GetOutputShape(size_t index) const {
        return npu_farm::shapes_of(call_->outputs.at(index));
    }
    // Inputs are made contiguous before they reach an operator.
    bool InputIsView(size_t) const { return false; }
    const Stride* GetInputStride(size_t) const { return nullptr; }

    fe::PlatFormInfos* GetPlatformInfo() const { return &npu_farm::platform(); }
    int32_t GetDeterministic() const { return 0; }
    int32_t GetDeterministicLevel() const { return 0; }
    template <typename T = void>
    const T* GetCompileInfo() const {
        return static_cast<const T*>(call_->compile_info);
    }

    TilingData* GetRawTilingData() const { return &call_->tiling; }
    template <typename T>
    T* GetTilingData() const {
        if (sizeof(T) > call_->tiling.capacity) return nullptr;
        call_->tiling.size = sizeof(T);
        return static_cast<T*>(call_->tiling.data);
    }
    size_t* GetWorkspaceSizes(size_t count) const;
    size_t GetWorkspaceNum() const { return call_->workspaces.size(); }

    uint64_t GetTilingKey() const { return call_->tiling_key; }
    uint32_t GetBlockDim() const { return call_->blocks; }
    ge::graphStatus SetTilingKey(uint64_t key) { return set(call_->tiling_key, key); }
    ge::graphStatus SetBlockDim(uint32_t blocks) { return set(call_->blocks, blocks); }
    ge::graphStatus SetSimdNumBlocks(uint32_t blocks) { return SetBlockDim(blocks); }
    ge::graphStatus SetNeedAtomic(bool needed) { return set(call_->clears_outputs, needed); }
    // These change nothing on the simulator.
    ge::graphStatus SetScheduleMode(uint32_t) { return ge::GRAPH_SUCCESS; }
    ge::graphStatus SetLocalMemorySize(uint32_t) { return ge::GRAPH_SUCCESS; }
    ge::graphStatus SetDynUBufSize(uint32_t) { return ge::GRAPH_SUCCESS; }
    ge::graphStatus SetAicpuBlockDim(uint32_t) { return ge::GRAPH_SUCCESS; }
    ge::graphStatus SetTilingCond(int32_t) { return ge::GRAPH_SUCCESS; }

private:
    template <typename T>
    static ge::graphStatus set(T& field, T value) {
        field = value;
        return ge::GRAPH_SUCCESS;
    }
};

class InferShapeContext : public ExtendedKernelContext {
public:
    using ExtendedKernelContext::ExtendedKernelContext;
    NPU_FARM_INPUT_GETTERS(const Shape*, Shape, npu_farm::shape_of)
    Shape* GetOutputShape(size_t index) const { return npu_farm::shape_of(call_->outputs.at(index)); }
};

// Functions that take the last two contexts are compiled, and never called.
class InferDataTypeContext : public ExtendedKernelContext {
public:
    NPU_FARM_INPUT_GETTERS(ge::DataType, DataType, npu_farm::dtype_of)
    ge::DataType GetOutputDataType(size_t index) const {
        return npu_farm::dtype_of(call_->outputs.at(index));
    }
    ge::graphStatus SetOutputDataType(size_t index, ge::DataType dtype);
};

class InferShapeRangeContext : public ExtendedKernelContext {
public:
    const Range<Shape>* GetInputShapeRange(size_t index) const;
    const Range<Shape>* GetOptionalInputShapeRange(size_t index) const;
    const Range<Shape>* GetDynamicInputShapeRange(size_t index, size_t member) const;
    const Range<Tensor>* GetInputTensorRange(size_t index) const;
    Range<Shape>* GetOutputShapeRange(size_t index);
};

}  // namespace gert

#undef NPU_FARM_INPUT_GETTERS
