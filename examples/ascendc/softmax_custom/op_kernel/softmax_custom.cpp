// Softmax along the last axis. Each core takes whole rows, and computes in float32.
// A row that is longer than a tile is read three times: for its maximum, for its sum, and for the result.
#include "kernel_operator.h"

using namespace AscendC;

constexpr int32_t BUFFERS = 2;

template <typename T>
class KernelSoftmax {
public:
    __aicore__ inline void Init(GM_ADDR x, GM_ADDR y, const SoftmaxCustomTilingData& tiling) {
        const uint32_t firstRow = GetBlockIdx() * tiling.rowsPerCore;
        rows = Smaller(tiling.rowsPerCore, tiling.rows - firstRow);
        columns = tiling.columns;
        tileLength = tiling.tileLength;
        xGm.SetGlobalBuffer((__gm__ T*)x + uint64_t{firstRow} * columns);
        yGm.SetGlobalBuffer((__gm__ T*)y + uint64_t{firstRow} * columns);
        pipe.InitBuffer(inQueue, BUFFERS, tileLength * sizeof(T));
        pipe.InitBuffer(outQueue, BUFFERS, tileLength * sizeof(T));
        pipe.InitBuffer(valuesBuffer, tileLength * sizeof(float));
        pipe.InitBuffer(scratchBuffer, tileLength * sizeof(float));
        values = valuesBuffer.Get<float>();
        scratch = scratchBuffer.Get<float>();
    }

    __aicore__ inline void Process() {
        for (uint64_t row = 0; row < rows; ++row) {
            if (columns <= tileLength) {
                ShortRow(row * columns);
            } else {
                LongRow(row * columns);
            }
        }
    }

private:
    __aicore__ inline void ShortRow(uint64_t start) {
        CopyIn(start, columns);
        Exponentiate(Maximum(columns), columns);
        CopyOut(start, Total(columns), columns);
    }

    __aicore__ inline void LongRow(uint64_t start) {
        float maximum = 0, total = 0;
        for (uint32_t done = 0; done < columns; done += tileLength) {
            const uint32_t count = Smaller(tileLength, columns - done);
            CopyIn(start + done, count);
            const float inTile = Maximum(count);
            maximum = done == 0 || inTile > maximum ? inTile : maximum;
        }
        for (uint32_t done = 0; done < columns; done += tileLength) {
            const uint32_t count = Smaller(tileLength, columns - done);
            CopyIn(start + done, count);
            Exponentiate(maximum, count);
            total += Total(count);
        }
        for (uint32_t done = 0; done < columns; done += tileLength) {
            const uint32_t count = Smaller(tileLength, columns - done);
            CopyIn(start + done, count);
            Exponentiate(maximum, count);
            CopyOut(start + done, total, count);
        }
    }

    // Fills `values`. Unlike DataCopy, DataCopyPad also moves a tail that is short of 32 bytes.
    __aicore__ inline void CopyIn(uint64_t offset, uint32_t count) {
        LocalTensor<T> tile = inQueue.AllocTensor<T>();
        DataCopyPad(tile, xGm[offset], Bytes(count), DataCopyPadExtParams<T>{false, 0, 0, 0});
        inQueue.EnQue(tile);
        tile = inQueue.DeQue<T>();
        if constexpr (IsSameType<T, float>::value) {
            Adds(values, tile, 0.0f, count);
        } else {
            Cast(values, tile, RoundMode::CAST_NONE, count);
        }
        inQueue.FreeTensor(tile);
    }

    __aicore__ inline void Exponentiate(float maximum, uint32_t count) {
        Adds(values, values, -maximum, count);
        Exp(values, values, count);
    }

    __aicore__ inline void CopyOut(uint64_t offset, float total, uint32_t count) {
        LocalTensor<T> tile = outQueue.AllocTensor<T>();
        if constexpr (IsSameType<T, float>::value) {
            Muls(tile, values, 1.0f / total, count);
        } else {
            Muls(values, values, 1.0f / total, count);
            Cast(tile, values, RoundMode::CAST_RINT, count);
        }
        outQueue.EnQue(tile);
        tile = outQueue.DeQue<T>();
        DataCopyPad(yGm[offset], tile, Bytes(count));
        outQueue.FreeTensor(tile);
    }

    __aicore__ inline float Maximum(uint32_t count) {
        ReduceMax(scratch, values, scratch, count);
        return Reduced();
    }

    __aicore__ inline float Total(uint32_t count) {
        ReduceSum(scratch, values, scratch, count);
        return Reduced();
    }

    // The scalar unit must wait until the vector unit has written the result.
    __aicore__ inline float Reduced() {
        const auto event = pipe.FetchEventID(HardEvent::V_S);
        SetFlag<HardEvent::V_S>(event);
        WaitFlag<HardEvent::V_S>(event);
        return scratch.GetValue(0);
    }

    __aicore__ inline static DataCopyExtParams Bytes(uint32_t count) {
        return {1, static_cast<uint32_t>(count * sizeof(T)), 0, 0, 0};
    }

    __aicore__ inline static uint32_t Smaller(uint32_t a, uint32_t b) { return a < b ? a : b; }

    TPipe pipe;
    TQue<TPosition::VECIN, BUFFERS> inQueue;
    TQue<TPosition::VECOUT, BUFFERS> outQueue;
    TBuf<TPosition::VECCALC> valuesBuffer, scratchBuffer;
    LocalTensor<float> values, scratch;
    GlobalTensor<T> xGm, yGm;
    uint32_t rows, columns, tileLength;
};

extern "C" __global__ __aicore__ void softmax_custom(GM_ADDR x, GM_ADDR y, GM_ADDR workspace,
                                                     GM_ADDR tiling) {
    GET_TILING_DATA(tilingData, tiling);
    KernelSoftmax<DTYPE_X> kernel;
    kernel.Init(x, y, tilingData);
    kernel.Process();
}
