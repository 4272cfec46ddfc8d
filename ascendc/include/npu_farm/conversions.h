// Casts between element types.
#pragma once

#include "npu_farm/masks.h"

namespace AscendC {

enum class RoundMode : uint8_t {
    CAST_NONE,
    CAST_RINT,
    CAST_FLOOR,
    CAST_CEIL,
    CAST_ROUND,
    CAST_TRUNC,
    CAST_ODD,
    CAST_HYBRID
};

}  // namespace AscendC

namespace npu_farm {

inline int rounding_of(AscendC::RoundMode mode) {
    switch (mode) {
        case AscendC::RoundMode::CAST_NONE:
            return UNROUNDED;
        case AscendC::RoundMode::CAST_RINT:
            return static_cast<int>(RoundMode::RINT);
        case AscendC::RoundMode::CAST_FLOOR:
            return static_cast<int>(RoundMode::FLOOR);
        case AscendC::RoundMode::CAST_CEIL:
            return static_cast<int>(RoundMode::CEIL);
        case AscendC::RoundMode::CAST_ROUND:
            return static_cast<int>(RoundMode::ROUND);
        case AscendC::RoundMode::CAST_TRUNC:
            return static_cast<int>(RoundMode::TRUNC);
        case AscendC::RoundMode::CAST_ODD:
            return static_cast<int>(RoundMode::ODD);
        default:
            unsupported("CAST_HYBRID");
    }
}

template <class T, class U>
inline constexpr auto cast_between = bits_of<T> == 4 || bits_of<U> == 4 ? cast_int4 : cast;

}  // namespace npu_farm

namespace AscendC {

template <class T, class U>
void Cast(const LocalTensor<T>& dst, const LocalTensor<U>& src, const RoundMode& roundMode,
          const uint32_t count) {
    npu_farm::cast_between<T, U>(npu_farm::counted(count), dst.place, src.place,
                                 npu_farm::rounding_of(roundMode));
}

#define NPU_FARM_CAST(Mask)                                                                                  \
    template <class T, class U, bool isSetMask = true>                                                       \
    void Cast(const LocalTensor<T>& dst, const LocalTensor<U>& src, const RoundMode& roundMode, Mask mask,   \
              const uint8_t repeatTime, const UnaryRepeatParams& repeatParams) {                             \
        npu_farm::cast_between<T, U>(npu_farm::repeated(mask, repeatTime, isSetMask),                        \
                                     npu_farm::as_dst(dst, repeatParams),                                    \
                                     npu_farm::as_src(src, repeatParams), npu_farm::rounding_of(roundMode)); \
    }
NPU_FARM_FOR_BOTH_MASKS(NPU_FARM_CAST)

// Casts from int32 to half multiply by this.
inline void SetDeqScale(half scale) { npu_farm::set_dequantisation_scale(scale); }
inline void SetDeqScale(float, int16_t, bool) { npu_farm::unsupported("SetDeqScale with an offset"); }

template <class T, class U, bool isVecDeq = true, bool halfBlock = true>
void CastDequant(const LocalTensor<T>& dst, const LocalTensor<U>& src, const uint32_t count) {
    if (sizeof(T) == 1) npu_farm::unsupported("CastDequant to 8 bits");
    Cast(dst, src, RoundMode::CAST_NONE, count);
}

}  // namespace AscendC
