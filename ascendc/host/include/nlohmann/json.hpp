// Not the JSON library, only its names. Host code uses it to read tuning records, which the farm does not
// have. So such code compiles, and a call that is reached makes the case unsupported. A project's own copy
// comes first.
#pragma once

#include <cstdint>
#include <cstdlib>
#include <string>

extern "C" int64_t npu_farm_missing_function();

namespace nlohmann {

class json {
    [[noreturn]] static void missing() {
        npu_farm_missing_function();
        std::abort();
    }

public:
    using exception = std::exception;

    template <typename... Values>
    json(const Values&...) {}
    json(std::initializer_list<json>) {}

#define NPU_FARM_MISSING(Result, name)  \
    template <typename... Arguments>    \
    Result name(Arguments&&...) const { \
        missing();                      \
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
        missing();
    }
    template <typename T>
    T get() const {
        missing();
    }
    template <typename T>
    operator T() const {
        missing();
    }
    template <typename... Arguments>
    static json parse(Arguments&&...) {
        missing();
    }
};

}  // namespace nlohmann

#define NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(...)
