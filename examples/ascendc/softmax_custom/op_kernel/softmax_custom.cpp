// Softmax along the last axis. Each core takes whole rows, and computes in float32.
// Short rows share a tile. A long row is read three times: for its maximum, for its sum, and for the result.
#include "kernel_operator.h"

using namespace AscendC;

constexpr int32_t BUFFERS = 2;
constexpr uint32_t BLOCK_BYTES = 32;
constexpr uint32_t BLOCK = 8;   // float32 elements in a block
constexpr uint32_t LANES = 64;  // and in one repeat of a vector instruction

template <typename T>
class KernelSoftmax {
public:
    __aicore__ inline void Init(GM_ADDR x, GM_ADDR y, const SoftmaxCustomTilingData& tiling) {
        const uint32_t firstRow = GetBlockIdx() * tiling.rowsPerCore;
        rows = Smaller(tiling.rowsPerCore, tiling.rows - firstRow);
        columns = tiling.columns;
        tileLength = tiling.tileLength;
        rowsPerTile = tiling.rowsPerTile;
        pitch = (columns * sizeof(T) + BLOCK_BYTES - 1) / BLOCK_BYTES * BLOCK_BYTES / sizeof(T);
        xGm.SetGlobalBuffer((__gm__ T*)x + uint64_t{firstRow} * columns);
        yGm.SetGlobalBuffer((__gm__ T*)y + uint64_t{firstRow} * columns);
        pipe.InitBuffer(inQueue, BUFFERS, tileLength * sizeof(T));
        pipe.InitBuffer(outQueue, BUFFERS, tileLength * sizeof(T));
        pipe.InitBuffer(valuesBuffer, tileLength * sizeof(float));
        pipe.InitBuffer(scratchBuffer, tileLength * sizeof(float));
        pipe.InitBuffer(perRowBuffer, tileLength / LANES * (1 + BLOCK) * sizeof(float));
        perRow = perRowBuffer.Get<float>();
        spread = perRow[tileLength / LANES];
        values = valuesBuffer.Get<float>();
        scratch = scratchBuffer.Get<float>();
    }

    __aicore__ inline void Process() {
        for (uint64_t row = 0; row < rows; row += rowsPerTile == 0 ? 1 : rowsPerTile) {
            if (rowsPerTile == 0) {
                LongRow(row * columns);
            } else {
                ShortRows(row * columns, Smaller(rowsPerTile, rows - row));
            }
        }
    }

private:
    // Each row is one repeat of an instruction, which takes up to 64 of its columns.
    __aicore__ inline void ShortRows(uint64_t start, uint8_t height) {
        const uint8_t stride = pitch / BLOCK;
        const BinaryRepeatParams folding{1, 1, 1, BLOCK, BLOCK, stride}, byRow{1, 1, 0, stride, stride, 1};
        const uint64_t width = Smaller(LANES, columns);
        CopyIn(start, height, columns);

        Adds(scratch, values, 0.0f, width, height, {1, 1, BLOCK, stride});
        for (uint32_t at = LANES; at < columns; at += LANES) {
            Max(scratch, scratch, values[at], Lanes(at), height, folding);
        }
        WholeReduceMax(perRow, scratch, width, height, 1, 1, BLOCK, ReduceOrder::ORDER_ONLY_VALUE);
        Brcb(spread, perRow, (height + BLOCK - 1) / BLOCK, {1, BLOCK});
        for (uint32_t at = 0; at < columns; at += LANES) {
            Sub(values[at], values[at], spread, Lanes(at), height, byRow);
        }
        Exp(values, values, height * pitch);

        Adds(scratch, values, 0.0f, width, height, {1, 1, BLOCK, stride});
        for (uint32_t at = LANES; at < columns; at += LANES) {
            Add(scratch, scratch, values[at], Lanes(at), height, folding);
        }
        WholeReduceSum(perRow, scratch, width, height, 1, 1, BLOCK);
        Brcb(spread, perRow, (height + BLOCK - 1) / BLOCK, {1, BLOCK});
        for (uint32_t at = 0; at < columns; at += LANES) {
            Div(values[at], values[at], spread, Lanes(at), height, byRow);
        }
        CopyOut(start, height, columns);
    }

    __aicore__ inline void LongRow(uint64_t start) {
        float maximum = 0, total = 0;
        for (uint32_t done = 0; done < columns; done += tileLength) {
            const uint32_t count = Smaller(tileLength, columns - done);
            CopyIn(start + done, 1, count);
            const float inTile = Maximum(count);
            maximum = done == 0 || inTile > maximum ? inTile : maximum;
        }
        for (uint32_t done = 0; done < columns; done += tileLength) {
            const uint32_t count = Smaller(tileLength, columns - done);
            CopyIn(start + done, 1, count);
            Exponentiate(maximum, count);
            total += Total(count);
        }
        for (uint32_t done = 0; done < columns; done += tileLength) {
            const uint32_t count = Smaller(tileLength, columns - done);
            CopyIn(start + done, 1, count);
            Exponentiate(maximum, count);
            Muls(values, values, 1.0f / total, count);
            CopyOut(start + done, 1, count);
        }
    }

    // Fills `values`. Unlike DataCopy, DataCopyPad also moves a tail that is short of 32 bytes.
    __aicore__ inline void CopyIn(uint64_t offset, uint16_t height, uint32_t width) {
        const uint32_t count = (height - 1) * pitch + width;
        LocalTensor<T> tile = inQueue.AllocTensor<T>();
        DataCopyPad(tile, xGm[offset], Rows(height, width), DataCopyPadExtParams<T>{false, 0, 0, 0});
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

    __aicore__ inline void CopyOut(uint64_t offset, uint16_t height, uint32_t width) {
        const uint32_t count = (height - 1) * pitch + width;
        LocalTensor<T> tile = outQueue.AllocTensor<T>();
        if constexpr (IsSameType<T, float>::value) {
            Adds(tile, values, 0.0f, count);
        } else {
            Cast(tile, values, RoundMode::CAST_RINT, count);
        }
        outQueue.EnQue(tile);
        tile = outQueue.DeQue<T>();
        DataCopyPad(yGm[offset], tile, Rows(height, width));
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

    __aicore__ inline static DataCopyExtParams Rows(uint16_t height, uint32_t width) {
        return {height, static_cast<uint32_t>(width * sizeof(T)), 0, 0, 0};
    }

    __aicore__ inline uint64_t Lanes(uint32_t column) const { return Smaller(LANES, columns - column); }

    __aicore__ inline static uint32_t Smaller(uint32_t a, uint32_t b) { return a < b ? a : b; }

    TPipe pipe;
    TQue<TPosition::VECIN, BUFFERS> inQueue;
    TQue<TPosition::VECOUT, BUFFERS> outQueue;
    TBuf<TPosition::VECCALC> valuesBuffer, scratchBuffer, perRowBuffer;
    LocalTensor<float> values, scratch, perRow, spread;
    GlobalTensor<T> xGm, yGm;
    uint32_t rows, columns, tileLength, rowsPerTile;
    uint32_t pitch;  // from one row to the next in a tile
};

extern "C" __global__ __aicore__ void softmax_custom(GM_ADDR x, GM_ADDR y, GM_ADDR workspace,
                                                     GM_ADDR tiling) {
    GET_TILING_DATA(tilingData, tiling);
    KernelSoftmax<DTYPE_X> kernel;
    kernel.Init(x, y, tilingData);
    kernel.Process();
}
