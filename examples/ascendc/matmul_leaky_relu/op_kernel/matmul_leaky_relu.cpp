// Each vector core takes a part of y. Its cube core multiplies one block at a time, and it applies the
// activation.
#include "kernel_operator.h"
#include "lib/matmul_intf.h"

using namespace AscendC;

constexpr uint32_t FLOATS_IN_A_BLOCK = 8;
constexpr MatmulConfig CONFIG = GetNormalConfig(/* rows may be longer than 65,535 */ true);

using XType = MatmulType<TPosition::GM, CubeFormat::ND, half>;
using WeightType = MatmulType<TPosition::GM, CubeFormat::ND, half, true>;
using SumsType = MatmulType<TPosition::VECIN, CubeFormat::ND_ALIGN, float>;
using BiasType = MatmulType<TPosition::GM, CubeFormat::ND, float>;

__aicore__ inline uint32_t Parts(uint32_t length, uint32_t part) { return (length + part - 1) / part; }
__aicore__ inline uint32_t Smaller(uint32_t first, uint32_t second) {
    return first < second ? first : second;
}

class KernelMatmulLeakyRelu {
public:
    Matmul<XType, WeightType, SumsType, BiasType, CONFIG> product;

    __aicore__ inline void Init(GM_ADDR x, GM_ADDR weight, GM_ADDR bias, GM_ADDR y, const TCubeTiling& cube,
                                TPipe& pipe) {
        tiling = cube;
        const uint32_t coresDown = Parts(tiling.M, tiling.singleCoreM);
        const uint64_t row = GetBlockIdx() % coresDown * tiling.singleCoreM;
        const uint64_t column = GetBlockIdx() / coresDown * tiling.singleCoreN;
        rows = Smaller(tiling.singleCoreM, tiling.M - row);
        columns = Smaller(tiling.singleCoreN, tiling.N - column);
        xGm.SetGlobalBuffer(reinterpret_cast<__gm__ half*>(x) + row * tiling.Ka);
        weightGm.SetGlobalBuffer(reinterpret_cast<__gm__ half*>(weight) + column * tiling.Kb);
        biasGm.SetGlobalBuffer(reinterpret_cast<__gm__ float*>(bias) + column);
        yGm.SetGlobalBuffer(reinterpret_cast<__gm__ float*>(y) + row * tiling.N + column);
        pipe.InitBuffer(sumsQueue, 1, tiling.baseM * tiling.baseN * sizeof(float));
        pipe.InitBuffer(outQueue, 1, tiling.baseM * tiling.baseN * sizeof(float));
    }

    __aicore__ inline void Process(float slope) {
        product.SetTail(rows, columns);
        product.SetTensorA(xGm);
        product.SetTensorB(weightGm, true);
        if (tiling.isBias) product.SetBias(biasGm);
        const uint32_t blocksDown = Parts(rows, tiling.baseM);
        for (uint32_t block = 0; product.Iterate(); ++block) {
            Activate(block % blocksDown * tiling.baseM, block / blocksDown * tiling.baseN, slope);
        }
        product.End();
    }

private:
    __aicore__ inline void Activate(uint32_t row, uint32_t column, float slope) {
        const uint16_t height = Smaller(tiling.baseM, rows - row);
        const uint32_t width = Smaller(tiling.baseN, columns - column);
        LocalTensor<float> sums = sumsQueue.AllocTensor<float>();
        product.GetTensorC(sums, 0, true);
        sumsQueue.EnQue(sums);
        sums = sumsQueue.DeQue<float>();

        LocalTensor<float> out = outQueue.AllocTensor<float>();
        LeakyRelu(out, sums, slope, height * Parts(width, FLOATS_IN_A_BLOCK) * FLOATS_IN_A_BLOCK);
        sumsQueue.FreeTensor(sums);
        outQueue.EnQue(out);
        out = outQueue.DeQue<float>();

        const uint32_t rowBytes = width * sizeof(float), gapBytes = (tiling.N - width) * sizeof(float);
        DataCopyPad(yGm[uint64_t{row} * tiling.N + column], out, {height, rowBytes, 0, gapBytes, 0});
        outQueue.FreeTensor(out);
    }

    TCubeTiling tiling;
    uint32_t rows, columns;  // of this core's part
    GlobalTensor<half> xGm, weightGm;
    GlobalTensor<float> biasGm, yGm;
    TQue<TPosition::VECIN, 1> sumsQueue;
    TQue<TPosition::VECOUT, 1> outQueue;
};

extern "C" __global__ __aicore__ void matmul_leaky_relu(GM_ADDR x, GM_ADDR weight, GM_ADDR bias, GM_ADDR y,
                                                        GM_ADDR workspace, GM_ADDR tiling) {
    GET_TILING_DATA(tilingData, tiling);
    TPipe pipe;
    KernelMatmulLeakyRelu kernel;
    REGIST_MATMUL_OBJ(&pipe, GetSysWorkSpacePtr(), kernel.product, &tilingData.cube);
    if (GetBlockIdx() >= tilingData.cube.usedCoreNum) return;
    kernel.Init(x, weight, bias, y, tilingData.cube, pipe);
    kernel.Process(tilingData.slope);
}
