// The cube is not simulated for C++ kernels. Its API is declared so that a kernel compiles if it has the cube
// in a branch that is not taken, and a call that is reached ends the launch as unsupported.
#pragma once

#include "kernel_tiling/kernel_tiling.h"
#include "npu_farm/copies.h"

#define NPU_FARM_UNSUPPORTED(Name)            \
    template <class... Types, class... Args>  \
    void Name(Args&&...) {                    \
        npu_farm::unsupported(#Name);         \
    }                                         \
    template <auto... options, class... Args> \
    requires(sizeof...(options) > 0) void Name(Args&&...) { npu_farm::unsupported(#Name); }

enum QuantMode_t { NoQuant, F322F16, F322BF16, DEQF16, VDEQF16, QF322B8_PRE, VQF322B8_PRE, REQ8, VREQ8 };

namespace AscendC {

struct LoadData2DParams {
    uint16_t startIndex = 0, repeatTimes = 0, srcStride = 0, sid = 0, dstGap = 0;
    bool ifTranspose = false;
    uint8_t addrMode = 0;
};
using LoadData2dParams = LoadData2DParams;

struct LoadData2dTransposeParams {
    uint16_t startIndex = 0, repeatTimes = 0, srcStride = 0, dstGap = 0, dstFracGap = 0, addrMode = 0;
};

struct MmadParams {
    uint16_t m = 0, n = 0, k = 0, unitFlag = 0;
    bool cmatrixSource = false, cmatrixInitVal = true, isBias = false, kDirectionAlign = false;
};

struct FixpipeParamsV220 {
    uint16_t nSize = 0, mSize = 0, srcStride = 0;
    uint32_t dstStride = 0;
    bool reluEn = false;
    QuantMode_t quantPre = NoQuant;
    uint64_t deqScalar = 0;
    uint16_t ndNum = 1, srcNdStride = 0, dstNdStride = 0, unitFlag = 0;
    bool isChannelSplit = false;
};

enum class CO2Layout : uint8_t { NZ, ROW_MAJOR };
struct FixpipeConfig {
    CO2Layout format;
};
inline constexpr FixpipeConfig CFG_NZ = {CO2Layout::NZ}, CFG_ROW_MAJOR = {CO2Layout::ROW_MAJOR};

template <class T, class U, const FixpipeConfig& config = CFG_ROW_MAJOR, class... Args>
void Fixpipe(const GlobalTensor<T>&, const LocalTensor<U>&, const Args&...) {
    npu_farm::unsupported("Fixpipe");
}

NPU_FARM_UNSUPPORTED(InitConstValue)
NPU_FARM_UNSUPPORTED(LoadData)
NPU_FARM_UNSUPPORTED(LoadDataWithTranspose)
NPU_FARM_UNSUPPORTED(Mmad)
NPU_FARM_UNSUPPORTED(SetFixPipeConfig)
NPU_FARM_UNSUPPORTED(SetFixpipeNz2ndFlag)
NPU_FARM_UNSUPPORTED(SetFixpipePreQuantFlag)
NPU_FARM_UNSUPPORTED(SetFmatrix)
NPU_FARM_UNSUPPORTED(SetLoadDataPaddingValue)
NPU_FARM_UNSUPPORTED(SetHF32Mode)
NPU_FARM_UNSUPPORTED(SetHF32TransMode)
NPU_FARM_UNSUPPORTED(SetMMLayoutTransform)

}  // namespace AscendC
