// One product on a cube core, by each of the ways into and out of the cube, and with the classic faults.
#include "harness.h"

enum Way { FRACTALS, SQUARES, WINDOWS, REPEATED_WINDOWS, VECTOR };
enum Fault {
    NONE,
    NO_FLAG,
    NO_BARRIER,
    WRONG_STRIDE,
    UNWRITTEN_SUMS,
    PADDED_K,
    PAST_L0A,
    WRONG_MODE,
    TURN_KEPT
};

// The test packs these as int64.
struct Options {
    int64_t m, k, n, wayA, wayB, isATransposed, isBTransposed;
    int64_t hasBias, twice, unitFlag, hf32, mode, scale, relu, outlet, fault;
};
enum Outlet { ROWS, GROUPS, SPLIT_GROUPS, REGISTERS, ATOMIC, THROUGH_L1 };

constexpr uint16_t Count(int64_t size, int64_t step) { return (size + step - 1) / step; }
constexpr uint16_t Up(int64_t size, int64_t step) { return Count(size, step) * step; }

template <HardEvent event>
void Order() {
    SetFlag<event>(0);
    WaitFlag<event>(0);
}

// Moves a matrix from global memory to L0. Its lines are the rows of A, or the columns of B.
template <class T>
struct Factor {
    static constexpr int64_t PAIR = std::is_same_v<T, int4b_t> ? 2 : 1, C0 = 32 / sizeof(T) * PAIR;
    static constexpr int64_t SIDE = C0 > 16 ? C0 : 16, FRACTAL = 16 * C0;

    int64_t lines, k;
    bool isB, flips;  // whether k runs down the columns in global memory
    int64_t rows = flips ? k : lines, columns = flips ? lines : k, height = Up(rows, flips ? SIDE : 16);
    int64_t lineStep = isB ? 1 : Count(k, C0), depthStep = isB ? Count(lines, 16) : 1;  // in fractals

    void Stage(LocalTensor<T> staged, GM_ADDR x, int64_t way) {
        const uint16_t length = columns / PAIR;
        DataCopy(staged, Global<T>(x),
                 Nd2NzParams{1, rows, length, 0, length, way == VECTOR ? 1 : height, 1, 0});
    }

    void Load(LocalTensor<T> dst, LocalTensor<T> staged, int64_t way, int64_t wrongBy = 0) {
        if (way == VECTOR) return LoadData(dst, staged, {0, Count(k, FRACTAL), 1, 0, 0, false, 0});
        if (way == WINDOWS || way == REPEATED_WINDOWS)
            return LoadWindows(dst, staged, way == REPEATED_WINDOWS);
        for (int64_t line = 0; line < Count(lines, way == SQUARES ? SIDE : 16); ++line) {
            if (way == SQUARES) {
                LoadDataWithTranspose(dst[line * SIDE / 16 * lineStep * FRACTAL], staged[line * height * C0],
                                      {0, Count(k, C0), 1, depthStep - 1, lineStep - 1});
            } else {
                const LoadData2DParams params(line * (flips ? height / 16 : 1), Count(k, C0),
                                              (flips ? 1 : height / 16) + wrongBy, 0, depthStep - 1, flips,
                                              0);
                LoadData(dst[line * lineStep * FRACTAL], staged, params);  // load
            }
        }
    }

    void LoadWindows(LocalTensor<T> dst, LocalTensor<T> staged, bool repeats) {
        LoadData3DParamsV2<T> params;
        params.l1H = 1;
        params.l1W = height;
        params.channelSize = params.kExtension = Up(columns, C0);
        params.mExtension = repeats ? 16 : rows;
        params.enTranspose = flips;
        SetLoadDataRepeat({1, repeats ? Count(rows, 16) : 1, 0});
        LoadData(dst, staged, params);
    }
};

