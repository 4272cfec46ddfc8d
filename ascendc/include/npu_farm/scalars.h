// half and bfloat16_t as the scalar unit holds them, and the simulator's dtype of each C++ type.
#pragma once

#include "npu_farm/dialect.h"
#include "npu_farm/generated.h"

namespace npu_farm {

// A 16-bit float with this many stored bits of significand.
template <int fraction_bits>
class Float16 {
public:
    Float16() = default;

    // Compilers do not instrument every copy of a trivial struct, and raw pointers would escape the checks.
    constexpr Float16(const Float16& other) : bits_(other.bits_) {}
    constexpr Float16& operator=(const Float16& other) {
        bits_ = other.bits_;
        return *this;
    }
    Float16(const volatile Float16& other) : bits_(other.bits_) {}
    template <class = void>
    void operator=(const Float16& other) volatile {
        bits_ = other.bits_;
    }

    template <class T>
    requires(std::is_arithmetic_v<T> || std::is_enum_v<T>) constexpr Float16(T value)
        : bits_(nearest(static_cast<double>(value))) {}

    template <int other_bits>
    constexpr Float16(const Float16<other_bits>& value) : bits_(nearest(static_cast<float>(value))) {}

    constexpr operator float() const {
        const uint32_t field = (bits_ & MAGNITUDE) >> fraction_bits, fraction = bits_ & (ONE - 1);
        const uint32_t exponent = (bits_ & INFINITE) == INFINITE ? 255 : field - BIAS + 127;
        const float size = field
                               ? __builtin_bit_cast(float, exponent << 23 | fraction << (23 - fraction_bits))
                               : static_cast<float>(fraction * SMALLEST);
        return bits_ > MAGNITUDE ? -size : size;
    }

    constexpr Float16 operator-() const { return -static_cast<float>(*this); }
    constexpr Float16& operator+=(float other) { return *this = *this + other; }
    constexpr Float16& operator-=(float other) { return *this = *this - other; }
    constexpr Float16& operator*=(float other) { return *this = *this * other; }
    constexpr Float16& operator/=(float other) { return *this = *this / other; }

private:
    static constexpr uint32_t MAGNITUDE = 0x7fff, ONE = 1 << fraction_bits, INFINITE = MAGNITUDE & -ONE;
    static constexpr int BIAS = (1 << (14 - fraction_bits)) - 1;
    static constexpr double SMALLEST =
        __builtin_bit_cast(double, uint64_t{1024 - BIAS - fraction_bits} << 52);

    static constexpr uint16_t nearest(double value) {
        const uint64_t bits = __builtin_bit_cast(uint64_t, value);
        const uint32_t sign = bits >> 63 << 15;
        if (value != value) return sign | INFINITE | ONE >> 1;
        const int field = static_cast<int>(bits >> 52 & 0x7ff) - 1023 + BIAS;
        const int dropped = 52 - fraction_bits + (field < 1 ? 1 - field : 0);
        if (dropped > 53) return sign;
        const uint64_t significand = (bits << 12 >> 12) | uint64_t{1} << 52;
        const uint64_t below_half = (uint64_t{1} << (dropped - 1)) - 1;
        const uint64_t kept = (significand + below_half + (significand >> dropped & 1)) >> dropped;
        const uint64_t size = kept + (field < 1 ? 0 : uint64_t{ONE} * (field - 1));
        return sign | (size < INFINITE ? size : INFINITE);
    }

    uint16_t bits_;
};

// Two of one kind give that kind. With any other number, the built-in operators of float apply.
#define NPU_FARM_FLOAT16_OPERATOR(symbol)                                              \
    template <int bits>                                                                \
    constexpr Float16<bits> operator symbol(Float16<bits> left, Float16<bits> right) { \
        return static_cast<float>(left) symbol static_cast<float>(right);              \
    }
NPU_FARM_FLOAT16_OPERATOR(+)
NPU_FARM_FLOAT16_OPERATOR(-)
NPU_FARM_FLOAT16_OPERATOR(*)
NPU_FARM_FLOAT16_OPERATOR(/)
#undef NPU_FARM_FLOAT16_OPERATOR

// Two elements share a byte. Only Cast and copies take it.
struct Int4 {
    int8_t pair;
};

}  // namespace npu_farm

using half = npu_farm::Float16<10>;
using float16_t = half;
using bfloat16_t = npu_farm::Float16<7>;
using int4b_t = npu_farm::Int4;

namespace AscendC {
using ::int4b_t;
struct fp8_e8m0_t;  // of later chips: libraries for several chips name it
}  // namespace AscendC

namespace npu_farm {

constexpr DType unsigned_dtype(size_t size) {
    return size == 8 ? DType::uint64 : size == 4 ? DType::uint32 : size == 2 ? DType::uint16 : DType::uint8;
}

constexpr DType signed_dtype(size_t size) {
    return size == 8 ? DType::int64 : size == 4 ? DType::int32 : size == 2 ? DType::int16 : DType::int8;
}

// A type that the chip does not know, such as a struct, is only its bits.
template <class T>
inline constexpr DType dtype_of = std::is_signed_v<T> ? signed_dtype(sizeof(T)) : unsigned_dtype(sizeof(T));
template <class T>
inline constexpr DType dtype_of<const T> = dtype_of<T>;
template <>
inline constexpr DType dtype_of<float> = DType::float32;
template <>
inline constexpr DType dtype_of<double> = DType::float64;
template <>
inline constexpr DType dtype_of<half> = DType::float16;
template <>
inline constexpr DType dtype_of<bfloat16_t> = DType::bfloat16;
template <>
inline constexpr DType dtype_of<Int4> = DType::int8;

template <class T>
inline constexpr uint64_t bits_of = std::is_same_v<T, Int4> ? 4 : 8 * sizeof(T);

// A parameter that takes its type from the others, so that a literal converts to it.
template <class T>
using Same = std::type_identity_t<T>;

}  // namespace npu_farm
