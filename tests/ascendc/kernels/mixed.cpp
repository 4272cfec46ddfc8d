// Kernels on cube cores and vector cores together, and each way to say which cores a kernel has.
#include "harness.h"

enum Meeting { FLAG, EVERY_CORE, VECTOR_CORES, EARLY_FLAG, NEVER_SET, NEVER_AWAITED };
constexpr uint32_t AREA = 16 * 16;

// Each block squares a 16 x 16 matrix.
void Square(GlobalTensor<float> product, GM_ADDR x) {
    const LocalTensor<half> staged(TPosition::A1, 0, AREA), a(TPosition::A2, 0, AREA),
        b(TPosition::B2, 0, AREA);
    const LocalTensor<float> c(TPosition::CO1, 0, AREA);
    DataCopy(staged, Global<half>(x)[GetBlockIdx() * AREA], AREA);
    PipeBarrier<PIPE_ALL>();
    LoadData(a, staged, {0, 1, 0, 0, 0, false, 0});
    LoadData(b, staged, {0, 1, 0, 0, 0, true, 0});
    PipeBarrier<PIPE_ALL>();
    Mmad(c, a, b, {16, 16, 16, 3, false, true});
    Fixpipe(product[GetBlockIdx() * AREA], c, {16, 16, 16, 16, false, NoQuant, 0, 1, 0, 0, 3});  // product
}

// The block's vector cores share the negating of its product.
void Negate(GM_ADDR out, GM_ADDR between) {
    const uint32_t count = AREA / GetTaskRation(), start = get_block_idx() * AREA + GetSubBlockIdx() * count;
    const LocalTensor<float> tile(TPosition::VECCALC, 0, count);
    DataCopy(tile, Global(between)[start], count);  // fetch
    PipeBarrier<PIPE_ALL>();
    Muls(tile, tile, -1.0f, count);
    PipeBarrier<PIPE_ALL>();
    DataCopy(Global(out)[GetBlockIdx() * count], tile, count);
}

void Fused(GM_ADDR out, GM_ADDR x, GM_ADDR between, int meeting) {
    if ASCEND_IS_AIC {
        Square(Global(between), x);
        if (meeting == NEVER_AWAITED) CrossCoreSetFlag<2, PIPE_FIX>(6);  // extra set
        if (meeting == FLAG || meeting == NEVER_AWAITED) CrossCoreSetFlag<2, PIPE_FIX>(5);
        if (meeting == EARLY_FLAG) CrossCoreSetFlag<2, PIPE_MTE2>(5);
    }
    if (meeting == EVERY_CORE) SyncAll<false>();
    if (meeting == VECTOR_CORES) SyncAll();
#ifdef __DAV_C220_VEC__
    static_assert(g_coreType == AIV);
    if (meeting != EVERY_CORE && meeting != VECTOR_CORES) CrossCoreWaitFlag(5);  // wait
    Negate(out, between);
#endif
}

#define FUSED_PARAMETERS GM_ADDR out, GM_ADDR x, GM_ADDR between, int meeting

KERNEL(undeclared, FUSED_PARAMETERS) { Fused(out, x, between, meeting); }

KERNEL(by_key, FUSED_PARAMETERS) {
    Fused(out, x, between, meeting);
    KERNEL_TASK_TYPE_DEFAULT(KERNEL_TYPE_MIX_AIC_1_2);
    KERNEL_TASK_TYPE(11, KERNEL_TYPE_MIX_AIC_1_1);
}

__global__ __mix__(1, 1) void Qualified(FUSED_PARAMETERS) { Fused(out, x, between, meeting); }
ASCENDC_ENTRY(qualified, Qualified)

// Neither side asks which it is, so each meets the other's calls.
KERNEL(unguarded, GM_ADDR out, GM_ADDR x, GM_ADDR between, int) {
    Square(Global(between), x);
    SyncAll<false>();
    Negate(out, between);
}

KERNEL(cube_alone, GM_ADDR out, GM_ADDR x, GM_ADDR, int) { Square(Global(out), x); }
KERNEL(vector_alone, GM_ADDR out, GM_ADDR x, GM_ADDR, int) { Negate(out, x); }

// Core 0 waits for the two others, and negates the last one's result again.
KERNEL(in_groups, GM_ADDR out, GM_ADDR x, GM_ADDR between, int waits) {
    GroupBarrier<PipeMode::MTE3_MODE> barrier(between, 2, 1);
    if (GetBlockIdx() == 0 && waits) barrier.Wait(0);
    Negate(out, GetBlockIdx() ? x : out + 2 * AREA * sizeof(float));
    if (GetBlockIdx() && waits) barrier.Arrive(GetBlockIdx() - 1);
}

// As `kernel<<<2, nullptr, stream>>>(...)` is rewritten.
void SquareThenNegateTwice(GM_ADDR out, GM_ADDR x, GM_ADDR between, GM_ADDR negated) {
    undeclared_kernel* npu_farm::Launch(2)(negated, x, between, FLAG);
    vector_alone_kernel* npu_farm::Launch(2)(out, negated, nullptr, 0);
}
ASCENDC_ENTRY(host_function, SquareThenNegateTwice)

// The same product as published libraries write it: tensors placed by hand, built-in instructions, the
// earlier Fixpipe, and a wait for the flag that a TPipe sets.
__global__ __cube__ void Undocumented(GM_ADDR out, GM_ADDR x, GM_ADDR, int keepsFlag) {
    TPipe pipe;
    LocalTensor<half> staged, b;
    staged.InitBuffer(64, AREA);
    staged.address_.logicPos = static_cast<uint8_t>(TPosition::A1);
    b.address_.logicPos = static_cast<uint8_t>(TPosition::B2);
    b.address_.bufferAddr = 512;
    auto *l1 = reinterpret_cast<__cbuf__ half*>(64), *a = reinterpret_cast<__ca__ half*>(0);
    copy_gm_to_cbuf_multi_nd2nz_b16(l1, reinterpret_cast<__gm__ half*>(x), 0, 1, 16, 16, 0, 16, 16, 1, 0);
    PipeBarrier<PIPE_ALL>();
    WaitFlag<HardEvent::M_MTE1>(2);
    load_cbuf_to_ca(a, l1, 0, 1, 0, 0, 0, false);
    LoadDataImpl(b, staged, LoadData2DParams(0, 1, 0, 0, 0, true, 0));
    PipeBarrier<PIPE_ALL>();
    mad(reinterpret_cast<__cc__ float*>(1024), a, reinterpret_cast<half*>(b.GetPhyAddr()), 16, 16, 16, 3,
        false, false, true);
    if (!keepsFlag) SetFlag<HardEvent::M_MTE1>(2);
    FixpipeParams<float> params(1, 32, 0, 16);
    params.nz2ndParams = {true, 1, 0, 0, 16};
    params.unitFlag = 3;
    Fixpipe(Global(out), LocalTensor<float>(TPosition::CO1, 1024, AREA), params);
}
ASCENDC_ENTRY(undocumented, Undocumented)
