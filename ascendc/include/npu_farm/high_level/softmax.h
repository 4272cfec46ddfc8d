// SoftMax and its relatives, along rows. Each row's sum or maximum fills a block.
#pragma once

#include "npu_farm/high_level/forms.h"

namespace AscendC {

enum class SoftmaxMode { SOFTMAX_NORMAL, SOFTMAX_OUTPUT_WITHOUT_BRC };

struct SoftmaxConfig {
    bool isCheckTiling = true;
    uint32_t oriSrcM = 0;
    uint32_t oriSrcK = 0;
    SoftmaxMode mode = SoftmaxMode::SOFTMAX_NORMAL;
};
inline constexpr SoftmaxConfig SOFTMAX_DEFAULT_CFG;

struct SoftMaxShapeInfo {
    uint32_t srcM = 0;
    uint32_t srcK = 0;
    uint32_t oriSrcM = 0;
    uint32_t oriSrcK = 0;
};

// Tilings that kernels compute for themselves. Only the shape matters here.
#define NPU_FARM_SOFTMAX_TILING(Name)                                             \
    template <class... Options>                                                   \
    constexpr SoftMaxTiling Name(const SoftMaxShapeInfo& shapeInfo, Options...) { \
        return {shapeInfo.srcM, shapeInfo.srcK, shapeInfo.srcM * shapeInfo.srcK}; \
    }
NPU_FARM_SOFTMAX_TILING(SoftMaxFlashV2TilingFunc)
NPU_FARM_SOFTMAX_TILING(SoftMaxFlashV2TilingFuncImpl)

}  // namespace AscendC

namespace npu_farm {

struct SoftmaxRows {
    const Tensor& src;
    const SoftMaxTiling& tiling;
    const AscendC::SoftMaxShapeInfo& given;
    bool is_nz = false;
    AscendC::SoftmaxConfig config = {};

    // The shape comes from the call, or else from the source tensor, or else from the tiling.
    void compose(const char* name, std::initializer_list<Operand> operands) const {
        if (is_nz) unsupported("SoftMax of the NZ layout");
        int64_t rows = given.srcM, pitch = given.srcK,
                width = config.oriSrcK ? config.oriSrcK : given.oriSrcK;
        if (const int rank = src.shape.shapeDim; !(rows && pitch) && rank) {
            pitch = src.shape.shape[rank - 1];
            rows = pitch ? GetShapeSize(src.shape) / pitch : 0;
            width =
                src.shape.originalShapeDim ? src.shape.originalShape[src.shape.originalShapeDim - 1] : pitch;
        } else if (!(rows && pitch)) {
            rows = tiling.srcM;
            pitch = tiling.srcK;
        }
        const bool is_packed = config.mode == AscendC::SoftmaxMode::SOFTMAX_OUTPUT_WITHOUT_BRC;
        npu_farm::compose(name, operands, {rows, pitch, width ? width : pitch, is_packed});
    }
};

}  // namespace npu_farm

