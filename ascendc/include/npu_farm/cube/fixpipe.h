// The way out of L0C, as Fixpipe or as a DataCopy with the registers that configure it.
#pragma once

#include "npu_farm/copies.h"

enum QuantMode_t {
    NoQuant,
    F322F16,
    F322BF16,
    DEQF16,
    VDEQF16,
    QF322B8_PRE,
    VQF322B8_PRE,
    REQ8,
    VREQ8,
    // Of later chips.
    QF322F16_PRE,
    VQF322F16_PRE,
    QF322BF16_PRE,
    VQF322BF16_PRE,
    QF322F32_PRE,
    VQF322F32_PRE,
    QS322BF16_PRE,
    VQS322BF16_PRE,
};

namespace AscendC {

using ::QuantMode_t;

enum class CO2Layout : uint8_t { NZ, ROW_MAJOR };
struct FixpipeConfig {
    CO2Layout format;
    bool isToUB = false;
};
inline constexpr FixpipeConfig CFG_NZ = {CO2Layout::NZ}, CFG_ROW_MAJOR = {CO2Layout::ROW_MAJOR};

// `srcStride` counts rows of a fractal, and `srcNdStride` fractals. `dstStride` counts elements, or blocks
// for NZ.
struct FixpipeParamsV220 {
    constexpr FixpipeParamsV220() {}
    constexpr FixpipeParamsV220(uint16_t n, uint16_t m, uint16_t srcPitch, uint32_t dstPitch, bool relu,
                                QuantMode_t mode = NoQuant, uint64_t scale = 0, uint16_t matrices = 1,
                                uint16_t srcStep = 0, uint16_t dstStep = 0, uint8_t flag = 0)
        : nSize(n),
          mSize(m),
          srcStride(srcPitch),
          dstStride(dstPitch),
          quantPre(mode),
          deqScalar(scale),
          ndNum(matrices),
          srcNdStride(srcStep),
          dstNdStride(dstStep),
          reluEn(relu),
          unitFlag(flag) {}

    uint16_t nSize = 0, mSize = 0, srcStride = 0;
    uint32_t dstStride = 0;
    QuantMode_t quantPre = NoQuant;
    uint64_t deqScalar = 0;
    uint16_t ndNum = 1, srcNdStride = 0, dstNdStride = 0;
    bool reluEn = false;
    uint8_t unitFlag = 0;
    union {
        bool isChannelSplit = false;
        bool channelSplit;
    };
};

struct DataCopyCO12DstParams {
    constexpr DataCopyCO12DstParams() {}
    constexpr DataCopyCO12DstParams(uint16_t n, uint16_t m, uint32_t dstPitch, uint16_t srcPitch,
                                    QuantMode_t mode, uint8_t relu, bool splits, bool toRows)
        : nSize(n),
          mSize(m),
          dstStride(dstPitch),
          srcStride(srcPitch),
          quantPre(mode),
          reluPre(relu),
          channelSplit(splits),
          nz2ndEn(toRows) {}

    uint8_t sid = 0;
    uint16_t nSize = 0, mSize = 0;
    uint32_t dstStride = 0;
    uint16_t srcStride = 0;
    uint8_t unitFlag = 0, clipReluPre = 0, eltWiseOp = 0;
    QuantMode_t quantPre = NoQuant;
    uint8_t reluPre = 0;
    bool channelSplit = false, nz2ndEn = false;
};

}  // namespace AscendC

#pragma GCC visibility push(default)
namespace npu_farm {
void fixpipe(const Operand& dst, const Operand& src, const Operand& scales, bool to_rows,
             const AscendC::FixpipeParamsV220& params);
void fixpipe(const Operand& dst, const Operand& src, const AscendC::DataCopyCO12DstParams& params);
void set_fixpipe_matrices(uint16_t count, uint16_t src_step, uint16_t dst_step);
void set_fixpipe_scale(uint64_t scale);
void set_fixpipe_scales(const Operand& scales, bool clears_unit_flags);
}  // namespace npu_farm
#pragma GCC visibility pop

namespace AscendC {

#define NPU_FARM_FIXPIPE(Target)                                                                          \
    template <class T, class U, FixpipeConfig config = CFG_ROW_MAJOR>                                     \
    void Fixpipe(const Target<T>& dst, const LocalTensor<U>& src, const FixpipeParamsV220& intriParams) { \
        npu_farm::fixpipe(dst.place, src.place, {}, config.format == CO2Layout::ROW_MAJOR, intriParams);  \
    }                                                                                                     \
    template <class T, class U, FixpipeConfig config = CFG_ROW_MAJOR>                                     \
    void Fixpipe(const Target<T>& dst, const LocalTensor<U>& src, const LocalTensor<uint64_t>& scales,    \
                 const FixpipeParamsV220& intriParams) {                                                  \
        npu_farm::fixpipe(dst.place, src.place, scales.place, config.format == CO2Layout::ROW_MAJOR,      \
                          intriParams);                                                                   \
    }                                                                                                     \
    template <class T, class U>                                                                           \
    void DataCopy(const Target<T>& dst, const LocalTensor<U>& src, const DataCopyCO12DstParams& params) { \
        npu_farm::fixpipe(dst.place, src.place, params);                                                  \
    }
NPU_FARM_FIXPIPE(GlobalTensor)
NPU_FARM_FIXPIPE(LocalTensor)

inline void SetFixpipeNz2ndFlag(uint16_t ndNum, uint16_t srcNdStride, uint16_t dstNdStride) {
    npu_farm::set_fixpipe_matrices(ndNum, srcNdStride, dstNdStride);
}

inline void SetFixpipePreQuantFlag(uint64_t config) { npu_farm::set_fixpipe_scale(config); }

template <class T, bool setRelu = false>
void SetFixPipeConfig(const LocalTensor<T>& preData, bool isUnitFlag = false) {
    npu_farm::set_fixpipe_scales(setRelu ? npu_farm::Operand{} : preData.place, isUnitFlag);
}

template <class T>
void SetFixPipeConfig(const LocalTensor<T>&, const LocalTensor<T>& quantPre, bool isUnitFlag = false) {
    SetFixPipeConfig(quantPre, isUnitFlag);
}

}  // namespace AscendC
