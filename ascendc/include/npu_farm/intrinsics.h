// The compiler's own instructions, below the API, on raw pointers. These are the ones that kernels commonly
// use.
#pragma once

#include "npu_farm/copies.h"
#include "npu_farm/synchronisation.h"

inline int64_t get_block_idx() { return npu_farm::core_index() / npu_farm::cores_in_block(); }
inline int64_t get_block_num() { return npu_farm::block_count(); }
inline int64_t get_subblockid() { return npu_farm::core_index() % npu_farm::cores_in_block(); }
inline int64_t get_subblockdim() { return npu_farm::cores_in_block(); }
inline uint64_t get_imm(uint64_t address) { return npu_farm::ub_pointer(address); }

inline constexpr npu_farm::BuiltIn<get_block_idx> block_idx;
inline constexpr npu_farm::BuiltIn<get_block_num> block_num;

inline void pipe_barrier(pipe_t pipe) { npu_farm::barrier(npu_farm::pipe_of(pipe)); }
inline void set_flag(pipe_t source, pipe_t target, int64_t event) {
    npu_farm::set_flag({npu_farm::pipe_of(source), npu_farm::pipe_of(target)}, event);
}
inline void wait_flag(pipe_t source, pipe_t target, int64_t event) {
    npu_farm::wait_flag({npu_farm::pipe_of(source), npu_farm::pipe_of(target)}, event);
}

// The mode is in bits 4 and 5 of the configuration, and the flag in bits 8 to 11.
inline void ffts_cross_core_sync(pipe_t pipe, uint64_t config) {
    npu_farm::set_cross_core_flag(config >> 4 & 3, npu_farm::pipe_of(pipe), config >> 8 & 15);
}
inline void wait_flag_dev(int64_t flag) { npu_farm::wait_cross_core_flag(flag); }
inline void set_ffts_base_addr(uint64_t) {}

inline void set_mask_norm() { npu_farm::set_counter_mode(false); }
inline void set_mask_count() { npu_farm::set_counter_mode(true); }
inline void set_vector_mask(uint64_t high, uint64_t low) { npu_farm::set_mask(high, low); }
inline void set_atomic_none() { npu_farm::set_atomic(npu_farm::Atomic::NONE); }
inline void set_atomic_add() { npu_farm::set_atomic(npu_farm::Atomic::ADD); }
inline void set_atomic_f32() { AscendC::SetAtomicType<float>(); }
inline void set_atomic_f16() { AscendC::SetAtomicType<half>(); }
inline void set_deqscale(half scale) { npu_farm::set_dequantisation_scale(scale); }

inline int64_t get_acc_val() {
    uint32_t bits;
    npu_farm::read_reduction(npu_farm::DType::uint32, &bits);
    return bits;
}

namespace npu_farm {

template <class T>
Operand pointed_at(const T* pointer, int64_t block_stride = 1, int64_t repeat_stride = Operand::PACKED) {
    return in_ub(reinterpret_cast<uint64_t>(pointer), dtype_of<T>, block_stride, repeat_stride);
}

inline Operand in_gm(const void* pointer, DType dtype) {
    return {reinterpret_cast<uint64_t>(pointer), Operand::BY_ADDRESS, dtype};
}
inline Lanes as_set(uint8_t repeats) { return repeated(uint64_t{0}, repeats, false); }

}  // namespace npu_farm

#define NPU_FARM_RAW_COPY(name, dst_place, src_place)                                                 \
    inline void name(void* dst, const void* src, uint8_t /* sid */, uint16_t bursts, uint16_t blocks, \
                     uint16_t srcGap, uint16_t dstGap) {                                              \
        using namespace npu_farm;                                                                     \
        copy_blocks(dst_place, src_place, AscendC::DataCopyParams{bursts, blocks, srcGap, dstGap});   \
    }
NPU_FARM_RAW_COPY(copy_gm_to_ubuf, pointed_at(static_cast<uint8_t*>(dst)), in_gm(src, DType::uint8))
NPU_FARM_RAW_COPY(copy_ubuf_to_gm, in_gm(dst, DType::uint8), pointed_at(static_cast<const uint8_t*>(src)))
NPU_FARM_RAW_COPY(copy_ubuf_to_ubuf, pointed_at(static_cast<uint8_t*>(dst)),
                  pointed_at(static_cast<const uint8_t*>(src)))

