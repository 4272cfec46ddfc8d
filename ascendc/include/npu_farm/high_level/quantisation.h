// Between real numbers and scaled integers. A scale or an offset is a number, or a tensor with one for each
// column.
#pragma once

#include "npu_farm/high_level/forms.h"

namespace AscendC {

struct AscendQuantConfig {
    uint32_t calcCount = 0;
    uint32_t offsetCount = 0;
    uint32_t scaleCount = 0;
    uint32_t workLocalSize = 0;
};
inline constexpr AscendQuantConfig ASCEND_QUANT_DEFAULT_CFG;

#define NPU_FARM_QUANT_FORM(parameters, scale, offset, columns, count, ...)                                  \
    template <class T, bool isReuseSource = false,                                                           \
              const AscendQuantConfig& config = ASCEND_QUANT_DEFAULT_CFG>                                    \
    void AscendQuant(const LocalTensor<int8_t>& dst, const LocalTensor<T>& src,                              \
                     __VA_ARGS__ NPU_FARM_LIST parameters) {                                                 \
        npu_farm::compose(                                                                                   \
            "AscendQuant", {dst.place, src.place, scale, offset},                                            \
            {config.calcCount ? config.calcCount : count, config.scaleCount ? config.scaleCount : columns}); \
    }
#define NPU_FARM_QUANT(Name, ...)                                                                    \
    NPU_FARM_QUANT_FORM((const float scale, const float offset, const uint32_t calCount),            \
                        npu_farm::number(scale), npu_farm::number(offset), 0, calCount, __VA_ARGS__) \
    NPU_FARM_QUANT_FORM((const float scale, const float offset), npu_farm::number(scale),            \
                        npu_farm::number(offset), 0, src.GetSize(), __VA_ARGS__)                     \
    NPU_FARM_QUANT_FORM((const LocalTensor<T>& scale, const npu_farm::Same<T> offset,                \
                         const uint32_t scaleCount, const uint32_t calCount),                        \
                        scale.place, npu_farm::number(offset), scaleCount, calCount, __VA_ARGS__)    \
    NPU_FARM_QUANT_FORM((const LocalTensor<T>& scale, const npu_farm::Same<T> offset), scale.place,  \
                        npu_farm::number(offset), scale.GetSize(), src.GetSize(), __VA_ARGS__)       \
    NPU_FARM_QUANT_FORM((const LocalTensor<T>& scale, const LocalTensor<T>& offset,                  \
                         const uint32_t scaleCount, const uint32_t, const uint32_t calCount),        \
                        scale.place, offset.place, scaleCount, calCount, __VA_ARGS__)                \
    NPU_FARM_QUANT_FORM((const LocalTensor<T>& scale, const LocalTensor<T>& offset), scale.place,    \
                        offset.place, scale.GetSize(), src.GetSize(), __VA_ARGS__)
NPU_FARM_WITH_AND_WITHOUT_BUFFER(NPU_FARM_QUANT, AscendQuant)

enum DeQuantMode { DEQUANT_WITH_SINGLE_ROW, DEQUANT_WITH_MULTI_ROW };

struct DequantParams {
    uint32_t m = 0;
    uint32_t n = 0;
    uint32_t calCount = 0;
};

#define NPU_FARM_DEQUANT_FORM(Scale, scale, ...)                                                      \
    template <class dstT, class scaleT, DeQuantMode mode = DEQUANT_WITH_SINGLE_ROW>                   \
    void AscendDequant(const LocalTensor<dstT>& dst, const LocalTensor<int32_t>& src, Scale deqScale, \
                       __VA_ARGS__ DequantParams params) {                                            \
        npu_farm::compose("AscendDequant", {dst.place, src.place, scale},                             \
                          {params.m, params.n, params.calCount, mode == DEQUANT_WITH_SINGLE_ROW});    \
    }
#define NPU_FARM_DEQUANT(Name, ...)                                                              \
    NPU_FARM_DEQUANT_FORM(const LocalTensor<scaleT>&, deqScale.place, __VA_ARGS__)               \
    NPU_FARM_DEQUANT_FORM(const scaleT, npu_farm::number(deqScale), __VA_ARGS__)                 \
    template <class dstT, class scaleT, DeQuantMode mode = DEQUANT_WITH_SINGLE_ROW>              \
    void Name(const LocalTensor<dstT>& dst, const LocalTensor<int32_t>& src,                     \
              const LocalTensor<scaleT>& deqScale, __VA_ARGS__ const uint32_t calCount) {        \
        Name<dstT, scaleT, mode>(dst, src, deqScale, DequantParams{1, src.GetSize(), calCount}); \
    }
NPU_FARM_WITH_AND_WITHOUT_BUFFER(NPU_FARM_DEQUANT, AscendDequant)

template <class dstT, class scaleT, DeQuantMode mode = DEQUANT_WITH_SINGLE_ROW>
void AscendDequant(const LocalTensor<dstT>& dst, const LocalTensor<int32_t>& src,
                   const LocalTensor<scaleT>& deqScale, const LocalTensor<uint8_t>& = {}) {
    AscendDequant<dstT, scaleT, mode>(dst, src, deqScale, deqScale.GetSize());
}

struct AntiQuantShapeInfo {
    uint32_t offsetHeight = 0, offsetWidth = 0, scaleHeight = 0, scaleWidth = 0;
};

// scale * (src + offset). The source has k rows, or k columns if it is transposed.
#define NPU_FARM_ANTI_QUANT_FORM(parameters, offset, scale, scales, ...)                     \
    template <class Input, class Output, bool isTranspose>                                   \
    void AscendAntiQuant(const LocalTensor<Output>& dst, const LocalTensor<Input>& src,      \
                         NPU_FARM_LIST parameters, __VA_ARGS__ const uint32_t k,             \
                         [[maybe_unused]] const AntiQuantShapeInfo& shapeInfo = {}) {        \
        if (npu_farm::bits_of<Input> == 4) npu_farm::unsupported("AscendAntiQuant of int4"); \
        npu_farm::compose("AscendAntiQuant", {dst.place, src.place, offset, scale},          \
                          {src.GetSize(), k, scales, isTranspose});                          \
    }
#define NPU_FARM_SCALES \
    (shapeInfo.scaleHeight ? shapeInfo.scaleHeight * shapeInfo.scaleWidth : scale.GetSize())
#define NPU_FARM_ANTI_QUANT(Name, ...)                                                              \
    NPU_FARM_ANTI_QUANT_FORM((const LocalTensor<Output>& offset, const LocalTensor<Output>& scale), \
                             offset.place, scale.place, NPU_FARM_SCALES, __VA_ARGS__)               \
    NPU_FARM_ANTI_QUANT_FORM((const LocalTensor<Output>& scale), {}, scale.place, NPU_FARM_SCALES,  \
                             __VA_ARGS__)                                                           \
    NPU_FARM_ANTI_QUANT_FORM((const Output offset, const Output scale), npu_farm::number(offset),   \
                             npu_farm::number(scale), 0, __VA_ARGS__)                               \
    NPU_FARM_ANTI_QUANT_FORM((const Output scale), {}, npu_farm::number(scale), 0, __VA_ARGS__)
NPU_FARM_WITH_AND_WITHOUT_BUFFER(NPU_FARM_ANTI_QUANT, AscendAntiQuant)

}  // namespace AscendC
