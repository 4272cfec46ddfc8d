// The host helpers of the high-level kernel functions. Our versions of those functions work in place,
// so a size of scratch space is one small constant, and a tiling holds only the shape.
#pragma once

#include "kernel_tiling/kernel_tiling.h"
#include "platform.h"
#include "shapes.h"

// As a field of BEGIN_TILING_DATA_DEF, each is the kernel's own struct.
#define NPU_FARM_HIGH_LEVEL_TILING(Name)                                      \
    struct Name : AscendC::tiling::Name {                                     \
        static constexpr const char* kTilingName = "AscendC::tiling::" #Name; \
    };

namespace optiling {
NPU_FARM_HIGH_LEVEL_TILING(SoftMaxTiling)
NPU_FARM_HIGH_LEVEL_TILING(LogSoftMaxTiling)
NPU_FARM_HIGH_LEVEL_TILING(LayerNormTiling)
NPU_FARM_HIGH_LEVEL_TILING(LayerNormSeparateTiling)
NPU_FARM_HIGH_LEVEL_TILING(RmsNormTiling)
NPU_FARM_HIGH_LEVEL_TILING(BatchNormTiling)
NPU_FARM_HIGH_LEVEL_TILING(GroupNormTiling)
NPU_FARM_HIGH_LEVEL_TILING(DeepNormTiling)
NPU_FARM_HIGH_LEVEL_TILING(LayerNormGradTiling)
NPU_FARM_HIGH_LEVEL_TILING(LayerNormGradBetaTiling)
NPU_FARM_HIGH_LEVEL_TILING(PadTiling)
NPU_FARM_HIGH_LEVEL_TILING(UnPadTiling)
NPU_FARM_HIGH_LEVEL_TILING(TopkTiling)
}  // namespace optiling

namespace npu_farm {

constexpr uint32_t kScratchBytes = 1024;

inline bool scratch_range(uint32_t& most, uint32_t& least) {
    most = least = kScratchBytes;
    return true;
}

inline bool scratch_factors(uint32_t& live_tensors, uint32_t& extra_bytes) {
    live_tensors = 1;
    extra_bytes = 0;
    return true;
}

inline uint32_t last_extent(const ge::Shape& shape) { return shape.GetDim(shape.GetDimNum() - 1); }

template <typename Tiling>
void describe_softmax(const ge::Shape& shape, uint32_t type_size, Tiling& tiling) {
    tiling.srcK = tiling.splitK = last_extent(shape);
    tiling.srcSize = tiling.splitSize = shape.GetShapeSize();
    tiling.srcM = tiling.splitM = tiling.outMaxM = tiling.reduceM =
        tiling.srcSize / std::max(tiling.srcK, 1U);
    tiling.outMaxK = tiling.reduceK = platform().block_bytes / type_size;
    tiling.outMaxSize = tiling.reduceSize = tiling.outMaxM * tiling.outMaxK;
    tiling.rangeM = 1;
}

// `shape` is [B, S, H], with H padded to whole blocks.
template <typename Tiling>
void describe_norm(const ge::Shape& shape, uint32_t original_length, Tiling& tiling) {
    tiling.bLength = shape.GetDim(0);
    tiling.sLength = shape.GetDim(1);
    tiling.hLength = shape.GetDim(2);
    tiling.originalHLength = original_length;
}

}  // namespace npu_farm

// Get...MaxMinTmpSize, with the given parameters before its two results.
#define NPU_FARM_SCRATCH_RANGE(Name, ...)                                                \
    inline bool Get##Name##MaxMinTmpSize(__VA_ARGS__, uint32_t& most, uint32_t& least) { \
        return npu_farm::scratch_range(most, least);                                     \
    }

#define NPU_FARM_SCRATCH_FACTORS(Name, ...)                                                                  \
    inline bool Get##Name##TmpBufferFactorSize(__VA_ARGS__, uint32_t& live_tensors, uint32_t& extra_bytes) { \
        return npu_farm::scratch_factors(live_tensors, extra_bytes);                                         \
    }

