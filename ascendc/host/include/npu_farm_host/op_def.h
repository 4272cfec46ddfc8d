// OpDef: an operator's inputs, outputs, attributes and types. It only records what it is given.
#pragma once

#include <list>

#include "op_impl.h"

namespace ops {

enum Option { IGNORE, OPTIONAL, REQUIRED, DYNAMIC, VIRTUAL };
enum class FollowType { ALL, DTYPE, FORMAT, SHAPE, INVALID_TYPE };
enum class DependScope { ALL, TILING, INVALID_SCOPE };
enum class FormatCheckOption { DEFAULT, STRICT, MAX };
enum class ScalarType {
    UINT64,
    INT64,
    UINT32,
    INT32,
    UINT16,
    INT16,
    UINT8,
    INT8,
    FLOAT32,
    FLOAT16,
    INVALID_DTYPE
};

struct ScalarVar {
    double value = 0;
    ScalarVar() = default;
    template <typename T>
    ScalarVar(ScalarType, T number) : value(static_cast<double>(number)) {}
};

struct OpParamDef {
    std::string name, dtype_follows;
    Option option = REQUIRED;
    std::vector<ge::DataType> dtypes;
    std::vector<ge::Format> formats;
    bool any_dtype = false, any_format = false;  // its list combines freely with those of other parameters
    bool value_is_read = false, shape_is_computed = false;
    std::vector<ScalarVar> initial_values;

    OpParamDef& ParamType(Option given);
    OpParamDef& DataType(std::vector<ge::DataType> given);
    OpParamDef& DataTypeList(std::vector<ge::DataType> given);
    OpParamDef& Format(std::vector<ge::Format> given);
    OpParamDef& FormatList(std::vector<ge::Format> given);
    OpParamDef& Follow(const char* other, FollowType what = FollowType::ALL);
    OpParamDef& ValueDepend(Option given, DependScope scope = DependScope::ALL);
    OpParamDef& OutputShapeDependOnCompute();
    OpParamDef& InitValue(const std::vector<ScalarVar>& values);
    OpParamDef& InitValue(const ScalarVar& value) { return InitValue(std::vector<ScalarVar>(1, value)); }
    OpParamDef& InitValue(uint64_t value) { return InitValue(ScalarVar(ScalarType::UINT64, value)); }
    OpParamDef& UnknownShapeFormat(std::vector<ge::Format>) { return *this; }
    OpParamDef& DataTypeForBinQuery(std::vector<ge::DataType>) { return *this; }
    OpParamDef& FormatForBinQuery(std::vector<ge::Format>) { return *this; }
    NPU_FARM_IGNORED(OpParamDef, AutoContiguous)
    NPU_FARM_IGNORED(OpParamDef, IgnoreContiguous)
    NPU_FARM_IGNORED(OpParamDef, Scalar)
    NPU_FARM_IGNORED(OpParamDef, ScalarList)
    NPU_FARM_IGNORED(OpParamDef, To)
    NPU_FARM_IGNORED(OpParamDef, Version)
    NPU_FARM_IGNORED(OpParamDef, Comment)
};

struct OpAttrDef {
    std::string name, kind, default_json = "null";

    OpAttrDef& Bool() { return of_kind("bool"); }
    OpAttrDef& Int() { return of_kind("int"); }
    OpAttrDef& Float() { return of_kind("float"); }
    OpAttrDef& String() { return of_kind("string"); }
    OpAttrDef& ListBool() { return of_kind("list_bool"); }
    OpAttrDef& ListInt() { return of_kind("list_int"); }
    OpAttrDef& ListFloat() { return of_kind("list_float"); }
    OpAttrDef& ListListInt() { return of_kind("list_list_int"); }
    OpAttrDef& Bool(bool value);
    OpAttrDef& Int(int64_t value);
    OpAttrDef& Float(float value);
    OpAttrDef& String(const char* value);
    OpAttrDef& ListBool(std::vector<bool> value);
    OpAttrDef& ListInt(std::vector<int64_t> value);
    OpAttrDef& ListFloat(std::vector<float> value);
    OpAttrDef& ListListInt(std::vector<std::vector<int64_t>> value);
    NPU_FARM_IGNORED(OpAttrDef, AttrType)
    NPU_FARM_IGNORED(OpAttrDef, Version)
    NPU_FARM_IGNORED(OpAttrDef, Comment)

private:
    OpAttrDef& of_kind(const char* given);
};

// A chip's configuration may replace parameters of the operator, by name.
struct OpAICoreConfig {
    std::list<OpParamDef> inputs, outputs;
    std::map<std::string, std::string> extended;

    OpAICoreConfig();
    explicit OpAICoreConfig(const char* /*soc*/) : OpAICoreConfig() {}
    OpParamDef& Input(const char* name);
    OpParamDef& Output(const char* name);
    OpAICoreConfig& ExtendCfgInfo(const char* key, const char* value);
    NPU_FARM_IGNORED(OpAICoreConfig, DynamicCompileStaticFlag)
    NPU_FARM_IGNORED(OpAICoreConfig, DynamicFormatFlag)
    NPU_FARM_IGNORED(OpAICoreConfig, DynamicRankSupportFlag)
    NPU_FARM_IGNORED(OpAICoreConfig, DynamicShapeSupportFlag)
    NPU_FARM_IGNORED(OpAICoreConfig, NeedCheckSupportFlag)
    NPU_FARM_IGNORED(OpAICoreConfig, PrecisionReduceFlag)
};

struct OpAICoreDef {
    std::string op;
    std::map<std::string, OpAICoreConfig> configs;

    OpAICoreDef& SetTiling(gert::OpImplRegisterV2::TilingKernelFunc function);
    OpAICoreDef& AddConfig(const char* soc);
    OpAICoreDef& AddConfig(const char* soc, const OpAICoreConfig& config);
    NPU_FARM_IGNORED(OpAICoreDef, SetCheckSupport)
    NPU_FARM_IGNORED(OpAICoreDef, SetOpSelectFormat)
    NPU_FARM_IGNORED(OpAICoreDef, SetOpSupportInfo)
    NPU_FARM_IGNORED(OpAICoreDef, SetOpSpecInfo)
    NPU_FARM_IGNORED(OpAICoreDef, SetParamGeneralize)
    NPU_FARM_IGNORED(OpAICoreDef, LaunchWithZeroEleOutputTensors)
};

class OpDef {
public:
    explicit OpDef(const char* op);
    OpParamDef& Input(const char* name) { return parameters_.Input(name); }
    OpParamDef& Output(const char* name) { return parameters_.Output(name); }
    OpAttrDef& Attr(const char* name);
    OpAICoreDef& AICore() { return core_; }
    OpDef& SetInferShape(gert::OpImplRegisterV2::InferShapeKernelFunc function);
    NPU_FARM_IGNORED(OpDef, SetInferDataType)
    NPU_FARM_IGNORED(OpDef, SetInferShapeRange)
    NPU_FARM_IGNORED(OpDef, FormatMatchMode)
    NPU_FARM_IGNORED(OpDef, EnableFallBack)
    NPU_FARM_IGNORED(OpDef, Comment)

    // Keeps the definition for the farm to read.
    bool Register() const;

private:
    OpAICoreConfig parameters_;
    std::list<OpAttrDef> attrs_;
    OpAICoreDef core_;
};

}  // namespace ops

#define OP_ADD(op, ...) [[maybe_unused]] static const bool NPU_FARM_UNIQUE_NAME = op(#op).Register()
