// Whole kernels: sound ones, then the classic traps. A trap's lines end in a comment that names it.
#include "harness.h"

struct AddTiling {
    uint32_t perBlock;
    uint32_t tile;
};

KERNEL(add, GM_ADDR x, GM_ADDR y, GM_ADDR out, GM_ADDR tiling) {
    REGISTER_TILING_DEFAULT(AddTiling);
    GET_TILING_DATA(data, tiling);
    TPipe pipe;
    TQue<TPosition::VECIN, 2> left, right;
    TQue<TPosition::VECOUT, 2> sums;
    pipe.InitBuffer(left, 2, data.tile * sizeof(float));
    pipe.InitBuffer(right, 2, data.tile * sizeof(float));
    pipe.InitBuffer(sums, 2, data.tile * sizeof(float));
    for (uint32_t done = 0; done < data.perBlock; done += data.tile) {
        const uint32_t start = GetBlockIdx() * data.perBlock + done;
        auto a = left.AllocTensor<float>(), b = right.AllocTensor<float>();
        DataCopy(a, Global(x)[start], data.tile);
        DataCopy(b, Global(y)[start], data.tile);
        left.EnQue(a);
        right.EnQue(b);
        a = left.DeQue<float>();
        b = right.DeQue<float>();
        auto sum = sums.AllocTensor<float>();
        TILING_KEY_IS(1) ? Sub(sum, a, b, data.tile) : Add(sum, a, b, data.tile);
        sums.EnQue(sum);
        left.FreeTensor(a);
        right.FreeTensor(b);
        sum = sums.DeQue<float>();
        DataCopy(Global(out)[start], sum, data.tile);
        sums.FreeTensor(sum);
    }
}

template <HardEvent event>
void Sync() {
    const TEventID id = GetTPipePtr()->FetchEventID(event);
    SetFlag<event>(id);
    WaitFlag<event>(id);
}

struct Scratch {
    Scratch() {
        pipe.InitBuffer(buffer, 1024);
        tile = buffer.Get<float>();
    }

    void Load(GM_ADDR x, uint32_t count = 64) {
        DataCopy(tile, Global(x), count);
        Sync<HardEvent::MTE2_V>();
    }

    void Store(GlobalTensor<float> out, uint32_t count = 64) {
        PipeBarrier<PIPE_ALL>();
        DataCopy(out, tile, count);
    }

    TPipe pipe;
    TBuf<> buffer;
    LocalTensor<float> tile;
};

KERNEL(padded_rows, GM_ADDR x, GM_ADDR out) {
    Scratch s;
    DataCopyPad(s.tile, Global(x), {8, 5 * sizeof(float), 3 * sizeof(float), 0, 0}, {true, 1, 2, -1.0f});
    s.Store(Global(out));
}

KERNEL(to_nz, GM_ADDR x, GM_ADDR out) {
    Scratch s;
    DataCopy(s.tile, Global(x), Nd2NzParams{1, 4, 16, 0, 16, 4, 1, 0});
    s.Store(Global(out));
}

KERNEL(from_nz, GM_ADDR x, GM_ADDR out) {
    Scratch s;
    s.Load(x);
    PipeBarrier<PIPE_ALL>();
    DataCopy(Global(out), s.tile, Nz2NdParamsFull{1, 2, 32, 1, 2, 32, 1});
}

// Each block adds the last one's sum to its own elements.
KERNEL(in_turn, GM_ADDR x, GM_ADDR out) {
    Scratch s;
    GlobalTensor<int32_t> flags;
    LocalTensor<int32_t> local;
    const int64_t start = 8 * GetBlockIdx();
    s.Load(x + 4 * start, 8);
    WaitPreBlock(flags, local);
    if (start) {
        DataCopy(s.tile[8], Global(out)[start - 8], 8);
        Sync<HardEvent::MTE2_V>();
        Add(s.tile, s.tile, s.tile[8], 8);
    }
    s.Store(Global(out)[start], 8);
    NotifyNextBlock(flags, local);
}

// Each block adds its input to the output.
KERNEL(atomic_sum, GM_ADDR x, GM_ADDR out) {
    Scratch s;
    if (GetBlockIdx() == 0) InitOutput<float>(Global(out), 64, 0);
    SyncAll();
    s.Load(x);
    SetAtomicAdd<float>();
    s.Store(Global(out));
    SetAtomicNone();
}

enum class Meeting { HARDWARE, FLAGS, SOFTWARE, NEIGHBOURS, NONE };