namespace AscendC {

// With half elements the statistics may be half or float, so their type is deduced apart.

#define NPU_FARM_SOFTMAX(Name, ...)                                                                        \
    template <class T, bool isReuseSource = false, bool isBasicBlock = false, bool isDataFormatNZ = false, \
              const SoftmaxConfig& config = SOFTMAX_DEFAULT_CFG, class Data, class U>                      \
    void Name(const LocalTensor<Data>& dst, const LocalTensor<U>& sum, const LocalTensor<U>& max,          \
              const LocalTensor<T>& src, __VA_ARGS__ const SoftMaxTiling& tiling,                          \
              const SoftMaxShapeInfo& shape = {}) {                                                        \
        npu_farm::SoftmaxRows{src, tiling, shape, isDataFormatNZ, config}.compose(                         \
            #Name, {dst.place, sum.place, max.place, src.place});                                          \
    }
NPU_FARM_WITH_AND_WITHOUT_BUFFER(NPU_FARM_SOFTMAX, SoftMax)
NPU_FARM_WITH_AND_WITHOUT_BUFFER(NPU_FARM_SOFTMAX, SimpleSoftMax)
NPU_FARM_WITH_AND_WITHOUT_BUFFER(NPU_FARM_SOFTMAX, LogSoftMax)

#define NPU_FARM_SOFTMAX_ALONE(Name, ...)                                                                    \
    template <class T, bool isReuseSource = false, bool isBasicBlock = false,                                \
              const SoftmaxConfig& config = SOFTMAX_DEFAULT_CFG>                                             \
    void Name(const LocalTensor<T>& dst, const LocalTensor<T>& src, __VA_ARGS__ const SoftMaxTiling& tiling, \
              const SoftMaxShapeInfo& shape = {}) {                                                          \
        npu_farm::SoftmaxRows{src, tiling, shape, false, config}.compose(#Name,                              \
                                                                         {dst.place, {}, {}, src.place});    \
    }
NPU_FARM_WITH_AND_WITHOUT_BUFFER(NPU_FARM_SOFTMAX_ALONE, SoftMax)

#define NPU_FARM_SOFTMAX_FLASH(Name, ...)                                                                  \
    template <class T, bool isReuseSource = false, bool isBasicBlock = false, class U>                     \
    void Name(const LocalTensor<T>& dst, const LocalTensor<U>& sum, const LocalTensor<U>& max,             \
              const LocalTensor<T>& src, const LocalTensor<T>& expMax, const LocalTensor<U>& inSum,        \
              const LocalTensor<U>& inMax, __VA_ARGS__ const SoftMaxTiling& tiling, bool isUpdate = false, \
              const SoftMaxShapeInfo& shape = {}) {                                                        \
        const npu_farm::SoftmaxRows rows{src, tiling, shape};                                              \
        isUpdate ? rows.compose(#Name, {dst.place, sum.place, max.place, expMax.place, src.place,          \
                                        inSum.place, inMax.place})                                         \
                 : rows.compose("SoftMax", {dst.place, sum.place, max.place, src.place});                  \
    }
NPU_FARM_WITH_AND_WITHOUT_BUFFER(NPU_FARM_SOFTMAX_FLASH, SoftmaxFlash)

#define NPU_FARM_SOFTMAX_FLASH_V2(Name, ...)                                                           \
    template <class T, bool isUpdate = false, bool isReuseSource = false, bool isBasicBlock = false,   \
              bool isDataFormatNZ = false, const SoftmaxConfig& config = SOFTMAX_DEFAULT_CFG, class U> \
    void Name(const LocalTensor<T>& dst, const LocalTensor<U>& sum, const LocalTensor<U>& max,         \
              const LocalTensor<T>& src, const LocalTensor<T>& expMax, const LocalTensor<U>& inSum,    \
              const LocalTensor<U>& inMax, __VA_ARGS__ const SoftMaxTiling& tiling,                    \
              const SoftMaxShapeInfo& shape = {}) {                                                    \
        const npu_farm::SoftmaxRows rows{src, tiling, shape, isDataFormatNZ, config};                  \
        isUpdate ? rows.compose(#Name, {dst.place, sum.place, max.place, expMax.place, src.place,      \
                                        inSum.place, inMax.place})                                     \
                 : rows.compose(#Name "First", {dst.place, sum.place, max.place, src.place});          \
    }
NPU_FARM_WITH_AND_WITHOUT_BUFFER(NPU_FARM_SOFTMAX_FLASH_V2, SoftmaxFlashV2)

#define NPU_FARM_SOFTMAX_GRADIENTS(Name, ...)                                                          \
    template <class T, bool isReuseSource = false, bool isDataFormatNZ = false>                        \
    void Name(const LocalTensor<T>& dst, const LocalTensor<T>& grad, const LocalTensor<T>& src,        \
              __VA_ARGS__ const SoftMaxTiling& tiling, bool isFront = false,                           \
              const SoftMaxShapeInfo& shape = {}) {                                                    \
        npu_farm::SoftmaxRows{src, tiling, shape, isDataFormatNZ}.compose(                             \
            isFront ? #Name "Front" : #Name, {dst.place, grad.place, src.place});                      \
    }                                                                                                  \
    template <class T, bool isBasicBlock = false, bool isDataFormatNZ = false>                         \
    void Name##Front(const LocalTensor<T>& dst, const LocalTensor<T>& grad, const LocalTensor<T>& src, \
                     __VA_ARGS__ const SoftMaxTiling& tiling, const SoftMaxShapeInfo& shape = {}) {    \
        Name<T, false, isDataFormatNZ>(dst, grad, src, tiling, true, shape);                           \
    }
NPU_FARM_WITH_AND_WITHOUT_BUFFER(NPU_FARM_SOFTMAX_GRADIENTS, SoftmaxGrad)

}  // namespace AscendC
