// Writes the JSON in which the host library answers the farm.
#pragma once

#include <cmath>
#include <cstdio>
#include <string>
#include <type_traits>
#include <vector>

namespace npu_farm {

// Text that is JSON already.
struct Json {
    std::string text;
};

inline Json to_json(const Json& json) { return json; }

inline Json to_json(const std::string& text) {
    std::string quoted = "\"";
    for (char letter : text) {
        if (letter == '"' || letter == '\\') quoted += '\\';
        quoted += static_cast<unsigned char>(letter) < ' ' ? ' ' : letter;
    }
    return {quoted + '"'};
}

template <typename T, typename = std::enable_if_t<std::is_arithmetic_v<T> || std::is_enum_v<T>>>
Json to_json(T number) {
    if constexpr (std::is_same_v<T, bool>) {
        return {number ? "true" : "false"};
    } else if constexpr (std::is_floating_point_v<T>) {
        if (std::isnan(number)) return {"NaN"};
        if (std::isinf(number)) return {number < 0 ? "-Infinity" : "Infinity"};
        char digits[32];
        std::snprintf(digits, sizeof digits, "%.17g", static_cast<double>(number));
        return {digits};
    } else {
        return {std::to_string(number)};
    }
}

template <typename T>
Json to_json(const std::vector<T>& items) {
    std::string text;
    for (const T& item : items) text += (text.empty() ? "" : ",") + to_json(item).text;
    return {"[" + text + "]"};
}

class JsonObject {
public:
    template <typename T>
    JsonObject& add(const std::string& key, const T& value) {
        members_ += (members_.empty() ? "" : ",") + to_json(key).text + ":" + to_json(value).text;
        return *this;
    }
    Json json() const { return {"{" + members_ + "}"}; }

private:
    std::string members_;
};

}  // namespace npu_farm