// Each block leaves its eight elements in the workspace, and takes those of the next block.
KERNEL(rotate, GM_ADDR x, GM_ADDR out, GM_ADDR workspace, Meeting meeting, int32_t blocks) {
    if (GetBlockIdx() >= blocks) return;
    Scratch s;
    const int32_t own = GetBlockIdx(), next = (own + 1) % blocks;
    const auto shared = Global(GetUserWorkspace(workspace));
    s.Load(x + own * 32, 8);
    PipeBarrier<PIPE_ALL>();
    DataCopy(shared[own * 8], s.tile, 8);  // between_cores
    if (meeting == Meeting::HARDWARE) SyncAll();
    if (meeting == Meeting::SOFTWARE) SyncAll({}, {}, blocks);
    if (meeting == Meeting::FLAGS) {
        CrossCoreSetFlag<0, PIPE_MTE3>(3);
        CrossCoreWaitFlag(3);
    }
    if (meeting == Meeting::NEIGHBOURS) {
        IBSet({}, {}, own, 0);
        IBWait({}, {}, next, 0);
    }
    PipeBarrier<PIPE_ALL>();
    DataCopy(s.tile, shared[(meeting == Meeting::NONE ? 0 : next) * 8], 8);  // between_cores
    s.Store(Global(out)[own * 8], 8);
}

// The second pool lies over the first, so it sees what that one left.
KERNEL(shared_pools, GM_ADDR x, GM_ADDR out) {
    TPipe pipe;
    TBufPool<TPosition::VECCALC> first, second;
    pipe.InitBufPool(first, 256);
    pipe.InitBufPool(second, 256, first);
    TBuf<> written, read;
    first.InitBuffer(written, 256);
    DataCopy(written.Get<float>(), Global(x), 64);
    first.Reset();
    second.InitBuffer(read, 256);
    DataCopy(Global(out), read.Get<float>(), 64);
}

KERNEL(through_pointers, GM_ADDR x, GM_ADDR out) {
    struct Pair {
        float first, second;
    };
    const auto source = reinterpret_cast<__gm__ float*>(x), target = reinterpret_cast<__gm__ float*>(out);
    for (int i = 0; i < 32; ++i) reinterpret_cast<Pair*>(target)[i] = reinterpret_cast<Pair*>(source)[i];
    for (int i = 0; i < 64; ++i) target[i] += target[i];
}

// The first element of each tensor in a list, times its last size.
KERNEL(list_heads, GM_ADDR list, GM_ADDR out) {
    ListTensorDesc tensors(list);
    for (uint32_t i = 0; i < tensors.GetSize(); ++i) {
        uint64_t shape[8];
        TensorDesc<float> tensor;
        tensor.SetShapeAddr(shape);
        tensors.GetDesc(tensor, i);
        Global(out).SetValue(i, tensor.GetDataObj().GetValue(0) * tensor.GetShape(tensor.GetDim() - 1));
    }
}

__global__ __aicore__ void scale(GM_ADDR x, GM_ADDR out, float factor) {
    Scratch s;
    s.Load(x + GetBlockIdx() * 128, 32);
    SyncAll();
    Muls(s.tile, s.tile, factor, 32);
    s.Store(Global(out)[GetBlockIdx() * 32], 32);
}

// As `scale<<<2, nullptr, stream>>>(...)` is rewritten.
void scale_twice(uint8_t* x, uint8_t* between, uint8_t* out, float factor) {
    scale* npu_farm::Launch(2, nullptr, nullptr)(x, between, factor);
    scale* npu_farm::Launch(2, nullptr, nullptr)(between, out, 2);
}
ASCENDC_ENTRY(host_function, scale_twice)

KERNEL(prints, GM_ADDR x, GM_ADDR) {
    Scratch s;
    s.Load(x, 8);
    printf("block %ld of %d has %.1f%s\n", GetBlockIdx(), 1, half(1.5), "!");
    DumpTensor(s.tile[6], 7, 4);
    assert(GetBlockNum() > 1, "only %d\n", GetBlockNum());  // assertion
}

KERNEL(polls, GM_ADDR x, GM_ADDR) {
    while (*reinterpret_cast<volatile __gm__ float*>(x) == 0)
        DataCacheCleanAndInvalid<float, CacheLine::SINGLE_CACHE_LINE>(Global(x));
}

