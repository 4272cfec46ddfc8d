// The Matmul class, called on a cube core and from vector cores. test_matmul.py names the ways.
#include "harness.h"

template <class T, CubeFormat format = CubeFormat::ND, TPosition position = TPosition::GM>
using Matrix = MatmulType<position, format, T, true>;

enum Way { WHOLE, BLOCKS, SEQUENTIAL, PARTIAL_SUMS, ATOMIC, TAIL, A_IN_L1, OWN_SUMS, HF32 };

struct Job {
    TCubeTiling tiling;
    int32_t way, transposesA, transposesB;
};

template <class A, class B, class C, class Sum>
__global__ __aicore__ void OnCube(GM_ADDR a, GM_ADDR b, GM_ADDR bias, GM_ADDR scales, uint64_t scale,
                                  GM_ADDR c, Job job) {
    KERNEL_TASK_TYPE_DEFAULT(KERNEL_TYPE_AIC_ONLY);
    using T = typename A::T;
    const TCubeTiling& t = job.tiling;
    TPipe pipe;
    MatmulImpl<A, B, C, Matrix<Sum>> mm;
    mm.Init(&t, &pipe);
    const auto result = Global<typename C::T>(c);
    mm.SetTensorA(Global<T>(a), job.transposesA);
    mm.SetTensorB(Global<T>(b), job.transposesB);
    if (bias) mm.SetBias(Global<Sum>(bias));
    if (scales) mm.SetQuantVector(Global<uint64_t>(scales));
    if (scale) mm.SetQuantScalar(scale);
    if (job.way == BLOCKS) {
        while (mm.Iterate()) mm.GetTensorC(result);
    } else if (job.way == SEQUENTIAL) {
        for (int at = 0; mm.Iterate(); at += t.baseM * t.baseN) mm.GetTensorC(result[at], 0, true);
    } else if (job.way == PARTIAL_SUMS) {
        for (int k = 0; k < t.Ka; k += t.baseK) {
            mm.SetSingleShape(t.M, t.N, t.Ka - k < t.baseK ? t.Ka - k : t.baseK);
            mm.SetTensorA(Global<T>(a)[k]);
            mm.SetTensorB(Global<T>(b)[k * t.N]);
            mm.Iterate(k > 0);
        }
        mm.GetTensorC(result);
    } else if (job.way == OWN_SUMS) {
        if constexpr (std::is_same_v<typename C::T, Sum>) {
            TQue<TPosition::CO1, 1> queue;
            pipe.InitBuffer(queue, 1, t.baseM * t.baseN * sizeof(Sum));
            const LocalTensor<Sum> sums = queue.AllocTensor<Sum>();
            mm.Iterate(false, sums);
            queue.EnQue(sums);
            Fixpipe(result, queue.DeQue<Sum>(), FixpipeParamsV220(t.N, t.M, t.baseM, t.N, false));
            queue.FreeTensor(sums);
        }
    } else if (job.way == A_IN_L1) {
        TQue<TPosition::A1, 1> queue;
        const uint16_t rows = (t.M + 15) / 16 * 16;
        pipe.InitBuffer(queue, 1, rows * (t.Ka + 32) * sizeof(T));
        LocalTensor<T> left = queue.AllocTensor<T>();
        DataCopy(left, Global<T>(a), Nd2NzParams(1, t.M, t.Ka, 0, t.Ka, rows, 1, 0));
        queue.EnQue(left);
        mm.SetTensorA(queue.DeQue<T>());
        mm.IterateAll(result);
        queue.FreeTensor(left);
    } else {
        mm.SetHF32(job.way == HF32);
        if (job.way == TAIL) mm.SetTail(t.M - 3, -1, t.Ka - 5);
        if (job.way == ATOMIC) {
            mm.IterateAll(result);
            mm.SetTensorA(Global<T>(a));
        }
        mm.IterateAll(result, job.way == ATOMIC);  // whole
    }
    mm.End();
}

ASCENDC_ENTRY(cube_half, OnCube<Matrix<half>, Matrix<half>, Matrix<float>, float>)
ASCENDC_ENTRY(cube_float, OnCube<Matrix<float>, Matrix<float>, Matrix<float>, float>)
ASCENDC_ENTRY(cube_bfloat, OnCube<Matrix<bfloat16_t>, Matrix<bfloat16_t>, Matrix<bfloat16_t>, float>)
ASCENDC_ENTRY(cube_int8, OnCube<Matrix<int8_t>, Matrix<int8_t>, Matrix<int32_t>, int32_t>)
ASCENDC_ENTRY(cube_dequantise, OnCube<Matrix<int8_t>, Matrix<int8_t>, Matrix<half>, int32_t>)
ASCENDC_ENTRY(
    cube_half_nz,
    OnCube<Matrix<half, CubeFormat::NZ>, Matrix<half, CubeFormat::NZ>, Matrix<float, CubeFormat::NZ>, float>)