template <class Out, class Sum>
void Store(GM_ADDR out, LocalTensor<Sum> c, LocalTensor<uint64_t> scales, const Options& o) {
    const auto y = Global<Out>(out);
    const auto mode = static_cast<QuantMode_t>(o.fault == WRONG_MODE ? F322BF16 : o.mode);
    const bool splits = o.outlet == SPLIT_GROUPS,
               toRows = !splits && o.outlet != GROUPS && o.outlet != THROUGH_L1;
    const uint32_t pitch = toRows ? o.n : o.m * (sizeof(Out) == 4 && !splits ? 2 : 1);
    FixpipeParamsV220 params(o.n, o.m, Up(o.m, 16), pitch, o.relu, mode, o.scale, 1, 0, 0, o.unitFlag * 3);
    params.isChannelSplit = splits;
    if (o.outlet == REGISTERS) {
        const LocalTensor<uint64_t> table(TPosition::C2PIPE2GM, 0, 256);
        DataCopy(table, scales, {1, Count(o.n, 16), 0, 0});
        SetFixPipeConfig(table);
        SetFixpipePreQuantFlag(o.scale);
        SetFixpipeNz2ndFlag(1, 0, 0);
        PipeBarrier<PIPE_FIX>();
        DataCopy(y, c, DataCopyCO12DstParams(o.n, o.m, pitch, Up(o.m, 16), mode, o.relu, false, true));
    } else if (o.outlet == THROUGH_L1) {
        const LocalTensor<Out> staged(TPosition::A1, 256 << 10, o.m * o.n);
        Fixpipe<Out, Sum, CFG_NZ>(staged, c, params);
        Order<HardEvent::FIX_MTE3>();
        DataCopy(y, staged, o.m * o.n);
    } else if (toRows) {
        Fixpipe(y, c, scales, params);  // store
    } else {
        Fixpipe<Out, Sum, CFG_NZ>(y, c, scales, params);
    }
    if (o.outlet == ATOMIC) {
        PipeBarrier<PIPE_FIX>();
        SetAtomicAdd<Out>();
        Fixpipe(y, c, params);
        SetAtomicNone();
    }
}

template <class T, class Sum, class Out, class Bias = Sum>
__global__ __cube__ void Multiply(GM_ADDR out, GM_ADDR a, GM_ADDR b, GM_ADDR bias, GM_ADDR scale, Options o) {
    TPipe pipe;
    TQue<TPosition::A1, 1> lefts;
    TQue<TPosition::CO1, 1> sums;
    TBuf<TPosition::B1> right;
    TBuf<TPosition::C1> biases, scales;
    TBuf<TPosition::C2> table;
    pipe.InitBuffer(lefts, 1, 64 << 10);
    pipe.InitBuffer(right, 64 << 10);
    pipe.InitBuffer(biases, 1024);
    pipe.InitBuffer(scales, 2048);
    pipe.InitBuffer(table, 1024);
    pipe.InitBuffer(sums, 1, 64 << 10);
    const LocalTensor<T> a2(TPosition::A2, o.fault == PAST_L0A ? 63 << 10 : 0, 0), b2(TPosition::B2, 0, 0);
    Factor<T> left{o.m, o.k, false, o.isATransposed != 0}, other{o.n, o.k, true, !o.isBTransposed};

    auto a1 = lefts.AllocTensor<T>();
    left.Stage(a1, a, o.wayA);
    other.Stage(right.Get<T>(), b, o.wayB);
    DataCopy(biases.Get<Bias>(), Global<Bias>(bias), Up(o.n, 16));
    DataCopy(scales.Get<uint64_t>(), Global<uint64_t>(scale), Up(o.n, 16));
    lefts.EnQue(a1);
    a1 = lefts.DeQue<T>();
    left.Load(a2, a1, o.wayA, o.fault == WRONG_STRIDE);
    other.Load(b2, right.Get<T>(), o.wayB);
    DataCopy(table.Get<Sum>(), biases.Get<Bias>(), {1, Count(o.n * sizeof(Bias), 64), 0, 0});
    lefts.FreeTensor(a1);
    if (o.fault != NO_FLAG) Order<HardEvent::MTE1_M>();

    auto c = sums.AllocTensor<Sum>();
    const bool isLast = !o.twice && o.fault != TURN_KEPT;
    MmadParams params(o.m, o.n, o.fault == PADDED_K ? Up(o.k, left.C0) : o.k, o.unitFlag * (2 + isLast),
                      false, !o.hasBias && o.fault != UNWRITTEN_SUMS);
    params.kDirectionAlign = o.isATransposed;
    SetHF32Mode(o.hf32 ? HF32Mode::ENABLE : HF32Mode::DISABLE);
    o.hasBias ? Mmad(c, a2, b2, table.Get<Sum>(), params) : Mmad(c, a2, b2, params);  // product
    if (o.twice) {
        if (o.fault != NO_BARRIER) PipeBarrier<PIPE_M>();
        Mmad(c, a2, b2, MmadParams(o.m, o.n, o.k, o.unitFlag * 3, false, false));  // second product
    }
    if (!o.unitFlag) {
        sums.EnQue(c);
        c = sums.DeQue<Sum>();
    }
    Store<Out>(out, c, scales.Get<uint64_t>(), o);
    sums.FreeTensor(c);
}
ASCENDC_ENTRY(float16_to_float32, Multiply<half, float, float, half>)
ASCENDC_ENTRY(float16_to_float16, Multiply<half, float, half, half>)
ASCENDC_ENTRY(float16_to_int8, Multiply<half, float, int8_t, half>)
ASCENDC_ENTRY(bfloat16_to_bfloat16, Multiply<bfloat16_t, float, bfloat16_t>)
ASCENDC_ENTRY(float32_to_float32, Multiply<float, float, float>)
ASCENDC_ENTRY(int8_to_int32, Multiply<int8_t, int32_t, int32_t>)
ASCENDC_ENTRY(int8_to_float16, Multiply<int8_t, int32_t, half>)
ASCENDC_ENTRY(int8_to_int8, Multiply<int8_t, int32_t, int8_t>)
ASCENDC_ENTRY(int4_to_int32, Multiply<int4b_t, int32_t, int32_t>)

