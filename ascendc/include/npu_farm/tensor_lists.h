// Lists of tensors, for an operator's dynamic inputs and outputs.
//
// A list is an array of 64-bit words. The first is the offset in bytes of the tensors' addresses. Between the
// two, each tensor has a word with its rank and its index, and then its sizes: as many as the largest rank.
#pragma once

#include "npu_farm/tensors.h"

namespace AscendC {

template <class T>
class TensorDesc {
public:
    void SetShapeAddr(uint64_t* shapePtr) { shape_ = shapePtr; }
    uint64_t GetDim() const { return rank_; }
    uint64_t GetIndex() const { return index_; }
    uint64_t GetShape(uint32_t offset) const { return shape_[offset]; }
    T* GetDataPtr() const { return data_; }

    GlobalTensor<T> GetDataObj() const {
        uint64_t size = 1;
        for (uint64_t axis = 0; axis < rank_; ++axis) size *= shape_[axis];
        GlobalTensor<T> tensor;
        tensor.SetGlobalBuffer(data_, size);
        return tensor;
    }

private:
    friend class ListTensorDesc;

    uint64_t rank_ = 0, index_ = 0;
    uint64_t* shape_ = nullptr;
    T* data_ = nullptr;
};

class ListTensorDesc {
public:
    ListTensorDesc() {}
    ListTensorDesc(void* data, uint32_t = UINT32_MAX, uint32_t = UINT32_MAX) { Init(data); }

    void Init(void* data, uint32_t = UINT32_MAX, uint32_t = UINT32_MAX) {
        words_ = static_cast<uint64_t*>(data);
    }

    // The first tensor's word has the length of the list in place of its index.
    uint32_t GetSize() const { return words_[0] > sizeof(uint64_t) ? words_[1] >> 32 : 0; }

    template <class T>
    T* GetDataPtr(uint32_t index) const {
        return reinterpret_cast<T*>(words_[words_[0] / sizeof(uint64_t) + index]);
    }

    template <class T>
    void GetDesc(TensorDesc<T>& desc, uint32_t index) const {
        const uint64_t* entry = words_ + 1 + index * ((words_[0] / sizeof(uint64_t) - 1) / GetSize());
        desc.rank_ = static_cast<uint32_t>(entry[0]);
        desc.index_ = index;
        desc.data_ = GetDataPtr<T>(index);
        for (uint64_t axis = 0; axis < desc.rank_; ++axis) desc.shape_[axis] = entry[1 + axis];
    }

private:
    uint64_t* words_ = nullptr;
};

}  // namespace AscendC
