// Normalisation along rows. Each row's statistics are single elements that follow one another.
#pragma once

#include "npu_farm/high_level/forms.h"

namespace AscendC {

enum class ReducePattern : uint32_t { AR, RA, R, ARA, ARAR };

struct LayerNormConfig {
    bool isNoBeta = false;
    bool isNoGamma = false;
    bool isOnlyOutput = false;
    bool isOutputRstd = true;
};
inline constexpr LayerNormConfig LNCFG_NORM;

struct LayerNormPara {
    uint32_t aLength;
    uint32_t rLength;
    uint32_t rLengthWithPadding;
};
using NormalizePara = LayerNormPara;

struct NormalizeConfig {
    ReducePattern reducePattern = ReducePattern::AR;
    int32_t aLength = -1;
    bool isNoBeta = false;
    bool isNoGamma = false;
    bool isOnlyOutput = false;
};
inline constexpr NormalizeConfig NLCFG_NORM;

struct LayerNormGradShapeInfo {
    DataFormat dataFormat = DataFormat::ND;
};

struct WelfordUpdateConfig {
    bool isInplace = false;
};
inline constexpr WelfordUpdateConfig WFUPDATE_DEFAULT_CFG;

struct WelfordUpdateParam {
    uint32_t rnLength;
    uint32_t abLength;
    uint32_t abComputeLength;
    float nRec;
};

struct WelfordFinalizeConfig {
    bool isCorrection = false;
};
inline constexpr WelfordFinalizeConfig WFFINALIZE_DEFAULT_CFG;

// The first `headCountLength` means are of `headCount` elements each, and the others of `tailCount`.
struct WelfordFinalizePara {
    uint32_t rnLength, abLength, headCount, headCountLength, tailCount, tailCountLength;
    float abRec, rRec, rRecWithCorrection;
};

}  // namespace AscendC

namespace npu_farm {

inline Operand unless(bool is_left_out, const Tensor& tensor) {
    return is_left_out ? Operand{} : tensor.place;
}

template <class Tiling>
void compose_norm(const char* name, std::initializer_list<Operand> operands, const Tiling& tiling) {
    const int64_t width = tiling.originalHLength ? tiling.originalHLength : tiling.hLength;
    compose(name, operands, {tiling.bLength * tiling.sLength, tiling.hLength, width});
}

inline void compose_norm(const char* name, std::initializer_list<Operand> operands,
                         const AscendC::LayerNormPara& para) {
    compose(name, operands, {para.aLength, para.rLengthWithPadding, para.rLength});
}

}  // namespace npu_farm

