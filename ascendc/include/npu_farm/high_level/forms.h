// The families of signatures that high-level functions have. ascendc/functions writes their instructions.
#pragma once

#include "kernel_tiling/kernel_tiling.h"
#include "npu_farm/conversions.h"

// Most take an optional buffer for temporaries. Ours keep theirs off the chip, and leave that buffer alone.
// DEFINE gets the buffer's parameter, with its comma, or nothing.
#define NPU_FARM_WITH_AND_WITHOUT_BUFFER(DEFINE, Name) \
    DEFINE(Name)                                       \
    DEFINE(Name, const LocalTensor<uint8_t>&, )

// A function of each element, of the first `calCount` or of all. The sources are parameters and operands.
#define NPU_FARM_LIST(...) __VA_ARGS__
#define NPU_FARM_ELEMENTWISE(Name, sources, operands, whole)                                         \
    template <class T, bool isReuseSource = false>                                                   \
    void Name(const LocalTensor<T>& dstTensor, NPU_FARM_LIST sources, const uint32_t calCount) {     \
        npu_farm::compose(#Name, {dstTensor.place, NPU_FARM_LIST operands}, {calCount});             \
    }                                                                                                \
    template <class T, bool isReuseSource = false>                                                   \
    void Name(const LocalTensor<T>& dstTensor, NPU_FARM_LIST sources, const LocalTensor<uint8_t>&,   \
              const uint32_t calCount) {                                                             \
        npu_farm::compose(#Name, {dstTensor.place, NPU_FARM_LIST operands}, {calCount});             \
    }                                                                                                \
    template <class T, bool isReuseSource = false>                                                   \
    void Name(const LocalTensor<T>& dstTensor, NPU_FARM_LIST sources) {                              \
        npu_farm::compose(#Name, {dstTensor.place, NPU_FARM_LIST operands}, {whole.GetSize()});      \
    }                                                                                                \
    template <class T, bool isReuseSource = false>                                                   \
    void Name(const LocalTensor<T>& dstTensor, NPU_FARM_LIST sources, const LocalTensor<uint8_t>&) { \
        npu_farm::compose(#Name, {dstTensor.place, NPU_FARM_LIST operands}, {whole.GetSize()});      \
    }

#define NPU_FARM_OF_ONE_TENSOR(Name) NPU_FARM_ELEMENTWISE(Name, (const LocalTensor<T>& src), (src.place), src)
#define NPU_FARM_OF_TWO_TENSORS(Name)                                                    \
    NPU_FARM_ELEMENTWISE(Name, (const LocalTensor<T>& src0, const LocalTensor<T>& src1), \
                         (src0.place, src1.place), src0)
