// Ops::Base: the arithmetic, shape and platform helpers that CANN's operator projects share.
#pragma once

#include <cmath>
#include <type_traits>

#include "contexts.h"

namespace Ops::Base {

#ifdef __FLT16_MAX__
using fp16_t = _Float16;
#endif

// Each gives its first argument back where the second is zero, except that alignment gives zero.
template <typename T>
constexpr T FloorDiv(T value, T divisor) {
    return divisor == 0 ? value : value / divisor;
}

template <typename T>
constexpr T CeilDiv(T value, T divisor) {
    if (divisor == 0) return value;
    return value / divisor + (value % divisor != 0 && (value > 0) == (divisor > 0));
}

template <typename T>
constexpr T FloorAlign(T value, T step) {
    return FloorDiv(value, step) * step;
}

template <typename T>
constexpr T CeilAlign(T value, T step) {
    return CeilDiv(value, step) * step;
}

template <typename T>
bool IsFloatEqual(T first, T second) {
    return std::fabs(first - second) <= std::numeric_limits<T>::epsilon();
}

template <typename Context>
uint32_t GetUbBlockSize(Context*) {
    return npu_farm::platform().block_bytes;
}

template <typename Context>
uint32_t GetVRegSize(Context*) {
    return npu_farm::platform().repeat_bytes;
}

template <typename Context>
uint32_t GetCacheLineSize(Context*) {
    return 512;
}

template <typename Context>
uint32_t GetAivCoreNum(Context*) {
    return npu_farm::platform().vector_cores;
}

template <typename Context>
uint32_t GetUbSize(Context*) {
    return npu_farm::platform().memory[static_cast<size_t>(fe::LocalMemType::UB)];
}

inline bool IsUnknownRank(const gert::Shape& shape) { return shape == gert::Shape{ge::UNKNOWN_DIM_NUM}; }
inline void SetUnknownRank(gert::Shape& shape) { shape = {ge::UNKNOWN_DIM_NUM}; }
bool IsUnknownShape(const gert::Shape& shape);
void SetUnknownShape(int64_t rank, gert::Shape& shape);
const gert::Shape& EnsureNotScalar(const gert::Shape& shape);

std::string ToString(const gert::Shape& shape);
std::string ToString(const std::vector<int64_t>& dims);
inline std::string ToString(ge::DataType type) { return ge::TypeUtils::DataTypeToSerialString(type); }
inline std::string ToString(ge::Format format) { return ge::TypeUtils::FormatToSerialString(format); }

bool BroadcastShape(const gert::Shape* first, const gert::Shape* second, gert::Shape* result);
bool BroadcastShape(const std::vector<const gert::Shape*>& shapes, gert::Shape* result);
ge::graphStatus InferShape4Elewise(gert::InferShapeContext* context);
ge::graphStatus InferShape4Broadcast(gert::InferShapeContext* context);
ge::graphStatus InferShape4Broadcast(gert::InferShapeContext* context, size_t inputs);

// For messages, which name the operator.
template <typename Described>
const char* GetOpInfo(const Described&) {
    return "";
}
inline const char* GetSafeStr(const char* text) { return text ? text : ""; }

}  // namespace Ops::Base

// The version of a part of the toolkit, which is not there.
#define ACL_SUCCESS 0
inline int aclsysGetVersionNum(char*, int32_t*) { return 1; }
