// Packs instructions as the engine's rows, and runs each at once.

#include <cstring>

#include "core.h"

// A debugger that breaks here stops inside the kernel, at a hazard or a failed assertion.
extern "C" __attribute__((visibility("default"), noinline)) void npu_farm_hazard() { asm volatile(""); }

namespace npu_farm {
namespace {

constexpr int MOST_CELLS = 32;
constexpr int64_t NO_SITE = -1;  // for a row that no line of the kernel issued

struct PackedRow {
    Row row;
    Cell cells[MOST_CELLS];
};

int64_t hazards_so_far() {
    const auto* counts = reinterpret_cast<const int64_t*>(core->settings->notes);
    return counts[0] - counts[1];
}

void run(PackedRow& packed, int64_t site) {
    settle_pointer_store();
    packed.row.code = site == NO_SITE ? NO_SITE : NATIVE_CODE;
    packed.row.lasti = site;
    const LaunchSettings& settings = *core->settings;
    if (!settings.engine) unsupported("a kernel's function that host code calls");
    const auto advance =
        reinterpret_cast<int64_t (*)(int64_t, const void*, int64_t, int64_t)>(settings.engine);
    const int64_t end = sizeof(Row) + packed.row.length;
    ++core->instructions;
    const int64_t earlier = hazards_so_far();
    notice_polling(packed.row, packed.cells);
    while (advance(settings.state, &packed, 0, end) < end) ask(Request::ATTEND);
    if (hazards_so_far() > earlier) npu_farm_hazard();
}

int64_t whole_of(Memory memory) {
    if (!has_memory(memory)) return ELSEWHERE;
    const int64_t number = KERNEL_BUFFERS + static_cast<int>(memory), bytes = capacity_of(memory);
    if (!std::exchange(core->is_declared[static_cast<int>(memory)], true)) {
        PackedRow packed;
        packed.row = {
            static_cast<int>(Op::DECLARE_LOCAL), static_cast<int>(memory), sizeof(Cell), 0, 0, bytes, 0, 0};
        packed.cells[0] = {number, 0, 0, DENSE, 1};
        run(packed, NO_SITE);
    }
    return number;
}

void place_global(Cell& cell, uint64_t address) {
    if (address - GM_WINDOWS >= WINDOW_BYTES * MOST_TENSORS) {
        fail(Fault::OUT_OF_BOUNDS, "address %#lx lies in no tensor that the kernel was given", address);
    }
    cell.buffer = LOCAL_BUFFERS + (address - GM_WINDOWS) / WINDOW_BYTES;
    cell.offset = static_cast<int64_t>((address - GM_WINDOWS) % WINDOW_BYTES) - WINDOW_MARGIN;
}

void place_local(Cell& cell, const Operand& x) {
    const Memory memory = memory_of(x);
    cell.offset = x.address - local_pointer(memory, 0);
    if (x.buffer > 0 && has_memory(memory) && core->buffers[x.buffer % LOCAL_BUFFERS].id == x.buffer) {
        cell.buffer = x.buffer % LOCAL_BUFFERS;
        cell.offset -= core->buffers[cell.buffer].address;
    } else {  // a raw address, or a tensor that has outlived a Reset
        cell.buffer = whole_of(memory);
    }
}

}  // namespace

Cell cell_of(const Operand& x) {
    const int64_t pitch = x.repeat_stride == Operand::PACKED ? DENSE : x.repeat_stride * BLOCK;
    Cell cell{0, static_cast<int>(x.dtype), static_cast<int64_t>(x.address), pitch, x.block_stride};
    switch (x.buffer) {
        case Operand::NUMBER:
            cell.buffer = BITS_OPERAND;
            break;
        case Operand::SPARE:
            cell.buffer = whole_of(Memory::SPARE);
            break;
        case Operand::REGISTER:
            cell.buffer = whole_of(Memory::REGISTERS);
            break;
        case Operand::ABSENT:
            fail(Fault::OUT_OF_BOUNDS, "a LocalTensor that was never given a buffer is used");
        default:
            is_global(x) ? place_global(cell, x.address) : place_local(cell, x);
    }
    return cell;
}

Cell indices_of(const Operand& sparse_factor) {
    const int64_t offset = (sparse_factor.address - local_pointer(Memory::L0B, 0)) / 4;
    return {whole_of(Memory::INDICES), static_cast<int>(DType::uint8), offset, DENSE, 1};
}

void issue_cells(Op op, const Cell* cells, int count, Span span, int64_t mode, double scalar) {
    PackedRow packed;
    packed.row = {
        static_cast<int>(op), mode, count * int64_t{sizeof(Cell)}, 0, 0, span.width, span.rows, scalar};
    bool is_elsewhere = false;
    for (int i = 0; i < count; ++i) {
        is_elsewhere |= cells[i].buffer == ELSEWHERE;
        packed.cells[i] = cells[i];
    }
    if (is_elsewhere) return pass_to_cube_core(packed.row, packed.cells);
    run(packed, call_site());
}

void issue(Op op, std::initializer_list<Operand> operands, Span span, int64_t mode, double scalar) {
    if (operands.size() && !(span.width && span.rows)) return;  // its tensors need not exist
    Cell cells[4];
    int count = 0;
    for (const Operand& x : operands) cells[count++] = cell_of(x);
    issue_cells(op, cells, count, span, mode, scalar);
}

void compose(const char* name, std::initializer_list<Operand> operands,
             std::initializer_list<int64_t> sizes) {
    if (core->is_cube) return;
    // Python gets the function's name, a cell for each operand, and the sizes. It remembers what it answers.
    FunctionCall call{};
    std::strncpy(call.name, name, sizeof call.name - 1);
    call.spare = cell_of(spare(DType::uint8)).buffer;
    for (const Operand& x : operands) {
        call.operands[call.operand_count++] =
            x.buffer == Operand::ABSENT ? Cell{SCALAR_OPERAND, 0, 0, 0, 0} : cell_of(x);
    }
    for (const int64_t size : sizes) call.sizes[call.size_count++] = size;
    Recording recording;
    ask(Request::RECORD, reinterpret_cast<int64_t>(&recording), 0, 0, &call);

    select_lanes(counted(0), 0);
    const int64_t site = call_site();
    const char* next = reinterpret_cast<const char*>(recording.address);
    for (const char* end = next + recording.bytes; next < end;) {
        PackedRow packed;
        const size_t bytes = sizeof(Row) + reinterpret_cast<const Row*>(next)->length;
        std::memcpy(&packed, next, bytes);
        order_steps();
        run(packed, site);
        next += bytes;
    }
    order_steps();
}

}  // namespace npu_farm
