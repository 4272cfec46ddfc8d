// Shapes, and the tensors that host code is shown.
#pragma once

#include <algorithm>
#include <initializer_list>
#include <limits>

#include "types.h"

namespace gert {

class Shape {
public:
    static constexpr size_t kMaxDimNum = 25;
    static constexpr int64_t kInvalidDimValue = std::numeric_limits<int64_t>::min();

    Shape() = default;
    Shape(const std::initializer_list<int64_t>& dims) {
        for (int64_t dim : dims) AppendDim(dim);
    }
    bool operator==(const Shape& other) const {
        return std::equal(dims_, dims_ + rank_, other.dims_, other.dims_ + other.rank_);
    }
    bool operator!=(const Shape& other) const { return !(*this == other); }
    const int64_t& operator[](size_t axis) const { return dims_[axis]; }
    int64_t& operator[](size_t axis) { return dims_[axis]; }

    int64_t GetShapeSize() const {
        int64_t size = 1;
        for (size_t axis = 0; axis < rank_; ++axis) size *= dims_[axis];
        return size;
    }
    bool IsScalar() const { return rank_ == 0; }
    void SetScalar() { rank_ = 0; }
    size_t GetDimNum() const { return rank_; }
    void SetDimNum(size_t rank) { rank_ = rank; }
    int64_t GetDim(size_t axis) const { return axis < kMaxDimNum ? dims_[axis] : kInvalidDimValue; }
    void SetDim(size_t axis, int64_t extent) {
        if (axis >= kMaxDimNum) return;
        dims_[axis] = extent;
        rank_ = std::max(rank_, axis + 1);
    }
    Shape& AppendDim(int64_t extent) {
        SetDim(rank_, extent);
        return *this;
    }

private:
    size_t rank_ = 0;
    int64_t dims_[kMaxDimNum] = {};
};

struct Stride : Shape {
    int64_t GetStride(size_t axis) const { return GetDim(axis); }
};

class StorageShape {
public:
    StorageShape() = default;
    StorageShape(const std::initializer_list<int64_t>& origin, const std::initializer_list<int64_t>& storage)
        : origin_(origin), storage_(storage) {}
    const Shape& GetOriginShape() const { return origin_; }
    const Shape& GetStorageShape() const { return storage_; }
    const Shape& GetShape() const { return origin_; }
    Shape& MutableOriginShape() { return origin_; }
    Shape& MutableStorageShape() { return storage_; }
    bool operator==(const StorageShape& other) const {
        return origin_ == other.origin_ && storage_ == other.storage_;
    }
    bool operator!=(const StorageShape& other) const { return !(*this == other); }

private:
    Shape origin_, storage_;
};

struct StorageFormat {
    ge::Format format = ge::FORMAT_ND;
    ge::Format GetOriginFormat() const {
        if (format == ge::FORMAT_NDC1HWC0 || format == ge::FORMAT_FRACTAL_Z_3D) return ge::FORMAT_NCDHW;
        if (format == ge::FORMAT_NC1HWC0 || format == ge::FORMAT_FRACTAL_Z) return ge::FORMAT_NCHW;
        return format == ge::FORMAT_FRACTAL_NZ ? ge::FORMAT_ND : format;
    }
    ge::Format GetStorageFormat() const { return format; }
};

struct CompileTimeTensorDesc {
    ge::DataType dtype = ge::DT_UNDEFINED;
    StorageFormat format;
    ge::DataType GetDataType() const { return dtype; }
    const StorageFormat& GetFormat() const { return format; }
    ge::Format GetOriginFormat() const { return format.GetOriginFormat(); }
    ge::Format GetStorageFormat() const { return format.GetStorageFormat(); }
};

enum TensorPlacement { kOnDeviceHbm, kOnHost, kFollowing };
struct TensorPlacementUtils {
    static bool IsOnHost(TensorPlacement placement) { return placement != kOnDeviceHbm; }
    static bool IsOnDevice(TensorPlacement placement) { return placement == kOnDeviceHbm; }
};

struct Tensor : CompileTimeTensorDesc {
    StorageShape shape;
    const void* values = nullptr;  // only where the operator says that it depends on them
    const StorageShape& GetShape() const { return shape; }
    const Shape& GetOriginShape() const { return shape.GetOriginShape(); }
    const Shape& GetStorageShape() const { return shape.GetStorageShape(); }
    int64_t GetShapeSize() const { return GetStorageShape().GetShapeSize(); }
    size_t GetSize() const { return static_cast<size_t>(ge::GetSizeInBytes(GetShapeSize(), dtype)); }
    TensorPlacement GetPlacement() const { return values ? kOnHost : kOnDeviceHbm; }
    const void* GetAddr() const { return values; }
    template <typename T>
    const T* GetData() const {
        return static_cast<const T*>(values);
    }
};

template <typename T>
class Range {
public:
    Range(T* min = nullptr, T* max = nullptr) : min_(min), max_(max) {}
    T* GetMin() const { return min_; }
    T* GetMax() const { return max_; }
    void SetMin(T* min) { min_ = min; }
    void SetMax(T* max) { max_ = max; }

private:
    T *min_, *max_;
};

}  // namespace gert

namespace ge {

// The graph's shape, which the tiling helpers of high-level functions take.
class Shape {
public:
    Shape() = default;
    explicit Shape(const std::vector<int64_t>& dims) : dims_(dims) {}
    size_t GetDimNum() const { return dims_.size(); }
    int64_t GetDim(size_t axis) const { return axis < dims_.size() ? dims_[axis] : 0; }
    std::vector<int64_t> GetDims() const { return dims_; }
    graphStatus SetDim(size_t axis, int64_t extent) {
        if (axis >= dims_.size()) return GRAPH_FAILED;
        dims_[axis] = extent;
        return GRAPH_SUCCESS;
    }
    int64_t GetShapeSize() const {
        int64_t size = dims_.empty() ? 0 : 1;
        for (int64_t extent : dims_) size *= extent;
        return size;
    }

private:
    std::vector<int64_t> dims_;
};

}  // namespace ge
