// Activations. A gated one applies its function to the second source, and multiplies by the first.
#pragma once

#include "npu_farm/high_level/forms.h"

namespace AscendC {

NPU_FARM_OF_ONE_TENSOR(Sigmoid)
NPU_FARM_OF_ONE_TENSOR(Silu)
NPU_FARM_OF_TWO_TENSORS(GeGLU)
NPU_FARM_OF_TWO_TENSORS(ReGlu)
NPU_FARM_ELEMENTWISE(SwiGLU, (const LocalTensor<T>& src0, const LocalTensor<T>& src1, const float& beta),
                     (src0.place, src1.place, npu_farm::number(beta)), src0)

template <class T, bool isReuseSource = false>
void Swish(const LocalTensor<T>& dstLocal, const LocalTensor<T>& srcLocal, uint32_t dataSize,
           const npu_farm::Same<T> scalarValue) {
    npu_farm::compose("Swish", {dstLocal.place, srcLocal.place, npu_farm::number(scalarValue)}, {dataSize});
}

#define NPU_FARM_GELU(Name, ...)                                                 \
    template <class T, bool highPrecision = false, bool highPerformance = false> \
    void Name(const LocalTensor<T>& dstLocal, const LocalTensor<T>& srcLocal,    \
              __VA_ARGS__ const uint32_t dataSize) {                             \
        npu_farm::compose(#Name, {dstLocal.place, srcLocal.place}, {dataSize});  \
    }
NPU_FARM_WITH_AND_WITHOUT_BUFFER(NPU_FARM_GELU, Gelu)
NPU_FARM_WITH_AND_WITHOUT_BUFFER(NPU_FARM_GELU, FasterGelu)
NPU_FARM_WITH_AND_WITHOUT_BUFFER(NPU_FARM_GELU, FasterGeluV2)

}  // namespace AscendC