// A 3 x 2 kernel over 7 x 6 pixels, padded with ones. B is the identity, so the result is the im2col matrix.
__global__ __cube__ void Unfold(GM_ADDR out, GM_ADDR x, GM_ADDR identity, int64_t channels, int64_t version) {
    const uint16_t m = 24, k = Up(6 * channels, 16);
    const LocalTensor<half> image(TPosition::A1, 0, 0), a(TPosition::A2, 0, 0), b(TPosition::B2, 0, 0);
    const LocalTensor<float> c(TPosition::CO1, 0, 0);
    DataCopy(image, Global<half>(x), Up(42 * channels, 16));
    Fill(b, {1, k * k / 256, 0, 0});
    PipeBarrier<PIPE_ALL>();
    LoadData(b, Global<half>(identity), {0, k / 16, 0, 0, k / 16, false, 0});
    const uint8_t pads[] = {1, 1, 1, 1};
    for (int half = 0; half < 2 && version == 1; ++half) {
        const int16_t top = half ? 3 : -1, left = half ? 3 : -1;  // of the 17th window
        LoadData(
            a[half * 16 * k], image,
            LoadData3DParamsV1<::half>(pads, 7, 6, 0, 0, 0, left, top, 1, 2, 2, 3, 2, 1, 1, 0, k / 16, 0, 1));
    }
    if (version == 2) {
        LoadData(
            a, image,
            LoadData3DParamsV2<half>(pads, 7, 6, channels, k, m, 0, 0, 1, 2, 2, 3, 2, 1, false, false, 1));
    } else if (version == 3) {
        SetFmatrix(7, 6, pads, FmatrixMode::FMATRIX_LEFT);
        SetLoadDataPaddingValue<half>(1);
        SetLoadDataRepeat({1, k / 16, 1});
        LoadData(a, image,
                 LoadData3DParamsV2Pro{
                     .channelSize = channels, .extConfig = m << 16 | 16, .filterConfig = 0x010203020201});
    }
    PipeBarrier<PIPE_ALL>();
    Mmad(c, a, b, {m, k, k, 3, false, true});
    Fixpipe(Global(out), c, {k, m, 32, k, false, NoQuant, 0, 1, 0, 0, 3});
}
ASCENDC_ENTRY(unfold, Unfold)

// A is 16 x 128. B comes as ZN, with two of every four elements, and its indices follow it.
__global__ __cube__ void Sparse(GM_ADDR out, GM_ADDR left, GM_ADDR right) {
    const LocalTensor<int8_t> staged(TPosition::B1, 0, 0), a(TPosition::A2, 0, 0), b(TPosition::B2, 1024, 0);
    const LocalTensor<int32_t> c(TPosition::CO1, 0, 0);
    LoadData(a, Global<int8_t>(left), {0, 4, 1, 0, 0, false, 0});
    DataCopy(staged, Global<int8_t>(right), 2048 + 512);
    PipeBarrier<PIPE_ALL>();
    LoadDataWithSparse(b, staged, staged[2048].ReinterpretCast<uint8_t>(), {0, 4, 0, 0, 0, false, 0});
    PipeBarrier<PIPE_ALL>();
    MmadWithSparse(c, a, b, {16, 32, 128, 3, false, true});
    Fixpipe(Global<int32_t>(out), c, {32, 16, 16, 32, false, NoQuant, 0, 1, 0, 0, 3});
}
ASCENDC_ENTRY(sparse, Sparse)
