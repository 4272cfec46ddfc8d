// Instructions that fill a tensor or move elements across lanes.
#pragma once

#include "npu_farm/masks.h"

namespace AscendC {

struct BrcbRepeatParams {
    constexpr BrcbRepeatParams() {}
    constexpr BrcbRepeatParams(const uint16_t dstBlk, const uint16_t dstRep)
        : dstBlkStride(dstBlk), dstRepStride(dstRep) {}

    uint16_t dstBlkStride = DEFAULT_BLK_STRIDE;
    uint16_t dstRepStride = DEFAULT_REPEAT_STRIDE;
};

struct GatherRepeatParams {
    constexpr GatherRepeatParams() {}
    constexpr GatherRepeatParams(const uint8_t dstBlk, const uint8_t dstRep)
        : dstBlkStride(dstBlk), dstRepStride(dstRep) {}

    uint8_t dstBlkStride = DEFAULT_BLK_STRIDE;
    uint16_t dstRepStride = DEFAULT_REPEAT_STRIDE;
};

enum class GatherMaskMode : uint8_t { VERSION_V1, VERSION_V2 };
inline constexpr GatherMaskMode defaultGatherMaskMode = GatherMaskMode::VERSION_V2;

struct GatherMaskParams {
    constexpr GatherMaskParams() {}
    constexpr GatherMaskParams(const uint8_t src0Blk, const uint16_t repeats, const uint16_t src0Rep,
                               const uint8_t src1Rep)
        : src0BlockStride(src0Blk),
          repeatTimes(repeats),
          src0RepeatStride(src0Rep),
          src1RepeatStride(src1Rep) {}

    uint8_t src0BlockStride = DEFAULT_BLK_STRIDE;
    uint16_t repeatTimes = 0;
    uint16_t src0RepeatStride = DEFAULT_REPEAT_STRIDE;
    uint8_t src1RepeatStride = DEFAULT_REPEAT_STRIDE;
};

struct TransDataTo5HDParams {
    constexpr TransDataTo5HDParams() {}
    constexpr TransDataTo5HDParams(const bool dstHigh, const bool srcHigh, const uint8_t repeats,
                                   const uint16_t dstRep, const uint16_t srcRep)
        : dstHighHalf(dstHigh),
          srcHighHalf(srcHigh),
          repeatTimes(repeats),
          dstRepStride(dstRep),
          srcRepStride(srcRep) {}

    bool dstHighHalf = false;
    bool srcHighHalf = false;
    uint8_t repeatTimes = 1;
    uint16_t dstRepStride = 0;
    uint16_t srcRepStride = 0;
};

enum class TransposeType : uint8_t {
    TRANSPOSE_TYPE_NONE,
    TRANSPOSE_NZ2ND_0213,
    TRANSPOSE_NZ2NZ_0213,
    TRANSPOSE_NZ2NZ_012_WITH_N,
    TRANSPOSE_NZ2ND_012_WITH_N,
    TRANSPOSE_NZ2ND_012_WITHOUT_N,
    TRANSPOSE_NZ2NZ_012_WITHOUT_N,
    TRANSPOSE_ND2ND_ONLY,
    TRANSPOSE_ND_UB_GM,
    TRANSPOSE_GRAD_ND_UB_GM,
    TRANSPOSE_ND2ND_B16,
    TRANSPOSE_NCHW2NHWC,
    TRANSPOSE_NHWC2NCHW,
};

struct TransposeParamsExt {
    uint16_t nSize = 0, cSize = 0, hSize = 0, wSize = 0;
    TransposeType transposeType = TransposeType::TRANSPOSE_ND2ND_B16;
};

}  // namespace AscendC

namespace npu_farm {

inline uint64_t gather_mask(const Tensor& dst, const Tensor& src, const Operand& bits, int64_t width,
                            const AscendC::GatherMaskParams& p) {
    return gather_by_bits(dst.place, strided(src, p.src0BlockStride, p.src0RepeatStride), bits, width,
                          p.repeatTimes);
}

// `dst_at(i)` and `src_at(i)` give the places of the sixteen blocks.
template <class Dst, class Src>
void transpose_lists(Dst dst_at, Src src_at, const AscendC::TransDataTo5HDParams& p) {
    Operand dst[AscendC::NCHW_CONV_ADDR_LIST_SIZE], src[AscendC::NCHW_CONV_ADDR_LIST_SIZE];
    const int64_t skip =
        p.repeatTimes == 1 ? BLOCK : 0;  // the chip takes a single repeat one stride further on
    for (int i = 0; i < AscendC::NCHW_CONV_ADDR_LIST_SIZE; ++i) {
        dst[i] = offset_by(dst_at(i), skip * p.dstRepStride);
        src[i] = offset_by(src_at(i), skip * p.srcRepStride);
        dst[i].repeat_stride = p.dstRepStride;
        src[i].repeat_stride = p.srcRepStride;
    }
    transpose_blocks(dst, src, p.repeatTimes, p.srcHighHalf, p.dstHighHalf);
}

}  // namespace npu_farm