ASCENDC_ENTRY(cube_int8_nz, OnCube<Matrix<int8_t>, Matrix<int8_t, CubeFormat::NZ>, Matrix<int32_t>, int32_t>)

ASCENDC_ENTRY(cube_requantise, OnCube<Matrix<int8_t>, Matrix<int8_t>, Matrix<int8_t>, int32_t>)

constexpr MatmulConfig IN_PARTS = {.doMultiDataLoad = true, .isPartialOutput = true};

KERNEL(partial_output, GM_ADDR a, GM_ADDR b, GM_ADDR c, TCubeTiling t) {
    KERNEL_TASK_TYPE_DEFAULT(KERNEL_TYPE_AIC_ONLY);
    MatmulImpl<Matrix<half>, Matrix<half>, Matrix<float>, Matrix<float>, IN_PARTS> mm;
    mm.Init(&t);
    mm.SetTensorA(Global<half>(a));
    mm.SetTensorB(Global<half>(b));
    for (int at = 0; mm.Iterate(); at += t.baseM * t.baseN) mm.GetTensorC(Global(c)[at], 0, true);
}

KERNEL(cannot_transpose, GM_ADDR a) {
    KERNEL_TASK_TYPE_DEFAULT(KERNEL_TYPE_AIC_ONLY);
    using Plain = MatmulType<TPosition::GM, CubeFormat::ND, half>;
    MatmulImpl<Plain, Plain, Plain> mm;
    mm.SetTensorB(Global<half>(a), true);  // transposes
}

constexpr MatmulConfig SHAPED =
    GetMMConfig<MatmulConfigMode::CONFIG_MDL>(MatmulShapeParams{64, 64, 48, 32, 32, 16});
constexpr MatmulApiStaticTiling FIXED =
    GetMatmulApiTiling<Matrix<half>, Matrix<half>, Matrix<float>, Matrix<float>>(SHAPED);

KERNEL(static_upper_triangle, GM_ADDR a, GM_ADDR b, GM_ADDR c) {
    KERNEL_TASK_TYPE_DEFAULT(KERNEL_TYPE_AIC_ONLY);
    TPipe pipe;
    Matmul<Matrix<half>, Matrix<half>, Matrix<float>, Matrix<float>, FIXED,
           MatmulCallBackFunc<nullptr, nullptr, nullptr>, Impl::Detail::TrianUpperMatmulPolicy>
        mm;
    REGIST_MATMUL_OBJ(&pipe, GetSysWorkSpacePtr(), mm, (TCubeTiling*)nullptr);
    mm.SetTensorA(Global<half>(a));
    mm.SetTensorB(Global<half>(b));
    mm.IterateAll(Global(c));
}

// Each vector core takes singleCoreM rows, and doubles its part of C in UB.
enum Route {
    SYNC_BLOCKS,
    ASYNC_BLOCKS,
    ALL_TO_UB,
    PLACED_IN_UB,
    FROM_UB,
    FROM_L1,
    SYNC_ALL,
    ASYNC_ALL,
    ASYNC_TO_GM,
    TO_BOTH
};
enum Fault { SOUND, NO_WAIT, NO_WAIT_FLAG };

