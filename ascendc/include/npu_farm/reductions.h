// Sums, maxima and minima of a pair of lanes, a block, a repeat, or all the elements.
#pragma once

#include "npu_farm/masks.h"

namespace AscendC {

enum class ReduceType { SUM, MAX, MIN };
enum class ReduceOrder { ORDER_VALUE_INDEX, ORDER_INDEX_VALUE, ORDER_ONLY_VALUE, ORDER_ONLY_INDEX };

}  // namespace AscendC

namespace npu_farm {

constexpr Op op_of(AscendC::ReduceType type) {
    return type == AscendC::ReduceType::SUM ? Op::ADD : type == AscendC::ReduceType::MAX ? Op::MAX : Op::MIN;
}

}  // namespace npu_farm

namespace AscendC {

// A destination's repeat stride counts the results of one repeat.
#define NPU_FARM_PARTIAL_REDUCTIONS(Mask)                                                                  \
    template <ReduceType reduceType, class T, class U, bool isSetMask = true>                              \
    void ReduceRepeat(const LocalTensor<T>& dst, const LocalTensor<U>& src, Mask mask,                     \
                      const int32_t repeatTime, const int32_t dstRepStride, const int32_t srcBlkStride,    \
                      const int32_t srcRepStride, ReduceOrder order = ReduceOrder::ORDER_VALUE_INDEX) {    \
        using namespace npu_farm;                                                                          \
        reduce_repeats(op_of(reduceType), repeated(mask, repeatTime, isSetMask),                           \
                       strided(dst, 1, dstRepStride), strided(src, srcBlkStride, srcRepStride),            \
                       reduceType == ReduceType::SUM ? Extreme::ONLY_VALUE : static_cast<Extreme>(order)); \
    }                                                                                                      \
    NPU_FARM_GROUP_REDUCTION(Mask, ReduceDataBlock, REDUCE_BLOCKS)                                         \
    NPU_FARM_GROUP_REDUCTION(Mask, ReducePairElem, REDUCE_PAIRS)
#define NPU_FARM_GROUP_REDUCTION(Mask, Name, grouping)                                                   \
    template <ReduceType reduceType, class T, class U, bool isSetMask = true>                            \
    void Name(const LocalTensor<T>& dst, const LocalTensor<U>& src, Mask mask, const int32_t repeatTime, \
              const int32_t dstRepStride, const int32_t srcBlkStride, const int32_t srcRepStride) {      \
        using namespace npu_farm;                                                                        \
        reduce_groups(Op::grouping, op_of(reduceType), repeated(mask, repeatTime, isSetMask),            \
                      strided(dst, 1, dstRepStride), strided(src, srcBlkStride, srcRepStride));          \
    }

// The earlier names. Those for blocks and pairs take the repeats before the mask.
#define NPU_FARM_WHOLE_REDUCTION(Mask, Name, type)                                                       \
    template <class T, bool isSetMask = true>                                                            \
    void Name(const LocalTensor<T>& dst, const LocalTensor<T>& src, Mask mask, const int32_t repeatTime, \
              const int32_t dstRepStride, const int32_t srcBlkStride, const int32_t srcRepStride,        \
              ReduceOrder order = ReduceOrder::ORDER_VALUE_INDEX) {                                      \
        ReduceRepeat<ReduceType::type, T, T, isSetMask>(dst, src, mask, repeatTime, dstRepStride,        \
                                                        srcBlkStride, srcRepStride, order);              \
    }
#define NPU_FARM_RENAMED_REDUCTION(Mask, Name, Present, type)                                              \
    template <class T, bool isSetMask = true>                                                              \
    void Name(const LocalTensor<T>& dst, const LocalTensor<T>& src, const int32_t repeatTime, Mask mask,   \
              const int32_t dstRepStride, const int32_t srcBlkStride, const int32_t srcRepStride) {        \
        Present<ReduceType::type, T, T, isSetMask>(dst, src, mask, repeatTime, dstRepStride, srcBlkStride, \
                                                   srcRepStride);                                          \
    }

// The simulator needs no temporary buffer, so that operand is left alone.
#define NPU_FARM_FULL_REDUCTION(Mask, Name, op)                                                       \
    template <class T>                                                                                \
    void Name(const LocalTensor<T>& dst, const LocalTensor<T>& src, const LocalTensor<T>&, Mask mask, \
              const int32_t repeatTime, const int32_t srcRepStride, bool calIndex = false) {          \
        npu_farm::reduce_all(npu_farm::Op::op, npu_farm::repeated(mask, repeatTime), dst.place,       \
                             npu_farm::strided(src, 1, srcRepStride), calIndex);                      \
    }

#define NPU_FARM_REDUCTIONS(Mask)                                          \
    NPU_FARM_PARTIAL_REDUCTIONS(Mask)                                      \
    NPU_FARM_WHOLE_REDUCTION(Mask, WholeReduceSum, SUM)                    \
    NPU_FARM_WHOLE_REDUCTION(Mask, WholeReduceMax, MAX)                    \
    NPU_FARM_WHOLE_REDUCTION(Mask, WholeReduceMin, MIN)                    \
    NPU_FARM_RENAMED_REDUCTION(Mask, BlockReduceSum, ReduceDataBlock, SUM) \
    NPU_FARM_RENAMED_REDUCTION(Mask, BlockReduceMax, ReduceDataBlock, MAX) \
    NPU_FARM_RENAMED_REDUCTION(Mask, BlockReduceMin, ReduceDataBlock, MIN) \
    NPU_FARM_RENAMED_REDUCTION(Mask, PairReduceSum, ReducePairElem, SUM)   \
    NPU_FARM_FULL_REDUCTION(Mask, ReduceSum, ADD)                          \
    NPU_FARM_FULL_REDUCTION(Mask, ReduceMax, MAX)                          \
    NPU_FARM_FULL_REDUCTION(Mask, ReduceMin, MIN)
NPU_FARM_REDUCTIONS(int32_t)
NPU_FARM_REDUCTIONS(const uint64_t*)

template <class T, bool isSetMask = true>
void RepeatReduceSum(const LocalTensor<T>& dst, const LocalTensor<T>& src, const int32_t repeatTime,
                     const int32_t mask, const int32_t /* dstBlkStride */, const int32_t srcBlkStride,
                     const int32_t dstRepStride, const int32_t srcRepStride) {
    WholeReduceSum<T, isSetMask>(dst, src, mask, repeatTime, dstRepStride, srcBlkStride, srcRepStride);
}

template <class T, bool isSetMask = true>
void ReduceSum(const LocalTensor<T>& dst, const LocalTensor<T>& src, const LocalTensor<T>&,
               const int32_t count) {
    npu_farm::reduce_all(npu_farm::Op::ADD, npu_farm::counted(count, isSetMask), dst.place, src.place, false);
}

template <class T>
void ReduceMax(const LocalTensor<T>& dst, const LocalTensor<T>& src, const LocalTensor<T>&,
               const int32_t count, bool calIndex = false) {
    npu_farm::reduce_all(npu_farm::Op::MAX, npu_farm::counted(count), dst.place, src.place, calIndex);
}

template <class T>
void ReduceMin(const LocalTensor<T>& dst, const LocalTensor<T>& src, const LocalTensor<T>&,
               const int32_t count, bool calIndex = false) {
    npu_farm::reduce_all(npu_farm::Op::MIN, npu_farm::counted(count), dst.place, src.place, calIndex);
}

// The registers that keep the last reduction's result.

template <class T>
T GetReduceRepeatSumSpr() {
    T sum;
    npu_farm::read_reduction(npu_farm::dtype_of<T>, &sum);
    return sum;
}

template <class T>
T GetAccVal() {
    return GetReduceRepeatSumSpr<T>();
}

inline int64_t GetAccVal() { return GetReduceRepeatSumSpr<uint32_t>(); }

template <class T>
void GetReduceRepeatMaxMinSpr(T& maxMinValue, T& maxMinIndex) {
    npu_farm::read_reduction(npu_farm::dtype_of<T>, &maxMinValue, &maxMinIndex);
}

template <class T>
void GetReduceMaxMinCount(T& maxMinValue, T& maxMinIndex) {
    GetReduceRepeatMaxMinSpr(maxMinValue, maxMinIndex);
}

template <class T>
void GetReduceMaxMinCount(T& maxMinValue) {
    T index;
    GetReduceRepeatMaxMinSpr(maxMinValue, index);
}

}  // namespace AscendC
