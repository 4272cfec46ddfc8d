// What the runtime's files share: the running core, and how rows reach the engine.
#pragma once

#include <csetjmp>

#include "npu_farm/cube/fixpipe.h"
#include "npu_farm/cube/loads.h"
#include "npu_farm/cube/mmad.h"
#include "npu_farm/runtime.h"

namespace npu_farm {

inline constexpr int64_t REPEAT_BYTES = 8 * BLOCK;

// The last of the engine's buffer numbers each stand for all of one memory. The kernel's buffers take the
// others.
inline constexpr int MEMORIES = static_cast<int>(Memory::REGISTERS) + 1;
inline constexpr int KERNEL_BUFFERS = LOCAL_BUFFERS - MEMORIES;

// In place of a buffer's number: it lies in the other kind of core. As on the chip, the call then does
// nothing.
inline constexpr int64_t ELSEWHERE = INT64_MIN;

// Where each of the chip's registers lies in the buffer that stands for them.
enum Register {
    COMPARE_BITS = 0,
    REDUCED = 32,
    REDUCED_INDEX = 64,
    GATHERED_COUNT = 96,
    MERGED_COUNTS = 128
};

struct Buffer {
    enum Phase : uint8_t { IDLE, HELD, ENQUEUED };

    int32_t
        id;  // its number, plus a multiple of LOCAL_BUFFERS that no earlier buffer had; 0 if there is none
    int32_t pool;
    Memory memory;
    uint32_t address, bytes;
    int32_t next;    // the ids of a queue's slots form a ring, and the first is the queue's id
    int32_t cursor;  // in the first slot: where the search for an idle one starts
    int32_t queue;   // the one that it waits in
    int64_t enqueued_at;
    Phase phase;
};

// What the engine takes as an instruction's width and rows.
struct Span {
    int64_t width, rows;
};

// The reads that a core has made since it last computed or wrote anything.
struct Polling {
    uint64_t watched;              // a place that it read afresh from global memory
    uint64_t digest, last_digest;  // of the places read since it last read that one, and in the turn before
    int64_t fresh_reads, equal_turns;
};

// On a cube core, a TPipe starts by setting the first M_MTE1 flags, and ends by waiting for them. Published
// kernels rely on that. Others set them again, so the engine hears only of the kernel's own sets.
inline constexpr int PIPE_FLAGS = 3;
struct PipeFlag {
    bool is_offered, is_owed;
    int32_t own_sets;
};

// The registers that configure the cube's instructions.
struct CubeSettings {
    Image images[2];
    int64_t padding;
    AscendC::LoadDataRepeatParam repeats;
    AscendC::FixpipeParamsV220 fixpipe;
    Operand scales;
    bool hf32;
};

// The runtime's side of one core. It lies on the stack of the core's greenlet.
struct Core {
    const LaunchSettings* settings;
    int64_t index;
    bool is_cube;
    std::jmp_buf exit;
    const void* entry_frame;
    int64_t instructions;
    Polling polling;

    Buffer buffers[KERNEL_BUFFERS];
    int32_t buffers_used;  // none from this number on has ever been declared
    bool is_declared[MEMORIES];
    uint32_t pipe_tops[MEMORIES];  // of all but UB
    int64_t l1_end;
    int32_t ids;
    void* pipe;
    uint8_t taken_events[64];
    PipeFlag pipe_flags[PIPE_FLAGS];

    bool counts, is_masked, saturates, has_scale;
    int64_t count;  // the low word of the mask
    Atomic atomic;
    DType atomic_dtype = DType::float32;
    float scale;
    Operand pad_value;
    uint64_t system_workspace;
    CubeSettings cube;
    bool is_matmul_client;
    int64_t shared_l1;  // the bytes of its cube core's L1 that such a vector core has

