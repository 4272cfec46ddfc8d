// Local memory: TPipe and TBufPool hand it out, as plain buffers or as the slots of queues.
#pragma once

#include "npu_farm/synchronisation.h"

namespace npu_farm {

// Where a tensor waits on its way between two positions.
constexpr AscendC::TPosition position_between(AscendC::TPosition src, AscendC::TPosition dst) {
    using AscendC::TPosition;
    return src != TPosition::GM && (dst == TPosition::GM || memory_at(dst) == Memory::UB) ? src : dst;
}

// The pipe that fills a tensor on its way between two positions, and the pipe that then reads it.
constexpr Route route_between(AscendC::TPosition src, AscendC::TPosition dst) {
    using AscendC::TPosition;
    const Memory memory = memory_at(position_between(src, dst));
    if (memory == Memory::L1) {
        return {src == TPosition::CO1 ? Pipe::FIX : Pipe::MTE2,
                dst == TPosition::GM ? Pipe::MTE3 : Pipe::MTE1};
    }
    if (memory == Memory::L0C) return {Pipe::M, Pipe::FIX};
    if (memory == Memory::FB) return {Pipe::FIX, Pipe::FIX};
    if (memory != Memory::UB) return {src == TPosition::GM ? Pipe::MTE2 : Pipe::MTE1, Pipe::M};
    if (src == TPosition::GM) return {Pipe::MTE2, Pipe::V};
    if (dst == TPosition::GM) return {Pipe::V, Pipe::MTE3};
    return src == dst ? Route{Pipe::V, Pipe::V} : Route{Pipe::MTE2, Pipe::MTE3};
}

struct Queue {
    bool HasIdleBuffer() const { return count_slots(id).idle > 0; }
    bool HasTensorInQue() const { return GetTensorCountInQue() > 0; }
    int32_t GetTensorCountInQue() const { return count_slots(id).enqueued; }
    void FreeAllEvent() {}  // queues take no event ids here

    int32_t id = Operand::ABSENT;
};

struct PlainBuffer {
    Slot slot;
};

// What TPipe and TBufPool have in common.
struct Allocator {
    template <class T>
    bool InitBuffer(T& que, uint8_t num, uint32_t len) {
        que.id = reserve_queue(pool, T::memory, num, len);
        return true;
    }

    template <class T>
    bool InitBuffer(T& buf, uint32_t len) {
        buf.slot = reserve(pool, T::memory, len);
        return true;
    }

    template <class T, class U, class V, class... Others>
    bool InitBuffer(T& que, const AscendC::Std::tuple<U, V>& addr0, const Others&... addrs) {
        const uint32_t addresses[] = {static_cast<uint32_t>(addr0.first),
                                      static_cast<uint32_t>(addrs.first)...};
        que.id = reserve_queue(pool, T::memory, 1 + sizeof...(addrs), addr0.rest.first, addresses);
        return true;
    }

    template <class T>
    bool InitBufPool(T& bufPool, uint32_t len) {
        divide_pool(pool, bufPool.pool, T::memory, len, nullptr);
        return true;
    }

    template <class T, class U>
    bool InitBufPool(T& bufPool, uint32_t len, U& shareBuf) {
        divide_pool(pool, bufPool.pool, T::memory, len, &shareBuf.pool);
        return true;
    }

    void Reset() { reset_pool(pool); }

    Pool pool;
};

}  // namespace npu_farm

namespace AscendC {

struct TQueConfig {
    bool nd2nz = false;
    bool nz2nd = false;
    bool scmBlockGroup = false;
    uint32_t bufferLen = 0;
    uint32_t bufferNumber = 0;
    uint32_t consumerSize = 0;
    TPosition consumer[8] = {};
    bool enableStaticEvtId = false;
    bool enableLoopQueue = false;
};

template <TPosition src, TPosition dst, int32_t depth, auto mask = 0>
class TQueBind : public npu_farm::Queue {
    static constexpr TPosition position = npu_farm::position_between(src, dst);
    static constexpr npu_farm::Route route = npu_farm::route_between(src, dst);

public:
    static constexpr npu_farm::Memory memory = npu_farm::memory_at(position);

    template <class T>
    LocalTensor<T> AllocTensor() {
        return {npu_farm::allocate(id, route.producer, static_cast<int>(position)), position};
    }

    template <class T>
    void AllocTensor(LocalTensor<T>& tensor) {
        tensor = AllocTensor<T>();
    }

    template <class T>
    bool EnQue(const LocalTensor<T>& tensor) {
        return EnQue<src, dst, T>(tensor);
    }

    template <TPosition srcUserPos, TPosition dstUserPos, class T>
    bool EnQue(const LocalTensor<T>& tensor) {
        npu_farm::enqueue(id, tensor.place.buffer, npu_farm::route_between(srcUserPos, dstUserPos).producer,
                          depth);
        return true;
    }

    template <class T = uint8_t>
    LocalTensor<T> DeQue() {
        return {npu_farm::dequeue(id, route.consumer), position};
    }

