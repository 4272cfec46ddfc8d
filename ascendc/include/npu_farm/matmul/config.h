// The template arguments of a Matmul: its operands' types, and its options.
//
// Most options choose among Huawei's ways of moving data, which give the same result. Ours has one way.
#pragma once

#include "kernel_tiling/kernel_tiling.h"
#include "npu_farm/tensors.h"

enum class CubeFormat { ND, NZ, ZN, ZZ, NN, ND_ALIGN, SCALAR, VECTOR, COLUMN_MAJOR, ROW_MAJOR = ND };
enum class LayoutMode { NONE, NORMAL, BSNGD, SBNGD, BNGS1S2 };
enum class BatchMode { NONE, BATCH_LESS_THAN_L1, BATCH_LARGE_THAN_L1, SINGLE_LARGE_THAN_L1 };
enum class BatchOutMode { SINGLE_BATCH, MULTI_BATCH, DYNAMIC };
enum class IterateOrder { ORDER_M, ORDER_N, UNDEF };
enum class ScheduleType { INNER_PRODUCT, OUTER_PRODUCT };
enum class MatmulConfigMode { CONFIG_NORM, CONFIG_MDL, CONFIG_SPECIALMDL, CONFIG_IBSHARE };
enum IterateMode : uint8_t {
    ITERATE_MODE_NORMAL = 1,
    ITERATE_MODE_ALL = 2,
    ITERATE_MODE_BATCH = 4,
    ITERATE_MODE_N_BATCH = 8,
    ITERATE_MODE_DEFAULT = 255,
};

// Kernels list the fields in braces, so their order is the documentation's.
struct MatmulConfig {
    bool doNorm = false, doBasicBlock = false, doMultiDataLoad = false;
    uint32_t basicM = 0, basicN = 0, basicK = 0;
    bool intrinsicsCheck = false, isNBatch = false, enVecND2NZ = false, doSpecialBasicBlock = false;
    uint32_t doMTE2Preload = 0, singleCoreM = 0, singleCoreN = 0, singleCoreK = 0;
    uint32_t stepM = 0, stepN = 0, baseMN = 0, singleCoreMN = 0;
    bool enUnitFlag = true, isPerTensor = false, hasAntiQuantOffset = false;
    bool doIBShareNorm = false, doSpecialMDL = false, enableInit = true;
    BatchMode batchMode = BatchMode::NONE;
    bool enableEnd = true, enableGetTensorC = true, enableSetOrgShape = true, enableSetBias = true;
    bool enableSetTail = true, enableQuantVector = true, enableSetDefineData = true;
    uint8_t iterateMode = ITERATE_MODE_DEFAULT;
    bool enableReuse = true, enableUBReuse = true, enableL1CacheUB = false, intraBlockPartSum = false;
    IterateOrder iterateOrder = IterateOrder::UNDEF;
    ScheduleType scheduleType = ScheduleType::INNER_PRODUCT;
    bool enableDoubleCache = false, isBiasBatch = true, enableStaticPadZeros = false, isPartialOutput = false;
    bool enableMixDualMaster = false, isA2B2Shared = false, isEnableChannelSplit = false;
    bool enableKdimReorderLoad = false, isCO1Shared = false;
    uint32_t sharedCO1BufferSize = 64 * 1024;
    BatchOutMode bmmOutMode = BatchOutMode::SINGLE_BATCH;
    bool enableL1BankConflictOptimise = false, enableRelu = false;
};

constexpr MatmulConfig GetNormalConfig(bool intrinsicsLimit = false, bool batchLoop = false,
                                       bool isVecND2NZ = false,
                                       BatchMode bmmMode = BatchMode::BATCH_LESS_THAN_L1,
                                       bool isMsgReuse = true,
                                       IterateOrder iterateOrder = IterateOrder::UNDEF,
                                       ScheduleType scheduleType = ScheduleType::INNER_PRODUCT,
                                       bool enUnitFlag = true, bool enableMixDualMaster = false,
                                       BatchOutMode bmmOutMode = BatchOutMode::SINGLE_BATCH) {
    return {.doNorm = true,
            .intrinsicsCheck = intrinsicsLimit,
            .isNBatch = batchLoop,
            .enVecND2NZ = isVecND2NZ,
            .enUnitFlag = enUnitFlag,
            .batchMode = bmmMode,
            .enableReuse = isMsgReuse,
            .iterateOrder = iterateOrder,
            .scheduleType = scheduleType,
            .enableMixDualMaster = enableMixDualMaster,
            .bmmOutMode = bmmOutMode};
}

