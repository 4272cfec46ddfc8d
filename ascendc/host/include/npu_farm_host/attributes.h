// The attributes of a call.
#pragma once

#include <cstdint>
#include <vector>

namespace gert {

struct ContinuousVector {
    std::vector<int64_t> storage;  // the items, packed; int64_t aligns them all
    size_t size = 0;
    size_t GetSize() const { return size; }
    size_t GetCapacity() const { return size; }
    const void* GetData() const { return storage.data(); }
    void* MutableData() { return storage.data(); }
};

template <typename T>
struct TypedContinuousVector : ContinuousVector {
    const T* GetData() const { return static_cast<const T*>(ContinuousVector::GetData()); }
    T* MutableData() { return static_cast<T*>(ContinuousVector::MutableData()); }
};

struct ContinuousVectorVector {
    std::vector<ContinuousVector> rows;
    size_t GetSize() const { return rows.size(); }
    const ContinuousVector* Get(size_t index) const { return index < rows.size() ? &rows[index] : nullptr; }
};

struct RuntimeAttrs {
    std::vector<const void*> values;

    template <typename T>
    const T* GetAttrPointer(size_t index) const {
        return index < values.size() ? static_cast<const T*>(values[index]) : nullptr;
    }
    size_t GetAttrNum() const { return values.size(); }
    const int64_t* GetInt(size_t index) const { return GetAttrPointer<int64_t>(index); }
    const float* GetFloat(size_t index) const { return GetAttrPointer<float>(index); }
    const bool* GetBool(size_t index) const { return GetAttrPointer<bool>(index); }
    const char* GetStr(size_t index) const { return GetAttrPointer<char>(index); }
    const TypedContinuousVector<int64_t>* GetListInt(size_t index) const {
        return GetAttrPointer<TypedContinuousVector<int64_t>>(index);
    }
    const TypedContinuousVector<float>* GetListFloat(size_t index) const {
        return GetAttrPointer<TypedContinuousVector<float>>(index);
    }
    const ContinuousVectorVector* GetListListInt(size_t index) const {
        return GetAttrPointer<ContinuousVectorVector>(index);
    }
};

}  // namespace gert