namespace AscendC {

#define NPU_FARM_RMS_NORM(Name, ...)                                                                  \
    template <class T, bool isBasicBlock = false>                                                     \
    void Name(const LocalTensor<T>& dst, const LocalTensor<T>& src, const LocalTensor<T>& gamma,      \
              __VA_ARGS__ const npu_farm::Same<T> epsilon, const RmsNormTiling& tiling) {             \
        npu_farm::compose_norm(#Name, {dst.place, src.place, gamma.place, npu_farm::number(epsilon)}, \
                               tiling);                                                               \
    }
NPU_FARM_WITH_AND_WITHOUT_BUFFER(NPU_FARM_RMS_NORM, RmsNorm)

#define NPU_FARM_LAYER_NORM(Name, ...)                                                                      \
    template <class T, bool isReuseSource = false>                                                          \
    void Name(const LocalTensor<T>& output, const LocalTensor<T>& mean, const LocalTensor<T>& variance,     \
              const LocalTensor<T>& x, const LocalTensor<T>& gamma, const LocalTensor<T>& beta,             \
              __VA_ARGS__ const npu_farm::Same<T> epsilon, const LayerNormTiling& tiling) {                 \
        npu_farm::compose_norm(#Name,                                                                       \
                               {output.place, mean.place, variance.place, x.place, gamma.place, beta.place, \
                                npu_farm::number(epsilon)},                                                 \
                               tiling);                                                                     \
    }                                                                                                       \
    template <class U, class T, bool isReuseSource = false, const LayerNormConfig& config = LNCFG_NORM>     \
    void Name(const LocalTensor<T>& output, const LocalTensor<float>& mean, const LocalTensor<float>& rstd, \
              const LocalTensor<T>& x, const LocalTensor<U>& gamma, const LocalTensor<U>& beta,             \
              const float epsilon, __VA_ARGS__ const LayerNormPara& para, const LayerNormSeparateTiling&) { \
        using namespace npu_farm;                                                                           \
        compose_norm(                                                                                       \
            config.isOutputRstd ? #Name "WithRstd" : #Name,                                                 \
            {output.place, unless(config.isOnlyOutput, mean), unless(config.isOnlyOutput, rstd), x.place,   \
             unless(config.isNoGamma, gamma), unless(config.isNoBeta, beta), number(epsilon)},              \
            para);                                                                                          \
    }
NPU_FARM_WITH_AND_WITHOUT_BUFFER(NPU_FARM_LAYER_NORM, LayerNorm)

#define NPU_FARM_NORMALIZE(Name, ...)                                                                       \
    template <class U, class T, bool isReuseSource = false, const NormalizeConfig& config = NLCFG_NORM>     \
    void Name(const LocalTensor<T>& output, const LocalTensor<float>& rstd, const LocalTensor<float>& mean, \
              const LocalTensor<float>& variance, const LocalTensor<T>& x, const LocalTensor<U>& gamma,     \
              const LocalTensor<U>& beta, __VA_ARGS__ const float epsilon, const NormalizePara& para) {     \
        using namespace npu_farm;                                                                           \
        compose_norm(#Name,                                                                                 \
                     {output.place, unless(config.isOnlyOutput, rstd), mean.place, variance.place, x.place, \
                      unless(config.isNoGamma, gamma), unless(config.isNoBeta, beta), number(epsilon)},     \
                     para);                                                                                 \
    }
NPU_FARM_WITH_AND_WITHOUT_BUFFER(NPU_FARM_NORMALIZE, Normalize)

#define NPU_FARM_DEEP_NORM(Name, ...)                                                                \
    template <class T, bool isReuseSrc = false, bool isBasicBlock = false>                           \
    void Name(const LocalTensor<T>& dst, const LocalTensor<T>& mean, const LocalTensor<T>& rstd,     \
              const LocalTensor<T>& src, const LocalTensor<T>& gx, const LocalTensor<T>& beta,       \
              const LocalTensor<T>& gamma, __VA_ARGS__ const npu_farm::Same<T> alpha,                \
              const npu_farm::Same<T> epsilon, const DeepNormTiling& tiling) {                       \
        npu_farm::compose_norm(#Name,                                                                \
                               {dst.place, mean.place, rstd.place, src.place, gx.place, gamma.place, \
                                beta.place, npu_farm::number(alpha), npu_farm::number(epsilon)},     \
                               tiling);                                                              \
    }
NPU_FARM_WITH_AND_WITHOUT_BUFFER(NPU_FARM_DEEP_NORM, DeepNorm)

#define NPU_FARM_LAYER_NORM_GRADIENTS(Name, ...)                                                             \
    template <class T, bool isReuseSource = false>                                                           \
    void Name(const LocalTensor<T>& pdX, const LocalTensor<T>& resForGamma, const LocalTensor<T>& dy,        \
              const LocalTensor<T>& x, const LocalTensor<T>& variance, const LocalTensor<T>& mean,           \
              const LocalTensor<T>& gamma, __VA_ARGS__ npu_farm::Same<T> epsilon,                            \
              const LayerNormGradTiling& tiling, const LayerNormGradShapeInfo& = {}) {                       \
        npu_farm::compose_norm(#Name,                                                                        \
                               {pdX.place, resForGamma.place, mean.place, variance.place, dy.place, x.place, \
                                gamma.place, npu_farm::number(epsilon)},                                     \
                               tiling);                                                                      \
    }                                                                                                        \
    template <class T, bool isReuseSource = false>                                                           \
    void Name##Beta(const LocalTensor<T>& pdGamma, const LocalTensor<T>& pdBeta,                             \
                    const LocalTensor<T>& resForGamma, const LocalTensor<T>& dy,                             \
                    __VA_ARGS__ const LayerNormGradBetaTiling& tiling) {                                     \
        npu_farm::compose_norm(#Name "Beta", {pdGamma.place, pdBeta.place, resForGamma.place, dy.place},     \
                               tiling);                                                                      \
    }
NPU_FARM_WITH_AND_WITHOUT_BUFFER(NPU_FARM_LAYER_NORM_GRADIENTS, LayerNormGrad)