constexpr MatmulConfig GetMDLConfig(bool intrinsicsLimit = false, bool batchLoop = false,
                                    uint32_t doMTE2Preload = 0, bool isVecND2NZ = false,
                                    bool isPerTensor = false, bool hasAntiQuantOffset = false,
                                    bool enUnitFlag = false, bool isMsgReuse = true,
                                    bool enableUBReuse = true, bool enableL1CacheUB = false,
                                    bool enableMixDualMaster = false, bool enableKdimReorderLoad = false) {
    return {.doMultiDataLoad = true,
            .intrinsicsCheck = intrinsicsLimit,
            .isNBatch = batchLoop,
            .enVecND2NZ = isVecND2NZ,
            .doMTE2Preload = doMTE2Preload,
            .enUnitFlag = enUnitFlag,
            .isPerTensor = isPerTensor,
            .hasAntiQuantOffset = hasAntiQuantOffset,
            .enableReuse = isMsgReuse,
            .enableUBReuse = enableUBReuse,
            .enableL1CacheUB = enableL1CacheUB,
            .enableMixDualMaster = enableMixDualMaster,
            .enableKdimReorderLoad = enableKdimReorderLoad};
}

constexpr MatmulConfig GetSpecialMDLConfig(bool intrinsicsLimit = false, bool batchLoop = false,
                                           uint32_t doMTE2Preload = 0, bool isVecND2NZ = false,
                                           bool isPerTensor = false, bool hasAntiQuantOffset = false) {
    MatmulConfig config =
        GetMDLConfig(intrinsicsLimit, batchLoop, doMTE2Preload, isVecND2NZ, isPerTensor, hasAntiQuantOffset);
    config.doMultiDataLoad = false;
    config.doSpecialMDL = true;
    return config;
}

constexpr MatmulConfig GetBasicConfig(uint32_t basicM, uint32_t basicN, uint32_t basicK,
                                      bool intrinsicsLimit = false, bool batchLoop = false,
                                      BatchMode bmmMode = BatchMode::BATCH_LESS_THAN_L1) {
    return {.doBasicBlock = true,
            .basicM = basicM,
            .basicN = basicN,
            .basicK = basicK,
            .intrinsicsCheck = intrinsicsLimit,
            .isNBatch = batchLoop,
            .batchMode = bmmMode};
}

constexpr MatmulConfig GetIBShareNormConfig(bool intrinsicsLimit = false, bool batchLoop = false,
                                            bool isVecND2NZ = false,
                                            BatchMode bmmMode = BatchMode::BATCH_LESS_THAN_L1,
                                            bool isDoubleCache = false, bool enUnitFlag = true) {
    return {.intrinsicsCheck = intrinsicsLimit,
            .isNBatch = batchLoop,
            .enVecND2NZ = isVecND2NZ,
            .enUnitFlag = enUnitFlag,
            .doIBShareNorm = true,
            .batchMode = bmmMode,
            .enableDoubleCache = isDoubleCache};
}

inline constexpr MatmulConfig CFG_NORM = GetNormalConfig(), CFG_MDL = GetMDLConfig(),
                              CFG_IBSHARE_NORM = GetIBShareNormConfig(),
                              MM_CFG_BB = GetBasicConfig(128, 128, 128);

// Each of the next four sets its part of a configuration.

struct MatmulShapeParams {
    uint32_t singleCoreM, singleCoreN, singleCoreK, basicM, basicN, basicK;

    constexpr void apply_to(MatmulConfig& to) const {
        to.singleCoreM = singleCoreM, to.singleCoreN = singleCoreN, to.singleCoreK = singleCoreK;
        to.basicM = basicM, to.basicN = basicN, to.basicK = basicK;
    }
};

struct MatmulQuantParams {
    bool isPerTensor, hasAntiQuantOffset;

    constexpr void apply_to(MatmulConfig& to) const {
        to.isPerTensor = isPerTensor, to.hasAntiQuantOffset = hasAntiQuantOffset;
    }
};

struct MatmulBatchParams {
    bool isNBatch;
    BatchMode batchMode;
    bool isBiasBatch = true;
    BatchOutMode bmmOutMode = BatchOutMode::SINGLE_BATCH;

    constexpr void apply_to(MatmulConfig& to) const {
        to.isNBatch = isNBatch, to.batchMode = batchMode, to.isBiasBatch = isBiasBatch;
        to.bmmOutMode = bmmOutMode;
    }
};

