// LocalTensor and GlobalTensor: an address and an element type, never the values.
#pragma once

#include "npu_farm/constants.h"
#include "npu_farm/runtime.h"
#include "npu_farm/traits.h"

namespace AscendC {

enum class TPosition : uint8_t {
    GM,
    A1,
    A2,
    B1,
    B2,
    C1,
    C2,
    CO1,
    CO2,
    VECIN,
    VECOUT,
    VECCALC,
    LCM = VECCALC,
    SPM,
    SHM = SPM,
    TSCM,
    C2PIPE2GM,
    C2PIPE2LOCAL,
    MAX,
};
using QuePosition = TPosition;

enum class Hardware : uint8_t { GM, UB, L1, L0A, L0B, L0C, BIAS, FIXBUF, MAX };
enum class DataFormat : uint8_t { ND, NZ, NCHW, NC1HWC0, NHWC };
enum class CacheMode { CACHE_MODE_DISABLE, CACHE_MODE_NORMAL, CACHE_MODE_LAST, CACHE_MODE_PERSISTENT = 4 };
enum class CacheRwMode { READ = 1, WRITE, RW };
using TTagType = int32_t;

struct TBuffAddr {
    uint32_t dataLen = 0;
    uint32_t bufferAddr = 0;
    uint8_t logicPos = static_cast<uint8_t>(TPosition::VECCALC);
};

struct ShapeInfo {
    ShapeInfo() {}
    ShapeInfo(const uint8_t dim, const uint32_t sizes[], const uint8_t originalDim,
              const uint32_t originalSizes[], const DataFormat format)
        : shapeDim(dim), originalShapeDim(originalDim), dataFormat(format) {
        for (int i = 0; i < dim && i < K_MAX_DIM; ++i) shape[i] = sizes[i];
        for (int i = 0; i < originalDim && i < K_MAX_DIM; ++i) originalShape[i] = originalSizes[i];
    }
    ShapeInfo(const uint8_t dim, const uint32_t sizes[], const DataFormat format = DataFormat::ND)
        : ShapeInfo(dim, sizes, dim, sizes, format) {}

    uint8_t shapeDim = 0;
    uint8_t originalShapeDim = 0;
    uint32_t shape[K_MAX_DIM];
    uint32_t originalShape[K_MAX_DIM];
    DataFormat dataFormat = DataFormat::ND;
};

inline int GetShapeSize(const ShapeInfo& shapeInfo) {
    int size = 1;
    for (int i = 0; i < shapeInfo.shapeDim; ++i) size *= shapeInfo.shape[i];
    return size;
}

}  // namespace AscendC

namespace npu_farm {

constexpr Memory memory_at(AscendC::TPosition position) {
    using enum Memory;
    constexpr Memory memories[] = {UB, L1, L0A, L1, L0B, L1, BT, L0C, UB, UB, UB, UB, L1, L1, FB, FB, UB};
    return memories[static_cast<int>(position)];
}

// A tensor's `address_`, by which published kernels place tensors themselves. It overlays the start of an
// Operand, whose upper word says which memory is meant.
union AddressFields {
    struct Length {
        void operator=(uint32_t bytes);
        operator uint32_t() const;
    } dataLen;
    struct Position {
        void operator=(uint8_t position);
        operator uint8_t() const;
    } logicPos;
    uint32_t bufferAddr;
    uint32_t words[3];

    operator AscendC::TBuffAddr() const { return {dataLen, bufferAddr, logicPos}; }

    template <class T>
    operator T*() const {
        return reinterpret_cast<T*>(words[0] | uint64_t{words[1]} << 32);
    }
};

// What does not depend on the element type. Kernels pay for every template that they instantiate.
struct Tensor {
    void SetShapeInfo(const AscendC::ShapeInfo& shapeInfo) { shape = shapeInfo; }
    AscendC::ShapeInfo GetShapeInfo() const { return shape; }