#define NPU_FARM_GROUP_NORM(Name, ...)                                                                  \
    template <class T, bool isReuseSource = false>                                                      \
    void Name(const LocalTensor<T>& output, const LocalTensor<T>& mean, const LocalTensor<T>& variance, \
              const LocalTensor<T>& x, const LocalTensor<T>& gamma, const LocalTensor<T>& beta,         \
              __VA_ARGS__ const npu_farm::Same<T> epsilon, const GroupNormTiling& tiling) {             \
        npu_farm::compose(#Name,                                                                        \
                          {output.place, mean.place, variance.place, x.place, gamma.place, beta.place,  \
                           npu_farm::number(epsilon)},                                                  \
                          {tiling.n, tiling.c, tiling.hw, tiling.g});                                   \
    }
NPU_FARM_WITH_AND_WITHOUT_BUFFER(NPU_FARM_GROUP_NORM, GroupNorm)

#define NPU_FARM_BATCH_NORM(Name, ...)                                                                  \
    template <class T, bool isReuseSource = false, bool isBasicBlock = false>                           \
    void Name(const LocalTensor<T>& output, const LocalTensor<T>& mean, const LocalTensor<T>& variance, \
              const LocalTensor<T>& x, const LocalTensor<T>& gamma, const LocalTensor<T>& beta,         \
              __VA_ARGS__ const npu_farm::Same<T> epsilon, const BatchNormTiling& tiling) {             \
        npu_farm::compose(#Name,                                                                        \
                          {output.place, mean.place, variance.place, x.place, gamma.place, beta.place,  \
                           npu_farm::number(epsilon)},                                                  \
                          {tiling.originalBLength, tiling.meanVarSize});                                \
    }
NPU_FARM_WITH_AND_WITHOUT_BUFFER(NPU_FARM_BATCH_NORM, BatchNorm)

#define NPU_FARM_WELFORD_FINALIZE_FORM(counts, ...)                                                      \
    template <bool isReuseSource = false, const WelfordFinalizeConfig& config = WFFINALIZE_DEFAULT_CFG>  \
    void WelfordFinalize(const LocalTensor<float>& outputMean, const LocalTensor<float>& outputVariance, \
                         const LocalTensor<float>& inputMean, const LocalTensor<float>& inputVariance,   \
                         __VA_ARGS__ const WelfordFinalizePara& para) {                                  \
        npu_farm::compose(                                                                               \
            "WelfordFinalize",                                                                           \
            {outputMean.place, outputVariance.place, inputMean.place, inputVariance.place, counts,       \
             npu_farm::number(config.isCorrection ? para.rRecWithCorrection : para.rRec)},               \
            {para.abLength, para.tailCountLength ? para.headCount : para.rnLength, para.tailCountLength, \
             para.tailCount});                                                                           \
    }
#define NPU_FARM_WELFORD_FINALIZE(Name, ...)        \
    NPU_FARM_WELFORD_FINALIZE_FORM({}, __VA_ARGS__) \
    NPU_FARM_WELFORD_FINALIZE_FORM(counts.place, const LocalTensor<int32_t>& counts, __VA_ARGS__)
NPU_FARM_WITH_AND_WITHOUT_BUFFER(NPU_FARM_WELFORD_FINALIZE, WelfordFinalize)

#define NPU_FARM_WELFORD_UPDATE(Name, ...)                                                                   \
    template <class T, class U, bool isReuseSource = false,                                                  \
              const WelfordUpdateConfig& config = WFUPDATE_DEFAULT_CFG>                                      \
    void Name(const LocalTensor<U>& outputMean, const LocalTensor<U>& outputVariance,                        \
              const LocalTensor<U>& inputMean, const LocalTensor<U>& inputVariance, const LocalTensor<T>& x, \
              __VA_ARGS__ const WelfordUpdateParam& para) {                                                  \
        npu_farm::compose(#Name,                                                                             \
                          {outputMean.place, outputVariance.place, inputMean.place, inputVariance.place,     \
                           x.place, npu_farm::number(para.nRec)},                                            \
                          {para.abComputeLength, config.isInplace ? para.abLength : 0});                     \
    }
NPU_FARM_WITH_AND_WITHOUT_BUFFER(NPU_FARM_WELFORD_UPDATE, WelfordUpdate)

}  // namespace AscendC