struct MatmulFuncParams {
    bool intrinsicsLimit, enVecND2NZ, enableDoubleCache, enableL1CacheUB;
    uint32_t doMTE2Preload;
    IterateOrder iterateOrder = IterateOrder::UNDEF;
    ScheduleType scheduleType = ScheduleType::INNER_PRODUCT;
    bool enableReuse = true, enableUBReuse = false, isPartialOutput = false, isA2B2Shared = false;
    bool isEnableChannelSplit = false, enableKdimReorderLoad = false, enableL1BankConflictOptimise = false;

    constexpr void apply_to(MatmulConfig& to) const {
        to.intrinsicsCheck = intrinsicsLimit, to.enVecND2NZ = enVecND2NZ;
        to.enableDoubleCache = enableDoubleCache, to.enableL1CacheUB = enableL1CacheUB;
        to.doMTE2Preload = doMTE2Preload, to.iterateOrder = iterateOrder, to.scheduleType = scheduleType;
        to.enableReuse = enableReuse, to.enableUBReuse = enableUBReuse, to.isPartialOutput = isPartialOutput;
        to.isA2B2Shared = isA2B2Shared, to.isEnableChannelSplit = isEnableChannelSplit;
        to.enableKdimReorderLoad = enableKdimReorderLoad;
        to.enableL1BankConflictOptimise = enableL1BankConflictOptimise;
    }
};

template <MatmulConfigMode mode, class... Parts>
constexpr MatmulConfig GetMMConfig(const Parts&... parts) {
    const MatmulConfig by_mode[] = {CFG_NORM, CFG_MDL, GetSpecialMDLConfig(), CFG_IBSHARE_NORM};
    MatmulConfig config = by_mode[static_cast<int>(mode)];
    (parts.apply_to(config), ...);
    return config;
}

// A tiling that is known when the kernel is compiled. A field of -1 is left to the tiling that Init gets.
struct MatmulApiStaticTiling {
    int32_t usedCoreNum = -1, M = -1, N = -1, Ka = -1, Kb = -1;
    int32_t singleCoreM = -1, singleCoreN = -1, singleCoreK = -1, baseM = -1, baseN = -1, baseK = -1;
    int32_t depthA1 = -1, depthB1 = -1, stepM = -1, stepN = -1, isBias = -1, transLength = -1;
    int32_t iterateOrder = -1, shareMode = -1, shareL1Size = -1, shareL0CSize = -1, shareUbSize = -1;
    int32_t stepKa = -1, stepKb = -1, depthAL1CacheUB = -1, depthBL1CacheUB = -1;
    int32_t dbL0A = -1, dbL0B = -1, dbL0C = -1;
    int32_t batchM = -1, batchN = -1, singleBatchM = -1, singleBatchN = -1, BatchNum = -1, mxTypePara = -1;
    MatmulConfig cfg = CFG_NORM;
};

namespace AscendC {

using ::BatchMode, ::CubeFormat, ::IterateMode, ::IterateOrder, ::LayoutMode, ::ScheduleType;
using ::CFG_IBSHARE_NORM, ::CFG_MDL, ::CFG_NORM, ::MatmulApiStaticTiling, ::MatmulConfig;
using ::GetBasicConfig, ::GetIBShareNormConfig, ::GetMDLConfig, ::GetMMConfig, ::GetNormalConfig;

template <TPosition POSITION, CubeFormat FORMAT, class TYPE, bool ISTRANS = false,
          LayoutMode LAYOUT = LayoutMode::NONE, bool IBSHARE = false, TPosition SRCPOS = TPosition::GM>
struct MatmulType {
    using T = TYPE;
    static constexpr TPosition pos = POSITION, srcPos = SRCPOS;
    static constexpr CubeFormat format = FORMAT;
    static constexpr bool isTrans = ISTRANS, ibShare = IBSHARE;
    static constexpr LayoutMode layout = LAYOUT;
};

// The sizes that the configuration fixes. How much L1 holds is decided when a product starts.
template <class A, class B, class C, class Bias>
constexpr MatmulApiStaticTiling GetMatmulApiTiling(const MatmulConfig& config, int32_t = 0) {
    const auto given = [](uint32_t size) { return size ? static_cast<int32_t>(size) : -1; };
    return {.singleCoreM = given(config.singleCoreM),
            .singleCoreN = given(config.singleCoreN),
            .singleCoreK = given(config.singleCoreK),
            .baseM = given(config.basicM),
            .baseN = given(config.basicN),
            .baseK = given(config.basicK),
            .cfg = config};
}

constexpr MatmulConfig ToMatmulConfig(const MatmulConfig& config) { return config; }
constexpr MatmulConfig ToMatmulConfig(const MatmulApiStaticTiling& tiling) { return tiling.cfg; }

}  // namespace AscendC
