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

#define REGIST_MATMUL_OBJ(...) ::npu_farm::note_core_type_test()

enum class CubeFormat { ND, NZ, ZN, ZZ, NN, ND_ALIGN, SCALAR, VECTOR };
enum class LayoutMode { NONE, NORMAL, BSNGD, SBNGD, BNGS1S2 };
enum class BatchMode { NONE, BATCH_LESS_THAN_L1, BATCH_LARGE_THAN_L1, SINGLE_LARGE_THAN_L1 };
enum class IterateOrder { ORDER_M, ORDER_N, UNDEF };
enum class ScheduleType { INNER_PRODUCT, OUTER_PRODUCT };
enum QuantMode_t { NoQuant, F322F16, F322BF16, DEQF16, VDEQF16, QF322B8_PRE, VQF322B8_PRE, REQ8, VREQ8 };

struct MatmulConfig {
    bool doNorm = false, doBasicBlock = false, doMultiDataLoad = false, intrinsicsCheck = false;
    bool enUnitFlag = false, enableInit = true, enableSetBias = true, isA2B2Shared = false;
    uint32_t basicM = 0, basicN = 0, basicK = 0, singleCoreM = 0, singleCoreN = 0, singleCoreK = 0;
};
inline constexpr MatmulConfig CFG_NORM, CFG_MDL, CFG_IBSHARE_NORM;

#define NPU_FARM_MATMUL_CONFIG(Name)         \
    template <class... Args>                 \
    constexpr MatmulConfig Name(Args&&...) { \
        return {};                           \
    }
NPU_FARM_MATMUL_CONFIG(GetBasicConfig)
NPU_FARM_MATMUL_CONFIG(GetIBShareNormConfig)
NPU_FARM_MATMUL_CONFIG(GetMDLConfig)
NPU_FARM_MATMUL_CONFIG(GetNormalConfig)
NPU_FARM_MATMUL_CONFIG(GetSpecialMDLConfig)

enum class MatmulConfigMode { CONFIG_NORM, CONFIG_MDL, CONFIG_SPECIALMDL, CONFIG_IBSHARE };

template <MatmulConfigMode mode, class... Args>
constexpr MatmulConfig GetMMConfig(Args&&...) {
    return {};
}

// Takes any list of options in braces.
struct MatmulShapeParams {
    template <class... Args>
    constexpr MatmulShapeParams(Args...) {}
};
using MatmulBatchParams = MatmulShapeParams;
using MatmulFuncParams = MatmulShapeParams;
using MatmulQuantParams = MatmulShapeParams;

namespace AscendC {

using ::CubeFormat, ::LayoutMode;

template <TPosition position, CubeFormat layout, class Type, bool isTransposed = false,
          LayoutMode mode = LayoutMode::NONE, bool isShared = false>
struct MatmulType {
    using T = Type;
    static constexpr TPosition pos = position;
    static constexpr CubeFormat format = layout;
    static constexpr bool isTrans = isTransposed;
};

#define NPU_FARM_MATMUL_METHOD(Result, Name)  \
    template <auto... options, class... Args> \
    Result Name(Args&&...) {                  \
        npu_farm::unsupported("Matmul");      \
    }

template <class A, class B, class C, class Bias = C, const auto& config = CFG_NORM, class... Policies>
struct Matmul {
    NPU_FARM_MATMUL_METHOD(bool, Iterate)
    NPU_FARM_MATMUL_METHOD(LocalTensor<typename C::T>, GetTensorC)
    NPU_FARM_MATMUL_METHOD(void, ClearBias)
    NPU_FARM_MATMUL_METHOD(void, DisableBias)
    NPU_FARM_MATMUL_METHOD(void, End)
    NPU_FARM_MATMUL_METHOD(void, Init)
    NPU_FARM_MATMUL_METHOD(void, IterateAll)
    NPU_FARM_MATMUL_METHOD(void, IterateBatch)
    NPU_FARM_MATMUL_METHOD(void, IterateNBatch)
    NPU_FARM_MATMUL_METHOD(void, SetBatchNum)
    NPU_FARM_MATMUL_METHOD(void, SetBias)
    NPU_FARM_MATMUL_METHOD(void, SetHF32)
    NPU_FARM_MATMUL_METHOD(void, SetLocalWorkspace)
    NPU_FARM_MATMUL_METHOD(void, SetOrgShape)
    NPU_FARM_MATMUL_METHOD(void, SetQuantScalar)
    NPU_FARM_MATMUL_METHOD(void, SetQuantVector)
    NPU_FARM_MATMUL_METHOD(void, SetSelfDefineData)
    NPU_FARM_MATMUL_METHOD(void, SetSingleShape)
    NPU_FARM_MATMUL_METHOD(void, SetSubBlockIdx)
    NPU_FARM_MATMUL_METHOD(void, SetTail)
    NPU_FARM_MATMUL_METHOD(void, SetTensorA)
    NPU_FARM_MATMUL_METHOD(void, SetTensorB)
    NPU_FARM_MATMUL_METHOD(void, SetUserDefInfo)
    NPU_FARM_MATMUL_METHOD(void, SetWorkspace)
    NPU_FARM_MATMUL_METHOD(void, WaitIterateAll)
    NPU_FARM_MATMUL_METHOD(void, WaitIterateBatch)
};

template <class A, class B, class C, class Bias = C, const auto& config = CFG_NORM, class... Policies>
using MatmulImpl = Matmul<A, B, C, Bias, config, Policies...>;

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

namespace matmul {
using namespace AscendC;
}
