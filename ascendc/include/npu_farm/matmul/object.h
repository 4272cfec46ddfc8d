// The part of a Matmul that does not depend on its types. It keeps what the kernel sets, and ascendc/matmul
// computes.
#pragma once

#include "npu_farm/buffers.h"
#include "npu_farm/matmul/config.h"

#pragma GCC visibility push(default)
namespace npu_farm {

inline constexpr Cell NO_TENSOR{SCALAR_OPERAND, 0, 0, 0, 0};

// What a Matmul's template arguments say.
struct MatmulKind {
    struct Matrix {
        CubeFormat format;
        LayoutMode layout;
        bool is_local, may_transpose;
    };
    Matrix a, b, c;
    DType result;
    bool is_int4;
    Triangle triangle;
    const char* lacking;  // a feature of it that is not simulated, if any
    MatmulApiStaticTiling fixed;
};

constexpr MatmulApiStaticTiling static_tiling_of(const MatmulApiStaticTiling& tiling) { return tiling; }
constexpr MatmulApiStaticTiling static_tiling_of(const MatmulConfig& config) {
    return AscendC::GetMatmulApiTiling<void, void, void, void>(config);
}

class MatmulObject {
public:
    explicit MatmulObject(const MatmulKind& kind);

    void Init(const TCubeTiling* tiling, AscendC::TPipe* = nullptr);
    void SetOrgShape(int orgM, int orgN, int orgK) { SetOrgShape(orgM, orgN, orgK, orgK); }
    void SetOrgShape(int orgM, int orgN, int orgKa, int orgKb, int orgKc = 0);
    void SetSingleShape(int singleM, int singleN, int singleK) { SetTail(singleM, singleN, singleK); }
    void SetTail(int tailM = -1, int tailN = -1, int tailK = -1);
    void SetBatchNum(int32_t batchA, int32_t batchB) { state_.a.batches = batchA, state_.b.batches = batchB; }
    void DisableBias() { state_.bias = NO_TENSOR; }
    void ClearBias() { DisableBias(); }
    void SetHF32(bool enableHF32 = false, int32_t = 0) { state_.is_hf32 = enableHF32; }
    void SetQuantScalar(uint64_t quantScalar);
    void SetSubBlockIdx(uint8_t index) { sub_block_ = index; }
    uint8_t GetSubBlockIdx() const { return sub_block_; }
    void WaitIterateAll() { act(MatmulAction::WAIT, {.will_wait = true}); }
    void WaitIterateBatch() { act(MatmulAction::WAIT, {}); }
    void WaitGetTensorC() { act(MatmulAction::WAIT_FOR_COPY, {}); }
    void End() { act(MatmulAction::END, {}); }

    // These tune Huawei's implementation, or serve the callbacks.
    void SetLocalWorkspace(const Tensor&) {}
    void SetNBatchOutNum(int32_t) {}
    void SetUserDefInfo(uint64_t) {}
    void SetSelfDefineData(uint64_t) {}

protected:
    friend class MatmulRegistration;

    void set_factor(MatmulMatrix& matrix, const Tensor& tensor, bool is_transposed);
    void set_row(Cell& row, const Tensor& tensor);
    void set_workspace(const Operand& place);
    uint64_t act(MatmulAction action, MatmulCall call, const Tensor* target = nullptr,
                 const Tensor* local = nullptr);
    void iterate_batches(MatmulCall call, const Tensor& target, uint32_t first, uint32_t second);

    MatmulState state_{};

private:
    Cell reachable(const Tensor& tensor, int64_t count);

    const MatmulKind* kind_;
    uint8_t sub_block_ = 0;
    bool is_retired_ = false;  // on a cube core that has served its vector cores
};

// REGIST_MATMUL_OBJ. From here to the end of its scope, a cube core works for its vector cores.
class MatmulRegistration {
public:
    template <class... Arguments>
    MatmulRegistration(bool has_clients, Arguments&&... arguments) : has_clients_(has_clients) {
        if (has_clients_) connect();
        MatmulObject* last = nullptr;
        (take(last, arguments), ...);
    }
    ~MatmulRegistration();

    bool has_served() const { return has_served_; }

private:
    void connect();
    void take(MatmulObject*& last, MatmulObject& object);
    static void take(MatmulObject* last, const TCubeTiling* tiling) { last->Init(tiling); }

    bool has_clients_, has_served_ = false;
};

}  // namespace npu_farm
#pragma GCC visibility pop

// A kernel defines ASCENDC_CUBE_ONLY after this file has been read, so its text shows whether it is defined.
#define NPU_FARM_QUOTED(...) #__VA_ARGS__
#define NPU_FARM_IS_UNDEFINED(name) (sizeof NPU_FARM_QUOTED(name) == sizeof #name)
#define NPU_FARM_REGISTER(name, ...) NPU_FARM_REGISTER_AS(name, __VA_ARGS__)
#define NPU_FARM_REGISTER_AS(number, ...)                                                              \
    ::npu_farm::MatmulRegistration npu_farm_matmuls_##number(NPU_FARM_IS_UNDEFINED(ASCENDC_CUBE_ONLY), \
                                                             __VA_ARGS__);                             \
    if (npu_farm_matmuls_##number.has_served()) return
#define REGIST_MATMUL_OBJ(tpipe, workspace, ...) NPU_FARM_REGISTER(__COUNTER__, __VA_ARGS__)
