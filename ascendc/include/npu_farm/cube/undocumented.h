// The cube's names that are not in today's documentation, and that published kernels rely on: earlier forms
// of the API, and the compiler's own instructions on raw pointers.
#pragma once

#include "npu_farm/cube/fixpipe.h"
#include "npu_farm/cube/loads.h"
#include "npu_farm/cube/mmad.h"
#include "npu_farm/intrinsics.h"
#include "npu_farm/scalar_unit.h"

namespace AscendC {

inline constexpr int32_t BYTE_PER_FRACTAL = npu_farm::FRACTAL_BYTES, CUBE_MAX_SIZE = 256;

struct QuantParams {
    QuantMode_t quantPre = NoQuant;
    uint64_t deqScalar = 0;
};

struct Nz2NdParams {
    bool nz2ndEn = false;
    uint16_t ndNum = 1, srcNdStride = 0, dstNdStride = 0, originalNSize = 0;
};

// It counts groups of 16 columns, each `burstLen` blocks long. Strides are gaps, except between a result's
// rows.
template <class T = int32_t>
struct FixpipeParams {
    FixpipeParams() {}
    FixpipeParams(uint16_t groups, uint16_t blocks, uint16_t srcGap, uint32_t dstGap)
        : cburstNum(groups), burstLen(blocks), srcStride(srcGap), dstStride(dstGap) {}

    FixpipeParamsV220 For(uint32_t resultSize) const {
        const Nz2NdParams& rows = nz2ndParams;
        const uint16_t m = burstLen / 2, n = rows.nz2ndEn ? rows.originalNSize : cburstNum * BLOCK_CUBE;
        return FixpipeParamsV220(n, m, AlignUp(m, BLOCK_CUBE) + srcStride * BLOCK_CUBE,
                                 dstStride + (rows.nz2ndEn      ? 0
                                              : resultSize == 4 ? 2 * m
                                                                : m),
                                 reluEn, quantParams.quantPre, quantParams.deqScalar, rows.ndNum,
                                 rows.srcNdStride, rows.dstNdStride, unitFlag);
    }

    uint16_t cburstNum = 1, burstLen = 1, srcStride = 0;
    uint32_t dstStride = 0;
    QuantParams quantParams;
    bool reluEn = false;
    Nz2NdParams nz2ndParams;
    uint8_t unitFlag = 0;
};

template <class T, class U, template <class> class Target>
void Fixpipe(const Target<T>& dst, const LocalTensor<U>& src, const LocalTensor<uint64_t>& scales,
             const FixpipeParams<U>& params) {
    npu_farm::fixpipe(dst.place, src.place, scales.place, params.nz2ndParams.nz2ndEn, params.For(sizeof(T)));
}

template <class T, class U, template <class> class Target>
void Fixpipe(const Target<T>& dst, const LocalTensor<U>& src, const FixpipeParams<U>& params) {
    Fixpipe(dst, src, LocalTensor<uint64_t>(), params);
}

template <class T, class U, class... Others>
void MmadImpl(const LocalTensor<T>& dst, const LocalTensor<U>& fm, const Others&... others) {
    Mmad(dst, fm, others...);
}

template <class T, class Source, class Params>
void LoadDataImpl(const LocalTensor<T>& dst, const Source& src, const Params& params) {
    LoadData(dst, src, params);
}

inline void Load3DSetFMatrixCal(uint16_t l1H, uint16_t l1W, const uint8_t padList[4]) {
    SetFmatrix(l1H, l1W, padList, FmatrixMode::FMATRIX_LEFT);
}

}  // namespace AscendC

namespace npu_farm {

template <class T>
Operand pointed_in(Memory memory, const T* pointer) {
    return in_local(memory, reinterpret_cast<uint64_t>(pointer), dtype_of<T>);
}

template <class T>
Operand pointed_in_gm(const T* pointer) {
    return in_gm(pointer, dtype_of<T>);
}

}  // namespace npu_farm

enum pad_t { PAD_NONE };