#define NPU_FARM_SCRATCH_SIZES(Name)                               \
    template <typename... Options>                                 \
    uint32_t Get##Name##MaxTmpSize(const ge::Shape&, Options...) { \
        return npu_farm::kScratchBytes;                            \
    }                                                              \
    template <typename... Options>                                 \
    uint32_t Get##Name##MinTmpSize(const ge::Shape&, Options...) { \
        return npu_farm::kScratchBytes;                            \
    }

#define NPU_FARM_ELEMENTWISE_SCRATCH(Name)                                                                   \
    NPU_FARM_SCRATCH_RANGE(Name, const ge::Shape&, uint32_t, bool)                                           \
    NPU_FARM_SCRATCH_RANGE(Name, const platform_ascendc::PlatformAscendC&, const ge::Shape&, uint32_t, bool) \
    NPU_FARM_SCRATCH_FACTORS(Name, uint32_t)

namespace AscendC {

NPU_FARM_ELEMENTWISE_SCRATCH(Acos)
NPU_FARM_ELEMENTWISE_SCRATCH(Acosh)
NPU_FARM_ELEMENTWISE_SCRATCH(Asin)
NPU_FARM_ELEMENTWISE_SCRATCH(Asinh)
NPU_FARM_ELEMENTWISE_SCRATCH(Atan)
NPU_FARM_ELEMENTWISE_SCRATCH(Atanh)
NPU_FARM_ELEMENTWISE_SCRATCH(Axpy)
NPU_FARM_ELEMENTWISE_SCRATCH(Ceil)
NPU_FARM_ELEMENTWISE_SCRATCH(Clamp)
NPU_FARM_ELEMENTWISE_SCRATCH(Cos)
NPU_FARM_ELEMENTWISE_SCRATCH(Cosh)
NPU_FARM_ELEMENTWISE_SCRATCH(Digamma)
NPU_FARM_ELEMENTWISE_SCRATCH(Erf)
NPU_FARM_ELEMENTWISE_SCRATCH(Erfc)
NPU_FARM_ELEMENTWISE_SCRATCH(Exp)
NPU_FARM_ELEMENTWISE_SCRATCH(Floor)
NPU_FARM_ELEMENTWISE_SCRATCH(Fmod)
NPU_FARM_ELEMENTWISE_SCRATCH(Frac)
NPU_FARM_ELEMENTWISE_SCRATCH(GeGLU)
NPU_FARM_ELEMENTWISE_SCRATCH(Lgamma)
NPU_FARM_ELEMENTWISE_SCRATCH(Log)
NPU_FARM_ELEMENTWISE_SCRATCH(Log10)
NPU_FARM_ELEMENTWISE_SCRATCH(Log2)
NPU_FARM_ELEMENTWISE_SCRATCH(ReGlu)
NPU_FARM_ELEMENTWISE_SCRATCH(Round)
NPU_FARM_ELEMENTWISE_SCRATCH(Sigmoid)
NPU_FARM_ELEMENTWISE_SCRATCH(Sign)
NPU_FARM_ELEMENTWISE_SCRATCH(Silu)
NPU_FARM_ELEMENTWISE_SCRATCH(Sin)
NPU_FARM_ELEMENTWISE_SCRATCH(Sinh)
NPU_FARM_ELEMENTWISE_SCRATCH(Swish)
NPU_FARM_ELEMENTWISE_SCRATCH(Tan)
NPU_FARM_ELEMENTWISE_SCRATCH(Tanh)
NPU_FARM_ELEMENTWISE_SCRATCH(Trunc)
NPU_FARM_ELEMENTWISE_SCRATCH(Xor)

NPU_FARM_SCRATCH_SIZES(Gelu)
NPU_FARM_SCRATCH_SIZES(SoftMax)
NPU_FARM_SCRATCH_SIZES(SoftMaxGrad)
NPU_FARM_SCRATCH_SIZES(SoftMaxFlash)
NPU_FARM_SCRATCH_SIZES(SoftMaxFlashV2)
NPU_FARM_SCRATCH_SIZES(LogSoftMax)
NPU_FARM_SCRATCH_SIZES(DropOut)
NPU_FARM_SCRATCH_SIZES(Select)
NPU_FARM_SCRATCH_SIZES(SelectWithBytesMask)
NPU_FARM_SCRATCH_SIZES(AscendAntiQuant)

NPU_FARM_SCRATCH_FACTORS(Mean, uint32_t)
NPU_FARM_SCRATCH_FACTORS(SwiGLU, uint32_t)
NPU_FARM_SCRATCH_FACTORS(Power, bool, bool, bool, uint32_t)
NPU_FARM_SCRATCH_FACTORS(AscendDequant, const ge::Shape&)
NPU_FARM_SCRATCH_FACTORS(AscendAntiQuant, const ge::Shape&, const ge::Shape&, bool, ge::DataType,
                         ge::DataType)

enum class ReducePattern : uint32_t { AR, RA, R, ARA, ARAR };
enum class TopKMode { TOPK_NORMAL, TOPK_NSMALL };

NPU_FARM_SCRATCH_RANGE(Gelu, const ge::Shape&, uint32_t)
NPU_FARM_SCRATCH_RANGE(Pad, const ge::Shape&, uint32_t)
NPU_FARM_SCRATCH_RANGE(AscendQuant, const ge::Shape&, uint32_t)
NPU_FARM_SCRATCH_RANGE(AscendAntiQuant, const ge::Shape&, const ge::Shape&, bool, ge::DataType, ge::DataType)
NPU_FARM_SCRATCH_RANGE(UnPad, const platform_ascendc::PlatformAscendC&, const ge::Shape&, uint32_t)
NPU_FARM_SCRATCH_RANGE(BroadCast, const platform_ascendc::PlatformAscendC&, const ge::Shape&,
                       const ge::Shape&, uint32_t, bool)
NPU_FARM_SCRATCH_RANGE(Power, const ge::Shape&, const ge::Shape&, bool, uint32_t, bool)
NPU_FARM_SCRATCH_RANGE(CumSum, const ge::Shape&, uint32_t, bool, bool)
NPU_FARM_SCRATCH_RANGE(Sum, uint32_t, uint32_t, bool)
NPU_FARM_SCRATCH_RANGE(Mean, uint32_t, uint32_t, uint32_t, bool)
NPU_FARM_SCRATCH_RANGE(ReduceSum, const ge::Shape&, ge::DataType, ReducePattern, bool, bool)
NPU_FARM_SCRATCH_RANGE(ReduceMean, const ge::Shape&, ge::DataType, ReducePattern, bool, bool)
NPU_FARM_SCRATCH_RANGE(ReduceMax, const ge::Shape&, ge::DataType, ReducePattern, bool, bool)
NPU_FARM_SCRATCH_RANGE(ReduceMin, const ge::Shape&, ge::DataType, ReducePattern, bool, bool)
NPU_FARM_SCRATCH_RANGE(ReduceProd, const ge::Shape&, ge::DataType, ReducePattern, bool, bool)
NPU_FARM_SCRATCH_RANGE(ReduceAll, const ge::Shape&, ge::DataType, ReducePattern, bool, bool)
NPU_FARM_SCRATCH_RANGE(ReduceAny, const ge::Shape&, ge::DataType, ReducePattern, bool, bool)
NPU_FARM_SCRATCH_RANGE(DropOut, const ge::Shape&, uint32_t, bool)
NPU_FARM_SCRATCH_RANGE(Select, const ge::Shape&, const ge::Shape&, uint32_t, const ge::Shape&, uint32_t, bool)
NPU_FARM_SCRATCH_RANGE(SelectWithBytesMask, const ge::Shape&, const ge::Shape&, uint32_t, const ge::Shape&,
                       uint32_t, bool)
NPU_FARM_SCRATCH_RANGE(LayerNorm, const ge::Shape&, uint32_t, bool)
NPU_FARM_SCRATCH_RANGE(LayerNorm, const ge::Shape&, uint32_t, bool, bool, bool)
NPU_FARM_SCRATCH_RANGE(LayerNormGrad, const ge::Shape&, uint32_t, bool)
NPU_FARM_SCRATCH_RANGE(LayerNormGradBeta, const ge::Shape&, uint32_t, bool)
NPU_FARM_SCRATCH_RANGE(DeepNorm, const ge::Shape&, uint32_t, bool, bool)
NPU_FARM_SCRATCH_RANGE(GroupNorm, const ge::Shape&, uint32_t, bool, uint32_t)
NPU_FARM_SCRATCH_RANGE(Normalize, const ge::Shape&, uint32_t, uint32_t, bool, bool, bool)
NPU_FARM_SCRATCH_RANGE(WelfordUpdate, const ge::Shape&, uint32_t, uint32_t, bool, bool)
NPU_FARM_SCRATCH_RANGE(WelfordFinalize, const ge::Shape&, uint32_t, bool)
NPU_FARM_SCRATCH_RANGE(TopK, const platform_ascendc::PlatformAscendC&, int32_t, int32_t, bool, bool, TopKMode,
                       bool, uint32_t)

inline bool GetRmsNormMaxMinTmpSize(const ge::Shape&, uint32_t, uint32_t& most, uint32_t& least,
                                    bool = false) {
    return npu_farm::scratch_range(most, least);
}
inline void GetSwiGLUMaxMinTmpSize(const ge::Shape&, uint32_t, uint32_t& most, uint32_t& least, bool) {
    npu_farm::scratch_range(most, least);
}
// Tilings size their tiles by this, and count on its being as large as a tile.
inline void GetAscendDequantMaxMinTmpSize(const ge::Shape& shape, uint32_t type_size, uint32_t& most,
                                          uint32_t& least) {
    npu_farm::scratch_range(most, least);
    most += shape.GetShapeSize() * type_size;
}
inline void GetArithProgressionMaxMinTmpSize(uint32_t& most, uint32_t& least) {
    npu_farm::scratch_range(most, least);
}
inline void GetArangeMaxMinTmpSize(uint32_t& most, uint32_t& least) { npu_farm::scratch_range(most, least); }
inline void GetSiluTmpSize(const ge::Shape&, uint32_t, bool, uint32_t& most, uint32_t& least) {
    npu_farm::scratch_range(most, least);
}
inline void GetSwishTmpSize(const ge::Shape&, uint32_t, bool, uint32_t& most, uint32_t& least) {
    npu_farm::scratch_range(most, least);
}
inline void GetAscendQuantTmpBufferFactorSize(uint32_t& live_tensors, uint32_t& extra_bytes) {
    npu_farm::scratch_factors(live_tensors, extra_bytes);
}

// Sorting does use its scratch space: a value and its index take eight bytes.
inline uint32_t GetSortTmpSize(const platform_ascendc::PlatformAscendC&, uint32_t count, uint32_t) {
    return 8 * count;
}
inline uint32_t GetConcatTmpSize(const platform_ascendc::PlatformAscendC&, uint32_t, uint32_t) { return 0; }

inline void SoftMaxTilingFunc(const ge::Shape& shape, uint32_t type_size, uint32_t,
                              tiling::SoftMaxTiling& result) {
    npu_farm::describe_softmax(shape, type_size, result);
}
inline void LogSoftMaxTilingFunc(const ge::Shape& shape, uint32_t type_size, uint32_t,
                                 tiling::LogSoftMaxTiling& result) {
    npu_farm::describe_softmax(shape, type_size, result);
}
inline void SoftMaxGradTilingFunc(const ge::Shape& shape, uint32_t type_size, uint32_t,
                                  tiling::SoftMaxTiling& result, bool = false) {
    npu_farm::describe_softmax(shape, type_size, result);
}
inline void SoftMaxFlashTilingFunc(const ge::Shape& shape, uint32_t type_size, uint32_t,
                                   tiling::SoftMaxTiling& result, bool = false) {
    npu_farm::describe_softmax(shape, type_size, result);
}
inline void SoftMaxFlashV2TilingFunc(const ge::Shape& shape, uint32_t type_size, uint32_t, uint32_t,
                                     tiling::SoftMaxTiling& result, bool, bool = false, bool = false) {
    npu_farm::describe_softmax(shape, type_size, result);
}

// The shape is [B, S, H, the H before padding].
inline void GetLayerNormNDTilingInfo(const ge::Shape& shape, uint32_t, uint32_t, bool,
                                     tiling::LayerNormTiling& result) {
    npu_farm::describe_norm(shape, npu_farm::last_extent(shape), result);
}
inline void GetLayerNormNDTilingInfo(const ge::Shape& shape, uint32_t, uint32_t, bool, bool,
                                     tiling::LayerNormSeparateTiling& result) {
    result.aLength = shape.GetDim(0);
    result.rLength = shape.GetDim(1);
}
// Its earlier spelling, which the toolkit still has.
inline void GetLayerNormNDTillingInfo(const ge::Shape& shape, uint32_t stack_bytes, uint32_t type_bytes,
                                      bool reuses_source, tiling::LayerNormTiling& result) {
    GetLayerNormNDTilingInfo(shape, stack_bytes, type_bytes, reuses_source, result);
}
inline void GetLayerNormGradNDTilingInfo(const ge::Shape& shape, uint32_t, uint32_t, bool,
                                         tiling::LayerNormGradTiling& result) {
    npu_farm::describe_norm(shape, npu_farm::last_extent(shape), result);
}
inline void GetLayerNormGradBetaNDTilingInfo(const ge::Shape& shape, uint32_t, uint32_t, bool,
                                             tiling::LayerNormGradBetaTiling& result) {
    npu_farm::describe_norm(shape, npu_farm::last_extent(shape), result);
}
inline bool GetDeepNormTilingInfo(const ge::Shape& shape, const ge::Shape& original, uint32_t, uint32_t, bool,
                                  bool, tiling::DeepNormTiling& result) {
    npu_farm::describe_norm(shape, npu_farm::last_extent(original), result);
    return true;
}
inline bool GetBatchNormMaxMinTmpSize(const ge::Shape&, const ge::Shape&, uint32_t, bool, uint32_t& most,
                                      uint32_t& least, bool = false) {
    return npu_farm::scratch_range(most, least);
}
inline bool GetBatchNormNDTilingInfo(const ge::Shape& shape, const ge::Shape& original, uint32_t, uint32_t,
                                     bool, tiling::BatchNormTiling& result, bool = false) {
    result.originalBLength = original.GetDim(0);
    result.meanVarSize = shape.GetDim(1) * shape.GetDim(2);
    return true;
}
inline void GetGroupNormNDTilingInfo(const ge::Shape& shape, uint32_t, uint32_t, bool, uint32_t groups,
                                     tiling::GroupNormTiling& result) {
    result.n = shape.GetDim(0);
    result.c = shape.GetDim(1);
    result.hw = shape.GetDim(2) * shape.GetDim(3);
    result.g = groups;
}
inline void PadTilingFunc(const ge::Shape& shape, const ge::Shape& original, uint32_t, uint32_t,
                          tiling::PadTiling& result) {
    result.srcHeight = shape.GetDim(0);
    result.srcWidth = shape.GetDim(1);
    result.srcOriWidth = original.GetDim(1);
}
inline void UnPadTilingFunc(const ge::Shape& shape, uint32_t, uint32_t, tiling::UnPadTiling& result) {
    result.srcHeight = shape.GetDim(0);
    result.srcWidth = shape.GetDim(1);
}
// Our TopK takes its sizes from its own arguments.
template <typename... Arguments>
bool TopKTilingFunc(Arguments&&...) {
    return true;
}
inline bool GetRmsNormTilingInfo(const ge::Shape& shape, const ge::Shape& original, uint32_t, uint32_t,
                                 tiling::RmsNormTiling& result, bool = false) {
    npu_farm::describe_norm(shape, npu_farm::last_extent(original), result);
    result.reciprocalOfHLength = 1.0F / result.originalHLength;
    return true;
}

}  // namespace AscendC

#undef NPU_FARM_HIGH_LEVEL_TILING
#undef NPU_FARM_SCRATCH_RANGE
#undef NPU_FARM_SCRATCH_FACTORS
#undef NPU_FARM_SCRATCH_SIZES
#undef NPU_FARM_ELEMENTWISE_SCRATCH