namespace AscendC {

template <class T>
void Duplicate(const LocalTensor<T>& dst, const npu_farm::Same<T>& scalarValue, const int32_t& count) {
    npu_farm::lanewise(npu_farm::Op::MOVE, npu_farm::counted(count), dst.place,
                       npu_farm::number(scalarValue));
}

template <class T>
void CreateVecIndex(LocalTensor<T> dst, const npu_farm::Same<T>& firstValue, uint32_t count) {
    npu_farm::count_up(npu_farm::counted(count), dst.place, firstValue, 1);
}

template <class T>
void Gather(const LocalTensor<T>& dst, const LocalTensor<T>& src, const LocalTensor<uint32_t>& srcOffset,
            const uint32_t srcBaseAddr, const uint32_t count) {
    npu_farm::gather(npu_farm::counted(count), dst.place, npu_farm::offset_by(src.place, srcBaseAddr),
                     srcOffset.place);
}

#define NPU_FARM_FILL_AND_GATHER(Mask)                                                                       \
    template <class T, bool isSetMask = true>                                                                \
    void Duplicate(const LocalTensor<T>& dst, const npu_farm::Same<T>& scalarValue, Mask mask,               \
                   const uint8_t repeatTime, const uint16_t dstBlockStride, const uint8_t dstRepeatStride) { \
        npu_farm::lanewise(npu_farm::Op::MOVE, npu_farm::repeated(mask, repeatTime, isSetMask),              \
                           npu_farm::strided(dst, dstBlockStride, dstRepeatStride),                          \
                           npu_farm::number(scalarValue));                                                   \
    }                                                                                                        \
    template <class T>                                                                                       \
    void CreateVecIndex(const LocalTensor<T>& dst, const npu_farm::Same<T>& firstValue, Mask mask,           \
                        uint8_t repeatTime, uint16_t dstBlkStride, uint8_t dstRepStride) {                   \
        npu_farm::count_up(npu_farm::repeated(mask, repeatTime),                                             \
                           npu_farm::strided(dst, dstBlkStride, dstRepStride), firstValue, 1);               \
    }                                                                                                        \
    template <class T>                                                                                       \
    void Gather(const LocalTensor<T>& dst, const LocalTensor<T>& src,                                        \
                const LocalTensor<uint32_t>& srcOffset, const uint32_t srcBaseAddr, Mask mask,               \
                const uint8_t repeatTime, const uint16_t dstRepStride) {                                     \
        npu_farm::gather(npu_farm::repeated(mask, repeatTime), npu_farm::strided(dst, 1, dstRepStride),      \
                         npu_farm::offset_by(src.place, srcBaseAddr), srcOffset.place);                      \
    }
NPU_FARM_FOR_BOTH_MASKS(NPU_FARM_FILL_AND_GATHER)

template <class T>
void Brcb(const LocalTensor<T>& dst, const LocalTensor<T>& src, const uint8_t repeatTime,
          const BrcbRepeatParams& repeatParams) {
    npu_farm::spread_to_blocks(npu_farm::strided(dst, repeatParams.dstBlkStride, repeatParams.dstRepStride),
                               src.place, repeatTime);
}

template <class T>
void Gatherb(const LocalTensor<T>& dst, const LocalTensor<T>& src, const LocalTensor<uint32_t>& offset,
             const uint8_t repeatTime, const GatherRepeatParams& repeatParams) {
    npu_farm::gather_blocks(npu_farm::strided(dst, repeatParams.dstBlkStride, repeatParams.dstRepStride),
                            src.place, offset.place, repeatTime);
}

template <class T, class U, GatherMaskMode mode = defaultGatherMaskMode>
void GatherMask(const LocalTensor<T>& dst, const LocalTensor<T>& src0, const LocalTensor<U>& src1Pattern,
                const bool reduceMode, const uint32_t mask, const GatherMaskParams& gatherMaskParams,
                uint64_t& rsvdCnt) {
    rsvdCnt =
        npu_farm::gather_mask(dst, src0, npu_farm::strided(src1Pattern, 1, gatherMaskParams.src1RepeatStride),
                              reduceMode ? mask : ONE_REPEAT_BYTE_SIZE / sizeof(T), gatherMaskParams);
}

// Patterns 1 and 2 take every second element, 3 to 6 every fourth, and 7 all.
template <class T, GatherMaskMode mode = defaultGatherMaskMode>
void GatherMask(const LocalTensor<T>& dst, const LocalTensor<T>& src0, const uint8_t src1Pattern,
                const bool reduceMode, const uint32_t mask, const GatherMaskParams& gatherMaskParams,
                uint64_t& rsvdCnt) {
    if (src1Pattern < 1 || src1Pattern > 7) {
        npu_farm::fail(npu_farm::Fault::ILLEGAL_INSTRUCTION, "GatherMask has patterns 1 to 7, not %d",
                       src1Pattern);
    }
    const uint64_t bits = src1Pattern <= 2   ? FULL_MASK / 3 << (src1Pattern - 1)
                          : src1Pattern <= 6 ? FULL_MASK / 15 << (src1Pattern - 3)
                                             : FULL_MASK;
    rsvdCnt = npu_farm::gather_mask(dst, src0, npu_farm::number(bits),
                                    reduceMode ? mask : ONE_REPEAT_BYTE_SIZE / sizeof(T), gatherMaskParams);
}

template <class T>
void TransDataTo5HD(const LocalTensor<T> (&dstList)[NCHW_CONV_ADDR_LIST_SIZE],
                    const LocalTensor<T> (&srcList)[NCHW_CONV_ADDR_LIST_SIZE],
                    const TransDataTo5HDParams& nchwconvParams) {
    npu_farm::transpose_lists([&](int i) { return dstList[i].place; },
                              [&](int i) { return srcList[i].place; }, nchwconvParams);
}

template <class T>
void TransDataTo5HD(uint64_t dstList[NCHW_CONV_ADDR_LIST_SIZE], uint64_t srcList[NCHW_CONV_ADDR_LIST_SIZE],
                    const TransDataTo5HDParams& nchwconvParams) {
    npu_farm::transpose_lists([&](int i) { return npu_farm::in_ub(dstList[i], npu_farm::dtype_of<T>); },
                              [&](int i) { return npu_farm::in_ub(srcList[i], npu_farm::dtype_of<T>); },
                              nchwconvParams);
}

template <class T>
void TransDataTo5HD(const LocalTensor<uint64_t>& dst, const LocalTensor<uint64_t>& src,
                    const TransDataTo5HDParams& nchwconvParams) {
    npu_farm::transpose_lists([&](int i) { return npu_farm::in_ub(dst.GetValue(i), npu_farm::dtype_of<T>); },
                              [&](int i) { return npu_farm::in_ub(src.GetValue(i), npu_farm::dtype_of<T>); },
                              nchwconvParams);
}

// Of 16 x 16 elements of 16 bits.
template <class T>
void Transpose(const LocalTensor<T>& dst, const LocalTensor<T>& src) {
    npu_farm::transpose_lists([&](int i) { return npu_farm::offset_by(dst.place, i * ONE_BLK_SIZE); },
                              [&](int i) { return npu_farm::offset_by(src.place, i * ONE_BLK_SIZE); }, {});
}

template <class T>
void Transpose(const LocalTensor<T>& dst, const LocalTensor<T>& src, const LocalTensor<uint8_t>&,
               const TransposeParamsExt& transposeParams) {
    const int64_t images = transposeParams.nSize, channels = transposeParams.cSize,
                  pixels = transposeParams.hSize * transposeParams.wSize;
    switch (transposeParams.transposeType) {
        case TransposeType::TRANSPOSE_TYPE_NONE:
            return;
        case TransposeType::TRANSPOSE_ND2ND_B16:
            return Transpose(dst, src);
        case TransposeType::TRANSPOSE_NCHW2NHWC:
            return npu_farm::compose("Transpose", {dst.place, src.place}, {images, channels, pixels});
        case TransposeType::TRANSPOSE_NHWC2NCHW:
            return npu_farm::compose("Transpose", {dst.place, src.place}, {images, pixels, channels});
        default:
            npu_farm::unsupported("Transpose of NZ layouts");
    }
}

}  // namespace AscendC
