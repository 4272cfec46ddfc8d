// Hands out local memory, and keeps the order of each queue's slots. The engine checks how they are used.

#include <cstring>

#include "core.h"

namespace npu_farm {
namespace {

Buffer* find(int32_t id) {
    Buffer* buffer = &core->buffers[id > 0 ? id % LOCAL_BUFFERS : 0];
    return buffer->id == id ? buffer : nullptr;
}

Buffer& require(int32_t id, const char* complaint) {
    Buffer* buffer = find(id);
    if (!buffer) fail(Fault::QUEUE_MISUSE, "%s", complaint);
    return *buffer;
}

Buffer& first_slot(int32_t queue) {
    return require(queue, "the queue has no buffers: InitBuffer is missing");
}
Slot slot_of(const Buffer& buffer) {
    return {local_pointer(buffer.memory, buffer.address), buffer.bytes, buffer.id};
}

void signal(Op op, const Buffer& buffer, Pipe pipe, int position = 0) {
    if (!has_memory(buffer.memory)) return;
    const Cell cell{buffer.id % LOCAL_BUFFERS, 0, 0, DENSE, 1};
    issue_cells(op, &cell, 1, {position, 0}, static_cast<int>(pipe));
}

uint32_t take(Pool& pool, Memory memory, uint32_t bytes) {
    constexpr const char* NAMES[] = {
        "", "UB", "L1", "L0A", "L0B", "L0C", "the bias table", "fixpipe's buffer"};
    const bool is_beside = pool.is_pipe && memory != Memory::UB;
    uint32_t& top = is_beside ? core->pipe_tops[static_cast<int>(memory)] : pool.top;
    const int64_t end = top + round_up(bytes, BLOCK), limit = is_beside ? capacity_of(memory) : pool.end;
    if (end > limit && has_memory(memory)) {
        const char* name = pool.is_pipe ? NAMES[static_cast<int>(memory)] : "their TBufPool";
        fail(Fault::BUFFER_OVERFLOW, "buffers take %ld bytes of %s, which has %ld", end - pool.start, name,
             limit - pool.start);
    }
    return std::exchange(top, end);
}

Buffer& declare(const Pool& pool, Memory memory, uint32_t address, uint32_t bytes, bool is_slot) {
    int number = core->is_cube ? MATMUL_BUFFERS : 0, in_pool = 0;
    for (; number < KERNEL_BUFFERS && core->buffers[number].id; ++number)
        in_pool += core->buffers[number].pool == pool.id;
    if (in_pool >= MOST_BUFFERS)
        fail(Fault::BUFFER_OVERFLOW, "a kernel may have at most %ld buffers", MOST_BUFFERS);
    if (number == KERNEL_BUFFERS) unsupported("so many buffers in TBufPools");
    Buffer& buffer = core->buffers[number] = {};
    buffer.id = ++core->ids * LOCAL_BUFFERS + number;
    if (number >= core->buffers_used) core->buffers_used = number + 1;
    buffer.pool = pool.id;
    buffer.memory = memory;
    buffer.address = address;
    buffer.bytes = round_up(bytes, BLOCK);
    at_address(memory, address, buffer.bytes);
    const Cell cell{has_memory(memory) ? number : ELSEWHERE, 0, address, DENSE, 1};
    issue_cells(Op::DECLARE_LOCAL, &cell, 1, {buffer.bytes, is_slot}, static_cast<int>(memory));
    return buffer;
}

// A TPipe also forgets the buffers of the pools that were cut from it, which are younger.
void forget_buffers(Pool& pool) {
    for (Buffer& buffer : core->buffers) {
        if (pool.is_pipe ? buffer.pool >= pool.id : buffer.pool == pool.id) buffer.id = 0;
    }
    pool.top = pool.start;
    if (!pool.is_pipe) return;
    std::memset(core->pipe_tops, 0, sizeof core->pipe_tops);
    core->l1_end = 0;
}

}  // namespace

void open_pipe(Pool& pool, void* pipe) {
    for (Buffer& buffer : core->buffers) buffer.id = 0;  // those of an earlier TPipe go on by their addresses
    pool = {0, static_cast<uint32_t>(capacity_of(Memory::UB)), 0, ++core->ids, true};
    forget_buffers(pool);
    core->pipe = pipe;
    offer_pipe_flags();
    reset_modes();
}

void close_pipe(Pool& pool, void* pipe, bool drains) {
    if (core->pipe == pipe) collect_pipe_flags();
    if (drains) barrier(Pipe::ALL);
    forget_buffers(pool);
    if (core->pipe == pipe) core->pipe = nullptr;
}

void* current_pipe() {
    if (!core->pipe) fail(Fault::ILLEGAL_INSTRUCTION, "GetTPipePtr is called while there is no TPipe");
    return core->pipe;
}

void divide_pool(Pool& parent, Pool& child, Memory memory, uint32_t bytes, const Pool* shared) {
    const uint32_t start = shared ? shared->start : take(parent, memory, bytes);
    child = {start, static_cast<uint32_t>(start + round_up(bytes, BLOCK)), start, ++core->ids};
}

void reset_pool(Pool& pool) {
    barrier(Pipe::ALL);
    forget_buffers(pool);
    if (pool.is_pipe) {
        for (uint8_t& events : core->taken_events) events = 0;
        offer_pipe_flags();
    }
}

Slot reserve(Pool& pool, Memory memory, uint32_t bytes) {
    return slot_of(declare(pool, memory, take(pool, memory, bytes), bytes, false));
}

Slot at_address(Memory memory, uint32_t address, uint32_t bytes) {
    if (memory == Memory::L1 && int64_t{address} + bytes > core->l1_end)
        core->l1_end = int64_t{address} + bytes;
    return {local_pointer(memory, address), bytes, Operand::BY_ADDRESS};
}

int64_t l1_in_use() { return core->l1_end; }

int32_t reserve_queue(Pool& pool, Memory memory, int32_t slots, uint32_t bytes, const uint32_t* addresses) {
    Buffer *first = nullptr, *last = nullptr;
    for (int32_t i = 0; i < slots; ++i) {
        Buffer& slot =
            declare(pool, memory, addresses ? addresses[i] : take(pool, memory, bytes), bytes, true);
        if (last) last->next = slot.id;
        if (!first) first = &slot;
        last = &slot;
    }
    if (!first) return Operand::ABSENT;
    return first->cursor = last->next = first->id;
}

Slot allocate(int32_t queue, Pipe producer, int position) {
    Buffer& first = first_slot(queue);
    Buffer* slot = find(first.cursor);
    while (slot->phase != Buffer::IDLE) {
        if (slot->next == first.cursor)
            fail(Fault::DEADLOCK, "AllocTensor waits for ever: no slot of the queue is free");
        slot = find(slot->next);
    }
    first.cursor = slot->next;
    slot->phase = Buffer::HELD;
    signal(Op::ALLOC, *slot, producer, position);
    return slot_of(*slot);
}

void enqueue(int32_t queue, int32_t buffer, Pipe producer, int32_t depth) {
    Buffer& slot = require(buffer, "EnQue is given a tensor that no queue allocated");
    if (depth && count_slots(queue).enqueued >= depth) {
        fail(Fault::QUEUE_MISUSE, "EnQue finds the queue full: its depth is %d", depth);
    }
    signal(Op::ENQUE, slot, producer);
    slot.phase = Buffer::ENQUEUED;
    slot.queue = queue;
    slot.enqueued_at = core->instructions;
}

Slot dequeue(int32_t queue, Pipe consumer, int32_t buffer) {
    first_slot(queue);
    Buffer* oldest = nullptr;
    for (int number = 0; number < core->buffers_used; ++number) {
        Buffer& slot = core->buffers[number];
        const bool is_candidate = slot.phase == Buffer::ENQUEUED && slot.id && slot.queue == queue;
        if (is_candidate && (!oldest || (oldest->id != buffer &&
                                         (slot.id == buffer || slot.enqueued_at < oldest->enqueued_at)))) {
            oldest = &slot;
        }
    }
    if (!oldest) fail(Fault::DEADLOCK, "DeQue waits for ever: the queue is empty");
    oldest->phase = Buffer::HELD;
    signal(Op::DEQUE, *oldest, consumer);
    return slot_of(*oldest);
}

void release(int32_t buffer, Pipe consumer) {
    if (buffer > 0 && !find(buffer)) return;  // a Reset has freed it
    Buffer& slot = require(buffer, "FreeTensor is given a tensor that no queue allocated");
    slot.phase = Buffer::IDLE;
    signal(Op::FREE, slot, consumer);
}

QueueCounts count_slots(int32_t queue) {
    QueueCounts counts{0, 0};
    const Buffer* slot = &first_slot(queue);
    do {
        counts.idle += slot->phase == Buffer::IDLE;
        counts.enqueued += slot->phase == Buffer::ENQUEUED && slot->queue == queue;
        slot = find(slot->next);
    } while (slot->id != queue);
    return counts;
}

}  // namespace npu_farm
