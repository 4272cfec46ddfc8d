// total = total * factor + the sum of the terms, for a tensor that fits in one tile.
#include "kernel_operator.h"
#include "scale_in_place_tiling.h"

using namespace AscendC;

template <typename T, int TERMS>
__global__ __aicore__ void scale_in_place(GM_ADDR total, GM_ADDR terms, GM_ADDR result, GM_ADDR, GM_ADDR tiling) {
    REGISTER_TILING_DEFAULT(ScaleTiling);
    GET_TILING_DATA(plan, tiling);
    TPipe pipe;
    TBuf<TPosition::VECCALC> buffer;
    pipe.InitBuffer(buffer, 2 * plan.count * sizeof(T));
    LocalTensor<T> sum = buffer.Get<T>(), term = sum[plan.count];
    GlobalTensor<T> memory;
    memory.SetGlobalBuffer((__gm__ T*)total);
    DataCopy(sum, memory, plan.count);
    PipeBarrier<PIPE_ALL>();
    Muls(sum, sum, static_cast<T>(plan.factor), plan.count);
    ListTensorDesc list((__gm__ void*)terms);
    for (int index = 0; index < TERMS; ++index) {
        memory.SetGlobalBuffer(list.GetDataPtr<T>(index));
        DataCopy(term, memory, plan.count);
        PipeBarrier<PIPE_ALL>();
        Add(sum, sum, term, plan.count);
        PipeBarrier<PIPE_ALL>();
    }
    memory.SetGlobalBuffer((__gm__ T*)result);
    DataCopy(memory, sum, plan.count);
}
