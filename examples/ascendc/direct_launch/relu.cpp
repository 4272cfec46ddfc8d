// A float32 ReLU with no operator project around it: host code launches it with <<<...>>>.
#include "kernel_operator.h"

using namespace AscendC;

constexpr uint32_t TILE = 4096;
constexpr uint32_t CORES = 8;

// The cores take tiles in turn.
extern "C" __global__ __aicore__ void relu_kernel(GM_ADDR x, GM_ADDR y, uint32_t total) {
    GlobalTensor<float> xGm, yGm;
    xGm.SetGlobalBuffer((__gm__ float*)x, total);
    yGm.SetGlobalBuffer((__gm__ float*)y, total);
    TPipe pipe;
    TQue<TPosition::VECIN, 1> inQueue;
    TQue<TPosition::VECOUT, 1> outQueue;
    pipe.InitBuffer(inQueue, 2, TILE * sizeof(float));
    pipe.InitBuffer(outQueue, 2, TILE * sizeof(float));

    for (uint32_t start = GetBlockIdx() * TILE; start < total; start += GetBlockNum() * TILE) {
        const uint32_t count = total - start < TILE ? total - start : TILE;
        const DataCopyExtParams bytes{1, static_cast<uint32_t>(count * sizeof(float)), 0, 0, 0};

        LocalTensor<float> source = inQueue.AllocTensor<float>();
        DataCopyPad(source, xGm[start], bytes, DataCopyPadExtParams<float>{false, 0, 0, 0});
        inQueue.EnQue(source);

        source = inQueue.DeQue<float>();
        LocalTensor<float> result = outQueue.AllocTensor<float>();
        Relu(result, source, count);
        outQueue.EnQue(result);
        inQueue.FreeTensor(source);

        result = outQueue.DeQue<float>();
        DataCopyPad(yGm[start], result, bytes);
        outQueue.FreeTensor(result);
    }
}

void launch_relu(void* stream, uint8_t* x, uint8_t* y, uint32_t total) {
    relu_kernel<<<CORES, nullptr, stream>>>(x, y, total);
}
