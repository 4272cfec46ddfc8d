// Not the JSON library, only its names. Host code uses it to read tuning records, which the farm does not
// have. So such code compiles, and a call that is reached makes the case unsupported. A project's own copy
// comes first.
#pragma once

#include <string>

extern "C" [[noreturn]] void npu_farm_missing_function();

namespace nlohmann {

class json {
public:
    using exception = std::exception;

    template <typename... Values>
    json(const Values&...) {}
    json(std::initializer_list<json>) {}

#define NPU_FARM_MISSING(Result, name)  \
    template <typename... Arguments>    \
    Result name(Arguments&&...) const { \
        npu_farm_missing_function();    \
    }
    NPU_FARM_MISSING(json&, at)
    NPU_FARM_MISSING(json*, begin)
    NPU_FARM_MISSING(json*, cend)
    NPU_FARM_MISSING(json*, end)
    NPU_FARM_MISSING(json*, find)
    NPU_FARM_MISSING(bool, contains)
    NPU_FARM_MISSING(bool, empty)
    NPU_FARM_MISSING(bool, is_array)
    NPU_FARM_MISSING(bool, is_null)
    NPU_FARM_MISSING(bool, is_object)
    NPU_FARM_MISSING(size_t, count)
    NPU_FARM_MISSING(size_t, size)
    NPU_FARM_MISSING(std::string, dump)
    NPU_FARM_MISSING(void, get_to)
    NPU_FARM_MISSING(void, push_back)
#undef NPU_FARM_MISSING

    template <typename Key>
    json& operator[](const Key&) const {
        npu_farm_missing_function();
    }
    template <typename T>
    T get() const {
        npu_farm_missing_function();
    }
    template <typename T>
    operator T() const {
        npu_farm_missing_function();
    }
    template <typename... Arguments>
    static json parse(Arguments&&...) {
        npu_farm_missing_function();
    }
};

}  // namespace nlohmann

#define NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(...)
