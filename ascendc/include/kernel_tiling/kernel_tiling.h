// The tilings of high-level functions, which host code and kernels share. Our functions read only the shapes.
#pragma once

#include <cstdint>

namespace AscendC::tiling {

struct SoftMaxTiling {
    uint32_t srcM = 0, srcK = 0, srcSize = 0, outMaxM = 0, outMaxK = 0, outMaxSize = 0;
    uint32_t splitM = 0, splitK = 0, splitSize = 0, reduceM = 0, reduceK = 0, reduceSize = 0;
    uint32_t rangeM = 0, tailM = 0, tailSplitSize = 0, tailReduceSize = 0;
};

struct LogSoftMaxTiling : SoftMaxTiling {};

struct RmsNormTiling {
    uint32_t bLength = 0, sLength = 0, hLength = 0, originalHLength = 0;
    float reciprocalOfHLength = 0;
    uint32_t mainBshLength = 0, mainBsLength = 0, mainBsLengthAlign = 0, loopRound = 0, inputTailPos = 0;
    uint32_t tailBshLength = 0, tailBsLength = 0;
};

struct LayerNormTiling {
    uint32_t bLength = 0, sLength = 0, hLength = 0, originalHLength = 0, inputXSize = 0, meanVarSize = 0;
    uint32_t numberOfTmpBuf = 0, meanTmpTensorPos = 0, meanTmpTensorSize = 0, varianceTmpTensorPos = 0;
    uint32_t varianceTmpTensorSize = 0, tmpBufSize = 0, oneTmpSize = 0, firstTmpStartPos = 0;
    uint32_t secondTmpStartPos = 0, thirdTmpStartPos = 0, loopRound = 0, inputRoundSize = 0,
             inputTailSize = 0;
    uint32_t inputTailPos = 0, meanVarRoundSize = 0, meanVarTailSize = 0, meanVarTailPos = 0;
    uint32_t bshCurLength = 0, bsCurLength = 0;
    float lastDimValueBack = 0;
};

struct DeepNormTiling : LayerNormTiling {};

struct LayerNormSeparateTiling {
    uint32_t aLength = 0, rLength = 0;
};

struct LayerNormGradTiling {
    uint32_t stackBufferSize = 0, bLength = 0, sLength = 0, hLength = 0, originalHLength = 0, reserved = 0;
};

struct LayerNormGradBetaTiling : LayerNormGradTiling {};

struct BatchNormTiling {
    uint32_t originalBLength = 0, meanVarSize = 0;
};

struct GroupNormTiling {
    uint32_t n = 0, c = 0, hw = 0, g = 0, d = 0, hwAlignSize = 0, dhwAlignSize = 0, inputXSize = 0;
};

struct PadTiling {
    uint32_t srcHeight = 0, srcWidth = 0, srcOriWidth = 0, reserved = 0;
};

struct UnPadTiling {
    uint32_t srcHeight = 0, srcWidth = 0;
};

struct ConfusionTransposeTiling {
    uint32_t param0 = 0, param1 = 0, param2 = 0, param3 = 0, param4 = 0, param5 = 0;
};

struct TopkTiling {
    int32_t tmpLocalSize = 0, allDataSize = 0, innerDataSize = 0;
    uint32_t sortRepeat = 0;
};

// clang-format off
#define NPU_FARM_CUBE_TILING_FIELDS(X) \
    X(usedCoreNum) X(M) X(N) X(Ka) X(Kb) X(singleCoreM) X(singleCoreN) X(singleCoreK) X(baseM) X(baseN) \
    X(baseK) X(depthA1) X(depthB1) X(stepM) X(stepN) X(isBias) X(transLength) X(iterateOrder) X(shareMode) \
    X(shareL1Size) X(shareL0CSize) X(shareUbSize) X(batchM) X(batchN) X(singleBatchM) X(singleBatchN) \
    X(stepKa) X(stepKb) X(depthAL1CacheUB) X(depthBL1CacheUB) X(dbL0A) X(dbL0B) X(dbL0C) X(ALayoutInfoB) \
    X(ALayoutInfoS) X(ALayoutInfoN) X(ALayoutInfoG) X(ALayoutInfoD) X(BLayoutInfoB) X(BLayoutInfoS) \
    X(BLayoutInfoN) X(BLayoutInfoG) X(BLayoutInfoD) X(CLayoutInfoB) X(CLayoutInfoS1) X(CLayoutInfoN) \
    X(CLayoutInfoG) X(CLayoutInfoS2) X(BatchNum) X(mxTypePara)
// clang-format on

// Host code uses it both as a plain struct and as one of BEGIN_TILING_DATA_DEF.
struct TCubeTiling {
#define NPU_FARM_FIELD(name) int32_t name = 0;
    NPU_FARM_CUBE_TILING_FIELDS(NPU_FARM_FIELD)
#undef NPU_FARM_FIELD
#define NPU_FARM_ACCESSORS(name)                     \
    void set_##name(int32_t value) { name = value; } \
    int32_t get_##name() const { return name; }
    NPU_FARM_CUBE_TILING_FIELDS(NPU_FARM_ACCESSORS)
#undef NPU_FARM_ACCESSORS
    static constexpr const char* kTilingName = "AscendC::tiling::TCubeTiling";
    uint64_t GetDataSize() const { return sizeof *this; }
    void SaveToBuffer(void* buffer, uint64_t capacity) const {
        if (capacity >= sizeof *this) __builtin_memmove(buffer, this, sizeof *this);
    }
};

}  // namespace AscendC::tiling

// Host code has types of the same names in its namespace `optiling`, which it usually opens.
#ifdef __CCE_AICORE__
using namespace AscendC::tiling;
namespace AscendC {
using namespace tiling;
}
#endif
