// Sorting, largest first. A sorted element takes eight bytes: its score, then its index.
#pragma once

#include "npu_farm/tensors.h"

namespace AscendC {

template <class T>
struct MrgSortSrcList {
    MrgSortSrcList() {}
    MrgSortSrcList(const LocalTensor<T>& first, const LocalTensor<T>& second, const LocalTensor<T>& third,
                   const LocalTensor<T>& fourth)
        : src1(first), src2(second), src3(third), src4(fourth) {}

    LocalTensor<T> src1, src2, src3, src4;
};

struct MrgSort4Info {
    MrgSort4Info() {}
    MrgSort4Info(const uint16_t lengths[MRG_SORT_ELEMENT_LEN], const bool stops, const uint16_t valid,
                 const uint16_t repeats)
        : elementLengths{lengths[0], lengths[1], lengths[2], lengths[3]},
          ifExhaustedSuspension(stops),
          validBit(valid),
          repeatTimes(repeats) {}

    uint16_t elementLengths[MRG_SORT_ELEMENT_LEN] = {};
    bool ifExhaustedSuspension = false;
    uint16_t validBit = 0;
    uint8_t repeatTimes = 1;
};

template <class T>
void Sort32(const LocalTensor<T>& dst, const LocalTensor<T>& src0, const LocalTensor<uint32_t>& src1,
            const int32_t repeatTime) {
    npu_farm::sort(dst.place, src0.place, src1.place, repeatTime, false);
}

template <class T, bool isFullSort>
void Sort(const LocalTensor<T>& dst, const LocalTensor<T>& concat, const LocalTensor<uint32_t>& index,
          const LocalTensor<T>&, const int32_t repeatTime) {
    npu_farm::sort(dst.place, concat.place, index.place, repeatTime, isFullSort);
}

template <class T>
void MrgSort(const LocalTensor<T>& dst, const MrgSortSrcList<T>& src, const MrgSort4Info& params) {
    const npu_farm::Operand lists[] = {src.src1.place, src.src2.place, src.src3.place, src.src4.place};
    npu_farm::merge(dst.place, lists, params.elementLengths, params.validBit, params.repeatTimes,
                    params.ifExhaustedSuspension);
}

inline void GetMrgSortResult(uint16_t& mrgSortList1, uint16_t& mrgSortList2, uint16_t& mrgSortList3,
                             uint16_t& mrgSortList4) {
    uint16_t counts[MRG_SORT_ELEMENT_LEN];
    npu_farm::read_merged_counts(counts);
    mrgSortList1 = counts[0];
    mrgSortList2 = counts[1];
    mrgSortList3 = counts[2];
    mrgSortList4 = counts[3];
}

template <class T, bool isExhaustedSuspension = false>
void MrgSort(const LocalTensor<T>& dst, const MrgSortSrcList<T>& sortList, const uint16_t elementCountList[4],
             uint32_t sortedNum[4], uint16_t validBit, const int32_t repeatTime) {
    MrgSort(dst, sortList, MrgSort4Info(elementCountList, isExhaustedSuspension, validBit, repeatTime));
    if (!isExhaustedSuspension) return;
    uint16_t counts[MRG_SORT_ELEMENT_LEN];
    npu_farm::read_merged_counts(counts);
    for (int i = 0; i < MRG_SORT_ELEMENT_LEN; ++i) sortedNum[i] = counts[i];
}

// The 910B sorts scores as they lie, so there is nothing to prepare.
template <class T>
void Concat(LocalTensor<T>& concat, const LocalTensor<T>& src, const LocalTensor<T>&, const int32_t) {
    concat = src;
}

template <class T>
void Extract(const LocalTensor<T>& dstValue, const LocalTensor<uint32_t>& dstIndex,
             const LocalTensor<T>& sorted, const int32_t repeatTime) {
    npu_farm::extract(dstValue.place, dstIndex.place, sorted.place, repeatTime * 32);
}

template <class T>
uint32_t GetSortLen(const uint32_t elemCount) {
    return elemCount * (8 / sizeof(T));
}

template <class T>
uint32_t GetSortOffset(const uint32_t elemOffset) {
    return GetSortLen<T>(elemOffset);
}

}  // namespace AscendC
