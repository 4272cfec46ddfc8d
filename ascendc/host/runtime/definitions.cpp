// Records what OpDef, the tiling macros and template tiling keys are given, and describes it to the farm.
#include "json.h"
#include "npu_farm_host.h"

namespace npu_farm {
namespace {

struct TilingStruct {
    std::string name;
    std::vector<std::string> field_names;
    std::vector<Json> fields;
};

struct Registry {
    std::map<std::string, Implementation> implementations;
    std::map<std::string, JsonObject> definitions;
    std::vector<TilingStruct> structs;  // in the order of their definitions
    std::map<std::string, std::string> struct_uses;
    std::map<std::string, TemplateParameters> templates;
};

Registry& registry() {
    static Registry instance;
    return instance;
}

template <typename Items>
typename Items::value_type& named(Items& items, const char* name) {
    for (auto& item : items) {
        if (item.name == name) return item;
    }
    items.emplace_back().name = name;
    return items.back();
}

Json describe(const std::list<ops::OpParamDef>& parameters) {
    std::vector<Json> described;
    for (const auto& parameter : parameters) {
        std::vector<double> initial;
        for (const auto& scalar : parameter.initial_values) initial.push_back(scalar.value);
        described.push_back(JsonObject()
                                .add("name", parameter.name)
                                .add("optional", parameter.option == ops::OPTIONAL)
                                .add("is_list", parameter.option == ops::DYNAMIC)
                                .add("dtypes", parameter.dtypes)
                                .add("formats", parameter.formats)
                                .add("any_dtype", parameter.any_dtype)
                                .add("any_format", parameter.any_format)
                                .add("dtype_follows", parameter.dtype_follows)
                                .add("value_is_read", parameter.value_is_read)
                                .add("shape_is_computed", parameter.shape_is_computed)
                                .add("initial_values", initial)
                                .json());
    }
    return to_json(described);
}

Json describe(const ops::OpAICoreConfig& config) {
    JsonObject extended;
    for (const auto& [key, value] : config.extended) extended.add(key, value);
    return JsonObject()
        .add("inputs", describe(config.inputs))
        .add("outputs", describe(config.outputs))
        .add("extended", extended.json())
        .json();
}

// The values that a "listed" parameter may have. The key holds a position among them.
std::vector<uint64_t> listed_values(const TemplateParameter& parameter) {
    const auto& given = parameter.values;
    std::vector<uint64_t> values;
    size_t next = 1;
    if (given.at(0) != ASCENDC_TPL_UI_LIST) {
        for (next = 2; next < 2 + 2 * given.at(1); next += 2) {
            for (uint64_t value = given.at(next); value <= given.at(next + 1); ++value)
                values.push_back(value);
        }
    }
    values.insert(values.end(), given.begin() + next, given.end());
    return values;
}

bool is_listed(const TemplateParameter& parameter) { return std::strcmp(parameter.kind, "listed") == 0; }

Json describe(const TemplateParameters& parameters) {
    std::vector<Json> described;
    for (const auto& parameter : parameters) {
        described.push_back(
            JsonObject()
                .add("is_type", std::strcmp(parameter.kind, "type") == 0)
                .add("bits", parameter.bits)
                .add("listed", is_listed(parameter) ? parameter.values : std::vector<uint64_t>())
                .json());
    }
    return to_json(described);
}

}  // namespace

Implementation& implementation_of(const std::string& op) { return registry().implementations[op]; }

bool report_tiling_struct(const char* name) {
    named(registry().structs, name);
    return true;
}

bool report_tiling_field(const char* owner, const char* type, const char* name, size_t count) {
    TilingStruct& found = named(registry().structs, owner);
    if (std::count(found.field_names.begin(), found.field_names.end(), name) == 0) {
        found.field_names.push_back(name);
        found.fields.push_back(JsonObject().add("type", type).add("name", name).add("count", count).json());
    }
    return true;
}

bool report_tiling_use(const char* op_and_key, const char* name) {
    registry().struct_uses[op_and_key] = name;
    return true;
}

TemplateParameters report_template(const char* op, TemplateParameters parameters) {
    for (auto& parameter : parameters) {
        if (is_listed(parameter)) parameter.values = listed_values(parameter);
    }
    return registry().templates[op] = parameters;
}

uint64_t pack_tiling_key(const TemplateParameters& parameters, const std::vector<uint64_t>& arguments) {
    if (arguments.size() != parameters.size()) {
        throw std::invalid_argument("GET_TPL_TILING_KEY got " + std::to_string(arguments.size()) +
                                    " arguments, and ASCENDC_TPL_ARGS_DECL declares " +
                                    std::to_string(parameters.size()));
    }
    uint64_t key = 0;
    for (size_t index = parameters.size(); index-- > 0;) {
        const auto& values = parameters[index].values;
        uint64_t field = arguments[index];
        if (is_listed(parameters[index])) {
            field = std::find(values.begin(), values.end(), field) - values.begin();
            if (field == values.size()) {
                throw std::invalid_argument("GET_TPL_TILING_KEY got " + std::to_string(arguments[index]) +
                                            ", which ASCENDC_TPL_ARGS_DECL does not allow in that place");
            }
        }
        key = key << parameters[index].bits | field;
    }
    return key;
}

extern "C" const char* npu_farm_describe(const char* op) {
    static std::string answer;
    const Implementation& implementation = implementation_of(op);
    JsonObject structs, uses, templates;
    for (const auto& one : registry().structs) structs.add(one.name, one.fields);
    for (const auto& [op_and_key, name] : registry().struct_uses) uses.add(op_and_key, name);
    for (const auto& [name, parameters] : registry().templates) templates.add(name, describe(parameters));
    const auto& read = implementation.reads_values_of;
    answer = JsonObject(registry().definitions[op])
                 .add("has_tiling", implementation.tiling != nullptr)
                 .add("infers_shapes", implementation.infer_shape != nullptr)
                 .add("reads_values_of", std::vector<int32_t>(read.begin(), read.end()))
                 .add("structs", structs.json())
                 .add("struct_uses", uses.json())
                 .add("templates", templates.json())
                 .json()
                 .text;
    return answer.c_str();
}

}  // namespace npu_farm

