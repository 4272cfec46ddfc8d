// The vector unit's mask, and the strides of its repeats.
#pragma once

#include "npu_farm/tensors.h"

namespace AscendC {

enum class MaskMode : uint8_t { NORMAL, COUNTER };
inline constexpr uint64_t MASK_PLACEHOLDER = 0;
inline uint64_t MASK_PLACEHOLDER_LIST[2] = {};

inline void SetMaskCount() { npu_farm::set_counter_mode(true); }
inline void SetMaskNorm() { npu_farm::set_counter_mode(false); }
inline void ResetMask() { npu_farm::set_mask(FULL_MASK, FULL_MASK); }

template <class T, MaskMode mode = MaskMode::NORMAL>
void SetVectorMask(const uint64_t maskHigh, const uint64_t maskLow) {
    npu_farm::set_mask(maskHigh, maskLow);
}

template <class T, MaskMode mode = MaskMode::NORMAL>
void SetVectorMask(int32_t len) {
    mode == MaskMode::COUNTER ? npu_farm::set_mask(0, len) : npu_farm::set_leading_mask(len);
}

// The fields are as narrow as the chip's, so a stride that is too large wraps here as it does there.

struct UnaryRepeatParams {
    constexpr UnaryRepeatParams() {}
    constexpr UnaryRepeatParams(const uint16_t dstBlk, const uint16_t srcBlk, const uint8_t dstRep,
                                const uint8_t srcRep, const bool upperHalf = false)
        : dstBlkStride(dstBlk),
          srcBlkStride(srcBlk),
          dstRepStride(dstRep),
          srcRepStride(srcRep),
          halfBlock(upperHalf) {}

    uint32_t blockNumber = DEFAULT_BLK_NUM;
    uint16_t dstBlkStride = DEFAULT_BLK_STRIDE;
    uint16_t srcBlkStride = DEFAULT_BLK_STRIDE;
    uint8_t dstRepStride = DEFAULT_REPEAT_STRIDE;
    uint8_t srcRepStride = DEFAULT_REPEAT_STRIDE;
    bool repeatStrideMode = false;
    bool strideSizeMode = false;
    bool halfBlock = false;
};

struct BinaryRepeatParams {
    constexpr BinaryRepeatParams() {}
    constexpr BinaryRepeatParams(const uint8_t dstBlk, const uint8_t src0Blk, const uint8_t src1Blk,
                                 const uint8_t dstRep, const uint8_t src0Rep, const uint8_t src1Rep)
        : dstBlkStride(dstBlk),
          src0BlkStride(src0Blk),
          src1BlkStride(src1Blk),
          dstRepStride(dstRep),
          src0RepStride(src0Rep),
          src1RepStride(src1Rep) {}

    uint32_t blockNumber = DEFAULT_BLK_NUM;
    uint8_t dstBlkStride = DEFAULT_BLK_STRIDE;
    uint8_t src0BlkStride = DEFAULT_BLK_STRIDE;
    uint8_t src1BlkStride = DEFAULT_BLK_STRIDE;
    uint8_t dstRepStride = DEFAULT_REPEAT_STRIDE;
    uint8_t src0RepStride = DEFAULT_REPEAT_STRIDE;
    uint8_t src1RepStride = DEFAULT_REPEAT_STRIDE;
    bool repeatStrideMode = false;
    bool strideSizeMode = false;
};

}  // namespace AscendC

namespace npu_farm {

inline Operand as_dst(const Tensor& x, const AscendC::UnaryRepeatParams& p) {
    return strided(x, p.dstBlkStride, p.dstRepStride);
}
inline Operand as_src(const Tensor& x, const AscendC::UnaryRepeatParams& p) {
    return strided(x, p.srcBlkStride, p.srcRepStride);
}
inline Operand as_dst(const Tensor& x, const AscendC::BinaryRepeatParams& p) {
    return strided(x, p.dstBlkStride, p.dstRepStride);
}
inline Operand as_src0(const Tensor& x, const AscendC::BinaryRepeatParams& p) {
    return strided(x, p.src0BlkStride, p.src0RepStride);
}
inline Operand as_src1(const Tensor& x, const AscendC::BinaryRepeatParams& p) {
    return strided(x, p.src1BlkStride, p.src1RepStride);
}

}  // namespace npu_farm

// Most instructions have two forms with repeats: the mask is a count of leading lanes, or a bit for each
// lane.
#define NPU_FARM_FOR_BOTH_MASKS(DEFINE, ...) \
    DEFINE(uint64_t, ##__VA_ARGS__)          \
    DEFINE(const uint64_t*, ##__VA_ARGS__)
