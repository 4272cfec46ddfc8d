// Status codes, data types and formats.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "npu_farm_codes.h"  // generated from ascendc/project/codes.py

namespace ge {

using char_t = char;
using float32_t = float;
using float64_t = double;
using graphStatus = uint32_t;
using Status = uint32_t;

constexpr graphStatus GRAPH_SUCCESS = 0;
constexpr graphStatus GRAPH_FAILED = 0xFFFFFFFF;
constexpr graphStatus GRAPH_NULL_PTR = 1343225857;
constexpr graphStatus GRAPH_PARAM_INVALID = 50331649;
constexpr graphStatus GRAPH_PARAM_OUT_OF_RANGE = 50331651;
constexpr Status SUCCESS = GRAPH_SUCCESS;
constexpr Status FAILED = GRAPH_FAILED;

constexpr int64_t UNKNOWN_DIM = -1;
constexpr int64_t UNKNOWN_DIM_NUM = -2;
// The size of a type that is narrower than a byte is given as this number plus its bits.
constexpr int kDataTypeSizeBitOffset = 1000;

#define NPU_FARM_ENUMERATOR(name, code, ...) name = code,
enum DataType { NPU_FARM_DATA_TYPES(NPU_FARM_ENUMERATOR) DT_MAX };
enum Format { NPU_FARM_FORMATS(NPU_FARM_ENUMERATOR) FORMAT_END, FORMAT_MAX = 0xFF };
#undef NPU_FARM_ENUMERATOR

class AscendString {
public:
    AscendString(const char* text = "") : text_(text == nullptr ? "" : text) {}
    const char* GetString() const { return text_.c_str(); }
    size_t GetLength() const { return text_.size(); }
    bool operator==(const AscendString& other) const { return text_ == other.text_; }
    bool operator!=(const AscendString& other) const { return text_ != other.text_; }
    bool operator<(const AscendString& other) const { return text_ < other.text_; }

private:
    std::string text_;
};

int GetSizeByDataType(DataType type);
int64_t GetSizeInBytes(int64_t count, DataType type);
inline int32_t GetPrimaryFormat(int32_t format) { return format & 0xFF; }
inline int32_t GetSubFormat(int32_t format) { return (format >> 8) & 0xFFFF; }

struct TypeUtils {
    static bool GetDataTypeLength(DataType type, uint32_t& length);
    static std::string DataTypeToSerialString(DataType type);
    static std::string FormatToSerialString(Format format);
    static AscendString DataTypeToAscendString(DataType type) { return DataTypeToSerialString(type).c_str(); }
    static AscendString FormatToAscendString(Format format) { return FormatToSerialString(format).c_str(); }
};

}  // namespace ge

// The shared library's symbols are hidden by its linker script.
#define FMK_FUNC_HOST_VISIBILITY
#define FMK_FUNC_DEV_VISIBILITY