namespace ops {

using npu_farm::named;
using npu_farm::to_json;

OpParamDef& OpParamDef::ParamType(Option given) {
    option = given;
    return *this;
}

OpParamDef& OpParamDef::DataType(std::vector<ge::DataType> given) {
    dtypes = std::move(given);
    return *this;
}

OpParamDef& OpParamDef::DataTypeList(std::vector<ge::DataType> given) {
    any_dtype = true;
    return DataType(std::move(given));
}

OpParamDef& OpParamDef::Format(std::vector<ge::Format> given) {
    formats = std::move(given);
    return *this;
}

OpParamDef& OpParamDef::FormatList(std::vector<ge::Format> given) {
    any_format = true;
    return Format(std::move(given));
}

OpParamDef& OpParamDef::Follow(const char* other, FollowType what) {
    if (what == FollowType::ALL || what == FollowType::DTYPE) dtype_follows = other;
    return *this;
}

OpParamDef& OpParamDef::ValueDepend(Option given, DependScope) {
    value_is_read = given != IGNORE;
    return *this;
}

OpParamDef& OpParamDef::OutputShapeDependOnCompute() {
    shape_is_computed = true;
    return *this;
}

OpParamDef& OpParamDef::InitValue(const std::vector<ScalarVar>& values) {
    initial_values = values;
    return *this;
}

OpAttrDef& OpAttrDef::of_kind(const char* given) {
    kind = given;
    return *this;
}

#define WITH_DEFAULT(Kind, Type)             \
    OpAttrDef& OpAttrDef::Kind(Type value) { \
        default_json = to_json(value).text;  \
        return Kind();                       \
    }
WITH_DEFAULT(Bool, bool)
WITH_DEFAULT(Int, int64_t)
WITH_DEFAULT(Float, float)
WITH_DEFAULT(String, const char*)
WITH_DEFAULT(ListBool, std::vector<bool>)
WITH_DEFAULT(ListInt, std::vector<int64_t>)
WITH_DEFAULT(ListFloat, std::vector<float>)
WITH_DEFAULT(ListListInt, std::vector<std::vector<int64_t>>)

OpAICoreConfig::OpAICoreConfig() = default;
OpParamDef& OpAICoreConfig::Input(const char* name) { return named(inputs, name); }
OpParamDef& OpAICoreConfig::Output(const char* name) { return named(outputs, name); }

OpAICoreConfig& OpAICoreConfig::ExtendCfgInfo(const char* key, const char* value) {
    extended[key] = value;
    return *this;
}

OpAICoreDef& OpAICoreDef::SetTiling(gert::OpImplRegisterV2::TilingKernelFunc function) {
    npu_farm::implementation_of(op).tiling = function;
    return *this;
}

OpAICoreDef& OpAICoreDef::AddConfig(const char* soc) { return AddConfig(soc, OpAICoreConfig()); }

OpAICoreDef& OpAICoreDef::AddConfig(const char* soc, const OpAICoreConfig& config) {
    configs[soc] = config;
    return *this;
}

OpDef::OpDef(const char* op) { core_.op = op; }
OpAttrDef& OpDef::Attr(const char* name) { return named(attrs_, name); }

OpDef& OpDef::SetInferShape(gert::OpImplRegisterV2::InferShapeKernelFunc function) {
    npu_farm::implementation_of(core_.op).infer_shape = function;
    return *this;
}

bool OpDef::Register() const {
    using npu_farm::Json;
    using npu_farm::JsonObject;
    std::vector<Json> attrs;
    for (const auto& attr : attrs_) {
        attrs.push_back(JsonObject()
                            .add("name", attr.name)
                            .add("kind", attr.kind)
                            .add("default", Json{attr.default_json})
                            .json());
    }
    JsonObject configs;
    for (const auto& [soc, config] : core_.configs) configs.add(soc, npu_farm::describe(config));
    npu_farm::registry().definitions[core_.op] = JsonObject()
                                                     .add("parameters", npu_farm::describe(parameters_))
                                                     .add("attrs", attrs)
                                                     .add("configs", configs.json());
    return true;
}

}  // namespace ops