    union {
        Operand place{};
        AddressFields address_;
    };
    uint64_t bytes = 0;
    AscendC::TPosition position = AscendC::TPosition::GM;
    AscendC::TTagType tag = 0;
    AscendC::ShapeInfo shape;
};

inline void AddressFields::Length::operator=(uint32_t bytes) {
    reinterpret_cast<Tensor*>(this)->bytes = bytes;
}
inline AddressFields::Length::operator uint32_t() const {
    return reinterpret_cast<const Tensor*>(this)->bytes;
}

inline void AddressFields::Position::operator=(uint8_t position) {
    Tensor& tensor = *reinterpret_cast<Tensor*>(this);
    tensor.position = static_cast<AscendC::TPosition>(position);
    tensor.place = {local_pointer(memory_at(tensor.position), tensor.place.address), Operand::BY_ADDRESS,
                    tensor.place.dtype};
}

inline AddressFields::Position::operator uint8_t() const {
    return static_cast<uint8_t>(reinterpret_cast<const Tensor*>(this)->position);
}

// A tensor as an operand of the forms that have strides.
inline Operand strided(const Tensor& tensor, int64_t block_stride, int64_t repeat_stride) {
    return {tensor.place.address, tensor.place.buffer, tensor.place.dtype, block_stride, repeat_stride};
}

inline Operand offset_by(Operand x, int64_t bytes) {
    x.address += bytes;
    return x;
}

inline void advance(Tensor& tensor, uint64_t bytes) {
    tensor.place.address += bytes;
    tensor.bytes = tensor.bytes > bytes ? tensor.bytes - bytes : 0;
}

// An operand that a kernel gave as an address in UB, with or without the upper bits of GetPhyAddr.
inline Operand in_ub(uint64_t address, DType dtype, int64_t block_stride = 1,
                     int64_t repeat_stride = Operand::PACKED) {
    return {ub_pointer(address), Operand::BY_ADDRESS, dtype, block_stride, repeat_stride};
}

inline Operand in_local(Memory memory, uint64_t address, DType dtype) {
    return {local_pointer(memory, address), Operand::BY_ADDRESS, dtype};
}

template <class T>
struct Deferred;

}  // namespace npu_farm

namespace AscendC {

template <class T>
class LocalTensor : public npu_farm::Tensor {
public:
    using PrimType = T;

    LocalTensor() { place.dtype = npu_farm::dtype_of<T>; }
    LocalTensor(TPosition pos, uint32_t addr, uint32_t tileSize)
        : LocalTensor(
              npu_farm::at_address(npu_farm::memory_at(pos), addr, tileSize * npu_farm::bits_of<T> / 8),
              pos) {}
    LocalTensor(const npu_farm::Slot& slot, TPosition pos) {
        place = {slot.address, slot.buffer, npu_farm::dtype_of<T>};
        bytes = slot.bytes;
        position = pos;
    }

    LocalTensor operator[](const uint32_t offset) const {
        LocalTensor rest = *this;
        npu_farm::advance(rest, BytesTo(offset));
        return rest;
    }

    template <class U>
    LocalTensor<U> ReinterpretCast() const {
        LocalTensor<U> same;
        static_cast<npu_farm::Tensor&>(same) = *this;
        same.place.dtype = npu_farm::dtype_of<U>;
        return same;
    }

    T GetValue(const uint32_t index) const {
        T value;
        npu_farm::load(npu_farm::offset_by(place, BytesTo(index)), &value, sizeof(T));
        return value;
    }

    template <class U>
    void SetValue(const uint32_t index, const U value) const {
        const T element = static_cast<T>(value);
        npu_farm::store(npu_farm::offset_by(place, BytesTo(index)), &element, sizeof(T));
    }