KERNEL(from_vector_cores, GM_ADDR a, GM_ADDR b, GM_ADDR between, GM_ADDR c, TCubeTiling t, int route,
       int fault) {
    TPipe pipe;
    Matmul<Matrix<half>, Matrix<half>, Matrix<float, CubeFormat::ND, TPosition::VECIN>> toUb;
    Matmul<Matrix<half>, Matrix<half>, Matrix<float>> toGm;
    REGIST_MATMUL_OBJ(&pipe, GetSysWorkSpacePtr(), toUb, &t, toGm, &t);
    TBuf<> sumsBuffer, leftBuffer;
    pipe.InitBuffer(sumsBuffer, TILE_BYTES);
    pipe.InitBuffer(leftBuffer, TILE_BYTES);
    const LocalTensor<float> sums = sumsBuffer.Get<float>();
    const int first = GetBlockIdx() * t.singleCoreM, count = t.singleCoreM * t.N;
    const auto store = [&](int start, uint16_t rows, uint32_t columns) {
        Muls(sums, sums, 2.0f, rows * columns);  // doubles
        PipeBarrier<PIPE_ALL>();
        DataCopyPad(Global(c)[first * t.N + start], sums,
                    DataCopyExtParams{rows, 4 * columns, 0, 4 * (t.N - columns), 0});
        PipeBarrier<PIPE_ALL>();
    };
    const auto storeBlock = [&](int number) {
        const int down = t.singleCoreM / t.baseM;
        store(number % down * t.baseM * t.N + number / down * t.baseN, t.baseM, t.baseN);
    };
    toUb.SetTensorA(Global<half>(a)[first * t.Ka]);
    toUb.SetTensorB(Global<half>(b));
    if (route == SYNC_BLOCKS) {
        for (int number = 0; toUb.Iterate(); ++number) {
            toUb.GetTensorC(sums, 0, true);
            storeBlock(number);
        }
    } else if (route == ASYNC_BLOCKS) {
        toUb.SetWorkspace(Global(between)[first * t.N]);
        toUb.Iterate<false>();
        for (int number = 0; number < count / t.baseM / t.baseN; ++number) {
            toUb.GetTensorC<false>(sums);  // fetches
            if (fault != NO_WAIT) toUb.WaitGetTensorC();
            storeBlock(number);
        }
    } else if (route == PLACED_IN_UB) {
        while (toUb.Iterate()) toUb.GetTensorC(sums);
        store(0, t.singleCoreM, t.N);
    } else if (route == ALL_TO_UB || route == FROM_UB || route == FROM_L1) {
        if (route == FROM_L1) {
            TQue<TPosition::A1, 1> queue;
            pipe.InitBuffer(queue, 1, TILE_BYTES);
            const LocalTensor<half> left = queue.AllocTensor<half>();
            DataCopy(left, Global<half>(a)[first * t.Ka],
                     Nd2NzParams(1, t.singleCoreM, t.Ka, 0, t.Ka, t.singleCoreM, 1, 0));
            queue.EnQue(left);
            toUb.SetTensorA(queue.DeQue<half>());
        }
        if (route == FROM_UB) {
            DataCopy(leftBuffer.Get<half>(), Global<half>(a)[first * t.Ka], t.singleCoreM * t.Ka);
            PipeBarrier<PIPE_ALL>();
            toUb.SetTensorA(leftBuffer.Get<half>());
        }
        toUb.IterateAll(sums);
        store(0, t.singleCoreM, t.N);
    } else {
        const GlobalTensor<float> own = Global(between)[first * t.N];
        toGm.SetTensorA(Global<half>(a)[first * t.Ka]);
        toGm.SetTensorB(Global<half>(b));
        if (route == SYNC_ALL) {
            toGm.IterateAll(own);
        } else if (route == ASYNC_TO_GM) {
            toGm.SetWorkspace(own);
            toGm.Iterate<false>();
            for (int number = 0; number < count / t.baseM / t.baseN; ++number) toGm.GetTensorC<false>(own);
        } else if (route == TO_BOTH) {
            while (toUb.Iterate()) toUb.GetTensorC(own, sums);
            PipeBarrier<PIPE_ALL>();
        } else {
            toGm.IterateAll<false>(own, 0, false, fault != NO_WAIT_FLAG);  // starts
            if (fault != NO_WAIT) toGm.WaitIterateAll();                   // waits
        }
        DataCopy(sums, own, count);  // reads
        PipeBarrier<PIPE_ALL>();
        store(0, t.singleCoreM, t.N);
    }
    toUb.End();
}

template <LayoutMode layout, class T>
using Stack = MatmulType<TPosition::GM, CubeFormat::ND, T, true, layout>;

// B is transposed. With `loops`, it takes so many batches in one call.
template <LayoutMode in, LayoutMode out>
__global__ __aicore__ void Batches(GM_ADDR a, GM_ADDR b, GM_ADDR bias, GM_ADDR c, TCubeTiling t, int batchA,
                                   int batchB, int loops) {
    KERNEL_TASK_TYPE_DEFAULT(KERNEL_TYPE_MIX_AIC_1_1);
    TPipe pipe;
    Matmul<Stack<in, half>, Stack<in, half>, Stack<out, float>> mm;
    REGIST_MATMUL_OBJ(&pipe, GetSysWorkSpacePtr(), mm);
    mm.Init(&t);
    mm.SetTensorA(Global<half>(a));
    mm.SetTensorB(Global<half>(b), true);
    mm.SetBias(Global(bias));
    mm.SetWorkspace(Global(c));
    if (!loops) return mm.IterateBatch(Global(c), batchA, batchB, false);
    mm.template IterateNBatch<false>(loops, batchA, batchB, false);
    for (int loop = 0; loop < loops; ++loop) {
        const GlobalTensor<float> batch = mm.template GetBatchTensorC<false>(batchA, batchB);
        batch.GetValue(0);  // a race, unless the batch is there
    }
}

ASCENDC_ENTRY(batches_normal, Batches<LayoutMode::NORMAL, LayoutMode::NORMAL>)
ASCENDC_ENTRY(batches_bsngd, Batches<LayoutMode::BSNGD, LayoutMode::BNGS1S2>)
ASCENDC_ENTRY(batches_sbngd, Batches<LayoutMode::SBNGD, LayoutMode::SBNGD>)
