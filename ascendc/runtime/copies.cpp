// Copies, and the scalar pipe's reads and writes.

#include <cstring>

#include "core.h"

namespace npu_farm {
namespace {

// Each row takes `local_bytes` of local memory.
void copy(Op op, const Operand& dst, const Operand& src, const Burst& burst, int64_t local_bytes,
          const Filler& filler, Padding padding) {
    require_field("blockCount", burst.rows, MOST_COPY_ROWS);
    require_field("blockLen", burst.bytes, MOST_COPY_BYTES);
    if (!burst.rows || !burst.bytes) return;
    const bool stores = is_global(dst);
    DType dtype = stores && core->atomic != Atomic::NONE ? core->atomic_dtype : src.dtype;
    if (burst.bytes % size_of(dtype)) dtype = DType::uint8;
    const int64_t scale = size_of(src.dtype) / size_of(dtype);
    Cell cells[] = {cell_of(viewed_as(dst, dtype)),
                    cell_of(viewed_as(src, dtype)),
                    {1, 0, 0, filler.left * scale, filler.right * scale},
                    {}};
    cells[0].pitch = (stores ? burst.bytes : local_bytes) + burst.target_gap;
    cells[1].pitch = (stores ? local_bytes : burst.bytes) + burst.source_gap;
    const bool has_value = padding == Padding::VALUE;
    if (has_value) cells[3] = cell_of(viewed_as(filler.value, dtype));
    issue_cells(op, cells, 3 + has_value, {burst.bytes / size_of(dtype), burst.rows},
                static_cast<int>(padding));
}

}  // namespace

void require_one_core(const Operand& dst, const Operand& src) {
    if (!is_global(dst) && !is_global(src) &&
        (memory_of(dst) == Memory::UB) != (memory_of(src) == Memory::UB))
        unsupported("copies between UB and the cube's memories");
}

// A table of biases counts in 64 bytes, and one of scales in 128.
void copy_blocks(const Operand& dst, const Operand& src, const AscendC::DataCopyParams& p) {
    const Memory target = memory_of(dst);
    const int64_t unit = target == Memory::BT ? 2 * BLOCK : target == Memory::FB ? 4 * BLOCK : BLOCK;
    copy_blocks(dst, src, Burst{p.blockCount, p.blockLen * unit, p.srcStride * BLOCK, p.dstStride * unit});
}

void copy_blocks(const Operand& dst, const Operand& src, const Burst& given) {
    Burst burst = given;
    burst.bytes -= burst.bytes % BLOCK;
    if (is_global(dst) || is_global(src))
        return copy(Op::COPY, dst, src, burst, burst.bytes, {}, Padding::FIRST_ELEMENT);
    require_field("blockCount", burst.rows, MOST_COPY_ROWS);
    require_one_core(dst, src);
    if (memory_of(dst) != Memory::UB) return load_table(dst, src, burst);
    if (dst.dtype != src.dtype) fail(Fault::UNSUPPORTED_DTYPE, "a DataCopy within UB converts nothing");
    Operand to = viewed_as(dst, DType::int16), from = viewed_as(src, DType::int16);
    to.repeat_stride = (burst.bytes + burst.target_gap) / BLOCK;
    from.repeat_stride = (burst.bytes + burst.source_gap) / BLOCK;
    issue(Op::MOVE, {to, from}, {burst.bytes / size_of(to.dtype), burst.rows});
}

void copy_padded(const Operand& dst, const Operand& src, const Burst& burst, const Filler& given) {
    Filler filler = given;
    if (!filler.is_given) filler.value = core->pad_value;
    const int64_t padding_bytes = (filler.left + filler.right) * size_of(src.dtype);
    const Padding padding = !padding_bytes                           ? Padding::FIRST_ELEMENT
                            : filler.value.buffer == Operand::NUMBER ? Padding::VALUE
                                                                     : Padding::UNDEFINED;
    copy(Op::COPY_PAD, dst, src, burst, round_up(burst.bytes + padding_bytes, BLOCK), filler, padding);
}

void set_pad_value(const Operand& value) { core->pad_value = value; }

// Huawei's function fills a piece of UB and copies it out, with flags before and after.
void fill_global(const Operand& dst, const Operand& value, int64_t count) {
    if (core->is_cube) return;
    const int64_t size = size_of(dst.dtype), piece = 32 * 1024 / size;
    barrier(Pipe::ALL);
    lanewise(Op::MOVE, counted(count < piece ? count : piece), spare(dst.dtype), value);
    barrier(Pipe::ALL);
    for (int64_t done = 0; done < count; done += piece) {
        const int64_t bytes = (count - done < piece ? count - done : piece) * size;
        copy_padded(moved_by(dst, done * size), spare(dst.dtype), {1, bytes, 0, 0}, {});
    }
    barrier(Pipe::ALL);
}

bool reaches(const Operand& x) {
    const Memory memory = memory_of(x);
    if (memory > Memory::UB) fail(Fault::OUT_OF_BOUNDS, "the scalar pipe reaches only global memory and UB");
    return memory == Memory::GM || !core->is_cube;
}

void load(const Operand& src, void* value, size_t bytes, bool past_cache) {
    if (!reaches(src)) return void(std::memset(value, 0, bytes));
    const void* found = reinterpret_cast<const void*>(src.address);
    if (is_global(src) && is_constant(src.address)) {
        map_window(src.address, bytes);
    } else {
        issue(Op::GET_VALUE, {viewed_as(src, unsigned_dtype(bytes))},
              {static_cast<int64_t>(bytes) / size_of(unsigned_dtype(bytes)), 1}, past_cache);
        found = fetched();
        if (!found && stand_in(src.dtype, value, bytes)) return;
        if (!found) ask(Request::NEED_VALUES);
    }
    std::memmove(value, found, bytes);
}

void store(const Operand& dst, const void* value, size_t bytes, bool past_cache) {
    if (!reaches(dst)) return;
    issue(Op::POINTER_WRITE, {viewed_as(dst, unsigned_dtype(bytes))},
          {static_cast<int64_t>(bytes) / size_of(unsigned_dtype(bytes)), 1}, past_cache);
    if (core->settings->has_values) std::memcpy(fetched(), value, bytes);
}

void flush_cache(const Operand& line) {
    is_tensor(line) ? issue(Op::FLUSH_CACHE, {line}, {1, 1}) : issue(Op::FLUSH_CACHE, {}, {1, 1});
}

// A pointer outside the windows is to a copy that the kernel has made.
void read_tiling(void* data, const void* tiling, size_t bytes) {
    const uint64_t address = reinterpret_cast<uint64_t>(tiling);
    if (address && !is_in_window(address)) {
        std::memcpy(data, tiling, bytes);
    } else {
        if (core->settings->engine) issue(Op::READ_TILING, {}, {static_cast<int64_t>(bytes), 0});
        load({address, Operand::BY_ADDRESS}, data, bytes);
    }
}

}  // namespace npu_farm
