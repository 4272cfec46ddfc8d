// BEGIN_TILING_DATA_DEF. Each field reports itself, and the farm writes the kernel's struct from that.
#pragma once

#include <cstring>
#include <type_traits>

#include "op_impl.h"

namespace npu_farm {

// `count` is 0 for a field that is no array.
bool report_tiling_struct(const char* name);
bool report_tiling_field(const char* owner, const char* type, const char* name, size_t count);
bool report_tiling_use(const char* op_and_key, const char* name);

// After SetDataPtr, a struct's fields belong in that buffer. They are copied there when it is done with.
void keep_tiling_in(void* buffer, const void* fields, size_t size);
void finish_tiling(const void* fields);

// The name by which the kernel knows a field's type, whatever alias the host code used.
template <typename T>
constexpr const char* tiling_type_name() {
    if constexpr (std::is_enum_v<T>) {
        return tiling_type_name<std::underlying_type_t<T>>();
    } else if constexpr (std::is_class_v<T>) {
        return T::kTilingName;
    } else if constexpr (std::is_same_v<T, bool>) {
        return "bool";
    } else if constexpr (std::is_floating_point_v<T>) {
        return sizeof(T) == sizeof(float) ? "float" : "double";
    } else {
        constexpr const char* names[][4] = {{"uint8_t", "uint16_t", "uint32_t", "uint64_t"},
                                            {"int8_t", "int16_t", "int32_t", "int64_t"}};
        return names[std::is_signed_v<T>][__builtin_ctz(sizeof(T))];
    }
}

}  // namespace npu_farm

namespace optiling {

// Any struct of BEGIN_TILING_DATA_DEF, as a function's parameter. A base class would change its layout.
struct TilingDef {
    static TilingDef& of(const void* fields, size_t size) {
        static std::map<std::pair<const void*, size_t>, TilingDef> views;
        return views[{fields, size}] = {fields, size};
    }
    size_t GetDataSize() const { return size; }
    void SaveToBuffer(void* buffer, size_t capacity) const {
        if (capacity >= size) std::memmove(buffer, fields, size);
    }

    const void* fields;
    size_t size;
};

}  // namespace optiling

#define BEGIN_TILING_DATA_DEF(Name)                                                             \
    class alignas(8) Name {                                                                     \
    public:                                                                                     \
        static constexpr const char* kTilingName = #Name;                                       \
        static inline const bool kReported = npu_farm::report_tiling_struct(#Name);             \
        Name() = default;                                                                       \
        explicit Name(void* buffer) { SetDataPtr(buffer); }                                     \
        ~Name() { npu_farm::finish_tiling(this); }                                              \
        Name(const Name&) = default;                                                            \
        Name& operator=(const Name&) = default;                                                 \
        size_t GetDataSize() const { return sizeof(Name); }                                     \
        void SetDataPtr(void* buffer) { npu_farm::keep_tiling_in(buffer, this, sizeof(Name)); } \
        void SaveToBuffer(void* buffer, size_t capacity) const {                                \
            ::optiling::TilingDef{this, sizeof(Name)}.SaveToBuffer(buffer, capacity);           \
        }                                                                                       \
        operator ::optiling::TilingDef&() const { return ::optiling::TilingDef::of(this, sizeof(Name)); }

#define NPU_FARM_REPORT_FIELD(Type, name, count) \
    static inline const bool name##_reported =   \
        npu_farm::report_tiling_field(kTilingName, npu_farm::tiling_type_name<Type>(), #name, count);

#define TILING_DATA_FIELD_DEF(Type, name)            \
    NPU_FARM_REPORT_FIELD(Type, name, 0)             \
    void set_##name(Type value) { name##_ = value; } \
    Type get_##name() const { return name##_; }      \
    Type name##_{};

#define TILING_DATA_FIELD_DEF_ARR(Type, count, name)                                        \
    NPU_FARM_REPORT_FIELD(Type, name, count)                                                \
    void set_##name(const Type* values) { std::memmove(name##_, values, sizeof(name##_)); } \
    Type* get_##name() { return name##_; }                                                  \
    Type name##_[count] = {};

#define TILING_DATA_FIELD_DEF_STRUCT(Type, name) \
    NPU_FARM_REPORT_FIELD(Type, name, 0)         \
    Type name;

#define END_TILING_DATA_DEF \
    }                       \
    ;

#define REGISTER_TILING_DATA_CLASS(op_and_key, Name)          \
    [[maybe_unused]] static const bool NPU_FARM_UNIQUE_NAME = \
        npu_farm::report_tiling_use(#op_and_key, Name::kTilingName);
