// Printing and assertions. What a kernel prints goes to standard error.
#pragma once

#include "npu_farm/tensors.h"

namespace npu_farm {

template <class T>
Printed printed(const T& value) {
    if constexpr (std::is_convertible_v<T, const char*>) {
        const char* text = value;
        return {reinterpret_cast<int64_t>(text), 0, text};
    } else if constexpr (std::is_pointer_v<T>) {
        return {reinterpret_cast<int64_t>(value)};
    } else {
        return {static_cast<int64_t>(value), static_cast<double>(value)};
    }
}

template <class... Args>
[[noreturn]] void assertion_failed(const char* condition, const char* format = "", const Args&... args) {
    print(format, {printed(args)...});
    fail_assertion(condition);
}

}  // namespace npu_farm

// At global scope, so that `printf` and `AscendC::printf` are one function.
template <class... Args>
void printf(const char* fmt, Args&&... args) {
    npu_farm::print(fmt, {npu_farm::printed(args)...});
}

namespace AscendC {

using ::printf;

template <class... Args>
void PRINTF(const char* fmt, Args&&... args) {
    npu_farm::print(fmt, {npu_farm::printed(args)...});
}

#define NPU_FARM_DUMP(Kind)                                                                             \
    template <class T>                                                                                  \
    void DumpTensor(const Kind<T>& tensor, uint32_t desc, uint32_t dumpSize,                            \
                    const ShapeInfo& shapeInfo = {}) {                                                  \
        npu_farm::dump(tensor.place, desc, dumpSize,                                                    \
                       shapeInfo.shapeDim ? shapeInfo.shape[shapeInfo.shapeDim - 1] : 0);               \
    }                                                                                                   \
    template <class T>                                                                                  \
    void DumpAccChkPoint(const Kind<T>& tensor, uint32_t index, uint32_t countOff, uint32_t dumpSize) { \
        DumpTensor(tensor[countOff], index, dumpSize);                                                  \
    }
NPU_FARM_DUMP(LocalTensor)
NPU_FARM_DUMP(GlobalTensor)

[[noreturn]] inline void Trap() { npu_farm::fail_assertion("Trap()"); }

inline void PrintTimeStamp(uint32_t descId) { PRINTF("PrintTimeStamp: desc_id=%u\n", descId); }
inline void MetricsProfStart() {}
inline void MetricsProfStop() {}

}  // namespace AscendC

#define ascendc_assert(condition, ...) \
    ((condition) ? void() : ::npu_farm::assertion_failed(#condition __VA_OPT__(, ) __VA_ARGS__))
#undef assert
#define assert(...) ascendc_assert(__VA_ARGS__)

// These exist only in Huawei's CPU debugger. A kernel that is built for the chip never evaluates them.
#define ASSERT(...)
#define ASCENDC_ASSERT(...)
#define ASCENDC_DEBUG_ASSERT(...)
#define KERNEL_LOG(...)