    template <TPosition srcUserPos, TPosition dstUserPos, class T>
    LocalTensor<T> DeQue() {
        return {npu_farm::dequeue(id, npu_farm::route_between(srcUserPos, dstUserPos).consumer), position};
    }

    template <class T>
    void DeQue(LocalTensor<T>& tensor) {
        npu_farm::dequeue(id, route.consumer, tensor.place.buffer);
    }

    template <class T>
    void FreeTensor(const LocalTensor<T>& tensor) {
        npu_farm::release(tensor.place.buffer, route.consumer);
    }

    bool VacantInQue() const { return GetTensorCountInQue() < depth; }
};

template <TPosition pos, int32_t depth, auto mask = 0>
class TQue : public TQueBind<pos == TPosition::VECIN ? TPosition::GM : pos,
                             pos == TPosition::VECOUT ? TPosition::GM : pos, depth, mask> {};

template <TPosition pos, int32_t depth = 1, auto mask = 0>
using TSCM = TQueBind<pos, TPosition::TSCM, depth, mask>;

template <TPosition pos = TPosition::LCM, int32_t ignoredDepth = 0>
class TBuf : public npu_farm::PlainBuffer {
public:
    static constexpr npu_farm::Memory memory = npu_farm::memory_at(pos);

    template <class T>
    LocalTensor<T> Get() const {
        return {slot, pos};
    }

    template <class T>
    LocalTensor<T> Get(uint32_t len) const {
        return GetWithOffset<T>(len, 0);
    }

    template <class T>
    LocalTensor<T> GetWithOffset(uint32_t size, uint32_t bufOffset) const {
        LocalTensor<T> tensor(slot, pos);
        tensor.place.address += bufOffset;
        tensor.SetSize(size);
        return tensor;
    }

    // A TBuf has a queue's methods too, and they order nothing.
    template <class T>
    LocalTensor<T> AllocTensor() const {
        return Get<T>();
    }
    template <class T>
    LocalTensor<T> DeQue() const {
        return Get<T>();
    }
    template <class T>
    void EnQue(const LocalTensor<T>&) const {}
    template <class T>
    void FreeTensor(const LocalTensor<T>&) const {}
};

template <TPosition pos, uint32_t bufIDSize = 4>
class TBufPool : public npu_farm::Allocator {
public:
    static constexpr npu_farm::Memory memory = npu_farm::memory_at(pos);
};

class TPipe : public npu_farm::Allocator {
public:
    TPipe() { Init(); }
    ~TPipe() { Destroy(); }

    void Init() { npu_farm::open_pipe(pool, this); }
    void Destroy() { npu_farm::close_pipe(pool, this, true); }
    void DestroyWithoutPipeAll() { npu_farm::close_pipe(pool, this, false); }

    TEventID FetchEventID(HardEvent evt) { return npu_farm::free_event(npu_farm::route_of(evt), false); }

    template <HardEvent evt>
    TEventID FetchEventID() {
        return FetchEventID(evt);
    }

    template <HardEvent evt>
    TEventID AllocEventID() {
        return npu_farm::free_event(npu_farm::route_of(evt), true);
    }

    template <HardEvent evt>
    void ReleaseEventID(TEventID id) {
        npu_farm::release_event(npu_farm::route_of(evt), id);
    }
};

inline TPipe* GetTPipePtr() { return static_cast<TPipe*>(npu_farm::current_pipe()); }

// All of UB that no buffer has taken.
template <class T, TPosition pos>
bool PopStackBuffer(LocalTensor<T>& popLocal) {
    const npu_farm::Pool& pool = GetTPipePtr()->pool;
    popLocal = LocalTensor<T>(pos, pool.top, (pool.end - pool.top) / sizeof(T));
    return true;
}

template <Hardware hard = Hardware::UB>
class LocalMemAllocator {
public:
    uint32_t GetCurAddr() const { return top_; }

    template <TPosition pos, class T>
    LocalTensor<T> Alloc(uint32_t tileSize) {
        LocalTensor<T> tensor(pos, top_, tileSize);
        top_ += (tensor.GetLength() + ONE_BLK_SIZE - 1) / ONE_BLK_SIZE * ONE_BLK_SIZE;
        return tensor;
    }

    template <class T>
    LocalTensor<T> Alloc(uint32_t tileSize) {
        using enum TPosition;
        constexpr TPosition positions[] = {GM, VECCALC, A1, A2, B2, CO1, C2, C2PIPE2GM};
        return Alloc<positions[static_cast<int>(hard)], T>(tileSize);
    }

    template <TPosition pos, class T, uint32_t tileSize>
    LocalTensor<T> Alloc() {
        return Alloc<pos, T>(tileSize);
    }

    template <class T, uint32_t tileSize>
    LocalTensor<T> Alloc() {
        return Alloc<T>(tileSize);
    }

private:
    uint32_t top_ = 0;
};

}  // namespace AscendC

using AscendC::GetTPipePtr;
