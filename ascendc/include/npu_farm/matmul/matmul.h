// The Matmul class. Its methods here only give their arguments types.
#pragma once

#include "npu_farm/matmul/object.h"

namespace AscendC {

template <auto copyOut = nullptr, auto copyA = nullptr, auto copyB = nullptr>
struct MatmulCallBackFunc {
    static constexpr bool is_used =
        !(std::is_null_pointer_v<decltype(copyOut)> && std::is_null_pointer_v<decltype(copyA)> &&
          std::is_null_pointer_v<decltype(copyB)>);
};

struct DataCopyOutParams {
    uint16_t cBurstNum = 0, burstLen = 0, srcStride = 0;
    uint32_t dstStride = 0;
    uint16_t oriNSize = 0;
    bool enUnitFlag = false;
    uint64_t quantScalar = 0, cbufWorkspaceAddr = 0;
};

namespace Impl::Detail {
#define NPU_FARM_POLICY(Name, blocks)                                              \
    template <const auto& config, class...>                                        \
    struct Name {                                                                  \
        static constexpr npu_farm::Triangle triangle = npu_farm::Triangle::blocks; \
    };
NPU_FARM_POLICY(MatmulPolicy, BOTH)
NPU_FARM_POLICY(NBuffer33MatmulPolicy, BOTH)
NPU_FARM_POLICY(TrianUpperMatmulPolicy, UPPER)
NPU_FARM_POLICY(TrianLowerMatmulPolicy, LOWER)
#undef NPU_FARM_POLICY
}  // namespace Impl::Detail

template <TPosition POSITION, TPosition INDEX_POSITION, CubeFormat FORMAT, class TYPE, bool ISTRANS = false,
          LayoutMode LAYOUT = LayoutMode::NONE, bool IBSHARE = false>
struct SparseMatmulType : MatmulType<POSITION, FORMAT, TYPE, ISTRANS, LAYOUT, IBSHARE> {};

#define MATMUL_POLICY_DEFAULT_OF(DEFAULT)     \
    template <const auto& = MM_CFG, class...> \
    class MATMUL_POLICY = AscendC::Impl::Detail::DEFAULT

template <class A_TYPE, class B_TYPE, class C_TYPE, class BIAS_TYPE = C_TYPE, const auto& MM_CFG = CFG_NORM,
          class MM_CB = MatmulCallBackFunc<>, MATMUL_POLICY_DEFAULT_OF(MatmulPolicy)>
class MatmulImpl : public npu_farm::MatmulObject {
    using SrcAT = typename A_TYPE::T;
    using SrcBT = typename B_TYPE::T;
    using DstT = typename C_TYPE::T;
    using BiasT = typename BIAS_TYPE::T;
    using Action = npu_farm::MatmulAction;

    template <class Type>
    static constexpr npu_farm::MatmulKind::Matrix matrix = {Type::format, Type::layout,
                                                            Type::pos != TPosition::GM, Type::isTrans};
    static constexpr MatmulConfig config = ToMatmulConfig(MM_CFG);
    static constexpr npu_farm::MatmulKind kind = {matrix<A_TYPE>,
                                                  matrix<B_TYPE>,
                                                  matrix<C_TYPE>,
                                                  npu_farm::dtype_of<DstT>,
                                                  std::is_same_v<SrcAT, int4b_t>,
                                                  MATMUL_POLICY<MM_CFG>::triangle,
                                                  MM_CB::is_used                  ? "MatmulCallBackFunc"
                                                  : !std::is_same_v<SrcAT, SrcBT> ? "a Matmul of two types"
                                                  : A_TYPE::ibShare && B_TYPE::ibShare
                                                      ? "a Matmul that shares both A and B"
                                                  : config.enableMixDualMaster  ? "enableMixDualMaster"
                                                  : config.isEnableChannelSplit ? "isEnableChannelSplit"
                                                                                : nullptr,
                                                  npu_farm::static_tiling_of(MM_CFG)};

public:
    MatmulImpl() : MatmulObject(kind) {}

    void SetTensorA(const GlobalTensor<SrcAT>& gm, bool isTransposeA = false) {
        set_factor(state_.a, gm, isTransposeA);
    }
    void SetTensorA(const LocalTensor<SrcAT>& left, bool isTransposeA = false) {
        set_factor(state_.a, left, isTransposeA);
    }
    void SetTensorB(const GlobalTensor<SrcBT>& gm, bool isTransposeB = false) {
        set_factor(state_.b, gm, isTransposeB);
    }
    void SetTensorB(const LocalTensor<SrcBT>& right, bool isTransposeB = false) {
        set_factor(state_.b, right, isTransposeB);
    }
    void SetBias(const GlobalTensor<BiasT>& bias) { set_row(state_.bias, bias); }
    void SetBias(const LocalTensor<BiasT>& bias) { set_row(state_.bias, bias); }
    void SetQuantVector(const GlobalTensor<uint64_t>& scales) { set_row(state_.scales, scales); }
    void SetQuantVector(const LocalTensor<uint64_t>& scales) { set_row(state_.scales, scales); }

    template <class T>
    void SetWorkspace(const GlobalTensor<T>& addr) {
        set_workspace(addr.place);
    }
    template <class T>
    void SetWorkspace(const T* addr, int) {
        set_workspace({reinterpret_cast<uint64_t>(addr), npu_farm::Operand::BY_ADDRESS});
    }

    template <bool sync = true>
    bool Iterate(bool enPartialSum = false) {
        return act(Action::ITERATE, {.is_sync = sync, .accumulates = enPartialSum});
    }
    template <bool sync = true, class T>
    bool Iterate(bool enPartialSum, const LocalTensor<T>& localCmatrix) {
        return act(Action::ITERATE, {.is_sync = sync, .accumulates = enPartialSum}, nullptr, &localCmatrix);
    }

