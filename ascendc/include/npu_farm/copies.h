// Copies between global and local memory and between local memories, and the atomic modes of stores.
#pragma once

#include "npu_farm/masks.h"

namespace AscendC {

// For DataCopy the length and the gaps count blocks. For DataCopyPad they are as in DataCopyExtParams.
struct DataCopyParams {
    constexpr DataCopyParams() {}
    constexpr DataCopyParams(const uint16_t count, const uint16_t len, const uint16_t srcStrideIn,
                             const uint16_t dstStrideIn)
        : blockCount(count), blockLen(len), srcStride(srcStrideIn), dstStride(dstStrideIn) {}

    uint16_t blockCount = 1;
    uint16_t blockLen = 0;
    union {
        uint16_t srcStride = 0;
        uint16_t srcGap;
    };
    union {
        uint16_t dstStride = 0;
        uint16_t dstGap;
    };
};

// The length counts bytes. A gap counts bytes in global memory, and blocks in UB.
struct DataCopyExtParams {
    constexpr DataCopyExtParams() {}
    constexpr DataCopyExtParams(const uint16_t count, const uint32_t len, const uint32_t srcGap,
                                const uint32_t dstGap, const uint32_t reserved)
        : blockCount(count), blockLen(len), srcStride(srcGap), dstStride(dstGap), rsv(reserved) {}

    uint16_t blockCount = 1;
    uint32_t blockLen = 0;
    uint32_t srcStride = 0;
    uint32_t dstStride = 0;
    uint32_t rsv = 0;
};

template <class T>
struct DataCopyPadExtParams {
    constexpr DataCopyPadExtParams() {}
    constexpr DataCopyPadExtParams(const bool pads, const uint8_t left, const uint8_t right, T value)
        : isPad(pads), leftPadding(left), rightPadding(right), paddingValue(value) {}

    bool isPad = false;
    uint8_t leftPadding = 0;
    uint8_t rightPadding = 0;
    T paddingValue{};
};

// Its padding value is the element's bits.
struct DataCopyPadParams : DataCopyPadExtParams<uint64_t> {
    using DataCopyPadExtParams::DataCopyPadExtParams;
};

// Conversions on the way, which only the cube's paths have. Other copies ignore them.
enum class BlockMode : uint8_t {
    BLOCK_MODE_NORMAL,
    BLOCK_MODE_MATRIX,
    BLOCK_MODE_VECTOR,
    BLOCK_MODE_SMALL_CHANNEL,
    BLOCK_MODE_DEPTHWISE
};
enum class DeqScale : uint8_t { DEQ_NONE, DEQ, VDEQ, DEQ8, VDEQ8, DEQ16, VDEQ16 };

struct DataCopyEnhancedParams {
    BlockMode blockMode = BlockMode::BLOCK_MODE_NORMAL;
    DeqScale deqScale = DeqScale::DEQ_NONE;
    uint64_t deqValue = 0;
    uint8_t sidStoreMode = 0;
    bool isRelu = false;
    uint64_t deqTensorAddr = 0;
};

struct CopyRepeatParams {
    constexpr CopyRepeatParams() {}
    constexpr CopyRepeatParams(const uint16_t dstBlk, const uint16_t srcBlk, uint16_t dstRep, uint16_t srcRep)
        : dstStride(dstBlk), srcStride(srcBlk), dstRepeatSize(dstRep), srcRepeatSize(srcRep) {}

    uint16_t dstStride = DEFAULT_BLK_STRIDE;
    uint16_t srcStride = DEFAULT_BLK_STRIDE;
    uint16_t dstRepeatSize = DEFAULT_REPEAT_STRIDE;
    uint16_t srcRepeatSize = DEFAULT_REPEAT_STRIDE;
};

struct Nd2NzParams {
    uint16_t ndNum = 0, nValue = 0, dValue = 0, srcNdMatrixStride = 0, srcDValue = 0;
    uint16_t dstNzC0Stride = 0, dstNzNStride = 0, dstNzMatrixStride = 0;
};

struct Nz2NdParamsFull {
    uint16_t ndNum = 1, nValue = 0, dValue = 0, srcNdMatrixStride = 1, srcNStride = 0;
    uint16_t dstDStride = 0, dstNdMatrixStride = 1;
};

}  // namespace AscendC

