// A Matmul object's settings, and its calls to ascendc/matmul.

#include "core.h"
#include "npu_farm/matmul/object.h"

namespace npu_farm {
namespace {

MatmulMatrix matrix_of(const MatmulKind::Matrix& kind) {
    const MatrixFormat format = kind.format == CubeFormat::NZ         ? MatrixFormat::NZ
                                : kind.format == CubeFormat::ND_ALIGN ? MatrixFormat::ND_ALIGN
                                                                      : MatrixFormat::ND;
    return {NO_TENSOR, static_cast<int>(format), static_cast<int>(kind.layout), kind.is_local};
}

void set_axes(MatmulMatrix& matrix, int64_t b, int64_t s, int64_t n, int64_t g, int64_t d) {
    matrix.b = b, matrix.s = s, matrix.n = n, matrix.g = g, matrix.d = d;
}

uint64_t ask_matmul(MatmulAction action, const void* subject, MatmulCall& call) {
    call.l1_in_use = core->is_cube ? l1_in_use() : core->shared_l1 * cores_in_block();
    call.atomic_of_core = static_cast<int>(core->atomic);
    call.is_hf32 = core->cube.hf32;
    ask(Request::MATMUL, static_cast<int>(action), reinterpret_cast<int64_t>(subject), 0, &call);
    return call.result;
}

// The vector cores of a block have equal parts at the start of L1.
Cell in_shared_l1(Cell cell) {
    if (core->shared_l1 && core->shared_l1 != l1_in_use())
        unsupported("a buffer in L1 (TSCM) that is made after another is used");
    core->shared_l1 = l1_in_use();
    cell.buffer = SHARED_L1_BUFFER;
    cell.offset += core_index() % cores_in_block() * core->shared_l1;
    return cell;
}

}  // namespace

void pass_to_cube_core(const Row& row, Cell* cells) {
    const Op op = static_cast<Op>(row.op);
    const bool copies = op == Op::COPY || op == Op::COPY_PAD || op == Op::ND2NZ;
    if (!core->is_matmul_client || !copies || cells[1].buffer < LOCAL_BUFFERS) return;
    cells[0] = in_shared_l1(cells[0]);
    MatmulCall call{};
    ask_matmul(MatmulAction::COPY_TO_L1, &row, call);
}

MatmulObject::MatmulObject(const MatmulKind& kind) : kind_(&kind) {
    state_.a = matrix_of(kind.a), state_.b = matrix_of(kind.b), state_.c = matrix_of(kind.c);
    state_.c.place.dtype = static_cast<int>(kind.result);
    state_.bias = state_.scales = state_.workspace = NO_TENSOR;
    state_.is_int4 = kind.is_int4;
    state_.triangle = static_cast<int>(kind.triangle);
    const MatmulConfig& config = kind.fixed.cfg;
    state_.has_long_rows = config.intrinsicsCheck;
    state_.has_batched_bias = config.isBiasBatch;
    state_.has_partial_output = config.isPartialOutput;
    Init(nullptr);
}

void MatmulObject::Init(const TCubeTiling* given, AscendC::TPipe*) {
    TCubeTiling tiling;
    if (given) read_tiling(&tiling, given, sizeof tiling);
    const MatmulApiStaticTiling& fixed = kind_->fixed;
    const auto either = [](int64_t constant, int64_t own) { return constant >= 0 ? constant : own; };
    MatmulState& s = state_;
    s.m = either(fixed.singleCoreM, tiling.singleCoreM), s.base_m = either(fixed.baseM, tiling.baseM);
    s.n = either(fixed.singleCoreN, tiling.singleCoreN), s.base_n = either(fixed.baseN, tiling.baseN);
    s.k = either(fixed.singleCoreK, tiling.singleCoreK), s.base_k = either(fixed.baseK, tiling.baseK);
    s.step_ka = either(fixed.stepKa, tiling.stepKa), s.step_kb = either(fixed.stepKb, tiling.stepKb);
    s.is_row_first = either(fixed.iterateOrder, tiling.iterateOrder);
    s.has_bias = fixed.cfg.enableSetBias && either(fixed.isBias, given ? tiling.isBias : true);
    given ? SetOrgShape(tiling.M, tiling.N, tiling.Ka, tiling.Kb) : SetOrgShape(s.m, s.n, s.k);
    set_axes(s.a, tiling.ALayoutInfoB, tiling.ALayoutInfoS, tiling.ALayoutInfoN, tiling.ALayoutInfoG,
             tiling.ALayoutInfoD);
    set_axes(s.b, tiling.BLayoutInfoB, tiling.BLayoutInfoS, tiling.BLayoutInfoN, tiling.BLayoutInfoG,
             tiling.BLayoutInfoD);
    set_axes(s.c, tiling.CLayoutInfoB, tiling.CLayoutInfoS1, tiling.CLayoutInfoN, tiling.CLayoutInfoG,
             tiling.CLayoutInfoS2);
    SetBatchNum(tiling.BatchNum, tiling.BatchNum);
    s.restarts = true;
}

void MatmulObject::SetOrgShape(int orgM, int orgN, int orgKa, int orgKb, int orgKc) {
    state_.whole_m = orgM, state_.whole_n = orgN, state_.whole_nc = orgKc;
    state_.whole_ka = orgKa, state_.whole_kb = orgKb;
}

void MatmulObject::SetTail(int tailM, int tailN, int tailK) {
    if (tailM != -1) state_.m = tailM;
    if (tailN != -1) state_.n = tailN;
    if (tailK != -1) state_.k = tailK;
    state_.restarts = true;
}

void MatmulObject::SetQuantScalar(uint64_t quantScalar) {
    state_.scales = NO_TENSOR, state_.scale = quantScalar, state_.has_scale = true;
}

// Where the cube finds a tensor. Of one in UB, at most `count` elements are sent through global memory.
Cell MatmulObject::reachable(const Tensor& tensor, int64_t count) {
    const Memory memory = memory_of(tensor.place);
    if (is_retired_ || (!core->is_cube && !state_.is_client))
        return {0, static_cast<int>(tensor.place.dtype), 0, 0, 0};
    // A kernel may set what it has no tensor for, and never use it.
    if (!is_tensor(tensor.place) || (memory == Memory::GM && !is_in_window(tensor.place.address)))
        return NO_TENSOR;
    if (memory == Memory::GM || (core->is_cube && memory == Memory::L1)) return cell_of(tensor.place);
    if (core->is_cube)
        fail(Fault::ILLEGAL_INSTRUCTION,
             "a Matmul on a cube core takes tensors only from global memory and L1");
    if (memory == Memory::L1) return in_shared_l1(cell_of(tensor.place));
    const int64_t present = tensor.bytes / size_of(tensor.place.dtype);
    MatmulCall call{.local = cell_of(tensor.place), .count = present && present < count ? present : count};
    ask_matmul(MatmulAction::STAGE, nullptr, call);
    return call.target;
}

void MatmulObject::set_factor(MatmulMatrix& matrix, const Tensor& tensor, bool is_transposed) {
    const bool is_a = &matrix == &state_.a;
    if (is_transposed && !(is_a ? kind_->a : kind_->b).may_transpose) {
        fail(Fault::ILLEGAL_INSTRUCTION, "SetTensor%s transposes, and its MatmulType does not have ISTRANS",
             is_a ? "A" : "B");
    }
    int64_t lines = is_a ? state_.whole_m : state_.whole_n, k = is_a ? state_.whole_ka : state_.whole_kb;
    if (matrix.format == static_cast<int>(MatrixFormat::NZ))
        lines = round_up(lines, BLOCK), k = round_up(k, BLOCK);
    matrix.place = reachable(tensor, matrix.layout ? INT32_MAX : lines * k);
    matrix.is_transposed = is_transposed;
    state_.restarts = true;
}

void MatmulObject::set_row(Cell& row, const Tensor& tensor) {
    row = reachable(tensor, state_.c.layout ? INT32_MAX : state_.n);
    state_.has_scale |= &row == &state_.scales;
}

void MatmulObject::set_workspace(const Operand& place) {
    state_.workspace = is_retired_ ? NO_TENSOR : cell_of(place);
}

uint64_t MatmulObject::act(MatmulAction action, MatmulCall call, const Tensor* target, const Tensor* local) {
    if (is_retired_) return 0;
    if (kind_->lacking) unsupported(kind_->lacking);
    const bool works = core->is_cube || state_.is_client;
    if (works && local && !has_memory(memory_of(local->place))) {
        if (!core->is_cube) unsupported("a vector core's Matmul with its result in L1 (TSCM)");
        fail(Fault::ILLEGAL_INSTRUCTION, "a Matmul on a cube core cannot write to UB");
    }
    if (works && local && memory_of(local->place) == Memory::L1)
        unsupported("a Matmul with its result in L1");
    if (call.atomic > static_cast<int>(Atomic::MIN))
        fail(Fault::ILLEGAL_INSTRUCTION, "enAtomic is %ld, and not 0 to 3", call.atomic);
    call.target = works && target ? cell_of(target->place) : NO_TENSOR;
    call.local = works && local ? cell_of(local->place) : NO_TENSOR;
    return ask_matmul(action, &state_, call);
}

void MatmulObject::iterate_batches(MatmulCall call, const Tensor& target, uint32_t first, uint32_t second) {
    if (state_.is_client) {
        SetBatchNum(first, second);
    } else {
        call.accumulates = first, call.atomic = second;
    }
    const bool is_local = memory_of(target.place) != Memory::GM;
    act(MatmulAction::ITERATE_BATCHES, call, is_local ? nullptr : &target, is_local ? &target : nullptr);
}

void MatmulRegistration::connect() {
    MatmulCall call{};
    core->is_matmul_client = !core->is_cube;
    if (core->is_cube) has_served_ = ask_matmul(MatmulAction::SERVE, nullptr, call);
}

void MatmulRegistration::take(MatmulObject*& last, MatmulObject& object) {
    last = &object;
    object.is_retired_ = has_served_;
    object.state_.is_client = has_clients_ && !core->is_cube;
    object.sub_block_ = core_index() % cores_in_block();
}

MatmulRegistration::~MatmulRegistration() {
    MatmulCall call{};
    if (has_clients_ && std::exchange(core->is_matmul_client, false))
        ask_matmul(MatmulAction::LEAVE, nullptr, call);
}

}  // namespace npu_farm