#define NPU_FARM_RAW_PADDED_COPIES(bits)                                                                    \
    inline void copy_gm_to_ubuf_align_b##bits(void* dst, const void* src, uint8_t /* sid */,                \
                                              uint16_t bursts, uint32_t bytes, uint8_t left, uint8_t right, \
                                              uint32_t srcGap, uint32_t dstGap) {                           \
        using namespace npu_farm;                                                                           \
        copy_padded(pointed_at(static_cast<uint##bits##_t*>(dst)), in_gm(src, DType::uint##bits),           \
                    {bursts, bytes, srcGap, dstGap * BLOCK}, {false, left, right, {}});                     \
    }                                                                                                       \
    inline void copy_ubuf_to_gm_align_b##bits(void* dst, const void* src, uint8_t /* sid */,                \
                                              uint16_t bursts, uint32_t bytes, uint8_t, uint8_t,            \
                                              uint32_t srcGap, uint32_t dstGap) {                           \
        using namespace npu_farm;                                                                           \
        copy_padded(in_gm(dst, DType::uint##bits), pointed_at(static_cast<const uint##bits##_t*>(src)),     \
                    {bursts, bytes, srcGap * BLOCK, dstGap}, {});                                           \
    }
NPU_FARM_RAW_PADDED_COPIES(8)
NPU_FARM_RAW_PADDED_COPIES(16)
NPU_FARM_RAW_PADDED_COPIES(32)

#define NPU_FARM_RAW_BINARY(name, op)                                                                 \
    template <class T>                                                                                \
    void name(T* dst, const T* src0, const T* src1, uint8_t repeats, uint8_t dstBlk, uint8_t src0Blk, \
              uint8_t src1Blk, uint8_t dstRep, uint8_t src0Rep, uint8_t src1Rep) {                    \
        using namespace npu_farm;                                                                     \
        lanewise(Op::op, as_set(repeats), pointed_at(dst, dstBlk, dstRep),                            \
                 pointed_at(src0, src0Blk, src0Rep), pointed_at(src1, src1Blk, src1Rep));             \
    }
NPU_FARM_RAW_BINARY(vadd, ADD)
NPU_FARM_RAW_BINARY(vdiv, DIV)
NPU_FARM_RAW_BINARY(vmax, MAX)
NPU_FARM_RAW_BINARY(vmin, MIN)
NPU_FARM_RAW_BINARY(vmul, MUL)
NPU_FARM_RAW_BINARY(vsub, SUB)

#define NPU_FARM_RAW_WITH_SCALAR(name, op)                                                                  \
    template <class T>                                                                                      \
    void name(T* dst, const T* src, npu_farm::Same<T> scalar, uint8_t repeats, uint16_t dstBlk,             \
              uint16_t srcBlk, uint16_t dstRep, uint16_t srcRep) {                                          \
        using namespace npu_farm;                                                                           \
        lanewise(Op::op, as_set(repeats), pointed_at(dst, dstBlk, dstRep), pointed_at(src, srcBlk, srcRep), \
                 number(scalar));                                                                           \
    }
NPU_FARM_RAW_WITH_SCALAR(vadds, ADD)
NPU_FARM_RAW_WITH_SCALAR(vmaxs, MAX)
NPU_FARM_RAW_WITH_SCALAR(vmins, MIN)
NPU_FARM_RAW_WITH_SCALAR(vmuls, MUL)

#define NPU_FARM_RAW_UNARY(name, op)                                                                         \
    template <class T>                                                                                       \
    void name(T* dst, const T* src, uint8_t repeats, uint16_t dstBlk, uint16_t srcBlk, uint16_t dstRep,      \
              uint16_t srcRep) {                                                                             \
        using namespace npu_farm;                                                                            \
        lanewise(Op::op, as_set(repeats), pointed_at(dst, dstBlk, dstRep), pointed_at(src, srcBlk, srcRep)); \
    }
NPU_FARM_RAW_UNARY(vabs, ABS)
NPU_FARM_RAW_UNARY(vexp, EXP)
NPU_FARM_RAW_UNARY(vln, LN)
NPU_FARM_RAW_UNARY(vrec, RECIPROCAL)
NPU_FARM_RAW_UNARY(vrelu, RELU)
NPU_FARM_RAW_UNARY(vrsqrt, RSQRT)
NPU_FARM_RAW_UNARY(vsqrt, SQRT)

#define NPU_FARM_RAW_CAST(name, Target, Source, mode)                                                   \
    inline void name(Target* dst, const Source* src, uint8_t repeats, uint16_t dstBlk, uint16_t srcBlk, \
                     uint16_t dstRep, uint16_t srcRep) {                                                \
        using namespace npu_farm;                                                                       \
        cast(as_set(repeats), pointed_at(dst, dstBlk, dstRep), pointed_at(src, srcBlk, srcRep), mode);  \
    }
NPU_FARM_RAW_CAST(vconv_f162f32, float, half, UNROUNDED)
NPU_FARM_RAW_CAST(vconv_bf162f32, float, bfloat16_t, UNROUNDED)
NPU_FARM_RAW_CAST(vconv_f322f16, half, float, UNROUNDED)
NPU_FARM_RAW_CAST(vconv_f322f16r, half, float, static_cast<int>(RoundMode::RINT))
NPU_FARM_RAW_CAST(vconv_f322bf16r, bfloat16_t, float, static_cast<int>(RoundMode::RINT))

template <class T>
void vector_dup(T* dst, npu_farm::Same<T> scalar, uint8_t repeats, uint16_t dstBlk, uint16_t, uint16_t dstRep,
                uint16_t) {
    using namespace npu_farm;
    lanewise(Op::MOVE, as_set(repeats), pointed_at(dst, dstBlk, dstRep), number(scalar));
}

// With `accumulates`, all repeats give one sum, for get_acc_val.
template <class T>
void vcadd(npu_farm::Same<T>* dst, const T* src, uint8_t repeats, uint16_t dstRep, uint16_t srcBlk,
           uint16_t srcRep, bool accumulates = false) {
    using namespace npu_farm;
    accumulates ? reduce_all(Op::ADD, as_set(repeats), {}, pointed_at(src, srcBlk, srcRep), false)
                : reduce_repeats(Op::ADD, as_set(repeats), pointed_at(dst, 1, dstRep),
                                 pointed_at(src, srcBlk, srcRep), Extreme::ONLY_VALUE);
}

template <class T>
void vcgadd(T* dst, const T* src, uint8_t repeats, uint16_t dstRep, uint16_t srcBlk, uint16_t srcRep) {
    using namespace npu_farm;
    reduce_groups(Op::REDUCE_BLOCKS, Op::ADD, as_set(repeats), pointed_at(dst, 1, dstRep),
                  pointed_at(src, srcBlk, srcRep));
}