namespace npu_farm {

#pragma GCC visibility push(default)
void copy_blocks(const Operand& dst, const Operand& src, const AscendC::DataCopyParams& params);
void copy_to_fractals(const Operand& dst, const Operand& src, const AscendC::Nd2NzParams& params);
#pragma GCC visibility pop

template <class Params>
void copy_in(const Operand& dst, const Operand& src, const Params& p, const Filler& filler) {
    copy_padded(dst, src, {p.blockCount, p.blockLen, p.srcStride, p.dstStride * BLOCK}, filler);
}

template <class Params>
void copy_out(const Operand& dst, const Operand& src, const Params& p) {
    copy_padded(dst, src, {p.blockCount, p.blockLen, p.srcStride * BLOCK, p.dstStride}, {});
}

template <class T>
Filler filler_of(const AscendC::DataCopyPadExtParams<T>& p) {
    return {p.isPad, p.leftPadding, p.rightPadding, number(p.paddingValue)};
}

}  // namespace npu_farm

namespace AscendC {

// As on the chip, a count that does not fill its last block leaves that block out.
#define NPU_FARM_DATA_COPY(Target, Source)                                                          \
    template <class T>                                                                              \
    void DataCopy(const Target<T>& dst, const Source<T>& src, const uint32_t count) {               \
        npu_farm::copy_blocks(                                                                      \
            dst.place, src.place,                                                                   \
            npu_farm::Burst{1, static_cast<int64_t>(count * npu_farm::bits_of<T> / 8), 0, 0});      \
    }                                                                                               \
    template <class T>                                                                              \
    void DataCopy(const Target<T>& dst, const Source<T>& src, const DataCopyParams& repeatParams) { \
        npu_farm::copy_blocks(dst.place, src.place, repeatParams);                                  \
    }                                                                                               \
    template <class T>                                                                              \
    void DataCopy(const Target<T>& dst, const Source<T>& src, const DataCopyParams& intriParams,    \
                  const DataCopyEnhancedParams&) {                                                  \
        DataCopy(dst, src, intriParams);                                                            \
    }
NPU_FARM_DATA_COPY(LocalTensor, GlobalTensor)
NPU_FARM_DATA_COPY(GlobalTensor, LocalTensor)
NPU_FARM_DATA_COPY(LocalTensor, LocalTensor)

// Biases become float on their way into the table.
template <class T, class U>
void DataCopy(const LocalTensor<T>& dst, const LocalTensor<U>& src, const DataCopyParams& repeatParams) {
    npu_farm::copy_blocks(dst.place, src.place, repeatParams);
}

// The way from L0C to UB, which other chips have.
template <class T, class U>
void DataCopy(const LocalTensor<T>& dst, const LocalTensor<U>& src, const DataCopyParams& intriParams,
              const DataCopyEnhancedParams&) {
    DataCopy(dst, src, intriParams);
}

// Parameters in braces pick one of these by their number, so neither may be a template's.

template <class T>
void DataCopyPad(const LocalTensor<T>& dst, const GlobalTensor<T>& src,
                 const DataCopyExtParams& dataCopyParams, const DataCopyPadExtParams<T>& padParams) {
    npu_farm::copy_in(dst.place, src.place, dataCopyParams, npu_farm::filler_of(padParams));
}

template <class T>
void DataCopyPad(const LocalTensor<T>& dst, const GlobalTensor<T>& src, const DataCopyParams& dataCopyParams,
                 const DataCopyPadParams& padParams) {
    npu_farm::copy_in(dst.place, src.place, dataCopyParams, npu_farm::filler_of(padParams));
}

template <class T>
void DataCopyPad(const GlobalTensor<T>& dst, const LocalTensor<T>& src,
                 const DataCopyExtParams& dataCopyParams) {
    npu_farm::copy_out(dst.place, src.place, dataCopyParams);
}

template <class T>
void DataCopyPad(const GlobalTensor<T>& dst, const LocalTensor<T>& src,
                 const DataCopyParams& dataCopyParams) {
    npu_farm::copy_out(dst.place, src.place, dataCopyParams);
}

template <class T, TPosition pos = TPosition::MAX>
void SetPadValue(T paddingValue) {
    npu_farm::set_pad_value(npu_farm::number(paddingValue));
}

// The second template parameter keeps braces from choosing these two.

template <class T, class Params>
requires std::is_same_v<Params, Nd2NzParams>
void DataCopy(const LocalTensor<T>& dst, const GlobalTensor<T>& src, const Params& p) {
    npu_farm::copy_to_fractals(dst.place, src.place, p);
}

template <class T, class Params>
requires std::is_same_v<Params, Nz2NdParamsFull>
void DataCopy(const GlobalTensor<T>& dst, const LocalTensor<T>& src, const Params& p) {
    constexpr int64_t size = sizeof(T), side = BLOCK_CUBE;
    for (int64_t matrix = 0; matrix < p.ndNum; ++matrix) {
        for (int64_t column = 0; column < p.dValue; column += side) {
            npu_farm::copy_padded(
                dst[matrix * p.dstNdMatrixStride + column].place,
                src[matrix * p.srcNdMatrixStride * side * side + column * p.srcNStride].place,
                {p.nValue, side * size, 0, (p.dstDStride - side) * size}, {});
        }
    }
}

#define NPU_FARM_COPY(Mask)                                                                                 \
    template <class T, bool isSetMask = true>                                                               \
    void Copy(const LocalTensor<T>& dst, const LocalTensor<T>& src, Mask mask, const uint8_t repeatTime,    \
              const CopyRepeatParams& repeatParams) {                                                       \
        npu_farm::copy_repeats(npu_farm::repeated(mask, repeatTime, isSetMask),                             \
                               npu_farm::strided(dst, repeatParams.dstStride, repeatParams.dstRepeatSize),  \
                               npu_farm::strided(src, repeatParams.srcStride, repeatParams.srcRepeatSize)); \
    }
NPU_FARM_FOR_BOTH_MASKS(NPU_FARM_COPY)

template <class T>
void Fill(const GlobalTensor<T>& gmWorkspaceAddr, const uint64_t size, const npu_farm::Same<T> value) {
    npu_farm::fill_global(gmWorkspaceAddr.place, npu_farm::number(value), size);
}

template <class T>
void InitGlobalMemory(const GlobalTensor<T>& gmWorkspaceAddr, const uint64_t size,
                      const npu_farm::Same<T> value) {
    Fill(gmWorkspaceAddr, size, value);
}

template <class T>
void InitOutput(GlobalTensor<T> gmWorkspaceAddr, uint32_t size, npu_farm::Same<T> value = 0) {
    Fill(gmWorkspaceAddr, size, value);
}

template <class T>
void SetAtomicType() {
    npu_farm::set_atomic_dtype(npu_farm::dtype_of<T>);
}

#define NPU_FARM_ATOMIC(Name, mode)                   \
    template <class T>                                \
    void Name() {                                     \
        SetAtomicType<T>();                           \
        npu_farm::set_atomic(npu_farm::Atomic::mode); \
    }
NPU_FARM_ATOMIC(SetAtomicAdd, ADD)
NPU_FARM_ATOMIC(SetAtomicMax, MAX)
NPU_FARM_ATOMIC(SetAtomicMin, MIN)

inline void SetAtomicNone() { npu_farm::set_atomic(npu_farm::Atomic::NONE); }
inline void DisableDmaAtomic() { SetAtomicNone(); }

}  // namespace AscendC