    T& operator()(const uint32_t offset) const { return *reinterpret_cast<T*>(GetPhyAddr(offset)); }
    uint64_t GetPhyAddr() const { return place.address; }
    uint64_t GetPhyAddr(const uint32_t offset) const { return place.address + BytesTo(offset); }
    uint32_t GetSize() const { return bytes * 8 / npu_farm::bits_of<T>; }
    uint32_t GetLength() const { return bytes; }
    void SetSize(const uint32_t size) { bytes = size * npu_farm::bits_of<T> / 8; }
    void SetBufferLen(uint32_t dataLen) { bytes = dataLen; }
    void SetAddr(const TBuffAddr& address) {
        const auto pos = static_cast<TPosition>(address.logicPos);
        *this = {npu_farm::at_address(npu_farm::memory_at(pos), address.bufferAddr, address.dataLen), pos};
    }
    void InitBuffer(uint32_t bufferOffset, uint32_t bufferSize) {
        *this =
            LocalTensor(position == TPosition::GM ? TPosition::VECCALC : position, bufferOffset, bufferSize);
    }
    int32_t GetPosition() const { return static_cast<int32_t>(position); }
    void SetUserTag(const TTagType userTag) { tag = userTag; }
    TTagType GetUserTag() const { return tag; }
    void Print(uint32_t len) const { npu_farm::dump(place, 0, len, 0); }
    void Print() const { Print(GetSize()); }

    template <class U>
    void SetAddrWithOffset(LocalTensor<U>& src, uint32_t offset) {
        *this = src[offset].template ReinterpretCast<T>();
    }

    // `dst = a + b`, over the whole of dst.
    template <class U>
    void operator=(const npu_farm::Deferred<U>& operation) const {
        operation.write_to(place, GetSize());
    }

private:
    // Addresses in UB have 32 bits, so an offset that wrapped below zero leads backwards.
    static int64_t BytesTo(uint32_t offset) {
        return int64_t{static_cast<int32_t>(offset)} * static_cast<int64_t>(npu_farm::bits_of<T>) / 8;
    }
};

template <class T>
class GlobalTensor : public npu_farm::Tensor {
public:
    using PrimType = T;

    GlobalTensor() { place = {0, npu_farm::Operand::BY_ADDRESS, npu_farm::dtype_of<T>}; }

    // As on the chip, the size is only remembered. Accesses are checked against the real tensor.
    void SetGlobalBuffer(T* buffer, uint64_t bufferSize) {
        place.address = reinterpret_cast<uint64_t>(buffer);
        bytes = BytesTo(bufferSize);
    }
    void SetGlobalBuffer(T* buffer) { SetGlobalBuffer(buffer, 0); }

    GlobalTensor operator[](const uint64_t offset) const {
        GlobalTensor rest = *this;
        npu_farm::advance(rest, BytesTo(offset));
        return rest;
    }

    template <class U>
    GlobalTensor<U> ReinterpretCast() const {
        GlobalTensor<U> same;
        same.SetGlobalBuffer(reinterpret_cast<U*>(place.address), bytes * 8 / npu_farm::bits_of<U>);
        return same;
    }

    T GetValue(const uint64_t offset) const {
        std::remove_cv_t<T> value;
        npu_farm::load(npu_farm::offset_by(place, BytesTo(offset)), &value, sizeof(T));
        return value;
    }

    void SetValue(const uint64_t offset, T value) const {
        npu_farm::store(npu_farm::offset_by(place, BytesTo(offset)), &value, sizeof(T));
    }

    T& operator()(const uint64_t offset) const { return *GetPhyAddr(offset); }
    const T* GetPhyAddr() const { return GetPhyAddr(0); }
    T* GetPhyAddr(const uint64_t offset) const {
        return reinterpret_cast<T*>(place.address + BytesTo(offset));
    }
    uint64_t GetSize() const { return bytes * 8 / npu_farm::bits_of<T>; }

    // The model of L2 takes no hints.
    template <CacheRwMode rwMode = CacheRwMode::RW>
    void SetL2CacheHint(CacheMode) {}

private:
    static uint64_t BytesTo(uint64_t offset) {
        return npu_farm::bits_of<T> < 8 ? offset / 2 : offset * sizeof(T);
    }
};

}  // namespace AscendC
