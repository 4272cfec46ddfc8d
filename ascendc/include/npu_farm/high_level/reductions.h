// Reductions of a matrix along one axis. Its rows are padded to whole blocks.
#pragma once

#include "npu_farm/high_level/forms.h"

namespace AscendC {

// R is the axis that is reduced, and A the one that is kept.
namespace Pattern::Reduce {
struct AR {};
struct RA {};
}  // namespace Pattern::Reduce

#define NPU_FARM_REDUCE_AXIS(Name, ...)                                                              \
    template <class T, class pattern, bool isReuseSource = false>                                    \
    void Name(const LocalTensor<T>& dstTensor, const LocalTensor<T>& srcTensor,                      \
              __VA_ARGS__ const uint32_t srcShape[], bool /* srcInnerPad */) {                       \
        npu_farm::compose(#Name, {dstTensor.place, srcTensor.place},                                 \
                          {srcShape[0], srcShape[1], std::is_same_v<pattern, Pattern::Reduce::AR>}); \
    }
NPU_FARM_WITH_AND_WITHOUT_BUFFER(NPU_FARM_REDUCE_AXIS, ReduceAll)
NPU_FARM_WITH_AND_WITHOUT_BUFFER(NPU_FARM_REDUCE_AXIS, ReduceAny)
NPU_FARM_WITH_AND_WITHOUT_BUFFER(NPU_FARM_REDUCE_AXIS, ReduceMax)
NPU_FARM_WITH_AND_WITHOUT_BUFFER(NPU_FARM_REDUCE_AXIS, ReduceMean)
NPU_FARM_WITH_AND_WITHOUT_BUFFER(NPU_FARM_REDUCE_AXIS, ReduceMin)
NPU_FARM_WITH_AND_WITHOUT_BUFFER(NPU_FARM_REDUCE_AXIS, ReduceProd)
NPU_FARM_WITH_AND_WITHOUT_BUFFER(NPU_FARM_REDUCE_AXIS, ReduceSum)

struct SumParams {
    uint32_t outter = 1;
    uint32_t inner = 0;
    uint32_t n = 0;
};
using MeanParams = SumParams;

#define NPU_FARM_SUM(Name, ...)                                                                       \
    template <class T, int32_t reduceDim = -1, bool isReuseSource = false, bool isBasicBlock = false> \
    void Name(const LocalTensor<T>& dstTensor, const LocalTensor<T>& srcTensor,                       \
              __VA_ARGS__ const SumParams& params) {                                                  \
        npu_farm::compose(#Name, {dstTensor.place, srcTensor.place},                                  \
                          {params.outter, params.inner, params.n});                                   \
    }
NPU_FARM_WITH_AND_WITHOUT_BUFFER(NPU_FARM_SUM, Sum)

#define NPU_FARM_MEAN(Name, ...)                                                                 \
    template <class T, class accType = T, bool isReuseSource = false, bool isBasicBlock = false, \
              int32_t reduceDim = -1>                                                            \
    void Name(const LocalTensor<T>& dstTensor, const LocalTensor<T>& srcTensor,                  \
              __VA_ARGS__ const MeanParams& params) {                                            \
        npu_farm::compose(#Name, {dstTensor.place, srcTensor.place},                             \
                          {params.outter, params.inner, params.n});                              \
    }
NPU_FARM_WITH_AND_WITHOUT_BUFFER(NPU_FARM_MEAN, Mean)

}  // namespace AscendC
