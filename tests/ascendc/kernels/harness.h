// A test's kernel loads up to three inputs into UB, runs a body on them, and stores one output.
#pragma once

#include "kernel_operator.h"

using namespace AscendC;

constexpr uint32_t TILE_BYTES = 32 * 1024;

template <class T, class Out = T>
struct Tiles {
    LocalTensor<Out> out;
    LocalTensor<T> x, y, z, work;
    LocalTensor<uint8_t> bytes;
    int32_t n;  // the elements of x
};

template <class T>
LocalTensor<T> Loaded(TPipe& pipe, GM_ADDR source, uint32_t bytes) {
    TBuf<> buffer;
    pipe.InitBuffer(buffer, TILE_BYTES);
    GlobalTensor<uint8_t> global;
    global.SetGlobalBuffer(source);
    DataCopyPad(buffer.Get<uint8_t>(), global, DataCopyExtParams{1, bytes, 0, 0, 0}, {});
    return buffer.Get<T>(bytes ? bytes / sizeof(T) : TILE_BYTES / sizeof(T));
}

// The output starts as zeros, so that a test sees what an instruction left alone.
template <class T, class Out, void (*body)(Tiles<T, Out>&)>
__global__ __aicore__ void OnTiles(GM_ADDR out, uint32_t outBytes, GM_ADDR x, uint32_t xBytes, GM_ADDR y,
                                   uint32_t yBytes, GM_ADDR z, uint32_t zBytes) {
    TPipe pipe;
    Tiles<T, Out> tiles{Loaded<Out>(pipe, nullptr, 0),
                        Loaded<T>(pipe, x, xBytes),
                        Loaded<T>(pipe, y, yBytes),
                        Loaded<T>(pipe, z, zBytes),
                        Loaded<T>(pipe, nullptr, 0),
                        Loaded<uint8_t>(pipe, nullptr, 0),
                        static_cast<int32_t>(xBytes / sizeof(T))};
    Duplicate(tiles.out.template ReinterpretCast<int32_t>(), 0, TILE_BYTES / 4);
    PipeBarrier<PIPE_ALL>();
    body(tiles);
    PipeBarrier<PIPE_ALL>();
    GlobalTensor<uint8_t> global;
    global.SetGlobalBuffer(out);
    DataCopyPad(global, tiles.out.template ReinterpretCast<uint8_t>(),
                DataCopyExtParams{1, outBytes, 0, 0, 0});
}

#define TILE_KERNEL(name, T, Out)                     \
    void name##_body(Tiles<T, Out>& t);               \
    ASCENDC_ENTRY(name, OnTiles<T, Out, name##_body>) \
    void name##_body(Tiles<T, Out>& t)

#define KERNEL(name, ...)                                  \
    __global__ __aicore__ void name##_kernel(__VA_ARGS__); \
    ASCENDC_ENTRY(name, name##_kernel)                     \
    __global__ __aicore__ void name##_kernel(__VA_ARGS__)

template <class T = float>
GlobalTensor<T> Global(GM_ADDR address) {
    GlobalTensor<T> tensor;
    tensor.SetGlobalBuffer(reinterpret_cast<__gm__ T*>(address));
    return tensor;
}
