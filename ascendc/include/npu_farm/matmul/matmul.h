// The Matmul class is only declared: a call that is reached ends the launch as unsupported.
#pragma once

#include "npu_farm/matmul/config.h"

#define REGIST_MATMUL_OBJ(...) ::npu_farm::unsupported("Matmul")

namespace AscendC {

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

}  // namespace AscendC

namespace matmul {
using namespace AscendC;
}
