// Mathematical functions of each element, and running sums.
#pragma once

#include "npu_farm/arithmetic.h"
#include "npu_farm/high_level/forms.h"

namespace AscendC {

NPU_FARM_OF_ONE_TENSOR(Acos)
NPU_FARM_OF_ONE_TENSOR(Acosh)
NPU_FARM_OF_ONE_TENSOR(Asin)
NPU_FARM_OF_ONE_TENSOR(Asinh)
NPU_FARM_OF_ONE_TENSOR(Atan)
NPU_FARM_OF_ONE_TENSOR(Atanh)
NPU_FARM_OF_ONE_TENSOR(Ceil)
NPU_FARM_OF_ONE_TENSOR(Cos)
NPU_FARM_OF_ONE_TENSOR(Cosh)
NPU_FARM_OF_ONE_TENSOR(Erf)
NPU_FARM_OF_ONE_TENSOR(Erfc)
NPU_FARM_OF_ONE_TENSOR(Floor)
NPU_FARM_OF_ONE_TENSOR(Frac)
NPU_FARM_OF_ONE_TENSOR(Log)
NPU_FARM_OF_ONE_TENSOR(Log10)
NPU_FARM_OF_ONE_TENSOR(Log2)
NPU_FARM_OF_ONE_TENSOR(Round)
NPU_FARM_OF_ONE_TENSOR(Sign)
NPU_FARM_OF_ONE_TENSOR(Sin)
NPU_FARM_OF_ONE_TENSOR(Sinh)
NPU_FARM_OF_ONE_TENSOR(Tan)
NPU_FARM_OF_ONE_TENSOR(Tanh)
NPU_FARM_OF_ONE_TENSOR(Trunc)
NPU_FARM_OF_TWO_TENSORS(Fmod)
NPU_FARM_OF_TWO_TENSORS(Power)
NPU_FARM_OF_TWO_TENSORS(Xor)
NPU_FARM_ELEMENTWISE(Power, (const LocalTensor<T>& base, const npu_farm::Same<T>& exponent),
                     (base.place, npu_farm::number(exponent)), base)
NPU_FARM_ELEMENTWISE(Power, (const npu_farm::Same<T>& base, const LocalTensor<T>& exponent),
                     (npu_farm::number(base), exponent.place), exponent)

#define NPU_FARM_CLAMP(Name, ...)                                                                           \
    template <class T, bool isReuseSource = false>                                                          \
    void Name(const LocalTensor<T>& dstTensor, const LocalTensor<T>& srcTensor,                             \
              __VA_ARGS__ const npu_farm::Same<T> scalar, const uint32_t calCount) {                        \
        npu_farm::compose(#Name, {dstTensor.place, srcTensor.place, npu_farm::number(scalar)}, {calCount}); \
    }
NPU_FARM_WITH_AND_WITHOUT_BUFFER(NPU_FARM_CLAMP, ClampMax)
NPU_FARM_WITH_AND_WITHOUT_BUFFER(NPU_FARM_CLAMP, ClampMin)

#define NPU_FARM_PRECISE_EXP(Name, ...)                                         \
    template <class T, uint8_t taylorExpandLevel, bool isReuseSource = false>   \
    void Name(const LocalTensor<T>& dstLocal, const LocalTensor<T>& srcLocal,   \
              __VA_ARGS__ const uint32_t calCount) {                            \
        npu_farm::compose(#Name, {dstLocal.place, srcLocal.place}, {calCount}); \
    }
NPU_FARM_WITH_AND_WITHOUT_BUFFER(NPU_FARM_PRECISE_EXP, Exp)

template <class T, class U, bool isReuseSource = false>
void Axpy(const LocalTensor<T>& dstTensor, const LocalTensor<U>& srcTensor,
          const npu_farm::Same<U> scalarValue, const LocalTensor<uint8_t>&, const uint32_t calCount) {
    Axpy(dstTensor, srcTensor, scalarValue, calCount);
}

template <class T>
void Arange(const LocalTensor<T>& dst, const npu_farm::Same<T> firstValue, const npu_farm::Same<T> diffValue,
            const int32_t count) {
    npu_farm::count_up(npu_farm::counted(count), dst.place, firstValue, diffValue);
    npu_farm::barrier(npu_farm::Pipe::V);
}

template <class T>
void ArithProgression(const LocalTensor<T>& dst, const npu_farm::Same<T> firstValue,
                      const npu_farm::Same<T> diffValue, const int32_t count) {
    Arange(dst, firstValue, diffValue, count);
}

enum class CumSumAlgorithm { CUMSUM_ALGORITHM_LINEBYLINE, CUMSUM_ALGORITHM_SKLANSKY };

struct CumSumConfig {
    bool isLastAxis = true;
    bool isReuseSource = false;
    bool outputLastRow = false;
    CumSumAlgorithm algorithm = CumSumAlgorithm::CUMSUM_ALGORITHM_LINEBYLINE;
};
inline constexpr CumSumConfig defaultCumSumConfig = {true, false, true};

struct CumSumInfo {
    uint32_t outter = 0;
    uint32_t inner = 0;
};

#define NPU_FARM_CUMSUM(Name, ...)                                                              \
    template <class T, const CumSumConfig& config = defaultCumSumConfig>                        \
    void Name(const LocalTensor<T>& dstTensor, const LocalTensor<T>& lastRowTensor,             \
              const LocalTensor<T>& srcTensor, __VA_ARGS__ const CumSumInfo& cumSumInfo) {      \
        npu_farm::compose(                                                                      \
            #Name,                                                                              \
            {dstTensor.place, config.outputLastRow ? lastRowTensor.place : npu_farm::Operand{}, \
             srcTensor.place},                                                                  \
            {cumSumInfo.outter, cumSumInfo.inner, config.isLastAxis});                          \
    }
NPU_FARM_WITH_AND_WITHOUT_BUFFER(NPU_FARM_CUMSUM, CumSum)

}  // namespace AscendC
