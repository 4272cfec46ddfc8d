// Comparisons, which give a bit for each element, and Select, which reads such bits.
#pragma once

#include "npu_farm/masks.h"

namespace AscendC {

enum class CMPMODE : uint8_t { LT, GT, EQ, LE, GE, NE };
enum class SELMODE : uint8_t { VSEL_CMPMASK_SPR, VSEL_TENSOR_SCALAR_MODE, VSEL_TENSOR_TENSOR_MODE };

}  // namespace AscendC

namespace npu_farm {

inline Compare comparison_of(AscendC::CMPMODE mode) {
    constexpr Compare modes[] = {Compare::LT, Compare::GT, Compare::EQ,
                                 Compare::LE, Compare::GE, Compare::NE};
    return modes[static_cast<int>(mode)];
}

inline Selection selection_of(AscendC::SELMODE mode) { return static_cast<Selection>(mode); }

}  // namespace npu_farm

namespace AscendC {

template <class T, class U>
void Compare(const LocalTensor<U>& dst, const LocalTensor<T>& src0, const LocalTensor<T>& src1,
             CMPMODE cmpMode, uint32_t count) {
    npu_farm::compare(npu_farm::counted(count), dst.place, src0.place, src1.place,
                      npu_farm::comparison_of(cmpMode));
}

#define NPU_FARM_COMPARE(Mask)                                                                               \
    template <class T, class U, bool isSetMask = true>                                                       \
    void Compare(const LocalTensor<U>& dst, const LocalTensor<T>& src0, const LocalTensor<T>& src1,          \
                 CMPMODE cmpMode, Mask mask, uint8_t repeatTime, const BinaryRepeatParams& repeatParams) {   \
        npu_farm::compare(npu_farm::repeated(mask, repeatTime, isSetMask), dst.place,                        \
                          npu_farm::as_src0(src0, repeatParams), npu_farm::as_src1(src1, repeatParams),      \
                          npu_farm::comparison_of(cmpMode));                                                 \
    }                                                                                                        \
    /* Into the compare register. */                                                                         \
    template <class T, bool isSetMask = true>                                                                \
    void Compare(const LocalTensor<T>& src0, const LocalTensor<T>& src1, CMPMODE cmpMode, Mask mask,         \
                 const BinaryRepeatParams& repeatParams) {                                                   \
        npu_farm::compare(npu_farm::repeated(mask, 1, isSetMask), {}, npu_farm::as_src0(src0, repeatParams), \
                          npu_farm::as_src1(src1, repeatParams), npu_farm::comparison_of(cmpMode));          \
    }
NPU_FARM_FOR_BOTH_MASKS(NPU_FARM_COMPARE)

#define NPU_FARM_COMPARE_SCALAR_REPEATS(Mask, Name)                                                      \
    template <class T, class U, bool isSetMask = true>                                                   \
    void Name(const LocalTensor<U>& dst, const LocalTensor<T>& src0, const npu_farm::Same<T> src1Scalar, \
              CMPMODE cmpMode, Mask mask, uint8_t repeatTime, const UnaryRepeatParams& repeatParams) {   \
        npu_farm::compare(npu_farm::repeated(mask, repeatTime, isSetMask), dst.place,                    \
                          npu_farm::as_src(src0, repeatParams), npu_farm::number(src1Scalar),            \
                          npu_farm::comparison_of(cmpMode));                                             \
    }
#define NPU_FARM_COMPARE_SCALAR(Name)                                                                    \
    template <class T, class U>                                                                          \
    void Name(const LocalTensor<U>& dst, const LocalTensor<T>& src0, const npu_farm::Same<T> src1Scalar, \
              CMPMODE cmpMode, uint32_t count) {                                                         \
        npu_farm::compare(npu_farm::counted(count), dst.place, src0.place, npu_farm::number(src1Scalar), \
                          npu_farm::comparison_of(cmpMode));                                             \
    }                                                                                                    \
    NPU_FARM_FOR_BOTH_MASKS(NPU_FARM_COMPARE_SCALAR_REPEATS, Name)
NPU_FARM_COMPARE_SCALAR(Compares)
NPU_FARM_COMPARE_SCALAR(CompareScalar)

template <class T>
void SetCmpMask(const LocalTensor<T>& src) {
    npu_farm::set_compare_register(src.place);
}

template <class T>
void GetCmpMask(const LocalTensor<T>& dst) {
    npu_farm::get_compare_register(dst.place);
}

template <class T, class U>
void Select(const LocalTensor<T>& dst, const LocalTensor<U>& selMask, const LocalTensor<T>& src0,
            const LocalTensor<T>& src1, SELMODE selMode, uint32_t count) {
    npu_farm::select(npu_farm::counted(count), dst.place, selMask.place, src0.place, src1.place,
                     npu_farm::selection_of(selMode));
}

template <class T, class U>
void Select(const LocalTensor<T>& dst, const LocalTensor<U>& selMask, const LocalTensor<T>& src0,
            npu_farm::Same<T> src1, SELMODE, uint32_t count) {
    npu_farm::select(npu_farm::counted(count), dst.place, selMask.place, src0.place, npu_farm::number(src1),
                     npu_farm::Selection::SCALAR);
}

#define NPU_FARM_SELECT(Mask)                                                                          \
    template <class T, class U, bool isSetMask = true>                                                 \
    void Select(const LocalTensor<T>& dst, const LocalTensor<U>& selMask, const LocalTensor<T>& src0,  \
                const LocalTensor<T>& src1, SELMODE selMode, Mask mask, uint8_t repeatTime,            \
                const BinaryRepeatParams& repeatParams) {                                              \
        npu_farm::select(npu_farm::repeated(mask, repeatTime, isSetMask),                              \
                         npu_farm::as_dst(dst, repeatParams), selMask.place,                           \
                         npu_farm::as_src0(src0, repeatParams), npu_farm::as_src1(src1, repeatParams), \
                         npu_farm::selection_of(selMode));                                             \
    }                                                                                                  \
    template <class T, class U, bool isSetMask = true>                                                 \
    void Select(const LocalTensor<T>& dst, const LocalTensor<U>& selMask, const LocalTensor<T>& src0,  \
                npu_farm::Same<T> src1, SELMODE, Mask mask, uint8_t repeatTime,                        \
                const BinaryRepeatParams& repeatParams) {                                              \
        npu_farm::select(npu_farm::repeated(mask, repeatTime, isSetMask),                              \
                         npu_farm::as_dst(dst, repeatParams), selMask.place,                           \
                         npu_farm::as_src0(src0, repeatParams), npu_farm::number(src1),                \
                         npu_farm::Selection::SCALAR);                                                 \
    }
NPU_FARM_FOR_BOTH_MASKS(NPU_FARM_SELECT)

// The compare register holds the scalar.
template <class T, class U>
void Select(const LocalTensor<T>& dst, const LocalTensor<U>& selMask, const LocalTensor<T>& src0,
            uint8_t repeatTime, const BinaryRepeatParams& repeatParams) {
    npu_farm::select(npu_farm::repeated(MASK_PLACEHOLDER, repeatTime, false),
                     npu_farm::as_dst(dst, repeatParams), selMask.place,
                     npu_farm::as_src0(src0, repeatParams), {}, npu_farm::Selection::SCALAR);
}

// The compare register holds the bits, or in VSEL_TENSOR_TENSOR_MODE their address.
template <class T, SELMODE selMode>
void Select(const LocalTensor<T>& dst, const LocalTensor<T>& src0, const LocalTensor<T>& src1,
            uint8_t repeatTime, const BinaryRepeatParams& repeatParams) {
    npu_farm::select(npu_farm::repeated(MASK_PLACEHOLDER, repeatTime, false),
                     npu_farm::as_dst(dst, repeatParams), {}, npu_farm::as_src0(src0, repeatParams),
                     npu_farm::as_src1(src1, repeatParams), npu_farm::selection_of(selMode));
}

}  // namespace AscendC