KERNEL(polls_by_copies, GM_ADDR x, GM_ADDR) {
    Scratch s;
    for (float sum = 0; sum >= 0;) {
        s.Load(x);
        for (int i = 0; i < 64; ++i) sum += s.tile.GetValue(i);
    }
}

// It reads one place again and again, and yet it gets on.
KERNEL(long_search, GM_ADDR x, GM_ADDR out) {
    int64_t turns = 0;
    while (turns < 400 * Global(x).GetValue(63)) ++turns;
    if (GetBlockIdx() == 0) Global(out).SetValue(0, turns);
}

KERNEL(missing_flag, GM_ADDR x, GM_ADDR) {
    Scratch s;
    DataCopy(s.tile, Global(x), 64);  // missing_flag
    Abs(s.tile, s.tile, 64);          // missing_flag
}

KERNEL(missing_flag_before_function, GM_ADDR x, GM_ADDR) {
    Scratch s;
    DataCopy(s.tile, Global(x), 64);  // missing_flag_before_function
    Tanh(s.tile[64], s.tile, 64);     // missing_flag_before_function
}

KERNEL(missing_barrier, GM_ADDR x, GM_ADDR out) {
    Scratch s;
    s.Load(x);
    Abs(s.tile[64], s.tile, 64);   // missing_barrier
    Sqrt(s.tile, s.tile[64], 64);  // missing_barrier
    s.Store(Global(out));
}

// Neither function needs a barrier or a flag after it.
KERNEL(hidden_synchronisation, GM_ADDR x, GM_ADDR out) {
    Scratch s;
    s.Load(x);
    Sigmoid(s.tile[64], s.tile, 64);
    ReduceSum(s.tile[128], s.tile[64], s.tile[192], 64);
    Duplicate(s.tile, s.tile.GetValue(128), 64);
    s.Store(Global(out));
}

KERNEL(dropped_tail, GM_ADDR x, GM_ADDR out) {
    Scratch s;
    s.Load(x);
    s.Store(Global(out), 63);
}

KERNEL(past_the_end, GM_ADDR x, GM_ADDR out) {
    Scratch s;
    s.Load(x);
    PipeBarrier<PIPE_ALL>();
    DataCopy(Global(out)[8], s.tile, 64);  // past_the_end
}

KERNEL(misaligned, GM_ADDR x, GM_ADDR) {
    Scratch s;
    s.Load(x);
    Abs(s.tile[65], s.tile, 8);  // misaligned
}

KERNEL(too_much_ub, GM_ADDR, GM_ADDR) {
    TPipe pipe;
    TQue<TPosition::VECIN, 2> queue;
    pipe.InitBuffer(queue, 2, 100 * 1024);  // too_much_ub
}

KERNEL(never_freed, GM_ADDR, GM_ADDR) {
    TPipe pipe;
    TQue<TPosition::VECIN, 1> queue;
    pipe.InitBuffer(queue, 1, 32);
    for (int i = 0; i < 2; ++i) queue.AllocTensor<float>();  // never_freed
}

KERNEL(too_many_rows, GM_ADDR x, GM_ADDR) {
    Scratch s;
    DataCopyPad(s.tile, Global(x), {4096, 4, 0, 0, 0}, {});  // too_many_rows
}

KERNEL(cast_without_rounding, GM_ADDR x, GM_ADDR) {
    Scratch s;
    s.Load(x);
    Cast(s.tile.ReinterpretCast<int32_t>(), s.tile, RoundMode::CAST_NONE, 64);  // cast_without_rounding
}

KERNEL(pointer_past_the_end, GM_ADDR, GM_ADDR out) {
    reinterpret_cast<__gm__ half*>(out)[128] = 1;  // pointer_past_the_end
}

KERNEL(pointer_races, GM_ADDR x, GM_ADDR out) {
    Scratch s;
    DataCopy(s.tile, Global(x), 64);                                 // pointer_races
    Global(out).SetValue(0, *(__ubuf__ float*)s.tile.GetPhyAddr());  // pointer_races
}

KERNEL(pointer_into_input, GM_ADDR x, GM_ADDR) {
    ++*reinterpret_cast<__gm__ int32_t*>(x);  // pointer_into_input
}

KERNEL(null_pointer, GM_ADDR, GM_ADDR out) {
    __gm__ float* absent = nullptr;
    Global(out).SetValue(0, *absent);  // null_pointer
}

KERNEL(division_by_zero, GM_ADDR, GM_ADDR out) {
    Global(out).SetValue(0, 64 / GetBlockIdx());  // division_by_zero
}
