// Template tiling keys: the host packs a kernel's template arguments into its tiling key.
// The farm reads the declaration, unpacks the key, and instantiates the kernel.
#pragma once

#include "op_impl.h"
#include "template_constants.h"

namespace npu_farm {

struct TemplateParameter {
    const char* kind;
    uint32_t bits;
    std::vector<uint64_t> values;  // for an unsigned number: a mode, then ranges and single values

    template <typename... Values>
    TemplateParameter(const char* kind_of_value, uint32_t width, Values... given)
        : kind(kind_of_value), bits(width), values{static_cast<uint64_t>(given)...} {}
};

using TemplateParameters = std::vector<TemplateParameter>;

TemplateParameters report_template(const char* op, TemplateParameters parameters);
uint64_t pack_tiling_key(const TemplateParameters& parameters, const std::vector<uint64_t>& arguments);

// In braces, a list of these may end in a comma.
struct TemplateArgument {
    template <typename T>
    TemplateArgument(T given) : value(static_cast<uint64_t>(given)) {}
    operator uint64_t() const { return value; }

    uint64_t value;
};

inline std::vector<uint64_t> template_arguments(std::initializer_list<TemplateArgument> arguments) {
    return {arguments.begin(), arguments.end()};
}

}  // namespace npu_farm

#define ASCENDC_TPL_DTYPE_DECL(name, ...) npu_farm::TemplateParameter("number", 8, __VA_ARGS__)
#define ASCENDC_TPL_FORMAT_DECL(name, ...) npu_farm::TemplateParameter("number", 8, __VA_ARGS__)
#define ASCENDC_TPL_KERNEL_TYPE_DECL(name, ...) npu_farm::TemplateParameter("number", 8, __VA_ARGS__)
#define ASCENDC_TPL_BOOL_DECL(name, ...) npu_farm::TemplateParameter("number", 1, __VA_ARGS__)
#define ASCENDC_TPL_DATATYPE_DECL(name, ...) npu_farm::TemplateParameter("type", 8, __VA_ARGS__)
#define ASCENDC_TPL_UINT_DECL(name, bits, ...) npu_farm::TemplateParameter("listed", bits, __VA_ARGS__)

#define ASCENDC_TPL_ARGS_DECL(op, ...)                                \
    static const npu_farm::TemplateParameters g_tilingDeclareParams = \
        npu_farm::report_template(#op, {__VA_ARGS__})
// It lists the combinations to build ahead of time. The farm builds each when a call needs it.
#define ASCENDC_TPL_SEL(...) static_assert(true)

#define GET_TPL_TILING_KEY(...) \
    npu_farm::pack_tiling_key(g_tilingDeclareParams, npu_farm::template_arguments({__VA_ARGS__}))
#define ASCENDC_TPL_SEL_PARAM(context, ...) (context)->SetTilingKey(GET_TPL_TILING_KEY(__VA_ARGS__))
