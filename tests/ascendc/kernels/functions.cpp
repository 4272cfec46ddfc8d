#include "harness.h"

#define OF_ONE(Name) \
    TILE_KERNEL(of_##Name, float, float) { Name(t.out, t.x, t.n); }
OF_ONE(Acos) OF_ONE(Acosh) OF_ONE(Asin) OF_ONE(Asinh) OF_ONE(Atan) OF_ONE(Atanh) OF_ONE(Ceil) OF_ONE(Cos)
OF_ONE(Cosh) OF_ONE(Erf) OF_ONE(Erfc) OF_ONE(Floor) OF_ONE(Frac) OF_ONE(Log) OF_ONE(Log10) OF_ONE(Log2)
OF_ONE(Round) OF_ONE(Sign) OF_ONE(Sin) OF_ONE(Sinh) OF_ONE(Tan) OF_ONE(Tanh) OF_ONE(Trunc) OF_ONE(Sigmoid)
OF_ONE(Silu) OF_ONE(Gelu) OF_ONE(FasterGelu) OF_ONE(FasterGeluV2)

TILE_KERNEL(tanh_in_place, half, half) {
    Tanh(t.x, t.x, t.bytes);
    DataCopy(t.out, t.x, t.n);
}
TILE_KERNEL(power_of_number, float, float) { Power(t.out, 2.0f, t.x, t.n); }
TILE_KERNEL(clamp_max, float, float) { ClampMax(t.out, t.x, t.bytes, 0.5f, t.n); }
TILE_KERNEL(swiglu, float, float) { SwiGLU(t.out, t.x, t.y, 1.5f, t.n); }
TILE_KERNEL(exclusive_or, int16_t, int16_t) { Xor(t.out, t.x, t.y, t.n); }

// The matrices have 8 rows of 32, of which some functions take the first 27.
constexpr SoftMaxShapeInfo SHAPE{8, 32, 8, 27};
constexpr uint32_t MATRIX[] = {8, 32};

TILE_KERNEL(softmax, float, float) { SoftMax(t.out, t.out[256], t.out[320], t.x, {}, SHAPE); }
TILE_KERNEL(softmax_of_shaped_half, half, half) {
    t.x.SetShapeInfo({2, MATRIX});
    SoftMax<half, true>(t.out, t.x, t.bytes, {});
}
TILE_KERNEL(softmax_in_two_tiles, float, float) {
    const auto sum = t.out, max = t.out[64];
    SoftmaxFlashV2<float, false>(t.x, sum, max, t.x, t.work, sum, max, {}, SHAPE);
    SoftmaxFlashV2<float, true>(t.y, sum, max, t.y, t.work, sum, max, {}, SHAPE);
}
TILE_KERNEL(softmax_gradient, float, float) { SoftmaxGrad(t.out, t.x, t.y, {}, false, {8, 32, 8, 32}); }
TILE_KERNEL(rms_norm, half, half) { RmsNorm(t.out, t.x, t.y, half(0.01), {2, 4, 32, 32}); }
TILE_KERNEL(layer_norm, float, float) {
    LayerNorm(t.out, t.out[256], t.out[264], t.x, t.y, t.z, t.bytes, 0.01f, {1, 8, 32, 32});
}
TILE_KERNEL(group_norm, float, float) { GroupNorm(t.out, t.work, t.work[8], t.x, t.y, t.z, 0.01f, {2, 8, 16, 2}); }
TILE_KERNEL(row_means, float, float) { Mean(t.out, t.x, {8, 32, 27}); }
TILE_KERNEL(column_sums, float, float) {
    const uint32_t shape[] = {7, 32};
    ReduceSum<float, Pattern::Reduce::RA>(t.out, t.x, t.bytes, shape, true);
}
TILE_KERNEL(row_maxima, half, half) { ReduceMax<half, Pattern::Reduce::AR>(t.out, t.x, MATRIX, true); }
TILE_KERNEL(row_products, float, float) { ReduceProd<float, Pattern::Reduce::AR>(t.out, t.x, MATRIX, true); }
TILE_KERNEL(running_sums, float, float) { CumSum(t.out, t.work, t.x, {8, 32}); }

template <int axis>
void Spread(Tiles<float>& t, uint32_t rows, uint32_t width) {
    const uint32_t target[] = {rows, width}, source[] = {axis ? rows : 1, axis ? 1 : width};
    Broadcast<float, 2, axis>(t.out, t.x, target, source);
}
TILE_KERNEL(broadcast_row, float, float) { Spread<0>(t, 5, 16); }
TILE_KERNEL(broadcast_column, float, float) { Spread<1>(t, 5, 16); }
TILE_KERNEL(broadcast_unaligned, float, float) { Spread<1>(t, 5, 13); }
TILE_KERNEL(pad, float, float) { Pad(t.out, t.x, {1, 2, 9}, {8, 13, 13}); }
TILE_KERNEL(unpad, float, float) { UnPad(t.out, t.x, {0, 3}, {8, 32}); }

TILE_KERNEL(select_by_bytes, float, float) {
    Select(t.out, t.x, 5.0f, t.y.ReinterpretCast<uint8_t>(), t.bytes, {8, 32, 32});
}
TILE_KERNEL(dropout_by_bits, float, float) { DropOut(t.out, t.x, t.y.ReinterpretCast<uint8_t>(), 0.5f, {8, 32, 4}); }
TILE_KERNEL(smallest_three, float, float) {
    TopK<float>(t.out, t.work.ReinterpretCast<int32_t>(), t.x, {}, {}, 3, {}, {8, 32, 27}, false);
}
TILE_KERNEL(quantise, half, int8_t) { AscendQuant(t.out, t.x, 40.0f, 2.0f, t.n); }
TILE_KERNEL(dequantise, int32_t, float) {
    AscendDequant(t.out, t.x, t.y.ReinterpretCast<float>(), DequantParams{8, 32, 32});
}
TILE_KERNEL(restore, int8_t, half) {
    const auto scale = t.y.ReinterpretCast<half>();
    AscendAntiQuant<int8_t, half, false>(t.out, t.x, scale, scale, 8);
}

TILE_KERNEL(softmax_again, float, float) {
    SoftMax(t.y, t.work, t.work[64], t.x, SoftMaxTiling{}, {8, 32, 8, 32});
    SimpleSoftMax(t.out, t.work, t.work[64], t.x, SoftMaxTiling{}, {8, 32, 8, 32});
}
TILE_KERNEL(log_softmax, float, float) { LogSoftMax(t.out, t.work, t.work[64], t.x, t.bytes, SoftMaxTiling{}, {8, 32, 8, 32}); }
TILE_KERNEL(softmax_of_second_tile, float, float) {
    const auto sum = t.work, max = t.work[64];
    SoftmaxFlash(t.x, sum, max, t.x, t.z, sum, max, SoftMaxTiling{}, false, {8, 32, 8, 32});
    SoftmaxFlash(t.out, sum, max, t.y, t.z, sum, max, SoftMaxTiling{}, true, {8, 32, 8, 32});
}
constexpr SoftmaxConfig PACKED{true, 0, 0, SoftmaxMode::SOFTMAX_OUTPUT_WITHOUT_BRC};
TILE_KERNEL(packed_maxima, half, float) {
    SoftmaxFlashV2<half, false, false, false, false, PACKED>(t.x, t.out[8], t.out, t.x, t.y, t.out[8], t.out, {}, SHAPE);
}
TILE_KERNEL(normalise_again, float, float) {
    static constexpr LayerNormConfig VARIANCE{true, true, false, false};
    const auto mean = t.work, variance = t.work[8];
    LayerNorm<float, float, false, VARIANCE>(t.work[64], mean, variance, t.x, t.y, t.z, 0.01f, LayerNormPara{8, 32, 32}, {});
    Normalize(t.out, t.out[256], mean, variance, t.x, t.y, t.z, 0.01f, {8, 32, 32});
}
TILE_KERNEL(deep_norm, float, float) { DeepNorm(t.out, t.work, t.work[8], t.x, t.y, t.z, t.z[32], 2, 0.01f, {{1, 8, 32, 32}}); }
TILE_KERNEL(layer_norm_gradients, float, float) {
    const auto mean = t.work, variance = t.work[8], standard = t.work[64];
    LayerNorm(standard, mean, variance, t.x, t.z, t.z, 0.01f, {1, 8, 32, 32});
    LayerNormGrad(t.out, standard, t.y, t.x, variance, mean, t.z, 0.01f, {0, 1, 8, 32, 32});
    LayerNormGradBeta(t.out[256], t.out[288], standard, t.y, {{0, 1, 8, 32, 32}});
}
TILE_KERNEL(welford, float, float) {
    const auto mean = t.work, squares = t.work[32];
    Duplicate(t.work, 0, 64);
    for (uint32_t row = 0; row < 8; ++row) {
        WelfordUpdate(mean, squares, mean, squares, t.x[32 * row], {1, 32, 32, 1.0f / (row + 1)});
    }
    WelfordFinalize(t.out, t.out[8], mean, squares, {8, 32, 8, 32, 0, 0, 1.0f / 32, 1.0f / 256, 0});
}
TILE_KERNEL(batch_norm, float, float) { BatchNorm(t.out, t.out[256], t.out[288], t.x, t.y, t.z, 0.01f, {8, 32}); }
TILE_KERNEL(places_of_largest, float, int32_t) {
    TopK<float, false, false, false, TopKMode::TOPK_NSMALL>(t.work, t.out, t.x, {}, {}, 3, {}, {8, 32, 32});
}
TILE_KERNEL(sums_down, half, half) {
    static constexpr CumSumConfig DOWN{false, false, true};
    CumSum<half, DOWN>(t.out, t.out[256], t.x, {8, 32});
}
TILE_KERNEL(quantise_columns, half, int8_t) { AscendQuant(t.out, t.x, t.y, t.y, 32, 32, t.n); }
TILE_KERNEL(restore_transposed, int8_t, half) {
    AscendAntiQuant<int8_t, half, true>(t.out, t.x, t.y.ReinterpretCast<half>(), 32);
}
