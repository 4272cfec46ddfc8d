// Choosing elements: by a mask of bytes, for dropout, and the k largest of each row.
#pragma once

#include "npu_farm/high_level/forms.h"

namespace AscendC {

struct SelectWithBytesMaskShapeInfo {
    uint32_t firstAxis = 0;
    uint32_t srcLastAxis = 0;
    uint32_t maskLastAxis = 0;
};
using DropOutShapeInfo = SelectWithBytesMaskShapeInfo;

// The first source where the mask is zero, and the second elsewhere.
#define NPU_FARM_SELECT_BY_BYTES(Name)                                                       \
    template <class T, class U, bool isReuseMask = true>                                     \
    void Name(const LocalTensor<T>& dst, const LocalTensor<T>& src0, npu_farm::Same<T> src1, \
              const LocalTensor<U>& mask, const LocalTensor<uint8_t>&,                       \
              const SelectWithBytesMaskShapeInfo& info) {                                    \
        npu_farm::compose("SelectWithBytesMask",                                             \
                          {dst.place, mask.place, src0.place, npu_farm::number(src1)},       \
                          {info.firstAxis, info.srcLastAxis, info.maskLastAxis});            \
    }                                                                                        \
    template <class T, class U, bool isReuseMask = true>                                     \
    void Name(const LocalTensor<T>& dst, npu_farm::Same<T> src0, const LocalTensor<T>& src1, \
              const LocalTensor<U>& mask, const LocalTensor<uint8_t>&,                       \
              const SelectWithBytesMaskShapeInfo& info) {                                    \
        npu_farm::compose("SelectWithBytesMask",                                             \
                          {dst.place, mask.place, npu_farm::number(src0), src1.place},       \
                          {info.firstAxis, info.srcLastAxis, info.maskLastAxis});            \
    }
NPU_FARM_SELECT_BY_BYTES(Select)
NPU_FARM_SELECT_BY_BYTES(SelectWithBytesMask)

// Modes 1 and 2 have a byte of mask for each element, and modes 3 and 4 a bit. Mode 0 tells from the shapes.
#define NPU_FARM_DROPOUT(Name, ...)                                                                   \
    template <class T, bool isInitBitMode = false, uint32_t dropOutMode = 0>                          \
    void Name(const LocalTensor<T>& dst, const LocalTensor<T>& src, const LocalTensor<uint8_t>& mask, \
              __VA_ARGS__ const float keepProb, const DropOutShapeInfo& info) {                       \
        const bool hasBits = dropOutMode ? dropOutMode > 2 : info.maskLastAxis < info.srcLastAxis;    \
        npu_farm::compose(#Name, {dst.place, mask.place, src.place, npu_farm::number(keepProb)},      \
                          {info.firstAxis, info.srcLastAxis, info.maskLastAxis, hasBits});            \
    }
NPU_FARM_WITH_AND_WITHOUT_BUFFER(NPU_FARM_DROPOUT, DropOut)

enum class TopKMode { TOPK_NORMAL, TOPK_NSMALL };

struct TopKInfo {
    int32_t outter = 1;
    int32_t inner = 0;
    int32_t n = 0;
};

#define NPU_FARM_TOPK(Name, ...)                                                                             \
    template <class T, bool isInitIndex = false, bool isHasfinish = false, bool isReuseSrc = false,          \
              TopKMode topkMode = TopKMode::TOPK_NORMAL>                                                     \
    void Name(const LocalTensor<T>& dstValue, const LocalTensor<int32_t>& dstIndex,                          \
              const LocalTensor<T>& src, const LocalTensor<int32_t>& srcIndex, const LocalTensor<bool>&,     \
              __VA_ARGS__ const int32_t k, const TopkTiling&, const TopKInfo& info,                          \
              const bool isLargest = true) {                                                                 \
        if (isHasfinish) npu_farm::unsupported("TopK with finished rows");                                   \
        npu_farm::compose(                                                                                   \
            #Name,                                                                                           \
            {dstValue.place, dstIndex.place, src.place, isInitIndex ? srcIndex.place : npu_farm::Operand{}}, \
            {info.outter, info.inner, info.n, k, isLargest, topkMode == TopKMode::TOPK_NSMALL});             \
    }
NPU_FARM_WITH_AND_WITHOUT_BUFFER(NPU_FARM_TOPK, TopK)

}  // namespace AscendC