    // The last reduction of each repeat. The register that holds the extreme of all is filled on demand.
    struct {
        Op op;
        Span span;
        Operand src;
    } extremes;
};

extern Core* core;

// Asks Python, which may run other cores meanwhile. If it has an exception to raise, this does not return.
void ask(Request request, int64_t a = 0, int64_t b = 0, int64_t c = 0, const void* data = nullptr);

// A number for the present call stack.
int64_t call_site();

Cell cell_of(const Operand& x);
Cell indices_of(const Operand& sparse_factor);
void issue_cells(Op op, const Cell* cells, int count, Span span, int64_t mode = 0, double scalar = 0);
void issue(Op op, std::initializer_list<Operand> operands, Span span = {0, 0}, int64_t mode = 0,
           double scalar = 0);

// Ends the launch as unsupported if the core waits in a loop for another to write.
void notice_polling(const Row& row, const Cell* cells);

// After REGIST_MATMUL_OBJ, a vector core's copies into L1 are made by its cube core. The cells follow the
// row.
void pass_to_cube_core(const Row& row, Cell* cells);

void require_field(const char* name, int64_t value, int64_t most);
void require_one_core(const Operand& dst, const Operand& src);
void load_table(const Operand& dst, const Operand& src, const Burst& burst);

void offer_pipe_flags();
void collect_pipe_flags();

// Whether the scalar pipe has this place. A cube core's has no UB.
bool reaches(const Operand& x);

// Sets the mask as the call asks.
Span select_lanes(const Lanes& lanes, int64_t element_bytes);

// The barrier that Huawei's functions have between their steps, if the compiler does not add it.
void order_steps();

// A flag from the vector pipe to the scalar one, inside a function that reads a result there.
void await_vector_pipe();

// Makes a store through a raw pointer, which the kernel has left in the window, reach the engine's memory.
void settle_pointer_store();

// Python has put the bytes of this tensor, which are a tiling or a list, in the window.
bool is_constant(uint64_t address);
void map_window(uint64_t address, size_t bytes);

inline bool is_in_window(uint64_t address) {
    return address - FIRST_WINDOW < WINDOW_BYTES * (MOST_TENSORS + 1);
}

// Makes up a value that a launch which is only timed does not have, if the launch allows that.
bool stand_in(DType dtype, void* value, size_t bytes);

// Where the engine keeps the elements of the last scalar access. Null after a read of values that it lacks.
inline void* fetched() { return *reinterpret_cast<void* const*>(core->settings->fetched); }

inline int64_t size_of(DType dtype) { return DTYPE_BYTES[static_cast<int>(dtype)]; }
inline int64_t round_up(int64_t count, int64_t step) { return (count + step - 1) / step * step; }
inline bool is_tensor(const Operand& x) { return x.buffer != Operand::NUMBER && x.buffer != Operand::ABSENT; }
inline bool is_global(const Operand& x) {
    return x.buffer == Operand::BY_ADDRESS && x.address - FIRST_WINDOW >= WINDOW_BYTES;
}

inline Memory memory_of(const Operand& x) {
    if (x.buffer == Operand::SPARE || x.buffer == Operand::REGISTER || !is_tensor(x)) return Memory::UB;
    if (is_global(x)) return Memory::GM;
    return static_cast<Memory>((x.address - FIRST_WINDOW + LOCAL_SPACING / 2) / LOCAL_SPACING);
}

inline bool has_memory(Memory memory) {
    return (memory == Memory::UB || memory >= Memory::SPARE) != core->is_cube;
}
inline int64_t capacity_of(Memory memory) { return core->settings->capacities[static_cast<int>(memory)]; }

inline bool is_real(DType dtype) {
    return dtype == DType::float32 || dtype == DType::float16 || dtype == DType::bfloat16 ||
           dtype == DType::float64;
}

inline Operand viewed_as(Operand x, DType dtype) {
    x.dtype = dtype;
    return x;
}

inline Operand moved_by(Operand x, int64_t bytes) {
    x.address += bytes;
    return x;
}

// The spare buffer has two halves, so that a step can read one and write the other.
inline Operand spare(DType dtype, int half = 0) {
    return {static_cast<uint64_t>(half * SPARE_BYTES / 2), Operand::SPARE, dtype};
}

inline Operand in_register(Register place, DType dtype) { return {place, Operand::REGISTER, dtype}; }

}  // namespace npu_farm
