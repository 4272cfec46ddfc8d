// Flags and barriers within a core, and meetings between cores.
#pragma once

#include "npu_farm/tensors.h"

namespace npu_farm {
constexpr uint8_t event_number(Pipe source, Pipe target) {
    return static_cast<int>(source) * 8 + static_cast<int>(target);
}
}  // namespace npu_farm

namespace AscendC {

#define NPU_FARM_EVENT(source, target) \
    source##_##target = npu_farm::event_number(npu_farm::Pipe::source, npu_farm::Pipe::target)
#define NPU_FARM_EVENTS_FROM(source)                                                              \
    NPU_FARM_EVENT(source, S), NPU_FARM_EVENT(source, V), NPU_FARM_EVENT(source, M),              \
        NPU_FARM_EVENT(source, MTE1), NPU_FARM_EVENT(source, MTE2), NPU_FARM_EVENT(source, MTE3), \
        NPU_FARM_EVENT(source, FIX)
enum class HardEvent : uint8_t {
    NPU_FARM_EVENTS_FROM(S),
    NPU_FARM_EVENTS_FROM(V),
    NPU_FARM_EVENTS_FROM(M),
    NPU_FARM_EVENTS_FROM(MTE1),
    NPU_FARM_EVENTS_FROM(MTE2),
    NPU_FARM_EVENTS_FROM(MTE3),
    NPU_FARM_EVENTS_FROM(FIX),
    MAX,
};
#undef NPU_FARM_EVENTS_FROM
#undef NPU_FARM_EVENT

using TEventID = int8_t;
enum class MemDsbT { ALL, DDR, UB, SEQ };

}  // namespace AscendC

namespace npu_farm {
constexpr Route route_of(AscendC::HardEvent event) {
    return {static_cast<Pipe>(static_cast<int>(event) / 8), static_cast<Pipe>(static_cast<int>(event) % 8)};
}
}  // namespace npu_farm

namespace AscendC {

template <HardEvent event>
void SetFlag(int32_t eventID) {
    npu_farm::set_flag(npu_farm::route_of(event), eventID);
}

template <HardEvent event>
void WaitFlag(int32_t eventID) {
    npu_farm::wait_flag(npu_farm::route_of(event), eventID);
}

template <pipe_t pipe>
void PipeBarrier() {
    npu_farm::barrier(npu_farm::pipe_of(pipe));
}

template <MemDsbT kind>
void DataSyncBarrier() {
    npu_farm::barrier(npu_farm::Pipe::ALL);
}

template <pipe_t src, pipe_t dst>
class TQueSync {
public:
    void SetFlag(TEventID id) { npu_farm::set_flag({npu_farm::pipe_of(src), npu_farm::pipe_of(dst)}, id); }
    void WaitFlag(TEventID id) { npu_farm::wait_flag({npu_farm::pipe_of(src), npu_farm::pipe_of(dst)}, id); }
};

struct SyncAllConfig {
    pipe_t triggerPipe;
    pipe_t waitPipe;
};
inline constexpr SyncAllConfig DEFAULT_SYNC_ALL_CONFIG = {PIPE_ALL, PIPE_ALL};

template <bool isAIVOnly = true, const SyncAllConfig& config = DEFAULT_SYNC_ALL_CONFIG>
void SyncAll() {
    isAIVOnly ? npu_farm::sync_vector_cores() : npu_farm::sync_all();
}

template <uint8_t modeId, pipe_t pipe>
void CrossCoreSetFlag(uint16_t flagId) {
    npu_farm::set_cross_core_flag(modeId, npu_farm::pipe_of(pipe), flagId);
}

template <uint8_t modeId = 0, pipe_t pipe = PIPE_S>
void CrossCoreWaitFlag(uint16_t flagId) {
    npu_farm::wait_cross_core_flag(flagId);
}

// On the chip the next functions poll a workspace. Here they order the cores alike, and leave it alone.

template <bool isAIVOnly = true>
void SyncAll(const GlobalTensor<int32_t>&, const LocalTensor<int32_t>&, const int32_t usedCores = 0) {
    npu_farm::sync_vector_cores(usedCores);
}

template <bool isAIVOnly = true>
void IBSet(const GlobalTensor<int32_t>&, const LocalTensor<int32_t>&, int32_t blockIdx, int32_t eventID) {
    npu_farm::post_signal(blockIdx, eventID);
}

template <bool isAIVOnly = true>
void IBWait(const GlobalTensor<int32_t>&, const LocalTensor<int32_t>&, int32_t blockIdx, int32_t eventID) {
    npu_farm::take_signal(blockIdx, eventID);
}

inline void InitDetermineComputeWorkspace(GlobalTensor<int32_t>&, LocalTensor<int32_t>&) {}
inline void WaitPreBlock(GlobalTensor<int32_t>&, LocalTensor<int32_t>&) { npu_farm::await_turn(); }
inline void NotifyNextBlock(GlobalTensor<int32_t>&, LocalTensor<int32_t>&) { npu_farm::pass_turn(); }

enum class PipeMode : uint8_t { SCALAR_MODE, MTE3_MODE, MAX };

// Each core that waits does so for all that arrive.
template <PipeMode pipeMode>
class GroupBarrier {
public:
    GroupBarrier(GM_ADDR groupWorkspace, uint32_t arriveSizeIn, uint32_t waitSizeIn)
        : name_(reinterpret_cast<int64_t>(groupWorkspace)), arriving_(arriveSizeIn), waiting_(waitSizeIn) {}

    void Arrive(uint32_t arriveIndex) {
        for (int64_t i = 0; i < waiting_; ++i) npu_farm::post_signal(name_, arriveIndex * waiting_ + i);
    }
    void Wait(uint32_t waitIndex) {
        for (int64_t i = 0; i < arriving_; ++i) npu_farm::take_signal(name_, i * waiting_ + waitIndex);
    }
    uint64_t GetWorkspaceLen() { return 512 * Std::max(arriving_, waiting_); }

private:
    int64_t name_, arriving_, waiting_;
};

// Launches never overlap here, so these have nothing to order.
template <pipe_t vectorPipe = PIPE_MTE3, pipe_t cubePipe = PIPE_FIX, bool force = false>
void SetNextTaskStart() {}
template <bool force = false>
void WaitPreTaskEnd() {}

}  // namespace AscendC
