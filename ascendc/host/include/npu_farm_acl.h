// AscendCL, the runtime's host API, for sources that launch their own kernels.
// An adapter passes the tensors, so a main() that manages the device compiles and is never called.
#pragma once

#include <cstdint>
#include <cstdio>
#include <iostream>
#include <vector>

using aclError = int;
using aclrtStream = void*;
using aclrtContext = void*;
using aclFloat16 = uint16_t;

constexpr aclError ACL_SUCCESS = 0;
constexpr aclError ACL_ERROR_NONE = 0;
enum aclrtMemMallocPolicy { ACL_MEM_MALLOC_HUGE_FIRST, ACL_MEM_MALLOC_HUGE_ONLY, ACL_MEM_MALLOC_NORMAL_ONLY };
enum aclrtMemcpyKind {
    ACL_MEMCPY_HOST_TO_HOST,
    ACL_MEMCPY_HOST_TO_DEVICE,
    ACL_MEMCPY_DEVICE_TO_HOST,
    ACL_MEMCPY_DEVICE_TO_DEVICE
};

// Launches have finished when they return, so there is nothing to wait for.
inline aclError aclrtSynchronizeStream(aclrtStream) { return ACL_SUCCESS; }
inline aclError aclrtSynchronizeDevice() { return ACL_SUCCESS; }
inline const char* aclGetRecentErrMsg() { return nullptr; }

#define NPU_FARM_NOT_SIMULATED(name)  \
    template <typename... Arguments>  \
    aclError name(Arguments&&...) {   \
        npu_farm::unsupported(#name); \
    }

NPU_FARM_NOT_SIMULATED(aclInit)
NPU_FARM_NOT_SIMULATED(aclFinalize)
NPU_FARM_NOT_SIMULATED(aclrtSetDevice)
NPU_FARM_NOT_SIMULATED(aclrtResetDevice)
NPU_FARM_NOT_SIMULATED(aclrtGetDevice)
NPU_FARM_NOT_SIMULATED(aclrtCreateStream)
NPU_FARM_NOT_SIMULATED(aclrtCreateContext)
NPU_FARM_NOT_SIMULATED(aclrtDestroyStream)
NPU_FARM_NOT_SIMULATED(aclrtDestroyContext)
NPU_FARM_NOT_SIMULATED(aclrtMalloc)
NPU_FARM_NOT_SIMULATED(aclrtMallocHost)
NPU_FARM_NOT_SIMULATED(aclrtFree)
NPU_FARM_NOT_SIMULATED(aclrtFreeHost)
NPU_FARM_NOT_SIMULATED(aclrtMemcpy)
NPU_FARM_NOT_SIMULATED(aclrtMemcpyAsync)
NPU_FARM_NOT_SIMULATED(aclrtMemset)
NPU_FARM_NOT_SIMULATED(aclrtMemsetAsync)

#undef NPU_FARM_NOT_SIMULATED