template <class T>
void copy_gm_to_cbuf(T* dst, const npu_farm::Same<T>* src, uint8_t /* sid */, uint16_t bursts,
                     uint16_t blocks, uint16_t srcGap, uint16_t dstGap, int /* padding */ = PAD_NONE) {
    using namespace npu_farm;
    copy_blocks(pointed_in(Memory::L1, dst), pointed_in_gm(src),
                AscendC::DataCopyParams(bursts, blocks, srcGap, dstGap));
}

#define NPU_FARM_RAW_ND2NZ(name)                                                                  \
    template <class T, class... Fields>                                                           \
    void name(T* dst, const npu_farm::Same<T>* src, uint8_t /* sid */, Fields... fields) {        \
        using namespace npu_farm;                                                                 \
        copy_to_fractals(pointed_in(Memory::L1, dst), pointed_in_gm(src), {uint16_t(fields)...}); \
    }
NPU_FARM_RAW_ND2NZ(copy_gm_to_cbuf_multi_nd2nz_b8)
NPU_FARM_RAW_ND2NZ(copy_gm_to_cbuf_multi_nd2nz_b16)
NPU_FARM_RAW_ND2NZ(copy_gm_to_cbuf_multi_nd2nz_b32s)

template <class T>
void copy_cbuf_to_fbuf(T* dst, const T* src, uint16_t bursts, uint16_t length, uint16_t srcGap,
                       uint16_t dstGap) {
    using namespace npu_farm;
    copy_blocks(pointed_in(Memory::FB, dst), pointed_in(Memory::L1, src),
                AscendC::DataCopyParams(bursts, length, srcGap, dstGap));
}

#define NPU_FARM_RAW_LOADS(name, memory)                                                            \
    template <class T>                                                                              \
    void name(T* dst, const T* src, uint16_t start, uint8_t repeats, uint16_t stride, uint16_t gap, \
              uint8_t sid, bool transposes, uint8_t descends = 0) {                                 \
        using namespace npu_farm;                                                                   \
        load_fractals(pointed_in(Memory::memory, dst), pointed_in(Memory::L1, src),                 \
                      {start, repeats, stride, sid, gap, transposes, descends});                    \
    }                                                                                               \
    template <class T>                                                                              \
    void name##_transpose(T* dst, const T* src, uint16_t start, uint8_t repeats, uint16_t stride,   \
                          uint16_t gap, bool descends, uint16_t fractalGap) {                       \
        using namespace npu_farm;                                                                   \
        load_squares(pointed_in(Memory::memory, dst), pointed_in(Memory::L1, src), bits_of<T>,      \
                     {start, repeats, stride, gap, fractalGap, descends});                          \
    }
NPU_FARM_RAW_LOADS(load_cbuf_to_ca, L0A)
NPU_FARM_RAW_LOADS(load_cbuf_to_cb, L0B)

template <class T, class U>
void mad(T* c, const U* a, const U* b, uint16_t m, uint16_t k, uint16_t n, uint8_t unitFlag, bool isWide,
         bool fromTable, bool fromZero) {
    using namespace npu_farm;
    AscendC::MmadParams params(m, n, k, unitFlag, fromTable, fromZero);
    params.kDirectionAlign = isWide;
    mmad(pointed_in(Memory::L0C, c), pointed_in(Memory::L0A, a), pointed_in(Memory::L0B, b), {}, bits_of<U>,
         params);
}

template <class T, class U>
void copy_matrix_cc_to_gm(T* dst, const U* src, uint8_t /* sid */, uint16_t n, uint16_t m, uint32_t dstStride,
                          uint16_t srcStride, uint8_t unitFlag, QuantMode_t mode, uint8_t relu, bool splits,
                          bool toRows) {
    using namespace npu_farm;
    AscendC::DataCopyCO12DstParams params(n, m, dstStride, srcStride, mode, relu, splits, toRows);
    params.unitFlag = unitFlag;
    fixpipe(pointed_in_gm(dst), pointed_in(Memory::L0C, src), params);
}

inline void set_nd_para(uint64_t config) {
    npu_farm::set_fixpipe_matrices(config, config >> 16, config >> 32);
}
inline void set_quant_pre(uint64_t config) { npu_farm::set_fixpipe_scale(config); }
inline void set_padding(uint64_t config) { npu_farm::set_image_padding(npu_farm::number(config)); }
