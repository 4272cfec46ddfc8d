// Flags, barriers, signals between cores, and the modes that a core can be in.

#include "core.h"

namespace npu_farm {
namespace {

constexpr int COMPILERS_EVENT = EVENT_IDS - 1;
constexpr int64_t TURN = -1;  // the event of WaitPreBlock, which no IBSet has

// As on the chip, a flag or a barrier of the other kind of core does nothing.
bool has_pipe(Pipe pipe) {
    return core->is_cube ? pipe != Pipe::V : pipe != Pipe::M && pipe != Pipe::MTE1 && pipe != Pipe::FIX;
}

int64_t cores_of_this_kind() { return block_count() * cores_in_block(); }

uint8_t& taken_events(Route route) {
    return core->taken_events[static_cast<int>(route.producer) * 8 + static_cast<int>(route.consumer)];
}

constexpr Route L0_IS_FREE{Pipe::M, Pipe::MTE1};

// Whether this is a wait that the TPipe's set answers.
bool takes_pipe_flag(Op op, Route route, uint64_t event) {
    if (route.producer != L0_IS_FREE.producer || route.consumer != L0_IS_FREE.consumer || event >= PIPE_FLAGS)
        return false;
    PipeFlag& flag = core->pipe_flags[event];
    if (op == Op::WAIT_FLAG && !flag.own_sets && std::exchange(flag.is_offered, false))
        return flag.is_owed = true;
    flag.own_sets += op == Op::SET_FLAG ? 1 : -1;
    return false;
}

void flag(Op op, Route route, int64_t event) {
    if (!has_pipe(route.producer) || !has_pipe(route.consumer) || takes_pipe_flag(op, route, event)) return;
    issue(op, {}, {event, static_cast<int>(route.consumer)}, static_cast<int>(route.producer));
}

}  // namespace

Pipe pipe_of(pipe_t pipe) {
    return pipe == PIPE_ALL ? Pipe::ALL : pipe == PIPE_FIX ? Pipe::FIX : static_cast<Pipe>(pipe);
}

// A flag from a pipe to itself, such as V_V, is a barrier.
void set_flag(Route route, int64_t event) {
    if (route.producer != route.consumer) flag(Op::SET_FLAG, route, event);
}

void wait_flag(Route route, int64_t event) {
    route.producer == route.consumer ? barrier(route.consumer) : flag(Op::WAIT_FLAG, route, event);
}

void offer_pipe_flags() {
    for (PipeFlag& flag : core->pipe_flags) flag.is_offered = !flag.is_owed;
    taken_events(L0_IS_FREE) |= (1 << PIPE_FLAGS) - 1;
}

void collect_pipe_flags() {
    for (int event = 0; event < PIPE_FLAGS; ++event) {
        core->pipe_flags[event].is_offered = false;
        if (std::exchange(core->pipe_flags[event].is_owed, false)) wait_flag(L0_IS_FREE, event);
    }
}

void barrier(Pipe pipe) {
    if (pipe == Pipe::S) fail(Fault::ILLEGAL_INSTRUCTION, "the scalar pipe has no barrier");
    if (has_pipe(pipe)) issue(Op::BARRIER, {}, {0, 0}, static_cast<int>(pipe));
}

void order_steps() {
    if (!core->settings->auto_sync) barrier(Pipe::V);
}

void await_vector_pipe() {
    set_flag({Pipe::V, Pipe::S}, COMPILERS_EVENT);
    wait_flag({Pipe::V, Pipe::S}, COMPILERS_EVENT);
}

int free_event(Route route, bool takes) {
    const int event = __builtin_ctz(~taken_events(route));
    if (event >= EVENT_IDS)
        fail(Fault::ILLEGAL_INSTRUCTION, "all %ld ids of the event are taken: ReleaseEventID is missing",
             EVENT_IDS);
    taken_events(route) |= takes << event;
    return event;
}

void release_event(Route route, int64_t event) { taken_events(route) &= ~(1 << event % EVENT_IDS); }

void sync_all() { ask(Request::SYNC_ALL); }

void sync_vector_cores(int64_t count) {
    if (!core->is_cube && (count == 0 || count == cores_of_this_kind()))
        return ask(Request::SYNC_VECTOR_CORES);
    barrier(Pipe::ALL);
    if (!core->is_cube) ask(Request::MEET, count);
}

// The chip takes the lowest four bits of a flag's number.
void set_cross_core_flag(int mode, Pipe pipe, int64_t flag) {
    if (mode > static_cast<int>(CrossCore::GROUP))
        fail(Fault::ILLEGAL_INSTRUCTION, "the 910B has no mode %d", mode);
    ask(Request::SET_CROSS_CORE_FLAG, flag & 15, static_cast<int>(pipe), mode);
}

void wait_cross_core_flag(int64_t flag) { ask(Request::WAIT_CROSS_CORE_FLAG, flag & 15); }

void post_signal(int64_t block, int64_t event) {
    if (core->is_cube) return;
    barrier(Pipe::ALL);
    ask(Request::POST, block, event);
}

void take_signal(int64_t block, int64_t event) {
    if (!core->is_cube) ask(Request::TAKE, block, event);
}

void pass_turn() {
    if (core->index + 1 < cores_of_this_kind()) post_signal(core->index, TURN);
}

void await_turn() {
    if (core->index) take_signal(core->index - 1, TURN);
}

void set_atomic(Atomic mode) {
    if (std::exchange(core->atomic, mode) != mode) issue(Op::SET_ATOMIC, {}, {0, 0}, static_cast<int>(mode));
}

void set_atomic_dtype(DType dtype) { core->atomic_dtype = dtype; }

void set_saturation(bool on) {
    if (std::exchange(core->saturates, on) != on) issue(Op::SET_SATURATION, {}, {0, 0}, on);
}

bool is_saturating() { return core->saturates; }

void reset_modes() {
    set_atomic(Atomic::NONE);
    select_lanes(counted(0), 0);
}

}  // namespace npu_farm
