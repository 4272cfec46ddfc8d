// REG_OP: an operator's prototype for graphs. OpDef says the same, so this is read and dropped.
#pragma once

#include "shapes.h"

namespace npu_farm {
struct Prototype {
    constexpr Prototype Next() const { return *this; }
};
}  // namespace npu_farm

namespace ge {

// Functions that ask whether a call is supported take these. They are compiled, and never called.
class TensorDesc {
public:
    Shape GetShape() const;
    Shape GetOriginShape() const;
    DataType GetDataType() const;
    Format GetFormat() const;
};

class Operator {
public:
    TensorDesc GetInputDesc(const std::string& name) const;
    TensorDesc GetInputDesc(uint32_t index) const;
    TensorDesc GetInputDescByName(const char* name) const;
    TensorDesc GetOutputDesc(uint32_t index) const;
    TensorDesc GetOutputDescByName(const char* name) const;
    template <typename T>
    graphStatus GetAttr(const std::string&, T&) const {
        return GRAPH_FAILED;
    }
};

}  // namespace ge

#define REG_OP(op) \
    [[maybe_unused]] constexpr npu_farm::Prototype npu_farm_prototype_##op = npu_farm::Prototype()
#define INPUT(name, types) Next()
#define OPTIONAL_INPUT(name, types) Next()
#define DYNAMIC_INPUT(name, types) Next()
#define OUTPUT(name, types) Next()
#define DYNAMIC_OUTPUT(name, types) Next()
#define ATTR(name, type, ...) Next()
#define REQUIRED_ATTR(name, type) Next()
#define DATATYPE(name, types) Next()
#define OP_END_FACTORY_REG(op) Next();
