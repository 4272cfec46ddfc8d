// The cube's product, and its modes.
#pragma once

#include "npu_farm/tensors.h"

namespace AscendC {

struct MmadParams {
    constexpr MmadParams() {}
    constexpr MmadParams(uint16_t rows, uint16_t columns, uint16_t depth, uint8_t flag, bool fromTable,
                         bool fromZero)
        : m(rows), n(columns), k(depth), unitFlag(flag), cmatrixSource(fromTable), cmatrixInitVal(fromZero) {}
    constexpr MmadParams(uint16_t rows, uint16_t columns, uint16_t depth, bool accumulates, int32_t, bool,
                         bool, bool)
        : m(rows), n(columns), k(depth), isBias(accumulates) {}

    uint16_t m = 0, n = 0, k = 0;
    bool isBias = false;
    uint8_t unitFlag = 0;
    bool cmatrixSource = false, cmatrixInitVal = true, kDirectionAlign = false;

    // The 910B ignores these.
    int32_t fmOffset = 0;
    bool enSsparse = false, enWinogradA = false, enWinogradB = false, disableGemv = false;
};

enum class HF32Mode { ENABLE, DISABLE };
enum class HF32TransMode { NEAREST_ZERO, NEAREST_EVEN };

}  // namespace AscendC

#pragma GCC visibility push(default)
namespace npu_farm {
void mmad(const Operand& c, const Operand& a, const Operand& b, const Operand& bias, int bits,
          const AscendC::MmadParams& params, bool is_sparse = false);
void set_hf32(bool on);
}  // namespace npu_farm
#pragma GCC visibility pop

namespace AscendC {

template <class T, class U, class S>
void Mmad(const LocalTensor<T>& dst, const LocalTensor<U>& fm, const LocalTensor<S>& filter,
          const MmadParams& mmadParams) {
    npu_farm::mmad(dst.place, fm.place, filter.place, {}, npu_farm::bits_of<U>, mmadParams);
}

template <class T, class U, class S, class V>
void Mmad(const LocalTensor<T>& dst, const LocalTensor<U>& fm, const LocalTensor<S>& filter,
          const LocalTensor<V>& bias, const MmadParams& mmadParams) {
    npu_farm::mmad(dst.place, fm.place, filter.place, bias.place, npu_farm::bits_of<U>, mmadParams);
}

template <class T = int32_t, class U = int8_t>
void MmadWithSparse(const LocalTensor<T>& dst, const LocalTensor<U>& fm, const LocalTensor<U>& filter,
                    const MmadParams& mmadParams) {
    npu_farm::mmad(dst.place, fm.place, filter.place, {}, npu_farm::bits_of<U>, mmadParams, true);
}

inline void SetHF32Mode(bool enable) { npu_farm::set_hf32(enable); }
inline void SetHF32Mode(HF32Mode mode) { SetHF32Mode(mode == HF32Mode::ENABLE); }

// This only decides how exact ties are rounded.
inline void SetHF32TransMode(bool) {}
inline void SetHF32TransMode(HF32TransMode) {}

// The order in which the fractals of C are finished changes no result.
inline void SetMMLayoutTransform(bool) {}
inline void SetMMColumnMajor() {}
inline void SetMMRowMajor() {}

}  // namespace AscendC
