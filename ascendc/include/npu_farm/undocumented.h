// Names that are not in the documentation, and that published kernels rely on.
#pragma once

#include "npu_farm/intrinsics.h"
#include "npu_farm/rearranging.h"
#include "npu_farm/scalar_unit.h"

#define __bf16 bfloat16_t
#define ENABLE_DETERMINISTIC() static_cast<void>(0)
#define PRELOAD(length) ::AscendC::ICachePreLoad(length)

namespace npu_farm {
struct WholeNumber {
    constexpr WholeNumber(int64_t given) : value(given) {}
    int64_t value;
};
}  // namespace npu_farm

inline int64_t clz(uint64_t value) { return AscendC::CountLeadingZero(value); }

namespace AscendC {

inline constexpr uint32_t BRCB_BROADCAST_NUMBER = 8;
inline constexpr uint16_t DEFAULT_DATA_COPY_NBURST = 1, DEFAULT_DATA_COPY_STRIDE = 0;
inline constexpr uint32_t F32_INF = 0x7f800000, F32_NEG_INF = 0xff800000, F32_NAN = 0x7fc00000;

inline constexpr uint8_t HALF_FACTOR = 2;
inline constexpr uint8_t UFMode2 = 2, UFMode3 = 3;  // values of unitFlag
inline constexpr uint16_t SYNC_AIC_FLAG = 11;       // the first of the flags that SyncAll uses

// The parameters need a conversion, so that a project's own functions are preferred wherever they fit.
inline uint32_t CeilDiv(npu_farm::WholeNumber a, npu_farm::WholeNumber b) {
    return b.value ? (a.value + b.value - 1) / b.value : 0;
}

inline uint32_t CeilAlign(npu_farm::WholeNumber a, npu_farm::WholeNumber b) {
    return CeilDiv(a, b) * b.value;
}

inline void SetSyncBaseAddr(uint64_t) {}

constexpr uint16_t GetffstMsg(uint16_t mode, uint16_t flagId) {
    return 1 | (mode & 3) << 4 | (flagId & 15) << 8;
}

template <pipe_t pipe>
void NotifyEvent(uint16_t flagId) {
    CrossCoreSetFlag<2, pipe>(flagId);
}

template <pipe_t pipe = PIPE_S>
void WaitEvent(uint16_t flagId) {
    CrossCoreWaitFlag(flagId);
}

// Kernels name these in using-declarations, and do not call them.
void InitDump(...) = delete;
struct ReduceLastND;

struct AscendCUtils {
    template <class T, bool isSetMask = true>
    static void SetMask(const uint64_t maskHigh, const uint64_t maskLow) {
        if (isSetMask) npu_farm::set_mask(maskHigh, maskLow);
    }

    template <class T, bool isSetMask = true>
    static void SetMask(int32_t len) {
        if (isSetMask) npu_farm::set_leading_mask(len);
    }

    template <class T>
    static void SetMaskCount() {
        AscendC::SetMaskCount();
    }

    template <class T>
    static void SetMaskNorm() {
        AscendC::SetMaskNorm();
    }

    static void ResetMask() { AscendC::ResetMask(); }
    static void SetOverflow(uint64_t keepsInfinity) { npu_farm::set_saturation(!keepsInfinity); }
    static constexpr int32_t GetBitSize(int32_t bytes) { return bytes * ONE_BYTE_BIT_SIZE; }
    static constexpr int32_t GetC0Size() { return DEFAULT_C0_SIZE; }
    static constexpr int32_t GetC0Count(const int32_t typeSize) { return DEFAULT_C0_SIZE / typeSize; }
};

// The forms of some instructions that take raw pointers.

template <class T>
void DataCopyGM2UBImpl(T* dst, const npu_farm::Same<T>* src, const DataCopyParams& params) {
    using namespace npu_farm;
    copy_blocks(pointed_at(dst), in_gm(src, dtype_of<T>), params);
}

template <class T>
void DataCopyUB2GMImpl(T* dst, const npu_farm::Same<T>* src, const DataCopyParams& params) {
    using namespace npu_farm;
    copy_blocks(in_gm(dst, dtype_of<T>), pointed_at(src), params);
}

template <class T, class Params = DataCopyExtParams, class Padding = DataCopyPadExtParams<T>>
void DataCopyPadGm2UBImpl(T* dst, const npu_farm::Same<T>* src, const Params& params,
                          const Padding& padding) {
    using namespace npu_farm;
    copy_in(pointed_at(dst), in_gm(src, dtype_of<T>), params, filler_of(padding));
}

template <class T, class Params = DataCopyExtParams>
void DataCopyPadUB2GMImpl(T* dst, const npu_farm::Same<T>* src, const Params& params) {
    using namespace npu_farm;
    copy_out(in_gm(dst, dtype_of<T>), pointed_at(src), params);
}

template <class T>
void TransDataTo5HDImpl(T* dstList[NCHW_CONV_ADDR_LIST_SIZE], T* srcList[NCHW_CONV_ADDR_LIST_SIZE],
                        const TransDataTo5HDParams& params) {
    using namespace npu_farm;
    transpose_lists([&](int i) { return pointed_at(dstList[i]); },
                    [&](int i) { return pointed_at(srcList[i]); }, params);
}

}  // namespace AscendC

// The helpers that CANN's operator libraries share. A project's own definitions in Ops::Base hide these.
namespace npu_farm::shared_helpers {

template <class T>
constexpr T FloorDiv(T a, T b) {
    return b ? a / b : a;
}

template <class T>
constexpr T CeilDiv(T a, T b) {
    return b ? (a + b - 1) / b : a;
}

template <class T>
constexpr T FloorAlign(T a, T b) {
    return FloorDiv(a, b) * b;
}

template <class T>
constexpr T CeilAlign(T a, T b) {
    return CeilDiv(a, b) * b;
}

constexpr uint32_t GetUbBlockSize() { return AscendC::ONE_BLK_SIZE; }
constexpr uint32_t GetVRegSize() { return AscendC::ONE_REPEAT_BYTE_SIZE; }

}  // namespace npu_farm::shared_helpers

namespace Ops::Base {
using namespace npu_farm::shared_helpers;
}
