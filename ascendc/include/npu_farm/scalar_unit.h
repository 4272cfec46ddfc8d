// Functions of single numbers, and the scalar unit's cache of global memory.
#pragma once

#include "npu_farm/conversions.h"

// The compiler's built-in maths. As templates they give way to the C library's, and to a kernel of that name.

template <class T>
requires std::is_convertible_v<T, float> T sqrt(T value) { return __builtin_sqrt(value); }

template <class T>
requires std::is_convertible_v<T, float>
constexpr T abs(T value) { return value < T(0) ? T(-value) : value; }

template <class T, class U>
requires std::is_arithmetic_v<T> && std::is_arithmetic_v<U>
constexpr auto min(T a, U b, ...) { return a < b ? a : b; }

template <class T, class U>
requires std::is_arithmetic_v<T> && std::is_arithmetic_v<U>
constexpr auto max(T a, U b, ...) { return a > b ? a : b; }

namespace npu_farm {

inline double rounded(double value, AscendC::RoundMode mode) {
    switch (mode) {
        case AscendC::RoundMode::CAST_FLOOR:
            return __builtin_floor(value);
        case AscendC::RoundMode::CAST_CEIL:
            return __builtin_ceil(value);
        case AscendC::RoundMode::CAST_ROUND:
            return __builtin_round(value);
        case AscendC::RoundMode::CAST_TRUNC:
            return __builtin_trunc(value);
        default:
            return __builtin_rint(value);
    }
}

inline int32_t saturated_int32(double whole) {
    return whole != whole ? 0 : whole >= INT32_MAX ? INT32_MAX : whole <= INT32_MIN ? INT32_MIN : whole;
}

// Of the two neighbours of an inexact value, the one whose last bit is set.
inline half rounded_to_odd(float value) {
    half result = value;
    uint16_t bits = number(result).address;
    if (result != value && value == value && bits % 2 == 0) bits += abs<float>(result) > abs(value) ? -1 : 1;
    __builtin_memcpy(static_cast<void*>(&result), &bits, sizeof bits);
    return result;
}

}  // namespace npu_farm

namespace AscendC {

template <class T, class U, RoundMode roundMode>
U Cast(T valueIn) {
    if constexpr (std::is_same_v<U, half>) {
        return roundMode == RoundMode::CAST_ODD ? npu_farm::rounded_to_odd(valueIn) : half(valueIn);
    } else {
        return npu_farm::saturated_int32(npu_farm::rounded(valueIn, roundMode));
    }
}

template <class T, class U, RoundMode roundMode>
U ScalarCast(T valueIn) {
    return Cast<T, U, roundMode>(valueIn);
}

inline bfloat16_t Cast(const float& fVal) { return fVal; }
inline float Cast(const bfloat16_t& bVal) { return bVal; }
inline bfloat16_t ToBfloat16(const float& fVal) { return fVal; }

template <class T>
float ToFloat(const T& bVal) {
    return static_cast<float>(bVal);
}

inline int64_t CountLeadingZero(uint64_t valueIn) { return valueIn ? __builtin_clzll(valueIn) : 64; }
inline int64_t ScalarCountLeadingZero(uint64_t valueIn) { return CountLeadingZero(valueIn); }

inline int64_t CountBitsCntSameAsSignBit(int64_t valueIn) {
    return valueIn == 0 || valueIn == -1 ? -1 : __builtin_clrsbll(valueIn);
}

template <int countValue>
int64_t GetBitCount(uint64_t valueIn) {
    return __builtin_popcountll(countValue ? valueIn : ~valueIn);
}

template <int countValue>
int64_t ScalarGetCountOfValue(uint64_t valueIn) {
    return GetBitCount<countValue>(valueIn);
}

// The place of the lowest bit with this value, or -1.
template <int countValue>
int64_t GetSFFValue(uint64_t valueIn) {
    return __builtin_ffsll(countValue ? valueIn : ~valueIn) - 1;
}

template <int countValue>
int64_t ScalarGetSFFValue(uint64_t valueIn) {
    return GetSFFValue<countValue>(valueIn);
}

constexpr uint32_t DivCeil(uint32_t a, uint32_t b) { return (a + b - 1) / b; }
constexpr uint32_t AlignUp(uint32_t a, uint32_t b) { return DivCeil(a, b) * b; }
constexpr uint32_t Ceil(uint32_t a, uint32_t b) { return DivCeil(a, b); }
constexpr int32_t CeilDivision(int32_t a, int32_t b) { return b ? (a + b - 1) / b : 0; }

enum class CacheLine : uint64_t { SINGLE_CACHE_LINE, ENTIRE_DATA_CACHE };
enum class DcciDst : uint64_t { CACHELINE_ALL, CACHELINE_UB, CACHELINE_OUT, CACHELINE_ATOMIC };

template <class T, CacheLine entireType, DcciDst dcciDst = DcciDst::CACHELINE_OUT>
void DataCacheCleanAndInvalid(const GlobalTensor<T>& dst) {
    npu_farm::flush_cache(entireType == CacheLine::SINGLE_CACHE_LINE ? dst.place : npu_farm::Operand{});
}

// Scalar access to UB passes no cache.
template <class T, CacheLine entireType, DcciDst dcciDst>
void DataCacheCleanAndInvalid(const LocalTensor<T>&) {}

template <class T>
T ReadGmByPassDCache(T* addr) {
    std::remove_cv_t<T> value;
    npu_farm::load({reinterpret_cast<uint64_t>(addr), npu_farm::Operand::BY_ADDRESS}, &value, sizeof(T),
                   true);
    return value;
}

template <class T>
void WriteGmByPassDCache(T* addr, npu_farm::Same<T> value) {
    npu_farm::store({reinterpret_cast<uint64_t>(addr), npu_farm::Operand::BY_ADDRESS}, &value, sizeof(T),
                    true);
}

// Prefetching changes only times that are not modelled.
template <class T>
void DataCachePreload(const GlobalTensor<uint64_t>&, const T) {}
inline void ICachePreLoad(const int64_t) {}
inline int64_t GetICachePreloadStatus() { return 0; }

}  // namespace AscendC
