// Host functions that use the matmul tiling, beside their kernels.
#define ASCENDC_CUBE_ONLY
#include "kernel_operator.h"
#include "lib/matmul_intf.h"
#include "tiling/platform/platform_ascendc.h"
#include "tiling/tiling_api.h"

struct Asked {
    int32_t m, n, k, cores, code, splitsK, baseM, baseN, singleM, singleN;
};

optiling::TCubeTiling Tiled(const Asked& asked) {
    using namespace matmul_tiling;
    MultiCoreMatmulTiling product(*platform_ascendc::PlatformAscendCManager::GetInstance());
    product.SetDim(asked.cores);
    product.SetAType(TPosition::GM, matmul_tiling::CubeFormat::ND, static_cast<DataType>(asked.code));
    product.SetBType(TPosition::GM, matmul_tiling::CubeFormat::ND, static_cast<DataType>(asked.code));
    product.SetCType(TPosition::GM, matmul_tiling::CubeFormat::ND, DataType::DT_FLOAT);
    product.SetOrgShape(asked.m, asked.n, asked.k);
    product.SetFixSplit(asked.baseM, asked.baseN);
    product.SetSingleShape(asked.singleM, asked.singleN);
    product.EnableMultiCoreSplitK(asked.splitsK);
    product.EnableBias(true);
    optiling::TCubeTiling tiling;
    product.GetTiling(tiling);
    return tiling;
}

__global__ __vector__ void Store(GM_ADDR out, TCubeTiling tiling) {
    AscendC::GlobalTensor<int32_t> words;
    words.SetGlobalBuffer(reinterpret_cast<__gm__ int32_t*>(out));
    for (uint32_t at = 0; at < sizeof tiling / 4; ++at) words.SetValue(at, (&tiling.usedCoreNum)[at]);
}

void report_tiling(Asked asked, uint8_t* out) { Store<<<1, nullptr, nullptr>>>(out, Tiled(asked)); }

__global__ __aicore__ void Multiply(GM_ADDR a, GM_ADDR b, GM_ADDR c, TCubeTiling t) {
    using namespace AscendC;
    using Factor = MatmulType<TPosition::GM, CubeFormat::ND, half>;
    TPipe pipe;
    Matmul<Factor, Factor, MatmulType<TPosition::GM, CubeFormat::ND, float>> mm;
    REGIST_MATMUL_OBJ(&pipe, GetSysWorkSpacePtr(), mm, &t);
    const int32_t down = (t.M + t.singleCoreM - 1) / t.singleCoreM;
    const int32_t row = GetBlockIdx() % down * t.singleCoreM, column = GetBlockIdx() / down * t.singleCoreN;
    GlobalTensor<half> left, right;
    GlobalTensor<float> result;
    left.SetGlobalBuffer(reinterpret_cast<__gm__ half*>(a) + row * t.Ka);
    right.SetGlobalBuffer(reinterpret_cast<__gm__ half*>(b) + column);
    result.SetGlobalBuffer(reinterpret_cast<__gm__ float*>(c) + row * t.N + column);
    mm.SetTail(std::min(t.singleCoreM, t.M - row), std::min(t.singleCoreN, t.N - column));
    mm.SetTensorA(left);
    mm.SetTensorB(right);
    mm.IterateAll(result);
}

void multiply(uint8_t* a, uint8_t* b, uint8_t* c, int32_t m, int32_t n, int32_t k) {
    const int32_t cores = platform_ascendc::PlatformAscendCManager::GetInstance()->GetCoreNumAic();
    const optiling::TCubeTiling tiling = Tiled({m, n, k, cores, 1, false, -1, -1, -1, -1});
    Multiply<<<tiling.get_usedCoreNum(), nullptr, nullptr>>>(a, b, c, tiling);
}
