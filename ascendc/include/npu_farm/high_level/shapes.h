// Broadcasting and padding.
#pragma once

#include "npu_farm/high_level/forms.h"

namespace AscendC {

#define NPU_FARM_BROADCAST(Name, ...)                                                                        \
    template <class T, int32_t dim, int32_t axis, bool isReuseSource = false>                                \
    void Name(const LocalTensor<T>& dstLocal, const LocalTensor<T>& srcLocal, const uint32_t dstShape[dim],  \
              const uint32_t srcShape[dim] __VA_OPT__(, ) __VA_ARGS__) {                                     \
        npu_farm::compose(                                                                                   \
            "Broadcast", {dstLocal.place, srcLocal.place},                                                   \
            {dim == 1 ? 1 : dstShape[0], dstShape[dim - 1], dim == 1 ? 1 : srcShape[0], srcShape[dim - 1]}); \
    }
NPU_FARM_BROADCAST(Broadcast)
NPU_FARM_BROADCAST(Broadcast, const LocalTensor<uint8_t>&)
NPU_FARM_BROADCAST(BroadCast)
NPU_FARM_BROADCAST(BroadCast, const LocalTensor<uint8_t>&)

struct PadParams {
    uint16_t leftPad = 0;
    uint16_t rightPad = 0;
    int32_t padValue = 0;
};

struct UnPadParams {
    uint16_t leftPad = 0;
    uint16_t rightPad = 0;
};

#define NPU_FARM_PAD(Name, ...)                                                                            \
    template <class T>                                                                                     \
    void Name(const LocalTensor<T>& dstTensor, const LocalTensor<T>& srcTensor, const PadParams& params,   \
              __VA_ARGS__ const PadTiling& tiling) {                                                       \
        npu_farm::compose(#Name, {dstTensor.place, srcTensor.place, npu_farm::number(T(params.padValue))}, \
                          {tiling.srcHeight, tiling.srcWidth, tiling.srcOriWidth, params.leftPad});        \
    }                                                                                                      \
    template <class T>                                                                                     \
    void Un##Name(const LocalTensor<T>& dstTensor, const LocalTensor<T>& srcTensor,                        \
                  const UnPadParams& params, __VA_ARGS__ const UnPadTiling& tiling) {                      \
        npu_farm::compose("Un" #Name, {dstTensor.place, srcTensor.place},                                  \
                          {tiling.srcHeight, tiling.srcWidth, tiling.srcWidth - params.rightPad});         \
    }
NPU_FARM_WITH_AND_WITHOUT_BUFFER(NPU_FARM_PAD, Pad)

}  // namespace AscendC
