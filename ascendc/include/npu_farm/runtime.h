// What the API's templates call. The functions are in ascendc/runtime, which is compiled once.
#pragma once

#include <initializer_list>

#include "npu_farm/scalars.h"

#pragma GCC visibility push(default)
namespace npu_farm {

// A place in memory, or a number. Strides count blocks of 32 bytes.
struct Operand {
    static constexpr int32_t BY_ADDRESS = -1, NUMBER = -2, ABSENT = -3, SPARE = -4, REGISTER = -5;
    static constexpr int64_t PACKED = -1;

    uint64_t address = 0;     // of a number, its bits
    int32_t buffer = ABSENT;  // what `reserve` gave, or one of the constants
    DType dtype = DType::uint8;
    int64_t block_stride = 1;
    int64_t repeat_stride = PACKED;
};

constexpr uint64_t ub_pointer(uint32_t address) { return UB_WINDOW + address; }
constexpr uint64_t local_pointer(Memory memory, uint32_t address) {
    return UB_WINDOW + (static_cast<int>(memory) - static_cast<int>(Memory::UB)) * LOCAL_SPACING + address;
}

// The elements that a vector instruction takes.
struct Lanes {
    enum Kind { COUNTED, LEADING, BITS, AS_SET };

    Kind kind;
    int64_t count;  // of all elements, or of the leading ones in each repeat
    const uint64_t* bits;
    int64_t repeats;
};
Lanes counted(int64_t count, bool sets_mask = true);
Lanes repeated(uint64_t mask, int64_t repeats, bool sets_mask = true);
Lanes repeated(const uint64_t* mask, int64_t repeats, bool sets_mask = true);

// The core and its launch.
bool is_cube_core();
int64_t core_index();      // among those of its kind
int64_t cores_in_block();  // of this core's kind
int64_t block_count();
uint64_t tiling_key();
int64_t elapsed_instructions();
uint8_t* user_workspace(uint8_t* workspace);
uint8_t* system_workspace();
void set_system_workspace(uint8_t* workspace);

// Ends the launch.
[[noreturn]] void fail(Fault fault, const char* format, ...) __attribute__((format(printf, 2, 3)));
[[noreturn]] void unsupported(const char* name);
[[noreturn]] void fail_assertion(const char* condition);

// Buffers and queues. A pool is a stretch of one memory that buffers are cut from. A TPipe has all of each.
struct Pool {
    uint32_t start = 0, end = 0, top = 0;
    int32_t id = 0;
    bool is_pipe = false;
};
struct Route {
    Pipe producer, consumer;
};
struct Slot {
    uint64_t address = 0;
    uint32_t bytes = 0;
    int32_t buffer = Operand::ABSENT;
};
struct QueueCounts {
    int32_t idle, enqueued;
};
void open_pipe(Pool& pool, void* pipe);
void close_pipe(Pool& pool, void* pipe, bool drains);
void* current_pipe();
void divide_pool(Pool& parent, Pool& child, Memory memory, uint32_t bytes, const Pool* shared);
void reset_pool(Pool& pool);
Slot reserve(Pool& pool, Memory memory, uint32_t bytes);
Slot at_address(Memory memory, uint32_t address, uint32_t bytes);
int64_t l1_in_use();  // where the last of the kernel's own buffers there ends
int32_t reserve_queue(Pool& pool, Memory memory, int32_t slots, uint32_t bytes,
                      const uint32_t* addresses = nullptr);
Slot allocate(int32_t queue, Pipe producer, int position);
void enqueue(int32_t queue, int32_t buffer, Pipe producer, int32_t depth);
Slot dequeue(int32_t queue, Pipe consumer, int32_t buffer = Operand::ABSENT);
void release(int32_t buffer, Pipe consumer);
QueueCounts count_slots(int32_t queue);

// Synchronisation and modes.
Pipe pipe_of(pipe_t pipe);
void set_flag(Route route, int64_t event);
void wait_flag(Route route, int64_t event);
void barrier(Pipe pipe);
int free_event(Route route, bool takes);
void release_event(Route route, int64_t event);
void sync_all();
void sync_vector_cores(int64_t count = 0);
void set_cross_core_flag(int mode, Pipe pipe, int64_t flag);
void wait_cross_core_flag(int64_t flag);
void post_signal(int64_t block, int64_t event);
void take_signal(int64_t block, int64_t event);
void pass_turn();
void await_turn();
void set_atomic(Atomic mode);
void set_atomic_dtype(DType dtype);
void set_saturation(bool on);
bool is_saturating();
void set_counter_mode(bool on);
void set_mask(uint64_t high, uint64_t low);
void set_leading_mask(int64_t count);
void reset_modes();

// Copies and scalar access. Gaps are in bytes.
struct Burst {
    int64_t rows, bytes, source_gap, target_gap;
};
struct Filler {
    bool is_given = false;
    int64_t left = 0, right = 0;
    Operand value;
};
void copy_blocks(const Operand& dst, const Operand& src, const Burst& burst);
void copy_padded(const Operand& dst, const Operand& src, const Burst& burst, const Filler& filler);
void set_pad_value(const Operand& value);
void fill_global(const Operand& dst, const Operand& value, int64_t count);
void load(const Operand& src, void* value, size_t bytes, bool past_cache = false);
void store(const Operand& dst, const void* value, size_t bytes, bool past_cache = false);
void flush_cache(const Operand& line);
void read_tiling(void* data, const void* tiling, size_t bytes);

// The vector unit.
enum class Finish { RELU, CAST, RELU_CAST };
enum class Selection { SAME_BITS, SCALAR, TENSORS };
enum class Extreme { VALUE_INDEX, INDEX_VALUE, ONLY_VALUE, ONLY_INDEX };
inline constexpr int UNROUNDED = -1;  // CAST_NONE, in place of a RoundMode
void lanewise(Op op, const Lanes& lanes, const Operand& dst, const Operand& a, const Operand& b = {},
              int mode = 0);
void copy_repeats(const Lanes& lanes, const Operand& dst, const Operand& src);
void multiply_add(const Lanes& lanes, const Operand& dst, const Operand& a, const Operand& b,
                  const Operand& c, bool relu = false);
void compound(Op op, Finish finish, const Lanes& lanes, const Operand& dst, const Operand& a,
              const Operand& b);
void cast(const Lanes& lanes, const Operand& dst, const Operand& src, int mode);
void cast_int4(const Lanes& lanes, const Operand& dst, const Operand& src, int mode);
void set_dequantisation_scale(float scale);
void compare(const Lanes& lanes, const Operand& bits, const Operand& a, const Operand& b, Compare mode);
void select(const Lanes& lanes, const Operand& dst, const Operand& bits, const Operand& a, const Operand& b,
            Selection selection);
void set_compare_register(const Operand& src);
void get_compare_register(const Operand& dst);
void reduce_repeats(Op op, const Lanes& lanes, const Operand& dst, const Operand& src, Extreme order);
void reduce_groups(Op grouping, Op op, const Lanes& lanes, const Operand& dst, const Operand& src);
void reduce_all(Op op, const Lanes& lanes, const Operand& dst, const Operand& src, bool with_index);
void read_reduction(DType dtype, void* value, void* index = nullptr);
void spread_to_blocks(const Operand& dst, const Operand& src, int64_t repeats);
void count_up(const Lanes& lanes, const Operand& dst, double first, double step);
void gather(const Lanes& lanes, const Operand& dst, const Operand& src, const Operand& offsets);
void gather_blocks(const Operand& dst, const Operand& src, const Operand& offsets, int64_t repeats);
uint64_t gather_by_bits(const Operand& dst, const Operand& src, const Operand& bits, int64_t width,
                        int64_t repeats);
void transpose_blocks(const Operand* dst, const Operand* src, int64_t repeats, bool high_src, bool high_dst);
void sort(const Operand& dst, const Operand& scores, const Operand& indices, int64_t repeats, bool merges);
void merge(const Operand& dst, const Operand* lists, const uint16_t* lengths, int valid, int64_t repeats,
           bool stops);
void read_merged_counts(uint16_t* counts);
void extract(const Operand& scores, const Operand& indices, const Operand& sorted, int64_t count);

// A high-level function, whose instructions ascendc/functions writes.
void compose(const char* name, std::initializer_list<Operand> operands, std::initializer_list<int64_t> sizes);

// Printing.
struct Printed {
    int64_t whole = 0;
    double real = 0;
    const char* text = nullptr;
};
void print(const char* format, std::initializer_list<Printed> arguments);
void dump(const Operand& tensor, uint32_t label, uint32_t count, uint32_t row_length);

// A kernel's start from host code. The runtime keeps a copy of the closure.
void launch(int64_t blocks, void (*run)(const void* closure), const void* closure, size_t bytes);

// A variable that the compiler builds in, and whose value depends on the launch.
template <auto read>
struct BuiltIn {
    operator decltype(read())() const { return read(); }
};

template <class T>
Operand number(const T& value) {
    Operand x{0, Operand::NUMBER, dtype_of<T>};
    __builtin_memcpy(&x.address, static_cast<const void*>(&value), sizeof(T) < 8 ? sizeof(T) : 8);
    return x;
}

}  // namespace npu_farm
#pragma GCC visibility pop
