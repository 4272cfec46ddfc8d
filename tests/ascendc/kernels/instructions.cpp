#include "harness.h"

TILE_KERNEL(add, float, float) { Add(t.out, t.x, t.y, t.n); }
TILE_KERNEL(add_by_operator, float, float) {
    t.out.SetSize(t.n);
    t.out = t.x + t.y;
}
TILE_KERNEL(divide_by_pointer, half, half) {
    void (*divide)(const LocalTensor<half>&, const LocalTensor<half>&, const LocalTensor<half>&,
                   const int32_t&) = Div;
    divide(t.out, t.x, t.y, t.n);
}
TILE_KERNEL(muls_half, half, half) { Muls(t.out, t.x, half(0.3f), t.n); }
TILE_KERNEL(shift_right, int32_t, int32_t) { ShiftRight(t.out, t.x, 3, t.n); }
TILE_KERNEL(leading_lanes, float, float) { Sub(t.out, t.x, t.y, 10, 4, {1, 1, 1, 8, 8, 0}); }
TILE_KERNEL(lanes_by_bits, half, half) {
    uint64_t mask[] = {0x5555555555555555, 0x5555555555555555};
    Abs(t.out, t.x, mask, 2, {1, 1, 8, 8});
}
TILE_KERNEL(block_strides, float, float) { Adds(t.out, t.x, 1.0f, 64, 2, {1, 2, 8, 16}); }
TILE_KERNEL(mask_as_state, float, float) {
    SetVectorMask<float>(0, 0xff00);
    Adds<float, false>(t.out, t.x, 1.0f, MASK_PLACEHOLDER, 4, {});
    ResetMask();
}
TILE_KERNEL(counter_mode, float, float) {
    SetMaskCount();
    SetVectorMask<float, MaskMode::COUNTER>(150);
    Mul<float, false>(t.out, t.x, t.y, MASK_PLACEHOLDER, 1, {});
    SetMaskNorm();
    ResetMask();
}
TILE_KERNEL(copy_in_counter_mode, float, float) {
    SetMaskCount();
    Copy(t.out, t.x, 80, 3, {1, 1, 10, 0});
    SetMaskNorm();
}
TILE_KERNEL(repeats_wrap, float, float) { Adds(t.out, t.x, 1.0f, 64, t.n + 1, {}); }
TILE_KERNEL(add_relu, float, float) { AddRelu(t.out, t.x, t.y, t.n); }
TILE_KERNEL(sub_relu_cast, float, half) { SubReluCast(t.out, t.x, t.y, 64, 4, {1, 1, 1, 4, 8, 8}); }
TILE_KERNEL(axpy_mixed, half, float) { Axpy(t.out, t.x, half(2), t.n); }
TILE_KERNEL(cast_floor, float, int32_t) { Cast(t.out, t.x, RoundMode::CAST_FLOOR, t.n); }
TILE_KERNEL(cast_bfloat16, float, bfloat16_t) { Cast(t.out, t.x, RoundMode::CAST_RINT, 64, 4, {1, 1, 4, 8}); }
TILE_KERNEL(cast_saturates, int32_t, int16_t) { Cast(t.out, t.x, RoundMode::CAST_NONE, t.n); }
TILE_KERNEL(cast_scaled, int32_t, half) {
    SetDeqScale(half(0.25));
    Cast(t.out, t.x, RoundMode::CAST_NONE, t.n);
}
TILE_KERNEL(int4_and_back, half, half) {
    Cast(t.bytes.ReinterpretCast<int4b_t>(), t.x, RoundMode::CAST_RINT, t.n);
    Cast(t.out, t.bytes.ReinterpretCast<int4b_t>(), RoundMode::CAST_NONE, t.n);
}

TILE_KERNEL(select_smaller, float, float) {
    Compare(t.bytes, t.x, t.y, CMPMODE::LT, t.n);
    Select(t.out, t.bytes, t.x, t.y, SELMODE::VSEL_TENSOR_TENSOR_MODE, t.n);
}
TILE_KERNEL(select_scalar, half, half) {
    CompareScalar(t.bytes, t.x, half(0), CMPMODE::GT, 128, 2, {});
    Select(t.out, t.bytes, t.x, half(7), SELMODE::VSEL_TENSOR_SCALAR_MODE, 128, 2, {});
}
TILE_KERNEL(select_same_bits, float, float) {
    Compare(t.bytes, t.x, t.y, CMPMODE::LT, 64);
    Select(t.out, t.bytes, t.x, t.y, SELMODE::VSEL_CMPMASK_SPR, 200);
}
TILE_KERNEL(select_by_register, float, float) {
    Compare(t.x, t.y, CMPMODE::GE, 64, {});
    Select<float, SELMODE::VSEL_CMPMASK_SPR>(t.out, t.x, t.y, 1, {});
}

TILE_KERNEL(reduce_sum, float, float) {
    ReduceSum(t.out, t.x, t.work, 201);
    t.out.SetValue(1, GetAccVal<float>());
}
TILE_KERNEL(reduce_max_index, float, float) {
    ReduceMax(t.work, t.x, t.y, t.n, true);
    t.out.SetValue(0, t.work.GetValue(0));
    t.out.SetValue(1, t.work.ReinterpretCast<uint32_t>().GetValue(1));
}
TILE_KERNEL(reduce_repeats, float, float) { WholeReduceSum(t.out, t.x, 50, 4, 1, 1, 8); }
TILE_KERNEL(index_of_each_repeat, half, uint16_t) {
    WholeReduceMin(t.out.ReinterpretCast<half>(), t.x, 128, 2, 1, 1, 8, ReduceOrder::ORDER_INDEX_VALUE);
}
TILE_KERNEL(reduce_blocks, float, float) { BlockReduceMax(t.out, t.x, 4, 64, 1, 1, 8); }
TILE_KERNEL(reduce_pairs, float, float) { PairReduceSum(t.out, t.x, 4, 64, 1, 1, 8); }