    template <bool sync = true, bool doPad = false>
    void GetTensorC(const LocalTensor<DstT>& c, uint8_t = 0, bool enSequentialWrite = false, uint32_t = 0,
                    uint32_t = 0, uint32_t = 0, uint32_t = 0) {
        act(Action::GET_BLOCK, {.is_sync = sync, .is_sequential = enSequentialWrite}, nullptr, &c);
    }
    template <bool sync = true>
    void GetTensorC(const GlobalTensor<DstT>& gm, uint8_t enAtomic = 0, bool enSequentialWrite = false) {
        act(Action::GET_BLOCK, {.is_sync = sync, .is_sequential = enSequentialWrite, .atomic = enAtomic},
            &gm);
    }
    template <bool sync = true>
    void GetTensorC(const GlobalTensor<DstT>& gm, const LocalTensor<DstT>& c, uint8_t enAtomic = 0,
                    bool enSequentialWrite = false) {
        act(Action::GET_BLOCK, {.is_sync = sync, .is_sequential = enSequentialWrite, .atomic = enAtomic}, &gm,
            &c);
    }
    template <bool sync = true>
    GlobalTensor<DstT> GetTensorC(uint8_t = 0, bool = false) {
        return result_at(act(Action::GET_BLOCK, {.is_sync = sync}));
    }
    void AsyncGetTensorC(const LocalTensor<DstT>& c) { GetTensorC<false>(c); }

    // The documentation says that enSequentialWrite is not supported here, and kernels rely on its having no
    // effect.
    template <bool sync = true>
    void IterateAll(const GlobalTensor<DstT>& gm, uint8_t enAtomic = 0, bool = false,
                    bool waitIterateAll = false, bool fakeMsg = false) {
        act(Action::ITERATE_ALL,
            {.is_sync = sync, .will_wait = waitIterateAll, .atomic = enAtomic, .count = !fakeMsg}, &gm);
    }
    template <bool sync = true>
    void IterateAll(const LocalTensor<DstT>& c, uint8_t = 0) {
        act(Action::ITERATE_ALL, {.is_sync = sync, .count = 1}, nullptr, &c);
    }

    // A vector core gives batchA and batchB first. A cube core gives enPartialSum and enAtomic there.
    template <bool sync = true, bool waitIterateBatch = false, class Target>
    void IterateBatch(const Target& c, uint32_t first, uint32_t second, bool, uint32_t matrixStrideA = 0,
                      uint32_t matrixStrideB = 0, uint32_t = 0, bool enPartialSum = false,
                      uint8_t enAtomic = 0) {
        iterate_batches({.is_sync = sync,
                         .will_wait = waitIterateBatch,
                         .accumulates = enPartialSum,
                         .atomic = enAtomic,
                         .count = 1,
                         .stride_a = matrixStrideA,
                         .stride_b = matrixStrideB},
                        c, first, second);
    }
    template <bool sync = true, bool waitIterateBatch = false>
    void IterateNBatch(uint32_t batchLoop, uint32_t batchA, uint32_t batchB, bool, uint32_t matrixStrideA = 0,
                       uint32_t matrixStrideB = 0, uint32_t = 0) {
        SetBatchNum(batchA, batchB);
        act(Action::ITERATE_BATCHES, {.is_sync = sync,
                                      .will_wait = waitIterateBatch,
                                      .count = batchLoop,
                                      .stride_a = matrixStrideA,
                                      .stride_b = matrixStrideB});
    }
    template <bool sync = true>
    GlobalTensor<DstT> GetBatchTensorC(uint32_t, uint32_t, bool = false) {
        return result_at(act(Action::GET_BATCH, {.is_sync = sync}));
    }
    template <bool sync = true>
    void GetBatchTensorC(const LocalTensor<DstT>& c, uint32_t = 0, uint32_t = 0, bool = false) {
        act(Action::GET_BATCH, {.is_sync = sync}, nullptr, &c);
    }
    template <bool sync = true, class... Arguments>
    auto GetBatchC(const Arguments&... arguments) {
        return GetBatchTensorC<sync>(arguments...);
    }

    void SetTensorA(SrcAT) { npu_farm::unsupported("SetTensorA of a scalar"); }
    void SetTensorB(SrcBT) { npu_farm::unsupported("SetTensorB of a scalar"); }
    void SetSparseIndex(const npu_farm::Tensor&) { npu_farm::unsupported("SetSparseIndex"); }
    void SetAntiQuantScalar(SrcAT, SrcAT) { npu_farm::unsupported("SetAntiQuantScalar"); }
    void SetAntiQuantVector(const npu_farm::Tensor&, const npu_farm::Tensor&) {
        npu_farm::unsupported("SetAntiQuantVector");
    }

private:
    static GlobalTensor<DstT> result_at(uint64_t address) {
        GlobalTensor<DstT> tensor;
        tensor.SetGlobalBuffer(reinterpret_cast<DstT*>(address));
        return tensor;
    }
};

template <class A_TYPE, class B_TYPE, class C_TYPE, class BIAS_TYPE = C_TYPE, const auto& MM_CFG = CFG_NORM,
          class MM_CB = MatmulCallBackFunc<>, MATMUL_POLICY_DEFAULT_OF(MatmulPolicy)>
using Matmul = MatmulImpl<A_TYPE, B_TYPE, C_TYPE, BIAS_TYPE, MM_CFG, MM_CB, MATMUL_POLICY>;

}  // namespace AscendC

namespace matmul {
using namespace AscendC;
}