TILE_KERNEL(spread, float, float) { Brcb(t.out, t.x, 2, {1, 8}); }
TILE_KERNEL(count_up, half, half) { CreateVecIndex(t.out, half(5), t.n); }
TILE_KERNEL(reverse, float, float) {
    const auto offsets = t.work.ReinterpretCast<int32_t>();
    ArithProgression<int32_t>(offsets, 4 * (t.n - 1), -4, t.n);
    Gather(t.out, t.x, offsets.ReinterpretCast<uint32_t>(), 0, t.n);
}
TILE_KERNEL(swap_blocks, float, float) {
    const auto offsets = t.work.ReinterpretCast<uint32_t>();
    for (uint32_t i = 0; i < 16; ++i) offsets(i) = (i ^ 1) * 32;
    Gatherb(t.out, t.x, offsets, 2, {1, 8});
}
TILE_KERNEL(odd_elements, float, float) {
    uint64_t count;
    GatherMask(t.out, t.x, 2, false, 0, {1, 4, 8, 0}, count);
    t.out.SetValue(count, count);
}
TILE_KERNEL(positive_elements, float, float) {
    uint64_t count;
    CompareScalar(t.bytes, t.x, 0.0f, CMPMODE::GT, t.n);
    GatherMask(t.out, t.x, t.bytes.ReinterpretCast<uint32_t>(), true, t.n, {1, 1, 8, 8}, count);
    t.out.SetValue(count, count);
}
TILE_KERNEL(transpose_square, half, half) { Transpose(t.out, t.x); }
TILE_KERNEL(transpose_rows, float, float) {
    uint64_t dst[16], src[16];
    for (int i = 0; i < 16; ++i) {
        src[i] = t.x[16 * i].GetPhyAddr();
        dst[i] = t.out[8 * i].GetPhyAddr();
    }
    TransDataTo5HD<float>(dst, src, {false, false, 2, 16, 1});
}
TILE_KERNEL(channels_last, float, float) {
    Transpose(t.out, t.x, t.bytes, {2, 4, 4, 8, TransposeType::TRANSPOSE_NCHW2NHWC});
}
TILE_KERNEL(copy_every_second_block, float, float) { DataCopy(t.out, t.x, {16, 1, 1, 0}); }
TILE_KERNEL(sort_with_places, float, float) {
    const auto places = t.y.ReinterpretCast<uint32_t>();
    CreateVecIndex(places.ReinterpretCast<int32_t>(), 0, t.n);
    Sort<float, true>(t.work, t.x, places, t.z, t.n / 32);
    Extract(t.out, places, t.work, t.n / 32);
    Cast(t.out[t.n], places.ReinterpretCast<int32_t>(), RoundMode::CAST_NONE, t.n);
}
TILE_KERNEL(raw_instructions, float, float) {
    const auto out = (__ubuf__ float*)t.out.GetPhyAddr(), x = (__ubuf__ float*)t.x.GetPhyAddr();
    vmul(out, x, x, 4, 1, 1, 1, 8, 8, 8);
    pipe_barrier(PIPE_V);
    vadds(out, out, 1, 4, 1, 1, 8, 8);
}
TILE_KERNEL(scalar_halves, float, half) {
    for (int i = 0; i < t.n; ++i) t.out(i) = t.x(i);
}
TILE_KERNEL(scalar_bfloats, float, bfloat16_t) {
    for (int i = 0; i < t.n; ++i) t.out.SetValue(i, ToBfloat16(t.x.GetValue(i)));
}
TILE_KERNEL(scalar_widening, half, float) {
    for (int i = 0; i < t.n; ++i) t.out(i) = t.x(i);
}

// It stops when the first of the two lists runs out, and says how much it took of each.
TILE_KERNEL(merge_until_one_ends, float, float) {
    Sort32(t.work, t.x, t.y.ReinterpretCast<uint32_t>(), 2);
    const uint16_t lengths[] = {32, 32, 0, 0};
    uint32_t taken[4];
    MrgSort<float, true>(t.z, {t.work, t.work[64], {}, {}}, lengths, taken, 3, 1);
    for (int i = 0; i < 2; ++i) t.out.SetValue(i, taken[i]);
}
TILE_KERNEL(extreme_of_all_repeats, float, float) {
    float value, place;
    WholeReduceMax(t.work, t.x, 64, 4, 1, 1, 8);
    GetReduceMaxMinCount(value, place);
    t.out.SetValue(0, value);
    t.out.SetValue(1, *reinterpret_cast<uint32_t*>(&place));
}
TILE_KERNEL(gather_with_mask, half, half) {
    CreateVecIndex(t.work.ReinterpretCast<int32_t>(), 0, 256);
    Muls(t.work.ReinterpretCast<int32_t>(), t.work.ReinterpretCast<int32_t>(), 2, 256);
    Gather(t.out, t.x, t.work.ReinterpretCast<uint32_t>(), 0, 100, 2, 8);
}
TILE_KERNEL(dequantised_relu, int32_t, half) {
    SetDeqScale(half(0.125));
    AddDeqRelu(t.out, t.x, t.x, t.n);
}
